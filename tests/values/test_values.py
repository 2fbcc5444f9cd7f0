"""A value takes its port's type when it is emitted, and no receiver can tell where it came from."""

import math
from dataclasses import dataclass
from datetime import date
from enum import Enum
from fractions import Fraction
from typing import Any, Literal, NamedTuple

import pytest

from cotick import Atomic, Input, ModelError, Output, Variant
from cotick.values import plain, value_type
from tests.kernel.harness import everywhere, net
from tests.kernel.parts import once


class Colour(Enum):
    RED = 1


class Point(NamedTuple):
    x: float
    y: float


class Label(str):
    pass


@dataclass(frozen=True)
class Parcel:
    colour: Colour
    stops: tuple[Point, ...]


@dataclass(frozen=True)
class Lookalike:
    colour: Colour
    stops: tuple[Point, ...]


@dataclass(frozen=True)
class Shape(Variant):
    pass


@dataclass(frozen=True)
class Polygon(Shape):
    sides: list[int]


def received(sent_as, value, taken_as, take=repr):
    """What two receivers make of a value."""

    class Sender(Atomic):
        out = Output[sent_as]()

    class Receiver(Atomic):
        into = Input[taken_as]()
        got: str = ""

        def external(self, elapsed, inputs):
            self.got = take(inputs[self.into][0])

    sender = once(1, lambda self: self.out(value), Sender)
    state = everywhere(net("a.out b.into", "a.out c.into", a=sender, b=Receiver, c=Receiver)).state
    assert state["b"] == state["c"]
    return state["b"]["got"]


@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [
        (float, 2, 2.0),
        (float, -math.inf, -math.inf),
        (float, math.nan, math.nan),
        (int, 7**99, 7**99),
        (str, Label("道路"), "道路"),
        (bytes, b"\xff\0", b"\xff\0"),
        (None, None, None),
        (int | None, None, None),
        (tuple[int, ...], [1, 2], (1, 2)),
        (list[int], (1, 2), [1, 2]),
        (set[int], {8, 0}, {0, 8}),
        (frozenset[int], [8, 0], frozenset({0, 8})),
        (dict[int, list[str]], {2: ("b",), 1: []}, {2: ["b"], 1: []}),
        (dict[tuple[int, int], Colour], {(0, 1): Colour.RED}, {(0, 1): Colour.RED}),
        (dict[Colour, int], {Colour.RED: 2**64}, {Colour.RED: 2**64}),
        (Point, (1, 2), Point(1.0, 2.0)),
        (Parcel, Parcel(Colour.RED, [(1, 2)]), Parcel(Colour.RED, (Point(1.0, 2.0),))),
        (Shape, Polygon([3, 4]), Polygon([3, 4])),
        (date, date(2022, 1, 2), date(2022, 1, 2)),
        (Fraction, Fraction(1, 3), Fraction(1, 3)),
        (Any, [Point(1, 2), Colour.RED], [Point(1, 2), Colour.RED]),
    ],
)
def test_a_value_arrives_as_its_ports_type(kind, value, expected):
    assert received(kind, value, kind) == repr(expected)


def test_a_value_takes_the_type_of_a_wider_input():
    assert received(int, 2, float) == "2.0"


@pytest.mark.parametrize(
    ("kind", "value", "inner"),
    [(list[int], [1], lambda got: got), (Shape, Polygon([1]), lambda got: got.sides)],
)
def test_nobody_shares_a_mutable_value(kind, value, inner):
    def spoil(got):
        inner(got).append(2)
        return repr(inner(got))

    assert received(kind, value, kind, spoil) == "[1, 2]"
    assert inner(value) == [1]


@pytest.mark.parametrize(
    ("kind", "value", "reason"),
    [
        (int, 2.5, "2.5 is not a valid int"),
        (Literal["on", "off"], "of", "should be 'on' or 'off'"),
        (list[Shape | Parcel], [Lookalike(Colour.RED, ())], "a Lookalike would arrive as a Parcel"),
        (Any, print, "cannot be sent or saved"),
        (Atomic, 1, "values of type Atomic cannot be sent or saved"),
        (Shape, "Polgon", "did you mean 'Polygon'"),
        (Shape, {"kind": "Polygon", "side": []}, "did you mean 'sides'"),
        (Shape, "os.py:system", "there is no Shape called"),
    ],
)
def test_a_value_that_would_not_arrive_as_it_left_is_refused(kind, value, reason):
    with pytest.raises(ModelError, match=reason):
        value_type(kind).conform(value)


@pytest.mark.parametrize(
    ("source", "target", "fits"),
    [
        (int, float, True),
        (float, int, False),
        (int, str, False),
        (int, int | None, True),
        (int | None, int, False),
        (Literal["a"], str, True),
        (str, Literal["a"], False),
        (tuple[int, int], tuple[float, ...], True),
        (tuple[int, ...], tuple[int, int], False),
        (dict[str, int], dict[str, str], False),
        (Polygon, Shape, True),
        (Shape, Polygon, False),
        (Any, int, True),
    ],
)
def test_which_outputs_fit_which_inputs(source, target, fits):
    assert value_type(source).feeds(value_type(target)) == fits


def test_a_set_has_one_plain_form_whatever_its_order():
    assert plain({"b", "a", "c"}) == ("a", "b", "c")
    assert plain({1, "a", None}) == ("a", 1, None)
