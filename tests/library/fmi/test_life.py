"""Many instances, the log, ending, failing, crashing and coming back."""

import logging

import pytest

import cotick
from cotick import RunError
from cotick.library.fmi import Fmu
from cotick.scenario import load_scenario
from cotick.study.verify import verify
from tests import commands
from tests.library.fmi.fmus import USUAL, series


def ill_fated(file, mishap):
    return Fmu(file, parameters={"inflow": 1, "mishap": mishap, "mishap_s": 2.5})


@pytest.mark.parametrize(("system", "abilities", "folders"), [("tank", [], 1), ("lonely", ["once"], 50)])
def test_fifty_run_in_one_process(system, abilities, folders, build, scratch):
    file, seen = build(system, 2, abilities), []

    class Farm(cotick.Network):
        def build(self):
            for number in range(50):
                self.add(f"tank{number}", Fmu(file, parameters={"inflow": number}))

        def measure(self):
            seen.append(len(list(scratch.glob("cotick-fmu-*"))))
            return {}

    state = cotick.run(Farm(), until=2).state
    assert [state[f"tank{number}"]["values"]["tank.level"] for number in range(50)] == [*range(0, 100, 2)]
    assert set(seen) == {folders}


def test_one_that_cannot_be_made_twice_and_does_not_say_so_fails(version, build, write):
    build("lonely", version)
    with pytest.raises(RunError, match=r"b failed at 0 s: lonely\.fmu: Failed to instantiate"):
        cotick.run(write("entities: {a: lonely.fmu, b: lonely.fmu}"), until=1)


def test_its_log_goes_to_logging(version, build, caplog, capfd):
    cotick.run(ill_fated(build("tank", version), "warning"), until=3)
    assert caplog.record_tuples == [("cotick.fmi", logging.WARNING, "tank.fmu: 100% full")]
    assert capfd.readouterr() == ("", "")


def test_one_that_ends_itself_gives_its_last_outputs_and_the_run_goes_on(version, build, write):
    build("tank", version)
    scenario = write("""
        entities:
          short: {model: tank.fmu, params: {parameters: {inflow: 1, mishap: end, mishap_s: 2.5}}}
          long: {model: tank.fmu, params: {parameters: {inflow: 1}, outputs: [doubled]}}
        inputs: [{at: 4, to: short.inflow, value: 5}]
    """)
    result = cotick.run(scenario, until=5)
    assert series(result, "tank_level")[-2:] == [(2, 2), (3, 2.5)]
    assert series(result, "doubled")[-1] == (5, 10)
    assert result.state["short"]["has_ended"]


@pytest.mark.parametrize(
    ("mishap", "message"),
    [
        ("discard", r"\(discard\): too stiff; it cannot step from 2 to 3 s, so try a shorter step_s"),
        ("error", r"\(error\): the tank has burst"),
        ("fatal", r"\(fatal\): all is lost"),
    ],
)
def test_a_failed_step_fails_the_run_with_the_fmus_reason(mishap, message, version, build):
    with pytest.raises(RunError, match=f"failed at 3 s: tank.fmu: fmi{version}DoStep .* {message}"):
        cotick.run(ill_fated(build("tank", version), mishap), until=5)


def test_one_that_returns_early_for_ever_is_named(build):
    with pytest.raises(RunError, match=r"tank\.fmu has had 1,000 events at 2 s"):
        cotick.run(ill_fated(build("tank"), "stall"), until=5)


@pytest.mark.parametrize(
    ("version", "system", "abilities"),
    [
        pytest.param(2, "VanDerPol", USUAL, marks=pytest.mark.slow),
        (3, "BouncingBall", [*USUAL, "returns_early", "event_mode"]),
        pytest.param(3, "Stair", USUAL, marks=pytest.mark.slow),
    ],
)
def test_verify_finds_it_pure_repeatable_and_restorable(version, system, abilities, build, write):
    build(system, version, abilities)
    scenario = write(f"{{until: 13, entities: {{plant: {{model: {system}.fmu, params: {{step_s: 0.4}}}}}}}}")
    assert verify(load_scenario(str(scenario))).faults == []


def test_only_one_that_can_serialise_its_state_is_saved(build):
    assert not Fmu(build("tank")).replay_only
    assert Fmu(build("tank"), use_state=False).replay_only
    assert Fmu(build("Dahlquist", 2, ["rolls_back"])).replay_only


CRASHING = """
    until: 5
    entities:
      sound: tank.fmu
      plant: {model: tank.fmu, params: {parameters: {mishap: crash, mishap_s: 2.5}}}
"""


@pytest.mark.parametrize(
    ("policy", "ending"),
    [
        ("abort", ""),
        pytest.param("restart", "; it has died 3 times without getting any further", marks=pytest.mark.soak),
    ],
)
def test_a_crash_takes_its_host_alone_and_is_named(policy, ending, build, write, tmp_path):
    build("tank")
    summary = commands.summary_of(
        "run", write(CRASHING), "--hosts=1", f"--on-failure={policy}", cwd=tmp_path, status=1
    )
    assert "died of signal 11 (Segmentation fault) while plant was in tank.fmu, at " in summary["error"]
    assert summary["error"].endswith(f" s{ending}")


@pytest.mark.soak
def test_a_call_of_exit_is_named_too(build, write, tmp_path):
    build("tank")
    scenario = write(CRASHING.replace("crash", "exit"))
    done = commands.cotick("run", scenario, "--on-failure=abort", cwd=tmp_path, status=1)
    assert "host plant exited with status 7 while plant was in tank.fmu" in done.stderr


@pytest.mark.soak
def test_a_crash_with_no_host_is_named_by_the_fault_handler(build, write, tmp_path):
    build("tank")
    env = {"TMPDIR": str(tmp_path)}  # nobody is left to tidy up
    done = commands.cotick("run", write(CRASHING), "--in-process", cwd=tmp_path, env=env, status=-11)
    assert "in native code, while plant was in tank.fmu" in done.stderr
