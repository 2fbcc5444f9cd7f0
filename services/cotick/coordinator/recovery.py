"""Checkpoints and replay.

Invariants: a run is a function of its scenario, its decisions and its hosts' reports, and the journal holds
the last two. So the coordinator recovers by repeating its moves from its checkpoint, and a host by being
sent again the orders since its own. An input is in the journal before it is acknowledged.
"""

import contextlib
import json
import logging
from collections.abc import Generator, Iterable, Iterator
from typing import Any, NamedTuple

from cotick.coordinator.change_log import ChangeLog, changes_file
from cotick.coordinator.input_log import InputLog, PastInput
from cotick.coordinator.journalling import JournalledTransport, Orders, strayed
from cotick.errors import InputError, RunError
from cotick.kernel.outside import OutsideInput
from cotick.kernel.placement import COORDINATOR
from cotick.runs.branch_points import BranchPoint, keep, read_point
from cotick.runs.checksums import checksums_of
from cotick.runs.damage import check_taken_up
from cotick.runs.files import replace_file
from cotick.runs.folder import RunFolder
from cotick.runs.journal import Entry, Journal
from cotick.runs.record import RecordWriter
from cotick.runs.restoring import BRANCH_WITHOUT, restoring
from cotick.simulation.commands import Admission, Bounds, Decision
from cotick.simulation.moving import Relocation, relocate
from cotick.simulation.simulation import Origin, Simulation, Snapshot, Steps
from cotick.values.snapshot import ReplayOnlyError, UnsavableError
from cotick_protocol.frames import Grant, Phase, Report, Setup
from cotick_protocol.time import Tag

log = logging.getLogger(__name__)


class _Checkpoint(NamedTuple):
    """The coordinator's own."""

    record_length: int = 0
    inputs_length: int = 0
    positions: Any = ()
    snapshot: Any = None
    changes_length: int = 0


