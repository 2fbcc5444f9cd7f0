"""Wireshark, which shares no code with us, reads our ETSI messages as we meant them."""

import random
import struct
import subprocess
from dataclasses import replace
from itertools import pairwise
from typing import get_args
from xml.etree import ElementTree

import pytest

from cotick.gateway.dialects.registry import find_dialect
from cotick.library.v2x import (
    Hazard,
    IntersectionMap,
    Lane,
    PriorityRequest,
    PriorityStatus,
    RoadSigns,
    Role,
    SignalState,
    SignalStates,
    VehicleState,
)
from tests.gateway.dialects.values import (
    UTC,
    detailed_vehicle,
    hazard,
    intersection,
    request,
    road_signs,
    signals,
    status,
    vehicle,
)
from tests.system import require

ITS_MS = 717_084_805_500
MINUTE_OF_YEAR, MS_OF_MINUTE, TENTH_OF_HOUR = 379_573, 20_500, 8005
STATION_TYPES = "pedestrian cyclist moped motorcycle car bus light_truck heavy_truck trailer special tram"
STATION_CODES = {None: 0, "roadside_unit": 15} | {name: n for n, name in enumerate(STATION_TYPES.split(), 1)}
LANE_USES = ["vehicle", "crosswalk", "bike", "sidewalk", "median", "striping", "tracked", "parking"]


def dissect(payloads):
    """For each message, the values of its fields by their last names, from one run of tshark."""
    capture = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65_535, 147) + b"".join(
        struct.pack("<IIII", 0, 0, len(payload), len(payload)) + payload for payload in payloads
    )
    as_its = 'uat:user_dlts:"User 0 (DLT=147)","its","0","","0",""'
    command = [require("tshark"), "-n", "-r", "-", "-o", as_its, "-T", "pdml"]
    report = subprocess.run(command, input=capture, capture_output=True, check=True).stdout
    assert b"_ws.malformed" not in report and b"_ws.expert" not in report
    for packet in ElementTree.fromstring(report).iter("packet"):
        fields = {}
        for field in packet.find("proto[@name='its']").iter("field"):
            fields.setdefault(field.get("name").rpartition(".")[2], []).append(field.get("show"))
        yield fields


def steps(value, per_unit, unavailable):
    return [unavailable if value is None else round(value * per_unit)]


def given(*values, scale=1):
    return [round(value * scale) for value in values if value is not None]


def motion(value):
    return {
        "stationType": [STATION_CODES[value.station_type]],
        "latitude": steps(value.latitude, 1e7, 900_000_001),
        "longitude": steps(value.longitude, 1e7, 1_800_000_001),
        "altitudeValue": steps(value.altitude_m, 100, 800_001),
        "speedValue": [] if getattr(value, "ended", False) else steps(value.speed_mps, 100, 16_383),
        "headingValue": [] if getattr(value, "ended", False) else steps(value.heading_deg, 10, 3601),
    }


def cam(value):
    return motion(value) | {
        "messageID": [2],
        "generationDeltaTime": [ITS_MS % 65_536],
        "longitudinalAccelerationValue": steps(value.acceleration_mps2, 10, 161),
        "vehicleLengthValue": steps(value.length_m, 10, 1023),
        "vehicleWidth": steps(value.width_m, 10, 62),
        "yawRateValue": steps(value.yaw_rate_dps, 100, 32_767),
        "curvatureValue": [1023],
        "speedConfidence": [127],
        "vehicleRole": [get_args(Role).index(value.role)] if value.role else [],
        "leftTurnSignalOn": ["left" in value.lights] if value.role else [],
        "deltaLatitude": [
            round((then.latitude - later.latitude) * 1e7) for later, then in pairwise((value, *value.path))
        ],
        "pathDeltaTime": [17, *[125] * 22][: len(value.path)],
    }


def denm(value):
    return motion(value) | {
        "messageID": [1],
        "originatingStationID": [value.origin_id],
        "sequenceNumber": [value.event_id],
        "referenceTime": [ITS_MS],
        "validityDuration": [] if value.valid_s == 600 else [value.valid_s],
        "termination": [0] if value.ended else [],
        "causeCode": [] if value.ended else [value.cause],
    }


def spatem(value):
    phases = [phase for group in value.groups for phase in (group, *group.upcoming)]
    timed = [phase for phase in phases if given(phase.min_end_s, phase.likely_end_s, phase.max_end_s)]

    def marks(ends):
        return [36_001 if end is None else (TENTH_OF_HOUR + round(end * 10)) % 36_000 for end in ends]

    return {
        "messageID": [4],
        "id": [value.intersection_id],
        "region": given(value.region),
        "moy": [MINUTE_OF_YEAR],
        "timeStamp": [MS_OF_MINUTE],
        "signalGroup": [group.group_id for group in value.groups],
        "eventState": [(None, *get_args(SignalState)).index(phase.state) for phase in phases],
        "minEndTime": marks(phase.min_end_s for phase in timed),
        "likelyTime": marks(phase.likely_end_s for phase in timed if phase.likely_end_s is not None),
        "maxEndTime": marks(phase.max_end_s for phase in timed if phase.max_end_s is not None),
    }


