"""A host as a state machine: packets in, packets out. It opens no socket.

Invariants: it obeys only requests addressed to this incarnation, and answers a repeat from its last
reply. It applies an order only if it is at that order's position. So no lost, doubled or late
packet, from this coordinator or an earlier one, can change a model's state wrongly.
"""

import logging
from collections.abc import Callable, Iterable
from itertools import takewhile
from typing import Final

from cotick.bus.oversize import largest_in_report
from cotick.errors import CotickError
from cotick.host.executor import Executor
from cotick.kernel.checkpoint import Checkpointer
from cotick.kernel.failure import ModelFailedError, blame
from cotick.kernel.partition import Partition
from cotick.monitor.whereabouts import CallWatch
from cotick.runs.restoring import BRANCH_WITHOUT, restoring
from cotick.values.snapshot import ReplayOnlyError, UnsavableError
from cotick_protocol.codec import UNUSABLE_CONTENT, CodecError, pack_frame
from cotick_protocol.envelope import (
    MAX_FRAME_BYTES,
    PART_SIZES,
    Assembler,
    Envelope,
    Kind,
    OversizedError,
    decode,
    open_envelope,
    packets,
    share_of,
)
from cotick_protocol.frames import (
    Beacon,
    Dismissal,
    Failure,
    Grant,
    Order,
    Phase,
    Presence,
    Report,
    Setup,
    position_after,
)
from cotick_protocol.time import to_seconds
from cotick_protocol.topics import VERSION, Topics

log = logging.getLogger(__name__)

_REMEMBERED_COORDINATORS: Final = 64
_EXPLAINED_REFUSALS: Final = 20
_TIME_SLICE_S: Final = 0.1  # how long it may run ahead on one grant, while commands and outside input wait
# A new process runs ahead slowly. If it crashes where the last one did, it has reported tags near the crash.
_TAGS_LIVED_PER_TAG_AHEAD: Final = 16


