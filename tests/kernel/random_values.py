"""The values that the random models pass around: one for each number, of many types.

A value gives its number back only if its classes, dtypes, shapes and content are all as they were made.
Whoever is done with a value spoils it, so one that is shared does not give its number back either.
"""

from collections import deque
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, field_validator

from cotick import register_type

COUNT = 1000
SPOILT = -1


@dataclass(frozen=True)
class Open:
    number: int


@dataclass(frozen=True)
class Close:
    number: int


@dataclass
class Crate:
    number: int
    items: list[Open | Close]

    def __post_init__(self):
        self.number *= 2  # so it shows if the constructor runs again


@dataclass
class Cask(Crate):
    pass


class Gauge(BaseModel):
    number: int
    crates: list[Crate]

    @field_validator("number")
    @classmethod
    def doubled(cls, number):
        return 2 * number


class Level(IntEnum):
    LOW = 0
    HIGH = 1


class Reading(NamedTuple):
    level: Level
    samples: np.ndarray


class Token:
    def __init__(self, marks):
        self.marks = marks


register_type(Token, lambda token: token.marks, Token)

Value = (
    int
    | float
    | bytes
    | Decimal
    | datetime
    | timedelta
    | Open
    | Close
    | Crate
    | Gauge
    | Reading
    | Token
    | np.ndarray
    | np.float32
    | np.uint16
    | dict[str, list[Open | Close | Crate]]
    | tuple[deque[bytes], set[int]]
)

MAKERS = (
    *[int] * 11,  # they keep a run cheap
    float,
    Open,
    Close,
    np.float32,
    np.uint16,
    lambda n: b"\xff\0%d" % n,
    lambda n: Decimal(f"{n}.10"),
    lambda n: datetime(2000 + n, 1, 1, tzinfo=(None, UTC, timezone(timedelta(hours=-3.5)))[n % 3]),
    lambda n: timedelta(n, microseconds=1),
    lambda n: Crate(n, [Close(n)]),
    lambda n: Cask(n, [Close(n), Open(n)]),
    lambda n: Gauge(number=n, crates=[Cask(n, [])]),
    lambda n: Reading(Level(n % 2), np.array([n, np.nan])),
    lambda n: Token([n]),
    lambda n: np.arange(n, n + 6, dtype=("<i2", ">u4", "f4", "c16")[n % 4]).reshape(2, 3).T,
    lambda n: np.array(n, dtype=("i4", "f8", "M8[s]")[n % 3]),
    lambda n: {"b": [Close(n), Cask(n, [])], "a": []},
    lambda n: (deque([b"%d" % n], maxlen=3), {n}),
)


def value_of(number):
    number %= COUNT
    return MAKERS[number % len(MAKERS)](number)


def described(value):
    """Like `repr`, which is slow for an array and leaves out its dtype."""
    kind = type(value)
    if kind is np.ndarray:
        return value.dtype.str, value.shape, value.tobytes()
    if kind is Reading:
        return kind, repr(value.level), described(value.samples)
    return kind, repr(value.marks if kind is Token else value)


@cache  # as a global, the audit of every run would copy it again and again
def numbers():
    return {described(value_of(number)): number for number in range(COUNT)}


def number_of(value):
    number = numbers().get(described(value))
    assert number is not None, f"nobody has made {value!r}"
    return number


def spoil(value):
    """Changes a value in place, as deep down as it can be changed."""
    match value:
        case np.ndarray():
            value[...] = np.array(COUNT + 10).astype(value.dtype)
        case Reading():
            spoil(value.samples)
        case Crate():
            value.items.append(Open(SPOILT))
        case Gauge():
            spoil(value.crates[0])
        case Token():
            value.marks.append(SPOILT)
        case dict():
            spoil(value["b"][1])
        case tuple():
            value[0].append(b"")
            value[1].add(SPOILT)


def used_up(value):
    """Its number. The value is spoilt."""
    number = number_of(value)
    spoil(value)
    return number
