"""The scenario for a SUMO configuration."""

import json
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from cotick import InputError, RunError
from cotick.library.city.engine import Handover, Request
from cotick.library.city.fine.process import SumoProcess
from cotick.library.city.plan import Part, Plan, lessons_name, plan_of
from cotick.library.city.reading.flows import Departures
from cotick.library.city.store import files_of
from cotick.library.city.teaching.cache import lessons_of
from cotick.library.city.teaching.teach import CheckedLessons

_SCENARIO = """\
# A city in districts d0 to d{last}. It runs until the last vehicle has arrived.
{notes}model: cotick.library.city:City
params:
  configuration: {configuration}
  districts: {districts}
  period: 10s  # between samples of the properties and of the picture
state_period: 10s
"""


class Import(NamedTuple):
    scenario: str
    districts: list[str]  # a line about each
    notes: list[str]  # what is left out, or kept in SUMO


def is_imported(content: bytes) -> bool:
    """Whether a file began as a scenario from `import_sumo`."""
    return content.startswith(_SCENARIO.partition("{")[0].encode())


def import_sumo(file: Path, districts: int, named_as: str) -> Import:
    """Reads everything that a run will read, so that it refuses whatever a run would."""
    plan = plan_of(file, districts, seed=0)
    notes = [*plan.files.notes]
    if plan.is_whole_sumo:
        _let_sumo_read(plan)
    elif len(plan.parts) < districts:
        notes.append(
            f"what must stay together in SUMO leaves only {len(plan.parts)} of the {districts} districts"
        )
    scenario = _SCENARIO.format(
        last=len(plan.parts) - 1,
        notes="".join(f"# Note: {line}\n" for note in notes for line in note.splitlines()),
        configuration=json.dumps(named_as, ensure_ascii=False),
        districts=len(plan.parts),
    )
    return Import(scenario, [_about(part) for part in plan.parts], notes)


def teach(file: Path, scenario: Path) -> CheckedLessons:
    """Keeps the city's lessons beside its scenario."""
    return lessons_of(files_of(file), scenario.with_name(lessons_name(file)))


def _about(part: Part) -> str:
    files = part.plan.files
    line = f"d{part.number}: {len(part.edges)} edges, {len(part.signals)} signals"
    if files.is_whole_sumo:
        return f"{line}, always in SUMO"
    is_random = any(
        isinstance(order.departures, Departures) and order.departures.spacing != "even"
        for order in files.orders
    )
    count = f"{len(part.departures)} departures"
    line += f", about {count} (the seed draws them)" if is_random and part.departures else f", {count}"
    return line + ", always in SUMO" * part.stays_in_sumo


def _let_sumo_read(plan: Plan) -> None:
    with closing(SumoProcess(plan.parts[0])) as process:
        try:
            process.take_over(plan.begin_s, Handover((), {}))
            process.step(Request(plan.begin_s, plan.begin_s + 1))
        except RunError as error:
            raise InputError(f"{plan.files.file}: {error}") from None
