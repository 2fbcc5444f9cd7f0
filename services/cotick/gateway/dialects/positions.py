"""ETSI's reference position, which most of its messages have."""

from typing import Any, Final

from cotick.gateway.dialects import units
from cotick.gateway.dialects.asn1 import Notation, Tree

_NO_ELLIPSE: Final = {"semiMajorConfidence": 4095, "semiMinorConfidence": 4095, "semiMajorOrientation": 3601}


def read_position(position: Tree, notation: Notation) -> dict[str, Any]:
    return {
        "latitude": notation.read_quantity(units.LATITUDE, position["latitude"]),
        "longitude": notation.read_quantity(units.LONGITUDE, position["longitude"]),
        "altitude_m": notation.read_quantity(units.ETSI_ALTITUDE, position["altitude"]["altitudeValue"]),
    }


def write_position(
    latitude: float | None, longitude: float | None, altitude_m: float | None, notation: Notation
) -> Tree:
    return {
        "latitude": notation.quantity(units.LATITUDE, latitude),
        "longitude": notation.quantity(units.LONGITUDE, longitude),
        "positionConfidenceEllipse": _NO_ELLIPSE,
        "altitude": {
            "altitudeValue": notation.quantity(units.ETSI_ALTITUDE, altitude_m),
            "altitudeConfidence": notation.enumerated("unavailable", 15),
        },
    }
