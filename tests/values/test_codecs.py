"""Every type comes through a copy, the bus and a checkpoint as it was."""

import re
import subprocess
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum, Flag
from fractions import Fraction
from ipaddress import ip_address
from pathlib import Path, PureWindowsPath
from random import Random
from types import SimpleNamespace
from typing import Any, Generic, NamedTuple, TypeVar
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from pydantic import AnyUrl, BaseModel, PrivateAttr, RootModel

from cotick import ModelError, register_type
from cotick.values import copied, decode, encode, equal, plain, recorded, value_type
from cotick.values.copying import weight
from cotick.values.snapshot import Packer, Unpacker
from cotick_protocol.codec import pack, to_json, unpack

T = TypeVar("T")


class Colour(Enum):
    RED = 1


class Lights(Flag):
    LEFT = 1
    RIGHT = 2


class Point(NamedTuple):
    x: float
    y: Any


class Metres(float):
    pass


class Label(str):
    pass


class Moment(datetime):
    pass


class Euros(Decimal):
    pass


class Quantity(np.ndarray):
    def __array_finalize__(self, source):
        self.unit = getattr(source, "unit", None)


class Voltages(np.ndarray):
    pass


register_type(Voltages, np.asarray, lambda data: np.asarray(data).view(Voltages))


class Stack(list):
    pass


@dataclass(frozen=True)
class Phase:
    name: Any


@dataclass(frozen=True, eq=False)
class Token:
    pass


@dataclass(slots=True)
class Trip:
    length: float
    legs: list = field(init=False)

    def __post_init__(self):
        self.length *= 1000
        self.legs = [self.length]


class Order(BaseModel, extra="allow", arbitrary_types_allowed=True):
    count: int = 1
    load: np.ndarray | None = None
    _notes: list = PrivateAttr(default_factory=list)


class Held(BaseModel, Generic[T]):
    item: T


class Money:
    def __init__(self, cents):
        self.cents = cents

    def __repr__(self):
        return f"Money({self.cents})"


register_type(Money, lambda money: money.cents, Money)

IDLE, END = Phase("idle"), Token()


def read_only(array):
    array.flags.writeable = False
    return array


