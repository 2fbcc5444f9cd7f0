"""Dataclasses whose subclass a scenario or other outside data chooses by name."""

import dataclasses
import sys
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from types import GenericAlias
from typing import Any, ClassVar, cast, get_type_hints

from pydantic import TypeAdapter
from pydantic_core import core_schema

from cotick.errors import ModelError, suggestion
from cotick.values.registries import VariantBase, variants
from cotick.values.types import ValueType, value_type


@dataclasses.dataclass(frozen=True)
class Variant(VariantBase):
    """A frozen dataclass that is saved with the name of its class, so a field can hold any subclass.

    Rules are variants. So is any strategy that a scenario may replace with the user's own class: `driver:
    mine.py:Calm`, or with fields, `driver: {kind: mine.py:Calm, gap_s: 2}`.
    """

    kind: ClassVar[str]  # the class's name in data; by default, "file.Class"

    def __init_subclass__(cls, kind: str | None = None) -> None:
        """Write `class Calm(Driver, kind="calm")` to make the name independent of the file's name."""
        if "kind" in cls.__annotations__:
            raise ModelError(f"{cls.__name__} cannot have a field called 'kind': that names its class")
        # Use the file's name, because a script's module is `__main__` in only one of a run's processes.
        file = getattr(sys.modules.get(cls.__module__), "__file__", None)
        cls.kind = kind or f"{Path(file).stem if file else cls.__module__}.{cls.__name__}"
        variants.declare(cls.kind, cls, cls.__module__)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> core_schema.CoreSchema:
        return core_schema.with_info_plain_validator_function(cls._load)

    @classmethod
    def _load(cls, data: Any, info: core_schema.ValidationInfo) -> "Variant":
        if isinstance(data, cls):
            return data
        if not isinstance(data, str | Mapping):
            raise ValueError(f"expected the name of a {cls.__name__}, or its fields")
        fields = {"kind": data} if isinstance(data, str) else dict(data)
        chosen = subclass_named(cls, str(fields.pop("kind")), info.context) if "kind" in fields else cls
        known = _field_types(chosen)  # type: ignore[arg-type]
        for name in fields.keys() - known:
            raise ValueError(f"{chosen.__name__} has no field {name!r}; {suggestion(str(name), known)}")
        for name, item in fields.items():
            if type(item) not in known[name].scalars:
                fields[name] = _by_name(known[name]).validate_python({name: item}, context=info.context)[name]
        try:
            return chosen(**fields)
        except TypeError as error:
            raise ValueError(str(error)) from None


def subclass_named(base: type[Variant], name: str, find_class: Callable[[str], type] | None) -> type[Variant]:
    """Only the scenario's reader passes `find_class`, so a name from the bus never causes an import."""
    if (named := variants.find(name)) and issubclass(named, base):
        return cast(type[Variant], named)
    known: dict[str, type[Variant]] = {
        kind: variant for kind, variant in variants.visible().items() if issubclass(variant, base)
    }
    if ":" in name and find_class:
        matches = [find_class(name)]
    else:
        matches = [variant for kind, variant in known.items() if name in (kind, variant.__name__)]
    if len(matches) > 1:
        raise ValueError(f"several classes are called {name!r}; {suggestion('', known)}")
    if not matches:
        names = [variant.__name__ for variant in known.values()]
        raise ValueError(f"there is no {base.__name__} called {name!r}; {suggestion(name, names)}")
    if not issubclass(matches[0], base):
        raise ValueError(f"{name} is not a subclass of {base.__name__}")
    return matches[0]


@cache
def _field_types(variant: type[Variant]) -> dict[str, ValueType]:
    hints = get_type_hints(variant, include_extras=True)
    return {field.name: value_type(hints[field.name]) for field in dataclasses.fields(variant)}


@cache
def _by_name(kind: ValueType) -> TypeAdapter[Any]:
    """An adapter that validates a value under a key, so that an error's location has the key."""
    return value_type(GenericAlias(dict, (str, kind.annotation))).adapter
