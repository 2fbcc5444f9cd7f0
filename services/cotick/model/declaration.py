"""How a class declares a model: annotated fields, ports, and marked methods.

Invariant: a model's annotated fields are its whole state, and its constructor's keywords.
"""

import dataclasses
import inspect
import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any, ClassVar, Final, Self, dataclass_transform, get_args, get_origin, get_type_hints

from cotick.errors import ModelError, suggestion
from cotick.model import misspellings
from cotick.model.ports import Port, Signal
from cotick.values import SCALARS, ValueType, copied, value_type
from cotick.values.arrays import is_array

# A bare object, because CPython reads a field more slowly if the default's class is written in Python.
REQUIRED: Final[Any] = object()

_CANNOT_EMIT: Final = frozenset({"start", "stop", "internal", "external", "confluent", "build"})


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Puts `place` before the message of any ModelError that is raised within."""
    try:
        yield
    except ModelError as error:
        raise ModelError(f"{place}: {error}") from None


@dataclasses.dataclass(frozen=True)
class Field:
    name: str
    default: Any
    final: bool
    fresh: Callable[[], Any] | None  # makes each instance its own copy of a mutable default

    @property
    def required(self) -> bool:
        return self.default is REQUIRED and self.fresh is None

    @classmethod
    def declare(cls, name: str, default: Any, final: bool) -> Self:
        if isinstance(default, dataclasses.Field):
            if callable(default.default_factory):
                return cls(name, REQUIRED, final, default.default_factory)
            default = REQUIRED if default.default is dataclasses.MISSING else default.default
        shareable = default is REQUIRED or copied(default) is default
        return cls(name, default, final, None if shareable else partial(copied, default))


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(dataclasses.field,))
class Declarative:
    """Collects each class's fields and ports, and gives it a constructor."""

    _fields: ClassVar[dict[str, Field]] = {}
    _ports: ClassVar[dict[str, Port[Any]]] = {}
    _signals: ClassVar[dict[str, Signal[Any]]] = {}
    _hooks: ClassVar[frozenset[str]] = frozenset()
    _derived: ClassVar[frozenset[str]] = frozenset()

    def __init_subclass__(cls, *, hooks: str = "", derived: str = "", **keywords: Any) -> None:
        """`hooks` are the methods that cotick calls.

        `derived` are attributes that each process computes for itself, so no checkpoint holds them.
        """
        super().__init_subclass__(**keywords)
        bases = [base for base in reversed(cls.__mro__[1:]) if issubclass(base, Declarative)]
        cls._hooks = frozenset(hooks.split()).union(*(base._hooks for base in bases))
        cls._derived = frozenset(derived.split()).union(*(base._derived for base in bases))
        cls._ports = {
            name: port
            for base in reversed(cls.__mro__)
            for name, port in vars(base).items()
            if isinstance(port, Port)
        }
        cls._signals = {name: port for name, port in cls._ports.items() if isinstance(port, Signal)}
        cls._fields = {}
        for base in bases:  # the last class to mention a name decides, as for any attribute
            for name in vars(base).keys() - base._fields.keys():
                cls._fields.pop(name, None)
            cls._fields |= {name: field for name, field in base._fields.items() if name in vars(base)}
        cls._declare_fields()
        cls._check_declarations()
        cls._check_types()
        misspellings.warn_of_methods(cls, cls._hooks)

    @classmethod
    def _declare_fields(cls) -> None:
        annotations = inspect.get_annotations(cls)
        for name in [*annotations, *(cls._fields.keys() & vars(cls).keys() - annotations.keys())]:
            qualifier = re.match(r"(?:\w+\.)?(ClassVar|Final)\b", str(annotations.get(name, "")))
            inherited = cls._fields.get(name)
            if inherited and (name in cls._ports or inspect.isfunction(vars(cls).get(name))):
                raise ModelError(f"{cls.__name__} inherits a field called {name!r}; choose another name")
            if name in cls._ports or cls._is_setting(name) or (qualifier and qualifier[1] == "ClassVar"):
                cls._fields.pop(name, None)
                continue
            if name not in vars(cls):
                if inherited:
                    continue
                setattr(cls, name, REQUIRED)  # hides an inherited property of the same name
            final = bool(qualifier or (inherited and inherited.final))
            with naming(f"{cls.__name__}.{name}"):
                cls._fields[name] = Field.declare(name, vars(cls)[name], final)

    @classmethod
    def _is_setting(cls, name: str) -> bool:
        """Whether a base declares the name as a ClassVar. Annotating it again does not make it a field."""
        annotations = (inspect.get_annotations(base).get(name, "") for base in cls.__mro__[1:])
        return any(re.match(r"(?:\w+\.)?ClassVar\b", str(annotation)) for annotation in annotations)

    @classmethod
    def _check_declarations(cls) -> None:
        for name in cls._hooks & (cls._fields.keys() | cls._ports.keys()):
            raise ModelError(f"{cls.__name__} has a field or port called {name!r}, which hides that method")
        for name in cls._hooks & _CANNOT_EMIT:
            if inspect.isgeneratorfunction(getattr(cls, name)):
                raise ModelError(
                    f"{cls.__name__}.{name} yields, but it cannot emit; "
                    "keep the value in a field, call self.hold(0) and yield it from `output`"
                )
        annotated = inspect.get_annotations(cls).keys() | cls._fields.keys()
        for name, value in vars(cls).items():
            if name in annotated or name.startswith("_") or not name.islower() or cls._is_setting(name):
                continue
            if is_array(value):  # a table of constants is safe to share if it is read-only
                setattr(cls, name, view := value.view())
                view.flags.writeable = False
            elif isinstance(value, list | dict | set | deque | bytearray):
                raise ModelError(
                    f"{cls.__name__}.{name} would be shared by all instances; "
                    f"make it a field by annotating it, as in `{name}: {type(value).__name__} = ...`"
                )

    @classmethod
    def _check_types(cls) -> None:
        """Refuses a field or port whose type cannot be saved. A forward reference is checked on use."""
        types = {name: port.value_type for name, port in vars(cls).items() if isinstance(port, Port)}
        if declared := cls._fields.keys() & inspect.get_annotations(cls).keys():
            with suppress(NameError):
                hints = _annotations(cls)  # type: ignore[arg-type]
                types |= {name: value_type(hints[name]) for name in sorted(declared)}
        for name, declared_type in types.items():
            with naming(f"{cls.__name__}.{name}"):
                declared_type.check_declared()

    @classmethod
    def _field_type(cls, name: str) -> ValueType:
        return value_type(_annotations(cls)[name])  # type: ignore[arg-type]

    def __init__(self, **values: Any) -> None:
        for name, field in self._fields.items():
            if name in values:
                setattr(self, name, values.pop(name))
            elif field.fresh:
                setattr(self, name, field.fresh())
            elif field.default is not REQUIRED:
                setattr(self, name, field.default)
            elif not values.keys() - self._fields.keys():
                raise ModelError(f"{type(self).__name__} needs a value for its field {name!r}")
        for name in values:
            raise ModelError(f"{type(self).__name__} has no field {name!r}; {suggestion(name, self._fields)}")
        self._prepare()

    def _take_origin(self, original: Any) -> None:
        """Before a twin is constructed: it takes whatever the original knows about where it was made."""

    def _prepare(self) -> None:
        """Subclasses finish construction here. The underscore leaves the name free for a model's fields."""

    def __repr__(self) -> str:
        values = (f"{name}={value!r}" for name, value in vars(self).items() if name in self._fields)
        return f"{type(self).__name__}({', '.join(values)})"


@cache
def _annotations(kind: Any) -> dict[str, Any]:
    hints = get_type_hints(kind, include_extras=True)
    for name, field in kind._fields.items():
        if hints[name] is Final:
            hints[name] = type(field.default) if type(field.default) in SCALARS else Any
        elif get_origin(hints[name]) is Final:
            hints[name] = get_args(hints[name])[0]
    return hints


def marked(kind: type, mark: str) -> dict[str, Any]:
    """A decorator's mark on each method of a class, bases first. An override inherits the mark."""
    methods = (item for base in reversed(kind.__mro__) for item in vars(base).items())
    return {name: getattr(method, mark) for name, method in methods if hasattr(method, mark)}
