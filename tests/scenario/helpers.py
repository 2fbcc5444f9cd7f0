import textwrap

import pytest

from cotick.errors import InputError
from cotick.kernel.outside import find
from cotick.kernel.time_manager import TimeManager
from cotick.scenario import load_scenario
from cotick.simulation.simulation import run_alone
from cotick_protocol.time import SECOND


def write(folder, name, text):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    return path


def build(reference, *overrides):
    scenario = load_scenario(str(reference), overrides)
    return scenario.build(scenario.settings)


def model_at(built, path="/"):
    return find(built.partition.root, path).model


def run(reference, *overrides):
    scenario = load_scenario(str(reference), overrides)
    built = scenario.build(scenario.settings)
    time_manager = TimeManager(built.partition, scenario.until_ns or 10 * SECOND, lambda records: None)
    with scenario.project.entered():
        for at_ns, given in built.script:
            time_manager.submit(given, at_ns)
        run_alone(time_manager.start())
        while move := time_manager.plan():
            run_alone(time_manager.make(move))
    return built


def refusal(reference, *overrides):
    with pytest.raises(InputError) as caught:
        build(reference, *overrides)
    return str(caught.value)
