"""Emulators: their scripts, the units that follow them, the air between those, and their processes."""

import asyncio
import contextlib
import json
import os
import select
import socket
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from cotick.bus.children import spawn, stop
from cotick.cli.commands import application
from cotick.errors import InputError, RunError
from cotick.gateway.dialects import Frame
from cotick.gateway.dialects.registry import find_dialect
from cotick.gateway.emulation import emulated
from cotick.gateway.emulator.air import on_air
from cotick.gateway.emulator.script import Outage, Script, SignalPlan, SpeedChange, Stage, script_of
from cotick.gateway.emulator.unit import Unit, play
from cotick.gateway.reach import Reach
from cotick.gateway.wiring import check_devices, dialect_of
from cotick.library.v2x import RoadFrame, VehicleState
from cotick.scenario import load_scenario
from cotick.values import plain
from tests.bus.peers import in_loop, until
from tests.commands import COTICK, PATIENCE_S, eventually, started, summary_of

DIALECTS = ["json", "vanetza", "etsi-uper", "j2735", "cn-rsu"]
START = {"latitude": 48.0, "longitude": 11.0, "heading_deg": 90.0}
SIMULATED = VehicleState(77, 48.001, 11.001, 10.0, 45.0)
METER = """
from cotick import Atomic, Input

class Meter(Atomic):
    level = Input[float]()
    seen: tuple[tuple[float, float], ...] = ()

    def external(self, elapsed, inputs):
        self.seen += tuple((self.now, level) for level in inputs[self.level])
"""


