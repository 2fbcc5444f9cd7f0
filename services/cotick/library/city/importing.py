"""The scenario for a SUMO configuration."""

import json
import os
from contextlib import closing
from pathlib import Path
from typing import Final, NamedTuple

from cotick import InputError, RunError
from cotick.library.city.plan import Part, Plan, lessons_name, plan_of
from cotick.library.city.reading.flows import Departures
from cotick.library.city.steps import longest_step_s
from cotick.library.city.teaching.cache import lessons_of
from cotick.library.city.teaching.trial import SumoTrial

_FEWEST_PICTURES: Final = 50
_SCENARIO = """\
# A city in districts d0 to d{last}. It runs until the last vehicle has arrived.
{notes}model: cotick.library.city:City
params:
  configuration: {configuration}
  districts: {districts}
  period: {period_s}s  # between samples of the properties and of the queues
state_period: {state_period_s}s  # between the pictures that are kept
"""


class Import(NamedTuple):
    report: list[str]  # a line about each district, and one about the lessons
    notes: list[str]  # what is left out, or kept in SUMO


def import_sumo(file: Path, districts: int, scenario: Path, *, may_replace: bool = False) -> Import:
    """Writes the scenario, with the city's lessons beside it. It refuses whatever a run would."""
    with closing(SumoTrial()) as sumo:
        sumo.start()  # which takes about as long as reading the files
        plan = plan_of(file, districts, seed=0)
        notes = [*plan.files.notes]
        if plan.is_whole_sumo:
            _let_sumo_read(plan, sumo)
        elif len(plan.parts) < districts:
            notes.append(
                f"what must stay together in SUMO leaves only {len(plan.parts)} of the {districts} districts"
            )
        name = Path(os.path.relpath(file.parent.resolve() / file.name, scenario.parent.resolve()))
        text = _SCENARIO.format(
            last=len(plan.parts) - 1,
            notes="".join(f"# Note: {line}\n" for note in notes for line in note.splitlines()),
            configuration=json.dumps(name.as_posix(), ensure_ascii=False),
            districts=len(plan.parts),
            period_s=(period_s := longest_step_s(plan)),
            state_period_s=_state_period_s(plan, period_s),
        )
        _write(scenario, text.encode(), may_replace)
        taught = lessons_of(plan.files, scenario.with_name(lessons_name(file)), sumo)
    return Import([*map(_about, plan.parts), *filter(None, [taught.report])], notes)


def _state_period_s(plan: Plan, period_s: int) -> int:
    """A whole number of samples, and a minute at most. A short demand gets a picture of every sample."""
    demand_s = plan.vehicles[-1].depart_s - plan.vehicles[0].depart_s if plan.vehicles else 0
    return period_s * max(int(min(demand_s / _FEWEST_PICTURES, 60) // period_s), 1)


def _write(scenario: Path, content: bytes, may_replace: bool) -> None:
    try:
        if scenario.exists() and (old := scenario.read_bytes()) != content:
            if not old.startswith(_SCENARIO.partition("{")[0].encode()):
                raise InputError(
                    f"{scenario} is not an earlier import, so --force does not replace it;"
                    " choose another --out"
                )
            if not may_replace:
                raise InputError(f"{scenario} exists; choose another --out, or replace it with --force")
        scenario.parent.mkdir(parents=True, exist_ok=True)
        scenario.write_bytes(content)
    except OSError as error:
        raise InputError(f"cannot write {scenario}: {error.strerror}") from None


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


def _let_sumo_read(plan: Plan, sumo: SumoTrial) -> None:
    try:
        sumo.open(plan.parts[0])
        sumo.load()
    except RunError as error:
        raise InputError(f"{plan.files.file}: {error}") from None
