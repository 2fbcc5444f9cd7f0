"""The trials of one subject, each on a harness of its own."""

import resource
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import combinations, permutations
from typing import Final, TypeAlias

from cotick.errors import RunError
from cotick.kernel.failure import ModelFailedError
from cotick.model.checks import (
    Difference,
    NotConservedError,
    Tolerances,
    first_difference,
    invariants_of,
    spelled,
)
from cotick.model.entity import Entity
from cotick.study.contract_checks import ContractChecks
from cotick.study.findings import Check, EntityReport, Fault, FieldStray, ModeReport, Report, shown
from cotick.study.recording import Subject
from cotick.study.replay_harness import ReplayHarness
from cotick.study.traces import Comparison, Trace, compact_leaves, first_departure, is_blank, summary
from cotick.values.snapshot import UnsavableError
from cotick_protocol.frames import Settings
from cotick_protocol.time import SECOND, to_seconds

Mode: TypeAlias = tuple[str, ...]  # empty for a bare atomic

SAMPLES: Final = 50
DRIFT_SWITCHES: Final = 1000
NOTABLE_STRAY: Final = 0.05  # of one field, as the mean over the samples
_FEWEST_DRIFT_SWITCHES: Final = 4
_MOMENTS: Final = (0.1459, 0.382, 0.618, 0.8541)  # shares of a life that no model's step is likely to divide
_ALL_MODES_UP_TO: Final = 3  # resolutions; four would make 15 modes, and 210 pairs


