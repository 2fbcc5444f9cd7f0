"""The bodies of the RSM, RSI and BSM that Chinese units exchange with a cloud platform.

Only what the platforms' published code and examples show is read: no elevation or acceleration,
whose units they do not give, and no change of datum.
"""

import zlib
from collections.abc import Mapping
from typing import Any, Final

from cotick.gateway.dialects.asn1 import Tree
from cotick.gateway.dialects.base import FrameError
from cotick.gateway.dialects.units import (
    LATITUDE,
    LONGITUDE,
    SAE_HEADING,
    SAE_LENGTH,
    SAE_SPEED,
    SAE_WIDTH,
    Scale,
    ms_of_minute,
    number,
    present,
    whole,
)
from cotick.library.v2x import Hazard, Participant, Participants, ParticipantType, VehicleState

Placed = Hazard | Participant | Participants | VehicleState

_HEIGHT: Final = Scale("height", 20, 1, 127, 0)
# In the order of their codes.
_TYPES: Final[dict[str, ParticipantType | None]] = {
    "unknown": None,
    "motor": "motor",
    "non-motor": "non_motor",
    "pedestrian": "pedestrian",
    "rsu": "roadside_unit",
}
_TYPES_BY_CODE: Final = {str(code): name for code, name in enumerate(_TYPES.values())}
_TYPE_NAMES: Final = {ours: theirs for theirs, ours in _TYPES.items()}
_TYPE_CODES: Final = {name: code for code, name in _TYPES_BY_CODE.items()}
_STATIONS: Final[dict[str | None, ParticipantType]] = {
    "pedestrian": "pedestrian",
    "cyclist": "non_motor",
    "roadside_unit": "roadside_unit",
}


def identifier(given: Any, name: str) -> int:
    """An id as a number. Other text becomes its CRC-32, which is the same in every run."""
    if not isinstance(given, str):
        return whole(given, name, 2**63 - 1)
    return (
        identifier(int(given), name) if given.isdecimal() and len(given) < 19 else zlib.crc32(given.encode())
    )


def read_position(latitude: Any, longitude: Any) -> dict[str, Any]:
    """Reads degrees, or steps of 1e-7 degrees. The magnitude shows which, except within 11 m of 0 N, 0 E."""
    if latitude is None or longitude is None:
        return {}
    if max(abs(number(latitude, "latitude")), abs(number(longitude, "longitude"))) >= 1000:
        return {"latitude": LATITUDE.read(latitude), "longitude": LONGITUDE.read(longitude)}
    return {"latitude": LATITUDE.checked(float(latitude)), "longitude": LONGITUDE.checked(float(longitude))}


def read_point(point: Tree | None) -> dict[str, Any]:
    return read_position(point.get("lat"), point.get("lon")) if point else {}


def write_point(value: Placed, in_degrees: bool) -> Tree | None:
    latitude, longitude = LATITUDE.write(value.latitude), LONGITUDE.write(value.longitude)
    if latitude == LATITUDE.unavailable or longitude == LONGITUDE.unavailable:
        return None
    return (
        {"lat": latitude / 1e7, "lon": longitude / 1e7} if in_degrees else {"lat": latitude, "lon": longitude}
    )


def read_rsm(rsm: Tree) -> Participants:
    participants = tuple(map(_read_participant, rsm.get("participants") or ()))
    return Participants(None, participants, **read_point(rsm.get("refPos")))


def read_dawnline_rsm(rsm: Tree) -> Participants:
    return Participants(
        None, tuple(map(_read_dawnline_participant, rsm["content"])), **read_point(rsm["dev_pos"])
    )


def write_rsm(value: Participants, utc: float, coded_types: bool) -> Tree:
    participants = [_write_participant(participant, utc, coded_types) for participant in value.participants]
    return present({"refPos": write_point(value, in_degrees=False), "participants": participants})


def as_participants(vehicle: VehicleState) -> Participants:
    """A roadside unit can report a vehicle only as a participant that it has detected."""
    vehicle = vehicle.measured_at("centre")
    participant = Participant(
        vehicle.station_id or 0,
        vehicle.latitude,
        vehicle.longitude,
        vehicle.speed_mps,
        vehicle.heading_deg,
        vehicle.length_m,
        vehicle.width_m,
        participant_type=_STATIONS.get(vehicle.station_type, "motor"),
    )
    return Participants(None, (participant,), vehicle.latitude, vehicle.longitude)


def _read_type(given: Any) -> ParticipantType | None:
    name = str(given).strip().lower().replace("_", "-")
    return _TYPES.get(name) or _TYPES_BY_CODE.get(name)


def _read_participant(participant: Tree) -> Participant:
    return Participant(
        identifier(participant["ptcId"], "ptcId"),
        height_m=_HEIGHT.read((participant.get("size") or {}).get("height")),
        participant_type=_read_type(participant.get("ptcType")),
        **read_point(participant.get("pos")),
        **_read_motion(participant, SAE_SPEED, SAE_HEADING),
    )


