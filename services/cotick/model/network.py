"""The network model: members, their connections, the message channel, and changes of structure."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, TypeVar

from cotick.errors import ModelError
from cotick.model.agent import Deliberating
from cotick.model.base import Model, is_taken, twin_of
from cotick.model.checks import Tolerance
from cotick.model.declaration import naming
from cotick.model.ports import (
    Event,
    Input,
    Inputs,
    Output,
    Outputs,
    Port,
    check_passes_unit,
    conversion_between,
)
from cotick.model.topology import (
    BOUNDARY,
    Add,
    Connect,
    Coupling,
    Disconnect,
    End,
    Loop,
    Remove,
    Topology,
    label,
)
from cotick.values import copied
from cotick_protocol.messages import Message, Switch, Switched
from cotick_protocol.names import name_fault
from cotick_protocol.time import to_nanoseconds

M = TypeVar("M", bound=Model)


class Composite(Model):
    """What Network and Coupled have in common: members, and ports for resolution notices."""

    x_nres = Input[Switch | Switched]()  # takes commands to switch, and notices from outside
    y_nres = Output[Switched]()  # passes on the notices of the entities within

    @property
    def members(self) -> Mapping[str, Any]:
        """The members by name. Above the entities they show only their last sample: `mode` and `public`."""
        raise NotImplementedError

    def members_of(self, kind: type[M]) -> list[M]:
        """The members that are instances of this class."""
        return [member for member in self.members.values() if isinstance(member, kind)]


class Network(Composite, Deliberating, hooks="build carry on_switch measure operate"):
    """A model made of other models, which may be networks themselves. Add and connect them in `build`.

    Every `period` the network samples its members, and calls `measure` and `operate`.
    """

    period: float | None = 1.0  # seconds between samples
    min_transit_time: float = 0.0  # seconds; it lets hosts run ahead, and a faster message is an error
    properties: dict[str, Any] = {}  # the last result of `measure` (σ)

    kinds: ClassVar[tuple[type[Model], ...]] = ()  # the classes that it may add after `build`

    def _prepare(self) -> None:
        super()._prepare()
        self._topology = Topology()

    # What a modeller overrides

    def build(self) -> None:
        """Adds the members and connects them. It runs in every process, and may read only fields."""

    def carry(self, message: Message) -> Iterable[Message]:
        """The message channel (Z). Yields the message to deliver it, or nothing to lose it.

        It may also yield copies, or delay the message with `message._replace(transit_time=...)`. It must not
        change the network. Here `self.random` depends only on the message and its receiver.
        """
        yield message

    def on_switch(self, notice: Switched) -> Outputs | None:
        """Called when a member has changed its mode (ρn). It may yield `self.switch(member, mode)`."""
        return None

    def measure(self) -> Mapping[str, Any]:
        """Computes the network's `properties` from its members, every `period` (gσ)."""
        return {}

    def operate(self, inputs: Inputs) -> Outputs | None:
        """Changes the structure (σg). It runs after each sample, and after messages to the network itself.

        It may call `add`, `remove`, `connect` and `disconnect`. It may yield messages, switches, and events
        for the network's outputs or its members' inputs. By default it runs the agent's cycle.
        """
        self._cycle(inputs)
        return None

    # What a modeller calls

    @property
    def members(self) -> Mapping[str, Any]:
        """The members by name.

        Members outside any entity may run in other processes. Of those, the network can read only the `Final`
        fields, and `mode` and `public` as last sampled.
        """
        return self._topology.members

    def add(self, name: str, model: M, *, host: str | None = None) -> M:
        """Adds a member, and returns it.

        A member that is added during the run is placed on `host` if the run has that host, and otherwise on
        the least loaded one. Its class must be listed in `kinds`.
        """
        if fault := name_fault(name):
            raise ModelError(f"cannot add {name!r}: {fault}")
        if not isinstance(model, Model):
            raise ModelError(f"cannot add {name!r}: {model!r} is not an instance of a model")
        topology = self._topology
        if name in topology.members:
            raise ModelError(f"cannot add {name!r}: the name is taken")
        if topology.holds(model) or is_taken(model):
            raise ModelError(f"cannot add {name!r}: that instance is a member already; make a new one")
        if topology.is_built and type(model) not in self.kinds:
            kind = type(model).__name__
            raise ModelError(
                f"to add a {kind} while running, {type(self).__name__} needs `kinds = ({kind},)`"
            )
        topology.apply(Add(name, model, host))
        return model

    def remove(self, member: str | Model, *, forward_to: str | Model | None = None) -> None:
        """Removes a member and its connections. Later messages and events for it go to `forward_to`."""
        name = self._topology.name_of(member)
        heir = None if forward_to is None else self._topology.name_of(forward_to)
        if heir == name:
            raise ModelError(f"cannot forward {name!r} to itself")
        if heir is not None:
            _check_same_units(self.members[name], self.members[heir])
        self._topology.apply(Remove(name, heir))

    def connect(
        self,
        source: Port[Any],
        target: Port[Any],
        delay: float = 0.0,
        translate: Callable[[Any], Any] | None = None,
    ) -> None:
        """Connects two ports. Events arrive after `delay` seconds, converted to the unit of `target`.

        `translate` is a method of this network that maps each value, or drops it by returning None. With
        `translate`, units are not converted.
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
        if translate is None and source.unit != target.unit:
            with naming(refusal):
                conversion_between(source, target)
                if BOUNDARY in (start[0], end[0]):
                    check_passes_unit(*((source, target) if start[0] == BOUNDARY else (target, source)))
        coupling = Coupling(start, end, delay_ns, method or None)
        if coupling in self._topology:
            raise ModelError(f"{refusal} twice")
        self._topology.apply(Connect(coupling))

    def disconnect(self, source: Port[Any], target: Port[Any]) -> None:
        """Removes a connection. Events that are already on a delayed connection still arrive."""
        start, end = self._end(source, Input, "start"), self._end(target, Output, "end")
        if not any(coupling.target == end for coupling in self._topology.couplings_from(start)):
            raise ModelError(f"{label(start)} is not connected to {label(end)}")
        self._topology.apply(Disconnect(start, end))

    def loop(self, *members: str | Model, tolerance: Tolerance | float = 1e-6, limit: int = 100) -> None:
        """Declares an algebraic loop, in `build`. Its members exchange events until the values converge.

        An event within `tolerance` of the previous one is not passed on. A bare number is a relative
        tolerance. `limit` is the most iterations in one instant.

        Other members and the record get only the last event of each output, when the instant settles.
        """
        topology = self._topology
        names = tuple(dict.fromkeys(map(topology.name_of, members)))
        if topology.is_built:
            raise ModelError("a network declares its loops in `build`")
        if not names or not limit >= 1:
            raise ModelError("a loop needs members, and a limit of one iteration or more")
        for name in filter(topology.loops.__contains__, names):
            raise ModelError(f"{name!r} is in a loop already; make one loop of the two")
        tolerance = tolerance if isinstance(tolerance, Tolerance) else Tolerance(tolerance)
        topology.loops.update(dict.fromkeys(names, Loop(names, tolerance, limit)))

    def switch(self, member: str | Model, mode: str | Iterable[str]) -> Event:
        """Makes a command that asks a member to change its mode. Yield the command to send it."""
        name = self._topology.name_of(member)
        model = self._topology.members[name]
        for port in {"x_res", "x_nres"} & model._ports.keys():
            return getattr(model, port)(Switch(mode))  # type: ignore[no-any-return]
        raise ModelError(f"cannot switch {name!r}: it has no resolutions")

    def in_transit(self, target: Port[Any]) -> list[Any]:
        """The values on their way to a port over delayed connections.

        A switch discards them, so a network that is a resolution must count them in `publish`.
        """
        return list(map(copied, self._context.in_transit(self._end(target, Output, "end"))))

    def _end(self, port: Port[Any], own_direction: type[Port[Any]], verb: str) -> End:
        if not isinstance(port, Port) or getattr(port, "model", None) is None:
            raise ModelError(f"a connection joins the ports of instances; {port!r} is not one")
        end = (BOUNDARY if port.model is self else self._topology.name_of(port.model), port.name)
        if isinstance(port, own_direction) != (port.model is self):
            raise ModelError(f"a connection cannot {verb} at {label(end)}, an {type(port).__name__.lower()}")
        return end


def _check_same_units(member: Model, heir: Model) -> None:
    """An event on a delayed connection has already been converted to the removed member's unit."""
    for name, port in member._ports.items():
        if isinstance(port, Input) and name in heir._ports and conversion_between(port, heir._ports[name]):
            raise ModelError(f"cannot forward {name!r} in {port.unit} to a port in {heir._ports[name].unit}")


def topology_of(network: Network) -> Topology:
    return network._topology


def reset_topology(network: Network) -> None:
    """Gives a topology to a restored network, whose constructor has not run."""
    network._topology = Topology()


def unbuilt_copy(model: M) -> M:
    """Of a model that is in no run, with the members that it has been given. The two share their values."""
    twin = twin_of(model, {})
    own = {name: value for name, value in vars(model).items() if not isinstance(value, Port | Topology)}
    vars(twin).update(own)
    if isinstance(model, Network) and isinstance(twin, Network):
        topology = model._topology
        for name, member in topology.members.items():
            twin._topology.apply(Add(name, unbuilt_copy(member), topology.preferred_hosts.get(name)))
        for coupling in topology.couplings():
            twin._topology.apply(Connect(coupling))
        twin._topology.loops.update(topology.loops)
    return twin
