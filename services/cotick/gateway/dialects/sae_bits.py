"""J2735's BSM and PSM bit by bit, since pycrate has neither."""

import math
from dataclasses import replace
from typing import Any, Final

from cotick.gateway.dialects import units
from cotick.gateway.dialects.bit_layout import BitLayout, BitReader, BitWriter, Field
from cotick.gateway.dialects.paths import fix_of, moved, offset
from cotick.gateway.dialects.roles import basic_role_code, read_basic_role
from cotick.gateway.dialects.units import Scale
from cotick.library.v2x import Light, PathPoint, PersonState, StationType, VehicleState
from cotick.library.v2x.geography import offset_m

# Positive to the right, and with no code for "unavailable".
_YAW_RATE: Final = Scale("yaw rate", 100, -32_767, 32_767, 0)
_AGE: Final = Scale("a path point's age", 100, 1, 65_534, 65_535)
_POSITION: Final = (Field("latitude", 31, -900_000_000), Field("longitude", 32, -1_799_999_999))
_ACCURACY: Final = Field("accuracy_unavailable", 32, always=0xFFFF_FFFF)
_ACCELERATIONS: Final = (
    Field("acceleration", 12, -2000),
    Field("lateral_acceleration_unavailable", 12, -2000, always=2001),
    Field("vertical_acceleration_unavailable", 8, -127, always=-127),
    Field("yaw_rate", 16, -32_767),
)
_BSM_CORE: Final = BitLayout(
    Field("count", 7),
    Field("id", 32),
    Field("ms_of_minute", 16),
    *_POSITION,
    Field("elevation", 16, -4096),
    _ACCURACY,
    Field("transmission_unavailable", 3, always=7),
    Field("speed", 13),
    Field("heading", 15),
    Field("steering_unavailable", 8, -126, always=127),
    *_ACCELERATIONS,
    Field("brakes_unavailable", 15, always=1 << 14),
    Field("width", 10),
    Field("length", 12),
)
_PSM_START: Final = BitLayout(
    Field("user_type", 1 + 3),
    Field("ms_of_minute", 16),
    Field("count", 7),
    Field("id", 32),
    Field("position_extension", 1, always=0),
    Field("has_elevation", 1),
    Field("has_regional_position", 1, always=0),
    *_POSITION,
)
_PSM_MOTION: Final = BitLayout(_ACCURACY, Field("speed", 13), Field("heading", 15))
_PSM_ACCELERATIONS: Final = BitLayout(*_ACCELERATIONS)
_PSM_OPTIONS: Final = 18
_PATH_POINT: Final = BitLayout(
    Field("north", 18, -131_072),
    Field("east", 18, -131_072),
    Field("elevation_unavailable", 12, always=0),
    Field("age", 16, 1),
)
_MOST_POINTS: Final = 23

_SAFETY, _SPECIAL, _SUPPLEMENTAL = range(3)  # the kinds of a BSM's part II
_IN_USE: Final = 2  # of a siren or a light bar; 1 is "not in use"
# By bit. The others are the hazard lights, which are both indicators, and the automatic control.
_LIGHTS: Final[dict[int, Light]] = {
    0: "low_beam",
    1: "high_beam",
    2: "left",
    3: "right",
    6: "daytime",
    7: "fog",
    8: "parking",
}
_HAZARD_LIGHTS: Final = 4
_CLASSES: Final[dict[StationType, range]] = {  # BasicVehicleClass. The first of each is sent.
    "special": range(1, 2),
    "car": range(10, 12),
    "light_truck": range(20, 22),
    "heavy_truck": range(25, 36),
    "motorcycle": range(40, 49),
    "bus": range(50, 59),
    "pedestrian": range(82, 85),
    "cyclist": range(85, 86),
}
_USER_TYPES: Final[dict[int, StationType]] = {1: "pedestrian", 2: "cyclist", 3: "pedestrian"}  # 3: a worker
_USER_CODES: Final[dict[StationType | None, int]] = {"pedestrian": 1, "cyclist": 2}


def read_bsm(body: bytes) -> VehicleState:
    bits = BitReader(body, "BSM")
    _, has_part_two, _ = bits.take_flags(3)
    core = bits.take_fields(_BSM_CORE)
    vehicle = VehicleState(
        length_m=units.SAE_LENGTH.read(core["length"]),
        width_m=units.SAE_WIDTH.read(core["width"]),
        reference="centre",
        **_read_motion(core),
    )
    for _ in range(bits.take(3) + 1 if has_part_two else 0):
        kind, part = bits.take(6), BitReader(bits.take_open_type(), "BSM's part II")
        if kind == _SAFETY:
            vehicle = _with_safety_part(vehicle, part)
        elif kind == _SPECIAL:
            vehicle = _with_special_part(vehicle, part)
        elif kind == _SUPPLEMENTAL:
            vehicle = _with_supplemental_part(vehicle, part)
    return vehicle


