"""What every kind of model has: its life, its context, and a way to send messages."""

from collections.abc import Mapping
from random import Random
from typing import TYPE_CHECKING, Any, ClassVar, Final, Self
from weakref import WeakSet

from cotick.errors import ModelError
from cotick.model import metrics, misspellings
from cotick.model.context import NOT_RUNNING, Context
from cotick.model.declaration import Declarative, naming
from cotick.model.ports import Input, Output, Port, check_passes_unit, conversion_between
from cotick.values import message_content, new_tuple
from cotick_protocol.messages import Message

if TYPE_CHECKING:
    import numpy

UNNUMBERED: Final = -1  # a message's id until it leaves

_laid_out: WeakSet[type] = WeakSet()


class _OwnGenerator:
    """Unlike a property, it gives way to a model that assigns its own `self.rng`."""

    def __get__(self, model: "Model | None", owner: type) -> "numpy.random.Generator":
        return self if model is None else model._context.rng()  # type: ignore[return-value]


class Model(Declarative, hooks="start stop saved_state restore_state"):
    """The base of Atomic, Entity, Network and Coupled."""

    # True for a model with state that no checkpoint can hold, such as that of a native library.
    replay_only: ClassVar[bool] = False

    if TYPE_CHECKING:  # an annotation would make it a field
        _context = Context()
    _derived: ClassVar[frozenset[str]] = frozenset()  # attributes that each process works out for itself

    def __new__(cls, *_: Any, **__: Any) -> Self:
        model = super().__new__(cls)
        model._context = NOT_RUNNING
        if cls not in _laid_out:
            # CPython keeps attributes compact, and reads them faster, if the first instance has had them all.
            _laid_out.add(cls)
            for name in cls._ports:
                object.__setattr__(model, name, None)
                object.__delattr__(model, name)
        return model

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
        return self._context.clock.now

    @property
    def run_end_s(self) -> float | None:
        """The run's end time in seconds, or None if it has none. A wrapped simulator may need it."""
        return self._context.clock.run_end_s

    @property
    def elapsed(self) -> float:
        """Seconds since this model's last transition, or since it last adopted the public state."""
        return self._context.elapsed()

    @property
    def random(self) -> Random:
        """This model's own stream, seeded from the run's seed and the model's path."""
        return self._context.random()

    rng = _OwnGenerator()
    """This model's own numpy generator, seeded like `random` and independent of it."""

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
        context = self._context
        now = context.clock.now
        fields = (
            UNNUMBERED if id is None else id,
            context.path,
            receiver,
            type,
            message_content(type, content),
            now,
            now if valid_time is None else float(valid_time),
            float(transit_time),
        )
        return new_tuple(Message, fields)

    def add_metric(self, name: str, amount: float = 1.0) -> None:
        """Adds to this entity's counter `cotick_model_NAME_total`. It is no part of the digest."""
        self._context.note_metric(metrics.add, name, amount)

    def set_metric(self, name: str, value: float) -> None:
        """Sets this entity's gauge `cotick_model_NAME`. It is no part of the digest."""
        self._context.note_metric(metrics.put, name, value)


def bind(model: Model, context: Context) -> None:
    model._context = context


def context_of(model: object) -> Context:
    return getattr(model, "_context", NOT_RUNNING)


def is_taken(model: Model) -> bool:
    """Whether it is, or has been, in a run."""
    return model._context is not NOT_RUNNING


def ports_of(model: Model) -> Mapping[str, Port[Any]]:
    """Those of its class, or those that its file declares."""
    return model._ports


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
        opposed = isinstance(source, Output) != isinstance(target, Output)
        if opposed or not source.value_type.feeds(target.value_type):
            raise ModelError(_cannot_join(outer, inner, name))
        if ports[1].unit:
            with naming(_cannot_join(outer, inner, name)):
                check_passes_unit(getattr(outer, name), getattr(inner, name))
                conversion_between(source, target)
    if not inner._ports.keys() <= outer._ports.keys():
        misspellings.warn_of_ports(type(outer), outer._ports, type(inner), inner._ports)


def _cannot_join(outer: Model, inner: Model, port: str) -> str:
    return " cannot join ".join(f"{one._ports[port]!r} of {type(one).__name__}" for one in (inner, outer))


def fields_of(model: Model) -> dict[str, Any]:
    return {name: getattr(model, name) for name in model._fields}


def conformed_fields(model: Model) -> dict[str, Any]:
    """A private copy of each field, as its declared type has it."""
    fields = {}
    for name, value in fields_of(model).items():
        with naming(f"field {name!r}"):
            fields[name] = model._field_type(name).conform(value)
    return fields
