"""The coupled model: several named networks, of which one runs at a time."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self, TypeVar

from cotick.errors import ModelError, suggestion
from cotick.model.declaration import marked
from cotick.model.network import Composite, Network
from cotick.model.ports import Inputs
from cotick_protocol.messages import Switch

_Method = TypeVar("_Method", bound=Callable[..., Network])


def network(method: _Method) -> _Method:
    """Marks a method of a `Coupled` that builds one of its networks. The method may read only fields."""
    method.builds_network = True  # type: ignore[attr-defined]
    return method


class Coupled(Composite, hooks="select"):
    """A model with several named networks, of which one runs at a time.

    Mark the method that builds each network with `@network`. The coupled model's ports are connected to the
    selected network's ports of the same name.

    When another network is selected, members with the same name and class keep their state. New members
    start, and the others stop.
    """

    selected: str = ""  # the running network; by default, the first

    listens: ClassVar[bool | None] = None  # gets other members' notices; by default, if it overrides `select`

    _networks: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        cls._networks = tuple(marked(cls, "builds_network"))

    @classmethod
    def _checked_network(cls, name: str) -> str:
        if name not in cls._networks:
            raise ModelError(
                f"{cls.__name__} has no network {name!r}; {suggestion(str(name), cls._networks)}"
            )
        return name

    def _prepare(self) -> None:
        super()._prepare()
        if not self._networks:
            raise ModelError(f"{type(self).__name__} has no method marked @network")
        self.selected = self._checked_network(self.selected or self._networks[0])
        self._wrapped = False

    def select(self, inputs: Inputs) -> str | None:
        """Returns the network to run after input on `x_nres`, or None to keep the present one.

        By default it obeys the last `Switch` that names a network.
        """
        commands = [notice for notice in inputs[self.x_nres] if isinstance(notice, Switch)]
        names = [name for command in commands for name in command.mode if name in self._networks]
        return names[-1] if names else None

    def as_entity(self) -> Self:
        """Turns this model into one entity on one host, with the same behaviour (closure under coupling).

        The entity's resolutions are those of the members, named `member.resolution`. Its public state is
        `properties`.
        """
        self._wrapped = True
        return self

    @property
    def members(self) -> Mapping[str, Any]:
        """The members of the selected network, by name."""
        return next((network.members for network in self._context.running_models().values()), {})

    @property
    def properties(self) -> Mapping[str, Any]:
        """The last result of the selected network's `measure` (σ)."""
        return next((network.properties for network in self._context.running_models().values()), {})


def is_wrapped(model: object) -> bool:
    return isinstance(model, Coupled) and model._wrapped
