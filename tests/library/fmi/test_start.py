"""Start values and the stop time."""

import fmpy
import pytest

import cotick
from cotick import RunError
from cotick.library.fmi import Fmu
from cotick.testing import Bench
from tests.library.fmi.fmus import USUAL, series

START_VALUES = [({"gain": 5}, 10), ({"heater": 2}, 6), ({"warmth": 20}, 22)]  # with the warmth after 2 s


@pytest.mark.parametrize(("values", "warmth"), START_VALUES)
@pytest.mark.parametrize("resets", ["never", "at setup", "on entering"])
def test_start_values_outlast_a_reset(resets, values, warmth, build, version):
    room = Fmu(build("room", version, resets=resets), parameters=values)
    assert series(cotick.run(room, until=2), "warmth")[-1] == (2, warmth)


@pytest.mark.parametrize("values", [values for values, _ in START_VALUES])
def test_a_start_value_that_cannot_be_kept_fails_the_run(values, build, version):
    ((name, value),) = values.items()
    with pytest.raises(RunError, match=f"does not keep the start value of {name}: it was given {value}"):
        cotick.run(Fmu(build("room", version, resets="on leaving"), parameters=values), until=2)


def test_the_calls_are_those_of_fmpy(build, version, monkeypatch):
    calls, slave = [], fmpy.fmi2.FMU2Slave if version == 2 else fmpy.fmi3.FMU3Slave

    def spy_on(name):
        method = getattr(slave, name)
        monkeypatch.setattr(slave, name, lambda *given, **more: calls.append(name) or method(*given, **more))

    setup = ("setupExperiment", "setReal") if version == 2 else ("setFloat64",)
    for name in ("instantiate", *setup, "enterInitializationMode", "exitInitializationMode", "doStep"):
        spy_on(name)
    file = build("room", version, resets="at setup")
    fmpy.simulate_fmu(file, stop_time=2, output_interval=1, start_values={"gain": 5}, validate=False)
    theirs, calls[:] = calls.copy(), []
    cotick.run(Fmu(file, parameters={"gain": 5}), until=2)
    assert calls == theirs


@pytest.mark.parametrize(("step_s", "until"), [(1, 3), (1, 2.5), (0.1, 0.3), (1, 0)])
def test_the_stop_time_is_the_runs_end(step_s, until, build, version):
    result = cotick.run(Fmu(build("room", version), step_s=step_s), until=until)
    assert series(result, "stop_s")[0] == (0, pytest.approx(until, abs=1e-15))


@pytest.mark.parametrize(("until", "stop_s"), [(2, 2), (2.5, 3)])
@pytest.mark.parametrize("abilities", [USUAL, ()])
def test_one_that_runs_ahead_may_finish_its_last_step(abilities, until, stop_s, build):
    result = cotick.run(Fmu(build("room", 3, (*abilities, "returns_early"))), until=until)
    assert series(result, "stop_s") == [(time, stop_s) for time in range(3)]


def test_without_an_end_there_is_no_stop_time(build, version):
    with Bench(Fmu(build("room", version))) as bench:
        assert bench.model.values["stop_s"] == -1
