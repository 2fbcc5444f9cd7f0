"""All that the kernel and the scenario need to know of a model's class, worked out once."""

import marshal
from collections.abc import Callable, Mapping
from types import NoneType
from typing import Any, Final, get_args, get_origin

from cotick.errors import ModelError
from cotick.model.agent import Deliberating
from cotick.model.base import Model
from cotick.model.coupled import Coupled
from cotick.model.declaration import naming
from cotick.model.entity import Entity
from cotick.model.network import Network
from cotick.model.ports import Port
from cotick.values import SCALARS, copied, recorded, value_type, weight

# A field of more items than this is checked only so often that it costs no more a transition.
LIGHT_FIELD: Final = 100

_BYTES_PER_ITEM: Final = 10
_SCALAR_ANNOTATIONS: Final = (bool, int, float, str, bytes)


class Description:
    def __init__(self, kind: type[Model]) -> None:
        self.kind = kind
        self.fields, self.field_type = kind._fields, kind._field_type
        self.ports = kind._ports  # those of the class; `ports_of` has those of an instance
        self.derived = kind._derived
        self.variables = tuple(name for name, field in kind._fields.items() if not field.final)
        self.fields_are_light = _compiled_check(kind, self.variables)
        base = next((base for base in (Entity, Network, Coupled) if issubclass(kind, base)), Model)
        self.overridden = frozenset(
            hook for hook in base._hooks if getattr(kind, hook) is not getattr(base, hook)
        )
        self.deliberates = not self.overridden.isdisjoint(("perceive", "generate", "act"))
        listens = getattr(kind, "listens", None)
        self.listens = base in (Entity, Coupled) and (
            "select" in self.overridden if listens is None else listens
        )
        if issubclass(kind, Entity):
            self.resolutions = kind._resolutions  # coarse to fine, each with what it claims
            self._authors: dict[tuple[str, ...], dict[str, str]] = {}
            self.checked_mode = kind._checked_mode
            self.public_fields = kind._public_fields()
            self.public_type = None if kind._public_type is NoneType else value_type(kind._public_type)
        if issubclass(kind, Coupled):
            self.networks = kind._networks
            self.checked_network = kind._checked_network

    def authors_in(self, mode: tuple[str, ...]) -> Mapping[str, str]:
        """By public field, the resolution that publishes it: the one that claims it, or else the finest."""
        if mode not in self._authors:
            self._authors[mode] = dict.fromkeys(self.public_fields, mode[-1]) | {
                field: name
                for name in mode
                for field in self.public_fields
                if field in self.resolutions[name]
            }
        return self._authors[mode]

    def unshare(self, model: Model) -> None:
        """Models that were given one list would share it only where they share a process."""
        for name in self.variables:
            if type(value := getattr(model, name)) not in SCALARS:
                try:
                    setattr(model, name, copied(value))
                except ModelError as error:
                    raise ModelError(f"field {name!r}: {error}") from None

    def recorded_fields(self, model: Model) -> dict[str, Any]:
        fields = {}
        for name in self.kind._fields:
            try:
                fields[name] = value if type(value := getattr(model, name)) in SCALARS else recorded(value)
            except ModelError as error:
                raise ModelError(f"field {name!r}: {error}") from None
        return fields

    def final_fields(self, model: Model) -> dict[str, Any]:
        """For the summary and the digest. An agent's fields are left out where they are not in use."""
        fields = self.recorded_fields(model)
        for name, inherited in Deliberating._fields.items():
            if self.kind._fields.get(name) is inherited and fields[name] in ((), [], None):
                del fields[name]
        return fields

    def check_fields(self, model: Model, waiting: dict[str, int] | None) -> dict[str, int]:
        """Refuses a value that could not be kept. With `waiting` None, Final fields are checked too.

        Takes and returns the heavy fields, each with the number of transitions until its next check.
        """
        heavy = {}
        for name in self.kind._fields if waiting is None else self.variables:
            if waiting and waiting.get(name, 0) > 1:
                heavy[name] = waiting[name] - 1
            elif type(value := getattr(model, name)) not in SCALARS:
                with naming(f"field {name!r}"):
                    if (items := weight(value)) > LIGHT_FIELD and name in self.variables:
                        heavy[name] = items // LIGHT_FIELD
        return heavy

    def attributes(self, model: Model, *, fields_only: bool) -> dict[str, Any]:
        """What a checkpoint keeps of a model. The kernel's own ties to it are made anew."""
        return {
            name: value
            for name, value in vars(model).items()
            if not (isinstance(value, Port) or name in model._derived or name in ("_context", "_topology"))
            and (name in model._fields or name == "_wrapped" or not fields_only)
        }


_descriptions: Final[dict[type, Description]] = {}


def describe(kind: type[Model]) -> Description:
    return _descriptions.get(kind) or _descriptions.setdefault(kind, Description(kind))


def _compiled_check(kind: type[Model], names: tuple[str, ...]) -> Callable[[Model], bool]:
    """Whether these fields are small and can all be kept.

    It runs after every transition, so it is written out for the class, as a dataclass's methods are.
    """
    tests = [_quick_test(kind, name) for name in names] if all(map(str.isidentifier, names)) else ["False"]
    source = f"def check(model):\n try: return {' and '.join(tests) or True}\n except refusals: return False"
    scope = {
        "SCALARS": SCALARS,
        "weight": weight,
        "dumps": marshal.dumps,
        "refusals": (ModelError, ValueError),
    }
    exec(source, scope)
    return scope["check"]  # type: ignore[return-value]


def _quick_test(kind: type[Model], name: str) -> str:
    try:
        annotation = kind._field_type(name).annotation
    except NameError:  # one that only a type checker can resolve
        annotation = Any
    if annotation in _SCALAR_ANNOTATIONS:
        return f"type(model.{name}) in SCALARS"
    if _is_built_in(annotation):  # marshal takes only built-in types, and walks them four times as fast
        return f"len(dumps(model.{name})) <= {_BYTES_PER_ITEM * LIGHT_FIELD}"
    return f"(type(x := model.{name}) in SCALARS or weight(x) <= {LIGHT_FIELD})"


def _is_built_in(annotation: Any) -> bool:
    if get_origin(annotation) in (tuple, list, dict, set):
        return all(map(_is_built_in, get_args(annotation)))
    return annotation is ... or annotation in _SCALAR_ANNOTATIONS