@pytest.fixture
def air():
    """Not under pytest's folders: a socket's path has room for only 107 bytes."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def motion(script, time_s):
    (car,) = script.says(time_s, 0)
    along_m = RoadFrame(*START.values()).to_road(car.latitude, car.longitude).along_m
    return along_m, car.speed_mps, car.acceleration_mps2


def test_a_car_follows_its_speeds():
    script = Script("obu", **START, speed_mps=10, speeds=(SpeedChange(2, 0, 5), SpeedChange(6, 9)))
    expected = {1: (10, 10, 0), 3: (27.5, 5, -5), 5: (30, 0, 0), 7: (31.5, 3, 3), 10: (52.5, 9, 0)}
    for time_s, figures in expected.items():
        assert motion(script, time_s) == pytest.approx(figures)


@settings(max_examples=30)
@given(st.lists(st.tuples(st.floats(0, 20), st.floats(0, 40)), max_size=4), st.floats(0, 25))
def test_a_car_never_jumps(changes, time_s):
    script = Script("obu", **START, speeds=tuple(SpeedChange(*change) for change in sorted(changes)))
    (here_m, speed, _), (there_m, later_speed, _) = motion(script, time_s), motion(script, time_s + 0.1)
    assert abs(later_speed - speed) <= 0.3001
    assert there_m - here_m == pytest.approx((speed + later_speed) / 2 * 0.1, abs=0.01)


def test_signals_say_when_they_will_change():
    stages = (Stage(10, {1: "green", 3: "dark"}), Stage(3, {1: "amber"}), Stage(7, {2: "green"}))
    shown = {
        time_s: [(group.state, group.likely_end_s) for group in SignalPlan(5, stages).groups_at(time_s)[:2]]
        for time_s in (0, 11, 39)
    }
    assert shown == {
        0: [("green", 10), ("red", 13)],
        11: [("amber", 2), ("red", 2)],
        39: [("red", 1), ("green", 1)],
    }
    assert SignalPlan(5, (Stage(1, {1: "red"}),)).groups_at(7)[0].likely_end_s is None


class Bench:
    """A unit, with a clock that the test sets, and all that it has said."""

    def __init__(self, dialect, script):
        self.dialect, self.now, self.cable, self.radio = find_dialect(dialect)(), 0.0, [], []
        self.unit = Unit(script, self.dialect, lambda: self.now, self.cable.append, self.radio.append)

    def tick_at(self, now):
        self.now = now
        self.unit.tick()

    def reported(self):
        return [plain(value) for frame in self.cable for value in self.dialect.decode(frame, 0)]


@pytest.mark.parametrize("hearer", DIALECTS)
@pytest.mark.parametrize("speaker", DIALECTS[:-1])  # cn-rsu speaks of a car as a participant
def test_units_of_any_dialects_hear_each_other(speaker, hearer):
    rsu, obu = Bench(speaker, Script("rsu")), Bench(hearer, Script("obu"))
    for frame in rsu.dialect.encode(SIMULATED, 0):
        rsu.unit.obey(frame)
    obu.unit.hear(plain(*rsu.radio))
    (heard,) = obu.reported()
    assert [heard[key] for key in ("station_id", "latitude", "speed_mps")] == pytest.approx([77, 48.001, 10])
    assert rsu.cable == obu.radio == []


def test_a_car_can_wait_until_it_hears_something():
    bench = Bench("vanetza", Script("obu", **START, speed_mps=10, starts="on_hearing"))
    bench.tick_at(0), bench.tick_at(50)
    assert [car["longitude"] for car in bench.reported()] == [11, 11] and not bench.radio
    bench.unit.hear(plain(SIMULATED))
    bench.tick_at(52)
    assert RoadFrame(*START.values()).to_road(bench.radio[0].latitude, bench.radio[0].longitude)[
        0
    ] == pytest.approx(20)


def test_an_outage_is_silent_both_ways():
    bench = Bench("vanetza", Script("obu", outages=(Outage(1, 2),)))
    bench.tick_at(0), bench.tick_at(1)
    bench.unit.hear(plain(SIMULATED))
    bench.unit.obey(*bench.dialect.encode(SIMULATED, 0))
    assert len(bench.cable) == len(bench.radio) == 1
    bench.tick_at(3)
    assert len(bench.cable) == len(bench.radio) == 2


def test_a_bad_frame_is_explained_once(caplog):
    bench = Bench("j2735", Script("rsu"))
    for _ in range(3):
        bench.unit.obey(Frame(None, b"\x00\x14"))
    bench.unit.hear({"level": 3})
    assert ["Payload=" in line for line in caplog.messages] == [True]
    assert bench.radio == bench.cable == []


def test_a_rig_in_lockstep_answers_a_repeat_without_stepping():
    bench = Bench("json", Script("rig", values=(1, 2), step_topic="step"))
    bench.tick_at(9)
    for payload in (b'{"time": 0}', b'{"time": 0}', b"soon", b'{"time": 0.5}'):
        bench.unit.obey(Frame("step", payload))
    assert [(frame.topic, json.loads(frame.payload)) for frame in bench.cable] == [
        ("device/out", 1),
        *[("step/done", {"time": 0})] * 2,
        ("device/out", 2),
        ("step/done", {"time": 0.5}),
    ]


@in_loop
async def test_a_burst_reaches_all_the_others_past_the_deaf_and_the_dead(air):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as dead:
        dead.bind(str(air / "dead.radio"))
    heard = [], [], []
    with contextlib.ExitStack() as stack:
        stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)).bind(str(air / "deaf.radio"))
        transmit, *_ = [stack.enter_context(on_air(air, each.append)) for each in heard]
        for number in range(600):
            transmit(number)
        await until(lambda: len(heard[1]) == len(heard[2]) == 600)
        await asyncio.sleep(0)
    assert heard == ([], list(range(600)), list(range(600)))
    assert [path.name for path in air.iterdir()] == ["deaf.radio"]


def scenario_with(folder, **device):
    model = {
        "model": "cotick.library.traffic:VehicleRoad",
        "params": {"site": {"latitude": 48, "longitude": 11}},
    }
    unit = {"dialect": "vanetza", "address": "emulator", "to": "vehicles.heard", **device}
    (folder / "lab.yaml").write_text(json.dumps({**model, "devices": {"unit": unit}}))
    return str(folder / "lab.yaml")


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ({"sped_mps": 3}, "did you mean 'speed_mps'"),
        ({"role": "car"}, "choose from obu, rsu, rig"),
        ({"latitude": 48}, "both latitude and longitude"),
        ({"latitude": 480, "longitude": 11}, "not on Earth"),
        ({"rate_hz": 0}, "rate_hz must be from"),
        ({"speeds": [{"at_s": 2, "speed_mps": 1}, {"at_s": 1, "speed_mps": 1}]}, "in the order"),
        ({"role": "obu", "participants": [START]}, "is for the role rsu"),
        ({"values": [1]}, "vanetza cannot carry int"),
        ({"role": "rsu", "signals": {"intersection_id": 1, "stages": []}}, "give a stage"),
    ],
)
def test_a_wrong_script_is_refused_before_the_run(tmp_path, script, cause):
    with pytest.raises(InputError, match=f"lab.yaml:1: .*{cause}"):
        check_devices(load_scenario(scenario_with(tmp_path, emulator=script), ()).devices.values())


def test_a_rig_must_be_told_what_to_send(tmp_path):
    with pytest.raises(InputError, match="values"):
        check_devices(load_scenario(scenario_with(tmp_path, dialect="json"), ()).devices.values())


def test_a_list_in_a_script_can_be_set_from_the_command_line(tmp_path):
    change = "devices.unit.emulator.speeds=[{at_s: 500ms, speed_mps: 3}]"
    (device,) = load_scenario(scenario_with(tmp_path), [change]).devices.values()
    assert script_of(device, dialect_of(device)).speeds == (SpeedChange(0.5, 3),)


def test_a_whole_script_and_a_list_of_ports_can_be_set_from_the_command_line(tmp_path):
    changes = ("emulator={speed_mps: 3}", "from=[roadside.broadcast, vehicles.broadcast]", "username=[lab]")
    (device,) = load_scenario(
        scenario_with(tmp_path), [f"devices.unit.{change}" for change in changes]
    ).devices.values()
    assert script_of(device, dialect_of(device)).speed_mps == 3
    assert [source.path for source in device.sources] == ["roadside", "vehicles"]
    assert device.login == {"username": "[lab]"}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "give --dialect"),
        (["--dialect=j2735"], "give its address"),
        (["--dialect=vanetza", "udp://127.0.0.1:1"], "works only over mqtt"),
        (["--dialect=vanetza", "--role=rus"], "did you mean 'rsu'"),
    ],
)
def test_wrong_flags_are_refused(flags, cause):
    with pytest.raises(InputError, match=cause):
        CliRunner().invoke(
            application(only=["device"]), ["device", "emulate", *flags], catch_exceptions=False
        )


@pytest.mark.soak
@pytest.mark.parametrize(
    "device",
    [
        {"dialect": "j2735", "options": {"offset": 30, "bsm_psid": 33}},
        {"dialect": "etsi-uper", "listen": "udp://127.0.0.1:4400"},
    ],
)
def test_an_emulator_over_udp(tmp_path, air, device):
    file = scenario_with(tmp_path, station_id=5, emulator=START, **device)
    (device,) = load_scenario(file, ()).devices.values()
    dialect = dialect_of(device)
    with emulated(device, dialect, air) as reach, socket.socket(type=socket.SOCK_DGRAM) as cable:
        cable.settimeout(PATIENCE_S)
        cable.bind(reach.listen)
        (own,) = dialect.decode(Frame(None, cable.recv(999)), 0)
        assert (own.station_id, own.measured_at("front").longitude) == (5, pytest.approx(11, abs=1e-6))

        async def request_and_listen():
            heard = []
            with on_air(air, heard.append):
                cable.sendto(dialect.encode(SIMULATED, 0)[0].payload, reach.send_to)
                await until(lambda: {value["station_id"] for value in heard} == {5, 77})

        asyncio.run(request_and_listen())
    with socket.socket(type=socket.SOCK_DGRAM) as successor:
        successor.bind(reach.send_to)  # the emulator is gone


@pytest.mark.soak
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux ends a child with its parent")
def test_nothing_outlives_a_gateway_that_is_killed(tmp_path, air, mosquitto):
    command = [*COTICK, "gateway", scenario_with(tmp_path), "--run=killed", f"--air={air}"]
    gateway = spawn(command, env=mosquitto.broker.environment())
    try:
        eventually(lambda: list(air.iterdir()))
        lists = Path(f"/proc/{gateway.pid}/task").glob("*/children")
        children = [os.pidfd_open(int(pid)) for each in lists for pid in each.read_text().split()]
        gateway.kill()
    finally:
        stop([gateway], grace_s=0)
    assert len(children) == 2  # the emulator and its broker
    for child in children:
        assert select.select([child], [], [], PATIENCE_S)[0]
        os.close(child)


@pytest.mark.soak
def test_a_rehearsal_by_hand(tmp_path, air):
    """Two emulators of different dialects, each with a broker of its own, as the doctor sees one of them."""
    env = {"COTICK_DEVICE_PASSWORD": "rehearsal", "COTICK_AIR": str(air)}
    with (
        started(tmp_path / "obu", "device", "emulate", "--dialect=etsi-uper", env=env) as obu,
        started(tmp_path / "rsu", "device", "emulate", "--dialect=vanetza", "--role=rsu", env=env) as rsu,
    ):
        obu.reaches(lambda: obu.stdout), rsu.reaches(lambda: rsu.stdout)
        url = rsu.stdout.partition(" at ")[2].partition(",")[0]
        flags = ["device", "doctor", url, "--username=cotick", "--dialect=vanetza", "--json"]
        (source,) = json.loads(CliRunner().invoke(application(only=["device"]), flags, env=env).stdout)[
            "sources"
        ]
        assert (source["source"], source["value"]["station_id"]) == ("vanetza/out/cam", 100)
        rsu.process.terminate()
        assert rsu.wait(130).stderr.strip() == ""


@pytest.mark.soak
def test_a_rig_takes_part_in_lockstep(tmp_path):
    rig = {"dialect": "json", "address": "emulator", "to": "meter.level", "lockstep": {"period": "1s"}}
    text = {
        "entities": {"meter": {"model": "meter.py:Meter"}},
        "devices": {"rig": {**rig, "emulator": {"values": [1.5, 2.5]}}},
    }
    (tmp_path / "meter.py").write_text(METER)
    (tmp_path / "rig.yaml").write_text(json.dumps(text))
    summary = summary_of("run", "rig.yaml", "--until=2", cwd=tmp_path)
    assert summary["state"]["meter"]["seen"] == [[0, 1.5], [1, 2.5], [2, 1.5]]


def test_an_emulator_that_cannot_log_in_says_so(mosquitto, air):
    playing = play(
        Script("rsu"), find_dialect("vanetza")(), Reach(replace(mosquitto.broker, password="no")), air, print
    )
    with pytest.raises(RunError, match=r"the login at .* is refused"):
        asyncio.run(playing)
