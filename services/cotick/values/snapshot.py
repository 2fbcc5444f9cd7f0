"""An exact copy of a graph of values as plain data: types, order and sharing are all kept.

A checkpoint needs more than the bus does. A field that holds `2` must not come back as `2.0`, nor a
list as a tuple, or the run would go on differently. Unlike a pickle, a snapshot holds no callable
and imports nothing: it names only classes of a few inert kinds, in modules that are loaded already.
"""

import dataclasses
import struct
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Collection, Iterable
from enum import Enum, Flag, IntEnum
from functools import cache, reduce
from itertools import chain
from pathlib import Path
from random import Random
from types import MemberDescriptorType, ModuleType
from typing import Any, Final

from cotick.values.exactness import SCALARS

_DICTS: Final = (dict, Counter, OrderedDict)
_FACTORIES: Final = (None, list, dict, set, int, float, str)
_TWISTER: Final = struct.Struct("<625I")
_MAX_DEPTH: Final = 150  # what is saved must also fit in msgpack, and on the stack when it is restored


class UnsavableError(Exception):
    """Something has no snapshot. Whoever holds it comes back by replay."""


class _Form(IntEnum):
    """The first item of everything that is not a scalar."""

    SEEN = 0
    OBJECT = 1
    TUPLE = 2
    FROZENSET = 3
    LIST = 4
    SET = 5
    DEQUE = 6
    DICT = 7
    DEFAULTDICT = 8
    NAMED_TUPLE = 9
    DATACLASS = 10
    ENUM = 11
    RANDOM = 12


_COLLECTIONS: Final[dict[type, _Form]] = {
    tuple: _Form.TUPLE,
    list: _Form.LIST,
    set: _Form.SET,
    frozenset: _Form.FROZENSET,
}


class Packer:
    """`objects` are listed rather than followed, so that long chains of them need no deep stack."""

    def __init__(self, modules: Collection[str], object_kinds: tuple[type, ...]) -> None:
        self.classes: dict[type, int] = {}
        self.objects: list[Any] = []
        self._modules = modules
        self._object_kinds = object_kinds
        self._object_numbers: dict[int, int] = {}
        self._seen: dict[int, tuple[int, Any]] = {}  # the value is held so that its id stays its own
        self._unfinished: set[int] = set()

    def class_number(self, kind: type) -> int:
        if kind not in self.classes:
            if kind.__module__ not in self._modules or _find(*_name_of(kind)) is not kind:
                raise UnsavableError(f"a new process could not find the class {kind.__qualname__}")
            self.classes[kind] = len(self.classes)
        return self.classes[kind]

    def class_names(self) -> list[tuple[str, str, str]]:
        return [_name_of(kind) for kind in self.classes]

    def pack(self, value: Any) -> Any:
        if type(value) in SCALARS:
            return value
        if isinstance(value, self._object_kinds):
            if id(value) not in self._object_numbers:
                self._object_numbers[id(value)] = len(self.objects)
                self.objects.append(value)
            return _Form.OBJECT, self._object_numbers[id(value)]
        if id(value) in self._unfinished:
            raise UnsavableError(f"a {type(value).__name__} contains itself")
        if seen := self._seen.get(id(value)):
            return _Form.SEEN, seen[0]
        if len(self._unfinished) > _MAX_DEPTH:
            raise UnsavableError(f"its values are nested more than {_MAX_DEPTH} deep")
        self._unfinished.add(id(value))
        form, detail, items = self._take_apart(value)
        packed = (form, detail, *map(self.pack, items))
        self._unfinished.remove(id(value))
        self._seen[id(value)] = (len(self._seen), value)
        return packed

    def _take_apart(self, value: Any) -> tuple[_Form, Any, Iterable[Any]]:
        kind: type = type(value)
        if form := _COLLECTIONS.get(kind):
            return form, None, value
        if kind in _DICTS:
            return _Form.DICT, _DICTS.index(kind), chain.from_iterable(value.items())
        if kind is defaultdict and value.default_factory in _FACTORIES:
            return (
                _Form.DEFAULTDICT,
                _FACTORIES.index(value.default_factory),
                chain.from_iterable(value.items()),
            )
        if kind is deque:
            return _Form.DEQUE, value.maxlen, value
        if kind is Random:
            version, words, gauss = value.getstate()
            return _Form.RANDOM, version, (_TWISTER.pack(*words), gauss)
        if isinstance(value, Enum):
            key = value.value if isinstance(value, Flag) else value.name
            return _Form.ENUM, self.class_number(kind), (key,)
        if _is_named_tuple(kind) and not getattr(value, "__dict__", None):
            return _Form.NAMED_TUPLE, self.class_number(kind), value
        if _is_plain_dataclass(kind):
            return _Form.DATACLASS, self.class_number(kind), chain.from_iterable(attributes_of(value).items())
        raise UnsavableError(f"it holds a {kind.__name__}")


