"""The objects of a CPM (ETSI TS 103 324, version 2.1.1) in Vanetza-NAP's JSON.

Its x runs east and its y north, and its angles turn from east towards north.
"""

import math
from typing import Any, Final

from cotick.gateway.dialects import units
from cotick.gateway.dialects.asn1 import Tree
from cotick.gateway.dialects.base import FrameError
from cotick.gateway.dialects.positions import read_position, write_position
from cotick.gateway.dialects.units import Scale, present, whole
from cotick.gateway.dialects.vanetza_bodies import NOTATION
from cotick.library.v2x import Participant, Participants, ParticipantType
from cotick.library.v2x.geography import displaced, offset_m

_UNIT_CONTAINER, _OBJECT_CONTAINER = 2, 5
_COORDINATE: Final = Scale("an object's coordinate", 100, -131_071, 131_070, 131_071, too_large=-131_072)
_VELOCITY: Final = Scale("an object's velocity", 100, -16_383, 16_382, 16_383)
_DIMENSION: Final = Scale("an object's dimension", 10, 1, 254, 256, too_large=255)
_DIMENSIONS: Final = {
    "objectDimensionX": "length_m",
    "objectDimensionY": "width_m",
    "objectDimensionZ": "height_m",
}
_VEHICLE_TYPES: Final[dict[int, ParticipantType | None]] = {0: None, 1: "pedestrian", 2: "non_motor"}
_PERSON_TYPES: Final[dict[str, ParticipantType]] = {
    "pedestrian": "pedestrian",
    "bicyclistAndLightVruVehicle": "non_motor",
    "motorcyclist": "motor",
}
_CLASSES: Final[dict[ParticipantType | None, Tree]] = {
    "motor": {"vehicleSubClass": 5},
    "non_motor": {"vruSubClass": {"bicyclistAndLightVruVehicle": 0}},
    "pedestrian": {"vruSubClass": {"pedestrian": 0}},
}


def read_cpm(cpm: Tree, station_id: int | None) -> Participants:
    position = read_position(cpm["managementContainer"]["referencePosition"], NOTATION)
    origin, objects = (position["latitude"], position["longitude"]), []
    for container in cpm["cpmContainers"]:
        if container["containerId"] == _OBJECT_CONTAINER:
            data = container["containerData"]  # some releases put the name of its type around it
            objects += data.get("PerceivedObjectContainer", data)["perceivedObjects"]
    return Participants(station_id, tuple(_read_object(one, origin) for one in objects), *origin)


def write_cpm(value: Participants, utc: float, *, named: bool) -> Tree:
    """`named`: each container has the name of its type around it."""
    seen = [one for one in value.participants if one.participant_type != "roadside_unit"]
    if value.latitude is None or value.longitude is None or len(seen) > 255:
        raise FrameError("a CPM needs its station's position, and holds at most 255 participants")
    objects = [_write_object(one, (value.latitude, value.longitude)) for one in seen]
    perceived = {"numberOfPerceivedObjects": len(objects), "perceivedObjects": objects}
    return {
        "managementContainer": {
            "referenceTime": NOTATION.timestamp(units.its_time_ms(utc)),
            "referencePosition": write_position(value.latitude, value.longitude, None, NOTATION),
        },
        "cpmContainers": [
            {"containerId": number, "containerData": {name: data} if named else data}
            for number, name, data in (
                (_UNIT_CONTAINER, "OriginatingRsuContainer", {}),
                (_OBJECT_CONTAINER, "PerceivedObjectContainer", perceived),
            )
        ],
    }


def _read_object(tree: Tree, origin: tuple[float | None, float | None]) -> Participant:
    east_m, north_m = (_value(_COORDINATE, tree["position"][axis]) for axis in ("xCoordinate", "yCoordinate"))
    latitude = longitude = None
    if not (origin[0] is None or origin[1] is None or east_m is None or north_m is None):
        latitude, longitude = (round(angle, 7) for angle in displaced(origin[0], origin[1], east_m, north_m))
    speed_mps, course_deg = _read_velocity(tree.get("velocity"))
    facing_deg = _value(units.ETSI_HEADING, (tree.get("angles") or {}).get("zAngle"))
    angle_deg = course_deg if facing_deg is None else facing_deg
    sizes: dict[str, Any] = {field: _value(_DIMENSION, tree.get(name)) for name, field in _DIMENSIONS.items()}
    return Participant(
        whole(tree["objectId"], "an object's id", 65_535),
        latitude,
        longitude,
        speed_mps,
        None if angle_deg is None else round((90 - angle_deg) % 360, 1),
        participant_type=_read_type(tree.get("classification") or []),
        **sizes,
    )


def _value(scale: Scale, component: Tree | None) -> float | None:
    return NOTATION.read_quantity(scale, component["value"]) if component else None


def _read_velocity(item: Any) -> tuple[float | None, float | None]:
    """The speed, and the direction if there is one."""
    if not item:
        return None, None
    form, velocity = NOTATION.read_choice(item)
    if form == "polarVelocity":
        speed_mps = NOTATION.read_quantity(units.ETSI_SPEED, velocity["velocityMagnitude"]["speedValue"])
        return speed_mps, _value(units.ETSI_HEADING, velocity["velocityDirection"])
    east, north = _value(_VELOCITY, velocity["xVelocity"]), _value(_VELOCITY, velocity["yVelocity"])
    if east is None or north is None:
        return None, None
    return round(math.hypot(east, north), 2), math.degrees(math.atan2(north, east)) if east or north else None


def _read_type(classes: list[Tree]) -> ParticipantType | None:
    if not classes:
        return None
    likeliest = max(classes, key=lambda one: one["confidence"] % 101)  # 101 is "unavailable"
    group, member = NOTATION.read_choice(likeliest["objectClass"])
    if group == "vehicleSubClass":
        return _VEHICLE_TYPES.get(member, "motor")
    return _PERSON_TYPES.get(NOTATION.read_choice(member)[0]) if group == "vruSubClass" else None


def _write_object(one: Participant, origin: tuple[float, float]) -> Tree:
    if one.latitude is None or one.longitude is None:
        raise FrameError(f"participant {one.participant_id} has no position, which a CPM needs")
    x, y = (
        {"value": round(_COORDINATE.checked(metres), 2), "confidence": 4096}
        for metres in offset_m(*origin, one.latitude, one.longitude)
    )
    angle_deg = None if one.heading_deg is None else 90 - one.heading_deg
    angle = {"value": NOTATION.quantity(units.ETSI_HEADING, angle_deg), "confidence": 127}
    speed = {"speedValue": NOTATION.quantity(units.ETSI_SPEED, one.speed_mps), "speedConfidence": 127}
    object_class = _CLASSES.get(one.participant_type)
    tree = {
        "objectId": whole(one.participant_id, "participant_id", 65_535),
        "measurementDeltaTime": 0,
        "position": {"xCoordinate": x, "yCoordinate": y},
        "velocity": {"polarVelocity": {"velocityMagnitude": speed, "velocityDirection": angle}},
        "angles": None if angle_deg is None else {"zAngle": angle},
        "classification": object_class and [{"objectClass": object_class, "confidence": 101}],
    }
    for name, field in _DIMENSIONS.items():
        if (size_m := getattr(one, field)) is not None:
            tree[name] = {"value": NOTATION.quantity(_DIMENSION, size_m), "confidence": 32}
    return present(tree)
