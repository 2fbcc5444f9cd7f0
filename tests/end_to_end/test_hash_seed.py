"""A model that depends on the order of a set has one result, however it is started."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cotick import InputError, hash_seed
from tests.commands import PATIENCE_S, cotick, summary_of

MODEL = """
from cotick import Atomic

class Speller(Atomic):
    spelt: str = ""

    def start(self):
        self.hold(1)

    def internal(self):
        self.spelt += "".join(set("abcdefghijklmnop"))
        self.hold(1)
"""
RUN = ("run", "speller.py:Speller", "--until", 2)

# Stands in for the console script. It says how each start of Python was set up.
PROBE = """
import json, os, sys
from cotick import hash_seed

print(json.dumps({"pid": os.getpid(), "hash": hash("a"), "arguments": sys.argv[1:], "x": sys._xoptions,
    "w": sys.warnoptions, "safe": [sys.flags.safe_path, sys.flags.no_user_site], "o": sys.flags.optimize}),
    flush=True)
hash_seed.adopt()
"""


def python(*arguments, env=None, **options):
    shell = {name: value for name, value in os.environ.items() if name != "PYTHONHASHSEED"}
    command = [sys.executable, *map(str, arguments)]
    options |= {"capture_output": True, "text": True, "timeout": PATIENCE_S, "check": True}
    return subprocess.run(command, env=shell | (env or {}), **options)


def value_under(seed, expression):
    program = f"import json; print(json.dumps({expression}))"
    return json.loads(python("-S", "-c", program, env={"PYTHONHASHSEED": seed}).stdout)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """The folder and summary of a run in one process, from a shell with a hash seed of its own."""
    folder = tmp_path_factory.mktemp("speller")
    (folder / "speller.py").write_text(MODEL)
    return folder, summary_of(*RUN, "--in-process", "--out", "first", cwd=folder, env={"PYTHONHASHSEED": "5"})


@pytest.fixture
def starts(tmp_path):
    def of(*options, name="cotick", env=None):
        home = str(Path(hash_seed.__file__).parents[1])
        (tmp_path / name).write_text(f"import sys; sys.path.insert(0, {home!r}){PROBE}")
        printed = python(*options, tmp_path / name, "-E", "-", env=env).stdout
        return [json.loads(line) for line in printed.splitlines()]

    return of


def test_the_command_has_the_seed_0_whatever_the_shell_has(first):
    (state,) = first[1]["state"].values()
    assert state["spelt"] == 2 * value_under("0", "''.join(set('abcdefghijklmnop'))")


@pytest.mark.slow
def test_hosts_and_a_replay_give_the_same(first):
    folder, summary = first
    shell = {"cwd": folder, "env": {"PYTHONHASHSEED": "random"}}
    assert summary_of(*RUN, "--hosts", 1, **shell)["digest"] == summary["digest"]
    assert summary_of("replay", "first", **shell)["digest"] == summary["digest"]


@pytest.mark.slow
def test_a_replay_and_a_resumed_run_have_the_seed_that_the_run_had(first):
    folder, usual = first
    chosen = summary_of(*RUN, "--in-process", "--out", "chosen", cwd=folder, env={"COTICK_HASH_SEED": "7"})
    assert chosen["digest"] != usual["digest"]
    assert summary_of("replay", "chosen", cwd=folder)["digest"] == chosen["digest"]
    (folder / "unstarted").mkdir()
    shutil.copy(folder / "chosen/run.json", folder / "unstarted")
    resumed = summary_of("resume", "unstarted", cwd=folder, env={"COTICK_HASH_SEED": "8"})
    assert resumed["digest"] == chosen["digest"]


@pytest.mark.slow
def test_the_hosts_of_a_program_with_another_seed_give_the_same(first):
    folder, summary = first
    program = "import cotick; print(cotick.run('speller.py:Speller', until=2, hosts=1).digest)"
    assert python("-c", program, cwd=folder, env={"PYTHONHASHSEED": "6"}).stdout.strip() == summary["digest"]


@pytest.mark.slow
def test_a_debugger_keeps_its_breakpoints_and_is_told_how_to_get_the_seed(first):
    commands = "tbreak speller.py:11\ncontinue\np 'stopped in ' + type(self).__name__\ncontinue\nquit\n"
    done = python("-m", "pdb", "-m", "cotick", "replay", "first", cwd=first[0], input=commands)
    assert "stopped in Speller" in done.stderr  # with whatever else is printed during a run
    assert done.stderr.count("start that program with PYTHONHASHSEED=0") == 1


@pytest.mark.parametrize(
    "options", [(), ("-E",), ("-I",), ("-R",), ("-OEs", "-X", "utf8", "-Wignore::ImportWarning", "-XEIR")]
)
def test_python_restarts_once_and_keeps_its_options(starts, options):
    before, after = starts(*options, env={"PYTHONHASHSEED": "5", "PYTHONOPTIMIZE": "2"})
    assert after == before | {"hash": value_under("0", "hash('a')")}


def test_a_process_that_has_the_seed_starts_once(starts):
    assert len(starts(env=hash_seed.child_environment())) == 1


def test_another_program_is_never_run_twice(starts):
    assert len(starts(name="mine.py")) == 1


def test_a_seed_can_be_chosen(starts):
    assert starts(env={"COTICK_HASH_SEED": "7"})[-1]["hash"] == value_under("7", "hash('a')")


@pytest.mark.parametrize("seed", ["-1", "4294967296", "1.5", "٣", "any"])
def test_a_seed_that_python_would_die_of_is_bad_input(seed, monkeypatch):
    monkeypatch.setenv("COTICK_HASH_SEED", seed)
    with pytest.raises(InputError, match="COTICK_HASH_SEED is a whole number from 0 to 4294967295"):
        hash_seed.chosen()


def test_the_command_refuses_such_a_seed():
    assert "COTICK_HASH_SEED" in cotick("examples", env={"COTICK_HASH_SEED": "any"}, status=2).stderr


def test_little_is_imported_before_the_restart():
    python("-c", "import sys, cotick.cli; assert not {'typer', 'logging', 'pydantic'} & set(sys.modules)")
