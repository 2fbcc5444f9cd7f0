"""The multi-resolution atomic model: one thing, seen at one or several resolutions at a time."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from types import NoneType
from typing import Any, ClassVar, Generic, TypeVar, get_args, get_origin, overload

from cotick.errors import ModelError, suggestion
from cotick.model.agent import Deliberating
from cotick.model.base import Model
from cotick.model.checks import EVERY_FIELD, Tolerances
from cotick.model.declaration import marked, naming
from cotick.model.ports import Input, Inputs, Output
from cotick.model.switching import Switching, resolutions_in
from cotick.values import ValueType, value_type
from cotick_protocol.messages import Switch, Switched, as_names

Public = TypeVar("Public")
_Method = TypeVar("_Method", bound=Callable[..., Any])


class Resolution(Generic[Public]):
    """A mixin that makes a model usable as a resolution of an `Entity[Public]`.

    `publish` and `adopt` are the consistency maps between the model's own state and the entity's public
    state.
    """

    def publish(self, public: Public) -> Public:
        """Returns the public state, updated from this model's state. It must not change the model."""
        return public

    def adopt(self, public: Public) -> None:
        """Sets this model's state from the public state.

        It is called before `start`, and again whenever the entity or another resolution changes a public
        field.
        """

    def owns(self, field: str) -> bool:
        """Whether this resolution publishes a public field now. The only active one owns every field."""
        assert isinstance(self, Model)
        return self._context.owns(field)


@overload
def resolution(method: _Method, /) -> _Method: ...
@overload
def resolution(
    *, owns: str | Iterable[str] = (), ignores: str | Iterable[str] = ()
) -> Callable[[_Method], _Method]: ...
def resolution(
    method: Any = None, /, *, owns: str | Iterable[str] = (), ignores: str | Iterable[str] = ()
) -> Any:
    """Marks a method of an `Entity` that builds one of its resolutions. Write them from coarse to fine.

    `owns` matters when several resolutions are active. It names the public fields and ports that belong to
    this one, and may include "messages". A field, output or message without an owner belongs to the finest
    resolution. An input without an owner goes to all of them.

    `ignores` names inputs of the entity that this resolution has no port for. Their events are dropped, where
    they would otherwise fail the run.
    """

    def mark(method: Any) -> Any:
        method.resolution_owns = frozenset(as_names(owns))
        method.resolution_ignores = frozenset(as_names(ignores))
        return method

    return mark(method) if method else mark


