import numpy as np
import pytest

import cotick
from cotick import InputError, ModelError, RunError
from cotick.library.fmi import Fmu
from cotick.testing import Bench
from tests.library.fmi.fmus import STATE, USUAL, Variable, echo_of, series

BOTH = {"Float64": 0.1, "Int32": -(2**31), "Boolean": True, "String": "größe", "Enumeration": 2}
FMI3 = {
    "Float32": 0.5,
    "Binary": b"\0\xff",
    **{f"Int{bits}": -(2 ** (bits - 1)) for bits in (8, 16, 64)},
    **{f"UInt{bits}": 2**bits - 1 for bits in (8, 16, 32, 64)},
}


class Chain(cotick.Network):
    """The value passes through one FMU, a connection and another FMU."""

    def join(self, file, value, hear):
        first, second = self.add("first", Fmu(file, parameters={"u": value})), self.add("second", Fmu(file))
        self.connect(first.y, second.u)

        class Ear(cotick.Atomic):
            said = cotick.Input[second.y.value_type.annotation]()

            def external(self, elapsed, inputs):
                hear(*inputs[self.said])

        self.connect(second.y, self.add("ear", Ear()).said)
        return self


@pytest.mark.parametrize(
    ("version", "kind", "value"),
    [(2, *each) for each in BOTH.items()] + [(3, *each) for each in (BOTH | FMI3).items()],
)
def test_each_type_passes_through(version, kind, value, build):
    file = build("echo", version, [*USUAL, "event_mode"], variables=echo_of(kind))
    heard = []
    cotick.run(Chain().join(file, value, heard.append), until=2)
    assert (heard[-1], type(heard[-1])) == (value, type(value))


def test_an_array_has_the_shape_of_its_structural_parameter(build, write):
    build("echo")
    text = """
        entities: {plant: {model: echo.fmu, params: {parameters: {u: [[1, 2], [3, 4]], columns: 2}}}}
        inputs: [{at: 1, to: plant.u, value: VALUE}]
    """
    result = cotick.run(write(text.replace("VALUE", "[[5, 6], [7, 8]]")), until=2)
    assert [value for _, value in series(result, "y")][1:] == [[[1, 2], [3, 4]], [[5, 6], [7, 8]]]
    with pytest.raises(RunError, match=r"plant failed at 1 s: u is an array of 2 by 2, not \(7.0,\)"):
        cotick.run(write(text.replace("VALUE", "[[5, 6], [7]]")), until=2)


@pytest.mark.parametrize("given", [np.array([[1.0, 2], [3, 4]]), [np.float32([1, 2]), np.int64([3, 4])]])
def test_numpy_values_are_taken_as_parameters(given, build):
    with Bench(Fmu(build("echo"), parameters={"u": given, "columns": np.int64(2)})) as bench:
        bench.advance(1)
        assert bench.outputs("y")[-1] == ((1, 2), (3, 4))


def test_aliases_reach_any_variable_and_a_tunable_parameter(version, build, write):
    build("tank", version)
    scenario = write("""
        entities:
          plant:
            model: tank.fmu
            params: {inputs: {hole: leak}, outputs: {twice: doubled}, parameters: {start_level: 1}}
        inputs: [{at: 2, to: plant.hole, value: 0.25}]
    """)
    result = cotick.run(scenario, until=4, overrides=["plant.step_s=2s", "plant.parameters.tank.level=3"])
    assert series(result, "twice") == [(0, 8), (2, 8), (4, 4)]


def test_a_port_is_named_after_its_variable(build):
    names = ["der(x)", "cell[1].soc", "output", "values", "温度"]
    model = Fmu(build("Dahlquist", variables=[Variable(name, 0, STATE) for name in names]))
    assert list(model.ports()) == ["der_x", "cell_1_soc", "output_", "values_", "温度"]


def test_names_that_would_be_one_port_need_aliases(build):
    file = build("Dahlquist", variables=[Variable(name, 0, STATE) for name in ("a.b", "a_b")])
    with pytest.raises(ModelError, match=r"a\.b and a_b would both be the port 'a_b'; give them aliases"):
        Fmu(file)
    assert list(Fmu(file, outputs={"one": "a.b", "two": "a_b"}).ports()) == ["one", "two"]


def test_clocks_are_left_out_and_refused_by_name(build):
    tick = Variable("tick", 5, 'causality="output"', "Clock")
    file = build("Dahlquist", variables=[Variable("x", 0, STATE), tick])
    assert list(Fmu(file).ports()) == ["x"]
    with pytest.raises(ModelError, match="tick is a clock"):
        Fmu(file, outputs=["tick"])


@pytest.mark.parametrize(
    ("system", "params", "message"),
    [
        ("tank", "outputs: [tank.levle]", "outputs: tank.fmu has no variable 'tank.levle'; .* 'tank.level'"),
        ("tank", "parameters: {Leak: 1}", "parameters: tank.fmu has no variable 'Leak'; did you mean 'leak'"),
        (
            "tank",
            "parameters: {doubled: 1}",
            "doubled cannot be set: it is a variable that the FMU calculates",
        ),
        ("tank", "parameters: {leak: 2}", "leak must be from 0 to 1, not 2"),
        ("tank", "parameters: {leak: high}", "leak takes a number, not 'high'"),
        ("tank", "parameters: {leak: true}", "leak takes a number, not True"),
        ("tank", "parameters: {mishap: crush}", "mishap has no item 'crush'; did you mean 'crash'"),
        ("tank", "parameters: {mishap: 99}", r"mishap is one of 0 \(none\), .* not 99"),
        ("tank", "inputs: [mishap_s]", "mishap_s is a fixed parameter; only an input or a tunable"),
        ("tank", "outputs: [inflow]", "'inflow' cannot be both an input and an output"),
        ("tank", "step_s: 0", "step_s must be a nanosecond or more"),
        ("tank", "tolerance: -1", "tolerance must be above 0"),
        ("echo", "parameters: {columns: -1}", "columns must be from 0 to 18446744073709551615, not -1"),
        ("echo", "parameters: {columns: 1.5}", "columns takes a whole number, not 1.5"),
        ("echo", "parameters: {columns: 1e9}", "u has the shape .* the limit is 1,000,000 values"),
        ("echo", "parameters: {u: 1}", "u is an array of 2 by 3, not 1"),
    ],
)
def test_a_mistake_is_refused_with_its_line(system, params, message, build, write):
    build(system)
    with pytest.raises(InputError, match=rf"scenario.yaml:2: .*{message}"):
        cotick.run(write(f"entities:\n  plant: {{model: {system}.fmu, params: {{{params}}}}}"), until=1)
