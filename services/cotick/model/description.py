"""What other packages need to know about a model's class, computed once.

A model keeps this under private names, so that every public name is free for the modeller's fields.
"""

from collections.abc import Callable, Mapping
from functools import cache
from types import NoneType
from typing import Any, Final

from cotick.model.agent import Deliberating
from cotick.model.base import Model, fields_of
from cotick.model.coupled import Coupled
from cotick.model.declaration import naming
from cotick.model.entity import Entity
from cotick.model.field_check import quick_check
from cotick.model.foreign import Foreign
from cotick.model.network import Network
from cotick.model.ports import Port
from cotick.values import SCALARS, copied, recorded, value_type
from cotick.values.arrays import is_read_only

# The attributes that cotick adds to a model. A restored model gets new links, and keeps the saved ones.
_LINKS: Final = ("_context", "_topology")
_SAVED: Final = ("_wrapped", "_held")
# These fields of an entity would take longer to check than all its state, so only a change is checked.
LIMITS: Final = ("tolerances", "stray_limits")


class Description:
    def __init__(self, kind: type[Model]) -> None:
        self.fields, self.field_type = kind._fields, kind._field_type
        self.ports = kind._ports  # those of the class; `ports_of` has those of an instance
        self.signals = kind._signals
        self.derived = kind._derived
        self.hooks = kind._hooks
        self.builders: tuple[str, ...] = ()  # the methods marked @resolution or @network
        limits = LIMITS if issubclass(kind, Entity) else ()
        self.variables = tuple(
            name for name, field in kind._fields.items() if not field.final and name not in limits
        )
        self.fields_are_simple = quick_check(self.variables)
        base = next((base for base in (Entity, Network, Coupled) if issubclass(kind, base)), Model)
        self.overridden = frozenset(
            hook for hook in base._hooks if getattr(kind, hook) is not getattr(base, hook)
        )
        self.deliberates = not self.overridden.isdisjoint(("perceive", "generate", "choose", "act"))
        listens = getattr(kind, "listens", None)
        self.listens = base in (Entity, Coupled) and (
            "select" in self.overridden if listens is None else listens
        )
        if issubclass(kind, Entity):
            self.resolutions = kind._resolutions  # coarse to fine, each with what it owns
            self.builders = tuple(kind._resolutions)
            self.ignored = kind._ignored
            self._authors: dict[tuple[str, ...], dict[str, str]] = {}
            self.checked_mode = kind._checked_mode
            self.public_fields = kind._public_fields()
            self.public_type = None if kind._public_type is NoneType else value_type(kind._public_type)
        if issubclass(kind, Foreign):
            self.declaration = declared = kind._declaration
            self.resolutions = dict.fromkeys(declared.resolutions, frozenset())
            self.checked_mode, self.listens = kind._checked_mode, declared.listens
            self.public_fields, self.public_type = list(declared.public), kind._public_type
        if issubclass(kind, Coupled):
            self.networks = self.builders = kind._networks
            self.checked_network = kind._checked_network

    def authors_in(self, mode: tuple[str, ...]) -> Mapping[str, str]:
        """The resolution that publishes each public field: its owner, or else the finest."""
        if mode not in self._authors:
            self._authors[mode] = dict.fromkeys(self.public_fields, mode[-1]) | {
                field: name
                for name in mode
                for field in self.public_fields
                if field in self.resolutions[name]
            }
        return self._authors[mode]

    def unshare(self, model: Model) -> None:
        """Copies mutable fields. Two models that were given one list would share it only in one process."""
        for name, field in self.fields.items():
            value = getattr(model, name)
            if type(value) not in SCALARS and not (field.final and is_read_only(value)):
                with naming(f"field {name!r}"):
                    setattr(model, name, copied(value))

    def recorded_fields(self, model: Model) -> dict[str, Any]:
        fields = fields_of(model)
        for name, value in fields.items():
            if type(value) not in SCALARS:
                with naming(f"field {name!r}"):
                    fields[name] = recorded(value)
        return fields

    def final_fields(self, model: Model) -> dict[str, Any]:
        """The fields for the summary and the digest. Unused `rules`, `period` and `feedback` are left out."""
        fields = self.recorded_fields(model)
        for name, inherited in Deliberating._fields.items():
            if self.fields.get(name) is inherited and fields[name] in ((), [], None):
                del fields[name]
        return fields

    def attributes(self, model: Model, *, fields_only: bool) -> dict[str, Any]:
        """The attributes that a checkpoint saves."""
        return {
            name: value
            for name, value in vars(model).items()
            if not (isinstance(value, Port) or name in model._derived or name in _LINKS)
            and (name in model._fields or name in _SAVED or not fields_only)
        }


def is_declared(model: Model, attribute: str) -> bool:
    """Whether an attribute is a field, a port, a derived attribute or one of cotick's own."""
    return any(attribute in names for names in (model._fields, model._ports, model._derived, _LINKS, _SAVED))


describe: Final[Callable[[type[Model]], Description]] = cache(Description)  # type: ignore[assignment]
