"""The corners of each dialect: limits, clocks, framing, options, and what is refused."""

import json
import random
from dataclasses import replace
from importlib import import_module
from math import inf, nan

import pytest

from cotick.gateway.dialects import Frame, FrameError
from cotick.gateway.dialects.asn1 import from_uper, to_uper
from cotick.gateway.dialects.registry import find_dialect
from cotick.library.v2x import (
    Cause,
    Hazard,
    IntersectionMap,
    Lane,
    Participant,
    Participants,
    RoadFrame,
    SignalGroup,
    SignalStates,
    VehicleState,
)
from tests.gateway.dialects.values import UTC, detailed_vehicle, perceived, person, vehicle

Vanetza, EtsiUper, J2735, CnRsu = map(find_dialect, ("vanetza", "etsi-uper", "j2735", "cn-rsu"))
ON_THE_HOUR = 1_790_002_800
CAR = VehicleState(7, 50.0, 8.0, 10.0, 90.0, length_m=4.0)


def through(dialect, value, utc=UTC):
    (frame,) = dialect.encode(value, utc)
    (received,) = dialect.device_decode(frame, utc)
    return received


def read(dialect, message, utc=UTC):
    return dialect.decode(
        Frame(None, message if isinstance(message, bytes) else json.dumps(message).encode()), utc
    )


def sent(dialect, value):
    return json.loads(dialect.encode(value, UTC)[0].payload)


def heard(dialect, value):
    return dialect.device_encode(value, UTC, own=False)[0].payload


@pytest.mark.parametrize(
    ("dialect", "reference"), [(Vanetza(), "centre"), (EtsiUper(), "centre"), (J2735(), "front")], ids=repr
)
@pytest.mark.parametrize(
    ("field", "given"), [("heading_deg", nan), ("length_m", nan), ("latitude", 91), ("latitude", nan)]
)
def test_an_invalid_field_is_sent_as_unavailable_if_the_reference_point_differs(
    dialect, reference, field, given
):
    received = through(dialect, replace(CAR, reference=reference, **{field: given}))
    assert getattr(received, field) is None
    assert (received.longitude, received.speed_mps) == (CAR.longitude, CAR.speed_mps)


@pytest.mark.parametrize("dialect", [Vanetza(), Vanetza(cam="flat"), EtsiUper(), J2735()], ids=repr)
@pytest.mark.parametrize(
    ("field", "given", "etsi", "sae"),
    [
        ("speed_mps", 500, 163.82, 163.8),
        ("speed_mps", inf, 163.82, 163.8),
        ("speed_mps", -1, 0, 0),
        ("speed_mps", nan, None, None),
        ("heading_deg", -90, 270, 270),
        ("heading_deg", 359.999, 0, 0),
        ("heading_deg", inf, None, None),
        ("acceleration_mps2", 16.1, 16, 16.1),
        ("acceleration_mps2", -99, -16, -20),
        ("length_m", 200, None, 40.95),
        ("length_m", 0, 0.1, 0.01),
        ("width_m", 6.2, None, 6.2),
        ("altitude_m", 1e5, 8000, 6143.9),
        ("latitude", 91, None, None),
        ("longitude", -181, None, None),
    ],
)
def test_a_quantity_out_of_range_is_never_wrapped(dialect, field, given, etsi, sae):
    received = through(dialect, VehicleState(1, **{field: given}))
    assert getattr(received, field) == (sae if dialect.name == "j2735" else etsi)


def test_our_cams_are_the_bytes_that_pycrate_would_write():
    rng = random.Random(1)
    for make in [vehicle, detailed_vehicle] * 20:
        payload = EtsiUper().encode(make(rng), UTC)[0].payload
        assert to_uper("CAM", from_uper("CAM", payload)) == payload


def test_each_standard_is_sent_its_own_reference_point():
    road = RoadFrame(50, 8, 90)
    centre, front = through(J2735(), CAR), through(EtsiUper(), replace(CAR, reference="centre"))
    assert road.to_road(centre.latitude, centre.longitude).along_m == pytest.approx(-2, abs=0.01)
    assert road.to_road(front.latitude, front.longitude).along_m == pytest.approx(2, abs=0.01)


