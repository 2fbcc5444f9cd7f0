"""An ETSI stack that we did not write is the device, on the crossing, and each side reads the other."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from pytest import approx

from cotick.bus.children import spawn, stop
from cotick.gateway.dialects import Frame
from cotick.gateway.dialects.registry import find_dialect
from cotick.library.v2x import Cause, PersonState
from tests.bus.peers import free_port
from tests.commands import COTICK, eventually, summary_of
from tests.end_to_end.scenarios import record_of
from tests.library.traffic.lab_rig import EMPTY, SITE, at
from tests.system import require

PLACE = at(-330)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The run's folder, its summary, and what the stack has heard."""
    folder, theirs, ours = tmp_path_factory.mktemp("stack"), free_port(), free_port()
    unit = {"dialect": "etsi-uper", "options": {"geonetworking": True}, "station_id": 4242, "silence": "60s"}
    unit |= {"address": f"udp://127.0.0.1:{theirs}", "listen": f"udp://127.0.0.1:{ours}"}
    unit |= {"to": "vehicles.heard", "from": ["vehicles.broadcast", "roadside.broadcast"]}
    params = EMPTY | {"site": SITE | {"cam_hz": None, "silence_s": 60}}
    params |= {"booked": [{"name": "next", "at_s": 0, "lane": 1}], "incident": {"car": "next", "at_s": 2}}
    scenario = {"model": "cotick.library.traffic:VehicleRoad", "until": 3, "max_lag": "60s", "params": params}
    (folder / "lab.yaml").write_text(json.dumps(scenario | {"devices": {"obu": unit}}))
    program = [sys.executable, Path(__file__).with_name("flexstack_unit.py"), theirs, ours, *PLACE.values()]

    def heard():
        lines = (folder / "heard").read_text().splitlines(keepends=True)
        return [json.loads(line) for line in lines if line.startswith(("{", '"')) and line.endswith("\n")]

    with (folder / "heard").open("w") as log:
        stack = spawn(list(map(str, program)), stdout=log)
    try:
        eventually(lambda: heard() or stack.poll() is not None)
        summary = summary_of("run", folder / "lab.yaml", "--in-process", "--out", folder / "out")
        last = len(frames(folder / "out", "out", "Hazard"))
        eventually(lambda: sum("denm" in one for one in heard()) >= last or stack.poll() is not None)
        assert stack.poll() is None
    finally:
        stop([stack], grace_s=0)
    return folder / "out", summary, heard()[1:]


def frames(out, direction, kind):
    values = [entry["value"] for entry in record_of(out, "device") if entry["direction"] == direction]
    return [value for value in values if value and value["kind"] == kind]


def test_we_read_its_cams_and_its_signed_denm(run):
    out, summary, _ = run
    [car] = summary["state"]["vehicles"]["public"]["real"]
    assert (car["name"], car["lane"], car["position_m"]) == ("station:4242", 0, approx(-330, abs=0.05))
    [warning] = [one for one in frames(out, "in", "Hazard") if one["station_id"] == 4242]
    assert (warning["cause"], warning["latitude"]) == (
        Cause.EMERGENCY_VEHICLE,
        approx(PLACE["latitude"], abs=2e-7),
    )
    assert summary["devices"]["obu"]["bad"] == 0


def test_it_reads_our_cams(run):
    out, _, heard = run
    cams, meant = [one for one in heard if "cam" in one], frames(out, "out", "VehicleState")
    assert len(cams) >= len(meant) - 1 >= 3 and any(value["path"] for value in meant[:-1])
    for cam, value in zip(cams, meant, strict=False):
        parameters = cam["cam"]["camParameters"]
        position, (_, motion) = (
            parameters["basicContainer"]["referencePosition"],
            parameters["highFrequencyContainer"],
        )
        assert cam["header"]["stationId"] == value["station_id"]
        assert (position["latitude"], motion["speed"]["speedValue"]) == (
            round(value["latitude"] * 1e7),
            round(value["speed_mps"] * 100),
        )
        _, details = parameters.get("lowFrequencyContainer", (None, {}))
        assert (details.get("vehicleRole"), len(details.get("pathHistory", ()))) == (
            value["role"],
            len(value["path"]),
        )


def test_it_reads_our_denm(run):
    out, _, heard = run
    denm, meant = next(one["denm"] for one in heard if "denm" in one), frames(out, "out", "Hazard")[0]
    assert denm["situation"]["eventType"]["ccAndScc"] == ["dangerousSituation99", 1]
    assert denm["management"]["eventPosition"]["longitude"] == round(meant["longitude"] * 1e7)


@pytest.mark.soak
def test_it_reads_our_vam_and_we_its():
    """The stack's coder alone, since a unit is either a car or a person."""
    walker, dialect = (
        PersonState(9, 48.0, 11.0, 1.5, 270.0, -0.5, station_type="cyclist"),
        find_dialect("etsi-uper")(),
    )
    program = (
        "import sys; from flexstack.facilities.vru_awareness_service.vam_coder import VAMCoder;"
        "coder = VAMCoder(); vam = coder.decode(sys.stdin.buffer.read());"
        "parameters = vam['vam']['vamParameters'];"
        "parameters['vruHighFrequencyContainer']['speed']['speedValue'] += 100;"
        "parameters['vruLowFrequencyContainer'] = {'profileAndSubprofile': ('pedestrian', 'road-worker')};"
        "sys.stdout.buffer.write(coder.encode(vam))"
    )
    [frame] = dialect.encode(walker, 0)
    again = subprocess.check_output([sys.executable, "-c", program], input=frame.payload)
    assert dialect.decode(Frame(None, again), 0) == [replace(walker, speed_mps=2.5)]


def test_wireshark_reads_all_of_it_from_the_runs_capture(run):
    out, *_ = run
    capture = subprocess.run([*COTICK, "trace", out, "--format=pcap"], capture_output=True, check=True).stdout
    command = [
        require("tshark"),
        "-n",
        "-r",
        "-",
        "-T",
        "fields",
        "-e",
        "btpb.dstport",
        "-e",
        "_ws.malformed",
    ]
    lines = (
        subprocess.run(command, input=capture, capture_output=True, check=True).stdout.decode().splitlines()
    )
    assert len(lines) == len(record_of(out, "device"))
    assert {"2001", "2002", "2003", "2004"} <= {line.strip() for line in lines} and "Malformed" not in str(
        lines
    )
