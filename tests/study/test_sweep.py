import csv
import json
import signal

import pytest

import cotick as library
from cotick import InputError
from cotick.study.estimates import critical_t, estimate
from cotick.study.plans import seeds_in, variations
from cotick.study.sweep import Sweep
from tests.commands import MODELS, cotick, started

DICE = """
import os, time
from pathlib import Path
from cotick import Atomic

class Dice(Atomic):
    bonus: float = 0.0
    score: float = 0.0
    fate: str = ""

    def start(self):
        self.score = self.random.random() + self.bonus
        if self.fate == "crash":
            os._exit(9)
        if self.fate == "raise":
            raise ValueError("no luck")
        while self.fate == "wait" and not Path(__file__).with_name("go").exists():
            time.sleep(0.02)
"""


@pytest.fixture
def dice(tmp_path):
    (tmp_path / "dice.py").write_text(DICE)
    return f"{tmp_path}/dice.py:Dice"


def lines_of(folder):
    return (folder / "runs.jsonl").read_text().splitlines()


@pytest.mark.parametrize(
    ("degrees", "tabled"), [(1, 12.706), (2, 4.303), (5, 2.571), (19, 2.093), (120, 1.980)]
)
def test_students_t_is_as_tabled(degrees, tabled):
    assert critical_t(degrees) == pytest.approx(tabled, abs=5e-4)


def test_an_estimate():
    assert estimate([1, 2, 3]) == pytest.approx((2, 4.303 / 3**0.5), abs=1e-3)
    assert (estimate([4]), estimate([])) == ((4, None), None)


def test_seeds_and_values_as_people_write_them():
    assert (seeds_in("3"), seeds_in(" 5-7, 6,0"), seeds_in("4,")) == ([1, 2, 3], [5, 6, 7, 0], [4])
    assert variations(["a = 1, [2,3],{b: 4, c: 5}", "d='x,y',it's", "a=1,6"]) == {
        "a": ["1", "[2,3]", "{b: 4, c: 5}", "6"],
        "d": ["'x,y'", "it's"],
    }
    for wrong in ("0", "9-5", "x", "", "1-999999999"):
        with pytest.raises(InputError):
            seeds_in(wrong)
    with pytest.raises(InputError, match="PATH=VALUE"):
        variations(["a"])


def test_the_table_has_the_means_of_the_runs_and_paired_differences(dice, tmp_path):
    outcome = Sweep(dice, [1, 2, 3], {"bonus": ["0", "-2"]}, measures=["dice.score"]).run(tmp_path / "s", 2)
    mean, margin = estimate([library.run(dice, seed=seed).state["dice"]["score"] for seed in (1, 2, 3)])
    plain, lowered, *times = csv.DictReader((tmp_path / "s/table.csv").open())
    assert (float(plain["mean"]), float(plain["mean_high"])) == (mean, mean + margin)
    assert lowered["set bonus"] == "-2" and plain["difference"] == ""
    assert [float(lowered[f"difference{end}"]) for end in ("_low", "_high")] == pytest.approx([-2, -2])
    assert {row["measure"] for row in times} == {"processor_s"} and not outcome.failures


def test_it_makes_only_what_is_missing_or_out_of_date(dice, tmp_path):
    folder = tmp_path / "s"
    Sweep(dice, [1, 2], {}).run(folder, 1)
    first, second = lines_of(folder)
    (folder / "runs.jsonl").write_text(f"{first}\n{second[:20]}")
    Sweep(dice, [1, 2, 3], {}).run(folder, 1)
    assert [json.loads(line)["seed"] for line in lines_of(folder)] == [1, 2, 3]
    assert lines_of(folder)[0] == first

    (tmp_path / "dice.py").write_text(DICE + "# changed\n")
    Sweep(dice, [1], {}).run(folder, 1)
    assert len(lines_of(folder)) == 4
    with pytest.raises(InputError, match="whose overrides was"):
        Sweep(dice, [1], {}, ["bonus=1"]).run(folder, 1)


def test_a_run_that_fails_or_dies_spoils_no_other(dice, tmp_path):
    outcome = Sweep(dice, [1], {"fate": ["fine", "raise", "crash"]}).run(tmp_path / "s", 2)
    assert outcome.failures == [
        "fate=raise, seed 1: dice failed at 0 s: ValueError: no luck",
        "fate=crash, seed 1: its process ended with status 9",
    ]
    assert {row.setting for row in outcome.rows} == {("fate=fine",)}


@pytest.mark.parametrize("name", ["sweep.json", "runs.jsonl", "table.csv"])
def test_even_force_spares_what_no_sweep_wrote(name, dice, tmp_path):
    (out := tmp_path / "out").mkdir()
    (out / name).write_text("{}")
    with pytest.raises(InputError, match=f"{name} was not written by a sweep"):
        Sweep(str(dice), [1], {}).run(out, 1, overwrite=True)
    assert {file.name: file.read_text() for file in out.iterdir()} == {name: "{}"}


def test_wrong_values_and_measures_are_refused_first(dice):
    with pytest.raises(InputError, match="bonus=lots"):
        Sweep(dice, [1], {"bonus": ["1", "lots"]})
    with pytest.raises(InputError, match="did you mean 'score'"):
        Sweep(dice, [1], {}, measures=["dice.scores"])


def test_a_twin_stands_in_for_a_device(tmp_path):
    (tmp_path / "s.yaml").write_text(f"""
until: 1h
entities: {{tank: {MODELS}/tank.py:Tank}}
devices:
  meter: {{dialect: json, address: emulator, to: tank.inflow, twin: {{entity: tank, mode: row}}}}
expect:
  - at_end: tank.mode == "row"
  - eventually: device()
""")
    outcome = Sweep(str(tmp_path / "s.yaml"), [1], {}).run(tmp_path / "s", 1)
    held = {row.measure: row.mean.mean for row in outcome.rows if row.measure.startswith("held")}
    assert held == {'held: at end tank.mode == "row"': 1} and not outcome.failures


def test_the_same_command_goes_on_after_an_interruption(dice, tmp_path):
    command = "sweep", dice, "--seeds=1", "--vary=fate=fine,wait", "--jobs=1"
    with started(tmp_path / "logs", *command, cwd=tmp_path) as sweep:
        sweep.reaches(lambda: "1 of 2" in sweep.stderr)
        sweep.process.send_signal(signal.SIGINT)
        assert "Traceback" not in sweep.wait(130).stderr
    (tmp_path / "go").touch()
    done = cotick(*command, "--json", cwd=tmp_path)
    assert "has 1" in done.stderr and len(json.loads(done.stdout)["table"]) == 6


def test_a_measure_that_some_seeds_lack_fails_the_sweep(tmp_path):
    (tmp_path / "m.py").write_text(
        "import math\nfrom cotick import Atomic\nclass Coin(Atomic):\n    x: float = 0\n"
        "    def start(self): self.x = math.nan if self.random.random() < 0.5 else 1\n"
    )
    done = cotick("sweep", "m.py:Coin", "--seeds=6", "--measure=coin.x", cwd=tmp_path, status=1)
    assert "--measure coin.x is not a finite number at the end" in done.stderr
