"""The base class of all models: start and stop, simulated time, random streams, messages and metrics."""

from collections.abc import Mapping
from random import Random
from typing import TYPE_CHECKING, Any, ClassVar, Final, Self, TypeVar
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

M = TypeVar("M", bound="Model")

UNNUMBERED: Final = -1  # a message's id until the kernel sends it

_laid_out: WeakSet[type] = WeakSet()


class _OwnGenerator:
    """Unlike a property, this descriptor lets a model assign its own `self.rng`."""

    def __get__(self, model: "Model | None", owner: type) -> "numpy.random.Generator":
        return self if model is None else model._context.rng()  # type: ignore[return-value]


class Model(Declarative, hooks="start stop saved_state restore_state"):
    """The base of `Atomic`, `Entity`, `Network` and `Coupled`.

    A model's annotated fields are its whole state, and the keywords of its constructor. A `Final` field is a
    parameter that never changes.
    """

    replay_only: ClassVar[bool] = False  # True if no checkpoint can hold its state, as with a native library

    if TYPE_CHECKING:  # an annotation would make it a field
        _context = Context()

    def __new__(cls, *_: Any, **__: Any) -> Self:
        model = super().__new__(cls)
        model._context = NOT_RUNNING
        if cls not in _laid_out:
            # CPython reads attributes faster if the first instance of the class has had all of them.
            _laid_out.add(cls)
            for name in cls._ports:
                object.__setattr__(model, name, None)
                object.__delattr__(model, name)
        return model

    def start(self) -> None:
        """Runs once, before the first transition."""

    def stop(self) -> None:
        """Runs once, when the model leaves the run. Close files and wrapped simulators here."""

    def saved_state(self) -> Any:
        """Returns the state of a wrapped simulator or library, as plain data for a checkpoint.

        If you override this, override `restore_state` too. A checkpoint then holds this state and the model's
        fields, but not its other attributes.
        """

    def restore_state(self, state: Any) -> None:
        """Rebuilds the wrapped simulator from the result of `saved_state`.

        It runs in place of `start`, after the fields have been restored.
        """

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
        """This model's own random stream, seeded from the run's seed and the model's path."""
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
        """Makes a message from this model. Yield the message to send it.

        `receiver` is a member's name or path. It is looked up in this model's network, and then in each
        enclosing network. `.` is this model's network, `*` is every other model in it, and a leading `/`
        starts at the top network.

        The message arrives `transit_time` seconds from now, or at `valid_time` if that is later. Without an
        `id`, each sender's messages are numbered in order.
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
        """Adds to this entity's Prometheus counter `cotick_model_NAME_total`.

        The digest does not cover it.
        """
        self._context.note_metric(metrics.add, name, amount)

    def set_metric(self, name: str, value: float) -> None:
        """Sets this entity's Prometheus gauge `cotick_model_NAME`. The digest does not cover it."""
        self._context.note_metric(metrics.put, name, value)


def bind(model: Model, context: Context) -> None:
    model._context = context


def context_of(model: object) -> Context:
    return getattr(model, "_context", NOT_RUNNING)


def is_taken(model: Model) -> bool:
    """Whether the model is, or has been, in a run."""
    return model._context is not NOT_RUNNING


def ports_of(model: Model) -> Mapping[str, Port[Any]]:
    """The ports of the model's class, and any that its file declares."""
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
    """Checks that the ports of one name agree in direction, type and unit.

    `inner` is a resolution of the entity `outer`, or a network of the coupled model `outer`.
    """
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


def twin_of(model: M, values: Mapping[str, Any]) -> M:
    """Another instance with some fields changed, checked as its constructor would check them."""
    twin = Model.__new__(type(model))
    twin._take_origin(model)
    Model.__init__(twin, **fields_of(model) | dict(values))
    return twin


def conformed_fields(model: Model) -> dict[str, Any]:
    """A private copy of each field, converted to its declared type."""
    fields = {}
    for name, value in fields_of(model).items():
        with naming(f"field {name!r}"):
            fields[name] = model._field_type(name).conform(value)
    return fields
