"""ETSI's messages as trees. The readers accept the field names of both releases of ETSI's data dictionary."""

import re
from typing import Any, Final, NamedTuple

from cotick.gateway.dialects import units
from cotick.gateway.dialects.asn1 import Notation, Tree
from cotick.gateway.dialects.base import FrameError
from cotick.gateway.dialects.ivi import read_signs, write_signs
from cotick.gateway.dialects.map_data import read_map, write_map
from cotick.gateway.dialects.paths import read_path
from cotick.gateway.dialects.positions import read_position, write_position
from cotick.gateway.dialects.priority import read_requests, read_statuses, write_request, write_status
from cotick.gateway.dialects.roles import ETSI_ROLES
from cotick.gateway.dialects.spat import read_spat, write_spat
from cotick.gateway.dialects.units import MAX_STATION_ID, Scale, its_time_ms, whole, whole_or_none
from cotick.library.v2x import (
    Broadcast,
    Hazard,
    IntersectionMap,
    Light,
    Participants,
    PersonState,
    PriorityRequest,
    PriorityStatus,
    RoadSigns,
    Role,
    SignalStates,
    StationType,
    VehicleState,
)


class MessageKind(NamedTuple):
    value_class: type[Broadcast]
    message_id: int
    body_name: str
    btp_port: int
    version: int = 2


MESSAGES: Final = {
    "denm": MessageKind(Hazard, 1, "denm", 2002),
    "vam": MessageKind(PersonState, 16, "vam", 2018, version=3),  # before the class that it extends
    "cam": MessageKind(VehicleState, 2, "cam", 2001),
    "spatem": MessageKind(SignalStates, 4, "spat", 2004),
    "mapem": MessageKind(IntersectionMap, 5, "map", 2003),
    "ivim": MessageKind(RoadSigns, 6, "ivi", 2006),
    "srem": MessageKind(PriorityRequest, 9, "srm", 2007),
    "ssem": MessageKind(PriorityStatus, 10, "ssm", 2008),
    "cpm": MessageKind(Participants, 14, "payload", 2009),
}


class SpecialContainer(NamedTuple):
    """What a CAM must add for a role."""

    name: str
    plain_bits: int  # the bits before the siren field, for fields that we leave out
    has_siren: bool = True


SPECIAL_CONTAINERS: Final[dict[Role, SpecialContainer]] = {
    "public_transport": SpecialContainer("publicTransportContainer", 2, has_siren=False),
    "special_transport": SpecialContainer("specialTransportContainer", 4),
    "road_work": SpecialContainer("roadWorksContainerBasic", 2),
    "rescue": SpecialContainer("rescueContainer", 0),
    "emergency": SpecialContainer("emergencyContainer", 2),
    "safety_car": SpecialContainer("safetyCarContainer", 3),
}
LIGHTS: Final[dict[Light, str]] = {
    "low_beam": "lowBeamHeadlightsOn",
    "high_beam": "highBeamHeadlightsOn",
    "left": "leftTurnSignalOn",
    "right": "rightTurnSignalOn",
    "daytime": "daytimeRunningLightsOn",
    "reverse": "reverseLightOn",
    "fog": "fogLightOn",
    "parking": "parkingLightsOn",
}
ALARMS: Final[dict[Light, str]] = {"light_bar": "lightBarActivated", "siren": "sirenActivated"}

STATION_TYPES: Final[dict[int, StationType]] = {
    1: "pedestrian",
    2: "cyclist",
    3: "moped",
    4: "motorcycle",
    5: "car",
    6: "bus",
    7: "light_truck",
    8: "heavy_truck",
    9: "trailer",
    10: "special",
    11: "tram",
    15: "roadside_unit",
}
STATION_CODES: Final = {None: 0} | {name: code for code, name in STATION_TYPES.items()}

_DEFAULT_VALIDITY_S: Final = 600
_VALIDITY: Final = Scale("validity", 1, 0, 86_400, _DEFAULT_VALIDITY_S)


