"""A graph of values as plain data, for a checkpoint.

It uses the same codecs as the bus. It also keeps what a model needs to continue exactly: object identity,
which values are module constants, how arrays share memory, and the layout of sets. A snapshot holds no
callable, and names only classes that are already loaded.
"""

import dataclasses
import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import datetime, time
from enum import Enum, IntEnum
from types import MappingProxyType
from typing import Any, Final

from cotick.values import arrays
from cotick.values.codec import SCALARS, full_name, registered
from cotick.values.codecs import attributes_of, codecs, optional_codecs
from cotick.values.copying import copied, identical
from cotick.values.names import Name, directory, find_class, name_of
from cotick.values.sets import Layout, layout_of, rebuilt
from cotick.values.standard import STANDARD

_MAX_DEPTH: Final = 150  # what is saved must also fit in msgpack, and on the stack when it is restored


class UnsavableError(Exception):
    """A value cannot be saved. The model that holds it recovers by replay."""


class ReplayOnlyError(UnsavableError):
    """The model is marked `replay_only`, so no warning is needed."""


class _Form(IntEnum):
    """The first item of everything that is not a scalar. A class and a header follow, then the parts."""

    SEEN = 0
    OBJECT = 1
    CONSTANT = 2
    BUILT_IN = 3  # its class is stored as a label
    OWN = 4  # its class is stored as a number
    SET = 5
    VIEW = 6


class Packer:
    """`objects` are listed rather than followed, so that long chains of them need no deep stack."""

    def __init__(self, modules: Collection[str], object_kinds: tuple[type, ...]) -> None:
        self.classes: dict[type, int] = {}
        self.objects: list[Any] = []
        self._modules = modules
        self._object_kinds = object_kinds
        self._object_numbers: dict[int, int] = {}
        self._seen: dict[int, tuple[int, Any]] = {}  # holding the value keeps its id from being reused
        self._unfinished: set[int] = set()
        directory.refresh()

    def class_number(self, kind: type) -> int:
        if kind not in self.classes:
            if kind.__module__ not in self._modules or find_class(*name_of(kind)) is not kind:
                raise UnsavableError(f"a new process could not find the class {kind.__qualname__}")
            directory.include(kind)
            self.classes[kind] = len(self.classes)
        return self.classes[kind]

    def class_names(self) -> list[Name]:
        return [name_of(kind) for kind in self.classes]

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
        form, kind, header, parts = self._split(value)
        packed: Any = (form, kind, header, *map(self.pack, parts))
        self._unfinished.remove(id(value))
        self._seen[id(value)] = (len(self._seen), value)
        if constant := directory.constants.get(id(value)):
            if constant[0][0] not in self._modules:
                raise UnsavableError(f"a new process could not find the constants of {constant[0][0]}")
            return _Form.CONSTANT, constant[0], packed
        return packed

    def _split(self, value: Any) -> tuple[_Form, Any, Any, Iterable[Any]]:
        kind = type(value)
        if kind is set or kind is frozenset:
            return _Form.SET, kind is set, _proven_layout(value), value
        if not (codec := optional_codecs[kind]) or not _is_exact(value):
            raise UnsavableError(f"it holds a {kind.__name__} ({full_name(kind)})")
        if kind not in registered and arrays.is_array(value) and value.base is not None:
            return _Form.VIEW, None, _place_in_base(value), [value.base]
        header, parts = codec.split(value)
        if kind in registered and arrays.is_array(value):  # its data may be a view of itself
            parts = copied(parts)
        if callable(header):
            raise UnsavableError(f"it holds a {kind.__name__} with a factory of its own")
        if kind in STANDARD or arrays.public_name(kind):
            return _Form.BUILT_IN, directory.labels.get(kind) or directory.label(kind), header, parts
        if header is not None and dataclasses.is_dataclass(kind):  # with its cached properties
            header, parts = tuple(attributes := attributes_of(value)), [*attributes.values()]
        return _Form.OWN, self.class_number(kind), header, parts


def _is_exact(value: Any) -> bool:
    """False if the codec keeps the value, but not everything that its later behaviour depends on."""
    if type(value) in registered:
        return True
    if arrays.is_array(value):
        return type(value) is arrays.numpy().ndarray and (value.base is not None or value.flags.forc)
    if arrays.is_numpy(type(value), "void"):
        return value.base is None
    if isinstance(value, datetime | time):
        return codecs[type(value)].is_frozen(value)
    return not isinstance(value, set | frozenset | MappingProxyType)


