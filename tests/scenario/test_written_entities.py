"""Entities whose resolutions are listed in the scenario file."""

import pytest

from cotick.kernel.checkpoint import Checkpointer
from tests.scenario.helpers import build, model_at, refusal, run, write

PARTS = """
    import dataclasses

    from cotick import Atomic, Input, Output, Resolution


    class Plain(Atomic):
        inflow = Output[str]()


    class Basin(Atomic, Resolution):
        inflow = Input[float]()

        gain: float = 1.0
        litres: float = 0.0

        def external(self, elapsed, inputs):
            self.litres += self.gain * sum(inputs[self.inflow])

        def publish(self, public):
            return dataclasses.replace(public, litres=self.litres)

        def adopt(self, public):
            self.litres = public.litres


    @dataclasses.dataclass(frozen=True)
    class Level:
        litres: float = 7.0


    @dataclasses.dataclass(frozen=True)
    class Other:
        pass


    class Typed(Basin, Resolution[Level]):
        pass


    class Unlike(Basin, Resolution[Other]):
        pass
"""
POND = """
    entities:
      pond:
        public: {litres: 10}
        resolutions:
          coarse: parts.py:Basin
          fine: {model: parts.py:Basin, params: {gain: 2}}
    switches: [{at: 2, entity: pond, mode: fine}]
    inputs: [{at: 1, to: pond.inflow, value: 1}, {at: 3, to: pond.inflow, value: 100}]
"""


@pytest.fixture(autouse=True)
def parts(folder):
    write(folder, "parts.py", PARTS)


def test_the_public_state_and_the_ports_pass_from_one_resolution_to_the_next(scenario):
    pond = model_at(run(scenario(POND)), "pond")
    assert (pond.mode, pond.public.litres) == (("fine",), 211)


def test_overrides_reach_the_public_state_the_mode_and_any_field_of_a_resolution(scenario):
    overrides = "pond.public.litres=0", "pond.resolutions.coarse.gain=5", "pond.resolutions.fine.gain=3"
    assert model_at(run(scenario(POND), *overrides), "pond").public.litres == 305
    assert model_at(run(scenario(POND), "pond.mode=fine"), "pond").public.litres == 212
    assert "did you mean 'gain'?" in refusal(scenario(POND), "pond.resolutions.fine.gian=3")


def test_a_resolution_may_declare_the_public_state(scenario):
    text = POND.replace("coarse: parts.py:Basin", "coarse: parts.py:Typed")
    public = model_at(run(scenario(text.replace("public: {litres: 10}", "mode: coarse"))), "pond").public
    assert (type(public).__name__, public.litres) == ("Level", 208)


def test_an_owner_publishes_in_a_concurrent_mode(scenario):
    text = POND.replace("coarse: parts.py:Basin", "coarse: {model: parts.py:Basin, owns: litres}")
    pond = model_at(run(scenario(text.replace("mode: fine", "mode: [coarse, fine]"))), "pond")
    assert pond.public.litres == 111


def test_it_takes_tolerances(scenario):
    text = POND.replace("resolutions:", "tolerances: {litres: {absolute: 1}}\n        resolutions:")
    assert model_at(build(scenario(text)), "pond").tolerances["litres"].absolute == 1


def test_a_checkpoint_brings_it_back(scenario):
    saved, fresh = Checkpointer(run(scenario(POND)).partition).save(), build(scenario(POND))
    Checkpointer(fresh.partition).restore(saved)
    assert model_at(fresh, "pond").public.litres == 211


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("gain: 2", "gian: 2", "s.yaml:6: Basin has no field 'gian'; did you mean 'gain'?"),
        ("litres: 10", "class: 10", "s.yaml:3: 'class' cannot be a field"),
        ("litres: 10", "litres: [1]", "s.yaml:3: litres must be a number, a text, true or false"),
        ("public:", "params:", "s.yaml:3: entity 'pond', with `resolutions`, has no key 'params'"),
        ("coarse: parts.py:Basin", "coarse: parts.py:Plain", "s.yaml:5: Plain must also be a Resolution"),
        ("coarse: parts.py:Basin", "coarse: tank.py:Tank", "s.yaml:5: a resolution is an Atomic"),
        ("coarse:", "inflow:", "s.yaml:5: a resolution cannot be called 'inflow'"),
        ("params: {gain: 2}", "owns: liters", "did you mean 'litres'?"),
        ("parts.py:Basin\n", "parts.py:Typed\n          x: parts.py:Unlike\n", "Level and Other"),
        (
            "public: {litres: 10}\n        resolutions:",
            "resolutions:\n          x: parts.py:Plain",
            "direction",
        ),
    ],
)
def test_a_mistake_is_refused_with_its_line(scenario, old, new, message):
    assert message in refusal(scenario(POND.replace(old, new)))
