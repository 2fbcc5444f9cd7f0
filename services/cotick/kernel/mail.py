"""The way of a Message: addressed, carried once, kept until it is due, then delivered.

An address becomes a full path when the message is sent, but the path is walked only on delivery.
So a message in flight finds whoever answers to that path by then, through any switch or merger.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Final

from cotick.errors import ModelError
from cotick.kernel.state import Parcel, PartitionState, PendingStep
from cotick.model.base import UNNUMBERED
from cotick.values import message_content, plain
from cotick_protocol.frames import OrderKey
from cotick_protocol.messages import Message
from cotick_protocol.time import LAST_SECOND, SECOND, Tag, to_nanoseconds, to_seconds

if TYPE_CHECKING:
    from cotick.kernel.network_node import NetworkNode
    from cotick.kernel.node import Node

ROOT: Final = "/"
EVERYONE: Final = ("*",)


def segments(path: str) -> tuple[str, ...]:
    return () if path == ROOT else tuple(path.split("/"))


def revived(data: tuple[Any, ...]) -> Message:
    """A message with content of its own, from plain data or from another message."""
    return Message._make((*data[:4], message_content(data[3], data[4]), *data[5:]))


def send(pending: PendingStep, sender: Node, key: OrderKey, message: Message) -> None:
    number, origin, address, kind, content, send_time, valid_time, transit_time = message
    home = sender.home
    neighbour = home.children.get(address) if sender.parent is home and home.alive else None
    carrier, receiver = (home, neighbour.path) if neighbour else _address(sender, address)
    if number == UNNUMBERED:
        number = pending.next_message_id(sender.id_series or sender.name_id_series())
    # Again, since the sender may have replaced the content, or may keep it and change it.
    content = message_content(kind, content)
    fields = (number, origin, receiver, kind, content, send_time, valid_time, transit_time)
    message = tuple.__new__(Message, fields)
    is_due = not transit_time and valid_time == send_time == pending.tag[0] / SECOND
    if neighbour and is_due and home.delivers_by_hand:
        neighbour.receive(pending, key, (), message)
    elif carrier.has_channel and not carrier.local:
        pending.post(Parcel.CARRY, key, carrier, None, plain(message))
    else:
        carry(pending, carrier, key, message)


def _address(sender: Node, receiver: str) -> tuple[NetworkNode, str]:
    """The lowest network that holds both ends, and the receiver's full path."""
    home = sender.home
    if receiver.startswith(ROOT):
        path = receiver[1:] or ROOT
    elif receiver == ".":
        path = home.path
    else:
        first = receiver.partition("/")[0]
        scope: Node | None = sender
        while scope and not scope.knows(first):
            scope = scope.parent
        path = f"{scope.path}/{receiver}".lstrip(ROOT) if scope else home.prefix + receiver
    return _holder(home, path), path


def _holder(network: NetworkNode, path: str) -> NetworkNode:
    while network.parent and not (network.in_service and f"{path}/".startswith(network.prefix)):
        network = network.parent.home
    return network


def carry(pending: PendingStep, carrier: NetworkNode, key: OrderKey, message: Message) -> None:
    if message.receiver.endswith("*") and message.receiver == carrier.prefix + "*":
        for index, member in enumerate(carrier.children.values()):
            if member.path != message.sender:
                copy = revived(message._replace(receiver=member.broadcast_address))
                carry(pending, carrier, (*key, index), copy)
        return
    if not carrier.has_channel:
        launch(pending, key, message, carrier.least_transit_ns)
        return
    copies = carrier.through_channel(message)
    pending.dropped += not copies
    for index, copy in enumerate(copies):
        # A copy that is addressed beyond this network is bound by the promise of the one that holds it, too.
        least_ns = max(carrier.least_transit_ns, _holder(carrier, copy.receiver).least_transit_ns)
        launch(pending, (*key, index), revived(copy), least_ns)


def check_times(transit_time: float, valid_time: float) -> None:
    if not (0 <= transit_time < LAST_SECOND and -LAST_SECOND < valid_time < LAST_SECOND):
        raise ModelError(
            "a message needs a transit time of zero or more and a finite valid time, "
            f"not {transit_time} and {valid_time}"
        )


def launch(pending: PendingStep, key: OrderKey, message: Message, least_ns: int = 0) -> None:
    send_time, valid_time, transit_time = message[5:]
    check_times(transit_time, valid_time)
    due = now = pending.tag[0]
    if transit_time:
        due += to_nanoseconds(transit_time)
    # Seconds are too coarse to name a late instant, so "now" is never converted back.
    if send_time != now / SECOND:
        due = max(now, due - now + to_nanoseconds(send_time))
    if valid_time > send_time:
        due = max(due, to_nanoseconds(valid_time))
    if due - now < least_ns:
        raise ModelError(
            f"a message to {message.receiver} takes {to_seconds(due - now)} s, "
            f"less than its network's min_transit_time of {to_seconds(least_ns)} s"
        )
    if due == now:
        pending.state.root.receive(pending, key, segments(message.receiver), message)
    else:
        pending.defer((due, 0), InFlight(key, message))


@dataclass(slots=True, eq=False)
class InFlight:
    """It waits in the partition that launched it, and belongs to no model there."""

    key: OrderKey
    message: Message

    @property
    def path(self) -> str:
        return self.message.sender

    def schedule(self, state: PartitionState, tag: Tag) -> None:
        state.event_list.add(tag, self)

    def fire(self, pending: PendingStep) -> None:
        pending.state.root.receive(pending, self.key, segments(self.message.receiver), self.message)


def note_delivery(pending: PendingStep, key: OrderKey, taker: Node, message: Message) -> None:
    pending.delivered += 1
    if pending.state.settings.record:
        _record(pending, key, "message", taker, message)


def note_undeliverable(pending: PendingStep, key: OrderKey, last: Node, message: Message) -> None:
    pending.undeliverable += 1
    if pending.state.settings.record:
        _record(pending, key, "undeliverable", last, message)


def _record(pending: PendingStep, key: OrderKey, kind: str, node: Node, message: Message) -> None:
    fields = {**message._asdict(), "content": plain(message.content)}
    pending.record(key, kind, message.sender, node.topic_path, fields)