class Trials:
    def __init__(
        self, subject: Subject, settings: Settings, report: Report, budget_s: float, limits: Tolerances
    ) -> None:
        assert subject.end_ns is not None
        self._subject = subject
        self._settings = settings
        self._report = report
        self._budget_s = budget_s
        self._limits = {**limits, **subject.fields.get("stray_limits", {})}
        self._end_ns = subject.end_ns
        self._willing: list[Mode] = []  # the modes that it was in, or takes on command
        self._lossy: set[frozenset[Mode]] = set()
        kind: type = subject.kind
        self.result = EntityReport(subject.path, subject.kind.__name__, invariants=invariants_of(kind))

    def run(self, drift_switches: int) -> None:
        candidates = self._modes()
        finest_first = sorted(candidates, key=lambda mode: (len(mode), -candidates.index(mode)))
        broken = [mode for mode in finest_first if not self._runs_alone(mode, candidates)]
        modes = [mode for mode in candidates if mode not in broken]
        if self._end_ns != self._subject.end_ns:
            until = to_seconds(self._end_ns)
            self._report.note(f"{self._subject.path} was tried only until {until:.12g} s, to save time.")
        traces = {mode: trace for mode in modes if (trace := self._repeatable_trace(mode))}
        self.result.modes = [ModeReport(spelled(mode), trace.processor_s) for mode, trace in traces.items()]
        self.result.times = tuple(map(to_seconds, self._sample_times()))
        if len(traces) > 1:
            self._compare_modes(traces)
            values = [value for trace in traces.values() for one in trace.states for value in one.values()]
            self.result.switches.blank = bool(values) and all(map(is_blank, values))
            with self._faults_noted(()):
                self._try_switches(list(traces), drift_switches)

    def _modes(self) -> list[Mode]:
        """Each resolution alone, and the concurrent modes that the entity was in, or would let itself be."""
        subject = self._subject
        if not issubclass(subject.kind, Entity):
            return [()]
        names = list(subject.kind._resolutions)
        largest = len(names) if len(names) <= _ALL_MODES_UP_TO else 1
        if largest < len(names):
            self._report.note(
                f"{subject.kind.__name__} was tried in no concurrent mode but those of the run."
            )
        modes = [mode for size in range(1, largest + 1) for mode in combinations(names, size)]
        self._willing = [subject.fields["mode"], *(mode for _, mode in subject.switches)]
        # An entity that cannot start is found out in its first trial.
        with suppress(RunError), ReplayHarness(subject, self._settings, subject.fields["mode"]) as harness:
            if unseen := [mode for mode in modes if mode not in self._willing]:
                harness.start()
                self._willing += filter(harness.would_obey, unseen)
        return list(dict.fromkeys([*modes[: len(names)], *self._willing]))

    # Each level

    def _runs_alone(self, mode: Mode, modes: list[Mode]) -> bool:
        """Checks its contract, and then leaves it for each other mode. A slow mode shortens all trials."""
        deadline = time.process_time() + self._budget_s / len(modes) / 2
        with self._faults_noted((mode,)), ReplayHarness(self._subject, self._settings, mode) as harness:
            contract_checks = ContractChecks(harness.simulation, self._report)
            harness.start()
            if not harness.run_to(self._end_ns, deadline):
                self._end_ns = harness.simulation.now_ns
            harness.state()
            with self._faults_noted((mode,)):
                for other in modes:
                    self._switch(harness, other)
                    contract_checks.check_invariants()
                    self._switch(harness, mode)
            return True
        return False

    def _repeatable_trace(self, mode: Mode) -> Trace | None:
        """A run that is saved and restored on its way must be the same as one that is not."""
        if not (trace := self._trace(mode)):
            return None
        restored = self._trace(mode, self._reload)
        if restored:  # the same work again, and the lesser time is the less disturbed
            trace.processor_s = min(trace.processor_s, restored.processor_s)
        if restored and (departure := first_departure(trace, restored)):
            again = self._trace(mode)
            if again and (unrepeated := first_departure(trace, again)):
                self._add("repeatability", (mode,), *unrepeated, "{} is {} in one run, and {} in the next")
            else:
                self._add("restoring", (mode,), *departure, "{} is {}, but {} after saving and restoring")
        return trace

    def _reload(self, harness: ReplayHarness) -> None:
        try:
            harness.reload()
        except UnsavableError as error:
            self._report.note(f"{error}. It would come back by replay, which was tried instead.")

    def _trace(
        self,
        mode: Mode,
        at_moments: Callable[[ReplayHarness], None] | None = None,
        other_streams: bool = False,
    ) -> Trace | None:
        trace, children_s = Trace(), _children_s()
        stops = [(at_ns, True) for at_ns in self._sample_times()]
        stops += [(at_ns, False) for at_ns in self._moments() if at_moments]
        with self._faults_noted((mode,)), ReplayHarness(self._subject, self._settings, mode) as harness:
            if other_streams:
                harness.vary_streams()
            with _timed(trace):
                harness.start()
            for at_ns, is_sample in sorted(stops):
                with _timed(trace):
                    harness.run_to(at_ns)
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
        # A resolution that the entity reserves, such as one that shows a real device, is no yardstick.
        usual = [mode for mode in singles if mode in self._willing]
        finest = (usual if len(usual) > 1 else singles or [*traces])[-1]
        self.result.finest = spelled(finest)
        # Counting on from where the first run stopped gives each stream of its resolutions another seed.
        if traces[finest].has_drawn and (other := self._trace(finest, other_streams=True)):
            self.result.chance = ModeReport(spelled(finest), other.processor_s)
            _compare(self.result.chance, traces[finest], other)
        for row, (mode, trace) in zip(self.result.modes, traces.items(), strict=True):
            if mode != finest:
                for comparison in _compare(row, traces[finest], trace):
                    self._hold_to_limits("consistency", (finest, mode), comparison, "{} is {}, against {}")
            detour = [single for single in singles if single[0] not in mode][-1:] or singles

            def away_and_back(harness: ReplayHarness, route: tuple[Mode, ...] = (*detour, mode)) -> None:
                for stop in route:
                    self._switch(harness, stop)

            if switched := self._trace(mode, away_and_back):
                series = (each.public() | each.outputs() for each in (trace, switched))
                comparison = Comparison(next(series), next(series), trace.times)
                row.switched = comparison.stray()
                wording = "{} is {}, but {} in a run that switches away and back"
                self._hold_to_limits("private state", (mode, *detour, mode), comparison, wording)

    def _hold_to_limits(self, check: Check, modes: tuple[Mode, ...], found: Comparison, wording: str) -> None:
        for departure in found.breaches(self._limits):
            self._add(check, modes, *departure, wording)
        if free := next(filter(self._is_notable, found.strays_without(self._limits)), None):
            warning = self._fault(check, modes, free.time, Difference(free.field, *free.values), wording)
            self._report.add(warning, about=self._subject.kind, only_warn=True)

    def _is_notable(self, stray: FieldStray) -> bool:
        chance = self.result.chance
        strays = filter(None, (chance.public, chance.outputs) if chance else ())
        by_chance = (one.mean for each in strays for one in each.fields if one.field == stray.field)
        return stray.mean > NOTABLE_STRAY + 2 * max(by_chance, default=0)

    # Aggregation and disaggregation

    def _try_switches(self, modes: list[Mode], drift_switches: int) -> None:
        """Follows the real run's modes, and tries every pair at some moments; at the last, many times."""
        subject, tried = self._subject, self.result.switches
        deadline = time.process_time() + self._budget_s / 4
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
                if moment_ns > subject.born[0] and time.process_time() > deadline:
                    break
            sound = [pair for pair in combinations(modes, 2) if frozenset(pair) not in self._lossy]
            counts = [
                self._drift(harness, *pair, drift_switches, self._budget_s / 4 / len(sound)) for pair in sound
            ]
            tried.drift = min(counts, default=0)

    def _drift(self, harness: ReplayHarness, one: Mode, other: Mode, most: int, budget_s: float) -> int:
        """The first way there and back may round; the rest, together, may do no more than one switch."""
        deadline, count = time.process_time() + budget_s, 0
        for mode in (one, other, one):
            self._switch(harness, mode)
        before = harness.state()
        while count < most and (count < _FEWEST_DRIFT_SWITCHES or time.process_time() < deadline):
            self._switch(harness, other)
            self._switch(harness, one)
            count += 2
        assert isinstance(harness.node.model, Entity)
        if drifted := first_difference(before, harness.state(), harness.node.model.tolerances):
            wording = f"{{}} goes from {{}} to {{}} over {count} switches back and forth"
            self._add("drift", (one, other), harness.node.state.now, drifted, wording)
        return count

    def _switch(self, harness: ReplayHarness, mode: Mode) -> None:
        """A switch that loses something is made all the same, so the trial can go on."""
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


def _compare(row: ModeReport, reference: Trace, trace: Trace) -> tuple[Comparison, Comparison]:
    public = Comparison(reference.public(), trace.public(), trace.times)
    outputs = Comparison(reference.outputs(), trace.outputs(), trace.times)
    row.public, row.outputs = public.stray(), outputs.stray()
    return public, outputs


@contextmanager
def _timed(trace: Trace) -> Iterator[None]:
    began_s = time.process_time()
    yield
    trace.processor_s += time.process_time() - began_s


def _children_s() -> float:
    """A model may do its work in a program that it starts, and ends in `stop`."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
