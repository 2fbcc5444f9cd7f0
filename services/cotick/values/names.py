"""Names for classes and constants, which another process looks up in the modules that it has loaded.

A model file's module may have another name there, such as `__main__`. So each name includes the file's name.
"""

import dataclasses
import re
import sys
from collections.abc import Iterable, Iterator
from enum import Enum
from functools import reduce
from importlib import import_module
from pathlib import PurePath
from types import ModuleType
from typing import Any, Final, TypeAlias

from cotick.errors import ModelError
from cotick.values.arrays import NUMPY_NAMES, public_name
from cotick.values.codec import SCALARS
from cotick.values.codecs import attributes_of, optional_codecs
from cotick.values.standard import STANDARD

Name: TypeAlias = tuple[str, str, str]  # the module, its file, and the path within the module

_CONSTANT_DEPTH: Final = 5
_LIBRARIES: Final = sys.stdlib_module_names - {"__main__"} | {
    "cotick",
    "cotick_protocol",
    "numpy",
    "pydantic",
}
_INSTALLED: Final = re.compile(r"(site|dist)-packages")
_STANDARD_NAMES: Final = {kind.__name__: kind for kind in STANDARD}


def _attribute(owner: Any, name: str) -> Any:
    return _namespace(owner).get(name) if issubclass(type(owner), ModuleType | type) else None


def _namespace(owner: Any) -> Any:
    """Reads `__dict__` directly, so that a module's `__getattr__` or a lazy module imports nothing."""
    return object.__getattribute__(owner, "__dict__")


def _file_name(module: object) -> str:
    return str(_attribute(module, "__file__") or "").replace("\\", "/").rpartition("/")[2]


def name_of(kind: type) -> Name:
    return kind.__module__, _file_name(sys.modules.get(kind.__module__)), kind.__qualname__


def find_class(module_name: str, file_name: str, qualified_name: str) -> Any:
    """The class that a module holds under this name, or None."""
    named = sys.modules.get(module_name)
    modules = [named] if named and _file_name(named) == file_name else list(sys.modules.values())
    alike = (module for module in modules if _file_name(module) == file_name)
    found = (reduce(_attribute, qualified_name.split("."), module) for module in alike)
    classes = {kind for kind in found if isinstance(kind, type)}
    return classes.pop() if len(classes) == 1 else None  # a guess between two could be silently wrong


def _namesakes(file_name: str, qualified_name: str) -> list[type]:
    """All classes with this name and file, including those defined in a function."""
    classes: list[type] = [object]
    seen: set[int] = set()
    for base in classes:
        subclasses: list[type] = type.__subclasses__(base)
        fresh = [kind for kind in subclasses if id(kind) not in seen]
        seen.update(map(id, fresh))
        classes += fresh
    return [kind for kind in classes if kind.__qualname__ == qualified_name and name_of(kind)[1] == file_name]


def _may_hold_constants(name: str, module: object) -> bool:
    is_for_models = name.partition(".")[0] not in _LIBRARIES or name.startswith("cotick.library")
    return is_for_models and issubclass(type(module), ModuleType)


class _Directory:
    """What is known about the loaded modules. Call `refresh` before looking anything up."""

    def __init__(self) -> None:
        self.labels: dict[type, str] = {}
        self.classes: dict[str, type] = {}
        self.constants: dict[int, tuple[Name, Any]] = {}  # holding the value keeps its id from being reused
        self._constants_by_name: dict[tuple[str, str], Any] = {}
        self._unlisted: dict[str, type] = {}  # the classes that no module holds
        self._scanned: dict[int, object] = {}
        self._in_use: set[str] = set()
        self._version: object = None

    def refresh(self) -> None:
        version = len(sys.modules), id(next(reversed(sys.modules.values())))
        if version != self._version:
            self._version = version
            self.classes = _STANDARD_NAMES | self._unlisted
            self.labels = {kind: label for label, kind in self.classes.items()}
            self._scan_modules()

    def include(self, kind: type) -> None:
        """An installed package is searched for constants only once one of its classes is in use."""
        if (package := kind.__module__.partition(".")[0]) not in self._in_use:
            self._in_use.add(package)
            self._scan_modules()

    def _scan_modules(self) -> None:
        for name, module in list(sys.modules.items()):
            package = name.partition(".")[0]
            if id(module) in self._scanned or not _may_hold_constants(name, module):
                continue
            if package in self._in_use or not _INSTALLED.search(str(_attribute(module, "__file__"))):
                self._scanned[id(module)] = module
                self._scan(name, _file_name(module), "", _namespace(module).items(), ())

    def label(self, kind: type) -> str:
        """The text that stands for a class on the bus."""
        self.include(kind)
        name = name_of(kind)
        label = public_name(kind) or ":".join(name)
        if not public_name(kind) and find_class(*name) is not kind:
            number = _namesakes(*name[1:]).index(kind)
            while (label := ":".join((*name, str(number)))) in self._unlisted:
                number += 1
            self._unlisted[label] = kind
        self.labels.pop(self.classes.get(label, kind), None)  # a notebook may define a class again
        self.labels[kind], self.classes[label] = label, kind
        return label

    def labelled(self, label: str) -> type:
        match label.split(":"):
            case [module, name] if module in NUMPY_NAMES:
                kind = _attribute(import_module(module), name)
            case [module, file, name]:
                kind = find_class(module, file, name)
            case [_, file, name, number] if namesakes := _namesakes(file, name):
                kind = namesakes[int(number) if len(namesakes) > 1 else 0]
            case _:
                kind = None
        if not isinstance(kind, type):
            raise ModelError(f"a value names the class {label:.200}, which this process has not loaded")
        self.include(kind)
        self.classes[label] = kind
        return kind

    def constants_named(self, module: str, file: str, path: str) -> Iterator[Any]:
        keys = ((module, path), (file, path))
        return (self._constants_by_name[key] for key in keys if key in self._constants_by_name)

    def _scan(self, module: str, file: str, path: str, members: Any, within: tuple[int, ...]) -> None:
        for key, value in list(members):
            kind = type(value)
            if kind in _NO_CONSTANTS or id(value) in within or (type(key) is str and key.startswith("__")):
                continue
            inner = f"{path}.{key if isinstance(key, str | int | Enum | PurePath) else '?'}"
            if _is_worth_naming(value):
                self.constants.setdefault(id(value), ((module, file, inner), value))
                self._constants_by_name[module, inner] = self._constants_by_name[file, inner] = value
            if len(within) < _CONSTANT_DEPTH and (parts := _members(value, module)):
                self._scan(module, file, inner, parts, (*within, id(value)))


_NO_CONSTANTS: Final = SCALARS | {ModuleType, type(name_of), type(len), property, classmethod, staticmethod}


def _is_worth_naming(value: Any) -> bool:
    """Members of enums and the empty tuple keep their identity without a name."""
    kind = type(value)
    return bool(optional_codecs[kind]) and not issubclass(kind, Enum) and (kind is not tuple or bool(value))


def _members(value: Any, module: str) -> Iterable[tuple[Any, Any]]:
    kind = type(value)
    if issubclass(kind, type):
        return _namespace(value).items() if _attribute(value, "__module__") == module else ()
    if issubclass(kind, tuple) or kind is list:
        return () if SCALARS.issuperset(map(type, value)) else enumerate(value)
    if kind is dict:
        return value.items()  # type: ignore[no-any-return]
    if issubclass(kind, Enum):
        return [("value", value._value_)]
    return attributes_of(value).items() if dataclasses.is_dataclass(kind) else ()


directory: Final = _Directory()
