"""Judges a run's expectations on its record and its log of changes, once it has ended.

So the verdicts are the same in every placement and after any resume, and cannot change the run.
"""

import heapq
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, Final

from cotick.errors import RunError, suggestion
from cotick.kernel.messages import segments
from cotick.kernel.node import Node
from cotick.kernel.state import CHANGE
from cotick.runs.record import read_lines
from cotick.scenario import Scenario
from cotick.scenario.conditions import UNKNOWN, Condition, Mode, part_at
from cotick.scenario.declared import Declared
from cotick.scenario.expectations import Expectation, undeclared_names
from cotick.scenario.premises import premises_of
from cotick.scenario.queries import Names
from cotick_protocol.time import to_nanoseconds, to_seconds

_STATE_KINDS: Final = frozenset({"state", "property", "resolution", "structure", CHANGE})
_KIND: Final = re.compile(rb'"kind":"(\w+)"')


class ExpectationError(RunError):
    """The run has completed, and has not done what its scenario expects."""

    def __init__(self, summary: dict[str, Any]) -> None:
        first, *others = [verdict for verdict in summary["expectations"] if not verdict["held"]]
        more = f" (and {len(others)} more)" if others else ""
        super().__init__(f"not as expected: {described(first)}{more}")
        self.summary = summary


def described(verdict: dict[str, Any]) -> str:
    return f"{verdict['name']}: {finding(verdict)}"


def finding(verdict: dict[str, Any]) -> str:
    when = "" if verdict["time"] is None else f"at {verdict['time']:.12g} s, "
    return f"{when}{verdict['detail']}"


class World:
    """All that the record has said so far, and the records of the present tag."""

    def __init__(self) -> None:
        self.time = 0.0
        self.present: dict[str, list[dict[str, Any]]] = {}
        self._values: dict[Names, dict[str, Any]] = defaultdict(dict)  # by the path of their model

    def take(self, records: Iterable[dict[str, Any]]) -> None:
        self.present = defaultdict(list)
        for record in records:
            self.time, source = record["time"], segments(record["source"])
            self.present[record["kind"]].append(record)
            match record["kind"]:
                case "state":
                    self._show(source, record)
                case "change":
                    values = self._values[source]
                    values |= {"public": (values.get("public") or {}) | record["public"], **record["public"]}
                case "property":
                    self._values[source][record["name"]] = record["value"]
                case "resolution":
                    record |= {"old": Mode(record["old"]), "new": Mode(record["new"])}
                    self._values[source]["mode"] = record["new"]
                case "structure" if record["change"] == "remove":
                    self._values.pop((*source, record["member"]), None)

    def end(self, summary: dict[str, Any]) -> None:
        self.time, self.present = summary["end_time"], {}
        self._values[()] |= summary["properties"] | summary.get("measures", {})
        for path, properties in summary.get("member_properties", {}).items():
            self._values[segments(path)] |= properties
        for path, fields in summary["state"].items():
            self._values[segments(path)] |= fields
            if "mode" in fields and "public" in fields:
                self._show(segments(path), fields)

    def _show(self, source: Names, state: dict[str, Any]) -> None:
        public = state["public"]
        self._values[source] |= {"public": public, "mode": Mode(state["mode"]), **(public or {})}

    def value(self, names: Names) -> Any:
        for length in reversed(range(len(names))):
            if names[length] in (values := self._values.get(names[:length], {})):
                return part_at(values, names[length:])
        return self.time if names == ("time",) else UNKNOWN

    def records(self, kind: str) -> list[dict[str, Any]]:
        return self.present.get(kind, [])

    def lack(self, condition: Condition) -> str:
        """Why a condition could not be decided."""
        for names in condition.names:
            if self.value(names) is UNKNOWN:
                return self.lack_of(names)
        return f"it cannot be worked out, where {_witnesses(condition)}"

    def lack_of(self, names: Names) -> str:
        known = [".".join((*path, name)) for path, values in self._values.items() for name in values]
        return f"{'.'.join(names)} has no value; {suggestion('.'.join(names), known)}"

    def has(self, names: Names) -> bool:
        try:
            return self.value(names) is not UNKNOWN
        except TypeError:  # an array without its values, which the condition itself reports
            return True


