"""Quantities, identifiers and times as the V2X standards encode them.

Invariants:

- The code for "unavailable" is read as None. None and NaN are written as that code.
- A quantity that exceeds its field is clamped, or sent as the field's code for "out of range".
- An identifier that exceeds its field is refused.
- Only angles and clocks wrap.
"""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from math import isfinite, isnan
from typing import Any, Final, Literal

from cotick.gateway.dialects.base import FrameError


@dataclass(frozen=True)
class Scale:
    """A field that counts `steps` to the SI unit or degree, from `lowest` to `highest`."""

    name: str
    steps: float
    lowest: int
    highest: int
    unavailable: int
    beyond: Literal["clamp", "unavailable", "turn"] = "clamp"
    too_large: int | None = None

    def read(self, raw: Any) -> float | None:
        if raw is None or raw == self.unavailable or raw == self.too_large:
            return None
        return self.checked(number(raw, self.name) / self.steps)

    def checked(self, value: float) -> float:
        """The value, in SI units, if the field can hold it."""
        if not self.lowest - 1 < value * self.steps < self.highest + 0.5:
            raise FrameError(
                f"{self.name} {value:g} is out of its range, "
                f"{self.lowest / self.steps:g} to {self.highest / self.steps:g}"
            )
        return value % 360 if self.beyond == "turn" else value

    def write(self, value: float | None) -> int:
        if value is None or isnan(value):
            return self.unavailable
        raw = value * self.steps
        if self.beyond == "turn":
            return round(raw) % self.highest if isfinite(raw) else self.unavailable
        if self.lowest <= raw <= self.highest:
            return round(raw)
        if self.beyond == "unavailable":
            return self.unavailable
        return self.lowest if raw < self.lowest else self.too_large or self.highest


# Clamping would move a position, so an invalid one is sent as unavailable.
LATITUDE: Final = Scale("latitude", 1e7, -900_000_000, 900_000_000, 900_000_001, "unavailable")
LONGITUDE: Final = Scale("longitude", 1e7, -1_800_000_000, 1_800_000_000, 1_800_000_001, "unavailable")

DELTA_DEGREES: Final = Scale("a step in degrees", 1e7, -131_071, 131_071, 131_072, "unavailable")

ETSI_ALTITUDE: Final = Scale("altitude", 100, -100_000, 800_000, 800_001)
ETSI_SPEED: Final = Scale("speed", 100, 0, 16_382, 16_383)
ETSI_HEADING: Final = Scale("heading", 10, 0, 3600, 3601, "turn")
ETSI_ACCELERATION: Final = Scale("acceleration", 10, -160, 160, 161)
ETSI_LENGTH: Final = Scale("length", 10, 1, 1021, 1023, too_large=1022)
ETSI_WIDTH: Final = Scale("width", 10, 1, 60, 62, too_large=61)
ETSI_YAW_RATE: Final = Scale("yaw rate", 100, -32_766, 32_766, 32_767)

SAE_LONGITUDE: Final = replace(LONGITUDE, lowest=-1_799_999_999)
SAE_ELEVATION: Final = Scale("elevation", 10, -4095, 61_439, -4096)
SAE_SPEED: Final = Scale("speed", 50, 0, 8190, 8191)
SAE_HEADING: Final = Scale("heading", 80, 0, 28_800, 28_800, "turn")
SAE_ACCELERATION: Final = Scale("acceleration", 100, -2000, 2000, 2001)
SAE_LENGTH: Final = Scale("length", 100, 1, 4095, 0)
SAE_WIDTH: Final = Scale("width", 100, 1, 1023, 0)

MAX_STATION_ID: Final = 2**32 - 1
NO_MINUTE: Final = 527_040  # the code for an unknown minute of the year
LAST_MS_OF_MINUTE: Final = 60_999  # with a leap second; a higher code means "unknown"


def number(value: Any, name: str) -> float:
    if type(value) not in (int, float) or not isfinite(value):
        raise FrameError(f"{name} is {value!r:.40}, not a number")
    return float(value)


def whole(value: Any, name: str, highest: int) -> int:
    """Checks an identifier or a code. Unlike a quantity, it cannot be clamped."""
    # Some JSON writers put a point in every number.
    integral = value.is_integer() if isinstance(value, float) else isinstance(value, int)
    if isinstance(value, bool) or not integral or not 0 <= value <= highest:
        raise FrameError(f"{name} is {value!r:.40}; it must be a whole number from 0 to {highest}")
    return int(value)


def whole_or_none(value: Any, name: str, highest: int) -> int | None:
    return None if value is None else whole(value, name, highest)


def present(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields that have a value: an optional one is left out, never null."""
    return {name: value for name, value in fields.items() if value is not None}


_ITS_EPOCH_MS: Final = 1_072_915_200_000
_LEAP_MS: Final = 5000


def its_time_ms(utc: float) -> int:
    """ETSI's time: milliseconds since 2004, with the leap seconds that Unix time leaves out."""
    return max(0, round(utc * 1000) - _ITS_EPOCH_MS + _LEAP_MS)


def minute_of_year(utc: float) -> int:
    moment = datetime.fromtimestamp(utc, UTC)
    return (moment.timetuple().tm_yday - 1) * 1440 + moment.hour * 60 + moment.minute


def ms_of_minute(utc: float) -> int:
    return int(utc % 60 * 1000)
