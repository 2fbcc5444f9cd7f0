"""The way of a Message: addressed, carried once, kept until it is due, then delivered.

An address becomes a full path when the message is sent, but the path is walked only on delivery.
So a message in flight finds whoever answers to that path by then, through any switch or merger.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any, Final

from cotick.errors import ModelError
from cotick.kernel.failure import MODEL_EXCEPTIONS, blame
from cotick.kernel.node import ROOT, Node
from cotick.kernel.state import Entry, Parcel, PendingStep
from cotick.model.base import UNNUMBERED
from cotick.values import copied, decode, encode, message_content, new_tuple, recorded
from cotick_protocol.frames import OrderKey
from cotick_protocol.messages import Message
from cotick_protocol.time import LAST_SECOND, SECOND, to_nanoseconds, to_seconds

EVERYONE: Final = ("*",)


@lru_cache(maxsize=4096)
def segments(path: str) -> tuple[str, ...]:
    return () if path == ROOT else tuple(path.split("/"))


def with_content(message: tuple[Any, ...], convert: Callable[[Any], Any]) -> Message:
    return new_tuple(Message, (*message[:4], convert(message[4]), *message[5:]))


encoded = partial(with_content, convert=encode)
decoded = partial(with_content, convert=decode)


def copy_for(receiver: str, message: Message) -> Message:
    return message._replace(receiver=receiver, content=copied(message.content))


class Channel:
    """What lies between the members of one network."""

    def __init__(self, network: Node, members: Mapping[str, Node], outer: Channel | None) -> None:
        self.network = network
        self.members = members
        self.outer = outer
        self.prefix = f"{network.path}/" if outer else ""
        self.carry: Callable[[Message], Any] | None = None  # the model's, if it has one
        self.carrying: Message | None = None
        self.least_transit_ns = 0
        self.is_direct = False  # nothing stands between the members: no `carry`, no promise, no entity's gate

    @property
    def in_service(self) -> bool:
        """A stopped resolution still delivers what it has queued. A removed network is in no partition."""
        return self.network.alive or self.network.entity is not None

    def send(self, step: PendingStep, sender: Node, key: OrderKey, message: Message) -> None:
        number, origin, address, kind, content, send_time, valid_time, transit_time = message
        network = self.network
        neighbour = self.members.get(address) if sender.parent is network and network.alive else None
        carrier, receiver = (self, neighbour.path) if neighbour else self._resolve(sender, address)
        if number == UNNUMBERED:
            counters = sender.counters
            number = counters.last_id = counters.last_id + 1
            step.numbered.append(counters)
        if content is not None:  # the sender may have replaced it, or may keep it and change it
            content = message_content(kind, content)
        message = new_tuple(
            Message, (number, origin, receiver, kind, content, send_time, valid_time, transit_time)
        )
        if neighbour and self.is_direct and not transit_time and valid_time == send_time == step.state.now:
            neighbour.receive(step, key, (), message)
        elif carrier.carry and not carrier.network.local:
            step.post(carrier.network.host, (Parcel.CARRY, key, carrier.network.path, None, encoded(message)))
        else:
            carrier.transmit(step, key, message)

    def _resolve(self, sender: Node, address: str) -> tuple[Channel, str]:
        """The channel of the lowest network that holds both ends, and the receiver's full path."""
        if address.startswith(ROOT):
            path = address[1:] or ROOT
        elif address == ".":
            path = self.network.path
        else:
            first = address.partition("/")[0]
            scope: Node | None = sender
            while scope and not scope.knows(first):
                scope = scope.parent
            path = f"{scope.path}/{address}".lstrip(ROOT) if scope else self.prefix + address
        return self._holding(path), path

    def _holding(self, path: str) -> Channel:
        channel = self
        while channel.outer and not (channel.in_service and f"{path}/".startswith(channel.prefix)):
            channel = channel.outer
        return channel

    def transmit(self, step: PendingStep, key: OrderKey, message: Message) -> None:
        if message.receiver.endswith("*") and message.receiver == self.prefix + "*":
            for index, member in enumerate(self.members.values()):
                if member.path != message.sender:
                    self.transmit(step, (*key, index), copy_for(member.broadcast_address, message))
        elif self.carry:
            copies = self._carried(self.carry, message)
            step.dropped += not copies
            for index, copy in enumerate(copies):
                # A copy that is addressed beyond this network is bound by the promise of its holder, too.
                least_ns = max(self.least_transit_ns, self._holding(copy.receiver).least_transit_ns)
                launch(step, (*key, index), with_content(copy, partial(message_content, copy.type)), least_ns)
        else:
            launch(step, key, message, self.least_transit_ns)

    def _carried(self, carry: Callable[[Message], Any], message: Message) -> list[Message]:
        network = self.network
        own_streams, network.streams, self.carrying = network.streams, None, message
        try:
            carried = carry(message)
            copies: list[Message] = [carried] if isinstance(carried, Message) else list(carried or ())
            if not all(isinstance(copy, Message) for copy in copies):
                raise ModelError(f"`carry` yields messages, not {copies!r:.80}")
            return copies
        except MODEL_EXCEPTIONS as error:
            raise blame(network.path, network.state.tag, error)  # noqa: B904
        finally:
            network.streams, self.carrying = own_streams, None


def check_times(transit_time: float, valid_time: float) -> None:
    if not (0 <= transit_time < LAST_SECOND and -LAST_SECOND < valid_time < LAST_SECOND):
        raise ModelError(
            "a message needs a transit time of zero or more and a finite valid time, "
            f"not {transit_time} and {valid_time}"
        )


def launch(step: PendingStep, key: OrderKey, message: Message, least_ns: int = 0) -> None:
    send_time, valid_time, transit_time = message[5:]
    check_times(transit_time, valid_time)
    due = now = step.tag[0]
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
        step.state.root.receive(step, key, segments(message.receiver), message)
    else:
        step.on_commit(partial(step.state.schedule, due, MessageInFlight(key, message)))


class MessageInFlight(Entry):
    """It belongs to no model, and may wait in any partition."""

    __slots__ = ("key", "message")

    def __init__(self, key: OrderKey, message: Message) -> None:
        self.key, self.message = key, message

    def culprit(self) -> str:
        return self.message.sender

    def fire(self, step: PendingStep) -> None:
        step.state.root.receive(step, self.key, segments(self.message.receiver), self.message)


def note_delivery(step: PendingStep, key: OrderKey, taker: Node, message: Message) -> None:
    step.delivered += 1
    if step.recording:
        _record(step, key, "message", taker, message)


def note_undeliverable(step: PendingStep, key: OrderKey, last: Node, message: Message) -> None:
    step.undeliverable += 1
    if step.recording:
        _record(step, key, "undeliverable", last, message)


def _record(step: PendingStep, key: OrderKey, kind: str, node: Node, message: Message) -> None:
    fields = dict(zip(Message._fields, message, strict=True))
    if message.content is not None:
        fields["content"] = recorded(message.content)
    step.record(key, kind, message.sender, node.outermost.path, fields)