class Host:
    executor_class = Executor

    def __init__(
        self,
        name: str,
        presence: Presence,
        build: Callable[[Setup], Partition],
        *,
        topics: Topics,
        incarnation: str,
        publish: Callable[[str, bytes], None],
        clock: Callable[[], float],
    ) -> None:
        self.name = name
        self.incarnation = incarnation
        self.dismissal: Dismissal | None = None
        self.heard = 0  # packets from a coordinator
        self.set_aside_by_link: Callable[[], int] = lambda: 0
        self.topic = topics.from_host(name)
        self._beacon_topic, self._bundle_topic = topics.beacon, topics.to_hosts
        self.presence = presence
        self._build = build
        self._publish = publish
        self._clock = clock
        self._busy_with: int | None = None
        self._calls = CallWatch()
        self._refused = 0
        # The link
        self._sequences: dict[str, int] = {}  # the last one obeyed, by coordinator
        self._greeted = ""  # the coordinator whose beacon came last
        self._replied: tuple[str, int] | None = None
        self._reply: list[bytes] = []
        self._repeats = 0  # of the request that it has replied to
        self._assembler = Assembler()
        self._part_bytes: int | None = None  # set where the broker refuses the usual size
        self._warned_of_metrics = False
        # The run
        self._partition: Partition | None = None
        self._run = ""  # empty while it has no models that could go on
        self._position = self._tags_lived = 0
        self._modules: frozenset[str] = frozenset()  # as they were before any model had run
        self._last: tuple[bytes, Report] = (b"", Report())

    @property
    def busy(self) -> bool:
        return self._busy_with is not None

    def time(self) -> float | None:
        partition = self._partition
        return to_seconds(partition.state.tag[0]) if partition else None

    def heartbeat(self) -> tuple[str, bytes]:
        """It may be called from another thread."""
        refused, partition = self._refused + self.set_aside_by_link(), self._partition
        metrics = partition.metrics() if partition else ()
        call = self._calls.look(partition, self._clock()) if partition and self.busy else None
        whereabouts = str(call.whereabouts) if call else ""
        presence = self.presence._replace(busy_with=self._busy_with, refused=refused, whereabouts=whereabouts)
        body = pack_frame(presence._replace(metrics=metrics))
        if self._part_bytes and len(body) > self._part_bytes:  # a heartbeat is never cut into parts
            body = pack_frame(presence)
            if not self._warned_of_metrics:
                self._warned_of_metrics = True
                log.warning("the metrics of host %s are too large for the broker; raise its limit", self.name)
        return self.topic, packets(Kind.PRESENCE, self._run, self.incarnation, body=body)[0]

    def farewell(self) -> tuple[str, bytes]:
        return self.topic, packets(Kind.FAREWELL, "", self.incarnation)[0]

    def release(self) -> None:
        if self._partition:
            self._partition.abandon()
        self._partition, self._run = None, ""

    def receive(self, topic: str, payload: bytes) -> None:
        try:
            if topic == self._bundle_topic and not (payload := share_of(payload, self.incarnation)):
                return
            envelope = open_envelope(payload)
            if topic == self._beacon_topic:
                self._hear_beacon(envelope)
            elif envelope.addressee == self.incarnation and envelope.kind == Kind.DISMISSAL:
                self.dismissal = decode(Dismissal, envelope.body)
            elif (envelope.addressee, envelope.version, envelope.kind) == (
                self.incarnation,
                VERSION,
                Kind.ORDERS,
            ):
                self._take_request(envelope)
            elif (envelope.addressee, envelope.version, envelope.kind) == (
                self.incarnation,
                VERSION,
                Kind.PART_SIZE,
            ):
                self._limit_parts(decode(int, envelope.body))
            else:
                self._refused += 1
        except CodecError as error:
            self._refused += 1
            if self._refused <= _EXPLAINED_REFUSALS:
                log.debug("set aside a packet on %s: %.300r", topic, error)

    def _limit_parts(self, part_bytes: int) -> None:
        if part_bytes not in PART_SIZES:
            raise CodecError(f"{part_bytes} bytes is not a valid part size")
        if part_bytes != self._part_bytes and self._reply:  # it may be the one that the broker refuses
            parts = [open_envelope(packet) for packet in self._reply]
            _, kind, run, sender, addressee, sequence, *_ = parts[0]
            body = b"".join(part.body for part in parts)
            self._reply = packets(Kind(kind), run, sender, addressee, sequence, body, part_bytes)
        self._part_bytes = part_bytes

    def _hear_beacon(self, envelope: Envelope) -> None:
        if envelope.kind == Kind.PROBE:
            return
        if (envelope.version, envelope.kind) != (VERSION, Kind.BEACON):
            self._refused += 1
            return
        decode(Beacon, envelope.body)
        self.heard += 1
        if envelope.sender != self._greeted:
            self._greeted = envelope.sender
            self._publish(*self.heartbeat())

    def _note_sequence(self, coordinator: str, sequence: int) -> None:
        self._sequences.pop(coordinator, None)
        self._sequences[coordinator] = sequence
        if len(self._sequences) > _REMEMBERED_COORDINATORS:
            del self._sequences[next(iter(self._sequences))]

    def _take_request(self, envelope: Envelope) -> None:
        self.heard += 1
        coordinator, sequence = request = envelope.sender, envelope.sequence
        if request == self._replied:
            if envelope.part == 0:
                self._answer_repeat()
        elif sequence < self._sequences.get(coordinator, 0):
            self._refused += 1
        elif (body := self._assembler.add(envelope)) is not None:
            orders = [(packed, decode(Order, packed)) for packed in decode(tuple[bytes, ...], body)]
            self._note_sequence(coordinator, sequence)
            self._busy_with = sequence
            try:
                self._reply = self._reply_to(envelope, self._obey(envelope.run, orders))
            finally:
                self._busy_with = None
            self._replied, self._repeats = request, 0
            self._send_reply()

    def _reply_to(self, request: Envelope, report: Report | None) -> list[bytes]:
        header = (request.run, self.incarnation, request.sender, request.sequence)
        if report is None:
            return packets(Kind.OUT_OF_STEP, *header)
        try:
            return packets(Kind.REPORT, *header, pack_frame(report), self._part_bytes)
        except (OversizedError, UnicodeError) as error:
            cause = largest_in_report(report) if isinstance(error, OversizedError) else ""
            return self._reply_to(request, self._failed(f"cannot report one tag's output: {error}{cause}"))

    def _answer_repeat(self) -> None:
        # A large reply takes time to make and to send, so the first repeat has most likely crossed it.
        self._repeats += 1
        if len(self._reply) == 1 or self._repeats > 1:
            self._send_reply()

    def _send_reply(self) -> None:
        for packet in self._reply:
            self._publish(self.topic, packet)

    def _obey(self, run: str, orders: list[tuple[bytes, Order]]) -> Report | None:
        """The report on the last order, or None if this host is not where they assume."""
        report = None
        for packed, (position, grant, ahead) in orders:
            if (run, packed) == (self._run, self._last[0]):
                report = self._last[1]  # an earlier coordinator gave this order, and died
                continue
            if not grant.setup and (not run or (run, position) != (self._run, self._position)):
                return None
            report = self._answer(grant, self._patience(grant) if ahead is None else range(ahead))
            if report.failure or grant.phase is Phase.FINISH:
                self.release()
                return report
            if grant.phase is not Phase.SAVE:
                self._run, self._last = run, (packed, report)
                taken = len(report.ahead) if ahead is None else None
                if taken is not None:
                    self._tags_lived += 1 + taken
                self._position = position if grant.phase is Phase.RESTORE else position_after(packed, taken)
        return report

    def _patience(self, grant: Grant) -> Iterable[object]:
        if not grant.horizon:
            return ()
        enough_at = self._clock() + _TIME_SLICE_S
        allowed = range(self._tags_lived // _TAGS_LIVED_PER_TAG_AHEAD)
        return takewhile(lambda _: self._clock() < enough_at, allowed)

    def _answer(self, grant: Grant, patience: Iterable[object]) -> Report:
        try:
            if grant.setup:
                self._begin(grant.setup, grant)
            assert self._partition
            if grant.phase is Phase.SAVE and grant.sample:
                found = self._partition.look(grant.tag[0], grant.sample, whole_arrays=grant.whole_arrays)
                return Report(final=tuple(found))
            return self._save() if grant.phase is Phase.SAVE else self._executor.answer(grant, patience)
        except ModelFailedError as failed:
            return Report(failure=failed.failure)
        except (CotickError, UnsavableError) as error:
            return self._failed(str(error))
        except UNUSABLE_CONTENT as error:
            return Report(failure=blame(f"host {self.name}", grant.tag, error).failure)

    def _begin(self, setup: Setup, grant: Grant) -> None:
        self.release()
        self._partition = self._build(setup)
        self._checkpointer = Checkpointer(self._partition, self._modules)
        self._modules = self._checkpointer.modules
        self._executor = self.executor_class(self._partition, self._checkpointer)
        if not grant.checkpoint:
            self._partition.distribute(self.name, setup.placement)
        elif grant.phase is Phase.MOVE:
            self._checkpointer.restore(grant.checkpoint, self.name)
        elif grant.phase is Phase.RESTORE:
            with restoring("its checkpoint"):
                self._checkpointer.restore(grant.checkpoint)
        else:  # those of all the partitions of the run that this one is a branch of
            with restoring("the parent's checkpoint", BRANCH_WITHOUT):
                partitions = decode(tuple[bytes, ...], grant.checkpoint)
                self._checkpointer.restore_into(self.name, setup.placement, partitions, ())

    def _save(self) -> Report:
        try:
            checkpoint = self._checkpointer.save()
        except ReplayOnlyError:
            return Report()
        except UnsavableError as error:
            return Report(unsaved=str(error))
        if len(checkpoint) > 0.9 * MAX_FRAME_BYTES:
            return Report(unsaved=f"its state of {len(checkpoint) >> 20} MiB does not fit in a frame")
        return Report(checkpoint=checkpoint)

    def _failed(self, reason: str) -> Report:
        tag = self._partition.state.tag if self._partition else (0, 0)
        return Report(failure=Failure(f"host {self.name}", tag, reason, ""))
