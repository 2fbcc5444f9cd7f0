"""The bodies of messages in Vanetza-NAP's JSON, where they differ from ETSI's own trees."""

from typing import Any, Final

from cotick.gateway.dialects import etsi, units
from cotick.gateway.dialects.asn1 import Notation, Tree, bit_numbers
from cotick.gateway.dialects.base import FrameError
from cotick.gateway.dialects.paths import path_steps, write_step
from cotick.gateway.dialects.positions import write_position
from cotick.gateway.dialects.roles import ETSI_ROLES, etsi_role
from cotick.gateway.dialects.units import Scale, present
from cotick.library.v2x import Hazard, VehicleState


class _VanetzaNotation(Notation):
    """Quantities are in SI units and degrees, but their codes for "unavailable" stay as on the air."""

    def quantity(self, scale: Scale, value: float | None) -> float:
        raw = scale.write(value)
        unscaled = raw == scale.unavailable or (scale is units.ETSI_WIDTH and raw == scale.too_large)
        return raw if unscaled else raw / scale.steps

    def read_quantity(self, scale: Scale, item: Any) -> float | None:
        codes = (None, scale.unavailable, scale.too_large)
        if item in codes:
            return None
        value = units.number(item, scale.name)
        return None if round(value * scale.steps) in codes else scale.checked(value)

    def choice(self, name: str, item: Any) -> Tree:
        return {name: item}

    def read_choice(self, item: Any) -> tuple[str, Any]:
        if not isinstance(item, dict) or len(item) != 1:
            raise FrameError(f"expected an object with one key, not {item!r:.60}")
        return next(iter(item.items()))

    def enumerated(self, name: str, code: int) -> int:
        return code

    def read_enumerated(self, names: tuple[str, ...], item: Any) -> int:
        return units.whole(item, "a state", len(names) - 1)

    def bits(self, type_name: str, *names: str) -> dict[str, bool]:
        return {name: name in names for name in bit_numbers(type_name)}

    def read_bit(self, type_name: str, name: str, item: Any) -> bool:
        return bool(item.get(name))

    def timestamp(self, its_time_ms: int) -> float:
        # The unit multiplies this by 1000, and does not convert the epoch.
        return its_time_ms / 1000

    def read_timestamp(self, item: Any) -> int:
        return round(units.number(item, "a time stamp") * 1000)

    def bit_string(self, value: int, size: int) -> str:
        return f"{value:0{size}b}"

    def read_bit_string(self, item: Any) -> int:
        return int(item, 2)


NOTATION: Final = _VanetzaNotation()

_FLAT_FIELDS: Final = {
    "latitude": ("latitude", units.LATITUDE),
    "longitude": ("longitude", units.LONGITUDE),
    "altitude": ("altitude_m", units.ETSI_ALTITUDE),
    "speed": ("speed_mps", units.ETSI_SPEED),
    "heading": ("heading_deg", units.ETSI_HEADING),
    "acceleration": ("acceleration_mps2", units.ETSI_ACCELERATION),
    "length": ("length_m", units.ETSI_LENGTH),
    "width": ("width_m", units.ETSI_WIDTH),
    "yawRate": ("yaw_rate_dps", units.ETSI_YAW_RATE),
}
_FLAT_CONSTANTS: Final = {
    "semiMajorConf": 4095,
    "semiMinorConf": 4095,
    "semiMajorOrient": 3601,
    "altitudeConf": 15,
    "headingConf": 127,
    "speedConf": 127,
    "curvature": 1023,
    "driveDirection": "FORWARD",
    "specialVehicle": None,
    **dict.fromkeys(("brakePedal", "gasPedal", "emergencyBrake", "collisionWarning"), False),
    **dict.fromkeys(("accEngaged", "cruiseControl", "speedLimiter"), False),
}
_NO_ELLIPSE_2: Final = {
    "semiMajorAxisLength": 4095,
    "semiMinorAxisLength": 4095,
    "semiMajorAxisOrientation": 3601,
}
_NO_CLIMB: Final = {"deltaAltitude": 12_800}
_CAUSE_NAMES: Final = {
    0: "reserved",
    1: "trafficCondition",
    2: "accident",
    3: "roadworks",
    5: "impassability",
    6: "adverseWeatherCondition-Adhesion",
    7: "aquaplaning",
    9: "hazardousLocation-SurfaceCondition",
    10: "hazardousLocation-ObstacleOnTheRoad",
    11: "hazardousLocation-AnimalOnTheRoad",
    12: "humanPresenceOnTheRoad",
    14: "wrongWayDriving",
    15: "rescueAndRecoveryWorkInProgress",
    17: "adverseWeatherCondition-ExtremeWeatherCondition",
    18: "adverseWeatherCondition-Visibility",
    19: "adverseWeatherCondition-Precipitation",
    26: "slowVehicle",
    27: "dangerousEndOfQueue",
    91: "vehicleBreakdown",
    92: "postCrash",
    93: "humanProblem",
    94: "stationaryVehicle",
    95: "emergencyVehicleApproaching",
    96: "hazardousLocation-DangerousCurve",
    97: "collisionRisk",
    98: "signalViolation",
    99: "dangerousSituation",
}


