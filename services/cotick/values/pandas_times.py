"""Codecs for pandas's Timestamp, Timedelta and NaT. Unlike their base classes, they have nanoseconds."""

import sys
from datetime import timezone
from importlib import import_module
from typing import Any

from cotick.values.codec import Codec, always
from cotick.values.standard import has_standard_zone


def pandas_codec(kind: Any) -> Codec | None:
    if not (str(kind.__module__).startswith("pandas") and (pandas := sys.modules.get("pandas"))):
        return None
    if kind is type(pandas.NaT):
        return Codec(lambda _: (None, ()), lambda *_: pandas.NaT, always)
    if kind is pandas.Timedelta:
        return _timedelta_codec(kind)
    return _timestamp_codec(kind) if kind is pandas.Timestamp else None


def _timedelta_codec(kind: Any) -> Codec:
    def load(data: Any) -> Any:
        """A bare number is seconds. pandas would read it as nanoseconds."""
        return kind(data, unit="s") if isinstance(data, int | float) else kind(data)

    return Codec(lambda span: (None, [span.asm8]), lambda _, parts: kind(*parts), always, load)


def _timestamp_codec(kind: Any) -> Codec:
    """The header is the name of a pytz zone, if there is one. pandas uses pytz before version 3."""

    def split(stamp: Any) -> tuple[str | None, list[Any]]:
        zone = stamp.tzinfo if has_standard_zone(stamp) else timezone(stamp.utcoffset())
        return _pytz_name(stamp), [stamp.asm8, zone]

    def join(name: str | None, parts: list[Any]) -> Any:
        instant, zone = parts
        if zone is None:
            return kind(instant)
        return kind(instant, tz="UTC").tz_convert(import_module("pytz").timezone(name) if name else zone)

    return Codec(split, join, lambda stamp: has_standard_zone(stamp) or bool(_pytz_name(stamp)), kind)


def _pytz_name(stamp: Any) -> str | None:
    return stamp.tzinfo.zone if type(stamp.tzinfo).__module__.startswith("pytz") else None


def has_nanoseconds(value: Any) -> bool:
    return bool(getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0))
