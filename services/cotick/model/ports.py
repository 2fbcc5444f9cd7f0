"""Typed ports, the events that they send, and the inputs that a model receives."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import repeat
from operator import itemgetter
from typing import Any, Final, Generic, Self, TypeAlias, TypeVar, get_args

from msgspec import Struct, field
from msgspec.structs import replace

from cotick.errors import ModelError
from cotick.model.units import Conversion, conversion
from cotick.values import ValueType, value_type
from cotick_protocol.frames import OrderKey
from cotick_protocol.messages import Message

T = TypeVar("T")


class Port(Generic[T]):
    """A typed port, declared in a model's class. Each instance of the model gets its own copy.

    If connected ports have different units, such as "kW" and "MW", cotick converts the values.
    """

    __slots__ = ("__orig_class__", "compiled_route", "model", "name", "scalars", "unit", "value_type")

    name: str
    value_type: ValueType
    scalars: frozenset[type]  # the types that need no check
    model: Any  # the port's model; None for the port that is declared in the class
    compiled_route: Any  # the kernel's cache of where its events go, or None

    def __init__(self, *, unit: str = "") -> None:
        if not isinstance(unit, str):
            raise ModelError(f"a unit is a text such as 'kW', not {unit!r:.80}")
        self.unit = unit

    def __set_name__(self, owner: type, name: str) -> None:
        declared = get_args(getattr(self, "__orig_class__", None))
        self.name, self.model = name, None
        self.value_type = value_type(declared[0] if declared else Any)
        self.scalars = self.value_type.scalars

    def __get__(self, model: object, owner: type | None = None) -> Self:
        if model is None:
            return self
        bound = object.__new__(self.__class__)
        bound.name, bound.model, bound.compiled_route = self.name, model, None
        bound.value_type, bound.scalars, bound.unit = self.value_type, self.scalars, self.unit
        object.__setattr__(model, self.name, bound)
        return bound

    def __call__(self, value: T) -> "Event":
        """Makes an event with this value. Yield the event to send it."""
        if type(value) not in self.scalars:
            try:
                value = self.value_type.conform(value)
            except ModelError as error:
                raise ModelError(f"port {self.name!r}: {error}") from None
        return Event(self, value)

    def __repr__(self) -> str:
        kind = self.__class__.__name__
        return f"{kind}[{self.value_type.name}] {self.name!r}" if hasattr(self, "name") else f"{kind}()"


class Input(Port[T]):
    """A port that receives events: `inflow = Input[float]()`, then `inputs[self.inflow]`."""

    __slots__ = ()


class Signal(Input[T]):
    """An input that holds its last value: `current = Signal[float](0.0)`, then `self.current.value`."""

    __slots__ = ("initial",)

    def __init__(self, initial: T, *, unit: str = "") -> None:
        super().__init__(unit=unit)
        self.initial = initial

    @property
    def value(self) -> T:
        """The last value that arrived, or `initial` if none has."""
        try:
            return self.model._held[self.name]  # type: ignore[no-any-return]
        except AttributeError:
            raise ModelError(
                f"the signal {self.name!r} has a value only in the basic model or entity that runs with it"
            ) from None


class Output(Port[T]):
    """A port that sends events: `poured = Output[float]()`, then `yield self.poured(1.5)`."""

    __slots__ = ()


class Event(Struct, eq=False):
    """A port and a value. It is a Struct because a run makes one for every output, and Structs are fast."""

    port: Port[Any]
    value: Any

    def __repr__(self) -> str:
        return f"{self.port.name}({self.value!r})"


Outputs: TypeAlias = Iterable[Event | Message]

# An order key, a destination and a value. An event's destination is a port's name. A message's destination is
# the rest of its path.
Item: TypeAlias = tuple[OrderKey, str | tuple[str, ...], Any]
Bag: TypeAlias = list[Item]

_order_key: Final = itemgetter(0)


class Inputs(Struct, eq=False):
    """The events and messages that reached a model at one tag. Their order does not depend on placement.

    `inputs[port]` gives a port's values, and `port in inputs` says whether there are any.
    """

    _bag: Bag
    _groups: dict[str | None, tuple[Any, ...]] | None = None  # by port, and the messages under None

    def __getitem__(self, port: Input[T]) -> tuple[T, ...]:
        """The values that came in on a port; empty if none did."""
        if len(self._bag) == 1:
            _, where, value = self._bag[0]
            return (value,) if where == port.name else ()
        return self._grouped().get(port.name, ())

    def with_senders(self, port: Input[T]) -> tuple[tuple[str, T], ...]:
        """A port's values as (sender's path, value) pairs: `dict(inputs.with_senders(self.load))`.

        If the sender is a part of another entity, the path is that entity's. So it is the same in every mode.
        """
        values, name, receiver = self[port], port.name, port.model._context.rank  # this sorts the bag
        ranks = [key[2] if key else receiver for key, where, _ in self._bag if where == name]
        return tuple(zip(map(_sender, ranks, repeat(receiver)), values, strict=True))

    @property
    def messages(self) -> tuple[Message, ...]:
        """The messages that came in."""
        if len(self._bag) == 1:
            _, where, value = self._bag[0]
            return () if type(where) is str else (value,)
        return self._grouped().get(None, ())

    def __contains__(self, port: Input[Any]) -> bool:
        return bool(self[port])

    def __iter__(self) -> Iterator[str]:
        """The names of the ports that something came in on."""
        return (name for name in self._grouped() if name is not None)

    def __bool__(self) -> bool:
        return bool(self._bag)

    def __repr__(self) -> str:
        return f"Inputs({ {name: self._grouped()[name] for name in self} }, messages={self.messages})"

    def _grouped(self) -> dict[str | None, tuple[Any, ...]]:
        if self._groups is None:
            self._bag = sorted(self._bag, key=_order_key)
            groups: dict[str | None, list[Any]] = defaultdict(list)
            for _, where, value in self._bag:
                groups[where if type(where) is str else None].append(value)
            self._groups = {name: tuple(values) for name, values in groups.items()}
        return self._groups


class NotedInputs(Inputs):
    """Inputs that note which ports an entity has read. An event on such a port does not count as lost."""

    looked_for: set[str] = field(default_factory=set)

    def __getitem__(self, port: Input[T]) -> tuple[T, ...]:
        self.looked_for.add(port.name)
        return super().__getitem__(port)


@lru_cache(maxsize=2**17)
def _sender(rank: Any, receiver: str) -> str:
    """A rank has \\1 before each member's name, and \\0 before each resolution's."""
    entity, *inner = rank.split("\0")
    if not entity:
        return "outside" if inner else "/"
    for resolution in inner:
        if not receiver.startswith(f"{entity}\0"):
            break
        entity += f"\0{resolution}"
    return "/".join(name.partition("\0")[0] for name in entity.split("\1")[1:])


def held_by(model: Any) -> dict[str, Any]:
    """The values of a running model's signals. They are stored in the model, so checkpoints save them."""
    if "_held" not in vars(model):
        model._held = {}
        for name, signal in model._signals.items():
            try:
                model._held[name] = signal.value_type.conform(signal.initial)
            except ModelError as error:
                raise ModelError(f"the initial value of {type(model).__name__}.{name}: {error}") from None
    return model._held  # type: ignore[no-any-return]


