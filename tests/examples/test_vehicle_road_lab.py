"""The example with devices, run by its one command, in both directions."""

import pytest

from cotick.launch.replay import Replayer
from cotick.library.v2x import EMERGENCY_BRAKE, Cause, Hazard, IntersectionMap, SignalStates, VehicleState
from cotick.runs.folder import RunFolder
from cotick.scenario import examples
from tests.commands import started, summary_of
from tests.end_to_end.scenarios import record_of, stored_summary

OTHER_WAY = examples()["vehicle-road-lab"].folder / "other-way.yaml"
OUTSIDE_CAR = "station:4242"

pytestmark = pytest.mark.slow


def command(scenario, out, until, devices, *flags):
    # A loaded machine can hold any process up for longer than a lab would allow.
    patient = [
        "--max-lag=60s",
        "--set=site.silence_s=60",
        *(f"--set=devices.{name}.silence=60s" for name in devices),
    ]
    return "run", scenario, "--until", until, "--out", out, *patient, *flags


def run(*arguments, **options):
    return summary_of(*command(*arguments), **options)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    with started(folder / "logs", *command("vehicle-road-lab", folder / "out", 7, ["obu", "rsu"])) as lab:
        lab.wait()
    return folder / "out"


@pytest.fixture(scope="module")
def other_way(tmp_path_factory):
    return run(OTHER_WAY, tmp_path_factory.mktemp("other"), 1, ["signals", "camera"], "--in-process")["state"]


def values(out, device, direction):
    frames = [entry for entry in record_of(out, "device") if entry["source"] == device]
    return [frame["value"] for frame in frames if frame["direction"] == direction]


def samples(out):
    return [entry for entry in record_of(out, "state") if entry["source"] == "vehicles"]


def test_the_outside_car_disaggregates_the_road(out):
    switches = [(entry["source"], entry["old"], entry["new"]) for entry in record_of(out, "resolution")]
    assert switches == [("vehicles", ["c"], ["v"]), ("roadside", ["whole"], ["parts"])]
    assert all(bool(sample["public"]["real"]) == (sample["mode"] == ["v"]) for sample in samples(out))


def test_a_follower_brakes_behind_it(out):
    public = stored_summary(out)["state"]["vehicles"]["public"]
    (outside,), (follower,) = public["real"], [c for c in public["unconnected"] if c["name"] == "follower1"]
    assert outside["lane"] == follower["lane"] and outside["position_m"] > follower["position_m"] + 5
    assert follower["speed_mps"] < 0.7 * follower["desired_speed_mps"]


def test_the_roadside_unit_is_sent_the_map_the_signals_the_neighbours_and_the_warning(out):
    sent = {value["kind"]: value for value in values(out, "rsu", "out")}
    assert sent[IntersectionMap.kind]["intersection_id"] == sent[SignalStates.kind]["intersection_id"] == 12
    assert sent[VehicleState.kind]["station_id"] >= 1_000_000
    assert (sent[Hazard.kind]["cause"], sent[Hazard.kind]["sub_cause"]) == (
        Cause.DANGEROUS_SITUATION,
        EMERGENCY_BRAKE,
    )
    topics = {frame["topic"] for frame in record_of(out, "device") if frame["direction"] == "out"}
    assert topics == {f"vanetza/in/{kind}" for kind in ("mapem", "spatem", "cam", "denm")}


def test_echoes_are_receipts_and_never_cars(out):
    heard = [value["station_id"] for value in values(out, "obu", "in") if value["kind"] == VehicleState.kind]
    assert max(heard) >= 1_000_000
    assert {car["name"] for sample in samples(out) for car in sample["public"]["real"]} == {OUTSIDE_CAR}
    obu = stored_summary(out)["devices"]["obu"]
    assert obu["receipts"] > 0 and 0 < obu["delivery_ratio"] <= 1 and obu["latency_ms"]["p50"] > 0
    assert obu["bad"] == obu["other_stations"] == 0
    assert f"obu: heard {obu['delivery_ratio']:.1%}" in (out.parent / "logs" / "stdout").read_text()


def test_a_replay_has_the_same_digest(out, tmp_path):
    again = Replayer(RunFolder(out), None, (), None, 0.0).run(tmp_path / "again")
    assert again["digest"] == stored_summary(out)["digest"]


def test_a_real_spat_drives_the_signals(other_way):
    assert other_way["roadside"]["mode"] == ["real"]
    lights = other_way["vehicles"]["public"]["lights"]
    assert (lights["turn"], lights["colour"]) == ("cross", "green")  # its own plan begins with main


def test_the_participants_of_an_rsm_are_on_the_road(other_way):
    cyclist, broken_down = other_way["vehicles"]["public"]["real"]
    assert (cyclist["name"], cyclist["lane"], cyclist["speed_mps"]) == ("participant:1", 0, pytest.approx(2))
    assert (broken_down["lane"], broken_down["position_m"]) == (1, pytest.approx(-57.5, abs=0.1))


@pytest.mark.soak
@pytest.mark.parametrize("dialect", ["etsi-uper", "j2735", "json"])
def test_it_runs_in_other_dialects(dialect, tmp_path):
    flags = [f"--set=devices.{name}.dialect={dialect}" for name in ("obu", "rsu")]
    summary = run("vehicle-road-lab", tmp_path / "out", 3, ["obu", "rsu"], *flags)
    assert [car["name"] for car in summary["state"]["vehicles"]["public"]["real"]] == [OUTSIDE_CAR]
    assert summary["devices"]["obu"]["receipts"] > 0


@pytest.mark.soak
def test_outside_devices_need_only_their_addresses(tmp_path, tmp_path_factory):
    """The emulators are started by hand, and the run knows no more of them than of real units."""
    env = {"COTICK_DEVICE_PASSWORD": "rehearsal", "COTICK_AIR": str(tmp_path_factory.mktemp("air"))}
    with (
        started(tmp_path / "obu", "device", "emulate", "vehicle-road-lab", "obu", env=env) as obu,
        started(tmp_path / "rsu", "device", "emulate", "vehicle-road-lab", "rsu", env=env) as rsu,
    ):
        flags = []
        for name, unit in {"obu": obu, "rsu": rsu}.items():
            url = unit.reaches(lambda unit=unit: unit.stdout).partition(" at ")[2].partition(",")[0]
            flags += [f"--set=devices.{name}.address={url}", f"--set=devices.{name}.username=cotick"]
        summary = run("vehicle-road-lab", tmp_path / "out", 3, ["obu", "rsu"], *flags, env=env)
    assert [car["name"] for car in summary["state"]["vehicles"]["public"]["real"]] == [OUTSIDE_CAR]
    assert summary["devices"]["obu"]["receipts"] > 0
