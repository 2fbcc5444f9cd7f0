"""Other people's messages, which are kept beside the checkout, decode to the values recorded with them."""

import json
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import pytest

from cotick.gateway.dialects import FrameError
from cotick.gateway.dialects.registry import find_dialect
from cotick.gateway.dialects.samples import read_sample
from cotick.library.v2x import Hazard, Participant, Participants, Passage, RoadFrame, VehicleState

MESSAGES = Path(__file__).resolve().parents[4] / "shared" / "v2x" / "messages"
DIALECTS = {"etsi_uper": "etsi-uper", "j2735_uper": "j2735", "vanetza_nap": "vanetza", "openv2x": "cn-rsu"}
ON_THE_HOUR = 1_790_002_800
STATES = {
    "unavailable": None,
    "stop-And-Remain": "red",
    "pre-Movement": "red_amber",
    "permissive-Movement-Allowed": "permissive_green",
    "protected-Movement-Allowed": "green",
    "permissive-clearance": "permissive_amber",
    "protected-clearance": "amber",
}

pytestmark = pytest.mark.skipif(
    not MESSAGES.is_dir(), reason="the recorded messages are not beside the checkout"
)


def decoded(name, utc=ON_THE_HOUR):
    path = MESSAGES / name
    (value,) = find_dialect(DIALECTS[path.parent.name])().decode(read_sample(path.read_bytes()), utc)
    return value


def core_of(vehicle):
    return replace(vehicle, role=None, lights=None, path=())


def document(name):
    return json.loads((MESSAGES / name).read_text())


def expected_intersection(name):
    expected = document(f"{name}.expected.json")
    (intersection,) = (expected.get("value") or expected.get("spat") or expected["map"])["intersections"]
    value = decoded(f"{name}.hex", ON_THE_HOUR + 36 * 60 + 35)
    assert value.station_id == expected.get("header", {}).get("stationID")
    assert (value.intersection_id, value.region) == (
        intersection["id"]["id"],
        intersection["id"].get("region"),
    )
    assert value.revision == intersection["revision"]
    return value, intersection


def test_the_etsi_cam():
    assert core_of(decoded("etsi_uper/cam.hex")) == VehicleState(
        3725855973, 53.5626518, 9.9761485, 12.77, 199.4, 0.5, 4.2, 1.8, 64.5, "car", 0.08
    )


def test_the_etsi_denm():
    station_id = document("etsi_uper/denm.expected.json")["header"]["stationID"]
    assert decoded("etsi_uper/denm.hex") == Hazard(
        station_id, 53.5506976, 9.9360788, 3, 0, 13, 2360693113, 20, False, 0.1, 0, 0, "car"
    )


@pytest.mark.parametrize("name", ["bsm_1", "bsm_2", "ode_bsm", "ode_bsm_udp_datagram"])
def test_a_bsm(name):
    core = document(f"j2735_uper/{name.removesuffix('_udp_datagram')}.expected.json")["value"]["coreData"]
    assert core_of(decoded(f"j2735_uper/{name}.hex")) == VehicleState(
        int(core["id"], 16),
        core["lat"] / 1e7,
        core["long"] / 1e7,
        core["speed"] / 50,
        core["heading"] / 80,
        core["accelSet"]["long"] / 100,
        core["size"]["length"] / 100,
        core["size"]["width"] / 100,
        core["elev"] / 10,
        yaw_rate_dps=-core["accelSet"]["yaw"] / 100,
        reference="centre",
    )


@pytest.mark.parametrize(
    ("name", "minute"),
    [
        ("etsi_uper/spatem", 22),
        ("j2735_uper/spat_1", 5),
        ("j2735_uper/spat_2", 25),
        ("j2735_uper/ode_spat", 36),
    ],
)
def test_signal_states(name, minute):
    value, expected = expected_intersection(name)
    now_s = minute * 60 + expected.get("timeStamp", 0) / 1000
    for group, state in zip(value.groups, expected["states"], strict=True):
        assert group.group_id == state["signalGroup"]
        for phase, event in zip((group, *group.upcoming), state["state-time-speed"], strict=True):
            assert phase.state == STATES[event["eventState"]]
            marks = map(event["timing"].get, ("minEndTime", "likelyTime", "maxEndTime"))
            ends = [None if mark is None or mark >= 36_000 else mark / 10 - now_s for mark in marks]
            assert [phase.min_end_s, phase.likely_end_s, phase.max_end_s] == pytest.approx(ends)


@pytest.mark.parametrize("name", ["etsi_uper/mapem", *(f"j2735_uper/map_{n}" for n in (1, 2, 3, 4))])
def test_a_map(name):
    value, expected = expected_intersection(name)
    reference = expected["refPoint"]
    assert (value.latitude, value.longitude) == (reference["lat"] / 1e7, reference["long"] / 1e7)
    assert value.lane_width_m == expected["laneWidth"] / 100
    plane = RoadFrame(value.latitude, value.longitude, 90)
    for lane, tree in zip(value.lanes, expected["laneSet"], strict=True):
        assert lane.lane_id == tree["laneID"]
        assert 0x80 * lane.ingress + 0x40 * lane.egress == int(tree["laneAttributes"]["directionalUse"], 16)
        assert next(iter(tree["laneAttributes"]["laneType"])).startswith(lane.use)
        links = [
            (link["connectingLane"]["lane"], link.get("signalGroup")) for link in tree.get("connectsTo", ())
        ]
        assert [(link.to_lane, link.signal_group) for link in lane.connections] == links
        deltas = [delta for node in tree["nodeList"]["nodes"] for delta in node["delta"].values()]
        if "lat" in deltas[0]:
            places = [complex(*plane.to_road(delta["lat"] / 1e7, delta["lon"] / 1e7)[:2]) for delta in deltas]
        else:
            places = list(accumulate(complex(delta["x"], delta["y"]) / 100 for delta in deltas))
        assert [complex(*node) for node in lane.nodes] == pytest.approx(places, abs=0.0071)


