"""`cotick.run`."""

import subprocess
import sys
from pathlib import Path

import pytest

import cotick
from tests.commands import PATIENCE_S
from tests.end_to_end.plant import Workshop
from tests.end_to_end.scenarios import TANK, record_of

SCRIPT = """
import cotick

class Clock(cotick.Atomic):
    label: str
    ticks: int = 0

    def start(self):
        self.hold(self.random.random())

    def internal(self):
        self.ticks += 1
        self.start()

class Clocks(cotick.Network):
    labels: tuple[str, ...]
    motto: str = ""
    note: str | None = "unset"
    code: int | str = 0

    def build(self):
        for index, label in enumerate(self.labels):
            self.add(f"clock{index}", Clock(label=f"{label} {self.motto} {self.note} {self.code!r}"))

if __name__ == "__main__":
    for hosts in (None, 2):
        model = Clocks(labels=("1", "a: b"), motto="[null] # 1", note=None, code="12")
        result = cotick.run(model, until="10s", seed=3, hosts=hosts)
        print(len(result.summary["hosts"]), result.digest, result.state["clock1"]["label"])
"""


def test_a_script_runs_its_own_model_here_and_on_hosts(tmp_path):
    (tmp_path / "clocks.py").write_text(SCRIPT)
    printed = subprocess.check_output(
        [sys.executable, "clocks.py"], cwd=tmp_path, text=True, timeout=PATIENCE_S
    )
    here, spread = (line.split(maxsplit=2) for line in printed.splitlines())
    assert (here[0], spread[0]) == ("0", "2")
    assert here[1:] == spread[1:] and here[2] == "a: b [null] # 1 None '12'"
    assert not (tmp_path / "runs").exists()


def test_the_folder_lasts_as_long_as_the_result_unless_it_is_named(tmp_path):
    result = cotick.run(TANK, until=25)
    assert [entry["new"] for entry in result.trace("resolution")] == [["row"]]
    assert cotick.run(TANK, until=25, out=tmp_path).digest == result.digest
    assert record_of(tmp_path) == result.trace()
    scratch = Path(result.summary["out"])
    del result
    assert not scratch.exists()
    with pytest.raises(cotick.InputError, match="holds an earlier run"):
        cotick.run(TANK, out=tmp_path)


def test_without_a_record_the_digest_covers_the_final_state():
    def digest(litres, **options):
        return cotick.run(TANK, overrides=[f"tap.litres={litres}"], record=False, **options).digest

    assert digest(2) == digest(2, hosts=1) != digest(3)
    assert cotick.run(TANK, record=False).trace() == []


def test_a_failure_is_raised_with_the_models_own_exception():
    with pytest.raises(cotick.RunError, match="failed at 2 s") as raised:
        cotick.run(Workshop(fails_at=2), until=5)
    assert isinstance(raised.value.__cause__, KeyError)


def test_what_cannot_run_is_refused():
    class Local(cotick.Network):
        pass

    with pytest.raises(cotick.InputError, match="an instance of a model"):
        cotick.run(Workshop)
    with pytest.raises(cotick.InputError, match="at the top of a file"):
        cotick.run(Local(), hosts=2)
    with pytest.raises(cotick.InputError, match="hosts"):
        cotick.run(TANK, hosts="all")
    with pytest.raises(cotick.InputError, match="seed"):
        cotick.run(TANK, seed="lucky")


def test_a_script_that_holds_its_result_to_the_end_exits_quietly_and_leaves_no_folder(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import cotick\n"
        "class Top(cotick.Atomic):\n    def start(self): pass\n"
        "result = cotick.run(Top())\nprint(result.summary['out'])\n"
    )
    ended = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert ended.stderr == ""
    assert not Path(ended.stdout.strip()).exists()
