"""Input from outside the models: a scenario's script, an operator's switch, a client's message."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from cotick.errors import ModelError, suggestion
from cotick.kernel import mail, notices
from cotick.kernel.network_node import NetworkNode
from cotick.kernel.node import Node
from cotick.kernel.routing import flatten
from cotick.kernel.state import OUTSIDE, Parcel, PendingStep
from cotick.model.ports import Input
from cotick.values import message_content, plain
from cotick_protocol.frames import OrderKey
from cotick_protocol.messages import Message, Switch
from cotick_protocol.names import name_fault
from cotick_protocol.time import to_seconds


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


OutsideInput = OutsideEvent | OutsideMessage | OutsideNote


def find(root: Node, path: str) -> Node:
    """The model with this path, among those above the entities and the entities themselves."""
    node = root
    for name in mail.segments(path):
        members = node.children if isinstance(node, NetworkNode) else {}
        if name not in members:
            where = f"{node.path} has" if node.parent else "there is"
            raise ModelError(f"{where} no member {name!r}; {suggestion(name, members)}")
        node = members[name]
    return node


def check_receiver(root: Node, path: str) -> None:
    """Refuses a path that nobody could ever answer to. Entities and changing networks may, later."""
    names = () if path == mail.ROOT else tuple(path.removeprefix("/").split("/"))
    names = names[:-1] if names[-1:] == mail.EVERYONE else names
    if fault := next(filter(None, map(name_fault, names)), None):
        raise ModelError(f"{path!r:.80} is not a path: {fault}")
    node = root
    for name in names:
        if not isinstance(node, NetworkNode) or node.placed:
            return
        if not (member := node.member(name)) and (node.network.kinds or len(node.network_names) > 1):
            return
        node = member or find(node, name)


def checked(root: Node, outside: OutsideInput) -> OutsideInput:
    """The same input as plain data, which is sure to be taken. Raises ModelError with the reason if not."""
    if isinstance(outside, OutsideNote):
        return outside
    if isinstance(outside, OutsideMessage):
        mail.check_times(outside.transit_time, outside.valid_time or 0.0)
        content = plain(message_content(outside.type, outside.content))
        return outside._replace(receiver=outside.receiver.removeprefix("/") or mail.ROOT, content=content)
    node = find(root, outside.path)
    port = outside.port or node.notice_ports[0]
    if not port:
        raise ModelError(f"{node.path} has no resolutions")
    inputs = {name: known for name, known in node.model._ports.items() if isinstance(known, Input)}
    if port not in inputs:
        raise ModelError(f"{node.path} has no input {port!r}; {suggestion(port, inputs)}")
    value = inputs[port].value_type.load(plain(outside.value))
    if isinstance(value, Switch) and port == node.notice_ports[0]:
        node.check_switch(value.mode)
    return OutsideEvent(node.path, port, plain(value))


def hand_in(pending: PendingStep, key: OrderKey, path: str, port: str, data: Any) -> None:
    """Gives plain data to an input port, wherever its model runs. The model may have left the run."""
    routes = pending.state.routes
    if (stops := routes.get((path, port))) is None:
        node: Node | None = pending.state.root
        for name in mail.segments(path):
            if node and node.placed and not node.local:
                pending.posts.setdefault(node.host, []).append((Parcel.EVENT, key, path, port, data))
                return
            node = node.member(name) if isinstance(node, NetworkNode) else None
        if not (node and (port == notices.FROM_MEMBERS or isinstance(node.model._ports.get(port), Input))):
            return
        stops = routes[path, port] = flatten(node.route_in(port))
    for stop in stops:
        stop.accept(pending, (*key, stop.index), data, None)


@dataclass(slots=True, eq=False)
class Submitted:
    """Outside input on the coordinator's event list."""

    key: OrderKey
    outside: OutsideInput
    path = mail.ROOT

    def fire(self, pending: PendingStep) -> None:
        outside = self.outside
        if isinstance(outside, OutsideNote):
            pending.record(self.key, outside.kind, outside.source, outside.source, outside.fields)
            return
        if isinstance(outside, OutsideEvent):
            assert outside.port
            hand_in(pending, self.key, outside.path, outside.port, outside.value)
            return
        now = to_seconds(pending.tag[0])
        message = Message(
            pending.next_message_id(OUTSIDE) if outside.id is None else outside.id,
            outside.sender,
            outside.receiver,
            outside.type,
            outside.content,
            now,
            now if outside.valid_time is None else outside.valid_time,
            outside.transit_time,
        )
        mail.launch(pending, self.key, mail.revived(message))
