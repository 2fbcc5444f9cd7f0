"""A model that holds the run up is named with its line, and one that wants a debugger gets it."""

import contextlib
import logging
import os
import signal
import subprocess
import sys
import time

import pytest

import cotick as package
from cotick.launch import watchdog
from cotick.monitor.whereabouts import whereabouts_of
from tests.commands import COTICK, PATIENCE_S, cotick, started, summary_of

MODELS = """\
import pathlib, time
from cotick import Atomic, Entity, resolution

def solve():
    pathlib.Path("stuck").touch()
    time.sleep(3600)

class Solver(Atomic):
    def start(me): me.hold(5)
    def internal(me): solve()

class Plant(Entity[None]):
    @resolution
    def exact(self): return Solver()

class Curious(Solver):
    def internal(self):
        answer = 6 * 7
        breakpoint()
        print("went on")

class Printing(Solver):
    def internal(self): print("a[i] [/m] :cat: 12 " * 9, end=".", flush=True)

class Asking(Solver):
    def internal(self): input()
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "m.py").write_text(MODELS)
    (tmp_path / "s.yaml").write_text("until: 10\nentities: {plant: m.py:Plant}")
    return tmp_path


@pytest.mark.slow
@pytest.mark.parametrize("placement", ["--in-process", "--hosts=1"])
def test_the_status_and_ctrl_c_name_a_stuck_model_and_its_line(placement, folder):
    def held_up():
        status = summary_of("status", cwd=folder)
        return any("whereabouts" in wait for wait in status["waiting_for"]) and status

    with started(folder / "logs", "run", "s.yaml", placement, cwd=folder) as run:
        run.reaches((folder / "stuck").exists)
        status = run.reaches(held_up)
        os.killpg(run.process.pid, signal.SIGINT)
        assert "interrupted plant in solve (m.py:6)" in run.wait(130).stderr
    assert (status["state"], status["time"], status["modes"]) == ("running", 5, {"plant": ["exact"]})
    assert status["waiting_for"][0]["whereabouts"] == "plant in solve (m.py:6) at 5 s"


def test_a_long_step_is_logged(monkeypatch, caplog):
    class Slow(package.Network):
        def measure(self):
            give_up_at = time.monotonic() + PATIENCE_S
            while not caplog.records and time.monotonic() < give_up_at:
                time.sleep(0.01)
            return {}

    monkeypatch.setattr(watchdog, "LONG_STEP_S", 0.1)
    caplog.set_level(logging.WARNING)
    package.run(Slow(), until=0)
    assert "so far: / in " in caplog.text and "Slow.measure (test_stuck_models.py:" in caplog.text


@pytest.mark.parametrize("model", ["Curious", "Asking"])
def test_a_host_says_which_flag_gives_a_terminal(model, folder):
    assert "run this with --in-process" in cotick("run", f"m.py:{model}", cwd=folder, status=1).stderr


def shown_on_a_terminal(model, folder, typed=b""):
    command = [*COTICK, "run", f"m.py:{model}", "--in-process"]
    screen, terminal = os.openpty()
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": terminal}
    shown = b""
    with subprocess.Popen(command, cwd=folder, env=os.environ | {"TERM": "xterm"}, **options) as run:
        os.close(terminal)
        run.stdin.write(typed)
        run.stdin.close()
        # Linux ends a terminal's output with an error, once no process has it open.
        with os.fdopen(screen, "rb", buffering=0) as file, contextlib.suppress(OSError):
            while chunk := file.read(4096):
                shown += chunk
    assert run.returncode == 0, shown
    return shown.decode()


def test_a_breakpoint_in_one_process_ends_the_progress_bar_and_opens_the_debugger(folder):
    before, _, after = shown_on_a_terminal("Curious", folder, b"p answer + 1\nc\n").partition("(Pdb) 43")
    assert "━" in before and "━" not in after and "went on" in after


def test_the_progress_bar_leaves_what_a_model_prints_as_it_is(folder):
    assert "a[i] [/m] :cat: 12 " * 9 + "." in shown_on_a_terminal("Printing", folder)


def test_the_line_is_the_modellers_even_within_a_method_of_coticks():
    class Reader(package.Atomic):
        def start(self):
            self.hold(Probe())

    class Probe(float):
        def __eq__(self, other):
            found.append(whereabouts_of(sys._getframe(1)))
            return True

        __hash__ = None

    found = []
    package.run(Reader())
    assert (found[0].model, found[0].function.rpartition(">.")[2]) == ("reader", "Reader.start")
