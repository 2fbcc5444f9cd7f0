"""A model whose code only its host has. The run knows its declaration, and what the host last reported."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Final

from cotick.errors import ModelError, suggestion
from cotick.model.base import Model, ports_of
from cotick.model.declaration import naming
from cotick.model.entity import Entity
from cotick.model.ports import Input, Output, Port
from cotick.values.shapes import blank, shape_of
from cotick.values.types import PlainType
from cotick_protocol.codec import pack, unpack
from cotick_protocol.frames import Declaration
from cotick_protocol.messages import Switch, Switched, as_names
from cotick_protocol.names import name_fault

_OF_ENTITIES: Final = ("x_res", "y_res", "mode", "public", "properties")  # names that no port may have

_classes: dict[bytes, type["Foreign"]] = {}  # by their packed declarations


@dataclass
class Known:
    """What the coordinator knows of a foreign model while it runs."""

    mode: tuple[str, ...]
    public: dict[str, Any] | None
    is_joiner: bool = False
    is_recorded: bool = False  # its reports come from an earlier run
    has_started: bool = False
    transitions: int = 0
    state_due_ns: int | None = None  # of its next `state` record
    unreported_start: dict[str, Any] | None = None  # the fields that expectations follow
    later: list[Any] = field(default_factory=list)  # recorded reports that wait for a settling, or the end


class Foreign(Model):
    """Its host is a program that speaks the protocol in plain data."""

    _declaration: ClassVar[Declaration]
    _public_type: ClassVar[PlainType | None]

    if TYPE_CHECKING:  # an annotation would make it a field
        _known = Known((), None)

    def _prepare(self) -> None:
        declared = self._declaration
        self._known = Known(declared.resolutions[:1], blank(declared.public) or None)

    @classmethod
    def _checked_mode(cls, mode: str | Iterable[str]) -> tuple[str, ...]:
        names, known = as_names(mode), cls._declaration.resolutions
        for name in [name for name in names if name not in known] or ([] if names else [""]):
            raise ModelError(f"no resolution {name!r:.80} is declared; {suggestion(str(name), known)}")
        return tuple(name for name in known if name in names)


def known_of(model: Foreign) -> Known:
    return model._known


def foreign_class(declaration: Iterable[Any]) -> type[Foreign]:
    """Its name follows from the declaration, so that every process agrees on it."""
    if (packed := pack(declaration)) not in _classes:
        declared = Declaration(*unpack(packed))
        _check_names(declared)
        ports: dict[str, Port[Any]] = {name: Input() for name in declared.inputs}
        ports |= {name: Output() for name in declared.outputs}
        if declared.resolutions:
            ports |= {"x_res": Input[Switch | Switched](), "y_res": Output[Switched]()}
        name = "Foreign_" + hashlib.sha256(packed).hexdigest()[:8]
        kind: Any = type(name, (Foreign,), {**ports, "__module__": __name__})
        for name, shape in (declared.inputs | declared.outputs).items():
            with naming(f"port {name!r}"):
                port = ports[name]
                port.value_type, port.unit = PlainType(shape), declared.units.get(name, "")
                port.scalars = port.value_type.scalars
        with naming("`public`"):
            kind._public_type = PlainType(declared.public) if declared.public else None
        kind._declaration, _classes[packed] = declared, kind
    return _classes[packed]


def _check_names(declared: Declaration) -> None:
    ports = [*declared.inputs, *declared.outputs]
    for name in (*ports, *declared.resolutions, *declared.public):
        if fault := name_fault(name) or ("it begins with `_`" if name.startswith("_") else ""):
            raise ModelError(f"{name!r:.80} cannot name a port, a resolution or a field: {fault}")
    for name in declared.inputs.keys() & declared.outputs.keys():
        raise ModelError(f"{name!r} cannot be both an input and an output")
    for name in declared.units.keys() - ports:
        raise ModelError(f"`units` names {name!r:.80}, which is no port; {suggestion(name, ports)}")
    if len(set(declared.resolutions)) < len(declared.resolutions):
        raise ModelError("a resolution is named twice")
    if not declared.resolutions and (declared.public or declared.listens):
        raise ModelError(
            "only an entity has `public` or `listens`, so name at least one of its `resolutions`"
        )
    for name in set(ports).intersection(_OF_ENTITIES if declared.resolutions else ()):
        raise ModelError(f"an entity cannot have a port called {name!r}")


def declaration_for(model: Model, *, listens: bool) -> Declaration:
    """The one that a run needs, to take this model without its code."""
    is_entity = isinstance(model, Entity)
    ports = {name: port for name, port in ports_of(model).items() if not (is_entity and name in _OF_ENTITIES)}
    inputs, outputs = (
        {name: shape_of(port.value_type.annotation) for name, port in ports.items() if isinstance(port, side)}
        for side in (Input, Output)
    )
    units = {name: port.unit for name, port in ports.items() if port.unit}
    if not isinstance(model, Entity):
        return Declaration(inputs, outputs, units, (), {}, False)
    public = shape_of(model._public_type) if model._public_fields() else {}
    return Declaration(inputs, outputs, units, tuple(model._resolutions), public, listens)
