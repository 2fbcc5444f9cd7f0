"""A study in rows of text, for the terminal and for the page alike."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Final

from cotick.errors import counted
from cotick.study.declarations import declaration, is_of_the_library, scenario_entry
from cotick.study.estimates import Estimate
from cotick.study.findings import EntityReport, ModeReport, Report, Stray
from cotick.study.plans import Row

HEADINGS: Final = (
    "entity",
    "mode",
    "processor",
    "speed-up",
    "public",
    "outputs",
    "switching",
    "largest error",
)
LEGEND: Final = (
    "public, outputs: mean error against the finest mode on the same input, relative to each field's size.",
    "switching: mean error of a run that switches away and back, against one that never switches.",
)
_SHOWN_OF_A_CLASS: Final = 3
REMEDIES: Final = "To accept these errors, declare"


def by_class(report: Report) -> Iterator[tuple[list[EntityReport], int]]:
    """For each class, the entities to show and the number of the others."""
    groups = defaultdict(list)
    for entity in report.entities:
        groups[entity.model].append(entity)
    for group in groups.values():
        yield group[:_SHOWN_OF_A_CLASS], len(group[_SHOWN_OF_A_CLASS:])


def rows(report: Report) -> Iterator[tuple[str, ...]]:
    for entities, others in by_class(report):
        for entity in entities:
            yield from rows_of(entity)
        if others:
            yield (f"and {others} more of {entities[0].model}", *[""] * (len(HEADINGS) - 1))


def rows_of(entity: EntityReport) -> Iterator[tuple[str, ...]]:
    finest = next((row for row in entity.modes if row.mode == entity.finest and row.mode), None)
    for index, row in enumerate([*entity.modes, *filter(None, [entity.chance])]):
        yield (
            "" if index else entity.path,
            label_of(entity, row),
            f"{row.processor_s:.3f} s",
            f"{finest.processor_s / row.processor_s:.1f}" if finest and row.processor_s else "-",
            *(percent(stray) for stray in (row.public, row.outputs, row.switched)),
            _furthest(row),
        )


def label_of(entity: EntityReport, row: ModeReport) -> str:
    if row is entity.chance:
        return f"{row.mode} (other draws)"
    return f"{row.mode} (finest)" if row.mode and row.mode == entity.finest else row.mode or "-"


def percent(stray: Stray | None) -> str:
    if stray is None:
        return "-"
    return "<0.001%" if 0 < stray.mean < 1e-5 else f"{float(f'{stray.mean * 100:.2g}'):g}%"


def _furthest(row: ModeReport) -> str:
    strays = [stray.fields[0] for stray in (row.public, row.outputs) if stray]
    worst = max(strays, key=lambda stray: stray.mean, default=None)
    return worst.field if worst and worst.mean else ""


def tried(report: Report) -> Iterator[str]:
    """What was checked, a line for each class."""
    for (entity, *_), _ in by_class(report):
        switches = entity.switches
        parts = ["conduct", *(f"invariant {name}" for name in entity.invariants)]
        if switches.pairs:
            parts.append(f"{switches.pairs} kinds of switch on each of {switches.states} states")
        if switches.drift:
            parts.append(f"drift over {switches.drift} switches")
        yield f"{entity.model}: {', '.join(parts)}"
        if switches.blank:
            yield (
                f"The public state of {entity.path} was always zero or empty, so a leak would not show; "
                "give it input, or a first state with --set."
            )


def remedies(report: Report) -> list[str]:
    ours = {kind.__name__ for kind in report.needed_limits if is_of_the_library(kind)}
    lines = [
        f"in the scenario file: {scenario_entry(model, limits)}"
        if model in ours
        else f"in class {model}: {declaration(limits)}"
        for model, limits in report.accepting.items()
    ]
    if any(fault.check == "private state" for fault in report.faults):
        lines.append("To fix lost private state instead, publish and adopt it, or keep it on the entity.")
    return lines


def of_sweep(table: list[Row]) -> tuple[tuple[str, ...], list[tuple[str, ...]]]:
    """The headings, and the rows."""
    paths = [*table[0].values] if table else []
    lines = []
    for index, row in enumerate(table):
        measure = "" if index and table[index - 1].measure == row.measure else row.measure
        lines.append(
            (measure, *row.values.values(), str(row.runs), _within(row.mean), _within(row.difference, "+"))
        )
    return ("measure", *paths, "runs", "mean", "difference" if paths else ""), lines


def _within(estimate: Estimate | None, sign: str = "") -> str:
    """Rounds to two significant digits of the margin."""
    if estimate is None:
        return ""
    mean, margin = estimate
    if not margin or not max(1e-6, abs(mean) * 1e-9) < margin < 1e9:
        return f"{mean:{sign}.6g}" + ("" if margin is None else f" ± {margin:.2g}")
    decimals = max(0, 1 - math.floor(math.log10(margin)))
    return f"{mean:{sign}.{decimals}f} ± {margin:.{decimals}f}"


def verdict(report: Report, duration: str = "") -> str:
    entities = counted(len(report.entities), "entity", "entities")
    scope = f"{entities} of {report.scenario}, over {duration or f'{report.end_time:.12g} s'}"
    if report.faults:
        return f"Failed: {counted(len(report.faults), 'fault')} in {scope}."
    if report.left_out:
        return f"Incomplete: no fault in {scope}, but not everything was checked."
    return f"Passed: {scope}."