def write_bsm(vehicle: VehicleState, utc: float) -> bytes:
    parts = {
        _SAFETY: _safety_part(vehicle),
        _SPECIAL: _special_part(vehicle),
        _SUPPLEMENTAL: _class_part(vehicle),
    }
    present, bits = {kind: part for kind, part in parts.items() if part}, BitWriter()
    bits.put_flags(False, bool(present), False)
    width, length = units.SAE_WIDTH.write(vehicle.width_m), units.SAE_LENGTH.write(vehicle.length_m)
    bits.put_fields(_BSM_CORE, width=width, length=length, **_motion(vehicle, utc))
    if present:
        bits.put(len(present) - 1, 3)
    for kind, part in present.items():
        bits.put(kind, 6)
        bits.put_open_type(part.to_bytes())
    return bits.to_bytes()


def read_psm(body: bytes) -> PersonState:
    bits = BitReader(body, "PSM")
    _, has_acceleration, has_path, *_ = bits.take_flags(1 + _PSM_OPTIONS)
    fields = bits.take_fields(_PSM_START)
    if fields["has_elevation"]:
        fields["elevation"] = bits.take(16) - 4096
    fields |= bits.take_fields(_PSM_MOTION)
    fields |= bits.take_fields(_PSM_ACCELERATIONS) if has_acceleration else {}
    person = PersonState(station_type=_USER_TYPES.get(fields["user_type"]), **_read_motion(fields))
    return replace(person, path=_take_path(bits, person)) if has_path else person


def write_psm(person: VehicleState, utc: float) -> bytes:
    bits, fields, points = BitWriter(), _motion(person, utc), _path_points(person)
    has_acceleration = person.acceleration_mps2 is not None or person.yaw_rate_dps is not None
    has_elevation = person.altitude_m is not None
    bits.put_flags(False, has_acceleration, bool(points), *[False] * (_PSM_OPTIONS - 2))
    user_type = _USER_CODES.get(person.station_type, 0)
    bits.put_fields(_PSM_START, user_type=user_type, has_elevation=has_elevation, **fields)
    if has_elevation:
        bits.put(fields["elevation"] + 4096, 16)
    bits.put_fields(_PSM_MOTION, **fields)
    if has_acceleration:
        bits.put_fields(_PSM_ACCELERATIONS, **fields)
    _put_path(bits, points)
    return bits.to_bytes()


def _read_motion(fields: dict[str, int]) -> dict[str, Any]:
    return {
        "station_id": fields["id"],
        "latitude": units.LATITUDE.read(fields["latitude"]),
        "longitude": units.LONGITUDE.read(fields["longitude"]),
        "altitude_m": units.SAE_ELEVATION.read(fields.get("elevation")),
        "speed_mps": units.SAE_SPEED.read(fields["speed"]),
        "heading_deg": units.SAE_HEADING.read(fields["heading"]),
        "acceleration_mps2": units.SAE_ACCELERATION.read(fields.get("acceleration")),
        "yaw_rate_dps": -fields["yaw_rate"] / _YAW_RATE.steps if "yaw_rate" in fields else None,
    }


def _motion(state: VehicleState, utc: float) -> dict[str, int]:
    return {
        "count": round(utc * 10) % 128,  # rises by one per message at the usual 10 Hz, and needs no state
        "id": units.whole(state.station_id or 0, "station_id", units.MAX_STATION_ID),
        "ms_of_minute": units.ms_of_minute(utc),
        "latitude": units.LATITUDE.write(state.latitude),
        "longitude": units.SAE_LONGITUDE.write(state.longitude),
        "elevation": units.SAE_ELEVATION.write(state.altitude_m),
        "speed": units.SAE_SPEED.write(state.speed_mps),
        "heading": units.SAE_HEADING.write(state.heading_deg),
        "acceleration": units.SAE_ACCELERATION.write(state.acceleration_mps2),
        "yaw_rate": -_YAW_RATE.write(state.yaw_rate_dps),
    }


# Part II of a BSM


def _with_safety_part(vehicle: VehicleState, bits: BitReader) -> VehicleState:
    _, has_events, has_path, has_prediction, has_lights = bits.take_flags(5)
    if has_events:
        bits.take_growing_flags(13)
    path = _take_path(bits, vehicle) if has_path else ()
    if has_prediction:
        bits.take(1 + 16 + 8)
    if not has_lights:
        return replace(vehicle, path=path)
    on = {number for number, is_on in enumerate(bits.take_growing_flags(9)) if is_on}
    on |= {2, 3} if _HAZARD_LIGHTS in on else set()
    lights = tuple(light for number, light in _LIGHTS.items() if number in on)
    return replace(vehicle, path=path, lights=lights + (vehicle.lights or ()))


def _safety_part(vehicle: VehicleState) -> BitWriter | None:
    bits, points, lights = BitWriter(), _path_points(vehicle), vehicle.lights
    if not points and lights is None:
        return None
    bits.put_flags(False, False, bool(points), False, lights is not None)
    _put_path(bits, points)
    if lights is not None:
        on = {number for number, light in _LIGHTS.items() if light in lights}
        on |= {_HAZARD_LIGHTS} if {2, 3} <= on else set()
        bits.put_flags(False, *(number in on for number in range(9)))
    return bits