class Unproved:
    """What an expectation names, and neither the models' declarations nor the run so far have shown."""

    def __init__(
        self, expectation: Expectation, root: Node, declared: Declared, devices: Sequence[str]
    ) -> None:
        conditions = expectation.conditions
        self._names = [names for one in conditions for names in undeclared_names(one, root)]
        self._premises = [premise for one in conditions for premise in premises_of(one, declared, devices)]
        self.kinds = {kind for premise in self._premises for kind in premise.kinds}

    def see(self, world: World) -> None:
        self._names = [names for names in self._names if not world.has(names)]
        self._premises = [
            premise
            for premise in self._premises
            if not any(premise.is_met_by(record) for kind in premise.kinds for record in world.records(kind))
        ]

    def fault(self, world: World) -> str | None:
        if self._premises:
            return self._premises[0].fault()
        return world.lack_of(self._names[0]) if self._names else None


def unproved_in(scenario: Scenario, root: Node) -> list[Unproved]:
    """One for each expectation. Call it before the run starts, within the scenario's project."""
    if not scenario.expectations:
        return []
    declared = Declared(root, scenario.files)
    return [Unproved(one, root, declared, list(scenario.devices)) for one in scenario.expectations]


class _Judge:
    """`verdict` is set as soon as nothing later could change it."""

    def __init__(self, expectation: Expectation) -> None:
        self.expectation = expectation
        self.verdict: tuple[bool, float | None, str] | None = None
        conditions = expectation.conditions
        for condition in conditions:
            condition.met_nan = False  # a scenario may be run again
        self.kinds = {kind for condition in conditions for kind in condition.kinds}
        if any(condition.names for condition in conditions):
            self.kinds |= _STATE_KINDS
        self._checks = 0
        self._was_true = False
        self._waiting_since: float | None = None
        self._waits_s: list[float] = []

    def see(self, world: World, *, last: bool = False) -> None:
        form, condition = self.expectation.form, self.expectation.condition
        if self.verdict or (form == "at_end" and not last):
            return
        try:
            outcome = condition(world)
            outcome = outcome if outcome is UNKNOWN else bool(outcome)
            if form == "after":
                self._await_response(world, outcome is True)
        except (TypeError, ArithmeticError) as error:
            read = "; ".join(_witnesses(one) for one in self.expectation.conditions)
            self.verdict = (False, world.time, f"it cannot be worked out ({error}), where {read}")
            return
        if tainted := next((one for one in self.expectation.conditions if one.met_nan), None):
            self.verdict = (False, world.time, f"it meets a NaN, where {_witnesses(tainted)}")
        elif outcome is not UNKNOWN:
            self._checks += 1
            held = outcome != (form == "never")
            if form == "at_end" or (form != "after" and held == (form == "eventually")):
                self.verdict = (held, world.time, _witnesses(condition))

    def _await_response(self, world: World, is_true: bool) -> None:
        """Only the oldest call matters, since one response answers them all."""
        condition, response = self.expectation.conditions
        time = world.time
        if self.kinds == {"device"} and (frames := world.records("device")):
            time = frames[0].get("wire_time", time)  # the run had passed that when it learned of the frame
        if self.is_overdue(time):
            return
        if is_true and (condition.kinds or not self._was_true) and self._waiting_since is None:
            self._waiting_since = time
        self._was_true = is_true
        if self._waiting_since is not None and (answer := response(world)) is not UNKNOWN and answer:
            self._waits_s.append(time - self._waiting_since)
            self._waiting_since = None

    def is_overdue(self, time: float, *, over: bool = False) -> bool:
        """`over`: nothing more will happen at this time."""
        since, response = self._waiting_since, self.expectation.response
        if since is not None and response:
            due_ns = to_nanoseconds(since) + self.expectation.within_ns
            if to_nanoseconds(time) + over > due_ns:
                read = f"; {_witnesses(response)}" if response.witnesses else ""
                self.verdict = (
                    False,
                    to_seconds(due_ns),
                    f"no response to what happened at {since:.12g} s{read}",
                )
        return self.verdict is not None

    def conclude(self, world: World, *, completed: bool) -> tuple[bool, float | None, str]:
        form, condition = self.expectation.form, self.expectation.condition
        if completed:
            self.see(world, last=True)
            self.is_overdue(world.time, over=True)
        if self.verdict:
            return self.verdict
        if not completed:
            return False, None, "undecided, since the run did not complete"
        if not self._checks:
            return False, None, world.lack(condition)
        if form == "eventually":
            read = f", and {_witnesses(condition)}" if condition.witnesses else ""
            return False, world.time, f"it has not happened{read}"
        if form != "after":
            return True, None, "throughout"
        if not self._waits_s:
            unproved = (
                "never happened" if self._waiting_since is None else "happened too near the end to tell"
            )
            return False, None, f"{condition.text} {unproved}"
        times = "once" if len(self._waits_s) == 1 else f"{len(self._waits_s)} times"
        return True, None, f"{times}, after at most {max(self._waits_s):.9g} s"


