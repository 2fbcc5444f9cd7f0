import pytest

import cotick
from cotick import InputError
from cotick.library.fmi.description import describe
from cotick.library.fmi.instance import Experiment, Instance
from cotick.scenario import load_scenario
from cotick.study.verify import verify

BASIN = """
until: 6
entities:
  basin:
    public: {litres: 10, inflow: 1}
    resolutions:
      coarse: {model: tank.fmu, params: {step_s: 2, mapping: {litres: tank.level, inflow: inflow}}}
      fine: {model: tank.fmu, params: {step_s: 0.5, mapping: {litres: tank.level, inflow: inflow}}}
inputs: [{at: 4, to: basin.inflow, value: 2}]
switches: [{at: 3, entity: basin, mode: fine}, {at: 4.25, entity: basin, mode: coarse}]
"""


def test_a_switch_within_a_step_loses_nothing(version, build, write):
    build("tank", version)
    result = cotick.run(write(BASIN))
    assert result.state["basin"]["public"] == {"litres": 18, "inflow": 2}


def test_one_that_cannot_roll_back_publishes_its_last_step(build, write):
    build("tank", 3, ["varies_step"])
    lost = 1 + 0.5 + 3.5  # from 2 to 3 s, from 4 to 4.25 s, and from then to the end
    assert cotick.run(write(BASIN)).state["basin"]["public"]["litres"] == 18 - lost


def test_looking_changes_nothing(build, write):
    build("tank")
    scenario = write(BASIN.replace("step_s: 2,", "step_s: 2, parameters: {leak: 0.1},"))
    assert cotick.run(scenario).state == cotick.run(scenario, record=False).state


def test_a_trial_of_several_steps_can_be_undone(version, build):
    instance = Instance(describe(build("tank", version)), "basin", with_events=False)
    instance.start(Experiment(0.0, None, None), {})
    with instance.trial():
        instance.step(1.0)
        instance.step(2.0)
    instance.step(0.5)
    assert instance.time_s == 0.5
    instance.close()


def test_it_follows_a_state_that_another_resolution_owns(build, write):
    build("tank", 2)
    text = BASIN.split("inputs:")[0].replace("    resolutions:", "    mode: [coarse, fine]\n    resolutions:")
    text = text.replace("step_s: 2,", "step_s: 2, outputs: [doubled], parameters: {leak: 1},")
    events = cotick.run(write(text), until=2).trace("event")
    # The coarse one leaks, but keeps being set to the level of the fine one, which does not.
    assert [event["value"] for event in events if event["port"] == "doubled"] == [20, 24]


@pytest.mark.slow
@pytest.mark.usefixtures("one_hash_seed")
def test_verify_passes(build, write, monkeypatch):
    monkeypatch.setattr("cotick.study.verify.DRIFT_SWITCHES", 4)
    build("tank", 2)
    # An output keeps its value between steps, so the coarse one lags.
    assert verify(load_scenario(str(write(BASIN))), max_stray=0.5).faults == []


def basin_with(params):
    return f"""entities:
      basin:
        public: {{litres: 3, twice: 6}}
        resolutions:
          only: {{model: tank.fmu, params: {{parameters: {{inflow: 1}}, {params}}}}}
    """


def test_a_field_is_set_through_a_start_parameter_or_only_published(build, write):
    build("tank")
    params = "mapping: {litres: tank.level, twice: doubled}, set_through: {litres: start_level, twice: null}"
    assert cotick.run(write(basin_with(params)), until=2).state["basin"]["public"] == {
        "litres": 5,
        "twice": 10,
    }


@pytest.mark.parametrize(
    ("params", "message"),
    [
        (
            "mapping: {twice: doubled}",
            "doubled cannot be set: it is a variable that the FMU calculates",
        ),
        ("mapping: {litres: level}", "tank.fmu has no variable 'level'; did you mean"),
        (
            "mapping: {litres: tank.level, twice: tank.level}",
            "two public fields cannot both set one variable",
        ),
        (
            "mapping: {litres: tank.level}, set_through: {liters: leak}",
            "'liters' is not in `mapping`; did you",
        ),
    ],
)
def test_a_mapping_that_cannot_work_is_refused_by_name(params, message, build, write):
    build("tank")
    with pytest.raises(InputError, match=f"scenario.yaml:5: .*{message}"):
        cotick.run(write(basin_with(params)), until=1)
