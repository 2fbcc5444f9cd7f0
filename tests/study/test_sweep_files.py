"""A table is never made from runs that read different files."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.commands import cotick

MODEL = """
import ctypes, glob, os, sqlite3, subprocess, tempfile
from pathlib import Path
from cotick import Atomic

def in_c(name):
    libc, text = ctypes.CDLL(None), ctypes.create_string_buffer(9)
    libc.read(libc.open(os.fsencode(name), 0), text, 8)
    return text.value

def with_files_of_its_own():
    if not os.path.exists("logs"):
        os.mkdir("logs")
    Path("note").write_text(str(os.getpid()))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a").write_text(Path("note").read_text())
        return len(Path(folder, "a").read_text()) > 0

{header}

class Shop(Atomic):
    price: float = 0

    def start(self):
        self.price = float({price})
"""
WAYS = {
    "open": ("", "open('price').read()"),
    "on import": ("PRICE = Path('price').read_text()", "PRICE"),
    "a late import": ("import sys; sys.path.append('..')", "__import__('prices').PRICE"),
    "a listing": ("", "len(glob.glob('stock/*'))"),
    "a test of existence": ("", "1 + os.path.exists('stock/2')"),
    "a program": ("", "subprocess.check_output('cat price', shell=True)"),
    "a database": ("", "sqlite3.connect('../prices.db').execute('pragma user_version').fetchone()[0]"),
    "native code": ("", "in_c('price')"),
    "native code, outside the project": ("", "in_c('../price')"),
}
QUICK = {"open", "a listing", "a program", "native code"}


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    (tmp_path / "project/stock").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    set_price(1)


def set_price(price, *, inside=True):
    Path("../price").write_text(str(price))
    Path("../prices.py").write_text(f"PRICE = {price}" + price * "\n")
    with closing(sqlite3.connect("../prices.db")) as database:
        database.execute(f"pragma user_version = {price}")
    if inside:
        Path("price").write_text(str(price))
        Path(f"stock/{price}").touch()


def write_model(header, price):
    Path("shop.py").write_text(MODEL.format(header=header, price=price))


def sweep(seeds, **expected):
    flags = "--until=1", f"--seeds={seeds}", "--jobs=1", "--out=out", "--json"
    return cotick("sweep", "shop.py:Shop", *flags, **expected)


def mean_of(done):
    return json.loads(done.stdout)["table"][0]["mean"]


def as_format_1():
    def without(text, *keys):
        return json.dumps({key: value for key, value in json.loads(text).items() if key not in keys}) + "\n"

    identity, results = Path("out/sweep.json"), Path("out/runs.jsonl")
    identity.write_text(without(identity.read_text(), "format"))
    lines = results.read_text().splitlines()
    results.write_text("".join(without(line, "files", "cwd", "project") for line in lines))


@pytest.mark.parametrize(
    "way", [pytest.param(way, marks=() if way in QUICK else pytest.mark.slow) for way in WAYS]
)
def test_runs_are_kept_until_their_file_changes(way):
    write_model(*WAYS[way])
    more = way in ("open", "native code, outside the project")  # a second seed costs an import of scipy
    assert mean_of(sweep(1)) == 1
    assert "out has 1" in sweep(1 + more).stderr
    set_price(2, inside="outside" not in way)
    assert mean_of(sweep(1 + 2 * more)) == 2


def test_files_that_no_run_read_or_that_it_made_do_not_count():
    write_model("", "with_files_of_its_own()")
    sweep(2)
    set_price(2)
    assert "out has 2" in sweep(2).stderr


def test_a_file_that_changes_during_the_sweep_is_named():
    write_model("", "[open('price').read(), os.replace('next', 'price') if os.path.exists('next') else 0][0]")
    Path("next").write_text("2")
    assert "price changed during the sweep" in sweep(2, status=1).stderr
    assert not Path("out/table.csv").exists()
    done = sweep(2)
    assert mean_of(done) == 2 and "out has 1" in done.stderr


def test_format_1_is_taken_up_and_its_runs_are_made_again():
    write_model(*WAYS["open"])
    sweep(1)
    as_format_1()
    set_price(2)
    assert mean_of(sweep(2)) == 2


def test_a_later_format_is_refused_by_name():
    write_model("", "1")
    sweep(1)
    identity = Path("out/sweep.json")
    identity.write_text(json.dumps(json.loads(identity.read_text()) | {"format": 4}))
    assert "out has format 4" in sweep(1, status=2).stderr
