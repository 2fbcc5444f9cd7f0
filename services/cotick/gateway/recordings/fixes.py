"""A drive as a GPS logger has recorded it, in GPX or CSV."""

import io
import math
import re
import statistics
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice, pairwise
from operator import attrgetter
from pathlib import Path
from typing import Final, NamedTuple

from cotick.extras import import_extra
from cotick.library.v2x import VehicleState
from cotick.library.v2x.geography import displaced, offset_m
from cotick.scenario.csv_text import DELIMITERS, rows_of
from cotick.scenario.source import MEBIBYTE, Where, read_text

_MAX_BYTES: Final = 32 * MEBIBYTE
_LONGEST_GAP_S: Final = 10.0  # between two fixes that are joined by a line
_CLEAR_MOTION_MPS: Final = 0.5  # slower than this, the direction from one fix to the next is noise
_DAY_S: Final = 86_400

_TITLE_ROWS: Final = 20  # that may stand above the header
_COLUMNS: Final = {  # matched against a heading's letters, in lower case; the first match wins
    "time": r"(gps|utc|unix|elapsed)?(time|timestamp|datetime|t|at|seconds|utc)(s|sec|ms|utc|iso)?",
    "latitude": r"(gps)?lat(itude)?(deg|degrees|n)?",
    "longitude": r"(gps)?(lon|long|lng|longitude)(deg|degrees|e)?",
    "speed": r"(gps)?(speed|velocity)(ms|mps|kmh|kph|kmph|mph|kn|knots)?",
    "heading": r"(gps)?(heading|course|bearing|track)(deg|degrees)?",
}
_MPS_PER_UNIT: Final = {
    "kmh": 1 / 3.6,
    "kph": 1 / 3.6,
    "kmph": 1 / 3.6,
    "mph": 0.447_04,
    "kn": 0.5144,
    "knots": 0.5144,
}
_TIME_OF_DAY: Final = re.compile(r"(?:^|[\sT])(\d\d?):(\d\d):(\d\d(?:[.,]\d+)?)\s*([AP]M)?", re.IGNORECASE)
_NOTHING: Final = ("", "nan", "na", "n/a", "null", "none", "-")


class Fix(NamedTuple):
    time_s: float
    latitude: float
    longitude: float
    speed_mps: float | None = None
    heading_deg: float | None = None


class Drive:
    """A recorded drive. Its times count from the first fix."""

    def __init__(self, fixes: list[Fix]) -> None:
        self.fixes = [fix._replace(time_s=round(fix.time_s - fixes[0].time_s, 6)) for fix in fixes]
        self.duration_s = self.fixes[-1].time_s
        # For each leg, the direction of the last clear motion. At the start, that of the first.
        courses = [
            _course_deg(*leg) if _speed_mps(*leg) > _CLEAR_MOTION_MPS else None for leg in pairwise(fixes)
        ]
        course = next((course for course in courses if course is not None), None)
        self._courses_deg = [course := course if own is None else own for own in courses]

    def at(self, time_s: float, station_id: int) -> VehicleState | None:
        """The vehicle's state at this time. None within a long gap between fixes."""
        index = min(bisect_right(self.fixes, time_s, key=attrgetter("time_s")), len(self.fixes) - 1) - 1
        start, end = self.fixes[index : index + 2]
        if end.time_s - start.time_s > _LONGEST_GAP_S and start.time_s < time_s < end.time_s:
            return None
        share = (time_s - start.time_s) / (end.time_s - start.time_s)
        east_m, north_m = _leg_m(start, end)
        speed_mps, heading_deg = _speed_mps(start, end), self._courses_deg[index]
        if start.speed_mps is not None and end.speed_mps is not None:
            speed_mps = start.speed_mps + share * (end.speed_mps - start.speed_mps)
        if start.heading_deg is not None and end.heading_deg is not None:
            turn_deg = (end.heading_deg - start.heading_deg + 180) % 360 - 180
            heading_deg = (start.heading_deg + share * turn_deg) % 360
        place = displaced(start.latitude, start.longitude, share * east_m, share * north_m)
        # The position is the centre, because the antenna is on the roof.
        return VehicleState(
            station_id, *place, speed_mps, heading_deg, station_type="car", reference="centre"
        )


def read_drive(file: Path, named_at: Where) -> Drive:
    text = read_text(file, named_at, _MAX_BYTES)
    fixes: list[Fix] = []
    is_xml = text.lstrip().startswith("<")
    for where, fix in _gpx_fixes(text, str(file)) if is_xml else _csv_fixes(text, str(file)):
        if not (abs(fix.latitude) <= 90 and abs(fix.longitude) <= 180):
            raise where.error(
                f"{fix.latitude:.10g}, {fix.longitude:.10g} is not on Earth; give decimal degrees"
            )
        if fixes and fix.time_s < fixes[-1].time_s:
            raise where.error(
                f"time goes back by {fixes[-1].time_s - fix.time_s:.6g} s; list the fixes in order"
            )
        has_fix = fix.latitude or fix.longitude  # loggers write zeros until they have one
        if has_fix and not (fixes and fix.time_s - fixes[-1].time_s < 1e-3):
            fixes.append(fix)
    if len(fixes) < 2:
        raise Where(str(file), None).error("a drive needs at least two fixes, each with a time of its own")
    _check_speeds(fixes, Where(str(file), None))
    return Drive(fixes)


