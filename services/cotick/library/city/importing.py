"""The scenario for a SUMO configuration."""

import json
from pathlib import Path
from typing import NamedTuple

from cotick.library.city.plan import plan_of

_SCENARIO = """\
# A city in districts d0 to d{last}, which start as queues. It runs until the last vehicle has arrived.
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
    notes: list[str]  # what is not honoured


def is_imported(content: bytes) -> bool:
    """Whether a file began as a scenario from `import_sumo`."""
    return content.startswith(_SCENARIO.partition("{")[0].encode())


def import_sumo(file: Path, districts: int, named_as: str) -> Import:
    """Reads everything that a run will read, so that it refuses whatever a run would."""
    plan = plan_of(file, districts, seed=0)
    notes = plan.files.notes
    scenario = _SCENARIO.format(
        last=districts - 1,
        notes="".join(f"# Note: {line}\n" for note in notes for line in note.splitlines()),
        configuration=json.dumps(named_as, ensure_ascii=False),
        districts=districts,
    )
    lines = [
        f"d{part.number}: {len(part.edges)} edges, {len(part.signals)} signals, "
        f"{len(part.departures)} departures"
        for part in plan.parts
    ]
    return Import(scenario, lines, notes)
