"""One host's place in a run, which a succession of processes may fill.

Invariants: one request is out at a time, and is sent again until it is answered, so packets may be
lost, doubled or late. A process that is not where an order assumes says so, and is first taken
through the host's history; that is the whole of recovery.
"""

import logging
from collections.abc import Callable, Iterator
from typing import Final, Protocol

from cotick.bus.oversize import largest_in_grant
from cotick.coordinator.journalling import Answer
from cotick.errors import RunError
from cotick.kernel.failure import ModelFailedError
from cotick_protocol.codec import CodecError, pack_frame
from cotick_protocol.envelope import (
    CHUNK_BYTES,
    PART_SIZES,
    Assembler,
    Envelope,
    Kind,
    OversizedError,
    decode,
)
from cotick_protocol.frames import Dismissal, Order, Presence, Report

log = logging.getLogger(__name__)

_FIRST_RESEND_S: Final = 0.25
_LONGEST_RESEND_S: Final = 2.0
_RESEND_S_PER_CHUNK: Final = 0.1  # a large frame is given the time to get there
_ORDERS_PER_REQUEST: Final = 500
_MAX_FALSE_STARTS: Final = 50
_MAX_HANG_UPS: Final = 8  # on one request; a broker that refuses a packet's size refuses it every time
_MAX_UNREADABLE_REPLIES: Final = 3  # a host repeats its reply, so asking on would never end


class Transport(Protocol):
    """What a handle needs of its coordinator."""

    def clock(self) -> float: ...
    def packets(self, kind: Kind, addressee: str, sequence: int, body: bytes) -> list[bytes]: ...
    def send(self, host: str, packets: list[bytes]) -> None: ...
    def dismiss(self, host: str, incarnation: str, dismissal: Dismissal) -> None: ...


