"""A sweep that shares a warm-up, and one whose runs a Dask cluster makes."""

import json

import pytest

from cotick import InputError, Simulation
from cotick.study import cluster
from cotick.study.sweep import Sweep
from cotick.study.sweep_job import Job
from cotick.study.sweep_log import Run
from tests.commands import cotick

MODEL = """
from pathlib import Path
from cotick import Atomic

class Walk(Atomic):
    stride: float = 1.0
    position: float = 0.0
    spelt: str = ""

    def start(self):
        self.position = float(Path("start.txt").read_text())
        with open("starts.log", "a") as log:
            log.write("x")
        self.hold(1)

    def internal(self):
        self.position += self.stride * self.random.random()
        self.spelt = "".join(set("abcdefghijklmnop"))
        self.hold(1)
"""
SWEEP = (
    "sweep",
    "walk.py:Walk",
    "--until",
    8,
    "--seeds",
    2,
    "--vary",
    "stride=0,2",
    "--measure",
    "walk.position",
)


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "walk.py").write_text(MODEL)
    (tmp_path / "start.txt").write_text("100")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="module")
def scheduler():
    from distributed import LocalCluster  # slow to import, and every worker collects this file

    with LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address=None,
    ) as local:
        yield local.scheduler_address


def runs_in(folder):
    entries = map(json.loads, (folder / "runs.jsonl").read_text().splitlines())
    return {(*entry["set"], entry["seed"]): entry for entry in entries}


@pytest.mark.slow
def test_the_warm_up_is_made_once_and_each_run_is_a_fork_of_it(project):
    def swept(warm_up="5s"):
        varied = {"stride": ["0", "2"]}
        return Sweep("walk.py:Walk", [1, 2], varied, (), ["walk.position"], "8s", warm_up).run(
            project / "out", 2
        )

    assert not swept().failures
    assert (project / "starts.log").read_text() == "x"
    with Simulation("walk.py:Walk", until=8) as sim:
        sim.advance(5)
        for (setting, seed), entry in runs_in(project / "out").items():
            with sim.fork(overrides=[setting], seed=seed) as branch:
                assert entry["measures"]["walk.position"] == branch.finish().state["walk"]["position"]
    (project / "start.txt").write_text("200")  # which only the warm-up has read
    assert swept().rows[0].mean.mean > 200
    with pytest.raises(InputError, match="warm_up_ns was 5000000000"):
        swept(None)
    with pytest.raises(InputError, match="must end before the runs do"):
        swept("8s")


@pytest.mark.soak
def test_a_cluster_gives_the_digests_of_one_machine(project, scheduler):
    cotick(*SWEEP, "--warm-up", 3, "--out", "here")
    cotick(*SWEEP, "--warm-up", 3, "--out", "there", "--scheduler", scheduler)
    here, there = (
        {run: one["digest"] for run, one in runs_in(project / out).items()} for out in ("here", "there")
    )
    assert here == there
    assert len(set(here.values())) == 3  # with no stride, the seed does not matter
    assert str(project / "start.txt") in runs_in(project / "there")["stride=0", 1]["files"]


@pytest.mark.slow
def test_a_worker_with_other_files_makes_no_run(project, scheduler):
    job = Job("walk.py:Walk", (), (), 10**9, None)
    codes = {(): job.code_of(())}
    [(_, made)] = cluster.outcomes(scheduler, job, [Run((), 1)], codes, None)
    assert made["measures"]["walk.position"] > 100
    (project / "walk.py").write_text(MODEL + "# edited")
    [(_, refused)] = cluster.outcomes(scheduler, job, [Run((), 1)], codes, None)
    assert "are not those of the client" in refused["error"]


def test_a_sweep_verify_and_replay_take_a_date_as_the_end_time(project):
    (project / "dated.yaml").write_text("start: 2024-06-01 00:00 UTC\nentities: {walk: walk.py:Walk}\n")
    until = "2024-06-01 00:00:04"
    Sweep("dated.yaml", [1], {}, until=until, warm_up="2024-06-01 00:00:02").run(project / "out", 1)
    stored = json.loads((project / "out/sweep.json").read_text())
    assert (stored["until_ns"], stored["warm_up_ns"]) == (4 * 10**9, 2 * 10**9)
    with Simulation("dated.yaml", until=2, out="run") as sim:
        sim.finish()
    assert "Completed at 4 s" in cotick("replay", "run", "--until", until, cwd=project).stdout
    assert "over 4 s" in cotick("verify", "dated.yaml", "--until", until, cwd=project, status=None).stdout
