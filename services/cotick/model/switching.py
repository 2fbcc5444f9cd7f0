"""Resolution controllers, which choose an entity's mode. An entity has one in its `switching` field."""

from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from cotick.errors import ModelError, suggestion
from cotick.model.checks import leaves, parts_of, spelled
from cotick.values import Variant
from cotick.values.arrays import ARRAY_MEASURES, array_part, is_array

Mode: TypeAlias = str | tuple[str, ...]  # "fine", "coarse+fine" or ("coarse", "fine")


def resolutions_in(mode: str | Iterable[str]) -> tuple[str, ...]:
    return tuple(map(str.strip, mode.split("+")) if isinstance(mode, str) else mode)


@dataclass(frozen=True, kw_only=True)
class Switching(Variant):
    """The base of resolution controllers. A subclass overrides `on_public`, or `leader` and `on_leader`.

    The mode that a controller returns reaches the entity's `select` as a `Switch`.
    """

    least_dwell_s: float = 0.0  # a request waits until this long after the last switch

    @property
    def leader(self) -> str | None:
        """The entity whose switches go to `on_leader`, as a path from this entity's network."""
        return None

    def on_public(self, public: Any) -> Mode | None:
        """Returns the mode wanted, or None. It is called at the start and when the public state changes."""
        return None

    def on_leader(self, mode: tuple[str, ...]) -> Mode | None:
        """Returns the mode wanted, or None. It is called at the start and when the leader switches."""
        return None

    def modes_named(self) -> Iterable[Mode]:
        """The modes that this controller may ask for. cotick checks them before the run."""
        return ()


@dataclass(frozen=True, kw_only=True)
class Threshold(Switching):
    """A controller that chooses between two modes by the level of a public field."""

    field: str  # such as `litres`, `finished.cars` or `heat.max`; a collection counts its items
    above: float  # the level over which it asks for `high`
    below: float | None = None  # the level under which it asks for `low`; by default, `above`
    high: Mode  # the mode for a high level
    low: Mode  # the mode for a low level

    def __post_init__(self) -> None:
        if self.below is not None and not self.below <= self.above:
            raise ValueError(f"`below` is {self.below:g}, and cannot be more than `above`, {self.above:g}")

    def on_public(self, public: Any) -> Mode | None:
        level = self._level(public)
        if level > self.above:
            return self.high
        return self.low if level < (self.above if self.below is None else self.below) else None

    def modes_named(self) -> Iterable[Mode]:
        return self.high, self.low

    def _level(self, public: Any) -> float:
        value = public
        for name in self.field.split("."):
            value = _part(value, name)
        if isinstance(value, tuple | list | deque | Mapping | set | frozenset) or (
            is_array(value) and value.ndim
        ):
            return len(value)
        if not isinstance(level := leaves(value).get(()), int | float):
            raise ModelError(f"a threshold needs a number, and {self.field} is {value!r:.80}")
        return level


def _part(value: Any, name: str) -> Any:
    if is_array(value):
        if (part := array_part(value, name)) is None:
            hint = suggestion(name, [*(value.dtype.names or ()), *ARRAY_MEASURES])
            raise ModelError(f"the threshold's array of shape {value.shape} has no {name!r}; {hint}")
        return part
    if name not in (parts := parts_of(value) or {}):
        raise ModelError(f"the threshold's field has no {name!r}; {suggestion(name, parts)}")
    return parts[name]


@dataclass(frozen=True, kw_only=True)
class Follow(Switching):
    """A controller that follows another entity's mode. Without `modes`, it asks for the same mode.

    `modes` is looked up by the leader's whole mode first, and then by each of its resolutions, finest first.
    """

    entity: str  # the leader, as a path from this entity's network
    modes: dict[str, Mode] = field(default_factory=dict)  # the leader's mode -> this entity's mode

    @property
    def leader(self) -> str:
        return self.entity.replace(".", "/")

    def on_leader(self, mode: tuple[str, ...]) -> Mode | None:
        if not self.modes:
            return mode
        table = {spelled(sorted(resolutions_in(theirs))): own for theirs, own in self.modes.items()}
        return next((table[key] for key in (spelled(sorted(mode)), *reversed(mode)) if key in table), None)

    def modes_named(self) -> Iterable[Mode]:
        return self.modes.values()