def spatem(mark, **clock):
    state = {"signalGroup": 1, "state-time-speed": [{"eventState": 6, "timing": {"minEndTime": mark}}]}
    return {"intersections": [{"id": {"id": 1}, "revision": 0, "states": [state], **clock}]}


@pytest.mark.parametrize(
    ("message", "second", "remaining_s"),
    [
        (spatem(50), -2, 7),
        (spatem(35_990), 1, -2),
        (spatem(36_000), 0, None),
        (spatem(36_001), 0, None),
        (spatem(700, moy=61, timeStamp=4000), 1234, 6),
        (spatem(700, timeStamp=59_000), 61, 11),
        (spatem(700, moy=527_040, timeStamp=65_535), 61, 9),
        (spatem(700, moy=61), 65, 5),
    ],
)
def test_a_mark_counts_from_the_moment_of_its_message(message, second, remaining_s):
    (signals,) = read(Vanetza(), message, ON_THE_HOUR + second)
    assert signals.group(1).min_end_s == remaining_s


def test_an_end_is_sent_across_the_hour_and_never_into_the_wrong_one():
    group = SignalGroup(1, "red", min_end_s=-4, likely_end_s=30, max_end_s=3700)
    received = through(EtsiUper(), SignalStates(1, 1, (group,)), ON_THE_HOUR - 10)
    assert received.groups == (SignalGroup(1, "red", 0, 30, None),)


@pytest.mark.parametrize("dialect", [Vanetza(), EtsiUper(), J2735()], ids=repr)
def test_a_lane_may_be_longer_than_the_longest_step(dialect):
    nodes = ((-5.0, 1.0), (-900.0, 400.0), (-910.0, 400.0))
    (lane,) = through(dialect, IntersectionMap(1, 1, 50.0, 8.0, (Lane(1, nodes),))).lanes
    assert sum(lane.nodes, ()) == pytest.approx(sum(nodes, ()), abs=0.011)


def test_a_computed_lane_is_its_reference_lane_moved():
    nodes = ((0.0, 1.0), (9.0, 1.0))
    mapem = sent(Vanetza(), IntersectionMap(1, 1, 50.0, 8.0, tuple(Lane(n, nodes) for n in (1, 2, 3))))
    moved = {"referenceLaneId": 3, "offsetXaxis": {"small": 0}, "offsetYaxis": {"large": 350}}
    lanes = mapem["intersections"][0]["laneSet"]
    lanes[0]["nodeList"], lanes[1]["nodeList"] = {"computed": moved}, {"computed": moved | {"rotateXY": 80}}
    assert [lane.nodes for lane in read(Vanetza(), mapem)[0].lanes] == [((0, 4.5), (9, 4.5)), (), nodes]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (SignalStates(1, 1, ()), "1 to 255 signal groups"),
        (SignalStates(1, 70_000, (SignalGroup(1, "red"),)), "intersection_id is 70000"),
        (IntersectionMap(1, 1, 50.0, 8.0, ()), "1 to 255 lanes"),
        (IntersectionMap(1, 1, 50.0, 8.0, (Lane(4, ((0, 0),)),)), "lane 4 has 1 nodes"),
        (IntersectionMap(1, 1, None, None, (Lane(4, ((0, 0), (400, 0))),)), "needs a position"),
        (VehicleState(2**31), "from 0 to 2147483647"),
        (Hazard(1, cause=77), "cause 77 has no known name"),
    ],
)
def test_what_cannot_be_written_is_named(value, cause):
    with pytest.raises(FrameError, match=cause):
        Vanetza().encode(value, UTC)


@pytest.mark.parametrize("dialect", [Vanetza(), EtsiUper()], ids=repr)
def test_a_hazard_can_be_ended(dialect):
    received = through(dialect, Hazard(9, 50.0, 8.0, Cause.ACCIDENT, event_id=3, ended=True))
    assert (received.ended, received.origin_id, received.event_id) == (True, 9, 3)