class Recovery:
    def __init__(self, simulation: Simulation, folder: RunFolder) -> None:
        """Takes up the folder's files where the last checkpoint left them, or at their start."""
        self._simulation = simulation
        self._journal = Journal(folder.recovery)
        self.transport = JournalledTransport(self._journal, lambda: simulation.observers.set_replaying(False))
        self._segment, state = self._journal.saved(COORDINATOR)
        with restoring(f"the checkpoint in {folder.recovery}", failure=InputError):
            self._saved = _Checkpoint(*state or ())
        self._folder = folder
        self._origin: Any = None  # the parent's, as plain data
        if state is None and folder.origin_file.exists():
            point = read_point(folder.origin_file)
            self._origin = point.origin
            self._saved = _Checkpoint(
                point.record_length, point.inputs_length, (), None, point.changes_length
            )
        check_taken_up(folder, self._saved.record_length, self._saved.inputs_length)
        self._checksums_file = folder.checksums_file
        self.record = RecordWriter(folder.record_file, self._saved.record_length)
        self._input_log = InputLog(folder, self._saved.inputs_length)
        simulation.observers.add(self._input_log)
        self._changes: ChangeLog | None = None
        if simulation.partition.state.followed or simulation.partition.state.tracer:
            self._changes = ChangeLog(changes_file(folder), self._saved.changes_length)
            simulation.observers.add(self._changes)
        self._setup: Setup | None = None
        self._told: Tag | None = None
        self._unsaved: set[str] = set()
        self._length_at_checkpoint = 0  # of the journal, if nobody could be saved
        simulation.log = self._write

    # Writing the journal

    def _write(self, decision: Decision) -> None:
        if isinstance(decision, Admission):
            past = PastInput.of(decision)
            self._journal.append(Entry.INPUT, past)
            self._input_log.add(past)
        else:
            self._journal.append(Entry.BOUNDS, decision)

    def sync_inputs(self) -> None:
        """Before input is acknowledged. A recovery writes the input log again from the journal."""
        self._journal.sync()

    def relocate(self, move: Relocation) -> Generator[dict[str, Grant], dict[str, Report], str | None]:
        """Between two instants. Returns why the entities have stayed, if they have."""
        simulation, outline = self._simulation, None
        if move.target not in simulation.time_manager.hosts:
            try:
                outline = simulation.snapshot().partition
            except UnsavableError as error:
                return f"a new host begins from the coordinator's checkpoint, and {error}"
        self._journal.append(Entry.MOVE, (simulation.tag, move, outline))
        assert self._setup
        return (yield from relocate(simulation.time_manager, move, self._setup, outline))

    def note_failure(self) -> None:
        """A replay must meet the same failure, so it needs what foreign models had emitted at its tag."""
        nodes, tag = self._simulation.partition.state.foreign.values(), self._simulation.tag
        self._input_log.add_reports(filter(None, (node.unanswered(tag) for node in nodes)))

    def note_told(self) -> None:
        """This tag's output is about to leave for a device, and must not do so again after a crash."""
        if self._told != self._simulation.tag:
            self._told = self._simulation.tag
            self._journal.append(Entry.TOLD, (self._told,))

    @property
    def journalled_bytes(self) -> int:
        """Since the last try at a checkpoint."""
        return self._journal.length - self._length_at_checkpoint

    def checkpoint(self, *, only_whole: bool = False) -> Orders[None]:
        """With `only_whole`, nothing is written unless every party can be saved."""
        simulation, positions = self._simulation, self.transport.positions
        for host in positions.keys() - simulation.time_manager.hosts.keys():
            del positions[host]
        states: dict[str, Any] = {}
        reports = yield from self.transport.carry(self._save_hosts())
        for host, report in reports.items():
            states[host] = report.checkpoint and (positions[host], report.checkpoint)
            self._note_unsaved(f"host {host}", report.unsaved)
        self._length_at_checkpoint = self._journal.length
        if only_whole and not all(states.values()):
            return
        self.flush()
        try:
            snapshot = simulation.snapshot()
            states[COORDINATOR] = _Checkpoint(
                self.record.length,
                self._input_log.length,
                positions,
                snapshot,
                self._changes.length if self._changes else 0,
            )
        except UnsavableError as error:
            if not isinstance(error, ReplayOnlyError):
                self._note_unsaved("the coordinator" if states else "this run", str(error))
            if only_whole:
                return
            states[COORDINATOR] = None
        self.sync()
        self.transport.checkpoint(states)
        if states[COORDINATOR]:  # after the checkpoint, so that they never cover what a resumed run cuts off
            replace_file(self._checksums_file, json.dumps(self.checksums()).encode())
        self._length_at_checkpoint = self._journal.length
        if states[COORDINATOR] and (point := self._point_of(snapshot, reports)):
            with contextlib.suppress(OSError):  # the run does not need it
                keep(self._folder, point)

    def branch_point(self) -> Steps[BranchPoint | None]:
        """Between two instants. None if a model cannot be saved; a branch then begins earlier."""
        reports = yield from self._save_hosts()
        self.flush()
        with contextlib.suppress(UnsavableError):
            return self._point_of(self._simulation.snapshot(), reports)
        return None

    def _point_of(self, snapshot: Snapshot, reports: dict[str, Report]) -> BranchPoint | None:
        """A branch that begins from it repeats the foreign models from their recording."""
        of_hosts = [
            reports[host].checkpoint or b"" for host in self._simulation.partition.state.placement.load
        ]
        if not all(of_hosts):
            return None
        origin = self._simulation.origin(snapshot.partition, of_hosts)
        lengths = self.record.length, self._input_log.length, self._changes.length if self._changes else 0
        return BranchPoint(origin.tag[0], origin, *lengths, self.checksums())

    def _save_hosts(self) -> Steps[dict[str, Report]]:
        hosts = self._simulation.time_manager.hosts
        return (yield dict.fromkeys(hosts, Grant(Phase.SAVE, self._simulation.tag))) if hosts else {}

    def _note_unsaved(self, party: str, reason: str | None) -> None:
        if reason and party not in self._unsaved:
            self._unsaved.add(party)
            log.info("%s takes no checkpoint, and would come back by replay: %s", party, reason)

    def checksums(self) -> dict[str, Any]:
        return checksums_of(self.record, self._input_log)

    def flush(self) -> None:
        self.record.flush()
        self._input_log.flush()
        if self._changes:
            self._changes.flush()

    def sync(self) -> None:
        self.record.sync()
        self._input_log.sync()
        if self._changes:
            self._changes.sync()

    def close(self) -> None:
        for file in (self.record, self._input_log, self._journal):
            file.close()
        if self._changes:
            self._changes.close()

    # Bringing the coordinator back

    def start(self, script: Iterable[tuple[int, OutsideInput]], setup: Setup) -> Orders[None]:
        """Starts the simulation, or restores it from its last checkpoint or from its parent's."""
        self._setup = setup
        saved, self._saved = self._saved, _Checkpoint()
        self._simulation.observers.set_replaying(True)
        self.transport.replay_since(self._segment)
        origin, self._origin = self._origin, None
        if origin:
            with restoring("the parent's checkpoint", BRANCH_WITHOUT):
                yield from self.transport.carry(self._simulation.branch(Origin(*origin), setup))
        elif saved.snapshot is None:
            yield from self.transport.carry(self._simulation.start(script, setup))
        else:
            with restoring(f"the checkpoint in {self._folder.recovery}"):
                self.transport.positions.update(saved.positions)
                self._simulation.restore(Snapshot(*saved.snapshot))

    def replay(self) -> Orders[None]:
        """Goes through the whole journal, even after a stop, since a host's checkpoint may be later."""
        simulation, transport = self._simulation, self.transport
        assert self._setup
        while transport.replayed:
            kind, entry = transport.replayed
            if kind is Entry.MOVE and entry[0] == simulation.tag:
                transport.replay_next()
                yield from transport.carry(simulation.relocate(Relocation(*entry[1]), self._setup, entry[2]))
            elif kind is not Entry.EXCHANGE and entry[0] == simulation.tag:
                self._repeat(kind, entry)
                transport.replay_next()
            elif move := simulation.time_manager.plan():
                yield from transport.carry(simulation.make(move))
            else:
                raise strayed(simulation.tag)
        simulation.inputs.repeat(self._input_log.still_to_repeat(self._setup.placement))

    def _repeat(self, kind: Entry, entry: Any) -> None:
        if kind is Entry.INPUT:
            past = PastInput(*entry)
            self._input_log.add(past)
            self._simulation.apply(past.admission())
        elif kind is Entry.BOUNDS:
            self._simulation.apply(Bounds(*entry))

    # Bringing a host back

    def history(self, host: str) -> Iterator[bytes]:
        def grant_for(checkpoint: bytes) -> Grant:
            return Grant(Phase.RESTORE, self._simulation.tag, setup=self._setup, checkpoint=checkpoint)

        return self.transport.history(host, grant_for)

    def check_return(self, host: str, report: Report) -> None:
        """A host that has been through its history must be where its predecessor was."""
        before = self._simulation.time_manager.hosts[host]
        if (report.next_tag, report.counts) != (before.next_tag, before.counts):
            raise RunError(
                f"host {host} did not come back as it was; "
                "does a model use the wall clock, global randomness or the order of a set?"
            )
