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
    """Marks a coupled model's method as building one of its networks. It may read only fields."""
    method.builds_network = True  # type: ignore[attr-defined]
    return method


class Coupled(Composite, hooks="select"):
    """Its ports join the selected network's by name.

    When another network is selected, the members with the same name and class keep their state,
    new ones start, and the rest stop.
    """

    selected: str = ""  # the running network; by default, the first

    # Whether the notices of its network's other members reach x_nres. None: if it overrides `select`.
    listens: ClassVar[bool | None] = None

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
        """The network wanted after input on x_nres, or None to stay. By default, a `Switch` names it."""
        commands = [notice for notice in inputs[self.x_nres] if isinstance(notice, Switch)]
        names = [name for command in commands for name in command.mode if name in self._networks]
        return names[-1] if names else None

    def as_entity(self) -> Self:
        """Closure under coupling: makes this one entity, on one host. It behaves as it did.

        Its resolutions are its members', named `member.resolution`; its public state is σ.
        """
        self._wrapped = True
        return self

    @property
    def members(self) -> Mapping[str, Any]:
        return next((network.members for network in self._context.running_models().values()), {})

    @property
    def properties(self) -> Mapping[str, Any]:
        """σ of the selected network."""
        return next((network.properties for network in self._context.running_models().values()), {})


def is_wrapped(model: object) -> bool:
    return isinstance(model, Coupled) and model._wrapped
