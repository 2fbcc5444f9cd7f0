"""A listing as a model: alone, in a scenario, and as a resolution."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import cotick
from cotick import Entity, InputError, ModelError, Network, RunError, resolution
from cotick.kernel.checkpoint import Checkpointer
from cotick.kernel.outside import OutsideEvent
from cotick.library.dynamo import Dynamo, Listing
from cotick.scenario import load_scenario
from cotick.scenario.fingerprint import differences, fingerprint
from cotick.testing import Bench
from cotick.values.files import Project
from tests.kernel.harness import everywhere, net, switch
from tests.scenario.helpers import build, model_at, refusal, run, write

TANKS = """
    L UPPER.K=UPPER.J-DT*FLOW.JK
    L LOWER.K=LOWER.J+DT*FLOW.JK
    N UPPER=100
    R FLOW.KL=TAP+WOBBLE*NOISE()
    A CLOCK.K=TIME.K
    N TOTAL=UPPER+LOWER
    C TAP=2/WOBBLE=0
    N TIME=1990
    SPEC DT=.5/LENGTH=2000
    PRINT LOWER
"""
WRITTEN = """
    until: 4min
    entities:
      dam:
        public: {upper: 60, lower: 0}
        resolutions:
          coarse:
            model: lib/tanks.dyn
            params: &params {time_unit_s: 1min, inputs: {tap: TAP}, mapping: {upper: UPPER, lower: LOWER}}
          fine:
            model: lib/tanks.dyn
            params: {<<: *params, constants: {DT: 0.125, TAP: 10}}
    switches: [{at: 45s, entity: dam, mode: fine}]
    inputs: [{at: 3min, to: dam.tap, value: 0}]
