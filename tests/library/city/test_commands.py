"""From SUMO's files to a table of trips, as a user goes; and the same result wherever the districts run."""

import csv
import json
import os
import shutil
import signal
from xml.etree import ElementTree

import pytest

import cotick as library
from cotick.scenario import load_scenario
from tests.commands import cotick, eventually, started, summary_of
from tests.library.city import towns
from tests.library.city.towns import crossing_flows, grid, write
from tests.processes import children_of, is_running


def test_import_run_and_export(tmp_path):
    (files := tmp_path / "project/my: files").mkdir(parents=True)
    formula = '<trip id="=1+1" depart="3.5" from="left0A0" to="A0B0"/>'
    file = write(files, grid(), crossing_flows(120, 60) + formula, '<edgeData id="e" file="e.xml"/>')
    command = "import", "sumo", file, "--districts", 3, "--out", "project/city.yaml"
    done = cotick(*command, cwd=tmp_path)
    assert (
        "output of detectors and probes is not written" in done.stderr and "differ from SUMO's" in done.stdout
    )
    assert (tmp_path / "project/town.lessons.json").exists()

    moved = shutil.move(tmp_path / "project", tmp_path / "moved") / "city.yaml"
    assert {"town.net.xml", "town.rou.xml"} < {file.name for file in load_scenario(str(moved)).files}
    result = library.run(moved, out=tmp_path / "run")
    assert list(result.state) == ["d0", "d1", "d2"] and result.properties["arrived"] == 25

    rows = {row["id"]: row for row in csv.DictReader(cotick("trips", tmp_path / "run").stdout.splitlines())}
    assert sum(float(row["duration_s"]) for row in rows.values()) / 25 == result.properties["mean_duration_s"]
    assert (rows["'=1+1"]["depart_s"], rows["'=1+1"]["depart_delay_s"]) == ("4", "0.5")

    ours = ElementTree.fromstring(cotick("trips", tmp_path / "run", "--format", "tripinfo").stdout)
    sumos = towns.plain_sumo(
        shutil.copytree(moved.parent / "my: files", tmp_path / "plain") / "town.sumocfg", "--junction-taz"
    )
    assert [trip.get("id") for trip in ours] == [name.lstrip("'") for name in rows]
    assert all(list(trip.attrib) == list(sumos[trip.get("id")]) for trip in ours)
    for name, within in (("routeLength", 0.02), ("timeLoss", 0.3), ("waitingTime", 0.3)):
        wanted = sum(float(trip[name]) for trip in sumos.values())
        assert sum(float(trip.get(name)) for trip in ours) == pytest.approx(wanted, rel=within), name


@pytest.mark.soak
def test_import_keeps_an_edited_scenario(tmp_path):
    (tmp_path / "city.yaml").write_text("mine")
    refusal = cotick("import", "sumo", write(tmp_path, grid()), cwd=tmp_path, status=2).stderr
    assert "--force" in refusal and (tmp_path / "city.yaml").read_text() == "mine"
    command = ("import", "sumo", write(tmp_path, grid()), "--force")
    assert "not an earlier import" in cotick(*command, cwd=tmp_path, status=2).stderr
    (tmp_path / "city.yaml").write_text("# A city in districts d0 to d8\n")
    cotick(*command, cwd=tmp_path)
    assert "districts: 4" in (tmp_path / "city.yaml").read_text()


def hybrid(folder):
    switches = [(at, 1, ("sumo", "queues")[turn % 2]) for turn, at in enumerate(range(30, 400, 60))]
    file = write(folder, grid(), crossing_flows(300, 400))
    params = {"districts": 4, "self_taught": True, "resolution": "queues"}
    return towns.scenario(folder / "town.yaml", file.name, [(0, 0, "sumo"), *switches], **params)


@pytest.mark.soak
@pytest.mark.parametrize("hosts", [2, "each"])
def test_the_digest_is_the_same_in_any_placement(hosts, tmp_path):
    file = hybrid(tmp_path)
    assert summary_of("run", file, "--hosts", hosts, cwd=tmp_path)["digest"] == library.run(file).digest


@pytest.mark.soak
@pytest.mark.parametrize("district", ["d0", "d1", "d2"], ids=["sumo", "switching", "queues"])
def test_a_killed_host_changes_nothing_and_takes_its_sumo_with_it(district, tmp_path):
    file, out = hybrid(tmp_path), tmp_path / "run"
    flags = "--out", out, "--json", "--checkpoint-every", "200ms", "--pace", 60

    def status():
        answer = cotick("status", out, "--json", status=None)
        return not answer.returncode and (told := json.loads(answer.stdout))["time"] > 150 and told

    with started(tmp_path / "logs", "run", file, *flags, cwd=tmp_path) as running:
        pid = next(host["pid"] for host in running.reaches(status)["hosts"] if district in host["entities"])
        sumos = children_of(pid)
        os.kill(pid, signal.SIGKILL)
        summary = json.loads(running.wait().stdout)
    assert len(sumos) == (district != "d2") and "died" in running.stderr
    eventually(lambda: not any(map(is_running, sumos)))
    assert summary["digest"] == library.run(file).digest


@pytest.mark.soak
def test_verify_tells_taught_queues_from_queues_that_are_too_fast(tmp_path):
    demand = """<vType id="DEFAULT_VEHTYPE" accel="0.5" sigma="1"/>
        <flow id="f" from="AB" to="DE" period="12" number="25"/>"""
    file = write(tmp_path, towns.avenue(), demand, towns.program((30, "G"), (3, "y"), (27, "r")))
    scenario = towns.scenario(tmp_path / "town.yaml", file.name, resolution="queues")
    assert "travel_time_s" in cotick("verify", scenario, status=1, patience_s=300).stderr
    assert "Passed" in cotick("verify", scenario, "--set=self_taught=true", patience_s=300).stdout


@pytest.mark.soak
def test_a_town_without_left_turns_passes_verify_at_a_districts_own_limits(tmp_path):
    file = write(tmp_path, towns.grid(), towns.crossing_flows(200, 400, turning=False))
    scenario = towns.scenario(tmp_path / "town.yaml", file.name, districts=2, self_taught=True)
    assert "Passed" in cotick("verify", scenario, patience_s=600).stdout


@pytest.mark.soak
def test_the_example_passes_verify(tmp_path):
    assert "Passed" in cotick("verify", "city", cwd=tmp_path, patience_s=900).stdout
