import importlib.util
import os
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from dataclasses import dataclass, field
from enum import Enum, Flag, IntEnum, auto
from functools import cached_property
from random import Random
from types import ModuleType
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cotick.values.snapshot import Packer, Unpacker, UnsavableError, _Form
from cotick_protocol.codec import pack, unpack

CALLS = []


class Colour(Enum):
    RED = (1, 2)
    BLUE = object()


class Level(IntEnum):
    LOW = 1


class Lights(Flag):
    LEFT = auto()
    RIGHT = auto()


class Point(NamedTuple):
    x: object
    y: object = 0


@dataclass(frozen=True)
class Base:
    @cached_property
    def dear(self):
        return 7


@dataclass(frozen=True, slots=True)
class Slotted(Base):
    item: object


@dataclass
class Box:
    item: object = None
    late: int = field(init=False, repr=False, compare=False)


@dataclass
class Nosy:
    item: int = 0

    def __post_init__(self):
        CALLS.append("init")

    def __setattr__(self, name, value):
        CALLS.append("setattr")
        vars(self)[name] = value

    trap = property(fset=lambda self, value: CALLS.append("property"))


class Guessing(Enum):
    KNOWN = 1

    @classmethod
    def _missing_(cls, value):
        CALLS.append("missing")


@dataclass
class Mortal:
    def __del__(self):
        CALLS.append("del")


@dataclass
class Pile(list):
    name: str = ""


def saved(value, modules=sys.modules):
    packer = Packer(modules, ())
    packed = packer.pack(value)
    return pack((packer.class_names(), packed))


def restored(data):
    names, packed = unpack(data)
    return Unpacker(names).unpack(packed)


def copy(value):
    return restored(saved(value))


scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary()
keys = st.integers() | st.text() | st.tuples(st.booleans(), st.binary()) | st.sampled_from([*Colour, *Level])
values = st.recursive(
    scalars | keys | st.sampled_from([Lights.LEFT | Lights.RIGHT, Lights(0), 2**200, -0.0]),
    lambda inner: st.one_of(
        *(st.lists(inner).map(kind) for kind in (list, tuple, deque, lambda items: deque(items, 3))),
        *(
            st.dictionaries(keys, inner).map(kind)
            for kind in (dict, OrderedDict, lambda items: defaultdict(list, items))
        ),
        st.lists(keys).map(Counter),
        *(inner.map(kind) for kind in (Point, Slotted, Box)),
    ),
    max_leaves=6,
)


@settings(max_examples=60)
@given(values)
def test_types_and_order_are_kept(value):
    assert repr(copy(value)) == repr(value)


def test_sets_keep_their_members_and_their_kind():
    again = copy([{1, "a", Slotted(2.0)}, frozenset({(1, 2)})])
    assert again == [{1, "a", Slotted(2.0)}, {(1, 2)}]
    assert [type(item) for item in again] == [set, frozenset]


def test_what_was_shared_is_shared_and_nothing_else():
    shared = [1]
    first, (second,), box, twin = copy([shared, (shared,), Box(shared), [1]])
    assert first is second is box.item
    assert twin == first and twin is not first


def test_a_random_stream_goes_on_where_it_was():
    stream = Random(3)
    stream.gauss()  # leaves the second of a pair behind
    again = copy(stream)
    assert [again.gauss(), again.random()] == [stream.gauss(), stream.random()]


def test_slots_and_dictionary_are_both_kept():
    value = Slotted([1])
    assert value.dear == 7
    again = copy(value)
    assert (again.item, vars(again)) == ([1], {"dear": 7})


IDLE = Slotted("idle")
ROUTES = {"north": [Slotted(1), Slotted(1)]}


class Machine:
    BUSY = Point(1, 2)


def test_constants_come_back_as_themselves():
    constants = [IDLE, ROUTES, ROUTES["north"][1], Machine.BUSY]
    assert [*map(id, copy(constants))] == [*map(id, constants)]
    assert copy(Slotted("idle")) is not IDLE


def test_a_constant_that_had_been_changed_is_not_restored_in_silence():
    ROUTES["south"] = []
    data = saved(ROUTES)
    del ROUTES["south"]
    with pytest.raises(UnsavableError, match="ROUTES had been changed"):
        restored(data)


