"""A model's place in a run, and the node of the basic model.

Invariants: a node that is not alive is in no route and on no event list, except to empty its outbox.
Within one tag no node's transition can see another's, so their order does not matter.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from random import Random
from types import GeneratorType
from typing import TYPE_CHECKING, Any, ClassVar

from cotick.errors import ModelError
from cotick.kernel import mail
from cotick.kernel.failure import MODEL_EXCEPTIONS, blame
from cotick.kernel.routing import Inbox, Post, Recorder, Route, RouteParts, flatten
from cotick.kernel.state import Parcel, PartitionState, PendingStep
from cotick.model.agent import Agent
from cotick.model.atomic import Atomic
from cotick.model.base import Context, Model, check_constructed, save_fields
from cotick.model.metrics import Note
from cotick.model.ports import Bag, Event, Output, Outputs, Port, inputs_of
from cotick.values import plain
from cotick_protocol.frames import OrderKey, Sample
from cotick_protocol.messages import Message
from cotick_protocol.time import LAST_SECOND, SECOND, Tag, successor, to_seconds

if TYPE_CHECKING:
    from cotick.kernel.entity_node import EntityNode
    from cotick.kernel.network_node import NetworkNode


class Node(Context):
    """A resolution has its entity's path, since its name is no part of an address; its rank has both."""

    kinds: ClassVar[dict[type[Model], type[Node]]] = {}  # which class of node runs which of model

    home: NetworkNode  # the nearest network: itself, if it is one

    # Most nodes never change these, and a run may have a hundred thousand nodes.
    outbox: Outbox | None = None
    proxy: Model | None = None  # what a network above the entities holds instead of the model
    reported: Sample | None = None  # the last sample from its host, if that is another process
    notice_ports = ("", "")  # where notices come in and go out
    placed = False  # it goes to a host as a whole

    def __init_subclass__(cls, runs: type[Model]) -> None:
        Node.kinds[runs] = cls

    def __init__(self, state: PartitionState, parent: Node | None, name: str, model: Model) -> None:
        check_constructed(model)
        self.state = state
        self.parent = parent
        self.name = name
        self.model = model
        self.alive = True
        self.deadline: Tag | None = None
        self.stream: Random | None = None
        self.id_series = ""  # what its messages are counted under, once it has sent one
        self.last_ns = state.tag[0]
        self.path, self.rank = parent.identity_of(name) if parent else (mail.ROOT, "")
        self.depth: int = parent.depth + 1 if parent else 0
        self.host: str = parent.host if parent else state.host
        self.entity: EntityNode | None = parent.entity_of_children() if parent else None
        if parent:
            self.home = parent.home
        model._context = self

    # Where it stands

    @property
    def local(self) -> bool:
        return self.host == self.state.host

    @property
    def listens(self) -> bool:
        """Whether it hears the notices of its network's other members."""
        return False

    @property
    def topic_path(self) -> str:
        """The path of the outermost entity that it is a part of, or else its own."""
        return self.entity.topic_path if self.entity else self.path

    @property
    def lineage(self) -> str:
        """What it, or its entity, is and lies within. Message ids and random streams are counted by this.

        A name that is used again by another kind of model may run on another host, so it counts anew.
        """
        node: Node | None = self
        kinds = []
        while node:
            if node.entity is None:
                kinds.append(type(node.model).__name__ + ("!" if node.placed else "/"))
            node = node.parent
        return "".join(reversed(kinds))

    def name_id_series(self) -> str:
        self.id_series = self.lineage + self.path
        return self.id_series

    @property
    def broadcast_address(self) -> str:
        return f"{self.path}/*"

    def identity_of(self, child: str) -> tuple[str, str]:
        raise NotImplementedError

    def entity_of_children(self) -> EntityNode | None:
        return self.entity

    def parts(self) -> Iterable[Node]:
        return ()

    def knows(self, name: str) -> bool:
        """Whether an address that begins with this name is looked up here."""
        return False

    def walk(self, *, into_placed: bool = True) -> Iterator[Node]:
        """This node and all below it, parents first. A node's parts are read after it has been yielded."""
        unvisited: list[Node] = [self]
        while unvisited:
            node = unvisited.pop()
            yield node
            if into_placed or not node.placed:
                unvisited.extend(reversed(list(node.parts())))

    # What its model is lent

    def now(self) -> float:
        return self.state.tag[0] / SECOND

    def elapsed(self) -> float:
        return to_seconds(self.state.tag[0] - self.last_ns)

    def random(self) -> Random:
        if self.state.pure:
            raise _impurity("draw from `random`")
        if self.stream is None:
            series = self.lineage + self.rank
            count = self.state.streams[series] = self.state.streams.get(series, 0) + 1
            self.stream = self.new_stream(count)
        return self.stream

    def new_stream(self, *key: object) -> Random:
        # Text seeds are hashed with SHA-512, the same in every process and on every platform.
        return Random(repr((self.state.settings.seed, self.rank, *key)))

    def hold(self, duration: float) -> None:
        state = self.state
        if state.pure:
            raise _impurity("set a deadline")
        if not duration >= 0:
            raise ModelError(f"cannot hold for {duration} s: time runs forward")
        deadline = None
        if duration < LAST_SECOND and self.alive:
            time, microstep = state.tag  # `successor`, spelled out, since this is the commonest call of all
            is_later = duration and (delay_ns := round(duration * SECOND))
            deadline = (time + delay_ns, 0) if is_later else (time, microstep + 1)
        if self.deadline:
            if self.deadline == deadline:
                return
            state.event_list.cancel(self.deadline, self)
        self.deadline = deadline
        if deadline:
            state.event_list.add(deadline, self)

    def emit(self, outputs: Outputs) -> None:
        if emissions := _listed(outputs):
            tag = successor(self.state.tag)
            if self.outbox is None or self.outbox.tag != tag:
                self.outbox = Outbox(self, tag)
                self.state.event_list.add(tag, self.outbox)
            self.outbox.emissions += emissions

    def owns(self, field: str) -> bool:
        if self.entity is None or self.parent is not self.entity:
            raise ModelError("only a model that runs as an entity's resolution owns public fields")
        return self.entity.is_author(self.name, field)

    def shared_rules(self) -> tuple[Any, ...]:
        return self.entity.model.rules if self.entity else ()

    def note_metric(self, note: Note, name: str, value: float) -> None:
        if self.state.pure:
            raise _impurity("change a metric")
        if self.local:
            note(self.state.metrics, name, self.topic_path, value)

    # Its life

    def build(self) -> None:
        """Makes the nodes of its parts. It runs in every process."""

    def start(self) -> None:
        self.model.start()

    def stop(self) -> None:
        self.model.stop()

    def retire(self) -> None:
        self.alive = False
        if self.deadline:
            self.state.event_list.cancel(self.deadline, self)
            self.deadline = None

    def fire(self, pending: PendingStep) -> None:
        pending.wake(self)

    def step(self, pending: PendingStep, bag: Bag) -> None:
        raise NotImplementedError

    def settle(self, pending: PendingStep) -> None:
        raise NotImplementedError

    def mode(self) -> tuple[str, ...]:
        return ()

    def sample(self) -> Sample | None:
        """Its mode and its public state as plain data, if it has them."""
        return None

    def check_switch(self, mode: tuple[str, ...]) -> None:
        raise ModelError(f"{self.path} has no resolutions")

    def resolutions(self) -> list[str]:
        return []

    def answers_to(self, resolution: str, *, trusting: bool) -> bool:
        return resolution in self.resolutions()

    def saved_fields(self) -> dict[str, Any]:
        return save_fields(self.model)

    # Events and messages

    def route_in(self, port: str) -> RouteParts:
        if self.alive:
            yield Inbox(self, port, self.model._ports[port].value_type) if self.local else Post(self, port)

    def route_out(self, port: str) -> RouteParts:
        wanted = self.state.settings.record or (self.path, port) in self.state.watched
        if wanted and self.entity is None and self.home is not self and port != "y_res":
            yield Recorder(self.path, port)
        if self.parent:
            yield self.parent.route_from(self, port)

    def route_from(self, child: Node, port: str) -> RouteParts:
        raise NotImplementedError

    def stops_of(self, port: Port[Any]) -> Route:
        """Where an event goes that this node's model yields."""
        if port.model is not self.model or not isinstance(port, Output):
            raise ModelError(f"cannot emit on {port!r}: a model emits on its own outputs")
        self.state.routes.lend(port, stops := flatten(self.route_out(port.name)))
        return stops

    def send_out(self, pending: PendingStep, emissions: Iterable[Any], order: int) -> None:
        time, microstep = pending.tag
        for emission in emissions:
            if type(emission) is Event:
                pending.events += 1
                port = emission.port
                if port.model is not self.model or (stops := port._route) is None:
                    stops = self.stops_of(port)
                for stop in stops:
                    key = (time, microstep, self.rank, order, stop.index)
                    stop.accept(pending, key, emission.value, port.value_type)
            elif type(emission) is Message:
                mail.send(pending, self, (time, microstep, self.rank, order), emission)
            else:
                raise ModelError(
                    f"{emission!r:.80} was yielded; yield `self.port(value)` or `self.send(...)`"
                )
            order += 1

    def receive(self, pending: PendingStep, key: OrderKey, rest: tuple[str, ...], message: Message) -> None:
        """Takes a message that is due. `rest` is what lies between this node and the receiver."""
        raise NotImplementedError

    def post_message(
        self, pending: PendingStep, key: OrderKey, rest: tuple[str, ...], message: Message
    ) -> None:
        pending.post(Parcel.MESSAGE, key, self, rest, plain(message))

    def can_take(self, rest: tuple[str, ...]) -> bool:
        return True


