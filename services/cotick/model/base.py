"""What every kind of model has: fields, ports, and a context that ties it to a run.

Invariant: a model's annotated fields are its whole state, and its constructor's keywords.
"""

import copy
import dataclasses
import inspect
import re
from collections.abc import Callable, Mapping
from functools import cache
from random import Random
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    Final,
    NoReturn,
    Self,
    dataclass_transform,
    get_args,
    get_origin,
    get_type_hints,
)
from weakref import WeakSet

from cotick.errors import ModelError, suggestion
from cotick.model import metrics, misspellings
from cotick.model.ports import Input, Outputs, Port
from cotick.values import SCALARS, ValueType, message_content, plain, value_type
from cotick_protocol.messages import Message

REQUIRED: Final[Any] = dataclasses.MISSING
UNNUMBERED: Final = -1  # a message's id until its tag commits

_CANNOT_EMIT: Final = frozenset({"start", "stop", "internal", "external", "confluent", "build"})


class Context:
    """What a run lends to a model. This one belongs to the models that are not running."""

    path = ""

    def _refuse(self) -> NoReturn:
        raise ModelError("this model is not running yet: time and randomness are there from `start` on")

    def now(self) -> float:
        self._refuse()

    def elapsed(self) -> float:
        self._refuse()

    def random(self) -> Random:
        self._refuse()

    def hold(self, duration: float) -> None:
        self._refuse()

    def emit(self, outputs: Outputs) -> None:
        """Puts events and messages in the outbox, which leaves at the next microstep."""
        self._refuse()

    def owns(self, field: str) -> bool:
        self._refuse()

    def note_metric(self, note: metrics.Note, name: str, value: float) -> None:
        self._refuse()

    def shared_rules(self) -> tuple[Any, ...]:
        return ()

    def in_transit(self, target: tuple[str, str]) -> list[Any]:
        return []