def test_one_map_in_offsets_and_in_positions():
    offsets, positions = (
        [complex(*node) for lane in decoded(f"j2735_uper/map_{n}.hex").lanes for node in lane.nodes]
        for n in (3, 4)
    )
    assert positions == pytest.approx(offsets, abs=0.015)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "in_cam",
            (None, 40.62834930419922, -8.654390335083008, 8.7, 153, -0.4, None, None, None, "car", 11),
        ),
        ("out_cam", (175, None, None, None, None, None, None, None, None, "cyclist", None)),
        ("legacy_flat_in_cam", (1, 40, -8, None, None, 0, 10, 3, None, "roadside_unit", 0)),
        ("legacy_out_cam_full", (148, 0, 0, 0, 0, 0, 1, 0.3, 0, "bus", 0)),
    ],
)
def test_a_vanetza_cam(name, expected):
    assert core_of(decoded(f"vanetza_nap/{name}.json")) == VehicleState(*expected)


@pytest.mark.parametrize(("direction", "station_id"), [("in", None), ("out", 175)])
def test_the_other_vanetza_messages(direction, station_id):
    hazard, signals, layout = (
        decoded(f"vanetza_nap/{direction}_{kind}.json", ON_THE_HOUR + 2830)
        for kind in ("denm", "spatem", "mapem")
    )
    assert hazard.station_id == signals.station_id == layout.station_id == station_id
    assert (hazard.latitude, hazard.longitude) == pytest.approx((40.6377992, -8.6523533), abs=1e-7)
    assert (hazard.cause, hazard.origin_id, hazard.valid_s) == (14, 1798587532, 0)
    ends = [(group.state, group.min_end_s) for group in signals.groups]
    assert ends == [("red", 7.2)] * 2 + [("red", 4.2)] * 3
    assert (layout.intersection_id, layout.latitude, layout.longitude) == (25, 40.63693, -8.65324)
    assert (len(layout.lanes), layout.lanes[0].lane_id, layout.lanes[0].egress) == (14, 2, True)
    assert (layout.lanes[0].connections[0].to_lane, layout.lanes[0].nodes[0]) == (10, (-8.47, 12.65))


def paths(data, path=()):
    if isinstance(data, list):
        return {found for item in data for found in paths(item, path)}
    if isinstance(data, dict):
        return {found for key, item in data.items() for found in paths(item, (*path, key))}
    return {"/".join(path)}


@pytest.mark.parametrize(
    ("name", "options", "ours_alone", "theirs_alone"),
    [
        ("in_cam", {}, (), ("accelerationControl", "steeringWheel")),
        ("in_denm", {}, (), ()),
        ("in_spatem", {}, ("moy", "timeStamp"), ()),
        ("in_mapem", {}, ("node-XY",), ("node-LatLon",)),
        ("legacy_flat_in_cam", {"cam": "flat"}, ("specialVehicle",), ("specialVehicle",)),
    ],
)
def test_vanetza_is_sent_the_keys_of_its_own_examples(name, options, ours_alone, theirs_alone):
    (frame,) = find_dialect("vanetza")(**options).encode(decoded(f"vanetza_nap/{name}.json", 2830), 2830)
    ours, theirs = paths(json.loads(frame.payload)), paths(document(f"vanetza_nap/{name}.json"))
    assert [path for path in ours - theirs if not any(part in path for part in ours_alone)] == []
    assert [path for path in theirs - ours if not any(part in path for part in theirs_alone)] == []


def test_the_openv2x_messages():
    car = Participant(
        6, 31.935221261941393, 118.82304885831456, 7.8783015905704525, 264.3102381554889, 5, 1.8, 1.5, "motor"
    )
    assert decoded("openv2x/rsm_up_dawnline.json") == Participants(
        None, (car,), 31.934846637757847, 118.8213963998263
    )
    assert decoded("openv2x/rsi_up_dawnline.json") == Hazard(
        None, 31.9353853, 118.8218217, cause=1, event_id=1, event_type=707
    )


@pytest.mark.parametrize(("name", "sign", "role"), [("bsm_2", -1, None), ("ode_bsm", 1, "default")])
def test_a_path_history_lies_behind_whichever_way_its_offsets_count(name, sign, role):
    value, expected = decoded(f"j2735_uper/{name}.hex"), document(f"j2735_uper/{name}.expected.json")["value"]
    crumbs = expected["partII"][0]["partII-Value"]["pathHistory"]["crumbData"]
    assert [(round((point.latitude - value.latitude) * 1e7), point.age_s) for point in value.path] == [
        (sign * crumb["latOffset"], crumb["timeOffset"] / 100) for crumb in crumbs
    ]
    assert value.role == role


def test_the_srem():
    value = decoded("etsi_uper/srem.hex")
    assert (value.station_id, value.intersection_id, value.passage) == (2789528031, 123, Passage(lane=1))
    assert (value.eta_s, value.latitude, value.heading_deg, value.role) == (57, 53.6037063, 263, "default")


def test_the_ivim():
    [sign] = decoded("etsi_uper/ivim.hex").signs
    assert (sign.category, sign.code, len(sign.zones[0])) == ("warning", 378, 3)
    assert sign.detection_zones == (((53.5413178, 9.9856636), (53.5413773, 9.986778)),)


def test_another_kind_is_refused():
    with pytest.raises(FrameError, match="is not supported"):
        decoded("openv2x/vir_up.json")