def test_vanetza_is_sent_its_own_spelling():
    denm = sent(Vanetza(), Hazard(9, cause=Cause.DANGEROUS_SITUATION, sub_cause=1))
    assert denm["situation"]["eventType"] == {"ccAndScc": {"dangerousSituation99": 1}}
    assert denm["management"]["referenceTime"] == UTC - 1_072_915_200 + 5
    flat = sent(Vanetza(cam="flat"), VehicleState(7, 50.0, width_m=9.0))
    assert [flat[key] for key in ("stationID", "latitude", "speed", "width")] == [7, 50, 16_383, 61]


def test_vanetza_topics():
    assert Vanetza(prefix="p10").encode(CAR, UTC)[0].topic == "p10/vanetza/in/cam"
    assert Vanetza(release=1).encode(CAR, UTC)[0].topic == "vanetza/in/cam_full"
    topics = [Vanetza().device_encode(CAR, UTC, own)[0].topic for own in (True, False)]
    assert topics == ["vanetza/own/cam", "vanetza/out/cam"]


def test_a_btp_header_names_the_port():
    assert EtsiUper(btp_header=True).encode(CAR, UTC)[0].payload[:6].hex() == "07d100000202"


def signed(data):
    length = bytes([len(data)]) if len(data) < 128 else b"\x82" + len(data).to_bytes(2)
    return b"\x03\x81\x00\x40\x03\x80" + length + data + random.Random(1).randbytes(90)


def test_no_wrapper_needs_an_offset():
    car = detailed_vehicle(random.Random(4))
    bare, packet = heard(EtsiUper(), car), heard(EtsiUper(geonetworking=True), car)
    by_hops = packet[:5] + b"\x51" + packet[6:]
    to_one = packet[:5] + b"\x20" + packet[6:12] + bytes(20) + packet[12:]
    ethernet = b"\xff" * 6 + bytes(6) + b"\x89\x47" + packet + bytes(4)
    secured = b"\x12" + packet[1:4] + signed(packet[4:])
    for wrapped in packet, packet[40:], by_hops, to_one, ethernet, secured, secured[4:], signed(bare):
        assert read(EtsiUper(), wrapped) == [car]
    assert read(EtsiUper(), packet[:5] + b"\x10" + packet[6:36]) == []  # a beacon


@pytest.mark.parametrize("header", [b"", bytes.fromhex("03002081bc")])
def test_a_signed_j2735_frame_is_read_unchecked(header):
    assert read(J2735(), header + signed(heard(J2735(), CAR))) == read(J2735(), heard(J2735(), CAR))


def test_a_j2735_unit_can_be_asked_to_sign():
    assert b"\nSignature=True\n" in J2735(sign=True).encode(CAR, UTC)[0].payload


@pytest.mark.parametrize(("edition", "unknown"), [(2016, 36_001), (2020, 36_111), (2024, 36_111)])
def test_each_edition_has_its_own_unknown_time(edition, unknown):
    value = SignalStates(None, 1, (SignalGroup(1, "red", None, None, 20.0),))
    payload = heard(J2735(edition=edition), value)
    [group] = from_uper("SPAT", payload[3:])["intersections"][0]["states"]
    assert group["state-time-speed"][0]["timing"]["minEndTime"] == unknown
    assert read(J2735(), payload) == [value]


@pytest.mark.parametrize("dialect", [Vanetza(), EtsiUper(), J2735()], ids=repr)
def test_a_spat_has_any_number_of_groups(dialect):
    groups = tuple(SignalGroup(number, "green", 5.0) for number in range(1, 256))
    assert through(dialect, SignalStates(1, 1, groups)).groups == groups


def test_the_first_editions_vam_is_read_as_pycrate_writes_it():
    walker = person(random.Random(2))
    cam = from_uper("CAM", heard(EtsiUper(), VehicleState(**vars(walker) | {"reference": "front"})))["cam"]
    _, motion = cam["camParameters"]["highFrequencyContainer"]
    parameters = {
        "basicContainer": cam["camParameters"]["basicContainer"],
        "vruHighFrequencyContainer": {
            key: motion[key] for key in ("heading", "speed", "longitudinalAcceleration")
        },
    }
    header = {"protocolVersion": 1, "messageID": 14, "stationID": walker.station_id}
    codec = import_module("pycrate_asn1dir.ITS_VAM_3").VAM_PDU_Descriptions.VAM
    vam = codec.to_uper({"header": header, "vam": {"generationDeltaTime": 0, "vamParameters": parameters}})
    assert read(EtsiUper(), vam) == [walker]