"""


@pytest.fixture
def tanks(tmp_path):
    return str(write(tmp_path, "lib/tanks.dyn", TANKS))


def test_outputs_leave_at_each_step_up_to_length_as_the_listing_alone_gives_them(tanks):
    result = cotick.run(Dynamo(tanks, time_unit_s=60))
    events = [(event["time"], event["port"], event["value"]) for event in result.trace("event")]
    assert events == [
        (30 * step, "LOWER", x) for step, x in enumerate(Listing.read(tanks).simulate()["LOWER"])
    ]
    assert result.state["dynamo"]["levels"] == {"UPPER": 80, "LOWER": 20}


def test_an_input_counts_from_the_step_that_it_meets_or_else_from_the_next(tanks):
    model = net(dam=lambda: Dynamo(file=tanks, inputs={"tap": "TAP"}, outputs=["flow"]))
    inputs = [(0.5, OutsideEvent("dam", "tap", 10.0)), (1.2, OutsideEvent("dam", "tap", 100.0))]
    outcome = everywhere(model, 2, inputs=inputs)
    assert outcome.trace("event", "value") == [2, 10, 10, 100, 100]
    assert outcome.state["dam"]["levels"]["LOWER"] == 1 + 5 + 5 + 50


def test_two_listings_feed_each_other_and_noise_follows_the_seed(tanks):
    def dam():
        return Dynamo(file=tanks, inputs=["TAP"], outputs=["FLOW"], constants={"WOBBLE": 1})

    model = net("a.FLOW b.TAP", "b.FLOW a.TAP", a=dam, b=dam)
    assert everywhere(model, 3, seed=1).state != everywhere(model, 3, seed=2).state


@dataclass(frozen=True)
class Water:
    upper: float = 60.0
    lower: float = 0.0


def dam_of(file, **fine):
    class Dam(Entity[Water]):
        clock = cotick.Output[float]()

        @resolution(owns="upper")
        def coarse(self):
            return Dynamo(file=file, outputs=(), mapping={"upper": "UPPER", "lower": "LOWER"})

        @resolution
        def fine(self):
            mapping = {"upper": "UPPER", "lower": "LOWER"}
            return Dynamo(file=file, **{"outputs": {"clock": "CLOCK"}, "mapping": mapping, **fine})

    return net(dam=Dam)


def test_a_switch_within_a_step_keeps_the_levels_their_total_and_the_time(tanks):
    model = dam_of(tanks, constants={"TAP": 10})
    outcome = everywhere(model, 3, inputs=[switch(0.75, "dam", "fine"), switch(2, "dam", "coarse")])
    assert outcome.state["dam"]["public"] == {"upper": 44.0, "lower": 1.5 + 12.5 + 2}
    assert outcome.trace("event", "time", "value") == [(time, 1990 + time) for time in (0.75, 1.25, 1.75)]


def test_computed_constants_see_the_adopted_levels(tanks):
    outcome = everywhere(dam_of(tanks, outputs={"clock": "TOTAL"}), 1, inputs=[switch(1, "dam", "fine")])
    assert outcome.trace("event", "value") == [60]


def test_in_a_concurrent_mode_a_level_follows_its_owner(tanks):
    model = dam_of(tanks, constants={"TAP": 10, "DT": 0.2}, outputs={"clock": "UPPER"})
    outcome = everywhere(model, 2, inputs=[switch(0, "dam", "coarse", "fine")])
    assert outcome.state["dam"]["public"] == pytest.approx({"upper": 56, "lower": 20})
    assert outcome.trace("event", "value")[-1] == pytest.approx(56)


def test_a_scenario_alone_makes_an_entity_of_listings(tanks, tmp_path):
    scenario = write(tmp_path, "s.yaml", WRITTEN)
    assert cotick.run(scenario).state["dam"]["public"] == {"upper": 36, "lower": 1.5 + 22.5}
    faster = cotick.run(scenario, overrides=["dam.resolutions.coarse.constants.TAP=4"])
    assert faster.state["dam"]["public"]["lower"] == 3 + 22.5


def test_a_listing_is_a_scenario_by_itself(tanks):
    assert cotick.run(tanks, overrides=["constants.TAP=3"]).state["dynamo"]["levels"]["LOWER"] == 30


def test_a_checkpoint_goes_on_in_a_project_that_has_moved(tanks, tmp_path, tmp_path_factory):
    saved = Checkpointer(run(write(tmp_path, "s.yaml", WRITTEN.replace("4min", "100s"))).partition).save()
    moved = shutil.move(tmp_path, tmp_path_factory.mktemp("moved"))
    fresh = build(f"{moved}/s.yaml")
    with Project(Path(moved)).entered():
        Checkpointer(fresh.partition).restore(saved)
    fine = model_at(fresh, "dam").active["fine"]
    assert fine.location.is_relative_to(moved)
    assert (
        fine.publish(model_at(fresh, "dam").public).lower == pytest.approx(1.5 + (fine.now - 45) / 6) != 1.5
    )


@pytest.mark.parametrize(
    "text", ["model: lib/tanks.dyn", "entities: {dam: {model: lib\\tanks.dyn}}", "model: lib/site.py:Site"]
)
def test_the_listing_is_found_from_any_folder_and_counts_in_the_fingerprint(tanks, tmp_path, text):
    site = """
        from cotick import Network
        from cotick.library.dynamo import Dynamo

        class Site(Network):
            def build(self):
                self.add("dam", Dynamo(file="tanks.dyn"))
    """
    write(tmp_path, "lib/site.py", site)
    scenario = load_scenario(str(write(tmp_path, "s.yaml", text)))
    before = fingerprint(scenario)
    assert len(scenario.build(scenario.settings).partition.entities()) == 1
    write(tmp_path, "lib/tanks.dyn", TANKS.replace("TAP=2", "TAP=3"))
    assert differences(before, fingerprint(scenario)) == "tanks.dyn has changed"


def test_a_file_named_off_the_bus_is_not_read(tanks, tmp_path):
    write(tmp_path, "other.dyn", TANKS)
    scenario = load_scenario(str(write(tmp_path, "s.yaml", "entities: {dam: lib/tanks.dyn}")))
    with pytest.raises(InputError, match=r"other\.dyn is not part of the scenario"):
        scenario.with_overrides_off_the_bus(["dam.file=other.dyn"])


def test_a_network_adds_listings_while_it_runs(tanks, tmp_path):
    class Valley(Network):
        kinds = (Dynamo,)

        def build(self):
            self.add("first", Dynamo(file="lib/tanks.dyn"))

        def operate(self, inputs):
            if self.now == 1:
                self.add("second", Dynamo(file="lib/tanks.dyn", outputs={"clock": "CLOCK"}))

    with Project(tmp_path).entered():
        assert everywhere(Valley, 2).state["second"]["time"] == 1992


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("{tap: TAP}", "{tap: TAB}", "s.yaml:6: inputs: TAB is not defined; did you mean 'TAP'?"),
        ("{tap: TAP}", "[UPPER]", "s.yaml:6: inputs: UPPER is a level; only a constant can be an input"),
        ("{tap: TAP}", "{run: TAP}", "s.yaml:6: lib/tanks.dyn cannot have a port called 'run'"),
        ("{upper: UPPER", "{uper: UPPER", "which is not a public field; did you mean 'upper'?"),
        ("lower: LOWER", "lower: UPPER", "two public fields cannot both set one variable"),
        (
            "TAP: 10",
            "TAB: 10",
            "s.yaml:9: constants: TAB=10.0: there is no constant TAB; did you mean 'TAP'?",
        ),
        ("time_unit_s: 1min", "time_unit_s: 0", "time_unit_s must be above 0"),
        ("time_unit_s: 1min", "strict: true", "tanks.dyn:8:3: TIME is a system variable"),
        ("lib/tanks.dyn", "lib/tank.dyn", "s.yaml:7: there is no file"),
    ],
)
def test_a_mistake_is_refused_before_the_run(tanks, tmp_path, old, new, message):
    assert message in refusal(write(tmp_path, "s.yaml", WRITTEN.replace(old, new)))


def test_a_missing_file_is_named():
    with pytest.raises(ModelError, match=r"there is no file .*library/dynamo/absent\.dyn"):
        Dynamo(file="absent.dyn")


def test_a_division_by_zero_fails_the_run_with_its_place(tmp_path):
    file = write(tmp_path, "m.dyn", "A Y.K=1/(2-TIME.K)\nC DT=1")
    with pytest.raises(RunError, match=r"m\.dyn:1:8: division by zero in Y at TIME=2"):
        cotick.run(str(file))


def test_a_table_may_be_a_numpy_array(tmp_path):
    file = tmp_path / "table.dyn"
    file.write_text("A Y.K=TABLE(TY,TIME.K,0,2,1)\nT TY=0/0/0\nPRINT Y\nSPEC DT=1/LENGTH=2\n")
    constants = {"TY": np.array([1.0, 4.0, 9.0])}
    assert Listing.read(file).simulate(constants=constants)["Y"] == [1, 4, 9]
    with Bench(Dynamo(file, constants=constants)) as bench:
        bench.advance(2)
        assert bench.outputs("Y") == [1, 4, 9]