@pytest.mark.parametrize("seed", range(20))
def test_a_set_goes_on_in_the_same_order(seed):
    def churn(members, random, steps):
        popped = []
        for _ in range(steps):
            new = [random.randrange(3000) for _ in range(random.choice([0, 1, 2, 5, 5 * seed]))]
            members.update(random.choice([list, set])(new + [str(n) for n in new[: seed % 2]]))
            members -= {random.randrange(3000) for _ in range(seed)}
            popped += [members.pop() for _ in range(min(len(members), random.choice([0, 4, 4 * seed])))]
        return popped, list(members)

    members = set()
    for turn in range(6):
        twin = copy(members)
        assert churn(twin, Random(turn), 5) == churn(members, Random(turn), 5)


def test_views_stay_shared_with_their_array():
    grid = np.zeros((4, 6))
    again, column, mirrored = copy([grid, grid[:, 2], grid[::-1].T])
    column[:] = [1, 2, 3, 4]
    assert again[:, 2].tolist() == [1, 2, 3, 4] and again.sum() == 10
    assert mirrored[2].tolist() == [4, 3, 2, 1]


def nested(depth):
    return [nested(depth - 1)] if depth else []


def test_the_deepest_value_that_is_saved_can_be_restored():
    assert copy(nested(150)) == nested(150)


def loop():
    box = Box()
    box.item = [box]
    return box


def local():
    @dataclass
    class Hidden:
        pass

    return Hidden()


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: [print], "it holds a builtin_function_or_method"),
        (lambda: {1: lambda: 0}, "it holds a function"),
        (lambda: Box(Box), "it holds a type"),
        (lambda: (n for n in ()), "it holds a generator"),
        (lambda: defaultdict(lambda: 0), "it holds a defaultdict"),
        (lambda: {float("nan")}, "a set whose order would differ"),
        (lambda: np.frombuffer(bytearray(8)), "an array that is a view of a memoryview"),
        (Pile, "it holds a Pile"),
        (Mortal, "it holds a Mortal"),
        (loop, "a Box contains itself"),
        (local, "a new process could not find the class local.<locals>.Hidden"),
        (lambda: nested(151), "nested more than 150 deep"),
    ],
)
def test_what_cannot_be_saved_says_why(make, reason):
    with pytest.raises(UnsavableError, match=reason):
        saved(make())


def test_a_class_that_was_imported_while_running_is_not_saved():
    with pytest.raises(UnsavableError, match="a new process could not find the class Box"):
        saved(Box(), modules=sys.modules.keys() - {__name__})


def forged(module, name, header, *items, file=None):
    file = file or os.path.basename(getattr(sys.modules[module], "__file__", ""))  # noqa: PTH119
    return pack(([(module, file, name)], (_Form.OWN, 0, header, *items)))


@pytest.mark.parametrize("name", [("builtins", "print"), ("subprocess", "Popen"), (__name__, "Mortal")])
def test_only_inert_classes_can_be_named(name):
    with pytest.raises(UnsavableError, match=f"names the class {name[1]} of"):
        restored(forged(*name, ("item",), 1))


def test_restoring_runs_no_code_of_a_class():
    CALLS.clear()
    assert vars(restored(forged(__name__, "Nosy", ("item", "trap"), 3, 4)))["item"] == 3
    with pytest.raises(KeyError):
        restored(forged(__name__, "Guessing", "UNKNOWN"))
    assert not {"init", "setattr", "property", "missing"} & set(CALLS)


@pytest.mark.parametrize("how", ["on the path", "lazy", "behind __getattr__"])
def test_restoring_imports_nothing(how, tmp_path, monkeypatch):
    file, mark = tmp_path / "bait.py", tmp_path / "imported"
    file.write_text(f"open({str(mark)!r}, 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    spec = importlib.util.find_spec("bait")
    module = importlib.util.module_from_spec(spec)
    if how == "lazy":
        importlib.util.LazyLoader(spec.loader).exec_module(module)
    else:
        module.__getattr__ = lambda name: mark.touch()
    if how != "on the path":
        monkeypatch.setitem(sys.modules, "bait", module)
    with pytest.raises(UnsavableError, match="not here"):
        restored(forged("bait", "Anything", None, file="bait.py"))
    assert not mark.exists()


def test_a_moved_class_is_found_by_its_file_unless_there_are_two(monkeypatch):
    def load(folder):
        module = ModuleType(folder)
        module.__file__, module.Part = f"/{folder}/parts.py", dataclass(type("Part", (), {}))
        monkeypatch.setitem(sys.modules, folder, module)
        return module.Part

    data = forged("__main__", "Part", None, file="parts.py")
    part = load("one")
    assert type(restored(data)) is part
    load("another")
    with pytest.raises(UnsavableError, match=r"Part of parts\.py"):
        restored(data)
