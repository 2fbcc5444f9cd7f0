"""The codecs of the standard library's types."""

import dataclasses
import ipaddress
import re
import struct
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from itertools import chain
from operator import attrgetter, is_
from random import Random
from types import MappingProxyType, SimpleNamespace
from typing import Any, Final
from uuid import UUID
from zoneinfo import ZoneInfo

from cotick.values.codec import SCALARS, Codec, always, registered

_FACTORIES: Final = {kind.__name__: kind for kind in (list, dict, set, int, float, str, bool, deque, Counter)}
_TWISTER: Final = struct.Struct("<625I")
_ORDERED: Final = SCALARS | {tuple}
_CLOCK: Final = ("hour", "minute", "second", "microsecond")
_CALENDAR: Final = ("year", "month", "day")


def in_order(members: Collection[Any]) -> list[Any]:
    """Sets are filled in this order, so that a set's order does not depend on how often it was copied."""
    if _ORDERED.issuperset(map(type, members)):
        with suppress(TypeError):
            return sorted(members)
    return sorted(members, key=_spelling)


def _spelling(value: Any) -> str:
    """The value's `repr`, without the memory address that a user's class may show there."""
    if codec := registered.get(type(value)):
        return _spelling(codec.split(value)[1])
    if " at 0x" not in (text := repr(value)):
        return text
    if dataclasses.is_dataclass(value):
        parts: Any = [type(value).__name__, *(getattr(value, one.name) for one in dataclasses.fields(value))]
    elif isinstance(value, tuple | list | frozenset):
        parts = in_order(value) if isinstance(value, frozenset) else value
    else:
        return text
    return f"({', '.join(map(_spelling, parts))})"


def _is_in_order(members: frozenset[Any]) -> bool:
    return all(map(is_, members, frozenset(in_order(members))))


def _entries(mapping: Mapping[Any, Any]) -> list[Any]:
    return [*chain.from_iterable(mapping.items())]


def _paired(parts: list[Any]) -> dict[Any, Any]:
    return dict(zip(parts[::2], parts[1::2], strict=True))


def _mapping(make: Callable[[dict[Any, Any]], Any]) -> Codec:
    return Codec(lambda value: (None, _entries(value)), lambda _, parts: make(_paired(parts)))


def _split_defaultdict(value: defaultdict[Any, Any]) -> tuple[Any, list[Any]]:
    """A built-in factory is stored by name. Any other stays in the header: it can be copied, but not sent."""
    factory: Any = value.default_factory
    return factory.__name__ if factory in _FACTORIES.values() else factory, _entries(value)


def _join_defaultdict(factory: Any, parts: list[Any]) -> defaultdict[Any, Any]:
    return defaultdict(_FACTORIES.get(factory, factory), _paired(parts))


def _of_fields(make: Callable[..., Any], *names: str, load: Callable[[Any], Any] | None = None) -> Codec:
    fields = attrgetter(*names)
    return Codec(lambda value: (fields(value), ()), lambda header, _: make(*header), always, load)


def of_text(make: Callable[[str], Any]) -> Codec:
    return Codec(lambda value: (str(value), ()), lambda text, _: make(text), always)


def has_standard_zone(value: Any) -> bool:
    zone = value.tzinfo
    return zone is None or type(zone) is timezone or (type(zone) is ZoneInfo and zone.key is not None)


def _zoned(make: Callable[..., Any], *names: str) -> Codec:
    """A zone of another library becomes its offset at that moment."""
    fields = attrgetter("fold", *names)

    def split(value: Any) -> tuple[Any, tuple[Any]]:
        if has_standard_zone(value):
            return fields(value), (value.tzinfo,)
        return fields(value), (None if (offset := value.utcoffset()) is None else timezone(offset),)

    return Codec(split, lambda header, zone: make(*header[1:], *zone, fold=header[0]), has_standard_zone)


def _split_random(stream: Random) -> tuple[Any, tuple[()]]:
    version, words, gauss = stream.getstate()
    return (version, _TWISTER.pack(*words), gauss), ()


def _join_random(header: Any, _: list[Any]) -> Random:
    stream = Random(0)
    stream.setstate((header[0], _TWISTER.unpack(header[1]), header[2]))
    return stream


def _load_bytearray(data: Any) -> bytearray:
    return bytearray(data.encode() if isinstance(data, str) else iter(data))


STANDARD: Final[dict[type, Codec]] = {
    tuple: Codec(lambda value: (None, value), lambda _, parts: tuple(parts), always),
    list: Codec(lambda value: (None, value), lambda _, parts: parts),
    set: Codec(lambda value: (None, in_order(value)), lambda _, parts: set(parts)),
    frozenset: Codec(lambda value: (None, in_order(value)), lambda _, parts: frozenset(parts), _is_in_order),
    deque: Codec(lambda value: (value.maxlen, value), lambda maxlen, parts: deque(parts, maxlen)),
    dict: _mapping(lambda entries: entries),
    Counter: _mapping(Counter),
    OrderedDict: _mapping(OrderedDict),
    MappingProxyType: _mapping(MappingProxyType),
    defaultdict: Codec(_split_defaultdict, _join_defaultdict),
    SimpleNamespace: Codec(
        lambda value: (None, _entries(vars(value))),
        lambda _, parts: SimpleNamespace(**_paired(parts)),
        load=lambda data: SimpleNamespace(**data),
    ),
    bytearray: Codec(
        lambda value: (bytes(value), ()), lambda data, _: bytearray(memoryview(data)), load=_load_bytearray
    ),
    range: _of_fields(range, "start", "stop", "step", load=lambda data: range(*data)),
    complex: _of_fields(complex, "real", "imag"),
    Fraction: _of_fields(Fraction, "numerator", "denominator"),
    Decimal: of_text(Decimal),
    UUID: of_text(UUID),
    date: _of_fields(date, *_CALENDAR),
    time: _zoned(time, *_CLOCK),
    datetime: _zoned(datetime, *_CALENDAR, *_CLOCK),
    timedelta: _of_fields(timedelta, "days", "seconds", "microseconds"),
    timezone: Codec(lambda zone: (None, zone.__getinitargs__()), lambda _, parts: timezone(*parts), always),
    ZoneInfo: of_text(ZoneInfo),
    re.Pattern: _of_fields(re.compile, "pattern", "flags"),
    Random: Codec(_split_random, _join_random, load=Random),
    **{
        kind: of_text(kind)
        for role in ("Address", "Network", "Interface")
        for kind in (getattr(ipaddress, f"IPv4{role}"), getattr(ipaddress, f"IPv6{role}"))
    },
}