def _proven_layout(members: Any) -> Layout:
    layout = layout_of(members)
    if layout is None or any(map(_hashes_by_address, members)):
        raise UnsavableError("it holds a set whose order would differ in a new process")
    if rebuilt(type(members), [*members], layout) is None:
        raise UnsavableError("it holds a set whose order cannot be restored")
    return layout


def _hashes_by_address(value: Any) -> bool:
    kind: Any = type(value)
    if kind in SCALARS:
        return value != value or (value is None and sys.version_info < (3, 12))
    if not (codec := optional_codecs[kind]) or kind.__hash__ is object.__hash__:
        return True
    is_composite = isinstance(value, tuple | frozenset) or dataclasses.is_dataclass(kind)
    return (
        is_composite and not isinstance(value, Enum) and any(map(_hashes_by_address, codec.split(value)[1]))
    )


def _place_in_base(view: Any) -> tuple[Any, ...]:
    """A view is saved as a place in the array that owns its memory, so the two stay shared."""
    base = view.base
    if not (type(base) is type(view) and base.flags.forc) or base.dtype.hasobject:
        raise UnsavableError(f"it holds an array that is a view of a {type(base).__name__}")
    offset = view.ctypes.data - base.ctypes.data if view.size else 0
    if view.flags.writeable and not base.flags.writeable:
        raise UnsavableError("it holds a writable view of a read-only array")
    return arrays.describe(view.dtype), view.shape, view.strides, offset, view.flags.writeable


def _view_of(base: Any, place: Sequence[Any]) -> Any:
    description, shape, strides, offset, writeable = place
    dtype = arrays.described(description)
    if dtype.hasobject or base.dtype.hasobject:
        raise UnsavableError("the checkpoint has a view of an array of objects")
    view = arrays.numpy().ndarray(shape, dtype, base, offset, strides)
    view.flags.writeable = writeable
    return view


class Unpacker:
    def __init__(self, class_names: Iterable[Name], *, any_hash_seed: bool = False) -> None:
        """With `any_hash_seed`, a set whose order cannot be restored gets another order."""
        self._any_hash_seed = any_hash_seed
        self.classes = [(find_class(*name), f"{name[2]} of {name[1]}") for name in class_names]
        self.objects: list[Any] = []
        self._seen: list[Any] = []
        directory.refresh()
        for kind in filter(None, (kind for kind, _ in self.classes)):
            directory.include(kind)

    def unpack(self, packed: Any) -> Any:
        if type(packed) is not tuple:
            return packed
        if packed[0] == _Form.OBJECT:
            return self.objects[packed[1]]
        if packed[0] == _Form.SEEN:
            return self._seen[packed[1]]
        if packed[0] == _Form.CONSTANT:
            self._seen[-1] = _constant(packed[1], self.unpack(packed[2]))
            return self._seen[-1]
        form, kind, header, *parts = packed
        self._seen.append(self._join(form, kind, header, [self.unpack(part) for part in parts]))
        return self._seen[-1]

    def class_of(self, number: int, fits: Callable[[type], bool]) -> Any:
        kind, name = self.classes[number]
        if kind is None or not fits(kind):
            raise UnsavableError(
                f"the checkpoint names the class {name}, which is not here, or has changed its kind"
            )
        return kind

    def _join(self, form: int, kind: Any, header: Any, parts: list[Any]) -> Any:
        if form == _Form.VIEW:
            return _view_of(parts[0], header)
        if form == _Form.SET:
            if (members := rebuilt(kind := set if kind else frozenset, parts, Layout(*header))) is not None:
                return members
            if not self._any_hash_seed:
                raise UnsavableError("a set's members have other hashes than when it was saved")
            return kind(parts)
        if form == _Form.BUILT_IN:
            return codecs[directory.classes.get(kind) or directory.labelled(kind)].join(header, parts)
        return codecs[self.class_of(kind, lambda own: bool(optional_codecs[own]))].join(header, parts)


def _constant(name: Name, saved: Any) -> Any:
    """Finds a constant by name. A missing name was a variable of the program that started the run."""
    candidates = list(directory.constants_named(*name))
    for candidate in candidates:
        if identical(candidate, saved):
            return candidate
    if candidates and copied(saved) is not saved:
        raise UnsavableError(f"{name[0]}{name[2]} had been changed when the checkpoint was taken")
    return saved
