"""Hosts are forks of one server. They behave as processes of their own, and leave nothing behind."""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from cotick.bus.forks import ForkServer
from tests.commands import COTICK, PATIENCE_S, eventually, started, summary_of
from tests.processes import is_running
from tests.system import require

MODEL = """
import json, multiprocessing, os, subprocess, time
from pathlib import Path

from cotick import Atomic, Network


def square(number):
    return number * number


class Worker(Atomic):
    total: int = 0

    def start(self):
        self.hold(1)

    def internal(self):
        with multiprocessing.get_context("fork").Pool(1) as pool:
            self.total += sum(pool.map(square, range(4)))
            pool.apply_async(time.sleep, [600])
            time.sleep(0.02)  # so that leaving the pool mostly ends a worker that is busy
        self.total += subprocess.run(["sh", "-c", "exit 3"]).returncode
        if self.now == 2 and os.environ.get("HOLD") and not os.path.exists("held"):
            helper = subprocess.Popen(["sleep", "600"])
            Path("held.new").write_text(json.dumps([os.getppid(), os.getpid(), helper.pid]))
            os.rename("held.new", "held")
            time.sleep(600)
        self.hold(1)


class Shop(Network):
    def build(self):
        self.add("worker", Worker())
"""
RUN = ("run", "shop.py:Shop", "--until", 3)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    (folder / "shop.py").write_text(MODEL)
    return summary_of(*RUN, "--in-process", cwd=folder)["digest"]


@pytest.fixture
def held(tmp_path):
    """A run that is held in a step, and the ids of its fork server, its host and that host's helper."""
    require("mosquitto")
    (tmp_path / "shop.py").write_text(MODEL)
    with started(tmp_path / "logs", *RUN, "--hosts", 1, "--json", cwd=tmp_path, env={"HOLD": "1"}) as run:
        run.reaches((tmp_path / "held").exists)
        server, host, helper = json.loads((tmp_path / "held").read_text())
        yield run, {"server": server, "host": host, "helper": helper}


@pytest.mark.parametrize("victim", ["server", "host"])
def test_a_kill_leaves_no_helper_and_gives_the_undisturbed_digest(held, victim, undisturbed):
    run, pids = held
    title = Path(f"/proc/{pids['host']}/cmdline").read_text()
    assert title.startswith("cotick entity") and "shop.py:Shop" in title
    os.kill(pids[victim], signal.SIGKILL)
    summary = json.loads(run.wait().stdout)
    assert summary["state"]["worker"] == {"total": 3 * (14 + 3)}
    assert summary["digest"] == undisturbed
    assert run.stderr.count("died of signal 9") == 1 and "Traceback" not in run.stderr
    eventually(lambda: not any(map(is_running, pids.values())))


def test_nothing_outlives_a_killed_run(held):
    run, pids = held
    run.process.kill()
    eventually(lambda: not any(map(is_running, pids.values())))


def test_a_run_imports_cotick_once_and_each_host_imports_the_model_itself(tmp_path):
    require("mosquitto")
    (tmp_path / "shop.py").write_text(f"{MODEL}\nprint('the model is imported')")
    command, env = (
        [*COTICK, "run", "shop.py:Shop", "--until=0"],
        os.environ | {"PYTHONPROFILEIMPORTTIME": "1"},
    )
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=True)
    assert done.stderr.count("the model is imported") == 2
    assert done.stderr.count(" cotick.kernel.partition\n") == 1


def test_a_fork_has_the_exit_status_of_its_command():
    with contextlib.closing(ForkServer()) as server:
        hosting = ["entity", "missing.yaml"]
        forks = [server.fork(["--version"], {}), server.fork(hosting, {})]
        assert [fork.wait(PATIENCE_S) for fork in forks] == [0, 2]