class Entity(Deliberating, Generic[Public], hooks="select connect_resolutions"):
    """One thing, modelled at one or several resolutions at a time.

    `Public` is a frozen dataclass with the state that the resolutions share. Mark the method that builds each
    resolution with `@resolution`. A switch keeps `public`, `rules` and the entity's own fields. It discards
    the state of a resolution that stops.

    An entity that overrides `perceive`, `generate`, `choose` or `act` runs the agent's cycle after its
    resolutions' transitions. Its `act` may replace `public`.
    """

    x_res = Input[Switch | Switched]()  # takes commands to switch, and other entities' notices
    y_res = Output[Switched]()  # announces each change of mode

    mode: tuple[str, ...] = ()  # the active resolutions, coarse to fine; by default, the first
    public: Public = None  # type: ignore[assignment]  # the state that the resolutions share
    switching: Switching | None = None  # a controller, such as a `Threshold`, that asks for modes

    tolerances: Tolerances = {}  # by public field, how much a switch may change it; by default, 1e-9 of it
    stray_limits: Tolerances = {}  # for `verify`: by field or output, the error allowed against the finest

    listens: ClassVar[bool | None] = None  # gets other members' notices; by default, if it overrides `select`

    _resolutions: ClassVar[dict[str, frozenset[str]]] = {}  # name -> what it owns
    _ignored: ClassVar[dict[str, frozenset[str]]] = {}  # name -> the inputs that it may drop
    _public_type: ClassVar[Any] = NoneType

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        for base in vars(cls).get("__orig_bases__", ()):
            if isinstance(origin := get_origin(base), type) and issubclass(origin, Entity):
                cls._declare_public(get_args(base)[0])
        cls._resolutions = marked(cls, "resolution_owns")
        cls._ignored = marked(cls, "resolution_ignores")
        inputs = [name for name, port in cls._ports.items() if isinstance(port, Input)]
        for name, ignored in cls._ignored.items():
            for port in ignored.difference(inputs):
                raise ModelError(
                    f"{cls.__name__}.{name} ignores {port!r}, which is not an input; "
                    + suggestion(port, inputs)
                )
        claimable = [*cls._public_fields(), *cls._ports, "messages"]
        for name, claims in cls._resolutions.items():
            for claim in claims.difference(claimable):
                raise ModelError(
                    f"{cls.__name__}.{name} owns {claim!r}, which is not a public field or port; "
                    + suggestion(claim, claimable)
                )

    @classmethod
    def _declare_public(cls, public_type: Any) -> None:
        if public_type is NoneType or isinstance(public_type, TypeVar):
            return
        parameters = getattr(public_type, "__dataclass_params__", None)
        if not (parameters and parameters.frozen):
            raise ModelError(f"the public state of {cls.__name__} must be a frozen dataclass")
        with naming(f"the public state of {cls.__name__}"):
            value_type(public_type).check_declared()
        cls._public_type = public_type

    @classmethod
    def _public_fields(cls) -> list[str]:
        if cls._public_type is NoneType:
            return []
        return [field.name for field in dataclasses.fields(cls._public_type)]

    @classmethod
    def _field_type(cls, name: str) -> ValueType:
        return value_type(cls._public_type) if name == "public" else super()._field_type(name)

    @classmethod
    def _checked_mode(cls, mode: str | Iterable[str]) -> tuple[str, ...]:
        """The mode as a tuple of resolutions, from coarse to fine."""
        names = as_names(mode)
        for name in names:
            if name not in cls._resolutions:
                raise ModelError(
                    f"{cls.__name__} has no resolution {name!r}; {suggestion(str(name), cls._resolutions)}"
                )
        if not names:
            raise ModelError(f"a mode needs at least one resolution; {suggestion('', cls._resolutions)}")
        ordered = tuple(name for name in cls._resolutions if name in names)
        for field in cls._public_fields():
            if len(owners := [name for name in ordered if field in cls._resolutions[name]]) > 1:
                raise ModelError(f"{' and '.join(owners)} cannot be active together: both own {field!r}")
        return ordered

    def _prepare(self) -> None:
        super()._prepare()
        if not self._resolutions:
            raise ModelError(f"{type(self).__name__} has no method marked @resolution")
        self.mode = self._checked_mode(self.mode or next(iter(self._resolutions)))
        if not isinstance(self.public, self._public_type):
            self.public = self._field_type("public").conform({} if self.public is None else self.public)
        self._check_named_fields_and_modes()

    def _check_named_fields_and_modes(self) -> None:
        fields = [*self._public_fields(), EVERY_FIELD]
        for setting, known in (("tolerances", fields), ("stray_limits", [*fields, *self._ports, "messages"])):
            for path in getattr(self, setting):
                if (name := path.partition(".")[0]) not in known:
                    raise ModelError(
                        f"{type(self).__name__}.{setting} names {name!r}, which it does not make public; "
                        + suggestion(name, known)
                    )
        if self.switching:
            for mode in self.switching.modes_named():
                self._checked_mode(resolutions_in(mode))
            self.switching.on_public(self.public)

    @property
    def active(self) -> Mapping[str, Any]:
        """The models of the active resolutions, by name."""
        return self._context.running_models()

    def select(self, inputs: Inputs) -> str | Iterable[str] | None:
        """Returns the mode to switch to, or None to stay (ρ). By default it obeys the last `Switch`.

        It runs before the resolutions get any input. It also runs without input after `public` has changed.
        `inputs.messages` has the messages to the entity and to its parts.
        """
        commands = [notice for notice in inputs[self.x_res] if isinstance(notice, Switch)]
        return commands[-1].mode if commands else None

    def connect_resolutions(self) -> Iterable[tuple[Output[Any], Input[Any]]]:
        """Yields (output, input) pairs that join the `active` resolutions to each other."""
        return ()
