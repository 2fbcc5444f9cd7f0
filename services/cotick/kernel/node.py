"""A model's place in a run: what it is lent, and what every kind of node answers to.

Invariants: a node that is not alive is in no route and on no event list, except to empty its outbox.
Within one tag no node's transition can see another's, so their order does not matter.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from random import Random
from typing import Any, Final, Protocol

from cotick.errors import ModelError
from cotick.kernel.counters import Counters, Scope, Streams
from cotick.kernel.event_list import Bucket
from cotick.kernel.routing import Inbox, Recorder, Route, RouteParts, dispatch, flatten
from cotick.kernel.state import Entry, PartitionState, PendingStep
from cotick.model.base import Model, bind, check_constructed, ports_of
from cotick.model.context import Context
from cotick.model.coupled import is_wrapped
from cotick.model.description import describe
from cotick.model.field_check import Checked, check_fields, never_simple
from cotick.model.metrics import Note
from cotick.model.ports import Bag, Event, Output, Outputs, Port
from cotick.model.topology import Loop
from cotick_protocol.frames import OrderKey, Sample
from cotick_protocol.messages import Message
from cotick_protocol.time import LAST_SECOND, SECOND, to_seconds

ROOT: Final = "/"


class Carrier(Protocol):
    """The channel of the nearest network."""

    def send(self, step: PendingStep, sender: Node, key: OrderKey, message: Message) -> None: ...


class Node(Context, Entry):
    """A resolution has its entity's path, since its name is no part of an address; its rank has both."""

    channel: Carrier
    counters: Counters

    # Most nodes never change these, and a run may have a hundred thousand nodes.
    outbox: Outbox | None = None
    proxy: Model | None = None  # what a network above the entities holds instead of the model
    checked_fields: Checked | None = None
    notice_ports = ("", "")  # where notices come in and go out
    placed = False  # it goes to a host as a whole
    listens = False  # it hears the notices of its network's other members
    loops: Mapping[str, Loop] = {}  # of a network, by member

    def __init__(self, state: PartitionState, parent: Node | None, name: str, model: Any) -> None:
        check_constructed(model)
        self.state = self.clock = state
        self.parent = parent
        self.name = name
        self.model = self.hooks = model  # its methods are called on `hooks`
        self.description = describe(type(model))
        self.fields_are_simple = self.description.fields_are_simple
        self.alive = True
        self.deadline: Bucket | None = None  # where it stands on the event list
        self.streams: Streams | None = None
        self.last_ns = state.tag[0]
        self.path, self.rank = parent.identity_of(name) if parent else (ROOT, "")
        self.depth: int = parent.depth + 1 if parent else 0
        self.host: str = parent.host if parent else state.host
        self.entity: Node | None = parent.entity_of_parts() if parent else None
        if parent:
            self.channel = parent.channel
            scope, address = self._address()
            self.counters = scope.enter(address, state.tag)
        bind(model, self)

    # Where it stands

    @property
    def local(self) -> bool:
        """Whether its model's code runs in this process."""
        return self.host == self.state.host

    @property
    def definition(self) -> Node:
        """The node that has its parts. Only a proxy's is another."""
        return self

    @property
    def outermost(self) -> Node:
        """The outermost entity that it is a part of, or else itself."""
        return self.entity.outermost if self.entity else self

    def _address(self) -> tuple[Scope, str]:
        """Outside an entity, a name counts anew for another class of model, which may run on another host."""
        if self.entity:
            return self.outermost.counters.below(), self.path
        assert self.parent
        return (
            self.parent.counters.below(),
            f"{type(self.model).__name__}{'/!'[is_wrapped(self.model)]}{self.name}",
        )

    def culprit(self) -> str:
        return self.path

    def identity_of(self, part: str) -> tuple[str, str]:
        """The path and the rank of a part."""
        raise NotImplementedError

    def entity_of_parts(self) -> Node | None:
        return self.entity

    def parts(self) -> Iterable[Node]:
        return ()

    def walk(self, *, into_placed: bool = True) -> Iterator[Node]:
        """This node and all below it, parents first. A node's parts are read after it has been yielded."""
        unvisited: list[Node] = [self]
        while unvisited:
            node = unvisited.pop()
            yield node
            if (into_placed or not node.placed) and (parts := node.parts()):
                unvisited.extend(reversed(list(parts)))

    # What its model is lent

    def elapsed(self) -> float:
        return to_seconds(self.state.tag[0] - self.last_ns)

    def random(self) -> Random:
        streams = self.streams
        if streams and streams.python and not self.state.pure:
            return streams.python
        return self.open_streams().random()

    def rng(self) -> Any:
        return self.open_streams().rng()

    def open_streams(self) -> Streams:
        if self.state.pure:
            raise _impurity("draw from `random`")
        self.streams = self.streams or self.new_streams(*self.counters.next_stream(self.rank))
        return self.streams

    def new_streams(self, *key: object) -> Streams:
        return Streams(repr((self.state.settings.seed, self.rank, *key)))

    def hold(self, duration: float) -> None:
        state = self.state
        if state.pure:
            raise _impurity("set a deadline")
        if self.deadline is not None:
            del self.deadline[self]
            self.deadline = None
        if duration == 0:
            bucket = state.events.next_microstep
        elif not duration > 0:
            raise ModelError(f"cannot hold for {duration} s: time runs forward")
        elif not duration < LAST_SECOND:
            return
        elif delay_ns := round(duration * SECOND):
            bucket = state.events.bucket_at(state.tag[0] + delay_ns)
        else:
            bucket = state.events.next_microstep
        if self.alive:
            self.deadline = bucket
            bucket[self] = None

    def emit(self, outputs: Outputs) -> None:
        if emissions := listed(outputs):
            if self.outbox not in self.state.events.next_microstep:
                self.outbox = Outbox(self)
                self.state.events.next_microstep[self.outbox] = None
            assert self.outbox
            self.outbox.emissions += emissions

    def owns(self, field: str) -> bool:
        if self.entity is None or self.parent is not self.entity:
            raise ModelError("only a model that runs as an entity's resolution owns public fields")
        return self.entity.author_of(field) == self.name

    def shared_rules(self) -> tuple[Any, ...]:
        return self.entity.model.rules if self.entity else ()

    def note_metric(self, note: Note, name: str, value: float) -> None:
        if self.state.pure:
            raise _impurity("change a metric")
        if self.local:
            note(self.state.metrics, name, self.outermost.path, value)

    # Its life

    def build(self) -> None:
        """Makes the nodes of its parts. It runs in every process."""

    def start(self) -> None:
        self.hooks.start()

    def stop(self) -> None:
        self.hooks.stop()

    def retire(self) -> None:
        self.alive = False
        if self.deadline is not None:
            del self.deadline[self]
            self.deadline = None
        if self.parent:
            scope, address = self._address()
            scope.leave(address)

    def settle(self, step: PendingStep) -> None:
        """Ends an instant, if it has asked to."""

    def check_fields(self) -> None:
        """After model code that may have stored a value."""
        if self.checked_fields is None:  # the quick check has failed once, and would only cost time
            self.checked_fields, self.fields_are_simple = {}, never_simple
        check_fields(self.model, self.description.variables, self.checked_fields)

    def final_fields(self) -> dict[str, Any]:
        return self.description.final_fields(self.model)

    # Resolutions, for the kinds of node that have them

    def mode(self) -> tuple[str, ...]:
        return ()

    def resolutions(self) -> list[str]:
        return []

    def answers_to(self, resolution: str, *, trusting: bool) -> bool:
        return resolution in self.resolutions()

    def check_switch(self, mode: tuple[str, ...]) -> None:
        raise ModelError(f"{self.path} has no resolutions")

    def author_of(self, field: str) -> str:
        """The active resolution that publishes a public field."""
        raise NotImplementedError

    def sample(self) -> Sample:
        """Its mode and its public state, which the caller must not change."""
        raise NotImplementedError

    # Events

    def route_in(self, port: str) -> RouteParts:
        if self.alive:
            yield Inbox(self.host, self, port, ports_of(self.model)[port].value_type)

    def route_out(self, port: str) -> RouteParts:
        if self.parent:
            if self.name not in self.parent.loops and (recorder := self.recorder_of(port)):
                yield recorder
            yield self.parent.route_from(self, port)

    def recorder_of(self, port: str) -> Recorder | None:
        is_watched = (self.path, port) in self.state.watched
        if (is_watched or self.state.settings.record) and self.entity is None and port != "y_res":
            return Recorder(self.host, self.path, port, is_watched=is_watched)
        return None

    def preset(self, bag: Bag) -> None:
        """Takes note of input that its entity had before this model was there to receive it."""

    def route_from(self, part: Node, port: str) -> RouteParts:
        raise NotImplementedError

    def route_of(self, port: Port[Any]) -> Route:
        """Where an event goes that this node's model yields."""
        if port.model is not self.model or not isinstance(port, Output):
            raise ModelError(f"cannot emit on {port!r}: a model emits on its own outputs")
        port.compiled_route = route = flatten(self.route_out(port.name))
        self.state.routed_ports.append(port)
        return route

    def send_out(self, step: PendingStep, emissions: Iterable[Any], order: int) -> None:
        for emission in emissions:
            key = (*step.tag, self.rank, order)
            if type(emission) is Event:
                step.events += 1
                port = emission.port
                if port.model is not self.model or (route := port.compiled_route) is None:
                    route = self.route_of(port)
                dispatch(step, route, key, emission.value, port.value_type)
            elif type(emission) is Message:
                self.channel.send(step, self, key, emission)
            else:
                raise ModelError(
                    f"{emission!r:.80} was yielded; yield `self.port(value)` or `self.send(...)`"
                )
            order += 1

    # Messages

    @property
    def broadcast_address(self) -> str:
        return f"{self.path}/*"

    def knows(self, name: str) -> bool:
        """Whether an address that begins with this name is looked up here."""
        return False

    def can_take(self, rest: tuple[str, ...]) -> bool:
        return True

    def receive(self, step: PendingStep, key: OrderKey, rest: tuple[str, ...], message: Message) -> None:
        """Takes a message that is due. `rest` is what lies between this node and the receiver."""
        raise NotImplementedError


class Outbox(Entry):
    """What a node emitted during a transition. It leaves even if the node has left by then."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.emissions: list[Any] = []

    def culprit(self) -> str:
        return self.node.path

    def fire(self, step: PendingStep) -> None:
        # Counting up to zero puts these before whatever `output` gives at the same tag.
        self.node.send_out(step, self.emissions, -len(self.emissions))


def listed(outputs: Outputs) -> list[Any]:
    """A lone event or message may be returned, and not yielded."""
    return [outputs] if isinstance(outputs, Event | Message) else list(outputs)


def _impurity(deed: str) -> ModelError:
    return ModelError(
        f"cannot {deed} in `output`, `publish`, `carry` or `translate`, which may be called early "
        "or again; do it in a transition and keep the result in a field"
    )
