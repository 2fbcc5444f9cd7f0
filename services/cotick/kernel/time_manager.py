"""The clock: decides what happens next, and has the partitions that are concerned do it.

There is one rule. The earliest tag, a step or a settling, is granted to the hosts that take part in it. A
host goes on from there as far as nothing can reach it: its horizon. With lookahead, several hosts share one
horizon. Without, a host has one only while nobody else is due, and otherwise they are in lockstep.

Invariants: tags are granted in order. A tag's records are handed on only when every partition has committed
it. An instant settles only after its last microstep. When a move ends, the clock has caught up with every
host. A failure ahead of the clock is raised when the clock gets there, unless an earlier one comes first.

The time manager does no I/O. Each of its moves is a generator that yields grants by host, and is sent
their reports; with no hosts, it never yields.
"""

from collections.abc import Callable, Generator, Iterable, Iterator
from heapq import heappop, heappush
from operator import add, attrgetter
from typing import Any, Final, NamedTuple, TypeAlias

from cotick.errors import RunError, listing
from cotick.kernel import agreement, lookahead, loops, posts
from cotick.kernel.failure import Blaming, ModelFailedError
from cotick.kernel.hosts import Due, Hosts, deliver
from cotick.kernel.network_node import NetworkNode
from cotick.kernel.outside import OutsideInput
from cotick.kernel.partition import Partition
from cotick.kernel.placement import COORDINATOR
from cotick_protocol.frames import (
    Counts,
    End,
    Failure,
    FinalState,
    Grant,
    Involvement,
    Phase,
    Record,
    Report,
    Sample,
    Setup,
    Step,
)
from cotick_protocol.time import BEFORE_START, Tag, successor, to_seconds

Exchange: TypeAlias = Generator[dict[str, Grant], dict[str, Report], None]
_Reports: TypeAlias = Generator[dict[str, Grant], dict[str, Report], dict[str, Report]]

_NO_HORIZON: Final[Tag] = (2**63 - 1, 0)
_TIME_SLICES_IN_A_WINDOW: Final = 8  # what the slowest host should need, since commands wait for the end
_MICROSTEPS_PAST_THE_FURTHEST: Final = 8  # so that a host can deal with its input, and the move still ends


class Move(NamedTuple):
    phase: Phase
    tag: Tag


