"""An FMU's ports have its units, and its inputs are signals."""

import pytest

import cotick
from cotick import InputError
from cotick.library.fmi import Fmu
from tests.library.fmi import fmus

LITRES = '<Unit name="Litres"><BaseUnit m="3" factor="0.001"/></Unit>'


@pytest.fixture
def tank(library, tmp_path, version):
    def tank(name, level="", inflow=""):
        traits = {"tank.level": level, "inflow": inflow}
        variables = [one._replace(traits=f"{one.traits} {traits.get(one.name, '')}") for one in fmus.TANK]
        declared = {
            2: '<SimpleType name="Volume"><Real unit="Litres"/></SimpleType>',
            3: '<Float64Type name="Volume" unit="Litres"/>',
        }[version]
        xml = fmus.description("tank", version, variables=variables).replace(
            "<TypeDefinitions>", f"<UnitDefinitions>{LITRES}</UnitDefinitions><TypeDefinitions>{declared}"
        )
        files = {"modelDescription.xml": xml, fmus.binary_name(version): library}
        return fmus.write_zip(tmp_path / f"{name}.fmu", files)

    return tank


CHAIN = """
until: 1
entities:
  a: {model: a.fmu, params: {parameters: {tank.level: 500}}}
  b: b.fmu
connections: [{from: a.tank_level, to: b.inflow}]
"""


def test_a_value_is_converted_between_two_fmus_or_refused(tank, write):
    tank("a", level='declaredType="Volume"')
    tank("b", inflow='unit="m3"')
    assert cotick.run(write(CHAIN)).state["b"]["values"] == {"tank.level": 0.5}
    tank("c", inflow='unit="m3/s"')
    with pytest.raises(InputError, match="Litres cannot be converted to m3/s"):
        cotick.run(write(CHAIN.replace("b.fmu", "c.fmu")))


def test_a_relative_temperature_is_a_difference(tank):
    model = Fmu(tank("a", level='unit="degC" relativeQuantity="true"', inflow='unit="degC"'))
    assert (model.tank_level.unit, model.inflow.unit) == ("delta_degC", "degC")


def test_an_input_sent_once_reaches_each_resolution_in_its_own_unit(tank, write):
    tank("a", inflow='unit="l/s"')
    tank("b", inflow='unit="ml/s"')
    scenario = """
        until: 6
        entities:
          basin:
            public: {litres: 0}
            resolutions:
              coarse: {model: a.fmu, params: {mapping: {litres: tank.level}}}
              fine: {model: b.fmu, params: {mapping: {litres: tank.level}}}
        inputs: [{at: 0, to: basin.inflow, value: 2}]
        switches: [{at: 2.5, entity: basin, mode: fine}, {at: 3, entity: basin, mode: coarse}]
    """
    assert cotick.run(write(scenario)).state["basin"]["public"] == {"litres": 2 * 5.5 + 2000 * 0.5}
