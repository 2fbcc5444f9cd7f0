"""What a notebook's user expects of `cotick.run` and its result."""

import importlib
import sys
from pathlib import Path
from unittest.mock import patch

import numpy
import pytest

import cotick
from cotick import InputError
from cotick.gym import NO_INPUT, Environment
from tests.drive.plant import Recipe


@pytest.mark.parametrize(
    ("overrides", "made"),
    [
        ({"batch": numpy.float32(2.5)}, 5),
        ({"works.recipe": Recipe(3)}, 6),
        ({"works.recipe": {"batch": 1e-7, "every": 2}}, 1e-7),
        ({"works.recipe.batch": "4"}, 8),
        ("batch=5", 10),
    ],
)
def test_overrides_are_a_dict(plant, overrides, made):
    assert cotick.run(plant, until=2, overrides=overrides).properties["made"] == made


def test_force_replaces_an_earlier_run(tank, tmp_path):
    cotick.run(tank, until=1, out=tmp_path)
    with pytest.raises(InputError, match="holds an earlier run"):
        cotick.Simulation(tank, out=tmp_path)
    assert cotick.run(tank, until=2, out=tmp_path, force=True).end_time == 2


def test_a_result_has_the_tables(tank):
    result = cotick.run(tank, until=21)
    assert result.events["value"].sum() == 42
    assert result.states.set_index("time")["public.litres"][21] == 92
    assert result.table("resolution", end=19).empty
    with patch.dict(sys.modules, pandas=None):
        assert [row["new"] for row in result.resolutions] == ["row"]
    with pytest.raises(InputError, match="has not recorded fields"):
        result.table("fields")


def test_any_models_fields_are_recorded_and_the_digest_stays(plant):
    result = cotick.run(plant, until=4, record="fields")
    fields = {source: rows.set_index("time") for source, rows in result.fields.groupby("source")}
    assert fields["dice"]["last"].tolist() == [0, *result.events["value"][1:], result.state["dice"]["last"]]
    assert fields["cart0"]["position"][4] == 4
    assert fields["works"]["whole.made"].tolist() == [0, 1, 2, 3, 4]
    assert fields["works"]["whole.recipe.batch"].tolist() == [1] * 5
    assert fields["/"]["batch"].tolist() == [1]
    assert result.digest == cotick.run(plant, until=4).digest


def test_so_are_those_of_each_part_of_a_large_resolution(tank):
    result = cotick.run(tank, until=20, overrides={"tank.cells": 44}, record="fields")
    assert result.table("fields", source="tank", start=20)["row.cell43.litres"].tolist() == [2]


@pytest.mark.soak
def test_a_kernel_drives_hosts_and_shows_progress_and_the_report(tank, tmp_path):
    import nbclient  # slow to import, and every worker collects this file
    import nbformat

    cells = [
        f"import cotick\nsim = cotick.Simulation({tank!r}, hosts=1)\nsim.advance(10)",
        "print(sim.read('tank.litres'))\nsim.close()",
        f"cotick.run({tank!r}, until=5)",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    with patch.dict("os.environ", IPYTHONDIR=str(tmp_path), JUPYTER_RUNTIME_DIR=str(tmp_path)):
        nbclient.execute(notebook, cwd=str(Path(tank).parent))
    assert notebook.cells[1].outputs[0].text == "70.0\n"
    bar, report = (output.data["text/html"] for output in notebook.cells[2].outputs)
    assert bar == 'tank <progress value="1.0000"></progress> 5 s of 5 s'
    assert report.startswith("<iframe")


SHOP = """
from dataclasses import dataclass
from cotick import Atomic, message_type
from {name}_prices import PRICE

@message_type("sale")
@dataclass(frozen=True)
class Sale:
    items: int

class Shop(Atomic):
    income: int = 0
    def start(self): self.hold(1)
    def output(self): yield self.send("shop", "sale", Sale(1))
    def external(self, elapsed, inputs): self.income += sum(m.content.items * PRICE for m in inputs.messages)
"""


@pytest.fixture
def shop(tmp_path, monkeypatch, request):
    """A model file that a program can import, and a function that edits the file which that imports."""
    name = f"shop_{abs(hash(request.node.name))}"
    (tmp_path / f"{name}.py").write_text(SHOP.format(name=name))
    monkeypatch.syspath_prepend(tmp_path)

    def set_price(price):
        (tmp_path / f"{name}_prices.py").write_text(f"PRICE = {price}")
        importlib.invalidate_caches()

    set_price(1)
    return name, f"{tmp_path}/{name}.py:Shop", set_price


def income(scenario):
    return cotick.run(scenario, until=1).state["shop"]["income"]


def test_a_run_has_the_code_that_its_files_have_now(shop):
    _, scenario, set_price = shop
    with cotick.Simulation(scenario, until=1) as earlier:
        assert income(scenario) == 1
        set_price(2)
        assert income(scenario) == 2
        with pytest.raises(InputError, match="has run again since this simulation began"):
            earlier.fork()


def test_a_model_file_that_is_imported_after_a_run_has_that_runs_classes(shop):
    name, scenario, set_price = shop
    for price in (1, 2):
        set_price(price)
        with cotick.Simulation(scenario, until=1) as sim:
            sim.send("shop", "sale", importlib.import_module(name).Sale(10))
            assert sim.finish().state["shop"]["income"] == 11 * price


def test_an_edited_file_that_the_program_has_imported_must_be_reloaded(shop):
    name, scenario, set_price = shop
    importlib.import_module(name)
    assert income(scenario) == 1
    set_price(20)
    with pytest.raises(InputError, match=f"call `importlib.reload` on the module {name}_prices"):
        income(scenario)
    for module in (f"{name}_prices", name):
        importlib.reload(sys.modules[module])
    assert income(scenario) == 20


def test_an_environment_keeps_the_code_that_it_was_made_with(shop):
    _, scenario, set_price = shop
    task = {"observe": "time", "act": {"x_nres": [NO_INPUT]}, "reward": "shop.income", "step": 1, "until": 1}
    for price in (1, 2):
        with Environment(scenario, **task) as environment:
            set_price(price + 1)
            environment.reset()
            assert environment.step(0)[1] == price