def _with_special_part(vehicle: VehicleState, bits: BitReader) -> VehicleState:
    _, has_alerts, _, _ = bits.take_flags(4)
    if not has_alerts:
        return vehicle
    bits.take(1 + 2 + 5)
    siren, light_bar = bits.take(2), bits.take(3)
    alarms: dict[Light, bool] = {"light_bar": light_bar >= _IN_USE, "siren": siren == _IN_USE}
    on = tuple(light for light, is_on in alarms.items() if is_on)
    return replace(vehicle, lights=(*(vehicle.lights or ()), *on)) if on else vehicle


def _special_part(vehicle: VehicleState) -> BitWriter | None:
    siren, light_bar = (light in (vehicle.lights or ()) for light in ("siren", "light_bar"))
    if not (siren or light_bar):
        return None
    bits = BitWriter()
    bits.put_flags(False, True, False, False)
    bits.put(0, 1 + 2 + 5)
    bits.put(1 + siren, 2)
    bits.put(1 + light_bar, 3)
    bits.put(0, 2)  # whether it is one of several: unavailable
    return bits


def _with_supplemental_part(vehicle: VehicleState, bits: BitReader) -> VehicleState:
    _, has_class, has_details, *_ = bits.take_flags(1 + 10)
    code, role = bits.take(8) if has_class else 0, None
    if has_details:
        _, has_key_class, has_role, *_ = bits.take_flags(1 + 9)
        key_code = bits.take(8) if has_key_class else 0
        code, role = code or key_code, bits.take(1 + 5) if has_role else None
    station_type = next((name for name, codes in _CLASSES.items() if code in codes), None)
    return replace(vehicle, station_type=station_type, role=read_basic_role(role))


def _class_part(vehicle: VehicleState) -> BitWriter | None:
    bits, codes = BitWriter(), _CLASSES.get(vehicle.station_type) if vehicle.station_type else None
    if not (codes or vehicle.role):
        return None
    bits.put_flags(False, bool(codes), bool(vehicle.role), *[False] * 8)
    if codes:
        bits.put(codes[0], 8)
    if vehicle.role:
        bits.put_flags(False, False, True, *[False] * 7)
        bits.put(basic_role_code(vehicle.role), 1 + 5)
    return bits


# The path history. Unlike ETSI's, each point is measured from the present position.


def _path_points(state: VehicleState) -> list[dict[str, int]]:
    points: list[dict[str, int]] = []
    if not (state.path and (fix := fix_of(state))):
        return points
    for point in state.path[:_MOST_POINTS]:
        north, east = offset(fix[0], point.latitude), offset(fix[1], point.longitude)
        if north is None or east is None:
            break
        points.append({"north": north, "east": east, "age": _AGE.write(point.age_s)})
    return points


def _put_path(bits: BitWriter, points: list[dict[str, int]]) -> None:
    if points:
        bits.put(len(points) - 1, 3 + 5)  # with no extension, initial position or status
    for point in points:
        bits.put(0, 4)
        bits.put_fields(_PATH_POINT, **point)


def _take_path(bits: BitReader, state: VehicleState) -> tuple[PathPoint, ...]:
    _, has_anchor, has_status = bits.take_flags(3)
    anchor = (_take_anchor(bits) if has_anchor else None) or fix_of(state)
    bits.take(8 * has_status)
    points = []
    for _ in range(bits.take(5) + 1):
        _, has_speed, has_accuracy, has_heading = bits.take_flags(4)
        points.append(bits.take_fields(_PATH_POINT))
        bits.take(13 * has_speed + 32 * has_accuracy + 8 * has_heading)
    points = [point for point in points if -131_072 not in (point["north"], point["east"])]
    if not (anchor and points):
        return ()
    latitude, longitude = anchor
    # Units disagree on whether an offset is added or subtracted. The newest point cannot lie ahead.
    east_m, north_m = offset_m(
        *anchor, moved(latitude, points[0]["north"]), moved(longitude, points[0]["east"])
    )
    heading = math.radians(state.heading_deg or 0.0)
    is_ahead = state.heading_deg is not None and east_m * math.sin(heading) + north_m * math.cos(heading) > 0
    sign = -1 if is_ahead else 1
    return tuple(
        PathPoint(
            moved(latitude, sign * one["north"]), moved(longitude, sign * one["east"]), _AGE.read(one["age"])
        )
        for one in points
    )


def _take_anchor(bits: BitReader) -> tuple[float, float] | None:
    """The position in a FullPositionVector. Some senders fill it with zeros."""
    _, has_time, *has_others = bits.take_flags(1 + 8)
    if has_time:
        bits.take(
            sum(size for size, has in zip((12, 4, 5, 5, 6, 16, 11), bits.take_flags(7), strict=True) if has)
        )
    longitude = units.LONGITUDE.read(bits.take(32) - 1_799_999_999)
    latitude = units.LATITUDE.read(bits.take(31) - 900_000_000)
    bits.take(sum(size for size, has in zip((16, 15, 16, 32, 6, 8, 8), has_others, strict=True) if has))
    return (latitude, longitude) if latitude and longitude else None