@pytest.mark.parametrize("form", ["bare", "named"])
def test_a_cpm_carries_participants_to_the_centimetre(form):
    rng = random.Random(3)
    for value in (perceived(rng) for _ in range(20)):
        received = through(Vanetza(cpm=form), value)
        assert replace(received, participants=()) == replace(value, participants=())
        for one, meant in zip(received.participants, value.participants, strict=True):
            assert vars(one) == pytest.approx(vars(meant), abs=3e-7)


def test_a_cpms_axes_are_east_and_north():
    def component(value):
        return {"value": value, "confidence": 1}

    cpm = sent(Vanetza(), Participants(9, (), 50.0, 8.0))
    cpm["cpmContainers"][1]["containerData"]["perceivedObjects"] = [
        {
            "objectId": 4,
            "position": {"xCoordinate": component(30), "yCoordinate": component(-40)},
            "velocity": {"cartesianVelocity": {"xVelocity": component(-3), "yVelocity": component(0)}},
            "classification": [
                {"objectClass": {"vehicleSubClass": 5}, "confidence": 101},
                {"objectClass": {"vruSubClass": {"pedestrian": 1}}, "confidence": 60},
            ],
        }
    ]
    [seen] = read(Vanetza(), cpm)[0].participants
    assert RoadFrame(50, 8, 90).to_road(seen.latitude, seen.longitude)[:2] == pytest.approx(
        (30, -40), abs=0.01
    )
    assert (seen.speed_mps, seen.heading_deg, seen.participant_type) == (3, 270, "pedestrian")


def test_an_immediate_forward_request():
    (frame,) = J2735(channel=172).encode(SignalStates(1, 1, (SignalGroup(1, "red"),)), UTC)
    head, payload = frame.payload.decode().split("Payload=")
    assert head.replace("\n", " ") == (
        "Version=0.7 Type=SPAT PSID=0x8002 Priority=7 TxMode=CONT TxChannel=172 TxInterval=0 "
        "DeliveryStart= DeliveryStop= Signature=False Encryption=False "
    )
    assert payload.startswith("0013") and payload.endswith("\n")


def test_a_j2735_frame_is_found_behind_a_header_that_looks_like_one():
    assert read(J2735(), b"\x00\x1f\x01\x00\x14\x05" + heard(J2735(), CAR))[0].station_id == 7


