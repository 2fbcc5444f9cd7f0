import queue
import subprocess
import sys
from pathlib import Path

import pytest

from cotick.library import traffic
from cotick.scenario import load_scenario
from cotick_protocol.frames import Settings
from tests.models import tank
from tests.scenario.helpers import build, model_at, refusal, write

MODEL = """
    import helper
    from cotick import Atomic
    class Top(Atomic):
        size: int = helper.SIZE
        style: helper.Style = helper.Style()
        def later(self):
            from parts.late import NAME
            return NAME
    """

HELPER = """
    from dataclasses import dataclass
    from cotick import Variant
    SIZE = {}
    @dataclass(frozen=True)
    class Style(Variant):
        size: int = SIZE
    """


def test_folders_with_the_same_file_names_stay_apart(folder):
    scenarios = {}
    for size in (1, 2):
        write(folder, f"{size}/model.py", MODEL)
        write(folder, f"{size}/helper.py", HELPER.format(size))
        write(folder, f"{size}/parts/late.py", f"NAME = 'late {size}'")
        write(folder, f"{size}/unused.py", "")
        scenarios[size] = load_scenario(f"{size}/model.py:Top", ["style=helper.Style"])
    for size, scenario in scenarios.items():
        top = model_at(scenario.build(Settings()), "top")
        assert (top.size, top.style.size, top.later()) == (size, size, f"late {size}")
        assert scenario.files == tuple(folder / f"{size}/{n}.py" for n in ("model", "helper", "parts/late"))
    assert "helper" not in sys.modules


def test_a_package_of_the_library_counts_whole_and_is_not_the_users_code():
    scenario = load_scenario("cotick.library.traffic:VehicleRoad")
    assert set(scenario.files) == set(Path(traffic.__file__).resolve().parent.rglob("*.py"))
    assert not scenario.has_own_code and load_scenario(f"{tank.__file__}:Tank").has_own_code


@pytest.mark.parametrize("order", [("a", "b"), ("b", "a")])
def test_a_file_runs_once_however_it_is_reached(folder, scenario, order):
    write(folder, "lib/base.py", "from cotick import Atomic\nclass Base(Atomic): pass")
    write(
        folder,
        "top.py",
        "import lib.base\nfrom lib import base\nBase = lib.base.Base\nassert base.Base is Base",
    )
    models = {"a": "lib/../lib/base.py:Base", "b": "top.py:Base"}
    built = build(scenario("entities:\n" + "".join(f"  {name}: {models[name]}\n" for name in order)))
    assert type(model_at(built, "a")) is type(model_at(built, "b"))


def test_a_file_that_the_program_has_imported_keeps_its_classes():
    script = (
        "from tests.models import tank; from tests.scenario.helpers import *\n"
        "assert type(model_at(build(f'{tank.__file__}:Tap'), 'tap')) is tank.Tap"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tank.__file__.rpartition("tests")[0], check=True)


def test_a_file_named_like_a_library_hides_nothing(folder):
    source = """
        import queue, msgpack
        from cotick import Atomic
        class Line(Atomic):
            of = queue.Queue, msgpack.packb
        """
    for name in ("queue.py", "msgpack.py"):
        write(folder, f"{name[0]}/{name}", source)
        assert model_at(build(f"{name[0]}/{name}:Line"), "line").of[0] is queue.Queue
    assert sys.modules["queue"] is queue
    write(folder, "q/wrong.py", "from queue import Line")
    assert "write `from .queue import ...`" in refusal("q/wrong.py:Line")
    write(folder, "q/right.py", "from .queue import Line")
    assert load_scenario("q/right.py:Line").files == (folder / "q/right.py", folder / "q/queue.py")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("x = 1\ndef f(:\n", "bad.py:2: SyntaxError"),
        ("\n\nimport no_such_library", "bad.py:1: ModuleNotFoundError: No module named 'no_such_library'"),
        ("import json\njson.loads('')", "bad.py:2: JSONDecodeError"),
        ("import sys\nsys.exit(3)", "bad.py:2: SystemExit"),
        ("from tank import Tnak", "bad.py:1: ImportError: cannot import name 'Tnak' from 'tank'"),
        ("from cotick import Atomic\nclass A(Atomic):\n    output: int", "bad.py:2: A has a field or port"),
    ],
)
def test_a_file_that_fails_to_import_is_named_with_its_line(folder, source, expected):
    write(folder, "bad.py", source)
    write(folder, "top.py", "import bad")
    for reference in ("bad.py:A", "top.py:A"):
        assert refusal(reference).startswith(f"{folder}/{expected}")


def test_a_file_that_failed_can_be_mended(folder):
    write(folder, "m.py", "1 / 0")
    refusal("m.py:Tap")
    write(folder, "m.py", "from tank import Tap")
    assert build("m.py:Tap").partition.entities() == ["tap"]
