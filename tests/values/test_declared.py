"""What a declared type does to a model's value, and to data from outside."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from enum import Enum
from threading import Thread
from typing import Annotated, Any, Generic, Literal, NamedTuple, TypeVar

import numpy as np
import pytest
from numpy.typing import ArrayLike, NDArray
from pydantic import AfterValidator, BaseModel, Field, RootModel
from typing_extensions import TypedDict

from cotick import ModelError, Variant, register_type
from cotick.values import copied, message_content, recorded, value_type
from tests.values.test_codecs import Colour, Label, Money, Order, Point, Stack, Trip

T = TypeVar("T")


@dataclass(frozen=True)
class Go:
    lane: int


@dataclass(frozen=True)
class Stop:
    lane: int


@dataclass(frozen=True)
class Turn(Go):
    angle: float


@dataclass(frozen=True)
class Bounded:
    share: Annotated[float, Field(le=1)]


@dataclass(frozen=True)
class Box(Generic[T]):
    item: T


@dataclass
class Tree:
    heights: NDArray[np.float32]
    planted: datetime | None = None
    branches: "tuple[Tree, ...]" = ()


@dataclass(frozen=True)
class Kernel(Variant):
    weights: np.ndarray


class Row(NamedTuple):
    cells: np.ndarray


class Reading(TypedDict):
    level: float
    order: Go | Stop


@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [
        (list[Go | Stop], [Stop(1), Turn(1, 2)], [Stop(1), Turn(1, 2.0)]),
        (tuple[Go, ...] | None, [Turn(1, 2.0)], (Turn(1, 2.0),)),
        (dict[str, Go | Stop], {"a": Stop(1)}, {"a": Stop(1)}),
        (list[int] | list[str], ["1"], ["1"]),
        (Reading, {"level": 1, "order": Stop(1)}, {"level": 1.0, "order": Stop(1)}),
        (Box[float], Box(1), Box(1.0)),
        (Box[Go | Stop], {"item": Stop(1)}, Box(Stop(1))),
        (Trip, Trip(2.0), Trip(2.0)),
        (Trip, {"length": 2}, Trip(2.0)),
        (Annotated[int, AfterValidator(lambda n: n * 2)], 2, 2),
        (int, np.int64(2), 2),
        (int, True, 1),
        (int, Colour.RED, 1),
        (float, np.float64(2), 2.0),
        (float | None, np.int8(2), 2.0),
        (int | float, np.float32(2), 2.0),
        (bool, np.bool_(True), True),
        (list[float], np.arange(2), [0.0, 1.0]),
        (Any, [np.float32(2)], [np.float32(2)]),
        (np.float32, 2, np.float32(2)),
        (np.ndarray, [1, 2], np.array([1, 2])),
        (NDArray[np.float64], np.arange(2), np.array([0.0, 1.0])),
        (NDArray[np.floating], np.ones(1, "f4"), np.ones(1, "f4")),
        (Sequence[float], deque([1]), deque([1.0])),
        (Mapping[str, int], Counter("aa"), Counter("aa")),
        (dict[str, int], defaultdict(lambda: 1, a=2), {"a": 2}),
        (tuple[float, float], Point(1, 2), Point(1.0, 2.0)),
        (Literal[Colour.RED, 2], Colour.RED, Colour.RED),
        (Decimal, "1.10", Decimal("1.10")),
        (timedelta, np.timedelta64(5, "m"), timedelta(minutes=5)),
        (list[timedelta], np.array([1500], "m8[ms]"), [timedelta(seconds=1.5)]),
        (Iterable[float], np.ones(2), np.ones(2)),
        (ArrayLike, np.ones(2), np.ones(2)),
        (ArrayLike, [1, 2.5], [1, 2.5]),
        (Reading, {"level": 1.0, "order": Go(1), "note": "x"}, {"level": 1.0, "order": Go(1), "note": "x"}),
    ],
)
def test_a_value_conforms(kind, value, expected):
    assert repr(value_type(kind).conform(value)) == repr(expected)


def test_subclasses_of_built_in_types_keep_their_class():
    stack = value_type(list[str | float]).conform(Stack([Label("a"), 1]))
    assert [type(stack), *map(type, stack)] == [Stack, Label, float]


def test_a_value_that_is_right_and_immutable_is_not_copied():
    orders = (Go(1), Stop(2), Turn(1, 2.0))
    assert value_type(tuple[Go | Stop, ...]).conform(orders) is orders


@pytest.mark.parametrize(
    ("kind", "value", "reason"),
    [
        (Bounded, Bounded(1.5), "Bounded.share: .* less than or equal to 1"),
        (tuple[Go, ...], (Stop(1),), "a Stop would arrive as a Go"),
        (tuple[int, int], (1,), "is not a valid tuple"),
        (int, np.float64(2.5), "2.5 is not a valid int"),
        (NDArray[np.int8], np.array([300]), "would lose values as int8"),
        (NDArray[np.int64], [0.5], "would lose values as int64"),
        (NDArray[np.float64], np.array([2**53 + 1]), "would lose values as float64"),
        (NDArray[np.float32], np.array([1e300]), "would lose values as float32"),
        (NDArray[np.float64], [1.0, None], "would lose values as float64"),
        (np.int64, 2.5, "would lose values as int64"),
        (np.bool_, 2, "would lose values as bool"),
        (np.ndarray, "text", "written as a list"),
    ],
)
def test_a_wrong_value_is_refused(kind, value, reason):
    with pytest.raises(ModelError, match=reason):
        value_type(kind).conform(value)


@pytest.mark.parametrize(
    ("kind", "data", "expected"),
    [
        (dict[str, np.ndarray | None], {"a": [[1], [2]], "b": None}, {"a": np.array([[1], [2]]), "b": None}),
        (
            Tree,
            {"heights": [1], "branches": [{"heights": [], "planted": "2024-01-02T00:00:00Z"}]},
            Tree(np.ones(1, "f4"), None, (Tree(np.ones(0, "f4"), datetime(2024, 1, 2, tzinfo=UTC)),)),
        ),
        (Kernel, {"weights": [1.5]}, Kernel(np.array([1.5]))),
        (Row, [[1]], Row(np.array([1]))),
        (Order, {"load": [1]}, Order(load=np.array([1]))),
        (list[Money], [5], [Money(5)]),
        (timedelta, "PT2S", timedelta(seconds=2)),
        (np.ndarray, recorded(np.array([90], "m8[m]")), np.array([90], "m8[m]")),
        (np.ndarray, recorded(np.ones((0, 2), "i1")), np.ones((0, 2), "i1")),
        (np.ndarray, recorded(np.ones(2, "i1,2f4")), np.ones(2, "i1,2f4")),
    ],
)
def test_outside_data_loads(kind, data, expected):
    loaded = value_type(kind).load(data)
    assert repr(loaded).replace("TzInfo(0)", "datetime.timezone.utc") == repr(expected)


def test_a_type_with_no_values_to_keep_is_refused_when_it_is_declared():
    @dataclass
    class Early:
        later: "NotDefinedYet"  # noqa: F821
        names: "list[str]"

    class Socket:
        pass

    for kind in (Early, "Later", list["Later"], Tree, Sequence[Money], Any, np.floating, np.random.Generator):  # noqa: F821
        value_type(kind).check_declared()
    for kind, name in [(Box[list[Socket]], "<locals>.Socket"), (Thread | None, "threading.Thread")]:
        with pytest.raises(ModelError, match=name):
            value_type(kind).check_declared()
    with pytest.raises(ModelError, match=r"collections\.abc\.Callable"):
        value_type(Callable[[int], int]).check_declared()


def test_undeclared_content_arrives_as_it_was_sent():
    content = [Go(1)]
    assert message_content("undeclared", content) == content
    assert message_content("undeclared", content) is not content


def test_a_default_is_recorded_as_it_was_written():
    @dataclass(frozen=True)
    class Water:
        litres: float = 0

    assert repr(recorded(value_type(Water).conform({}))) == "{'litres': 0}"


def test_the_record_has_the_fields_that_a_nested_subclass_adds():
    class Pet(BaseModel):
        name: str

    class Dog(Pet):
        tricks: int

    class Home(BaseModel):
        pet: Pet

    assert recorded(Home(pet=Dog(name="a", tricks=2))) == {"pet": {"name": "a", "tricks": 2}}


def test_the_record_sorts_a_set_at_any_depth_of_a_pydantic_model():
    class Tags(RootModel[set[int]]):
        pass

    class Shelf(BaseModel):
        own: set[int] = Field(serialization_alias="ownTags")
        by_row: dict[int, list[frozenset[int]]]
        tags: Tags
        row: list[int]

    tags = {8, 1, 100, 33}
    assert [*tags] != sorted(tags)
    shelf = Shelf(own=tags, by_row={1: [frozenset(tags)]}, tags=Tags(tags), row=[2, 1])
    ordered = (1, 8, 33, 100)
    assert recorded(shelf) == {
        "ownTags": ordered,
        "by_row": {"1": (ordered,)},
        "tags": ordered,
        "row": (2, 1),
    }


@pytest.mark.parametrize("wrap", [lambda coin: coin, lambda coin: (coin,), Box])
def test_the_order_of_a_copied_set_does_not_depend_on_where_its_members_lie(wrap):
    class Coin:
        def __init__(self, cents):
            self.cents = cents

        def __hash__(self):
            return 0  # so that the set keeps the order in which it is filled

    register_type(Coin, lambda coin: coin.cents, Coin)
    one, other = ({wrap(Coin(cents)) for cents in order} for order in (range(6), (3, 5, 0, 4, 1, 2)))
    assert [*map(recorded, copied(one))] == [*map(recorded, copied(other))]


class Polar(NamedTuple):
    radius: float
    angle: float


class Size(Enum):
    SMALL = 1


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (Point, Polar(1, 2)),
        (list[Point | Go], [Polar(1, 2)]),
        (Box[Point], {"item": Polar(1, 2)}),
        (Box[list[Go]], {"item": [Stop(1)]}),
        (Colour | None, Size.SMALL),
    ],
)
def test_a_record_or_an_enum_never_becomes_an_unrelated_one(kind, value):
    with pytest.raises(ModelError, match="would arrive as a"):
        value_type(kind).conform(value)
