"""The trials of one subject. Each trial has its own harness.

The amount of work does not depend on the clock. The one exception is the deadline, which is reported.
"""

import math
import resource
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import combinations, permutations
from typing import Final, TypeAlias

from cotick.errors import RunError
from cotick.kernel.failure import ModelFailedError
from cotick.model.checks import (
    ABSENT,
    Difference,
    NotConservedError,
    Path,
    Tolerances,
    first_difference,
    invariants_of,
    spelled,
    tolerance_at,
)
from cotick.model.description import describe
from cotick.model.entity import Entity
from cotick.study.contract_checks import ContractChecks
from cotick.study.declarations import name_for
from cotick.study.excursions import Excursions
from cotick.study.findings import Check, EntityReport, Fault, ModeReport, Report, shown
from cotick.study.recording import Subject
from cotick.study.replay_harness import ReplayHarness
from cotick.study.traces import Comparison, Trace, compact_leaves, first_departure, is_blank, summary
from cotick.values.snapshot import UnsavableError
from cotick_protocol.frames import Settings
from cotick_protocol.time import SECOND, to_seconds

Mode: TypeAlias = tuple[str, ...]  # empty for a bare atomic

SAMPLES: Final = 50
DRIFT_SWITCHES: Final = 1000
DEFAULT_STRAY: Final = 0.05  # the error allowed at any sample, in a field with no limit
_ROUNDING: Final = 1e-6  # what switches may change, in a run without random draws or tolerances
_OTHER_DRAWS: Final = 3  # extra runs that measure random variation
FEWEST_DRIFT_SWITCHES: Final = 20
_DRIFT_WORK: Final = 10_000  # switches, times the values in the public state, times the pairs of modes
_MOMENTS: Final = (0.1459, 0.382, 0.618, 0.8541)  # fractions of a lifetime, chosen to fall within steps
_ALL_MODES_UP_TO: Final = 5  # resolutions; six would make 63 modes, and 3,906 pairs


class OutOfTimeError(Exception):
    """The processor time of `--budget` is used up."""