def mapem(value):
    hops = [hop for lane in value.lanes for hop in pairwise(((0, 0), *lane.nodes))]
    links = [link for lane in value.lanes for link in lane.connections]
    return {
        "messageID": [5],
        "id": [value.intersection_id],
        "revision": [value.revision],
        "lat": given(value.latitude, scale=1e7),
        "long": given(value.longitude, scale=1e7),
        "laneWidth": given(value.lane_width_m, scale=100),
        "laneID": [lane.lane_id for lane in value.lanes],
        "laneType": [LANE_USES.index(lane.use) for lane in value.lanes],
        "ingressPath": [lane.ingress for lane in value.lanes],
        "egressPath": [lane.egress for lane in value.lanes],
        "x": [round((end[0] - start[0]) * 100) for start, end in hops],
        "y": [round((end[1] - start[1]) * 100) for start, end in hops],
        "lane": [link.to_lane for link in links],
        "signalGroup": given(*(link.signal_group for link in links)),
        "connectionID": given(*(link.connection_id for link in links)),
        "ingressApproach": given(*(lane.ingress_approach for lane in value.lanes)),
        "NodeAttributeXY": [1 for lane in value.lanes if lane.stop_line],
        "speed": given(value.speed_limit_mps, *(lane.speed_limit_mps for lane in value.lanes), scale=50),
        "maneuverLeftAllowed": [
            "left" in one.manoeuvres
            for lane in value.lanes
            for one in (lane, *lane.connections)
            if one.manoeuvres
        ],
    }


def arrival(value):
    minutes, ms = divmod(MS_OF_MINUTE + round((value.eta_s or 0) * 1000), 60_000)
    has_eta = value.eta_s is not None
    return {
        "minute": [MINUTE_OF_YEAR + minutes] * has_eta,
        "second": [MS_OF_MINUTE, *[ms] * has_eta],
        "duration": given(value.duration_s, scale=1000),
        "lane": given(value.passage.lane, value.passage.to_lane),
    }


def srem(value):
    return arrival(value) | {
        "messageID": [9],
        "stationID": [value.station_id] * 2,
        "requestType": [1 + ("request", "update", "cancel").index(value.action)],
        "lat": given(value.latitude, scale=1e7),
        "transitSchedule": given(value.ahead_of_schedule_s, scale=0.1),
    }


def ssem(value):
    return arrival(value) | {"messageID": [10], "stationID": [value.station_id, value.requester_id]}


def ivim(value):
    return {
        "messageID": [6],
        "iviIdentificationNumber": [value.message_id],
        "nature": [sign.code // 100 for sign in value.signs],
        "serialNumber": [sign.code % 100 for sign in value.signs],
        "speedLimitMax": given(*(sign.speed_limit_mps for sign in value.signs), scale=3.6),
    }


MEANT = {VehicleState: cam, Hazard: denm, SignalStates: spatem, IntersectionMap: mapem}
MEANT |= {PriorityRequest: srem, PriorityStatus: ssem, RoadSigns: ivim}


def numbers(shown):
    """Later releases of tshark print a bit as a word."""
    return [int({"True": "1", "False": "0"}.get(text, text)) for text in shown]


def test_tshark_decodes_every_kind_to_the_values_we_meant():
    rng = random.Random(1)
    makers = vehicle, detailed_vehicle, hazard, signals, intersection, request, status, road_signs
    values = [make(rng) for make in makers for _ in range(12)]
    values += [VehicleState(2**32 - 1), replace(hazard(rng), ended=True)]
    long_lane = IntersectionMap(1, 1, 0.0, 0.0, (Lane(1, ((1.0, 0.0), (1113.19, 0.0))),))
    dialect = find_dialect("etsi-uper")()
    *dissected, far = dissect([dialect.encode(value, UTC)[0].payload for value in (*values, long_lane)])
    for value, fields in zip(values, dissected, strict=True):
        meant = {"protocolVersion": [2], "stationID": [value.station_id]} | MEANT[type(value)](value)
        assert {name: numbers(fields.get(name, ())) for name in meant} == meant
        if isinstance(value, Hazard) and not value.ended:
            (sub_cause,) = (shown for name, shown in fields.items() if name.lower().endswith("subcausecode"))
            assert numbers(sub_cause) == [value.sub_cause]
    assert numbers(far["lon"]) == pytest.approx([100_000], abs=1)