class Unpacker:
    def __init__(self, class_names: Iterable[tuple[str, str, str]]) -> None:
        self.classes = [(_find(*name), f"{name[2]} of {name[1]}") for name in class_names]
        self.objects: list[Any] = []
        self._seen: list[Any] = []

    def unpack(self, packed: Any) -> Any:
        if type(packed) is not tuple:
            return packed
        form, detail, *items = packed
        if form == _Form.OBJECT:
            return self.objects[detail]
        if form == _Form.SEEN:
            return self._seen[detail]
        value = self._put_together(_Form(form), detail, [self.unpack(item) for item in items])
        self._seen.append(value)
        return value

    def class_of(self, number: int, fits: Callable[[type], bool]) -> Any:
        kind, name = self.classes[number]
        if kind is None or not fits(kind):
            raise UnsavableError(
                f"the checkpoint names the class {name}, which is not here, or not of its kind"
            )
        return kind

    def _put_together(self, form: _Form, detail: Any, items: list[Any]) -> Any:
        pairs = zip(items[::2], items[1::2], strict=False)
        match form:
            case _Form.TUPLE:
                return tuple(items)
            case _Form.LIST:
                return items
            case _Form.SET:
                return set(items)
            case _Form.FROZENSET:
                return frozenset(items)
            case _Form.DEQUE:
                return deque(items, detail)
            case _Form.DICT:
                return _DICTS[detail](dict(pairs))
            case _Form.DEFAULTDICT:
                return defaultdict(_FACTORIES[detail], pairs)
            case _Form.RANDOM:
                stream = Random(0)
                stream.setstate((detail, _TWISTER.unpack(items[0]), items[1]))
                return stream
            case _Form.ENUM:
                enum = self.class_of(detail, lambda kind: issubclass(kind, Enum))
                return enum(items[0]) if issubclass(enum, Flag) else enum.__members__[items[0]]
            case _Form.NAMED_TUPLE:
                return tuple.__new__(self.class_of(detail, _is_named_tuple), items)
            case _:
                value = object.__new__(self.class_of(detail, _is_plain_dataclass))
                set_attributes(value, dict(pairs))
                return value


def attributes_of(value: Any) -> dict[str, Any]:
    """What an instance holds, in its slots and in its dictionary."""
    slots = {name: getattr(value, name) for name in _slots(type(value)) if hasattr(value, name)}  # type: ignore[arg-type]
    return slots | getattr(value, "__dict__", {})


def set_attributes(value: Any, attributes: dict[str, Any]) -> None:
    """Goes past `__setattr__` and properties, so that no code of the class runs."""
    slots = _slots(type(value))  # type: ignore[arg-type]
    for name, item in attributes.items():
        if name in slots:
            slots[name].__set__(value, item)
        else:
            vars(value)[name] = item


@cache
def _slots(kind: type) -> dict[str, MemberDescriptorType]:
    members = (member for base in reversed(kind.__mro__) for member in vars(base).items())
    return {name: member for name, member in members if isinstance(member, MemberDescriptorType)}


def _is_named_tuple(kind: type) -> bool:
    return issubclass(kind, tuple) and hasattr(kind, "_fields")


def _is_plain_dataclass(kind: type) -> bool:
    """One that is also a list, say, holds more than its attributes. One with `__del__` is not inert."""
    plain = kind.__new__ is object.__new__ and not hasattr(kind, "__del__")  # type: ignore[comparison-overlap]
    return plain and dataclasses.is_dataclass(kind)


def _name_of(kind: type) -> tuple[str, str, str]:
    return kind.__module__, _file_name(sys.modules.get(kind.__module__)), kind.__qualname__


def _file_name(module: object) -> str:
    return Path(_attribute(module, "__file__") or "").name


def _find(module_name: str, file_name: str, qualified_name: str) -> Any:
    """A model file's module is named for its folder, which may be another on another machine."""
    named = sys.modules.get(module_name)
    modules = [named] if named and _file_name(named) == file_name else list(sys.modules.values())
    alike = (module for module in modules if _file_name(module) == file_name)
    found = (reduce(_attribute, qualified_name.split("."), module) for module in alike)
    classes = {kind for kind in found if isinstance(kind, type)}
    return classes.pop() if len(classes) == 1 else None  # a guess between two would go wrong in silence


def _attribute(owner: Any, name: str) -> Any:
    """Reads the dictionary, so that no module's `__getattr__`, and no lazy module, can import anything."""
    if not issubclass(type(owner), ModuleType | type):
        return None
    return object.__getattribute__(owner, "__dict__").get(name)