def _leg_m(start: Fix, end: Fix) -> tuple[float, float]:
    return offset_m(start.latitude, start.longitude, end.latitude, end.longitude)


def _speed_mps(start: Fix, end: Fix) -> float:
    return math.hypot(*_leg_m(start, end)) / (end.time_s - start.time_s)


def _course_deg(start: Fix, end: Fix) -> float:
    return math.degrees(math.atan2(*_leg_m(start, end))) % 360


def _check_speeds(fixes: list[Fix], where: Where) -> None:
    """A column called `speed` or `time` may be in any unit, so check it against the positions."""
    ratios = [
        (start.speed_mps + end.speed_mps) / 2 / max(_speed_mps(start, end), 1e-6)
        for start, end in pairwise(fixes)
        if start.speed_mps and end.speed_mps and min(start.speed_mps, end.speed_mps) > 2
    ]
    if ratios and not 2 / 3 < (ratio := statistics.median(ratios)) < 3 / 2:
        raise where.error(
            f"its speeds are {ratio:.3g} times those that its positions and times show; name the column for "
            "its unit: speed_mps, speed_kmh, speed_mph or speed_knots, and time_s or time_ms"
        )


def _gpx_fixes(text: str, name: str) -> Iterator[tuple[Where, Fix]]:
    gpxpy = import_extra("gpxpy")
    try:
        document = gpxpy.parse(text.lstrip())
    except (gpxpy.gpx.GPXException, ValueError) as error:
        raise Where(name, None).error(f"this is not valid GPX: {error!s:.200}") from None
    for number, point in enumerate(document.walk(only_points=True), 1):
        where = Where(f"{name}, point {number}", None)
        if point.time is None:
            raise where.error("it has no time; a planned route cannot be played, so give a recorded track")
        yield where, Fix(_unix_s(point.time), point.latitude, point.longitude, point.speed, point.course)


def _unix_s(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _csv_fixes(text: str, name: str) -> Iterator[tuple[Where, Fix]]:
    delimiter, header_line, columns = _header(text, name)
    unit = re.fullmatch(_COLUMNS["speed"], columns["speed"][1]) if "speed" in columns else None
    mps_per_unit, in_ms = _MPS_PER_UNIT.get(unit[3], 1.0) if unit else 1.0, columns["time"][1].endswith("ms")
    last_s = 0.0
    for line, row in rows_of(io.StringIO(text, newline=""), name, delimiter):
        cells = {key: row[index] if index < len(row) else "" for key, (index, _) in columns.items()}
        if line <= header_line or _letters(cells["latitude"]) == columns["latitude"][1]:
            continue
        where = Where(name, line)
        latitude, longitude, speed, heading = (
            _number(cells.get(key, ""), key, where) for key in ("latitude", "longitude", "speed", "heading")
        )
        if latitude is not None and longitude is not None:
            last_s = _time_s(cells["time"], last_s, where, in_ms=in_ms)
            # Telephones write -1 for what they do not know.
            speed_mps = None if speed is None or speed < 0 else speed * mps_per_unit
            yield where, Fix(last_s, latitude, longitude, speed_mps, None if heading == -1 else heading)


def _header(text: str, name: str) -> tuple[str, int, dict[str, tuple[int, str]]]:
    """The delimiter, the header's line, and for each known column its place and the letters of its title."""
    for delimiter in DELIMITERS:
        rows = rows_of(io.StringIO(text, newline=""), name, delimiter, strict=False)
        for line, row in islice(rows, _TITLE_ROWS + 1):
            columns: dict[str, tuple[int, str]] = {}
            for index, title in enumerate(map(_letters, row)):
                for key in (key for key, pattern in _COLUMNS.items() if re.fullmatch(pattern, title)):
                    columns.setdefault(key, (index, title))
            if columns.keys() >= {"time", "latitude", "longitude"}:
                return delimiter, line, columns
    raise Where(name, None).error(
        "this is neither a capture nor GPX; as CSV it needs a header with `time`, `latitude` and `longitude`"
    )


def _letters(title: str) -> str:
    return re.sub("[^a-z]", "", title.lower())


def _number(cell: str, what: str, where: Where) -> float | None:
    """None of these quantities reaches the thousands, so a comma is a decimal mark."""
    if cell.lower() in _NOTHING:
        return None
    with suppress(ValueError):
        if math.isfinite(number := float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-").rstrip("°"))):
            return number
    raise where.error(f"the {what} is {cell!r:.40}, not a number")


def _time_s(cell: str, last_s: float, where: Where, *, in_ms: bool) -> float:
    with suppress(ValueError):
        if math.isfinite(number := float(cell.replace(",", "."))):
            return number / 1000 if in_ms or number > 1e11 else number  # no Unix time in seconds is so large
    with suppress(ValueError):
        return _unix_s(datetime.fromisoformat(cell))
    if not (clock := _TIME_OF_DAY.search(cell)):
        raise where.error(f"the time is {cell!r:.40}; give seconds, a time of day, or ISO 8601")
    # Only differences matter, so a date in any other form is passed over.
    hour = int(clock[1]) % 12 + 12 * (clock[4].upper() == "PM") if clock[4] else int(clock[1])
    of_day_s = 3600 * hour + 60 * int(clock[2]) + float(clock[3].replace(",", "."))
    return of_day_s + _DAY_S * round((last_s - of_day_s) / _DAY_S) if last_s else of_day_s
