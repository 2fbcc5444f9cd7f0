"""The `Codec` class, and a table that compiles an entry for each class on first use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import NoneType
from typing import Any, ClassVar, Final, TypeVar

from cotick.errors import ModelError

SCALARS: Final = frozenset({NoneType, bool, int, float, str, bytes})

new_tuple: Final = tuple.__new__  # a named tuple's own constructor takes twice as long

_Compiled = TypeVar("_Compiled")


def always(value: Any) -> bool:
    return True


def never(value: Any) -> bool:
    return False


@dataclass(frozen=True, slots=True)
class Codec:
    """Splits the values of one class into a header and parts, and joins those into a new value.

    The header is made of scalars and tuples. Each part is itself a value.
    """

    split: Callable[[Any], tuple[Any, Sequence[Any]]]
    join: Callable[[Any, list[Any]], Any]
    is_frozen: Callable[[Any], bool] = never  # a frozen value is shared if all its parts can be
    load: Callable[[Any], Any] | None = None  # from plain data, for a class that pydantic does not know


registered: Final[dict[type, Codec]] = {}  # by `register_type`


class PerClass(dict[type, _Compiled]):
    """Compiles an entry when a class is first looked up."""

    _tables: ClassVar[list[dict[type, Any]]] = []

    def __init__(self, compile_for: Callable[[Any], _Compiled]) -> None:
        self._compile_for = compile_for
        self._tables.append(self)

    def __missing__(self, kind: type) -> _Compiled:
        compiled = self[kind] = self._compile_for(kind)
        return compiled

    @classmethod
    def forget(cls, kind: type) -> None:
        for table in cls._tables:
            table.pop(kind, None)


def full_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


class UnkeepableError(ModelError):
    """A class has no codec."""

    def __init__(self, kind: type) -> None:
        super().__init__(
            f"a value of type {full_name(kind)} cannot be sent or saved; use numbers, text, "
            "collections, arrays and dataclasses, or declare the type with cotick.register_type"
        )
        self.kind = kind


def too_deep(value: Any) -> ModelError:
    return ModelError(f"a value of type {full_name(type(value))} contains itself, or is nested too deeply")
