"""Values survive each dialect in both directions, and no bytes get anything but a FrameError out of one."""

import json
import random
from contextlib import suppress
from dataclasses import replace

import pytest
from paho.mqtt.client import topic_matches_sub

from cotick.gateway.dialects import Frame, FrameError
from cotick.gateway.dialects.registry import find_dialect
from cotick.gateway.dialects.samples import describe
from cotick.library.v2x import Broadcast, Hazard, VehicleState
from cotick.values import plain, value_type
from tests.gateway.dialects.values import (
    MAKERS,
    UTC,
    detailed_vehicle,
    hazard,
    intersection,
    participants,
    person,
    request,
    road_signs,
    signals,
    status,
    vehicle,
)


def dialect(name, **options):
    return find_dialect(name)(**options)


def still_hazard(rng):
    return replace(hazard(rng), speed_mps=None, heading_deg=None)


def bsm(rng):
    state = vehicle(rng)
    return replace(state, station_type=None, yaw_rate_dps=state.yaw_rate_dps or 0.0, reference="centre")


def detailed_bsm(rng):
    state = detailed_vehicle(rng)
    return replace(
        state,
        station_type=rng.choice(("car", "bus", "heavy_truck", "motorcycle")),
        yaw_rate_dps=state.yaw_rate_dps or 0.0,
        reference="centre",
        lights=tuple(light for light in state.lights if light != "reverse"),
    )


def psm(rng):
    state, walked = person(rng), detailed_vehicle(rng)
    state = replace(state, yaw_rate_dps=None if state.acceleration_mps2 is None else 2.5)
    return replace(
        state, latitude=walked.latitude, longitude=walked.longitude, heading_deg=0.0, path=walked.path
    )


def anonymous(make):
    return lambda rng: replace(make(rng), station_id=None)


def rsi(rng):
    event = hazard(rng)
    return Hazard(None, event.latitude, event.longitude, cause=99, event_id=event.event_id, event_type=901)


ETSI = (vehicle, detailed_vehicle, person, hazard, signals, intersection, request, status, road_signs)
VANETZA = tuple(still_hazard if make is hazard else make for make in ETSI)
SAE = (bsm, detailed_bsm, psm, request, *map(anonymous, (signals, intersection, status)))
CASES = {
    "vanetza": (dialect("vanetza"), VANETZA),
    "vanetza flat": (dialect("vanetza", cam="flat", prefix="obu7/"), (vehicle,)),
    "vanetza release 1": (dialect("vanetza", release=1), (detailed_vehicle, person, still_hazard)),
    "etsi-uper": (dialect("etsi-uper"), ETSI),
    "etsi-uper offset": (dialect("etsi-uper", offset=78, btp_header=True, read_topic="rx/#"), (vehicle,)),
    "etsi-uper geonetworking": (dialect("etsi-uper", geonetworking=True), (vehicle, hazard, signals)),
    "j2735 2020": (dialect("j2735", edition=2020, sign=True), (anonymous(signals),)),
    "j2735": (dialect("j2735"), SAE),
    "j2735 offset": (dialect("j2735", offset=30), (bsm,)),
    "cn-rsu": (dialect("cn-rsu", event_types={99: 901}), (participants, rsi)),
    "cn-rsu huawei": (dialect("cn-rsu", platform="huawei", event_types={99: 901}), (participants, rsi)),
}
each_case = pytest.mark.parametrize(("spoken", "makers"), CASES.values(), ids=CASES)


def is_heard(frame, subscriptions):
    return frame.topic is None or sum(topic_matches_sub(wanted, frame.topic) for wanted in subscriptions) == 1


@each_case
def test_the_device_is_told_what_we_meant(spoken, makers):
    rng = random.Random(1)
    for value in (make(rng) for make in makers for _ in range(12)):
        (frame,) = spoken.encode(value, UTC)
        assert is_heard(frame, spoken.device_subscriptions())
        assert frame.topic is None or not is_heard(frame, spoken.subscriptions())
        assert spoken.device_decode(frame, UTC) == [value]