_NOT_RUNNING: Final = Context()
_laid_out: WeakSet[type] = WeakSet()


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
            default = default.default
        shareable = default is REQUIRED or type(default).__hash__ is not None
        return cls(name, default, final, None if shareable else lambda: copy.deepcopy(default))


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(dataclasses.field,))
class _Declarative:
    """Collects each class's fields and ports, and gives it a constructor."""

    _fields: ClassVar[dict[str, Field]] = {}
    _ports: ClassVar[dict[str, Port[Any]]] = {}
    _hooks: ClassVar[frozenset[str]] = frozenset()  # the methods that the kernel calls

    def __init_subclass__(cls, *, hooks: str = "", **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        bases = [base for base in reversed(cls.__mro__[1:]) if issubclass(base, _Declarative)]
        cls._hooks = frozenset(hooks.split()).union(*(base._hooks for base in bases))
        cls._ports = {
            name: port
            for base in reversed(cls.__mro__)
            for name, port in vars(base).items()
            if isinstance(port, Port)
        }
        cls._fields = {}
        for base in bases:  # the last class to mention a name decides, as for any attribute
            for name in vars(base).keys() - base._fields.keys():
                cls._fields.pop(name, None)
            cls._fields |= {name: field for name, field in base._fields.items() if name in vars(base)}
        cls._declare_fields()
        cls._check_declarations()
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
            cls._fields[name] = Field.declare(name, vars(cls)[name], final)

    @classmethod
    def _is_setting(cls, name: str) -> bool:
        """Whether a base declares it a ClassVar: annotating `kinds` again does not make it a field."""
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
            is_state = type(value) in (list, dict, set) and name.islower() and not name.startswith("_")
            if is_state and name not in annotated and not cls._is_setting(name):
                raise ModelError(
                    f"{cls.__name__}.{name} would be shared by all instances; "
                    f"make it a field by annotating it, as in `{name}: {type(value).__name__} = ...`"
                )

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

    def _prepare(self) -> None:
        """Each kind of model finishes its construction here."""

    def __repr__(self) -> str:
        values = (f"{name}={value!r}" for name, value in vars(self).items() if name in self._fields)
        return f"{type(self).__name__}({', '.join(values)})"


class Model(_Declarative, hooks="start stop saved_state restore_state"):
    """The base of Atomic, Entity, Network and Coupled."""

    # True for a model with state that no checkpoint can hold, such as that of a native library.
    replay_only: ClassVar[bool] = False

    if TYPE_CHECKING:  # an annotation would make it a field
        _context = Context()
    _derived: ClassVar[frozenset[str]] = frozenset()  # attributes that each process works out for itself

    def __new__(cls, *_: Any, **__: Any) -> Self:
        model = super().__new__(cls)
        model._context = _NOT_RUNNING
        if cls not in _laid_out:
            # CPython keeps attributes compact, and reads them faster, if the first instance has had them all.
            _laid_out.add(cls)
            for name in cls._ports:
                object.__setattr__(model, name, None)
                object.__delattr__(model, name)
        return model

    @property
    def _is_taken(self) -> bool:
        """Whether it is, or has been, in a run."""
        return self._context is not _NOT_RUNNING

    def start(self) -> None:
        """Runs once, before the first transition."""

    def stop(self) -> None:
        """Runs once, when the model leaves the run. Release here whatever it wraps."""

    def saved_state(self) -> Any:
        """For a model that wraps something: that thing's state, as plain data, for a checkpoint.

        If this is overridden, the model's fields are saved too, but not its other attributes.
        """

    def restore_state(self, state: Any) -> None:
        """Makes the wrapped thing again. It runs in place of `start`, once the fields are back."""

    @property
    def now(self) -> float:
        """The simulated time in seconds."""
        return self._context.now()

    @property
    def elapsed(self) -> float:
        """Seconds since this model's last transition, or since it last adopted the public state."""
        return self._context.elapsed()

    @property
    def random(self) -> Random:
        """This model's own stream, seeded from the run's seed and the model's path."""
        return self._context.random()

    @property
    def path(self) -> str:
        """The full path: member names from the top network down, such as `vehicles/car25`."""
        return self._context.path

    def send(
        self,
        receiver: str,
        type: str,
        content: Any = None,
        transit_time: float = 0.0,
        valid_time: float | None = None,
        id: int | None = None,
    ) -> Message:
        """A message from this model. It leaves when it is yielded.

        The receiver is looked up from this model's network outwards. `.` is that network itself,
        `*` all its agents, and a leading `/` starts at the top.
        """
        if not (isinstance(receiver, str) and isinstance(type, str) and (id is None or isinstance(id, int))):
            raise ModelError("a message's receiver and type are text, and its id is an integer")
        now = self._context.now()
        fields = (
            UNNUMBERED if id is None else id,
            self._context.path,
            receiver,
            type,
            message_content(type, content),
            now,
            now if valid_time is None else float(valid_time),
            float(transit_time),
        )
        return tuple.__new__(Message, fields)

    def add_metric(self, name: str, amount: float = 1.0) -> None:
        """Adds to this entity's counter `cotick_model_NAME_total`. It is no part of the digest."""
        self._context.note_metric(metrics.add, name, amount)

    def set_metric(self, name: str, value: float) -> None:
        """Sets this entity's gauge `cotick_model_NAME`. It is no part of the digest."""
        self._context.note_metric(metrics.put, name, value)

    @classmethod
    def _field_type(cls, name: str) -> ValueType:
        return value_type(_field_annotations(cls)[name])  # type: ignore[arg-type]


@cache
def _field_annotations(kind: type[Model]) -> dict[str, Any]:
    hints = get_type_hints(kind, include_extras=True)
    for name, field in kind._fields.items():
        if hints[name] is Final:
            hints[name] = type(field.default) if type(field.default) in SCALARS else Any
        elif get_origin(hints[name]) is Final:
            hints[name] = get_args(hints[name])[0]
    return hints


def marked(kind: type, mark: str) -> dict[str, Any]:
    """What a decorator has noted on a class's methods, bases first. An override need not be marked again."""
    methods = (item for base in reversed(kind.__mro__) for item in vars(base).items())
    return {name: getattr(method, mark) for name, method in methods if hasattr(method, mark)}


def overrides(model: Model, base: type[Model], *methods: str) -> bool:
    return any(getattr(type(model), method) is not getattr(base, method) for method in methods)


def check_constructed(model: Model) -> None:
    if type(model).__init__ is not Model.__init__ and not model._fields.keys() <= vars(model).keys():
        raise ModelError(
            f"{type(model).__name__} needs no `__init__` or `@dataclass` of its own: a model's annotated "
            "fields are its constructor's keywords, and the rest belongs in `start`"
        )


def check_ports_join(outer: Model, inner: Model) -> None:
    """A resolution's ports join its entity's by name, and a network's its coupled model's."""
    for name in outer._ports.keys() & inner._ports.keys():
        ports = outer._ports[name], inner._ports[name]
        source, target = ports if isinstance(ports[0], Input) else ports[::-1]
        if type(source) is not type(target) or not source.value_type.feeds(target.value_type):
            raise ModelError(
                f"{ports[1]!r} of {type(inner).__name__} cannot join {ports[0]!r} of {type(outer).__name__}"
            )
    if not inner._ports.keys() <= outer._ports.keys():
        misspellings.warn_of_ports(type(outer), outer._ports, type(inner), inner._ports)


def save_fields(model: Model) -> dict[str, Any]:
    saved = {}
    for name in model._fields:
        try:
            saved[name] = plain(getattr(model, name))
        except ModelError as error:
            raise ModelError(f"field {name!r}: {error}") from None
    return saved


def load_fields(kind: type[Model], saved: Mapping[str, Any]) -> dict[str, Any]:
    return {name: kind._field_type(name).load(data) for name, data in saved.items()}
