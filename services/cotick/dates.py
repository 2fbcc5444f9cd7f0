"""Dates as people write them, and the calendar that ties a run's time to them.

Simulated time is elapsed time, so a day on which the clocks change has 23 or 25 hours. Nothing here guesses:
a text with two meanings, or with none, raises InputError with the reason.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from typing import Final, Literal, NamedTuple, Self, TypeAlias

from cotick.errors import InputError, suggestion

DateOrder: TypeAlias = Literal["dmy", "mdy", "ymd"]

_MICROSECOND: Final = timedelta(microseconds=1)
_MONTH_NAMES: Final = "january february march april may june july august september october november december"
_MONTHS: Final = {
    name[:length]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, 9)
}
_TIMESTAMP: Final = re.compile(
    r"""(?P<day>
        (?:\d{1,4}|[a-z]{3,9})(?P<mark>[-/.]|\.?\ )(?:\d{1,2}|[a-z]{3,9})(?:(?P=mark)|,?\ )(?:\d{4}|\d\d?)
        | \d{8}(?=[T\s])
    )
    (?:(?:T|,?\s+)(?P<hour>\d\d?)
        (?:(?P<colon>:?)(?P<minute>\d\d)(?:(?P=colon)(?P<second>\d\d(?:[.,]\d{1,9})?))?)?
        (?:\s*(?P<half>[ap])\.?m\b\.?)?
    )?
    \s*(?P<zone>[-+a-z\[].{0,80})?""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_OFFSET: Final = re.compile(r"(?:UTC|GMT)?\s*(?P<sign>[-+])(?P<hours>[01]?\d)(?::?(?P<minutes>[0-5]\d))?")
_OFFSET_AND_NAME: Final = re.compile(r"(?P<offset>Z|[-+][\d:]+)?\s*\[?(?P<name>[\w/+-]+/[\w/+-]+)\]?")


class Timestamp(NamedTuple):
    """A local date and time, and the zone text that followed it."""

    wall: datetime
    zone: str


def is_timestamp(text: str) -> bool:
    """Whether the text has the form of a date. The date may not exist."""
    return bool(_matched(text))


def _matched(text: str) -> re.Match[str] | None:
    return _TIMESTAMP.fullmatch(text if text.isascii() else " ".join(text.split()))  # no-break spaces


def parse_timestamp(text: str, order: DateOrder | None = None) -> Timestamp:
    """`order` decides between the readings of a date that has several."""
    if not (written := _matched(text)):
        raise InputError(f"{text!r:.80} is not a date, such as 2024-06-01 14:30")
    days = _readings(written["day"])
    if order in days or (days and _has_one_order(written["day"])):
        day = days[order] if order in days else next(iter(days.values()))
    elif order or not days:
        raise InputError(f"there is no date {written['day']}" + (f" in the order {order}" if order else ""))
    elif len(set(days.values())) > 1:
        raise InputError(f"{_meanings(written['day'])}; write the year first, as in {min(days.values())}")
    else:
        day = next(iter(days.values()))
    hour, minute = int(written["hour"] or 0), int(written["minute"] or 0)
    second = float((written["second"] or "0").replace(",", "."))
    if written["half"] and 1 <= hour <= 12:
        hour = hour % 12 + 12 * (written["half"] in "pP")
    elif written["half"] or (hour, minute, second) > (24, 0, 0):
        raise InputError(f"there is no such time of day as in {text!r:.80}")
    if minute > 59 or second >= 60:
        raise InputError(f"there is no such time of day as in {text!r:.80}")
    clock = timedelta(hours=hour, minutes=minute, seconds=second)
    return Timestamp(datetime.combine(day, time()) + clock, written["zone"] or "")


def _parts(day: str) -> list[str]:
    return [day[:4], day[4:6], day[6:]] if day.isdecimal() else re.findall(r"\w+", day.lower())


@lru_cache(maxsize=64)
def _orders_by_form(day: str) -> tuple[DateOrder, ...]:
    first, second, third = _parts(day)
    if first.isalpha():
        return ("mdy",)
    if len(first) > 2 or len(third) == 1:
        return ("ymd",)
    if second.isalpha() or "." in day:  # where dates have points, the day comes before the month
        return ("dmy",)
    return ("dmy", "mdy") if len(third) == 4 else ("dmy", "mdy", "ymd")


def _has_one_order(day: str) -> bool:
    return len(_orders_by_form(day)) == 1


@lru_cache(maxsize=64)
def _readings(day: str) -> dict[DateOrder, date]:
    readings = {}
    for order in _orders_by_form(day):
        parts = dict(zip(order, _parts(day), strict=True))
        with suppress(ValueError):
            year = int(parts["y"])
            if len(parts["y"]) <= 2:
                year += 2000 if year < 69 else 1900  # as POSIX has it
            if 1 < year < 9999:  # so that no zone takes it out of the calendar
                readings[order] = date(year, _MONTHS.get(parts["m"]) or int(parts["m"]), int(parts["d"]))
    return readings


def _meanings(day: str) -> str:
    dates = dict.fromkeys(_readings(day).values())
    return f"{day} may mean {' or '.join(f'{one.day} {one:%B %Y}' for one in dates)}"


def order_shown_by(texts: Iterable[str]) -> DateOrder | None:
    """The only order of day, month and year in which all these dates exist.

    It stops reading as soon as it knows. None if the order does not matter.
    """
    orders: set[DateOrder] = {"dmy", "mdy", "ymd"}
    doubtful: dict[str, None] = {}
    for day in (written["day"] for written in map(_matched, texts) if written):
        if _has_one_order(day) and not doubtful:
            return None
        readings = _readings(day)
        if not _has_one_order(day):
            # A date that fits no order is refused when it is read.
            orders = orders.intersection(readings) or orders
        if len(orders) == 1:
            return orders.pop()
        doubtful[day] = None
    for day in doubtful:
        if len({one for order, one in _readings(day).items() if order in orders}) > 1:
            choices = " or ".join(f"`date_order: {order}`" for order in sorted(orders))
            raise InputError(f"{_meanings(day)}, and the other dates do not show which; give {choices}")
    return min(orders) if doubtful else None


@cache
def zone_named(name: str) -> tzinfo:
    """UTC, an offset such as +01:00, or a place such as Europe/Berlin."""
    if name.upper() in ("UTC", "GMT", "Z"):
        return UTC
    if offset := _OFFSET.fullmatch(name):
        size = timedelta(hours=int(offset["hours"]), minutes=int(offset["minutes"] or 0))
        return timezone(-size if offset["sign"] == "-" else size)
    if name.isalpha() and name.isupper():
        raise InputError(
            f"{name} does not say whether the clocks change in summer; "
            "name a place, such as Europe/Berlin, or a fixed offset, such as +01:00"
        )
    from zoneinfo import ZoneInfo, available_timezones  # most runs have no dates

    try:
        if name != "localtime":  # which differs from one machine to the next
            return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        pass
    places = sorted(known for known in available_timezones() if "/" in known)
    by_city = (known for known in places if known.lower().endswith(f"/{name.lower().replace(' ', '_')}"))
    raise InputError(f"there is no time zone {name!r:.80}; {suggestion(next(by_city, name), places)}")


def moments_of(wall: datetime, zone: tzinfo) -> list[datetime]:
    """The moments with this local time: none in a skipped hour, and two in a repeated hour."""
    first, second = wall.replace(tzinfo=zone), wall.replace(tzinfo=zone, fold=1)
    before, after = first.utcoffset() or timedelta(), second.utcoffset() or timedelta()
    return [first] if before == after else [first, second] if before > after else []


def meanings_of(stamp: Timestamp, zone: tzinfo | None) -> list[datetime]:
    """One moment, or two in a repeated hour. `zone` applies unless the timestamp has its own."""
    wall, written = stamp
    if named := _OFFSET_AND_NAME.fullmatch(written):
        zone, written = zone_named(named["name"]), named["offset"] or ""
        if written:
            return [wall.replace(tzinfo=zone_named(written)).astimezone(zone)]
    if written:
        as_abbreviated = [one for one in (moments_of(wall, zone) if zone else ()) if one.tzname() == written]
        if as_abbreviated:
            return as_abbreviated
        zone = zone_named(written)
    if zone is None:
        shown = f"{wall:%Y-%m-%d %H:%M}"
        raise InputError(f"a date needs its time zone, as in {shown} UTC or {shown} Europe/Berlin")
    if not (moments := moments_of(wall, zone)):
        raise InputError(f"there is no {wall:%Y-%m-%d %H:%M} in {zone}, where the clocks go forward then")
    return moments


def parse_moment(text: str, zone: tzinfo | None = None) -> datetime:
    """Parses a single date. One in a repeated hour is refused, because no neighbour shows which is meant."""
    first, *others = meanings_of(parse_timestamp(text), zone)
    if others:
        raise InputError(
            f"{first:%Y-%m-%d %H:%M} occurs twice in {first.tzinfo}, where the clocks go back then; "
            f"write {first.isoformat(' ')} or {others[0].isoformat(' ')}"
        )
    return first


@dataclass(frozen=True, eq=False)
class Calendar:
    """`start` is the date of time 0, in the zone in which other dates are read and shown."""

    start: datetime

    @classmethod
    def parse(cls, text: str, zone: tzinfo | None = None) -> Self:
        return cls(parse_moment(text, zone))

    @classmethod
    def restored(cls, start: str, place: str | None) -> Self:
        moment = parse_moment(start)
        return cls(moment.astimezone(zone_named(place)) if place else moment)

    @property
    def zone(self) -> tzinfo:
        assert self.start.tzinfo
        return self.start.tzinfo

    @property
    def place(self) -> str | None:
        """The zone's name, unless it is a fixed offset."""
        return getattr(self.zone, "key", None)

    def date_at(self, time_s: float) -> datetime:
        return (self.start.astimezone(UTC) + timedelta(seconds=time_s)).astimezone(self.zone)

    def nanoseconds_at(self, moment: datetime) -> int:
        # Convert to UTC: Python subtracts two dates of one zone as local times.
        return (moment.astimezone(UTC) - self.start) // _MICROSECOND * 1000

    def time_of(self, text: str) -> int:
        """The simulated time of a date, in nanoseconds."""
        if (time_ns := self.nanoseconds_at(parse_moment(text, self.zone))) < 0:
            raise InputError(f"{text} is before the run's start, {self.start.isoformat(' ')}")
        return time_ns
