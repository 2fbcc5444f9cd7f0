"""The run controller of a run: the time manager's moves, journalled so that they can be made again.

Invariants: a run is a function of its scenario and its outside input. So recovery is replay: the
coordinator repeats its moves from its checkpoint, with the reports that the journal holds, and a host
is sent again the orders that it was sent since its own. Checkpoints fall between instants.
"""

import json
import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from operator import sub
from typing import Any, Final, NamedTuple, Protocol

from cotick.coordinator.input_log import InputLog, PastInput, Submission
from cotick.coordinator.journalling import JournalledTransport, Steps
from cotick.coordinator.step_limit import StepLimit
from cotick.coordinator.switches import SwitchCounts
from cotick.coordinator.view.cache import View
from cotick.errors import RunError
from cotick.kernel import lookahead
from cotick.kernel.checkpoint import Checkpointer
from cotick.kernel.placement import COORDINATOR
from cotick.kernel.time_manager import Move, TimeManager, alone
from cotick.runs.folder import Manifest, RunFolder
from cotick.runs.journal import Entry, Journal
from cotick.runs.record import RecordWriter
from cotick.scenario import Scenario
from cotick.values.snapshot import UnsavableError
from cotick_protocol.codec import pack, to_json
from cotick_protocol.envelope import decode
from cotick_protocol.frames import Grant, Phase, Record, Report, Setup
from cotick_protocol.time import Tag, to_seconds

log = logging.getLogger(__name__)


_TIME_SLICE_S: Final = 0.05  # how long it may go on by itself before the rest of the process gets a turn
_CHECKPOINT_SHARE: Final = 0.05  # of the wall time, at most


class PacingSource(Protocol):
    """What holds a run to the wall clock and to its devices."""

    def hold(self, next_ns: int | None, *, moving: bool) -> float | None: ...
    def stamp(self) -> int: ...
    def tell(self, records: list[Record]) -> None: ...


_BETWEEN_MOVES: Final = (Entry.INPUT, Entry.TOLD, Entry.RUNS_AHEAD)


class _OwnState(NamedTuple):
    record_length: int
    inputs_length: int
    tag: Tag
    positions: dict[str, int]
    reports: dict[str, bytes]
    modes: dict[str, tuple[str, ...]]
    switches: dict[str, int]
    partition: bytes
    runs_ahead: bool
    window_ns: int


