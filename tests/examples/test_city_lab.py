"""The city lab with its emulated devices, run by its one command."""

import json
import os
import signal
import subprocess
import time
from functools import partial

import pytest

import cotick
from cotick.scenario import examples
from tests.commands import COTICK, started, summary_of
from tests.commands import cotick as cotick_command
from tests.end_to_end.scenarios import record_of, stored_summary
from tests.processes import descendants_of, living
from tests.system import require

pytest.importorskip("tests.library.city.towns")

# A loaded machine can hold any process up for longer than a lab would allow.
PATIENT = [
    "--max-lag=60s",
    "--set=lab.silence_s=60",
    "--set=devices.obu.silence=60s",
    "--set=devices.rsu.silence=60s",
]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("city-lab") / "out"
    summary_of("run", "city-lab", "--until=4", "--in-process", "--set=districts=1", "--out", folder, *PATIENT)
    return folder


@pytest.mark.slow
def test_the_car_is_on_the_road_and_hears_the_junction_and_its_neighbours(out):
    assert stored_summary(out)["state"]["v2x"]["public"]["on_road"] == 1
    heard = {entry["value"]["kind"] for entry in record_of(out, "device") if entry.get("receipt")}
    assert heard >= {"IntersectionMap", "SignalStates", "VehicleState"}


@pytest.mark.slow
def test_tshark_finds_nothing_malformed_in_its_capture(out):
    capture = subprocess.run([*COTICK, "trace", out, "--format=pcap"], capture_output=True, check=True).stdout
    fields = [flag for name in ("_ws.col.Protocol", "_ws.malformed", "_ws.expert") for flag in ("-e", name)]
    command = [require("tshark"), "-n", "-r", "-", "-T", "fields", *fields]
    report = subprocess.run(command, input=capture, capture_output=True, check=True).stdout.decode()
    assert {"CAM", "MAPEM", "SPATEM"} <= set(report.split()) <= {"CAM", "MAPEM", "SPATEM", "SREM"}


@pytest.mark.soak
def test_it_replays_without_devices_to_the_same_digest(out):
    assert summary_of("replay", out, cwd=out.parent)["digest"] == stored_summary(out)["digest"]


@pytest.mark.soak
def test_the_whole_drive_on_hosts_switches_a_district_and_hits_nobody(tmp_path):
    summary = summary_of("run", "city-lab", "--out", tmp_path / "out", *PATIENT, patience_s=300)
    assert [entry["source"] for entry in record_of(tmp_path / "out", "resolution")] == ["d2"]
    assert summary["properties"]["collisions"] == 0
    assert summary_of("replay", tmp_path / "out", cwd=tmp_path, patience_s=300)["digest"] == summary["digest"]


@pytest.mark.soak
def test_killed_hosts_come_back_and_the_run_replays(tmp_path):
    out = tmp_path / "out"

    def status_after(time_s):
        asked = cotick_command("status", out, "--json", status=None)
        status = None if asked.returncode else json.loads(asked.stdout)
        return status if status and (status["time"] or 0) > time_s else time.sleep(0.5)

    with started(tmp_path / "logs", "run", "city-lab", "--until=14", "--out", out, *PATIENT) as run:
        ended = []
        for name, time_s in ("d0", 1), ("v2x", 4):
            hosts = run.reaches(partial(status_after, time_s))["hosts"]
            [pid] = (host["pid"] for host in hosts if host["name"] == name)
            ended += descendants_of(pid)
            os.kill(pid, signal.SIGKILL)
        run.wait(patience_s=300)
    summary = stored_summary(out)
    assert {host["name"] for host in summary["hosts"] if host["restarts"]} == {"d0", "v2x"}
    assert ended and not living(ended), "the killed district's SUMO has ended too"
    assert summary["state"]["v2x"]["public"]["on_road"] == 1
    assert summary_of("replay", out, cwd=tmp_path, patience_s=300)["digest"] == summary["digest"]


def with_share(application, share, *overrides, until=None):
    scenario = examples()["city-lab"].folder / "applications.yaml"
    return cotick.run(
        scenario, until=until, overrides=[f"lab.applications.{application}.share={share}", *overrides]
    )


@pytest.mark.usefixtures("forked_sumo")
def test_the_equipped_share_of_the_study_hears_the_junctions():
    public = with_share("advice", 0.5, until=10).state["v2x"]["public"]
    assert (
        5 < sum(is_equipped for *_, is_equipped in public["transmitters"]) < 25 and public["delivered"] > 100
    )


@pytest.mark.soak
def test_each_application_gains_something():
    plain, advised, asking = (
        with_share(*pair).state["tally"] for pair in (("advice", 0), ("advice", 1), ("request", 1))
    )
    assert (
        advised["stops"] < 0.9 * plain["stops"] and asking["bus_duration_s"] < 0.9 * plain["bus_duration_s"]
    )
    blocked, warned = (with_share("warning", share, "lab.applications.breakdown.share=1") for share in (0, 1))
    assert warned.properties["mean_duration_s"] < blocked.properties["mean_duration_s"]
