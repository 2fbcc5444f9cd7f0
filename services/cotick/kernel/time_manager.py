"""The clock: decides what happens next, and has the partitions that are concerned do it.

Invariants: tags are granted in order, each at most once to a host. A tag's records are handed on
only when every partition has committed it. An instant settles only after its last microstep. Within a
move hosts may run ahead of the clock, but when the move ends the clock has caught up with them all.
A failure ahead of the clock is raised when the clock gets there, unless an earlier one comes first.

The time manager does no I/O. Each of its moves is a generator that yields grants by host, and is sent
their reports; with no hosts, it never yields.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from heapq import heappop, heappush
from operator import attrgetter
from typing import Final, NamedTuple, TypeAlias, TypeVar

from cotick.errors import RunError, listing
from cotick.kernel import lookahead
from cotick.kernel.failure import ModelFailedError
from cotick.kernel.outside import OutsideInput
from cotick.kernel.partition import Partition, encoded_posts
from cotick.kernel.placement import COORDINATOR
from cotick_protocol.frames import Counts, Failure, FinalState, Grant, Phase, Record, Report, Setup, Step
from cotick_protocol.time import BEFORE_START, Tag, successor, to_seconds

_Result = TypeVar("_Result")
_Asking: TypeAlias = Generator[dict[str, Grant], dict[str, Report], _Result]
Exchange: TypeAlias = _Asking[None]
_Reports: TypeAlias = _Asking[dict[str, Report]]

_NO_HORIZON: Final[Tag] = (2**63 - 1, 0)
_INSTANTS_WORTH_A_WINDOW: Final = 3  # a window costs two round trips at least
_TIME_SLICES_IN_A_WINDOW: Final = 8  # what the slowest host should need, since commands wait for the end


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
        self.hosts: dict[str, Report] = {}  # each one's last report
        self.final: list[FinalState] = []
        self.runs_ahead = True  # False: each move is one tag, as a clock or a pause needs
        self.window_ns = _NO_HORIZON[0]  # less than the lookahead, if a host is slow to catch up
        self._looping: set[str] = set()
        self._ahead: list[Step] = []  # a heap of what hosts have done beyond `tag`
        self._failure: Failure | None = None  # the first one that a host has met beyond `tag`
        self._lookahead_ns: int | None = None  # None until it is needed, and after a change of structure

    @property
    def counts(self) -> Counts:
        counts = [self.partition.counts, *(report.counts for report in self.hosts.values())]
        return Counts(*map(sum, zip(*counts, strict=True)))

    def submit(self, checked: OutsideInput, at_ns: int = 0) -> Tag:
        """Outside input comes at its time, or else right after everything that has been granted."""
        tag = max((at_ns, 0), successor(self.tag))
        self.partition.submit(tag, checked)
        return tag

    def start(self, setup: Setup | None = None) -> Exchange:
        if setup:
            self.partition.distribute(COORDINATOR, setup.placement)
            self.hosts = dict.fromkeys(setup.placement.values(), Report())
        self.partition.start()
        yield from self._ask_all(Grant(Phase.START, self.tag, setup=setup))

    def plan(self) -> Move | None:
        """The next move, or None if the run is over."""
        tag, settle_at = self._due(self.hosts.values())
        if self._ahead:
            tag = min(tag or self._ahead[0][0], self._ahead[0][0])
        if tag and self.until_ns is not None and tag[0] > self.until_ns:
            tag = None
        if settle_at is not None:
            # Samples alone do not keep a run going that has no end time.
            last_settling = tag[0] - 1 if tag else self.tag[0] if self.until_ns is None else self.until_ns
            if settle_at <= last_settling:
                return Move(Phase.SETTLE, max((settle_at, 0), successor(self.tag)))
        return Move(Phase.STEP, tag) if tag else None

    def _due(self, reports: Iterable[Report]) -> tuple[Tag | None, int | None]:
        """The first tag, and the first instant to settle, of these hosts and of its own partition."""
        tag, settle_at = self.partition.state.event_list.first(), self.partition.settle_at
        for report in reports:
            if report.next_tag and (tag is None or report.next_tag < tag):
                tag = report.next_tag
            if report.settle_at is not None and (settle_at is None or report.settle_at < settle_at):
                settle_at = report.settle_at
        return tag, settle_at

    def _horizon(self, tag: Tag | None = None, settle_at: int | None = None) -> Tag:
        """The first tag that cannot be taken before this tag, this settling, or the end."""
        ends = [(time + 1, 0) for time in (settle_at, self.until_ns) if time is not None]
        return min([tag or _NO_HORIZON, *ends])

    def make(self, move: Move) -> Exchange:
        if self.runs_ahead and self.hosts and (horizon := self._common_horizon(move)):
            return self._window(move.tag[0], horizon)
        return self._make(move)

    def steps_alone(self) -> Iterator[Tag]:
        """With no hosts, a quicker way to make the moves that are plain steps: one whenever it is asked."""
        try:
            for pending in self.partition.steps_before(self._horizon()):
                self.tag = pending.tag
                if pending.records:
                    self._commit(pending.records, ())
                yield pending.tag
        except (ModelFailedError, KeyboardInterrupt):
            self.tag = self.partition.state.tag  # the run ends in the step that was under way
            raise

    def _make(self, move: Move) -> Exchange:
        if move.tag[1] >= self.partition.state.settings.max_microsteps:
            raise self._endless_instant()
        if self._looping and move.tag[0] != self.tag[0]:
            self._looping.clear()
        self.tag = move.tag
        return self._step(move.tag) if move.phase is Phase.STEP else self._settle(move.tag)

    def finish(self, *, completed: bool) -> Exchange:
        """A run that is cut short ends at its last tag; otherwise at its end time, if it has one."""
        if completed and self.until_ns is not None:
            self.tag = max(self.tag, (self.until_ns, 0))
        reports = yield from self._ask_all(Grant(Phase.FINISH, self.tag))
        final = [state for report in reports.values() for state in report.final]
        self.final = sorted(final + self.partition.finish(self.tag), key=attrgetter("rank"))

    def _step(self, tag: Tag) -> Exchange:
        partition = self.partition
        pending = partition.promise(tag)
        posts: dict[str, list[bytes]] = {}
        if self.hosts:
            posts = yield from self._promised_posts(tag)
            for _, records, post in self._take_ahead(tag):
                pending.records += records
                if post:
                    posts.setdefault(COORDINATOR, []).append(post)
            partition.receive(pending, posts.pop(COORDINATOR, ()))
            for host, post in encoded_posts(pending).items():
                posts.setdefault(host, []).append(post)
        self._looping.update(partition.looping(pending))
        partition.step(pending)
        horizon = self._lone_horizon(*posts) if len(posts) == 1 and self.runs_ahead else None
        reports = yield from self._ask(_grants(Phase.STEP, tag, horizon, posts))
        self._commit(pending.records, reports.values())
        if horizon:
            self._catch_up(reports)

    def _promised_posts(self, tag: Tag) -> _Asking[dict[str, list[bytes]]]:
        """For every host that takes part in a tag, what the other hosts send it then."""
        imminent = [host for host, report in self.hosts.items() if report.next_tag == tag]
        if withheld := [host for host in imminent if self.hosts[host].promise is None]:
            yield from self._ask(dict.fromkeys(withheld, Grant(Phase.PROMISE, tag)))
        return _by_receiver(imminent, [self.hosts[host].promise for host in imminent])

    def _settle(self, tag: Tag) -> Exchange:
        wanted = self.partition.samples_wanted(tag[0]) if self.hosts else {}
        reports = yield from self._ask(
            {
                host: Grant(Phase.SETTLE, tag, sample=tuple(wanted.get(host, ())))
                for host, report in self.hosts.items()
                if host in wanted or report.settle_at == tag[0]
            }
        )
        samples = {
            path: sample for report in reports.values() for path, sample in (report.samples or {}).items()
        }
        pending = self.partition.settle(tag, samples)
        if changes := tuple(self.partition.state.changes):
            self.partition.state.changes.clear()
            self._lookahead_ns = None
            yield from self._ask_all(Grant(Phase.RESTRUCTURE, tag, changes=changes))
        self._commit(pending.records, reports.values())

    # Running ahead

    def _lone_horizon(self, lone: str) -> Tag | None:
        """While nobody else has anything to do, a host needs no lookahead to go on."""
        horizon = self._horizon(*self._due(report for host, report in self.hosts.items() if host != lone))
        return None if self._ahead or horizon <= successor(self.tag) else horizon

    def _common_horizon(self, move: Move) -> Tag | None:
        """Where the lookahead ends, if several hosts seem to have several instants to take before that."""
        if self._lookahead_ns is None:
            self._lookahead_ns = lookahead.lookahead_ns(self.partition.root)
        if not self._lookahead_ns or move.phase is not Phase.STEP:
            return None
        now = move.tag[0]
        horizon = self._horizon((now + self._lookahead_ns, 0), self.partition.settle_at)
        is_dense = 0 < (now - self.tag[0]) * _INSTANTS_WORTH_A_WINDOW <= horizon[0] - now
        return horizon if is_dense and len(self._due_before(horizon)) > 1 else None

    def _due_before(self, horizon: Tag) -> list[str]:
        return [host for host, report in self.hosts.items() if report.next_tag and report.next_tag < horizon]

    def _window(self, now: int, horizon: Tag) -> Exchange:
        """The hosts run side by side, each as far as it likes. Then those behind catch up with the first."""
        began_at, time_slices = self.tag, 1
        horizon = min(horizon, (now + self.window_ns, 0))
        own, horizon = lookahead.hand_over(self.partition.state, horizon)
        grant = Grant(Phase.HAND_OVER, self.tag, horizon)
        reports = yield from self._ask(dict.fromkeys(self._due_before(horizon), grant))
        horizon = min([horizon, *(report.horizon or self.tag for report in reports.values())])
        posts = _by_receiver(self._due_before(horizon), [own, *(r.handed_over for r in reports.values())])
        moving = yield from self._run_ahead(horizon, posts)
        if self._ahead:
            horizon = successor(max(self._ahead)[0])
        while self._ahead or self._failure or self.tag == began_at:
            if self._failure:
                horizon = self._failure.tag
            behind = [host for host in self._due_before(horizon) if not _must_settle_first(self.hosts[host])]
            if moving and behind:
                moving = yield from self._run_ahead(horizon, {host: [] for host in behind})
                time_slices += 1
            else:
                move = self.plan()
                assert move
                yield from self._make(move)
                self._catch_up({})
                moving = True
        if time_slices > _TIME_SLICES_IN_A_WINDOW:
            self.window_ns = 1 + (self.tag[0] - now) * _TIME_SLICES_IN_A_WINDOW // time_slices
        else:
            self.window_ns = min(2 * self.window_ns, _NO_HORIZON[0])

    def _run_ahead(self, horizon: Tag, posts: dict[str, list[bytes]]) -> _Asking[bool]:
        reports = yield from self._ask(_grants(Phase.AHEAD, self.tag, horizon, posts))
        self._catch_up(reports)
        return any(report.ahead for report in reports.values())

    def _catch_up(self, reports: Mapping[str, Report]) -> None:
        """Passes the tags that hosts have taken, until it meets one with something left to do."""
        ahead = self._ahead
        for report in reports.values():
            for step in report.ahead:
                heappush(ahead, step)
        horizon = self._horizon(*self._due(self.hosts.values())) if ahead else self.tag
        while ahead and ahead[0][0] < horizon:
            steps = self._take_ahead(ahead[0][0])
            if any(post for _, _, post in steps):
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

    # Exchanges

    def _ask_all(self, grant: Grant) -> _Reports:
        return self._ask(dict.fromkeys(self.hosts, grant))

    def _ask(self, grants: dict[str, Grant]) -> _Reports:
        if not grants:
            return {}
        reports = yield grants
        failures = []
        for host, report in reports.items():
            horizon = grants[host].horizon or self.tag
            if failure := report.failure:
                if report.next_tag != failure.tag or not self.tag < failure.tag < horizon:
                    failures.append(failure)
                    continue
                self._failure = min(self._failure or failure, failure, key=attrgetter("tag", "model"))
            if report.ahead and not self.tag < min(report.ahead)[0] <= max(report.ahead)[0] < horizon:
                raise RunError(f"host {host} reports a tag that it was not granted")
            settles_earlier = report.settle_at is not None and report.settle_at < self.tag[0]
            if settles_earlier or (report.next_tag and report.next_tag < self.tag):
                raise RunError(
                    f"host {host} reports a time before {to_seconds(self.tag[0]):.12g} s, which is past"
                )
        if failures:
            raise ModelFailedError(min(failures))
        self.hosts.update(reports)
        return reports

    def _commit(self, records: list[Record], reports: Iterable[Report]) -> None:
        for report in reports:
            records += report.records
            self._looping.update(report.looping)
        if records:
            records.sort()
            self.on_records(records)

    def _endless_instant(self) -> RunError:
        return RunError(
            f"time stands still at {to_seconds(self.tag[0]):.12g} s after {self.tag[1] + 1} microsteps; "
            f"in the loop are {listing(sorted(self._looping))}. "
            "Give one of them a delay, or raise --max-microsteps"
        )


def _by_receiver(hosts: Iterable[str], sent: Iterable[Mapping[str, bytes] | None]) -> dict[str, list[bytes]]:
    posts: dict[str, list[bytes]] = {host: [] for host in hosts}
    for of_one_sender in filter(None, sent):
        for receiver, post in of_one_sender.items():
            posts.setdefault(receiver, []).append(post)
    return posts


def _grants(phase: Phase, tag: Tag, horizon: Tag | None, posts: dict[str, list[bytes]]) -> dict[str, Grant]:
    return {host: Grant(phase, tag, horizon, tuple(inbound)) for host, inbound in posts.items()}


def _must_settle_first(report: Report) -> bool:
    return report.settle_at is not None and (report.settle_at + 1, 0) <= (report.next_tag or _NO_HORIZON)


def alone(exchange: Exchange) -> None:
    """Makes a move of a time manager that has no hosts."""
    for grants in exchange:
        raise AssertionError(f"nobody is there to take {grants}")