def read_flat_cam(cam: Tree, station_id: int | None) -> VehicleState:
    fields: dict[str, Any] = {
        field: NOTATION.read_quantity(scale, cam.get(key)) for key, (field, scale) in _FLAT_FIELDS.items()
    }
    return VehicleState(station_id, station_type=etsi.STATION_TYPES.get(cam.get("stationType", 0)), **fields)


def write_flat_cam(vehicle: VehicleState) -> Tree:
    fields = {
        key: NOTATION.quantity(scale, getattr(vehicle, field)) for key, (field, scale) in _FLAT_FIELDS.items()
    }
    return {"stationType": etsi.STATION_CODES[vehicle.station_type], **fields, **_FLAT_CONSTANTS}


def write_nested_cam(vehicle: VehicleState, utc: float, release: int) -> Tree:
    quantity = NOTATION.quantity
    along = quantity(units.ETSI_ACCELERATION, vehicle.acceleration_mps2)
    if release == 1:
        acceleration = {"longitudinalAccelerationValue": along, "longitudinalAccelerationConfidence": 102}
    else:
        acceleration = {"value": along, "confidence": 102}
    motion = {
        "heading": {
            "headingValue": quantity(units.ETSI_HEADING, vehicle.heading_deg),
            "headingConfidence": 127,
        },
        "speed": {"speedValue": quantity(units.ETSI_SPEED, vehicle.speed_mps), "speedConfidence": 127},
        "driveDirection": 0,
        "vehicleLength": {
            "vehicleLengthValue": quantity(units.ETSI_LENGTH, vehicle.length_m),
            "vehicleLengthConfidenceIndication": 4,
        },
        "vehicleWidth": quantity(units.ETSI_WIDTH, vehicle.width_m),
        "longitudinalAcceleration": acceleration,
        "curvature": {"curvatureValue": 1023, "curvatureConfidence": 7},
        "curvatureCalculationMode": 2,
        "yawRate": {
            "yawRateValue": quantity(units.ETSI_YAW_RATE, vehicle.yaw_rate_dps),
            "yawRateConfidence": 8,
        },
    }
    parameters = {
        "basicContainer": _basic_container(vehicle, release),
        "highFrequencyContainer": {"basicVehicleContainerHighFrequency": motion},
        **(_details(vehicle) if etsi.has_details(vehicle) else {}),
    }
    return {"generationDeltaTime": units.its_time_ms(utc) % 65_536, "camParameters": parameters}


def _basic_container(state: VehicleState, release: int) -> Tree:
    position = write_position(state.latitude, state.longitude, state.altitude_m, NOTATION)
    if release == 2:
        position["positionConfidenceEllipse"] = _NO_ELLIPSE_2
    return {"stationType": etsi.STATION_CODES[state.station_type], "referencePosition": position}


def _details(vehicle: VehicleState) -> Tree:
    role, lights = etsi_role(vehicle.role), vehicle.lights or ()
    history = [
        present({"pathPosition": write_step(north, east, NOTATION) | _NO_CLIMB, "pathDeltaTime": interval})
        for north, east, interval in path_steps(vehicle)
    ]
    details = {
        "vehicleRole": ETSI_ROLES.index(role),
        "exteriorLights": {name: light in lights for light, name in etsi.LIGHTS.items()},
        "pathHistory": history,
    }
    containers: Tree = {"lowFrequencyContainer": {"basicVehicleContainerLowFrequency": details}}
    if special := etsi.SPECIAL_CONTAINERS.get(role):
        alarms = {name: light in lights for light, name in etsi.ALARMS.items()}
        content: Tree = {"lightBarSirenInUse": alarms} if special.has_siren else {"embarkationStatus": False}
        if role == "special_transport":
            content["specialTransportType"] = NOTATION.bits("SpecialTransportType")
        containers["specialVehicleContainer"] = {special.name: content}
    return containers


def write_vam(person: VehicleState, utc: float, release: int) -> Tree:
    quantity = NOTATION.quantity
    names = ("headingValue", "headingConfidence") if release == 1 else ("value", "confidence")
    motion = {
        "heading": dict(zip(names, (quantity(units.ETSI_HEADING, person.heading_deg), 127), strict=True)),
        "speed": {"speedValue": quantity(units.ETSI_SPEED, person.speed_mps), "speedConfidence": 127},
        "longitudinalAcceleration": {
            "longitudinalAccelerationValue": quantity(units.ETSI_ACCELERATION, person.acceleration_mps2),
            "longitudinalAccelerationConfidence": 102,
        },
    }
    parameters = {"basicContainer": _basic_container(person, release), "vruHighFrequencyContainer": motion}
    return {"generationDeltaTime": units.its_time_ms(utc) % 65_536, "vamParameters": parameters}


def write_denm(hazard: Hazard, utc: float, release: int) -> Tree:
    denm = etsi.write_denm(hazard, utc, NOTATION)
    if release == 1:
        return denm
    action = denm["management"].pop("actionID")
    action["originatingStationId"] = action.pop("originatingStationID")
    denm["management"]["actionId"] = action
    if situation := denm.get("situation"):
        cause = situation["eventType"]["causeCode"]
        if cause not in _CAUSE_NAMES:
            raise FrameError(f"cause {cause} has no known name in Vanetza; use one of {list(_CAUSE_NAMES)}")
        situation["eventType"] = {"ccAndScc": {f"{_CAUSE_NAMES[cause]}{cause}": hazard.sub_cause}}
    return denm