def samples():
    padded = np.dtype([("id", "u1"), ("at", "f8", (2,)), ("name", "U3")], align=True)
    return [
        *(1 + 2j, bytearray(b"\xff"), range(1, 9, 2), (), [1, (2.0, [None])], {"b": 1, (1, 2): {"a": []}}),
        *({0, 8}, frozenset({0, 8}), deque([1, [2]], 3), Counter("aab"), OrderedDict(b=1, a=2)),
        *(
            defaultdict(list, a=[1]),
            {Phase(1): 2},
            SimpleNamespace(a=[1]),
            Stack([[1]]),
            Metres(2),
            Label("a"),
        ),
        *(Colour.RED, Lights(3), Point(1, [2]), Phase([1]), Trip(2), Money([5])),
        *(Order(load=np.eye(2), note="x"), RootModel[list[int]]([1]), Held[int](item=1)),
        datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Berlin")),
        *(datetime(2024, 1, 2, tzinfo=UTC), time(1, 2, tzinfo=timezone(timedelta(hours=2), "X"))),
        *(date(2024, 1, 2), timedelta(-1, 2, 3), Decimal("1.10"), Fraction(1, 3), UUID(int=5)),
        *(Path("a/b"), PureWindowsPath("c:/a"), ip_address("::1"), re.compile("a+", re.I), AnyUrl("x://a/b")),
        *(np.float32(0.1), np.float64(2), np.int8(3), np.bool_(1), np.str_("a"), np.datetime64("2024-01")),
        *(np.arange(6).reshape(2, 3), np.asfortranarray(np.eye(3)), np.arange(9.0)[::-2], np.array(1.5)),
        *(np.zeros((0, 3)), np.ones(2, padded), np.array(["2024-01-02", "NaT"], "M8[s]"), np.ones(2, ">i2")),
        *(np.array([[1], None, "a"], object), read_only(np.ones(2)), np.array([np.nan]), np.ones((300, 40))),
        *(np.array([1j]), np.array([b"\xff"]), np.ones(300, padded), np.ones(2, np.longdouble)),
        *(np.longlong(3), np.ulonglong(3), np.ones(2, np.longlong), np.arange(3).view(Voltages)),
        np.array(["a", None], np.dtypes.StringDType(na_object=None)),
        *(Moment(2024, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Berlin")), Euros("1.10")),
    ]


def sent(value):
    return decode(unpack(pack(encode(value))))


def restored(value):
    packer = Packer(sys.modules, ())
    packed = unpack(pack(packer.pack(value)))
    return Unpacker(packer.class_names()).unpack(packed)


WAYS = [copied, sent, restored, value_type(Any).conform]


@pytest.mark.parametrize("way", WAYS)
def test_a_value_arrives_as_it_was_sent(way):
    for value in samples():
        if way is restored and type(value).__name__.endswith("]"):
            continue  # no module holds a parametrised model
        again = way(value)
        assert (type(again), repr(again)) == (type(value), repr(value))
        assert equal(again, value) and equal([again], [value]) and not equal([again], [Phase(0)])
        assert to_json(recorded(again)) == to_json(recorded(value))
        assert weight(value) >= 1
        if isinstance(value, np.ndarray):
            assert (again.flags.writeable, again.flags.fnc) == (value.flags.writeable, value.flags.fnc)
            assert again.dtype == value.dtype and not np.shares_memory(again, value)


@pytest.mark.parametrize("way", [copied, sent, value_type(np.ndarray).conform])
def test_a_subclass_of_an_array_keeps_its_class_and_its_attributes(way):
    lengths = np.arange(3.0).view(Quantity)
    lengths.unit = "m"
    for array in lengths, np.rec.array([(1, 2.5)], names="id,x"), np.eye(2).view(np.matrix):
        again = way(array)
        assert repr(again) == repr(array) and not np.shares_memory(again, array)
        assert recorded(again) == recorded(np.asarray(array))
    assert way(lengths).unit == "m"


def test_plain_data_can_be_packed():
    for value in samples():
        if value.__class__ is dict and Phase(1) in value:
            with pytest.raises(ModelError, match="cannot be a key"):
                plain(value)
        else:
            assert equal(unpack(pack(plain(value))), plain(value))


@pytest.mark.parametrize("way", WAYS)
def test_streams_go_on_where_they_were(way):
    streams = [Random(1), np.random.default_rng(1), np.random.Generator(np.random.MT19937(1))]
    for stream in streams:
        stream.random()
        assert way(stream).random() == stream.random()
        assert recorded(way(stream)) == recorded(stream)
    assert way(streams[1]).spawn(1)[0].random() == streams[1].spawn(1)[0].random()


@pytest.mark.parametrize("way", WAYS)
def test_a_pydantic_model_keeps_what_was_set_and_its_private_attributes(way):
    order = Order(note="x")
    order._notes.append(1)
    again = way(order)
    assert (again.model_fields_set, again._notes) == ({"note"}, [1]) and again._notes is not order._notes


@pytest.mark.parametrize("way", WAYS)
def test_constants_keep_their_identity(way):
    again = way([IDLE, END, Phase("idle"), Colour.RED])
    assert again[0] is IDLE and again[1] is END and again[2] is not IDLE and again[3] is Colour.RED


def test_only_what_is_immutable_throughout_is_shared():
    frozen, leaky = tuple(map(Phase, range(9))), tuple(Phase([n]) for n in range(9))
    for _ in range(2):
        assert copied(frozen) is frozen
        assert copied(leaky)[0].name is not leaky[0].name
    assert copied(token := Token()) != token  # as it is after the bus


def test_the_order_of_a_set_does_not_depend_on_how_it_travelled():
    for kind in (set, frozenset):
        members = kind([64, 32, 16, 8, 0])
        assert list(copied(members)) == list(sent(members)) == list(sent(copied(copied(members))))


def test_classes_of_one_name_are_told_apart():
    def define():
        @dataclass
        class Local:
            n: int

        return Local

    values = [define()(1), define()(1)]
    assert [*map(type, sent(values))] == [*map(type, values)]


@pytest.mark.parametrize("function", [copied, weight, encode, recorded])
def test_what_cannot_be_kept_is_named_in_full(function):
    with pytest.raises(ModelError, match=r"type re\.Match cannot be sent or saved"):
        function({"a": [Phase(re.match("", ""))]})
    with pytest.raises(ModelError, match="cannot be sent or saved"):
        function([np.random.default_rng])
    loop = []
    loop.append(loop)
    with pytest.raises(ModelError, match="contains itself"):
        function(loop)


@pytest.mark.parametrize(
    "data",
    [
        (),
        {"a": 1},
        ("dict", None, 1),
        ("bytearray", 2**40),
        ("subprocess:subprocess.py:Popen", None, "true"),
        ("this:this.py:Anything", None),
        ("numpy:ndarray", ("<f8", (2,), "C", True, b"short")),
        ("numpy:ndarray", ("|O", (1,), "C", True, b"8 bytes!")),
        ("numpy:load", None),
        (0, 1, 2),
    ],
)
def test_malformed_data_is_refused(data):
    with pytest.raises(ModelError):
        decode(data)
    assert "this" not in sys.modules


def test_a_large_array_is_recorded_by_its_summary():
    assert recorded(np.eye(2)) == {"dtype": "float64", "shape": (2, 2), "values": ((1, 0), (0, 1))}
    grid = np.arange(600).reshape(20, 30)
    summary = recorded(grid)
    assert summary == recorded(np.asfortranarray(grid))
    assert summary.pop("hash") != recorded(grid[::-1])["hash"]
    assert summary == {"dtype": "int64", "shape": (20, 30), "min": 0, "max": 599, "mean": 299.5}


def test_another_process_finds_the_classes_and_imports_numpy_only_for_an_array(tmp_path):
    (tmp_path / "parts.py").write_text(
        "import dataclasses, sys\n"
        "from cotick.values import decode, encode, recorded\n"
        "from cotick_protocol.codec import pack, unpack\n"
        "@dataclasses.dataclass(frozen=True)\n"
        "class Part: n: int\n"
        "SPARE = Part(1)\n"
        "if __name__ == '__main__':\n"
        "    part, array = unpack(sys.stdin.buffer.read())\n"
        "    assert decode(part) is SPARE and recorded(SPARE) and 'numpy' not in sys.modules\n"
        "    print(decode(array).sum())\n"
    )
    sender = "from parts import *; import numpy as np; "
    sender += "sys.stdout.buffer.write(pack([encode(SPARE), encode(np.ones(3))]))"
    data = subprocess.check_output([sys.executable, "-c", sender], cwd=tmp_path)
    assert subprocess.check_output([sys.executable, "parts.py"], cwd=tmp_path, input=data).strip() == b"3.0"
