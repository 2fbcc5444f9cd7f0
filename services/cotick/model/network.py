"""The network model: members, their connections, the channel between them, and what governs them."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, Final, NamedTuple, TypeAlias, TypeVar

from cotick.errors import ModelError, suggestion
from cotick.model.agent import Deliberating
from cotick.model.base import Model
from cotick.model.ports import Event, Input, Inputs, Output, Outputs, Port
from cotick_protocol.messages import Message, Switch, Switched
from cotick_protocol.names import name_fault
from cotick_protocol.time import to_nanoseconds

M = TypeVar("M", bound=Model)

End: TypeAlias = tuple[str, str]  # (member, port)
Edit: TypeAlias = tuple[str, dict[str, Any]]  # (action, details)

BOUNDARY: Final = ""  # in an End, the network itself


class Coupling(NamedTuple):
    """Names alone, so that it is the same in every process and outlives a change of members."""

    source: End
    target: End
    delay_ns: int
    translate: str | None


class Composite(Model):
    """What Network and Coupled have in common: members, and ports for resolution notices."""

    x_nres = Input[Switch | Switched]()
    y_nres = Output[Switched]()

    @property
    def members(self) -> Mapping[str, Any]:
        """The members by name. Above the entities they show only their last sample: `mode` and `public`."""
        raise NotImplementedError

    def members_of(self, kind: type[M]) -> list[M]:
        return [member for member in self.members.values() if isinstance(member, kind)]


class Network(Composite, Deliberating, hooks="build carry on_switch measure operate"):
    """Any kinds of model, to any depth, and what lies between them."""

    period: float | None = 1.0  # seconds between samples
    min_transit_time: float = 0.0  # a promise: a message carried faster than this is an error
    properties: dict[str, Any] = {}  # σ, as last measured

    kinds: ClassVar[tuple[type[Model], ...]] = ()  # the classes that it may add after `build`

    def _prepare(self) -> None:
        super()._prepare()
        self._members: dict[str, Any] = {}
        self._names: dict[int, str] = {}  # by the identity of the member
        self._connections: dict[End, list[Coupling]] = {}  # by source
        self._attached: dict[str, dict[Coupling, None]] = {}  # by member, so that removal is local
        self._forwards: dict[str, str] = {}
        self._preferred_hosts: dict[str, str] = {}
        self._built = False
        self._edits: list[Edit] | None = None  # a list while it may be changed

    # What a modeller overrides

    def build(self) -> None:
        """Adds the members and connects them. It runs in every process, and may read only fields."""

    def carry(self, message: Message) -> Iterable[Message]:
        """Z: the channel. Yields the message, copies, a delayed `_replace(transit_time=...)`, or nothing.

        It must change nothing. Here `self.random` depends on the message and its receiver alone.
        """
        yield message

    def on_switch(self, notice: Switched) -> Outputs | None:
        """ρn: answers a member's change of resolution, by yielding `self.switch(member, mode)`."""
        return None

    def measure(self) -> Mapping[str, Any]:
        """gσ: the network's properties, from its members, every `period`."""
        return {}

    def operate(self, inputs: Inputs) -> Outputs | None:
        """σg: changes the structure, after each sample and after messages to the network itself.

        It may yield messages, events on its own outputs and on its members' inputs, and switches.
        By default it runs the agent's cycle.
        """
        self._cycle(inputs)
        return None

    # What a modeller calls

    @property
    def members(self) -> Mapping[str, Any]:
        return self._members

    def add(self, name: str, model: M, *, host: str | None = None) -> M:
        """Adds a member. One added while running joins `host` if the run has it, else the least loaded."""
        if fault := name_fault(name):
            raise ModelError(f"cannot add {name!r}: {fault}")
        if not isinstance(model, Model):
            raise ModelError(f"cannot add {name!r}: {model!r} is not an instance of a model")
        if name in self._members:
            raise ModelError(f"cannot add {name!r}: the name is taken")
        if id(model) in self._names or model._is_taken:
            raise ModelError(f"cannot add {name!r}: that instance is a member already; make a new one")
        if self._built and type(model) not in self.kinds:
            kind = type(model).__name__
            raise ModelError(
                f"to add a {kind} while running, {type(self).__name__} needs `kinds = ({kind},)`"
            )
        self._note("add", member=name, model=model, host=host)
        self._seat(name, model)
        self._forwards.pop(name, None)
        if host is not None:
            self._preferred_hosts[name] = host
        return model

    def remove(self, member: str | Model, *, forward_to: str | Model | None = None) -> None:
        """Removes a member and its connections. What is still sent to it goes to `forward_to`."""
        name = self._name_of(member)
        heir = None if forward_to is None else self._name_of(forward_to)
        if heir == name:
            raise ModelError(f"cannot forward {name!r} to itself")
        self._note("remove", member=name, forward_to=heir)
        for connection in list(self._attached.get(name, ())):
            self._unwire(connection)
        self._attached.pop(name, None)
        self._preferred_hosts.pop(name, None)
        del self._names[id(self._members.pop(name))]
        if heir is not None:
            self._forwards[name] = heir

    def connect(
        self,
        source: Port[Any],
        target: Port[Any],
        delay: float = 0.0,
        translate: Callable[[Any], Any] | None = None,
    ) -> None:
        """Events on `source` reach `target`, `delay` seconds later.

        `translate` is a method of this network that maps each value, or drops it by returning None.
        """
        start, end = self._end(source, Input, "start"), self._end(target, Output, "end")
        refusal = f"cannot connect {label(start)} to {label(end)}"
        if not 0 <= delay < math.inf:
            raise ModelError(f"{refusal}: a delay is zero or more seconds, not {delay}")
        delay_ns = to_nanoseconds(delay)
        if start[0] == end[0] == BOUNDARY and not delay_ns:
            raise ModelError(f"{refusal}: an input reaches an output only through a member or a delay")
        method = getattr(translate, "__name__", "")
        if translate is not None and getattr(self, method, None) != translate:
            raise ModelError(f"{refusal}: `translate` must be a named method of the network")
        if translate is None and not source.value_type.feeds(target.value_type):
            raise ModelError(f"{refusal}: {source.value_type.name} does not fit {target.value_type.name}")
        connection = Coupling(start, end, delay_ns, method or None)
        if connection in self._attached.get(start[0], ()):
            raise ModelError(f"{refusal} twice")
        self._connect(connection)

    def disconnect(self, source: Port[Any], target: Port[Any]) -> None:
        """Events that are already on a delayed connection still arrive."""
        self._disconnect(self._end(source, Input, "start"), self._end(target, Output, "end"))

    def switch(self, member: str | Model, mode: str | Iterable[str]) -> Event:
        """A command for a member's x_res or x_nres. It leaves when it is yielded."""
        name = self._name_of(member)
        model = self._members[name]
        for port in {"x_res", "x_nres"} & model._ports.keys():
            return getattr(model, port)(Switch(mode))  # type: ignore[no-any-return]
        raise ModelError(f"cannot switch {name!r}: it has no resolutions")

    def in_transit(self, target: Port[Any]) -> list[Any]:
        """The values on their way to a port over delayed connections. `publish` must count them."""
        return [
            target.value_type.load(data)
            for data in self._context.in_transit(self._end(target, Output, "end"))
        ]

    # Bookkeeping, which the kernel shares

    def _note(self, action: str, **details: Any) -> None:
        if self._edits is not None:
            self._edits.append((action, details))
        elif self._built:
            raise ModelError("a network changes its structure only in `build`, `operate` and `adopt`")

    def _seat(self, name: str, model: Model) -> None:
        if name in self._members:
            del self._names[id(self._members[name])]
        self._members[name] = model
        self._names[id(model)] = name

    def _name_of(self, member: str | Model) -> str:
        if isinstance(member, str):
            if member not in self._members:
                raise ModelError(f"there is no member {member!r}; {suggestion(member, self._members)}")
            return member
        if id(member) not in self._names:
            raise ModelError(f"that {type(member).__name__} is not a member of this network; `add` it first")
        return self._names[id(member)]

    def _end(self, port: Port[Any], own_direction: type[Port[Any]], verb: str) -> End:
        if not isinstance(port, Port) or getattr(port, "model", None) is None:
            raise ModelError(f"a connection joins the ports of instances; {port!r} is not one")
        end = (BOUNDARY if port.model is self else self._name_of(port.model), port.name)
        if isinstance(port, own_direction) != (port.model is self):
            raise ModelError(f"a connection cannot {verb} at {label(end)}, an {type(port).__name__.lower()}")
        return end

    def _connect(self, connection: Coupling) -> None:
        self._note("connect", **connection._asdict())
        self._connections.setdefault(connection.source, []).append(connection)
        for member, _ in (connection.source, connection.target):
            self._attached.setdefault(member, {})[connection] = None

    def _unwire(self, connection: Coupling) -> None:
        self._connections[connection.source].remove(connection)
        if not self._connections[connection.source]:
            del self._connections[connection.source]
        for member, _ in (connection.source, connection.target):
            self._attached[member].pop(connection, None)

    def _disconnect(self, source: End, target: End) -> None:
        matches = [known for known in self._connections.get(source, ()) if known.target == target]
        if not matches:
            raise ModelError(f"{label(source)} is not connected to {label(target)}")
        self._note("disconnect", source=source, target=target)
        for connection in matches:
            self._unwire(connection)


def label(end: End) -> str:
    return ".".join(filter(None, end))
