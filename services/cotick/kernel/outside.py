"""Input from outside the models: a scenario's script, an operator's switch, a client's message."""

from typing import Any, NamedTuple

from cotick.errors import ModelError, suggestion
from cotick.kernel import joining, messages, notices, overriding
from cotick.kernel.foreign_node import ForeignNode, Reported
from cotick.kernel.joining import Join, Leave
from cotick.kernel.node import ROOT, Node
from cotick.kernel.routing import Post, Route, dispatch, flatten
from cotick.kernel.state import Entry, PartitionState, PendingStep
from cotick.kernel.structure import ParentNode
from cotick.kernel.switch_controller import HOLD
from cotick.model.base import ports_of
from cotick.model.ports import Bag, Input
from cotick.model.switching import resolutions_in
from cotick.values import copied, encode, message_content
from cotick_protocol.frames import OrderKey
from cotick_protocol.messages import Message, Switch


class OutsideEvent(NamedTuple):
    path: str
    port: str | None  # None: x_res or x_nres, whichever the model has
    value: Any


class OutsideMessage(NamedTuple):
    """It is sent when it is tagged, and passes no channel."""

    receiver: str
    type: str
    content: Any = None
    sender: str = "outside"
    transit_time: float = 0.0
    valid_time: float | None = None
    id: int | None = None


class OutsideNote(NamedTuple):
    """An entry for the record alone, such as a device's frame. No model sees it."""

    kind: str
    source: str
    fields: dict[str, Any]


class OutsideChange(NamedTuple):
    """From its tag on, a field has another value or the run another seed. With neither, it marks a time."""

    override: str = ""
    seed: int | None = None


OutsideInput = OutsideEvent | OutsideMessage | OutsideNote | OutsideChange | Join | Leave | Reported


def find(root: Node, path: str) -> Node:
    """The model with this path, among those above the entities and the entities themselves."""
    node = root
    for name in messages.segments(path):
        members = node.definition.children if isinstance(node.definition, ParentNode) else {}
        if name not in members:
            where = f"{node.path} has" if node.parent else "there is"
            raise ModelError(f"{where} no member {name!r}; {suggestion(name, members)}")
        node = members[name]
    return node


def checked(root: Node, outside: OutsideInput) -> OutsideInput:
    """A copy of the input, which is sure to be taken. Raises ModelError with the reason if not.

    Its value stays as it was given, so that a stored input goes through its constructors once too.
    """
    if isinstance(outside, Join):
        assert isinstance(root, ParentNode)
        joining.check(root, outside)
    if isinstance(outside, OutsideNote | OutsideChange | Join | Leave | Reported):
        return outside
    if isinstance(outside, OutsideMessage):
        messages.check_times(outside.transit_time, outside.valid_time or 0.0)
        message_content(outside.type, outside.content)
        return outside._replace(
            receiver=outside.receiver.removeprefix("/") or ROOT, content=copied(outside.content)
        )
    node = find(root, outside.path)
    if outside.port == HOLD and node.notice_ports[0] == "x_res":
        if outside.value:
            node.check_switch(resolutions_in(outside.value))
        return outside._replace(path=node.path)
    if outside.port == HOLD:
        raise ModelError(f"{node.path} is no entity, so it cannot be held in a mode")
    port = outside.port or node.notice_ports[0]
    if not port:
        raise ModelError(f"{node.path} has no resolutions")
    inputs = {name: known for name, known in ports_of(node.model).items() if isinstance(known, Input)}
    if port not in inputs:
        raise ModelError(f"{node.path} has no input {port!r}; {suggestion(port, inputs)}")
    value = inputs[port].value_type.conform(outside.value)
    if isinstance(value, Switch) and port == node.notice_ports[0]:
        node.check_switch(value.mode)
    return OutsideEvent(node.path, port, copied(outside.value))


def _heir(root: Node, path: str) -> tuple[Node | None, Node | None]:
    """The model that answers to a path now, and any proxy that stands for something around it."""
    node: Node | None = root
    around = None
    for name in messages.segments(path):
        if node and node.definition is not node:
            around = node
        node = node.definition.member(name) if node and isinstance(node.definition, ParentNode) else None
    return node, around


def route_into(root: Node, path: str, port: str) -> Route:
    """To an input port, wherever its model runs. The model may have left the run."""
    node, around = _heir(root, path)
    if around:
        route = flatten(iter([Post(around.host, path, port, encode)]))
    elif node and port == overriding.PORT:
        route = flatten(iter([overriding.inbox_of(node)]))
    elif node and _takes(node, port):
        route = flatten(node.route_in(port))
    else:
        return ()
    root.state.routes[path, port] = route
    return route


def _takes(node: Node, port: str) -> bool:
    if port == HOLD:
        return node.notice_ports[0] == "x_res"
    return port == notices.FROM_MEMBERS or isinstance(ports_of(node.model).get(port), Input)


def repeater_of(state: PartitionState, reported: Reported) -> ForeignNode | None:
    """None if the model has left a run that was changed, or has a host again."""
    node = state.foreign.get(reported.path)
    return node if node and node.local else None


class Submitted(Entry):
    """Outside input on the coordinator's event list."""

    __slots__ = ("key", "outside")

    def __init__(self, key: OrderKey, outside: OutsideInput) -> None:
        self.key, self.outside = key, outside

    def culprit(self) -> str:
        return ROOT

    def fire(self, step: PendingStep) -> None:
        outside = self.outside
        if isinstance(outside, OutsideNote):
            step.record(self.key, outside.kind, outside.source, outside.source, outside.fields)
        elif isinstance(outside, OutsideEvent):
            self._give_event(step, outside)
        elif isinstance(outside, OutsideChange):
            overriding.begin(step, self.key, *outside)
        elif isinstance(outside, OutsideMessage):
            messages.launch(step, self.key, self._message(step, outside))
        elif isinstance(outside, Reported) and (node := repeater_of(step.state, outside)):
            node.send_promised(step, outside.emissions)

    def step(self, step: PendingStep, bag: Bag | None) -> None:
        outside, state = self.outside, step.state
        if isinstance(outside, Join | Leave):
            state.joins_and_leaves.append(outside)
            state.settling.bucket_at(step.tag[0])[state.root] = None
        elif isinstance(outside, Reported) and (node := repeater_of(state, outside)):
            node.repeat(step, outside)

    def _give_event(self, step: PendingStep, event: OutsideEvent) -> None:
        root, (path, port, value) = step.state.root, event
        assert isinstance(root, Node) and port
        node, _ = _heir(root, path)
        if node and (declared := ports_of(node.model).get(port)):
            value = declared.value_type.conform(value)
        route = step.state.routes.get((path, port)) or route_into(root, path, port)
        dispatch(step, route, self.key, value, None)

    def _message(self, step: PendingStep, given: OutsideMessage) -> Message:
        receiver, kind, content, sender, transit_time, valid_time, number = given
        now, counters = step.state.now, step.state.outside
        if number is None:
            number = counters.last_id = counters.last_id + 1
            step.numbered.append(counters)
        content, valid_time = message_content(kind, content), now if valid_time is None else valid_time
        return Message(number, sender, receiver, kind, content, now, valid_time, transit_time)