@each_case
def test_we_hear_what_the_device_meant(spoken, makers):
    rng = random.Random(2)
    for value in (make(rng) for make in makers for _ in range(12)):
        (frame,) = spoken.device_encode(value, UTC, own=rng.random() < 0.5)
        assert is_heard(frame, spoken.subscriptions())
        assert spoken.decode(Frame(None, frame.payload), UTC + 0.3) == [value]


@pytest.mark.parametrize("encoding", ["json", "msgpack"])
def test_json_carries_any_value_as_plain_data(encoding):
    spoken, rng = dialect("json", encoding=encoding), random.Random(3)
    values = [(Broadcast, make(rng)) for make in MAKERS]
    values += [(float, float("inf")), (dict[int, tuple[str, bool]], {3: ("é", True)}), (int | None, None)]
    for annotation, value in values:
        (told,), (heard,) = spoken.encode(value, UTC), spoken.device_encode(value, UTC, own=True)
        assert (told.topic, heard.topic) == ("device/in", "device/out")
        for (data,) in (spoken.device_decode(told, UTC), spoken.decode(heard, UTC)):
            assert plain(data) == data
            assert value_type(annotation).load(data) == value


def test_a_value_that_a_dialect_does_not_carry_makes_no_frame():
    rng = random.Random(4)
    for name, value in (("j2735", hazard(rng)), ("cn-rsu", signals(rng)), ("etsi-uper", participants(rng))):
        assert dialect(name).encode(value, UTC) == dialect(name).device_encode(value, UTC, own=False) == []
    assert dialect("etsi-uper").encode(7, UTC) == []


def damaged(payload, rng):
    yield rng.randbytes(rng.randrange(60))
    yield payload[:6] + rng.randbytes(rng.randrange(200))
    flipped = bytearray(payload)
    flipped[rng.randrange(len(payload))] ^= 1 << rng.randrange(8)
    yield bytes(flipped)
    if payload.startswith(b"{"):
        for _ in range(6):
            yield json.dumps(with_one_wrong_part(json.loads(payload), rng)).encode()


def with_one_wrong_part(data, rng):
    if data and isinstance(data, dict | list) and rng.random() < 0.9:
        key = rng.choice(list(data) if isinstance(data, dict) else range(len(data)))
        data[key] = with_one_wrong_part(data[key], rng)
        return data
    return rng.choice((None, "x", -1, 0.5, 1e308, 10**400, float("nan"), True, [], {}, [[]], {"a": 1}))


@each_case
def test_damage_gives_a_frame_error_or_valid_values(spoken, makers):
    rng = random.Random(5)
    for value in (make(rng) for make in makers for _ in range(8)):
        (frame,) = spoken.device_encode(value, UTC, own=False)
        for payload in damaged(frame.payload, rng):
            with suppress(FrameError):
                values = spoken.decode(Frame(frame.topic, payload), UTC)
                json.dumps(describe(values), allow_nan=False)
                assert [value_type(Broadcast).conform(value) for value in values] == values


@each_case
def test_a_frame_cut_short_is_never_read(spoken, makers):
    rng = random.Random(6)
    for make in makers:
        (frame,) = spoken.device_encode(make(rng), UTC, own=False)
        for size in {0, len(frame.payload) - 1, *rng.choices(range(len(frame.payload)), k=8)}:
            with pytest.raises(FrameError):
                spoken.decode(Frame(None, frame.payload[:size]), UTC)


@pytest.mark.parametrize("payload", [b"", b"\xc1", b"\x91" * 5000, b"[" * 100_000, b"{\xff", b"\x81\x80\x01"])
@pytest.mark.parametrize("encoding", ["json", "msgpack"])
def test_json_refuses_what_is_not_one_value(encoding, payload):
    with pytest.raises(FrameError):
        dialect("json", encoding=encoding).decode(Frame(None, payload), UTC)


@pytest.mark.parametrize("name", ["vanetza", "etsi-uper", "j2735", "cn-rsu"])
def test_a_value_that_cannot_be_written_is_a_frame_error(name):
    with pytest.raises(FrameError, match="whole number from 0"):
        dialect(name).encode(VehicleState(2**32), UTC)
    with pytest.raises(FrameError, match="cannot write a VehicleState"):
        dialect(name).encode(VehicleState(1, speed_mps="fast"), UTC)
