"""A verification as one page of HTML, with no script and nothing to fetch."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from html import escape
from itertools import cycle
from operator import attrgetter
from typing import Final, NamedTuple

from cotick.dates import Calendar
from cotick.monitor.page.times import moment, readable, round_step
from cotick.study import tables
from cotick.study.findings import EntityReport, ModeReport, Report, Stray

_STYLE: Final = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; }
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums; }
th, td { padding: .2rem .8rem .2rem 0; text-align: left; border-bottom: 1px solid #8884; }
figure { display: inline-block; vertical-align: top; margin: 0 1rem 0 0; width: 29rem; max-width: 100%; }
figcaption { font-weight: 600; }
svg { overflow: visible; font-size: 12px; fill: currentColor; }
.grid { stroke: #8884; }
.failed, .incomplete { color: #d23b2f; }
"""
_COLOURS: Final = ("#2f7ed8", "#d9730d", "#1a9c6b", "#b055b8", "#d23b5f", "#8a8a2a", "#2aa0b0", "#888888")
_LEFT, _TOP, _WIDTH, _HEIGHT = 55, 20, 330, 190
_TICKS: Final = 4
_SHOWN_FIELDS: Final = 12
_COMPARED: Final[dict[str, Callable[[ModeReport], Stray | None]]] = {
    "public state": attrgetter("public"),
    "outputs": attrgetter("outputs"),
}


class _Line(NamedTuple):
    label: str
    colour: str
    points: Sequence[tuple[float, float]]  # one point is drawn as a dot


def page_of(report: Report, calendar: Calendar | None = None) -> str:
    title = escape(f"Verification of {report.scenario}")
    faults = [
        (one.check, one.entity, " → ".join(one.modes), one.field, moment(one.time, calendar), one.reason)
        for one in report.faults
    ]
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">',
        f"<title>{title}</title><style>{_STYLE}</style><h1>{title}</h1>",
        f'<p class="{report.verdict}"><b>{escape(tables.verdict(report, readable(report.end_time)))}</b></p>',
        _table(("check", "entity", "modes", "field", "time", "fault"), faults) if faults else "",
        f"<h2>{tables.REMEDIES}</h2>{_list(tables.remedies(report))}" if report.accepting else "",
        f"<h2>Left out</h2>{_list(report.left_out)}" if report.left_out else "",
        _table(tables.HEADINGS, tables.rows(report)),
        _list(tables.LEGEND),
        *(
            _section(one, calendar)
            for entities, _ in tables.by_class(report)
            for one in entities
            if one.finest
        ),
        "<h2>What was checked</h2>",
        _list([*tables.tried(report), *report.notes]),
    ]
    return "\n".join(parts) + "\n</html>\n"


def _section(entity: EntityReport, calendar: Calendar | None) -> str:
    rows = list(zip([*entity.modes, *filter(None, [entity.chance])], cycle(_COLOURS)))
    plots, since = [], f"time since {moment(0, calendar)}" if calendar else "simulated time"
    for name, stray_of in _COMPARED.items():
        costs, courses = [], []
        for row, colour in rows:
            label, stray = tables.label_of(entity, row), stray_of(row)
            costs.append(_Line(label, colour, [(row.processor_s, 100 * stray.mean if stray else 0.0)]))
            if stray:
                shares = [100 * share for share in stray.over_time]
                courses.append(_Line(label, colour, list(zip(entity.times, shares, strict=True))))
        if courses:
            plots.append(_plot(f"Error of the {name} against cost", costs, "processor time"))
            plots.append(_plot(f"Error of the {name} over time", courses, since))
    fields = [cells for row in entity.modes for cells in _field_rows(row, entity.finest, calendar)]
    headings = ("mode", "of the", "field", "mean error", "largest", "at", "values then")
    return f"<h2>{escape(entity.path)}</h2>{''.join(plots)}{_table(headings, fields) if fields else ''}"


def _field_rows(row: ModeReport, finest: str, calendar: Calendar | None) -> Iterator[tuple[str, ...]]:
    strays = [(name, stray) for name, stray_of in _COMPARED.items() if (stray := stray_of(row))]
    fields = [(name, one) for name, stray in strays for one in stray.fields if one.most]
    for name, one in sorted(fields, key=lambda pair: -pair[1].mean)[:_SHOWN_FIELDS]:
        reference, own = (
            f"{value:.6g}" if isinstance(value, float) else f"{value!r:.60}" for value in one.values
        )
        values = f"{own} in {row.mode}, {reference} in {finest}"
        yield (
            row.mode,
            name,
            one.field,
            f"{one.mean:.2%}",
            f"{one.most:.2%}",
            moment(one.time, calendar),
            values,
        )


def _plot(title: str, lines: list[_Line], across: str) -> str:
    most_x, most_y = (max(at[axis] for line in lines for at in line.points) for axis in (0, 1))
    step_x = round_step((most_x or 1) / _TICKS)
    steps_x = math.ceil(most_x / step_x) or 1
    most_x, most_y = steps_x * step_x, _axis_end(most_y)
    bottom = _TOP + _HEIGHT
    marks = [f'<text x="{_LEFT + _WIDTH / 2}" y="{bottom + 36}" text-anchor="middle">{across}</text>']
    for tick in range(steps_x + 1):
        x = _LEFT + tick / steps_x * _WIDTH
        marks += [
            f'<path class="grid" d="M{x} {_TOP}v{_HEIGHT}"/>',
            f'<text x="{x}" y="{bottom + 18}" text-anchor="middle">{readable(tick * step_x)}</text>',
        ]
    for share in (tick / _TICKS for tick in range(_TICKS + 1)):
        y = bottom - share * _HEIGHT
        marks += [
            f'<path class="grid" d="M{_LEFT} {y}h{_WIDTH}"/>',
            f'<text x="{_LEFT - 8}" y="{y + 4}" text-anchor="end">{share * most_y:g}%</text>',
        ]
    for index, (label, colour, points) in enumerate(lines):
        placed = [(_LEFT + x / most_x * _WIDTH, bottom - y / most_y * _HEIGHT) for x, y in points]
        if len(placed) == 1:
            marks.append(f'<circle cx="{placed[0][0]:.1f}" cy="{placed[0][1]:.1f}" r="5" fill="{colour}"/>')
        else:
            corners = " ".join(f"{x:.1f},{y:.1f}" for x, y in placed)
            marks.append(f'<polyline points="{corners}" fill="none" stroke="{colour}" stroke-width="2"/>')
        marks.append(
            f'<text x="{_LEFT}" y="{bottom + 56 + 16 * index}" fill="{colour}">● {escape(label)}</text>'
        )
    size = f"0 0 {_LEFT + _WIDTH + 20} {bottom + 50 + 16 * len(lines)}"
    drawing = f'<svg viewBox="{size}" role="img" aria-label="{title}">{"".join(marks)}</svg>'
    return f"<figure><figcaption>{title}</figcaption>{drawing}</figure>"


def _axis_end(most: float) -> float:
    """The smallest end of the axis that gives round ticks."""
    decade = 10.0 ** math.floor(math.log10(most / _TICKS)) if most > 0 else 1.0
    return next(end for step in (1, 2, 3, 5, 6, 10, 20) if (end := _TICKS * step * decade) >= most)


def _table(headings: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    head = "".join(f"<th>{escape(heading)}</th>" for heading in headings)
    body = "".join("<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in row) + "</tr>" for row in rows)
    return f"<table><tr>{head}</tr>{body}</table>"


def _list(items: Iterable[str]) -> str:
    return "<ul>" + "".join(f"<li>{escape(item)}</li>" for item in items) + "</ul>"
