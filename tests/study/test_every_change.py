"""Expectations see the state between two `state` records, and leave the record as it is."""

import json

import pytest

import cotick as library
from cotick.coordinator.change_log import ChangeLog
from cotick.errors import InputError
from cotick.scenario import load_scenario
from cotick.simulation.simulation import Simulation, run_alone
from cotick_protocol.time import to_nanoseconds
from tests.study.expecting import response, scenario, stopped_and_resumed, verdicts

MODELS = """
from dataclasses import dataclass

from cotick import Atomic, Entity, Network, Resolution, resolution

@dataclass(frozen=True)
class Supply:
    volts: float = 12.0

class Steps(Atomic, Resolution[Supply]):
    volts: float = 13.0
    script: tuple[tuple[float, float], ...] = ((0, 12), (0.3, 2), (0.1, 12), (1.2, 40), (0, 12), (1, 12))

    def start(self):
        self.hold(0)

    def internal(self):
        self.volts, self.script = self.script[0][1], self.script[1:]
        if self.script:
            self.hold(self.script[0][0])

    def publish(self, public):
        return Supply(self.volts)

class Battery(Entity[Supply]):
    @resolution
    def steps(self):
        return Steps()

class Rack(Network):
    kinds = (Battery,)

    def operate(self, inputs):
        if self.now == 1:
            self.add("spare", Battery())

class Slow(Steps):
    def start(self):
        self.hold(0.2)

class SlowBattery(Battery):
    @resolution
    def steps(self):
        return Slow(script=((0, 12),))

class LateRack(Network):
    kinds = (SlowBattery,)
    period: float = 0.1

    def operate(self, inputs):
        if self.now == 1.4:
            self.add("spare", SlowBattery())
"""
BASE = "until: 4\nentities: {main: m.py:Battery, rack: m.py:Rack}"
CASES = [
    ({"always": "main.volts > 10"}, (False, 0.3, "main.volts is 2")),
    ({"never": "main.public.volts > 20"}, (False, 1.6, "main.public.volts is 40")),
    ({"never": "main.volts == 13"}, (False, 0, "main.volts is 13")),
    ({"always": "rack.spare.volts > 10"}, (False, 1.3, "rack.spare.volts is 2")),
    ({"always": "2 <= main.volts <= 40"}, (True, None, "throughout")),
    ({"eventually": "main.volts == 2"}, (True, 0.3, "main.volts is 2")),
    (response("main.volts < 5", "main.volts > 10", "100ms"), (True, None, "once, after at most 0.1 s")),
]


@pytest.fixture
def file(tmp_path):
    (tmp_path / "m.py").write_text(MODELS)
    (tmp_path / "plain.yaml").write_text(BASE)
    return scenario(tmp_path, *(written for written, _ in CASES), base=BASE)


@pytest.mark.parametrize("placement", [{}, {"hosts": "each"}])
def test_short_changes_are_seen_and_leave_the_record_alone(placement, file, tmp_path):
    run, plain = tmp_path / "run", tmp_path / "plain"
    assert verdicts(file, out=run, **placement) == [expected for _, expected in CASES]
    digest = library.run(tmp_path / "plain.yaml", out=plain).digest
    assert json.loads((run / "summary.json").read_text())["digest"] == digest
    assert (run / "record.jsonl").read_bytes() == (plain / "record.jsonl").read_bytes()
    assert not (run / "recovery").exists()


def test_changes_from_before_a_checkpoint_are_judged_after_a_resume(file, tmp_path):
    summary = stopped_and_resumed(file, tmp_path / "run", after_s=1.5)
    found = [(one["held"], one["time"], one["detail"]) for one in summary["expectations"]]
    assert found == [expected for _, expected in CASES]


def test_a_starting_value_outlives_a_checkpoint_before_the_first_step(file, tmp_path):
    late = scenario(tmp_path, {"never": "rack.spare.volts == 13"}, base=BASE.replace(":Rack", ":LateRack"))
    loaded = load_scenario(str(late))
    first, second = (
        Simulation(loaded.build(loaded.settings).partition, None, loaded.project) for _ in range(2)
    )
    run_alone(first.start())
    first.run_to(to_nanoseconds(1.45))
    second.observers.add(changes := ChangeLog(tmp_path / "changes", 0))
    second.restore(first.snapshot())
    second.run_to(to_nanoseconds(2))
    changes.close()
    assert json.loads((tmp_path / "changes").read_text())["before"] == {"volts": 13}


def test_a_log_that_has_lost_changes_is_refused(tmp_path):
    with pytest.raises(InputError, match="shorter than at the last checkpoint"):
        ChangeLog(tmp_path / "changes.jsonl", 10)