class RunController:
    def __init__(
        self,
        scenario: Scenario,
        manifest: Manifest,
        clock: Callable[[], float],
        checkpoint_every_s: float | None,
    ) -> None:
        self.manifest = manifest
        self.partition, self._script = scenario.build(manifest.settings)
        self.time_manager = TimeManager(self.partition, manifest.until_ns, self._commit)
        self.on_records: Callable[[list[Record]], None] | None = None  # not told of what the journal holds
        self.on_steps: Callable[[Iterable[float]], None] | None = None  # told the wall time of each
        self.step_began_at: float | None = None  # while one is under way
        self.submissions: deque[Submission] = deque()
        self.pacer: PacingSource | None = None
        self.wake_at = 0.0  # when it wants to go on, if it has yielded no orders
        self.paused = self.stopping = False
        self.step_limit, self.view = StepLimit(), View(self)
        self.first_tag_at: float | None = None
        self.last_tag_at: float | None = None
        self.completed = self.closed = False
        self.last_tag: tuple[int, ...] | None = None  # where the run that this one repeats was stopped
        self.modes = {
            node.path: node.mode() for node in self.partition.root.walk() if node.notice_ports[0] == "x_res"
        }
        self.switches = SwitchCounts(self.modes)
        self._checkpointer = Checkpointer(self.partition)
        self._clock = clock
        self._checkpoint_every_s = checkpoint_every_s
        self._told: Tag | None = None
        self._unsaved: set[str] = set()

    def open(self, folder: RunFolder) -> None:
        """Takes up the folder's files where the last checkpoint left them, or at their start."""
        self.folder = folder
        self._journal = Journal(self.folder.recovery)
        self._transport = JournalledTransport(self._journal)
        self._saved = self._journal.saved(COORDINATOR)
        record_length, inputs_length = self._saved.state[:2] if self._saved.state else (0, 0)
        self._record = RecordWriter(self.folder.record_file, record_length)
        self._input_log = InputLog(self.time_manager, self._journal, folder, inputs_length)

    def place(self, placement: dict[str, str]) -> None:
        if self.manifest.placement is None:
            self.manifest.placement = placement
            self.folder.write_manifest(self.manifest)

    @property
    def setup(self) -> Setup:
        assert self.manifest.placement is not None
        return Setup(self.manifest.settings, self.manifest.overrides, self.manifest.placement)

    @property
    def time(self) -> float:
        return to_seconds(self.time_manager.tag[0])

    @property
    def replaying(self) -> bool:
        return self._transport.replayed is not None

    def run(self) -> Steps:
        time_manager, transport, input_log, clock = (
            self.time_manager,
            self._transport,
            self._input_log,
            self._clock,
        )
        yield from self._begin()
        self.first_tag_at = now = clock()
        yield_at, checkpoint_at = now + _TIME_SLICE_S, now + (self._checkpoint_every_s or float("inf"))
        # A host's checkpoint may be later than this one's, so the journal is gone through even for a stop.
        while transport.replayed or not self.stopping:
            if transport.replayed or self.submissions or not input_log.is_open:
                self._take_input()
            move = time_manager.plan()
            if input_log.pending and input_log.give_pending(move):
                continue
            if not transport.replayed:
                now = clock()
                if now >= checkpoint_at and move and move.tag[0] > time_manager.tag[0]:
                    yield from self._checkpoint()
                    assert self._checkpoint_every_s
                    checkpoint_at = clock() + max(
                        self._checkpoint_every_s, (clock() - now) / _CHECKPOINT_SHARE
                    )
                    continue
                if (wake_at := now if now >= yield_at else self._held_until(move, now)) is not None:
                    self.wake_at = wake_at
                    yield {}
                    yield_at = clock() + _TIME_SLICE_S
                    continue
            if move is None or (self.last_tag and move.tag > self.last_tag):
                break
            self.step_began_at = began_at = None if transport.replayed else now
            if time_manager.hosts:
                self._allow_running_ahead()
                yield from transport.journalled(time_manager.make(move))
            else:
                alone(time_manager.make(move))
            self.step_began_at = None
            if self.on_steps and began_at is not None:
                self.on_steps((clock() - began_at,))
            if not time_manager.hosts and self._is_free and not transport.replayed:
                self._hurry(min(yield_at, checkpoint_at))
        self.last_tag_at = clock()
        completed = not self.stopping
        yield from transport.off_the_record(time_manager.finish(completed=completed and not self.last_tag))
        self.completed = completed

    @property
    def _is_free(self) -> bool:
        """Whether nothing outside has a say between one tag and the next."""
        input_log = self._input_log
        return input_log.is_open and not (input_log.pending or self.pacer or self.paused or self.last_tag)

    def _allow_running_ahead(self) -> None:
        if not self.replaying and self.time_manager.runs_ahead != self._is_free:
            self.time_manager.runs_ahead = self._is_free
            self._journal.append(Entry.RUNS_AHEAD, (self.time_manager.tag, self._is_free))

    def _hurry(self, until: float) -> None:
        clock = self._clock
        steps = self.time_manager.steps_alone()
        self.step_began_at = now = clock()
        moments = [now]
        while now < until and next(steps, None):
            self.step_began_at = now = clock()
            moments.append(now)
        self.step_began_at = None
        if self.on_steps:
            self.on_steps(map(sub, moments[1:], moments))

    def _held_until(self, move: Move | None, now: float) -> float | None:
        if self.pacer:
            next_ns = move.tag[0] if move else self.manifest.until_ns
            return self.pacer.hold(next_ns, moving=move is not None)
        held = self.paused and move and not self.step_limit.permits(move.tag[0], self.time_manager.tag[0])
        return now + _TIME_SLICE_S if held else None

    def _begin(self) -> Steps:
        self._transport.replay_since(self._saved.segment)
        if self._saved.state:
            saved = _OwnState(*self._saved.state)
            self._transport.positions.update(saved.positions)
            self.modes = saved.modes
            self.switches.update(saved.switches)
            self.time_manager.tag, self.time_manager.runs_ahead = saved.tag, saved.runs_ahead
            self.time_manager.window_ns = saved.window_ns
            self.time_manager.hosts = {host: decode(Report, packed) for host, packed in saved.reports.items()}
            try:
                self._checkpointer.restore(saved.partition)
            except UnsavableError as error:
                raise RunError(f"{error}; `cotick replay` can run the record again from its start") from None
        else:
            for at_ns, outside in self._script:
                self.time_manager.submit(outside, at_ns)
            yield from self._transport.journalled(self.time_manager.start(self.setup))
        if len(self.time_manager.hosts) > 1 and (way := lookahead.obstacle(self.partition.root)):
            log.info("hosts cannot run ahead side by side, since there is no delay on %s", way)
        self._script, self._saved = [], self._saved._replace(state=None)
        self.view.begin(self.folder.view_file)

    def _commit(self, records: list[Record]) -> None:
        if self.manifest.record:
            self._record.add(records)
        worth_noting = self.view.watched
        for record in records:
            if record.kind == "event":
                continue
            worth_noting = True
            if record.kind == "resolution":
                self.switches.note(record.entity)
                if record.entity in self.modes:
                    self.modes[record.entity] = tuple(json.loads(record.line)["new"])
        if self.pacer and not self.replaying:
            self.pacer.tell(records)
        if self.on_records and not self.replaying:
            self.on_records(records)
        if worth_noting:
            self.view.note(records)

    def note_told(self) -> None:
        """This tag's output is about to leave for a device, and must not do so again after a crash."""
        if self._told != self.time_manager.tag:
            self._told = self.time_manager.tag
            self._journal.append(Entry.TOLD, (self._told,))

    def _take_input(self) -> None:
        while (replayed := self._transport.replayed) and replayed[0] in _BETWEEN_MOVES:
            kind, entry = replayed
            if entry[0] != self.time_manager.tag:
                break
            if kind is Entry.INPUT:
                self._input_log.submit(PastInput(*entry))
            elif kind is Entry.RUNS_AHEAD:
                self.time_manager.runs_ahead = entry[1]
            self._transport.replay_next()
        if not self.replaying:
            self._input_log.take(self.submissions)

    # Recovery

    def history(self, host: str) -> Iterator[bytes]:
        def restoring(checkpoint: bytes) -> Grant:
            return Grant(Phase.RESTORE, self.time_manager.tag, setup=self.setup, checkpoint=checkpoint)

        return self._transport.history(host, restoring)

    def check_return(self, host: str, report: Report) -> None:
        """A host that has been through its history must be where its predecessor was."""
        before = self.time_manager.hosts[host]
        if (report.next_tag, report.counts) != (before.next_tag, before.counts):
            raise RunError(
                f"host {host} did not come back as it was; "
                "does a model use the wall clock, global randomness or the order of a set?"
            )

    def _checkpoint(self) -> Steps:
        states: dict[str, Any] = {}
        if hosts := self.time_manager.hosts:
            answers = yield self._transport.orders(
                dict.fromkeys(hosts, Grant(Phase.SAVE, self.time_manager.tag))
            )
            for host, (report, _) in answers.items():
                states[host] = report.checkpoint and (self._transport.positions[host], report.checkpoint)
                self._note_unsaved(f"host {host}", report.unsaved)
        self.sync()
        try:
            states[COORDINATOR] = _OwnState(
                self._record.length,
                self._input_log.file.length,
                self.time_manager.tag,
                dict(self._transport.positions),
                {
                    host: pack(report._replace(records=(), ahead=(), handed_over=None))
                    for host, report in hosts.items()
                },
                self.modes,
                self.switches,
                self._checkpointer.save(),
                self.time_manager.runs_ahead,
                self.time_manager.window_ns,
            )
        except UnsavableError as error:
            states[COORDINATOR] = None
            self._note_unsaved("the coordinator" if hosts else "this run", str(error))
        self._journal.checkpoint(states)

    def _note_unsaved(self, party: str, reason: str | None) -> None:
        if reason and party not in self._unsaved:
            self._unsaved.add(party)
            log.info("%s takes no checkpoint, and would come back by replay: %s", party, reason)

    # The end

    def flush(self) -> None:
        self._record.flush()

    def results(self) -> dict[str, Any]:
        """The summary's part that is the same in every placement."""
        final, counts = self.time_manager.final, self.time_manager.counts
        return {
            "end_time": self.time,
            "end_tag": list(self.time_manager.tag),
            "digest": self._record.digest(final),
            "seed": self.manifest.seed,
            "transitions": counts.transitions,
            "messages": {
                "delivered": counts.delivered,
                "dropped": counts.dropped,
                "undeliverable": counts.undeliverable,
            },
            "properties": json.loads(to_json(self.partition.root.network.properties)),
            "state": {state.summary_path: json.loads(state.fields) for state in final if state.summary_path},
        }

    def sync(self) -> None:
        self._record.sync()
        self._input_log.file.sync()

    def close(self) -> None:
        self.closed = True
        for file in (self._record, self._input_log.file, self._journal, self.view):
            file.close()
        self.partition.abandon()