class Outbox:
    """What a node emitted during a transition. It leaves even if the node has left by then."""

    def __init__(self, node: Node, tag: Tag) -> None:
        self.node = node
        self.path = node.path
        self.tag = tag
        self.emissions: list[Any] = []

    def fire(self, pending: PendingStep) -> None:
        # Counting up to zero puts these before whatever `output` gives at the same tag.
        self.node.send_out(pending, self.emissions, -len(self.emissions))


class AtomicNode(Node, runs=Atomic):
    model: Atomic

    @property
    def broadcast_address(self) -> str:
        return self.path

    def start(self) -> None:
        if isinstance(self.model, Agent) and self.model.period is not None and not self.deadline:
            self.hold(self.model.period)
        self.model.start()

    def fire(self, pending: PendingStep) -> None:
        if self not in pending.bags:
            pending.bags[self] = []
        if outputs := self.model.output():
            self.send_out(pending, outputs if type(outputs) is GeneratorType else _listed(outputs), 0)

    def step(self, pending: PendingStep, bag: Bag) -> None:
        tag = pending.tag
        if self.deadline == tag:
            self.deadline = None
            if bag:
                self.model.confluent(inputs_of(bag))
            else:
                self.model.internal()
        else:
            self.model.external((tag[0] - self.last_ns) / SECOND, inputs_of(bag))
        self.last_ns = tag[0]
        self.state.transitions += 1

    def receive(self, pending: PendingStep, key: OrderKey, rest: tuple[str, ...], message: Message) -> None:
        if self.host != self.state.host:
            self.post_message(pending, key, rest, message)
            return
        if rest == mail.EVERYONE:
            if self.path == message.sender:
                return
            message = mail.revived(message._replace(receiver=self.path))
        elif rest and not self.entity:  # only inside an entity can a model stand for parts aggregated away
            mail.note_undeliverable(pending, key, self, message)
            return
        mail.note_delivery(pending, key, self, message)
        pending.put(self, (key, rest, message))