def take_signals(model: Any, bag: Bag) -> None:
    held = model._held
    for _, port, value in sorted(bag, key=_order_key):
        if port in held:
            held[port] = value


def conversion_between(source: Port[Any], target: Port[Any]) -> Conversion | None:
    found = conversion(source.unit, target.unit)
    if found and target.value_type.annotation is int:
        raise ModelError(f"{source.unit} converted to {target.unit} is a float, not an int")
    return found


def check_passes_unit(outer: Port[Any], inner: Port[Any]) -> None:
    """A boundary port needs a unit if the inner port has one. Otherwise kW could pass unconverted as MW."""
    # The ports of a file, such as an FMU, are exempt: the modeller may not know their units.
    if inner.unit and not outer.unit and inner.name in type(inner.model)._ports:
        raise ModelError(
            f"{type(outer.model).__name__}.{outer.name} passes on values in {inner.unit}, "
            f'so it needs a unit too, such as `unit="{inner.unit}"`'
        )


def led_by(port: str, value: Any, inputs: Inputs) -> Inputs:
    """The same inputs, with an event that comes before them all."""
    return replace(inputs, _bag=[((), port, value), *inputs._bag], _groups=None)


def bag_of(inputs: Inputs) -> Bag:
    return inputs._bag


NO_INPUTS: Final = Inputs([])