class Judgement:
    """Of all the expectations, on a record that it is shown from its start."""

    def __init__(self, expectations: Sequence[Expectation], unproved: Sequence[Unproved] = ()) -> None:
        self._world, self._judges = World(), [_Judge(expectation) for expectation in expectations]
        self._unproved = unproved
        kinds = [one.kinds for one in self._judges] + [one.kinds for one in unproved]
        self._kinds = {kind.encode() for own in kinds for kind in own}

    def moments(self, record: Iterable[bytes], changes: Iterable[bytes]) -> Iterator[list[dict[str, Any]]]:
        wanted = (line for line in record if (kind := _KIND.search(line)) and kind[1] in self._kinds)
        return _moments(changes, wanted)

    def see(self, records: list[dict[str, Any]]) -> None:
        self._world.take(records)
        for one in self._judges:
            if not one.kinds.isdisjoint(self._world.present):
                one.see(self._world)
        for names in self._unproved:
            names.see(self._world)

    def misses(self, time: float) -> list[dict[str, Any]]:
        """Those that nothing later can mend, once it has seen all that came before this time."""
        for one in self._judges:
            if not one.verdict and one.kinds != {
                "device"
            }:  # a frame may yet be learned of, with an earlier time
                one.is_overdue(time)
        return [_listed(one, *one.verdict) for one in self._judges if one.verdict and not one.verdict[0]]

    def conclude(self, summary: dict[str, Any]) -> list[dict[str, Any]]:
        world = self._world
        if completed := summary["status"] == "completed":
            world.end(summary)
        verdicts = [one.conclude(world, completed=completed) for one in self._judges]
        for index, names in enumerate(self._unproved if completed else ()):
            names.see(world)
            if verdicts[index][0] and (fault := names.fault(world)):
                verdicts[index] = (False, None, fault)
        return [_listed(one, *verdict) for one, verdict in zip(self._judges, verdicts, strict=True)]


def _listed(judged: _Judge, held: bool, time: float | None, detail: str) -> dict[str, Any]:
    return {"name": judged.expectation.name, "held": held, "time": time, "detail": detail}


def judge(
    expectations: Sequence[Expectation],
    record: Path,
    summary: dict[str, Any],
    unproved: Sequence[Unproved] = (),
    changes: Path | None = None,
) -> list[dict[str, Any]]:
    judgement = Judgement(expectations, unproved)
    for records in judgement.moments(read_lines(record), read_lines(changes) if changes else ()):
        judgement.see(records)
    return judgement.conclude(summary)


def _moments(*files: Iterable[bytes]) -> Iterator[list[dict[str, Any]]]:
    """The records of each tag. An entity's first step also tells how it started, and that comes first."""
    tag = itemgetter("time", "microstep")
    for _, group in groupby(heapq.merge(*(map(json.loads, lines) for lines in files), key=tag), key=tag):
        records = list(group)
        if starts := [one | {"public": one["before"]} for one in records if one.get("before")]:
            yield starts
        yield records


def _witnesses(condition: Condition) -> str:
    def told(value: Any) -> str:
        if value is UNKNOWN:
            return "has no value"
        return f"is {value:.12g}" if type(value) is float else f"is {value!r:.200}"

    witnesses = condition.witnesses.items()
    return ", ".join(f"{name} {told(value)}" for name, value in witnesses) or "nothing is read"