@pytest.mark.parametrize(
    ("dialect", "message", "cause"),
    [
        (EtsiUper(), b"\x02\x0d" + bytes(20), "RTCMEM is not supported"),
        (EtsiUper(), b"\x01\x02" + bytes(60), "protocol version is 1"),
        (EtsiUper(), b"\x12\x00\x05\x01\x03\x82" + bytes(60), "encrypted"),
        (EtsiUper(), b"\x12\x00\x05\x01\x02\x00" + bytes(60), "not IEEE 1609.2's version 3"),
        (EtsiUper(), heard(EtsiUper(offset=78), CAR), "try offset: 78"),
        (J2735(), b"\x00\x1f\x02ab", "TIM is not supported"),
        (J2735(), b"\x03\x82" + bytes(64), "encrypted"),
        (J2735(), b"ab" + heard(J2735(), CAR) + b"cd", "set offset"),
        (J2735(), b"\x00\x14\x02ab", "BSM of 2 bytes is cut short"),
        (J2735(), b"Version=0.7\nPayload=zz\n", "Payload=<hex>"),
        (Vanetza(), {"fields": {"header": {}, "mcm": {}}}, "'mcm'.* not supported"),
        (Vanetza(), {"latitude": 500_000_000, "longitude": 8}, "latitude 5e\\+08 is out of its range"),
        (Vanetza(), {"camParameters": {}}, "'basicContainer' is missing"),
        (Vanetza(), {"msgIssueRevision": 1, "roadSegments": []}, "not supported"),
        (CnRsu(), {"intersections": []}, "not SPAT, MAP"),
        (CnRsu(), b"\x10\x00", "not JSON"),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_a_frame_that_cannot_be_read_says_why(dialect, message, cause):
    with pytest.raises(FrameError, match=cause):
        read(dialect, message)


def test_an_rsm_is_read_with_and_without_its_wrapper():
    seen = {"ptcType": "3", "ptcId": 5, "pos": {"lat": 399_000_000, "lon": 1_164_000_000}, "speed": 75}
    seen |= {"heading": 28_800, "size": {"width": 60, "length": 50, "height": 34}}
    body = {"rsms": [{"refPos": {"lat": 399_000_100, "lon": 1_164_000_100}, "participants": [seen]}]}
    walker = Participant(5, 39.9, 116.4, 1.5, None, 0.5, 0.6, 1.7, "pedestrian")
    expected = [Participants(None, (walker,), 39.90001, 116.40001)]
    assert read(CnRsu(), body) == read(CnRsu(), {"content": body}) == expected


@pytest.mark.parametrize(
    "body", [{"rsms": [{"participants": []}]}, [{"dev_pos": {"lat": 39.9, "lon": 116.4}, "content": []}]]
)
def test_a_unit_id_tells_two_units_rsms_apart(body):
    assert [read(CnRsu(unit_id=unit_id), body)[0].station_id for unit_id in (None, 7)] == [None, 7]


def test_a_participant_is_read_however_it_is_spelled():
    (rsm,) = read(CnRsu(), {"rsms": [{"participants": [{"ptcType": "Non_Motor ", "ptcId": 5.0}]}]})
    assert rsm.participants == (Participant(5, participant_type="non_motor"),)


def test_an_on_board_units_bsm():
    bsm = {"vehicle_id": "0042", "pos": {"lat": 39.9, "lon": 116.4}, "speed": 500, "heading": 7200}
    expected = VehicleState(42, 39.9, 116.4, 10, 90, reference="centre")
    assert read(CnRsu(), bsm) == read(CnRsu(), heard(CnRsu(), expected)) == [expected]
    assert read(CnRsu(bsm_speed_step_mps=0.01), bsm)[0].speed_mps == 5
    assert read(CnRsu(), bsm | {"vehicle_id": "abc"})[0].station_id == 0x352441C2


def test_a_vehicle_goes_down_as_a_participant():
    (frame,) = CnRsu(esn="R1", rsm_down="V2X.RSU.{esn}.RSM.DOWN").encode(CAR, UTC)
    (seen,) = CnRsu().device_decode(frame, UTC)[0].participants
    assert (frame.topic, seen.participant_id, seen.speed_mps) == ("V2X.RSU.R1.RSM.DOWN", 7, 10)


def test_an_rsi_event_type_is_never_guessed():
    content = json.loads(sent(CnRsu(), Hazard(1, 39.9, 116.4, Cause.TRAFFIC_CONDITION))["content"])
    (event,) = content["rsiDatas"][0]["rtes"]
    assert (event["eventType"], event["eventPosition"]) == (707, {"lat": 39.9, "lon": 116.4})
    with pytest.raises(FrameError, match=r"event_types, as \{99: CODE\}"):
        CnRsu().encode(Hazard(1, cause=Cause.DANGEROUS_SITUATION), UTC)
    (unknown,) = read(CnRsu(), {"rsiDatas": [{"alertID": "2", "eventType": 904}, {"rtss": [{}]}]})
    assert (unknown.cause, unknown.event_type, unknown.event_id) == (None, 904, 2)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("etsi-uper", {"offset": -1}, "counts bytes"),
        ("etsi-uper", {"read_topic": "rx/{type}"}, "{kind} in braces"),
        ("json", {"write_topic": "rig/#"}, "cannot have"),
        ("json", {"read_topic": "rig/#/x"}, "# the last"),
        ("json", {"read_topic": ""}, "empty"),
        ("j2735", {"priority": 8}, "0 to 7"),
        ("j2735", {"offset": -1}, "negative"),
        ("cn-rsu", {"rsm_up": "{sn}/up"}, "{esn} in braces"),
        ("cn-rsu", {"bsm_speed_step_mps": 0}, "above 0"),
    ],
)
def test_a_wrong_option_is_refused(name, options, cause):
    with pytest.raises(ValueError, match=cause):
        find_dialect(name)(**options)
