"""What a gateway lets through, and what it only counts."""

import json
from functools import reduce
from operator import xor

import pytest

from cotick.errors import InputError
from cotick.gateway.bridge import MAX_BYTES_PER_S, MAX_FRAME_BYTES, Bridge
from cotick.gateway.dialects import Frame
from cotick.gateway.nmea import sentences
from cotick.gateway.wiring import check_devices, dialect_of
from cotick.library.v2x import VehicleState
from cotick.scenario import load_scenario
from cotick.values import plain
from cotick_protocol.codec import pack
from cotick_protocol.devices import DeviceOrder
from tests.real_time.lab import RIG, write_scenario


def device_in(folder, **keys):
    entry = {key: value for key, value in (RIG | keys).items() if value is not None}
    scenario = load_scenario(str(write_scenario(folder, devices={"rig": entry})), ())
    scenario.build(scenario.settings)
    check_devices(scenario.devices.values())
    return scenario.devices["rig"]


class Bench:
    def __init__(self, folder, **keys):
        self.now, self.positions, device = 0.0, [], device_in(folder, **keys)
        self.bridge = Bridge(device, dialect_of(device), lambda: self.now, bool, self.positions.append)

    def hear(self, *payloads, topic="device/out"):
        for payload in payloads:
            self.bridge.receive(Frame(topic, payload))
        report = self.bridge.report(True, "")
        assert pack(report)
        return report


@pytest.mark.parametrize(
    ("dialect", "payloads"),
    [
        ("json", [b"", b"{", b"\xff\xfe\x00", b"NaN", b"1e999", b"9" * 30, b'"\\ud800"', b"[" * 20_000]),
        ("vanetza", [b"[]", b'{"schema": 2}', b'{"fields": 3}', b'{"camParameters": {}}', b'{"\\ud800": 1}']),
    ],
)
def test_a_bad_frame_is_counted_and_gives_no_value(dialect, payloads, tmp_path):
    report = Bench(tmp_path, dialect=dialect).hear(*payloads)
    assert report.bad == len(payloads) and not any(frame.values for frame in report.frames)


def test_each_cause_is_reported_though_they_come_together(tmp_path):
    bench = Bench(tmp_path)
    first, second, third = bench.hear(b"{", b"{", b"NaN"), bench.hear(), bench.hear(b"{")
    assert "not JSON" in first.problem and "not finite" in second.problem == third.problem


def test_a_flood_is_bounded_and_passes(tmp_path):
    bench = Bench(tmp_path, max_rate=50)
    report = bench.hear(*[b"1"] * 1000)
    assert (len(report.frames), report.dropped) == (50, 950) and "max_rate of 50" in report.problem
    bench.now = 0.1
    assert len(bench.hear(*[b"1"] * 1000).frames) == 5
    bench.now = 3600
    assert len(bench.hear(*[b"1"] * 1000).frames) == 50


def test_size_is_bounded_too(tmp_path):
    bench, largest = Bench(tmp_path), b"1".ljust(MAX_FRAME_BYTES)
    assert bench.hear(largest + b" ").dropped == 1
    assert len(bench.hear(*[largest] * 100).frames) == MAX_BYTES_PER_S // MAX_FRAME_BYTES


def test_in_lockstep_the_limit_is_for_each_step_and_an_answer_must_name_one(tmp_path):
    bench = Bench(tmp_path, max_rate=4, lockstep={"period": 1})
    for second in range(3):
        bench.bridge.obey(DeviceOrder(0, 0, step_to_ns=second * 10**9))
        assert bench.hear(b"1", b"2", b"3").dropped == 0
    bench.now = 1
    report = bench.hear(b"done", b'{"time": 9}', b'{"time": NaN}', topic="cotick/step/done")
    assert (report.bad, report.reached_ns) == (3, None)
    assert bench.hear(b'{"time": 2}', topic="cotick/step/done").reached_ns == 2 * 10**9


def test_an_order_that_was_held_up_does_not_set_the_clock_back(tmp_path):
    bench = Bench(tmp_path)
    bench.bridge.obey(DeviceOrder(1000, 1000))
    bench.now = 5
    bench.bridge.obey(DeviceOrder(1001, 1001))
    assert bench.bridge.utc() == 1005


def test_a_value_that_the_dialect_cannot_write_is_counted(tmp_path):
    bench = Bench(tmp_path, dialect="vanetza")
    bench.bridge.obey(DeviceOrder(0, 0, values=(3.0, plain(VehicleState(1, 48.0, 11.0)))))
    report = bench.hear()
    assert report.bad == 1 and json.loads(report.frames[0].payload)["stationId"] == 1


def fields_of(payload):
    for line in payload.decode().removesuffix("\r\n").split("\r\n"):
        body, checksum = line.removeprefix("$").split("*")
        assert int(checksum, 16) == reduce(xor, body.encode()) and len(line) <= 80
        yield body


def test_nmea_gives_place_speed_and_course():
    state = VehicleState(1, -33.5, 151.99999999, 1852 / 360, 359.99, altitude_m=12.0)
    assert list(fields_of(sentences(state, 86_400 + 3723.456))) == [
        "GPRMC,010203.46,A,3330.00000,S,15200.00000,E,10.00,0.0,020170,,,A",
        "GPGGA,010203.46,3330.00000,S,15200.00000,E,1,12,1.0,12.0,M,0.0,M,,",
    ]


def test_nmea_has_no_fix_without_a_position():
    rmc, gga = (body.split(",") for body in fields_of(sentences(VehicleState(1), 0)))
    assert (len(rmc), rmc[2], len(gga), gga[6]) == (13, "V", 15, "0")


def test_nmea_follows_one_station(tmp_path):
    bench = Bench(tmp_path, nmea={"listen": "tcp://127.0.0.1:1", "from": "counter.count", "station_id": 2})
    bench.bridge.obey(DeviceOrder(0, 0, positions=tuple(plain(VehicleState(n, n, 0.0)) for n in (1, 2))))
    [payload] = bench.positions
    assert b",0200.00000,N," in payload and bench.hear().frames[0].topic == "nmea"


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"dialect": "vanetsa"}, "'vanetza'"),
        ({"requried": True}, "'required'"),
        ({"to": "counter.aded"}, "'added'"),
        ({"from": "counter.added"}, "has no output"),
        ({"address": None}, "needs `address`"),
        ({"address": "udp://127.0.0.1:1"}, "works only over mqtt"),
        ({"dialect": "j2735", "address": "udp://127.0.0.1:1"}, "give `listen"),
        ({"max_rate": 0}, "from 1 to"),
        ({"lockstep": {"period": 0}}, "at least 1 ns"),
        ({"twin": {"entity": "counter", "mode": "x"}}, "has no resolutions"),
    ],
)
def test_a_mistake_in_a_device_is_refused_with_its_line(keys, complaint, tmp_path):
    with pytest.raises(InputError, match=rf"lab.yaml:\d+: .*{complaint}"):
        device_in(tmp_path, **keys)