class Trials:
    def __init__(
        self, subject: Subject, settings: Settings, report: Report, deadline: float, limits: Tolerances
    ) -> None:
        assert subject.end_ns is not None
        self._subject = subject
        self._settings = settings
        self._report = report
        self._deadline = deadline
        self._other_draws: dict[tuple[Mode, int], Trace | None] = {}
        self.endings: dict[Mode, Trace] = {}
        self._limits = {**limits, **subject.fields.get("stray_limits", {})}
        self._end_ns = subject.end_ns
        self._willing: list[Mode] = []  # the modes that the entity was in, or accepts on command
        self._excursions_ns: set[int] = set()  # of any mode
        self._lossy: set[frozenset[Mode]] = set()
        kind: type = subject.kind
        self.result = EntityReport(subject.path, subject.kind.__name__, invariants=invariants_of(kind))

    def run(self, drift_switches: int) -> None:
        candidates = self._modes()
        finest_first = sorted(candidates, key=lambda mode: (len(mode), -candidates.index(mode)))
        broken = [mode for mode in finest_first if not self._runs_alone(mode, candidates)]
        modes = [mode for mode in candidates if mode not in broken]
        traces = {mode: trace for mode in modes if (trace := self._repeatable_trace(mode))}
        self.result.modes = [ModeReport(spelled(mode), trace.processor_s) for mode, trace in traces.items()]
        self.endings = {mode: trace.ending() for mode, trace in traces.items()}
        self.result.times = tuple(map(to_seconds, self._sample_times()))
        if len(traces) > 1:
            self._compare_modes(traces)
            values = [value for trace in traces.values() for one in trace.states for value in one.values()]
            self.result.switches.blank = bool(values) and all(map(is_blank, values))
            with self._faults_noted(()):
                self._try_switches(list(traces), drift_switches)

    def _modes(self) -> list[Mode]:
        """Each resolution alone, and the concurrent modes that the entity was in or would accept."""
        subject = self._subject
        if not issubclass(subject.kind, Entity):
            return [()]
        names = list(describe(subject.kind).resolutions)
        largest = len(names) if len(names) <= _ALL_MODES_UP_TO else 1
        if largest < len(names):
            self._report.leave_out(
                f"{subject.kind.__name__} has over {_ALL_MODES_UP_TO} resolutions, "
                "so it was tried in no concurrent mode but those of the run."
            )
        modes = [mode for size in range(1, largest + 1) for mode in combinations(names, size)]
        self._willing = [subject.fields["mode"], *(mode for _, mode in subject.switches)]
        # If the entity cannot start, its first trial reports that.
        with suppress(RunError), ReplayHarness(subject, self._settings, subject.fields["mode"]) as harness:
            if unseen := [mode for mode in modes if mode not in self._willing]:
                harness.start()
                self._willing += filter(harness.would_obey, unseen)
        return list(dict.fromkeys([*modes[: len(names)], *self._willing]))

    # Each level

    def _runs_alone(self, mode: Mode, modes: list[Mode]) -> bool:
        """Runs one mode under the contract checks, and then switches from it to each other mode."""
        with self._faults_noted((mode,)), ReplayHarness(self._subject, self._settings, mode) as harness:
            contract_checks = ContractChecks(harness.simulation, self._report)
            harness.start()
            excursions = Excursions(harness)
            for at_ns in self._even_times():
                self._run_to(harness, at_ns)
                excursions.note_sample()
            self._run_to(harness, self._end_ns)
            if len(modes) > 1:
                self._excursions_ns |= excursions.times_ns(DEFAULT_STRAY)
            harness.state()
            with self._faults_noted((mode,)):
                for other in modes:
                    self._switch(harness, other)
                    contract_checks.check_invariants()
                    self._switch(harness, mode)
            return True
        return False

    def _run_to(self, harness: ReplayHarness, until_ns: int) -> None:
        if not harness.run_to(until_ns, self._deadline):
            raise OutOfTimeError

    def _repeatable_trace(self, mode: Mode) -> Trace | None:
        """Checks that saving and restoring during a run does not change its result."""
        if not (trace := self.trace(mode)):
            return None
        restored = self.trace(mode, self._reload)
        if restored:  # both runs do the same work, and the shorter time has less noise
            trace.processor_s = min(trace.processor_s, restored.processor_s)
        if restored and (departure := first_departure(trace, restored)):
            again = self.trace(mode)
            if again and (unrepeated := first_departure(trace, again)):
                self._add("repeatability", (mode,), *unrepeated, "{} is {} in one run, and {} in the next")
            else:
                self._add("restoring", (mode,), *departure, "{} is {}, but {} after saving and restoring")
        return trace

    def _reload(self, harness: ReplayHarness) -> None:
        try:
            harness.reload()
        except UnsavableError as error:
            self._report.note(f"{error}. It would be recovered by replay, so replay was tested instead.")

    def trace(
        self,
        mode: Mode,
        at_moments: Callable[[ReplayHarness], None] | None = None,
        other_streams: int = 0,
    ) -> Trace | None:
        trace, children_s = Trace(), _children_s()
        stops = [(at_ns, True) for at_ns in self._sample_times()]
        stops += [(at_ns, False) for at_ns in self._moments() if at_moments]
        with self._faults_noted((mode,)), ReplayHarness(self._subject, self._settings, mode) as harness:
            if other_streams:
                harness.vary_streams(other_streams)
            with _timed(trace):
                harness.start()
            for at_ns, is_sample in sorted(stops):
                with _timed(trace):
                    self._run_to(harness, at_ns)
                if is_sample:
                    trace.times.append(to_seconds(at_ns))
                    trace.states.append(harness.state(compact_leaves))
                    trace.summaries.append(harness.state(summary))
                elif at_moments:
                    at_moments(harness)
            trace.has_drawn = harness.has_drawn
            trace.emissions, trace.final = harness.emissions(), harness.finish()
            trace.processor_s += _children_s() - children_s
            return trace
        return None

    def _sample_times(self) -> list[int]:
        return sorted({*self._even_times(), *self._excursions_ns})

    def _even_times(self) -> list[int]:
        return self._times_at(index / SAMPLES for index in range(1, SAMPLES + 1))

    def _moments(self) -> list[int]:
        return self._times_at(_MOMENTS)

    def _times_at(self, shares: Iterable[float]) -> list[int]:
        first_ns, life_ns = self._subject.born[0], self._end_ns - self._subject.born[0]
        digits = -6 if life_ns > SECOND else 0  # whole milliseconds read better
        return sorted(
            {min(self._end_ns, first_ns + round(round(life_ns * share), digits)) for share in shares}
        )

    # Consistency

    def _compare_modes(self, traces: dict[Mode, Trace]) -> None:
        singles: list[Mode] = [mode for mode in traces if len(mode) == 1]
        # A resolution that the entity refuses on command, such as a device's, cannot be the reference.
        usual = [mode for mode in singles if mode in self._willing]
        finest = (usual if len(usual) > 1 else singles or [*traces])[-1]
        self.result.finest = spelled(finest)
        # Measure random variation: run the finest mode again with other random streams.
        if traces[finest].has_drawn and (other := self._with_other_draws(finest, 1)):
            self.result.chance = ModeReport(spelled(finest), other.processor_s)
            _compare(self.result.chance, traces[finest], other)
        for row, (mode, trace) in zip(self.result.modes, traces.items(), strict=True):
            if mode != finest:
                _compare(row, traces[finest], trace)
                self._hold_to_limits("consistency", (finest, mode), traces[finest], trace, DEFAULT_STRAY)
            detour = [single for single in singles if single[0] not in mode][-1:] or singles

            def away_and_back(harness: ReplayHarness, route: tuple[Mode, ...] = (*detour, mode)) -> None:
                for stop in route:
                    self._switch(harness, stop)

            if switched := self.trace(mode, away_and_back):
                row.switched = _comparison(trace, switched).stray()
                is_exact = not (trace.has_drawn or self._subject.fields["tolerances"])
                default = _ROUNDING if is_exact else DEFAULT_STRAY
                self._hold_to_limits("private state", (mode, *detour, mode), trace, switched, default)

    def _hold_to_limits(
        self, check: Check, modes: tuple[Mode, ...], reference: Trace, trace: Trace, default: float
    ) -> None:
        """Reports errors beyond the limits. `reference` is a run in the first of `modes`."""
        wording = f"{{}} is {{}} in {spelled(modes[0])}, against {{}} in {spelled(modes[-1])}"
        if check == "private state":
            wording = "{} is {}, but {} in a run that switches away and back"
        # Compare only a path's ends. The middle has record names or indices, which may differ between correct
        # runs.
        shared = {(path[0], path[-1]) for _, path in reference.nans()}
        not_numbers = set()
        for at, path in trace.nans():
            if (path[0], path[-1]) not in shared and path[0] not in not_numbers:
                not_numbers.add(path[0])
                reason = f"{{0}} is NaN, which it never is in a run that stays in {spelled(modes[0])}"
                self._add(check, modes, at, Difference(".".join(path), ABSENT, math.nan), reason)
        found, chance = _comparison(reference, trace), dict[Path, float]()
        breaches = list(found.breaches(self._limits, default, chance))
        for variant in range(1, _OTHER_DRAWS + 1) if reference.has_drawn else ():
            has_default = any(not tolerance_at(breach.path, self._limits) for breach in breaches)
            if has_default and (other := self._with_other_draws(modes[0], variant)):
                for path, share in _comparison(reference, other).largest_shares().items():
                    chance[path] = max(share, chance.get(path, 0.0))
                breaches = list(found.breaches(self._limits, default, chance))
        needed = self._report.needed_limits[self._subject.kind]
        for breach in breaches:
            if breach.path[0] not in not_numbers:
                name = name_for(breach.path, self._limits)
                fault = self._fault(check, modes, breach.time, breach.difference, wording)
                self._report.add(fault, about=(self._subject.kind, modes, name))
                needed.exceeded.add(name)
        # A declared limit replaces the allowance for random variation, so it must cover that too.
        for path, share in found.judged_shares():
            needed.cover(name_for(path, self._limits), share)
        if needed.exceeded:
            self._report.accepting[self.result.model] = needed.added_to(self._subject.fields["stray_limits"])

    def _with_other_draws(self, mode: Mode, variant: int) -> Trace | None:
        if (mode, variant) not in self._other_draws:
            self._other_draws[mode, variant] = self.trace(mode, other_streams=variant)
        return self._other_draws[mode, variant]

    # Aggregation and disaggregation

    def _try_switches(self, modes: list[Mode], drift_switches: int) -> None:
        """Follows the real run's modes, and tries every pair at several times. At the end it tests drift."""
        subject, tried = self._subject, self.result.switches
        real = [(at_ns, mode) for at_ns, mode in reversed(subject.switches) if mode in modes]
        pairs = list(permutations(modes, 2))
        with ReplayHarness(subject, self._settings, subject.fields["mode"]) as harness:
            harness.start()
            for moment_ns in sorted({subject.born[0], *self._moments()}):
                while real and real[-1][0] <= moment_ns:
                    harness.run_to(real[-1][0])
                    self._switch(harness, real.pop()[1])
                harness.run_to(moment_ns)
                present = harness.node.mode()
                for mode in (*(mode for pair in pairs for mode in pair), present):
                    self._switch(harness, mode)
                tried.pairs, tried.states = len(pairs), tried.states + 1
            sound = [pair for pair in combinations(modes, 2) if frozenset(pair) not in self._lossy]
            affordable = _DRIFT_WORK // max(1, len(harness.state()) * len(sound))
            most = min(drift_switches, max(FEWEST_DRIFT_SWITCHES, affordable))
            counts = [self._drift(harness, *pair, most) for pair in sound]
            tried.drift = min(counts, default=0)

    def _drift(self, harness: ReplayHarness, one: Mode, other: Mode, most: int) -> int:
        """The first round trip may round values. All later ones together must stay within the tolerances."""
        count = 0
        for mode in (one, other, one):
            self._switch(harness, mode)
        before = harness.state()
        while count < most:
            self._switch(harness, other)
            self._switch(harness, one)
            count += 2
        assert isinstance(harness.node.model, Entity)
        if drifted := first_difference(before, harness.state(), harness.node.model.tolerances):
            wording = f"{{}} goes from {{}} to {{}} over {count} switches back and forth"
            self._add("drift", (one, other), harness.node.state.now, drifted, wording)
        return count

    def _switch(self, harness: ReplayHarness, mode: Mode) -> None:
        """A switch that changes the public state is reported, but still made, so that the trial can go on."""
        if time.process_time() >= self._deadline:
            raise OutOfTimeError
        old = harness.node.mode()
        try:
            harness.switch(mode)
        except ModelFailedError as failed:
            self._report.add_failure(failed, (spelled(old), spelled(mode)))
            if not isinstance(failed.__cause__, NotConservedError):
                raise
            self._lossy.add(frozenset((old, mode)))

    # Faults

    @contextmanager
    def _faults_noted(self, modes: tuple[Mode, ...]) -> Iterator[None]:
        names = tuple(spelled(mode) for mode in modes if mode)
        try:
            yield
        except ModelFailedError as failed:
            self._report.add_failure(failed, names)
        except RunError as error:
            self._report.add(Fault("runs", self._subject.path, names, "", 0.0, (), str(error)))

    def _add(
        self, check: Check, modes: tuple[Mode, ...], time: float, found: Difference, wording: str
    ) -> None:
        fault = self._fault(check, modes, time, found, wording)
        self._report.add(fault, about=(self._subject.kind, modes, found.field))

    def _fault(
        self, check: Check, modes: tuple[Mode, ...], time: float, found: Difference, wording: str
    ) -> Fault:
        names = tuple(spelled(mode) for mode in modes if mode)
        reason = wording.format(found.field, shown(found.one), shown(found.other))
        return Fault(check, self._subject.path, names, found.field, time, found[1:], reason)


def _compare(row: ModeReport, reference: Trace, trace: Trace) -> None:
    row.public = Comparison(reference.public(), trace.public(), trace.times).stray()
    row.outputs = Comparison(reference.outputs(), trace.outputs(), trace.times).stray()


def _comparison(reference: Trace, trace: Trace) -> Comparison:
    """A port may have the name of a public field, so the two are compared apart."""
    return Comparison(reference.public(), trace.public(), trace.times).joined(
        Comparison(reference.outputs(), trace.outputs(), trace.times)
    )


@contextmanager
def _timed(trace: Trace) -> Iterator[None]:
    began_s = time.process_time()
    yield
    trace.processor_s += time.process_time() - began_s


def _children_s() -> float:
    """The processor time of ended child processes. A model may do its work in one, and end it in `stop`."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