def _impurity(deed: str) -> ModelError:
    return ModelError(
        f"cannot {deed} in `output`, `publish`, `carry` or `translate`, which may be called early "
        "or again; do it in a transition and keep the result in a field"
    )


def _listed(outputs: Outputs) -> list[Any]:
    """A lone event or message may be returned, and not yielded."""
    return [outputs] if isinstance(outputs, Event | Message) else list(outputs)


def step_all(pending: PendingStep, scope: EntityNode | None) -> None:
    """Steps the nodes directly within an entity, or within none. An entity steps its own parts."""
    bags, pending.bags = pending.bags, {}
    if scope and scope.waiting:
        for node, bag in scope.waiting.items():
            bags.setdefault(node, []).extend(bag)
        scope.waiting = {}
    for node in bags if pending.state.has_entities else ():
        if node.entity is not scope:
            _leave_to_their_entities(bags, scope)
            break
    for node, bag in bags.items():
        try:
            node.step(pending, bag)
        except MODEL_EXCEPTIONS as error:
            raise blame(node.path, pending.tag, error)  # noqa: B904


def _leave_to_their_entities(bags: dict[Node, Bag], scope: EntityNode | None) -> None:
    for node in [node for node in bags if node.entity is not scope]:
        bag = bags.pop(node)
        while node.entity and node.entity is not scope:
            node.entity.waiting.setdefault(node, []).extend(bag)
            node, bag = node.entity, []
        bags.setdefault(node, [])