class TimeManager:
    def __init__(
        self, partition: Partition, until_ns: int | None, on_records: Callable[[list[Record]], None]
    ) -> None:
        self.partition = partition
        self.until_ns = until_ns
        self.on_records = on_records
        self.tag = BEFORE_START  # the last one granted
        self.final: list[FinalState] = []
        self.runs_ahead = True  # False: each move is one tag, as a clock or a pause needs
        self._hosts = Hosts()
        self._window_ns = _NO_HORIZON[0]  # less than the lookahead, if a host is slow to catch up
        self._looping: set[Involvement] = set()
        self._ahead: list[Step] = []  # a heap of what hosts have done beyond `tag`
        self._furthest = BEFORE_START
        self._time_slices = 0  # that this move has granted
        self._failure: Failure | None = None  # the first one that a host has met beyond `tag`
        self._lookahead_ns: int | None = None  # None until it is needed

    @property
    def hosts(self) -> dict[str, Report]:
        """Each one's last report."""
        return self._hosts.reports

    @property
    def counts(self) -> Counts:
        counts = [self.partition.counts, *(report.counts for report in self.hosts.values())]
        return Counts(*map(sum, zip(*counts, strict=True)))

    @property
    def handed_over(self) -> list[bytes]:
        """What is in flight and in no partition. A run that is restored in another placement needs it."""
        return self._hosts.all_handed_over()

    def save(self) -> Any:
        """Between moves, as plain data."""
        return self.tag, self.until_ns, self.runs_ahead, self._window_ns, self._hosts.save()

    def restore(self, saved: Any) -> None:
        self.tag, self.until_ns, self.runs_ahead, self._window_ns, hosts = saved
        self._hosts.restore(hosts)

    def submit(self, checked: OutsideInput, at_ns: int = 0) -> Tag:
        """Outside input comes at its time, or else right after everything that has been granted."""
        tag = max((at_ns, 0), successor(self.tag))
        self.partition.state.set_tag(self.tag)
        self.partition.submit(tag, checked)
        return tag

    def pass_time(self, tag: Tag) -> None:
        """Moves the clock on to a tag by which nothing is due."""
        self.tag = max(self.tag, tag)
        self.partition.state.set_tag(self.tag)

    def start(self, setup: Setup | None = None) -> Exchange:
        if setup:
            self.partition.distribute(COORDINATOR, setup.placement)
            self._hosts.reports.update(dict.fromkeys(setup.placement.values(), Report()))
        self.partition.start()
        yield from self._have_build(self.hosts, Grant(Phase.START, self.tag, setup=setup))
        self._commit([], ())

    def rejoin(self, tag: Tag, hosts: Iterable[str], first: Grant | None = None) -> Exchange:
        """In place of `start`, when every partition is restored into a new placement, perhaps by `first`."""
        self.tag = tag
        yield from self.ask(dict.fromkeys(hosts, first or Grant(Phase.PROMISE, tag)))

    def due(self) -> Due:
        """Of its own partition and of the hosts, whatever the end time."""
        return self._hosts.first_due(self.partition.next_tag, self.partition.settle_at)

    def plan(self) -> Move | None:
        """The next move, or None if the run is over."""
        tag, settle_at = self.due()
        if self._ahead:
            tag = min(tag or _NO_HORIZON, self._ahead[0][0])
        if tag and self.until_ns is not None and tag[0] > self.until_ns:
            tag = None
        if settle_at is not None:
            # Samples alone do not keep a run going that has no end time.
            last_settling = tag[0] - 1 if tag else self.tag[0] if self.until_ns is None else self.until_ns
            if settle_at <= last_settling:
                return Move(Phase.SETTLE, max((settle_at, 0), successor(self.tag)))
        return Move(Phase.STEP, tag) if tag else None

    def make(self, move: Move) -> Exchange:
        """The move, and whatever the hosts then need for the clock to catch up with the furthest."""
        began_ns, self._time_slices = move.tag[0], 0
        limit = self._horizon() if self.runs_ahead else move.tag
        while True:
            if move.tag[1] >= self.partition.state.settings.max_microsteps:
                raise self._endless_instant()
            if self._looping and move.tag[0] != self.tag[0]:
                self._looping.clear()
            self.tag = move.tag
            yield from (self._step if move.phase is Phase.STEP else self._settle)(move.tag, limit)
            if self._ahead or self._failure:
                self._catch_up()
            if not (self._ahead or self._failure):
                break
            soon_after = self._furthest[0], self._furthest[1] + _MICROSTEPS_PAST_THE_FURTHEST
            limit = self._failure.tag if self._failure else min(limit, soon_after)
            move = self.plan() or move
        if self._time_slices > _TIME_SLICES_IN_A_WINDOW:
            self._window_ns = 1 + (self.tag[0] - began_ns) * _TIME_SLICES_IN_A_WINDOW // self._time_slices
        elif self._time_slices:
            self._window_ns = min(2 * self._window_ns, _NO_HORIZON[0])

    def steps_alone(self) -> Iterator[Tag]:
        """With no hosts, the one partition goes on as a host would: a tag whenever it is asked."""
        step = self.partition.pending
        try:
            for tag in self.partition.steps_before(self._horizon(), alone=True):
                self.tag = tag
                if step.records:
                    self._commit(step.take_records(), ())
                yield tag
        except (ModelFailedError, KeyboardInterrupt):
            self.tag = self.partition.state.tag  # the run ends in the step that was under way
            raise

    def finish(self, *, completed: bool) -> Exchange:
        """A run that is cut short ends at its last tag; otherwise at its end time, if it has one."""
        if completed and self.until_ns is not None:
            self.tag = max(self.tag, (self.until_ns, 0))
        partition = self.partition
        networks = partition.between_measurements(self.tag[0]) if completed else []
        grants = dict.fromkeys(self.hosts, Grant(Phase.FINISH, self.tag))
        for host in grants.keys() - {node.host for node in partition.state.foreign.values()}:
            grants[host] = grants[host]._replace(sample=tuple(network.path for network in networks))
        reports = yield from self.ask(grants)
        self._commit([], ())
        final = [state for report in reports.values() for state in report.final]
        self.final = sorted(final + partition.final_states(self.tag), key=attrgetter("rank"))
        partition.measure_at_end(networks, _samples_of(reports.values()))
        partition.stop()

    def lookahead_anew(self) -> int:
        """After entities have changed hosts."""
        self._lookahead_ns = None
        return self._lookahead()

    def release(self, host: str) -> None:
        """The run needs it no more. What it has counted still counts."""
        step = self.partition.pending
        step.counts = Counts(*map(add, step.counts, self._hosts.forget(host).counts))

    # A step, and how far beyond it the hosts may go

    def _step(self, tag: Tag, limit: Tag) -> Exchange:
        partition, hosts = self.partition, self._hosts
        if withheld := hosts.withholding(tag):
            yield from self.ask(dict.fromkeys(withheld, Grant(Phase.PROMISE, tag)))
        inbound = hosts.promised_posts(tag)
        records: list[Record] = []
        for _, taken, sent in self._take_ahead(tag):
            records += taken
            deliver(sent, inbound)
        if COORDINATOR in inbound or partition.next_tag == tag:
            partition.promise(tag)
            self._looping.update(partition.step(inbound.pop(COORDINATOR, ())))
            records += partition.pending.take_records()
            deliver(posts.packed(partition.pending.take_posts()).items(), inbound)
        else:
            partition.state.set_tag(tag)
        horizon, is_alone, involved = self._reach(tag, limit, list(inbound))
        grant = Grant(Phase.STEP, tag, horizon, alone=is_alone, lookahead_ns=self._lookahead())
        if involved and (time := partition.settle_at) is not None and time <= (horizon or tag)[0]:
            sample = tuple([network.path for network in partition.sampling_networks(time)])
            grant = grant._replace(sample=sample, sample_at=time if sample else None)
        grants = {host: grant._replace(posts=tuple(inbound.get(host, ()))) for host in involved}
        reports = yield from self.ask(grants)
        self._commit(records, reports.values())

    def _reach(self, tag: Tag, limit: Tag, involved: list[str]) -> tuple[Tag | None, bool, list[str]]:
        """The horizon beyond a tag, whether one host has it alone, and the hosts that are given it."""
        if lookahead_ns := self._lookahead():
            common = min(limit, self._common_horizon(tag, lookahead_ns))
            side_by_side = list(dict.fromkeys([*self._hosts.able_to_run_before(common), *involved]))
            if common > tag and (len(side_by_side) > 1 or self._ahead):
                self._time_slices += bool(side_by_side)
                return common, False, side_by_side
        lone = self._lone_horizon(tag, limit, involved, (self.partition.next_tag, self.partition.settle_at))
        return lone, bool(lone), involved

    def _lone_horizon(self, tag: Tag, limit: Tag, involved: list[str], own: Due) -> Tag | None:
        """If one host takes part in a tag: when its own partition or another host is next due."""
        if len(involved) != 1 or self._ahead:
            return None
        horizon = min(limit, self._horizon(*self._hosts.first_due(*own, but=involved[0])))
        return horizon if horizon > successor(tag) else None

    def _lookahead(self) -> int:
        if self._lookahead_ns is None:
            self._lookahead_ns = lookahead.lookahead_ns(self.partition.root) if self.hosts else 0
        return self._lookahead_ns if self.runs_ahead else 0

    def _common_horizon(self, tag: Tag, lookahead_ns: int) -> Tag:
        """Nothing that is sent from now on arrives before it, nor anything in flight that its host lacks."""
        handed_over, _ = lookahead.hand_over(self.partition, lookahead_ns)
        self._hosts.keep_for_hosts(handed_over)
        end = tag[0] + min(lookahead_ns, self._window_ns), 0
        own = self._horizon(self.partition.next_tag, self.partition.settle_at)
        return min(end, own, *self._hosts.first_not_handed_over())

    def _horizon(self, tag: Tag | None = None, settle_at: int | None = None) -> Tag:
        """The first tag that cannot be taken before this tag, this settling, or the end."""
        horizon = tag or _NO_HORIZON
        for time in settle_at, self.until_ns:
            if time is not None and time < horizon[0]:
                horizon = time + 1, 0
        return horizon

    def _catch_up(self) -> None:
        """Passes the tags that hosts have taken, until it meets one with something left to do."""
        ahead, horizon = self._ahead, self._horizon(*self.due())
        while ahead and ahead[0][0] < horizon:
            steps = self._take_ahead(ahead[0][0])
            if any(sent for _, _, sent in steps):
                for step in steps:
                    heappush(ahead, step)
                break
            self.tag = steps[0][0]
            self._commit([record for _, records, _ in steps for record in records], ())
        if self._failure and self.plan() == (Phase.STEP, self._failure.tag):
            self.tag = self._failure.tag
            raise ModelFailedError(self._failure)

    def _take_ahead(self, tag: Tag) -> list[Step]:
        steps = []
        while self._ahead and self._ahead[0][0] == tag:
            steps.append(heappop(self._ahead))
        return steps

    # The end of an instant

    def _settle(self, tag: Tag, limit: Tag) -> Exchange:
        partition = self.partition
        networks = partition.sampling_networks(tag[0]) if self.hosts else []
        wanted: dict[str, set[str]] = {}
        for entity in (entity for network in networks for entity in network.sampled_entities()):
            wanted.setdefault(entity.host, set()).add(entity.path)
        for node in partition.state.foreign.values():
            if node.known.state_due_ns == tag[0]:
                wanted[node.host] = {node.path}
        sample = tuple(network.path for network in networks)
        grant = Grant(Phase.SETTLE, tag, sample=sample, lookahead_ns=self._lookahead())
        ends, unended = self._hosts.take_promised_ends(tag, wanted)
        if unended and (horizon := self._lone_horizon(tag, limit, unended, own := self._due_after(tag))):
            grant = grant._replace(horizon=horizon, alone=True, sample_at=own[1])
        reports = yield from self.ask(dict.fromkeys(unended, grant))
        partition.settle(tag, _samples_of([*ends, *reports.values()]))
        records = partition.pending.take_records() + [record for end in ends for record in end.records]
        if changes := tuple(partition.state.changes):
            partition.state.changes = []
            if self._lookahead_ns is not None:
                self._lookahead_ns = lookahead.lookahead_after(partition.root, self._lookahead_ns, changes)
            grant = Grant(Phase.RESTRUCTURE, tag, changes=changes)
            yield from self._have_build(partition.state.placement.load, grant)
        if partition.state.foreign or len(self.hosts) > len(partition.state.placement.load):
            yield from self._follow_foreign_hosts()
        self._commit(records, reports.values())

    def _due_after(self, settling: Tag) -> Due:
        """The soonest that its own partition can be due once it has settled."""
        state, time = self.partition.state, settling[0]
        due = state.settling.instants.get(time, ())
        only_measures = all(isinstance(node, NetworkNode) and node.only_measures for node in due)
        if state.joins_and_leaves or not only_measures:
            return successor(settling), None
        times = state.settling.first_instant_after(time), *(node.sample_from(time + 1) for node in due)
        return self.partition.next_tag, min(filter(None, times), default=None)

    def _follow_foreign_hosts(self) -> Exchange:
        """Releases the hosts of foreign models that have left, and starts those of new ones."""
        state = self.partition.state
        started = {node.host: node.known.has_started for node in state.foreign.values() if not node.local}
        for host in [host for host in self.hosts if not (host in state.placement.load or started.get(host))]:
            self.release(host)
        new = {host: Setup(state.settings, (), {host: host}) for host in started if not started[host]}
        self.hosts.update(dict.fromkeys(new, Report()))
        yield from self.ask({host: Grant(Phase.START, self.tag, setup=setup) for host, setup in new.items()})

    def _have_build(self, hosts: Iterable[str], grant: Grant) -> Exchange:
        built, self.partition.state.built = self.partition.state.built, {}
        grant = grant._replace(lookahead_ns=self._lookahead())
        reports = yield from self.ask(dict.fromkeys(hosts, grant))
        for host, report in reports.items():
            for path, ours in built.items() if report.built is not None else ():
                agreement.check_same(host, path, ours, (report.built or {}).get(path))

    # Exchanges

    def ask(self, grants: dict[str, Grant]) -> _Reports:
        """One exchange with the hosts. Their reports are checked and noted."""
        if not grants:
            return {}
        self._hosts.add_news(grants)
        reports = yield grants
        failures = []
        for host, report in reports.items():
            horizon = grants[host].horizon or self.tag
            if failure := report.failure:
                if report.next_tag != failure.tag or not self.tag < failure.tag < horizon:
                    failures.append(failure)
                    continue
                self._failure = min(self._failure or failure, failure, key=attrgetter("tag", "model"))
            if report.ahead:
                self._note_ahead(host, report.ahead, horizon)
            settles_earlier = report.settle_at is not None and report.settle_at < self.tag[0]
            if settles_earlier or (report.next_tag and report.next_tag < self.tag):
                raise RunError(
                    f"host {host} reports a time before {to_seconds(self.tag[0]):.12g} s, which is past"
                )
        if failures:
            raise ModelFailedError(min(failures))
        self._hosts.note(reports)
        for node in self.partition.state.foreign.values():
            if node.host in reports:
                with Blaming(node.path, self.tag):
                    node.hear(self.partition.pending, grants[node.host], reports[node.host])
        return reports

    def _note_ahead(self, host: str, steps: tuple[Step, ...], horizon: Tag) -> None:
        for step in steps:
            if not self.tag < step[0] < horizon:
                raise RunError(f"host {host} reports a tag that it was not granted")
            heappush(self._ahead, step)
            self._furthest = max(self._furthest, step[0])

    def _commit(self, records: list[Record], reports: Iterable[Report]) -> None:
        if self.partition.pending.records:  # the reports of foreign hosts have caused these
            records += self.partition.pending.take_records()
        for report in reports:
            records += report.records
            if report.looping:
                self._looping.update(report.looping)
        if records:
            records.sort()  # by key, and where keys are equal by line
            self.on_records(records)

    def _endless_instant(self) -> RunError:
        return RunError(
            f"time stands still at {to_seconds(self.tag[0]):.12g} s after {self.tag[1] + 1} microsteps; "
            f"in the loop are {listing(loops.loop_members(self._looping))}. "
            "Give one of them a delay, or raise --max-microsteps"
        )


def _samples_of(reports: Iterable[Report | End]) -> dict[str, Sample]:
    return {path: sample for report in reports for path, sample in (report.samples or {}).items()}