def kind_of(value: Broadcast) -> str:
    return next(kind for kind, message in MESSAGES.items() if isinstance(value, message.value_class))


def has_details(vehicle: VehicleState) -> bool:
    """Whether its CAM has the low-frequency container."""
    return vehicle.role is not None or vehicle.lights is not None or bool(vehicle.path)


def read_body(kind: str, body: Tree, station_id: int | None, utc: float, notation: Notation) -> list[Any]:
    match kind:
        case "cam":
            return [_read_cam(body["camParameters"], station_id, notation)]
        case "denm":
            return [_read_denm(body, station_id, notation)]
        case "spatem":
            return read_spat(body, station_id, utc, notation)
        case "vam":
            return [_read_vam(body["vamParameters"], station_id, notation)]
        case "ivim":
            return [read_signs(body, station_id, utc, notation)]
        case "srem":
            return read_requests(body, utc, notation)
        case "ssem":
            return read_statuses(body, station_id, utc, notation)
    return read_map(body, station_id, notation)


def write_infrastructure(value: Broadcast, utc: float, notation: Notation) -> Tree:
    """The body of one of the messages that differ between dialects in their notation alone."""
    match value:
        case SignalStates():
            return write_spat(value, utc, notation)
        case RoadSigns():
            return write_signs(value, utc, notation)
        case PriorityRequest():
            return write_request(value, utc, notation)
        case PriorityStatus():
            return write_status(value, utc, notation)
    assert isinstance(value, IntersectionMap)
    return write_map(value, notation)


def either(tree: Tree, *names: str) -> Any:
    """The value of a field that has had several names, or None."""
    return next((tree[name] for name in names if name in tree), None)


def _read_cam(parameters: Tree, station_id: int | None, notation: Notation) -> VehicleState:
    basic = parameters["basicContainer"]
    container, motion = notation.read_choice(parameters["highFrequencyContainer"])
    fields = read_position(basic["referencePosition"], notation)
    if container == "basicVehicleContainerHighFrequency":
        read = notation.read_quantity
        fields |= _read_motion(motion, notation) | {
            "length_m": read(units.ETSI_LENGTH, motion["vehicleLength"]["vehicleLengthValue"]),
            "width_m": read(units.ETSI_WIDTH, motion["vehicleWidth"]),
            "yaw_rate_dps": read(units.ETSI_YAW_RATE, motion["yawRate"]["yawRateValue"]),
        }
    if parameters.get("lowFrequencyContainer"):
        fields |= _read_details(parameters, fields["latitude"], fields["longitude"], notation)
    return VehicleState(station_id, station_type=STATION_TYPES.get(basic["stationType"]), **fields)


def _read_motion(motion: Tree, notation: Notation) -> dict[str, Any]:
    acceleration = either(motion["longitudinalAcceleration"], "longitudinalAccelerationValue", "value")
    return {
        "speed_mps": notation.read_quantity(units.ETSI_SPEED, motion["speed"]["speedValue"]),
        "heading_deg": notation.read_quantity(
            units.ETSI_HEADING, either(motion["heading"], "headingValue", "value")
        ),
        "acceleration_mps2": notation.read_quantity(units.ETSI_ACCELERATION, acceleration),
    }


def _read_details(
    parameters: Tree, latitude: float | None, longitude: float | None, notation: Notation
) -> dict[str, Any]:
    container, details = notation.read_choice(parameters["lowFrequencyContainer"])
    if container != "basicVehicleContainerLowFrequency":
        return {}
    role, exterior = notation.read_code("VehicleRole", details["vehicleRole"]), details["exteriorLights"]
    lights = [light for light, name in LIGHTS.items() if notation.read_bit("ExteriorLights", name, exterior)]
    if parameters.get("specialVehicleContainer"):
        _, special = notation.read_choice(parameters["specialVehicleContainer"])
        if isinstance(special, dict) and (alarms := special.get("lightBarSirenInUse")):
            lights += [
                one for one, name in ALARMS.items() if notation.read_bit("LightBarSirenInUse", name, alarms)
            ]
    fields: dict[str, Any] = {"lights": tuple(lights)}
    if role is not None and role < len(ETSI_ROLES):
        fields["role"] = ETSI_ROLES[role]
    if latitude is not None and longitude is not None:
        fields["path"] = read_path(latitude, longitude, details["pathHistory"] or [], notation)
    return fields


