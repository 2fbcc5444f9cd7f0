from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import Field

from cotick import ModelError
from cotick.values import plain, value_type


class Point(NamedTuple):
    x: float
    y: int


@dataclass(frozen=True)
class Path:
    points: tuple[Point, ...]
    end: Point | None
    colour: Literal["red", "green"]


@dataclass(frozen=True)
class Bounded:
    share: Annotated[float, Field(le=1)]
    name: str


numbers = st.sampled_from([0, 1, True, 1.0, 2.5, "3"])
points = st.builds(Point, numbers, numbers) | st.just(Point(0.5, 1)) | st.tuples(numbers, numbers)
sequences = st.lists(points, max_size=2)
paths = st.builds(
    Path, sequences | sequences.map(tuple), points | st.none(), st.sampled_from(["red", "blue"])
)


@given(paths | st.just(Path((Point(0.5, 1),), None, "red")))
def test_only_a_value_that_the_bus_would_leave_alone_is_spared_the_trip(path):
    kind = value_type(Path)
    try:
        arrives_as_it_left = repr(kind.load(plain(path))) == repr(path)
    except ModelError:
        arrives_as_it_left = False
    assert kind.is_exact(path) == arrives_as_it_left


def test_a_constraint_is_still_checked():
    with pytest.raises(ModelError, match="less than or equal to 1"):
        value_type(Bounded).conform(Bounded(1.5, "too much"))
