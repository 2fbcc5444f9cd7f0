"""Scenario files for the tests here, and ways to look at a run from outside."""

import json
import re
import shutil
from pathlib import Path

from cotick.runs.record import read_records
from cotick.scenario import examples
from tests.commands import MODELS

PLANT = Path(__file__).with_name("plant.py")
TANK = MODELS / "tank.yaml"

# The examples that need no device and no other language, and so can run in one process.
SELF_CONTAINED = [
    name
    for name, example in examples().items()
    if not re.search("^ *(devices|command):", (example.folder / "scenario.yaml").read_text("utf-8"), re.M)
]


def write_scenario(folder, text):
    """The scenario may name the models of plant.py and tank.py."""
    for file in (PLANT, MODELS / "tank.py"):
        shutil.copy(file, folder)
    (folder / "scenario.yaml").write_text(text, encoding="utf-8")
    return folder / "scenario.yaml"


def record_of(out, kind=None):
    return [entry for entry in read_records(out / "record.jsonl") if kind in (None, entry["kind"])]


def stored_summary(out):
    return json.loads((out / "summary.json").read_bytes())


def result(summary):
    """What a replay or a twin of the run must repeat."""
    return {key: summary[key] for key in ("status", "state", "transitions", "messages", "digest")}


def broker_flags(private, run):
    """With `private.broker.environment()` for the login."""
    return "--broker", private.broker.url, "--run", run