class HostHandle:
    def __init__(
        self,
        name: str,
        line: Transport,
        history: Callable[[str], Iterator[bytes]],
        check_return: Callable[[str, Report], None],
    ) -> None:
        self.name = name
        self.entities: list[str] = []
        self.incarnation: str | None = None
        self.presence: Presence | None = None
        self.heard_at = line.clock()
        self.left = False  # its will or farewell has come
        self.dead = False
        self.is_spare = False  # it has claimed nothing, and waits for an entity to be moved to it
        self.is_joiner = False
        self.has_exited = False  # at least once, as its launcher has reported
        self.deaths_in_a_row = self.restarts = self.resends = 0
        self.refused_earlier = 0  # packets that its earlier processes set aside
        self.order: bytes | None = None
        self.asked_at = self.waited_s = 0.0
        self.requested_at = 0.0  # of the request that is out; an order may take several
        self._line = line
        self._history = history
        self._check_return = check_return
        self._backlog: Iterator[list[bytes]] | None = None
        self._replayed: Report | None = None
        self._sequence = self._false_starts = self._hang_ups = 0
        self._request: list[bytes] = []
        self._resend_at = self._patience_s = 0.0
        self._unreadable: set[int] = set()  # the sendings of this request that had such a reply
        self._assembler = Assembler()

    @property
    def catching_up(self) -> bool:
        return self._backlog is not None

    @property
    def busy(self) -> bool:
        return bool(self._request and self.presence and self.presence.busy_with == self._sequence)

    @property
    def ignores_request(self) -> bool:
        """It has been asked again and again, and does not say that it is at work on that."""
        return bool(self._request) and self._patience_s == _LONGEST_RESEND_S and not self.busy

    @property
    def refused(self) -> int:
        return self.refused_earlier + (self.presence.refused if self.presence else 0)

    def fill(self, incarnation: str) -> None:
        self.incarnation, self._backlog, self._request = incarnation, None, []
        if self.order is None:
            self.deaths_in_a_row = 0
        self._line.send(self.name, self._next_request())

    def ask(self, order: bytes) -> list[bytes]:
        """The packets of the request, which the caller sends, so that it can bundle them with others."""
        self.order, self.asked_at = order, self._line.clock()
        return self._next_request()

    def withdraw_order(self) -> None:
        """Someone else has answered it."""
        self.order, self._request, self._backlog = None, [], None

    def hear(self, presence: Presence | None = None) -> None:
        if self.left or self.dead:
            self._resend_at = 0.0
        self.heard_at, self.left, self.dead = self._line.clock(), False, False
        if presence:  # on its way through its history, a host's metrics are those of the past
            self.presence = presence._replace(metrics=()) if self.catching_up else presence

    def leave(self) -> None:
        """Its will has come. While it is at work, it has sent no reply that could be the cause."""
        self.left = True
        if self._request and not self.busy:
            self._hang_ups += 1

    def reconnected(self) -> None:
        """The coordinator's own connection is back."""
        if self._request and len(self._request[0]) > PART_SIZES[-1] and not self.busy:
            self._hang_ups += 1
        self.resend(now=True)

    def check_connection(self) -> None:
        if self._hang_ups >= _MAX_HANG_UPS:
            raise RunError(
                f"the broker has hung up {_MAX_HANG_UPS} times on one request to host {self.name}, or on its "
                "reply, most likely because a packet is too large; let it take packets of 274 KiB "
                "(in Mosquitto: `max_packet_size`), then use `cotick resume`"
            )

    def expects(self, envelope: Envelope) -> bool:
        return bool(self._request) and (envelope.sender, envelope.sequence) == (
            self.incarnation,
            self._sequence,
        )

    def take(self, envelope: Envelope) -> Answer | None:
        """Takes a part of the reply that it expects. Returns the answer to the order, once that is there."""
        self.hear()
        if envelope.kind == Kind.OUT_OF_STEP:
            self._false_starts += 1
            if self._false_starts > _MAX_FALSE_STARTS:
                raise RunError(
                    f"host {self.name} cannot be brought to where it should be; is the journal damaged?"
                )
            self._backlog, self._replayed = _batched(self._history(self.name)), None
        elif (body := self._assembler.add(envelope)) is None:
            self._resend_at = max(self._resend_at, self.heard_at + _LONGEST_RESEND_S)
            return None
        elif self._backlog is None:
            answer = Answer(self._read(body), body)
            self.order, self._request, self._hang_ups = None, [], 0
            self.waited_s += self.heard_at - self.asked_at
            self.deaths_in_a_row = self._false_starts = 0
            return answer
        else:
            self._replayed = self._read(body)
            if self._replayed.failure:
                raise ModelFailedError(self._replayed.failure)
        self._line.send(self.name, self._next_request())
        return None

    def _read(self, body: bytes) -> Report:
        try:
            return decode(Report, body)
        except CodecError as error:
            self._unreadable.add(self.resends)
            if len(self._unreadable) < _MAX_UNREADABLE_REPLIES:
                raise
            raise RunError(
                f"host {self.name} has answered {_MAX_UNREADABLE_REPLIES} times with a report "
                f"that cannot be read: {str(error)!r:.300}"
            ) from error

    def resend(self, *, now: bool = False) -> None:
        if self._request and (now or (self._line.clock() >= self._resend_at and not self.busy)):
            self.resends += 1
            self._patience_s = min(2 * self._patience_s, _LONGEST_RESEND_S)
            self._await_reply()
            self._line.send(self.name, self._request)

    def _next_request(self) -> list[bytes]:
        if self.incarnation is None or self.order is None:
            return []
        orders = next(self._backlog, None) if self._backlog else None
        if orders is None and self._backlog:
            self._backlog = None
            if self._replayed:
                self._check_return(self.name, self._replayed)
                log.info("host %s has caught up", self.name)
        self._sequence += 1
        self._hang_ups, self.requested_at = 0, self._line.clock()
        self._unreadable.clear()
        try:
            self._request = self._line.packets(
                Kind.ORDERS, self.incarnation, self._sequence, pack_frame(orders or [self.order])
            )
        except OversizedError as error:
            cause = largest_in_grant(decode(Order, orders[-1] if orders else self.order).grant)
            raise RunError(f"cannot send host {self.name} its input for one tag: {error}{cause}") from None
        self._patience_s = _FIRST_RESEND_S
        self._await_reply()
        return self._request

    def _await_reply(self) -> None:
        on_the_way_s = _RESEND_S_PER_CHUNK * (len(self._request) - 1) * len(self._request[0]) / CHUNK_BYTES
        self._resend_at = self._line.clock() + self._patience_s + on_the_way_s


def _batched(orders: Iterator[bytes]) -> Iterator[list[bytes]]:
    batch: list[bytes] = []
    size = 0
    for order in orders:
        if batch and (size + len(order) > CHUNK_BYTES or len(batch) == _ORDERS_PER_REQUEST):
            yield batch
            batch, size = [], 0
        batch.append(order)
        size += len(order)
    if batch:
        yield batch
