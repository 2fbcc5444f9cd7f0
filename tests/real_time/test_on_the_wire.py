"""`cotick run` with its gateways, and devices on real sockets."""

import asyncio
import json
import socket
import subprocess
import sys

from cotick.gateway.dialects import Frame
from cotick.gateway.dialects.registry import find_dialect
from cotick.library.v2x import VehicleState
from tests.bus.peers import Peer, free_port, in_loop, unique, until
from tests.commands import PATIENCE_S, eventually, started, summary_of
from tests.end_to_end.scenarios import record_of, stored_summary
from tests.real_time.lab import RIG, write_scenario


@in_loop
async def test_a_json_rig_in_lockstep_and_its_replay(mosquitto, tmp_path):
    broker, base, out = mosquitto.broker, unique(), tmp_path / "out"
    device = RIG | {"address": broker.url, "username": broker.username}
    device["options"] = {"read_topic": f"{base}/out", "write_topic": f"{base}/in"}
    device["lockstep"] = {"period": "200ms", "deadline": 0, "topic": f"{base}/step"}
    scenario = write_scenario(tmp_path, until=1, devices={"rig": device})
    counts, steps = [], set()

    def on_packet(topic, payload):
        if topic.endswith("/in"):
            counts.append(json.loads(payload))
            return
        if payload not in steps:
            steps.add(payload)
            rig.publish(f"{base}/out", b"100")
            rig.publish(f"{base}/out", b"noise")
        rig.publish(f"{base}/step/done", payload)

    login = {"COTICK_DEVICE_PASSWORD_RIG": broker.password, "COTICK_DEVICE_PASSWORD": "another's"}
    async with Peer(broker, f"{base}/in", f"{base}/step", on_packet=on_packet) as rig:
        with started(tmp_path / "logs", "run", scenario, "--out", out, env=login) as run:
            await until(lambda: run.process.poll() is not None)
            await asyncio.to_thread(run.wait)
    summary = stored_summary(out)
    assert counts == [entry["value"] for entry in record_of(out, "event")] and counts[-1] == 510
    assert summary["devices"]["rig"]["bad"] == 6 and run.stderr.count("not JSON") == 1
    assert summary_of("replay", out, "--out", tmp_path / "again")["digest"] == summary["digest"]


def test_a_unit_on_udp_is_fed_nmea_and_fails_the_run_when_it_falls_silent(tmp_path):
    j2735, ours, nmea = find_dialect("j2735")(), free_port(), free_port()
    with socket.socket(type=socket.SOCK_DGRAM) as unit:
        unit.bind(("127.0.0.1", 0))
        unit.settimeout(0.05)
        device = {"dialect": "j2735", "to": "street.heard", "from": "street.said", "silence": "2s"}
        device |= {"address": f"udp://127.0.0.1:{unit.getsockname()[1]}", "listen": f"udp://127.0.0.1:{ours}"}
        device["nmea"] = {"listen": f"tcp://127.0.0.1:{nmea}", "from": "street.said"}
        scenario = write_scenario(tmp_path, entities={"street": "street.py:Street"}, devices={"obu": device})
        [own] = j2735.device_encode(VehicleState(4242, 48.1, 11.0), 0)

        def answer():
            unit.sendto(own.payload, ("127.0.0.1", ours))
            try:
                return j2735.device_decode(Frame(None, unit.recv(2048)), 0)
            except TimeoutError:
                return None

        with started(tmp_path / "logs", "run", scenario, "--in-process", "--out", tmp_path / "out") as run:
            assert run.reaches(answer)[0].station_id == 1000
            with socket.create_connection(("127.0.0.1", nmea)) as receiver, receiver.makefile("rb") as lines:
                eventually(answer)
                assert lines.readline().startswith(b"$GPRMC,")
            assert "device obu has been silent for 2 s" in run.wait(status=1).stderr
    assert any(frame["bytes"] == own.payload.hex() for frame in record_of(tmp_path / "out", "device"))


def test_a_gateway_that_is_told_to_end_as_it_ends_does_so_quietly(tmp_path):
    """`cotick run` dismisses its services and then sends SIGTERM, so the two endings race."""
    late_signal = "import atexit, signal; atexit.register(signal.raise_signal, signal.SIGTERM)"
    command = [sys.executable, "-c", f"{late_signal}; import cotick.__main__", "gateway"]
    flags = [write_scenario(tmp_path), "--broker=mqtt://127.0.0.1:1", "--run=lab"]
    done = subprocess.run([*command, *flags], capture_output=True, text=True)
    assert done.returncode == 2 and done.stderr.endswith("has no `devices`\n")


GAUGE = """
from dataclasses import dataclass

from cotick.gateway.dialects import Dialect, Frame


@dataclass(frozen=True)
class Gauge(Dialect):
    transports = ("udp",)
    writes = (float,)

    step: float = 1.0

    def read(self, frame, utc):
        return [int(frame.payload) * self.step]

    def write(self, value, utc):
        return [Frame(None, b"%d" % round(value / self.step))]
"""


def test_a_unit_with_a_dialect_of_its_own_is_plugged_in_and_its_answers_follow_the_requests(tmp_path):
    (tmp_path / "gauge.py").write_text(GAUGE)
    slot = {"admits": 1, "dialect": "gauge.py:Gauge", "to": "counter.added", "from": "counter.count"}
    scenario, out, ours = (
        write_scenario(tmp_path, max_lag="60s", devices={"spare": slot}),
        tmp_path / "out",
        free_port(),
    )
    with (
        socket.socket(type=socket.SOCK_DGRAM) as unit,
        started(tmp_path / "run", "run", scenario, "--in-process", "--out", out) as run,
    ):
        unit.bind(("127.0.0.1", 0))
        unit.settimeout(PATIENCE_S)
        keys = (
            f"address=udp://127.0.0.1:{unit.getsockname()[1]}",
            f"listen=udp://127.0.0.1:{ours}",
            "options.step=0.5",
        )
        run.reaches((out / "broker.json").exists)
        with started(tmp_path / "plug", "device", "plug", out, "gauge", *keys) as plug:
            for _ in range(3):
                unit.sendto(unit.recv(100), ("127.0.0.1", ours))
            run.reaches(lambda: (out / "record.jsonl").read_text().count('"direction":"in"') == 3)
            run.process.terminate()
            run.wait(status=None)
            plug.wait()
    frames = record_of(out, "device")
    requests, answers = ([frame for frame in frames if frame["direction"] == way] for way in ("out", "in"))
    for request, answer in zip(requests, answers, strict=False):
        assert (answer["source"], answer["value"]) == ("gauge", request["value"])
        assert (
            answer["time"] > request["time"] and int(bytes.fromhex(answer["bytes"])) == 2 * request["value"]
        )