def _read_dawnline_participant(participant: Tree) -> Participant:
    def quantity(key: str, scale: Scale) -> float | None:
        return None if participant.get(key) is None else scale.checked(number(participant[key], key))

    def size(key: str, scale: Scale) -> float | None:
        return quantity(key, scale) if participant.get(key) else None

    return Participant(
        identifier(participant["ptcId"], "ptcId"),
        speed_mps=quantity("speed", SAE_SPEED),
        heading_deg=quantity("heading", SAE_HEADING),
        length_m=size("length", SAE_LENGTH),
        width_m=size("width", SAE_WIDTH),
        height_m=size("height", _HEIGHT),
        participant_type=_read_type(participant.get("ptcType")),
        **read_position(participant.get("pos_lat"), participant.get("pos_lon")),
    )


def _write_participant(participant: Participant, utc: float, coded_types: bool) -> Tree:
    fields = {
        "ptcType": (_TYPE_CODES if coded_types else _TYPE_NAMES)[participant.participant_type],
        "ptcId": whole(participant.participant_id, "the id of an RSM's participant", 65_535),
        "source": 0,
        "secMark": ms_of_minute(utc),
        "pos": write_point(participant, in_degrees=False),
        **_write_motion(participant, SAE_SPEED, SAE_HEADING, participant.height_m),
    }
    return present(fields)


def _read_motion(body: Tree, speed: Scale, heading: Scale) -> dict[str, Any]:
    size = body.get("size") or {}
    return {
        "speed_mps": speed.read(body.get("speed")),
        "heading_deg": heading.read(body.get("heading")),
        "length_m": SAE_LENGTH.read(size.get("length")),
        "width_m": SAE_WIDTH.read(size.get("width")),
    }


def _write_motion(
    value: Participant | VehicleState, speed: Scale, heading: Scale, height_m: float | None
) -> Tree:
    """What is unavailable is left out: the platforms publish no codes for that."""
    size = {
        "width": _known(SAE_WIDTH, value.width_m),
        "length": _known(SAE_LENGTH, value.length_m),
        "height": _known(_HEIGHT, height_m),
    }
    return {
        "speed": _known(speed, value.speed_mps),
        "heading": _known(heading, value.heading_deg),
        "size": present(size) or None,
    }


def _known(scale: Scale, value: float | None) -> int | None:
    raw = scale.write(value)
    return None if raw == scale.unavailable else raw


def read_bsm(bsm: Tree, speed: Scale, heading: Scale) -> VehicleState:
    return VehicleState(
        identifier(bsm["vehicle_id"], "vehicle_id"),
        reference="centre",
        **read_point(bsm.get("pos")),
        **_read_motion(bsm, speed, heading),
    )


def write_bsm(vehicle: VehicleState, time_stamp: str, speed: Scale, heading: Scale) -> Tree:
    vehicle = vehicle.measured_at("centre")
    fields = {
        "vehicle_id": str(whole(vehicle.station_id or 0, "station_id", 2**32 - 1)),
        "time_stamp": time_stamp,
        "pos": write_point(vehicle, in_degrees=True),
        **_write_motion(vehicle, speed, heading, height_m=None),
    }
    return present(fields)


def read_rsi(rsi: Tree, event_types: Mapping[int, int]) -> list[Hazard]:
    """Huawei lists events under `rtes`; in OpenV2X's reports each item is one. Road signs are left out."""
    return [
        _hazard(
            event.get("rteId", event.get("alertID", 0)),
            event["eventType"],
            read_point(event.get("eventPosition")),
            event_types,
            ended=event.get("eventStatus") is False,
        )
        for item in rsi["rsiDatas"]
        for event in ([item] if "eventType" in item else item.get("rtes") or ())
    ]


def read_dawnline_rsi(rsi: Tree, event_types: Mapping[int, int]) -> list[Hazard]:
    return [
        _hazard(
            event["event_id"],
            event["event_type"],
            read_position(event.get("latitude"), event.get("longitude")),
            event_types,
        )
        for event in rsi["event_content"]
    ]


def _hazard(
    event_id: Any, code: Any, position: dict[str, Any], event_types: Mapping[int, int], ended: bool = False
) -> Hazard:
    event_type = whole(code, "the event type", 65_535)
    cause = next((cause for cause, its_type in event_types.items() if its_type == event_type), None)
    event_id = identifier(event_id, "the event's id")
    return Hazard(None, cause=cause, event_id=event_id, event_type=event_type, ended=ended, **position)


def write_rsi(hazard: Hazard, event_types: Mapping[int, int]) -> Tree:
    event_type = event_types.get(hazard.cause or 0) if hazard.event_type is None else hazard.event_type
    if event_type is None:
        cause = int(hazard.cause or 0)
        raise FrameError(
            f"no RSI event type is known for cause {cause}; "
            f"give the unit's own code in the option event_types, as {{{cause}: CODE}}"
        )
    position = write_point(hazard, in_degrees=True)
    event = {
        "rteId": whole(hazard.event_id, "the event_id of an RSI", 255),
        "eventType": whole(event_type, "event_type", 65_535),
        "eventSource": "unknown",
        "eventPosition": position,
    }
    return {"rsiSourceId": "cotick", "rsiDatas": [present({"refPos": position, "rtes": [present(event)]})]}
