"""FMUs that other people's tools have made."""

import logging
import sys

import fmpy
import pytest
import pythonfmu
import pythonfmu3

import cotick
from cotick import RunError
from cotick.library.fmi import Fmu
from cotick.scenario import load_scenario
from cotick.study.verify import verify
from tests.library.fmi.fmus import series

SOURCE = """
from types import SimpleNamespace

from pythonfmu3 import Float64, Fmi3Causality, Fmi3Initial, Fmi3Slave, Fmi3Variability
from pythonfmu3.enums import Fmi3Status
from pythonfmu3.fmi3slave import Fmi3StepResult


class Battery(Fmi3Slave):
    def __init__(self, **keywords):
        super().__init__(**keywords)
        self.cell, self.current, self.capacity = SimpleNamespace(soc=1.0), 0.0, 10.0
        fixed = Fmi3Variability.fixed
        self.register_variable(Float64("cell.soc", causality=Fmi3Causality.output, initial=Fmi3Initial.exact))
        self.register_variable(Float64("current", causality=Fmi3Causality.input))
        self.register_variable(Float64("capacity", causality=Fmi3Causality.parameter, variability=fixed))

    def do_step(self, time, step):
        self.cell.soc -= step * self.current * self.cell.soc**0.5 / self.capacity
        if self.current > 5:
            self.log("hot", Fmi3Status.warning)
        return Fmi3StepResult(terminateSimulation=self.cell.soc < 0.5)
"""
FMI2_SOURCE = (
    SOURCE.replace("from pythonfmu3.fmi3slave import Fmi3StepResult", "")
    .replace("Fmi3StepResult(terminateSimulation=", "not (")
    .replace("pythonfmu3", "pythonfmu")
    .replace("Fmi3", "Fmi2")
    .replace("Float64", "Real")
)


def built(folder, version, *edit):
    """Every source is called battery.py."""
    source = FMI2_SOURCE if version == 2 else SOURCE
    (script := folder / "battery.py").write_text(source.replace(*edit) if edit else source)
    tool, state = (pythonfmu, "FMUstate") if version == 2 else (pythonfmu3, "FMUState")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", sys.path.copy())  # both tools add to it
        patch.delitem(sys.modules, "battery", raising=False)
        file = tool.FmuBuilder.build_FMU(
            script, folder, **{f"canGetAndSet{state}": True, f"canSerialize{state}": True}
        )
    sys.modules.pop("battery", None)
    return file


@pytest.fixture(scope="module", params=[2, 3], ids=["pythonfmu", "pythonfmu3"])
def battery(request, tmp_path_factory):
    return built(tmp_path_factory.mktemp("battery"), request.param)


def test_it_matches_fmpy(battery, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    values = {"current": 0.7, "capacity": 12.0, "cell.soc": 0.9}
    direct = fmpy.simulate_fmu(battery, False, stop_time=3, output_interval=0.1, start_values=values)
    sys.modules.pop("battery")
    events = series(cotick.run(Fmu(battery, parameters=values, step_s=0.1), until=3), "cell_soc")
    assert [value for _, value in events] == direct["cell.soc"].tolist()


@pytest.mark.slow
def test_fifty_run_side_by_side(battery):
    class Pack(cotick.Network):
        def build(self):
            for number in range(50):
                self.add(f"cell{number}", Fmu(battery, parameters={"current": number / 50}, step_s=1))

    state = cotick.run(Pack(), until=1).state
    charges = [state[f"cell{number}"]["values"]["cell.soc"] for number in range(50)]
    assert charges == pytest.approx([1 - number / 500 for number in range(50)])


def test_its_warning_is_logged(battery, caplog):
    cotick.run(Fmu(battery, parameters={"current": 6}), until=0.1)
    assert ("cotick.fmi", logging.WARNING, "Battery.fmu: hot") in caplog.record_tuples


def test_it_ends_itself(battery):
    result = cotick.run(Fmu(battery, parameters={"current": 3}, step_s=1))
    assert series(result, "cell_soc")[-1] == (2, pytest.approx(0.449, abs=0.001))


@pytest.mark.slow
@pytest.mark.usefixtures("one_hash_seed")
def test_verify_restores_it(battery, write):
    params = "{step_s: 1, parameters: {current: 0.1}}"
    scenario = write(f"{{until: 9, entities: {{plant: {{model: '{battery}', params: {params}}}}}}}")
    assert verify(load_scenario(str(scenario))).faults == []


def test_two_whose_sources_have_one_name_stay_apart(battery, version, tmp_path):
    class Pair(cotick.Network):
        def build(self):
            for name, file in {"drains": battery, "fills": charger, "drains_too": battery}.items():
                self.add(name, Fmu(file, parameters={"current": 1}, step_s=1))

    charger = built(tmp_path, version, "soc -=", "soc +=")
    state = cotick.run(Pair(), until=1).state
    charges = [state[name]["values"]["cell.soc"] for name in ("drains", "fills", "drains_too")]
    assert charges == [0.9, 1.1, 0.9]


def test_its_exception_is_the_reason_for_the_failure(battery):
    with pytest.raises(RunError, match=r"(?s)Battery\.fmu: .* division by zero"):
        cotick.run(Fmu(battery, parameters={"capacity": 0}, step_s=1), until=1)