def _read_vam(parameters: Tree, station_id: int | None, notation: Notation) -> PersonState:
    basic, motion = parameters["basicContainer"], parameters.get("vruHighFrequencyContainer")
    fields = read_position(basic["referencePosition"], notation) | (
        _read_motion(motion, notation) if motion else {}
    )
    return PersonState(station_id, station_type=STATION_TYPES.get(basic["stationType"]), **fields)


def _read_denm(denm: Tree, station_id: int | None, notation: Notation) -> Hazard:
    management = denm["management"]
    action = management.get("actionID") or management["actionId"]
    origin = either(action, "originatingStationID", "originatingStationId")
    cause, sub_cause = (
        _read_cause(denm["situation"]["eventType"], notation) if denm.get("situation") else (0, 0)
    )
    location = denm.get("location") or {}
    heading = either(location.get("eventPositionHeading") or {}, "headingValue", "value")
    return Hazard(
        station_id,
        cause=whole(cause, "the cause", 255) or None,
        sub_cause=whole(sub_cause, "the sub-cause", 255),
        event_id=whole(action["sequenceNumber"], "the sequence number", 65_535),
        origin_id=whole_or_none(origin, "the originating station", MAX_STATION_ID),
        valid_s=units.number(management.get("validityDuration", _DEFAULT_VALIDITY_S), "the validity"),
        ended=management.get("termination") is not None,
        speed_mps=notation.read_quantity(
            units.ETSI_SPEED, either(location.get("eventSpeed") or {}, "speedValue")
        ),
        heading_deg=notation.read_quantity(units.ETSI_HEADING, heading),
        station_type=STATION_TYPES.get(management["stationType"]),
        **read_position(management["eventPosition"], notation),
    )


def _read_cause(event_type: Tree, notation: Notation) -> tuple[int, int]:
    if "ccAndScc" not in event_type:
        return event_type["causeCode"], event_type["subCauseCode"]
    name, sub_cause = notation.read_choice(event_type["ccAndScc"])
    if code := re.search(r"\d+$", name):
        return int(code[0]), sub_cause
    raise FrameError(f"the cause {name!r:.60} does not end in its code")


def write_denm(hazard: Hazard, utc: float, notation: Notation) -> Tree:
    """With the names of release 1, and no location container."""
    origin = hazard.station_id if hazard.origin_id is None else hazard.origin_id
    now = notation.timestamp(its_time_ms(utc))
    management = {
        "actionID": {
            "originatingStationID": whole(origin or 0, "origin_id", MAX_STATION_ID),
            "sequenceNumber": whole(hazard.event_id, "event_id", 65_535),
        },
        "detectionTime": now,
        "referenceTime": now,
        "eventPosition": write_position(hazard.latitude, hazard.longitude, hazard.altitude_m, notation),
        "validityDuration": _VALIDITY.write(hazard.valid_s),
        "stationType": STATION_CODES[hazard.station_type],
    }
    # A cancellation carries no details of the event.
    if hazard.ended:
        return {"management": management | {"termination": notation.enumerated("isCancellation", 0)}}
    event_type = {
        "causeCode": whole(hazard.cause or 0, "cause", 255),
        "subCauseCode": whole(hazard.sub_cause, "sub_cause", 255),
    }
    return {"management": management, "situation": {"informationQuality": 0, "eventType": event_type}}
