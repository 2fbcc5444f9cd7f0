"""Resolution controllers: what decides an entity's mode, given as data in its `switching` field."""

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
    """The mode that it wants reaches the entity's `select` as a `Switch`, once the dwell time is over."""

    least_dwell_s: float = 0.0  # after any switch

    @property
    def leader(self) -> str | None:
        """The entity whose mode it is told, by its path from the same network."""
        return None

    def on_public(self, public: Any) -> Mode | None:
        """The mode wanted, at the start and whenever the public state has changed; None asks for nothing."""
        return None

    def on_leader(self, mode: tuple[str, ...]) -> Mode | None:
        """The mode wanted, at the start of the run and whenever the leader has switched."""
        return None

    def modes_named(self) -> Iterable[Mode]:
        """These are checked before the run."""
        return ()


@dataclass(frozen=True, kw_only=True)
class Threshold(Switching):
    """`high` once a public field is above one level, and `low` once it is below another."""

    field: str  # such as `litres`, `finished.cars` or `heat.max`; a collection counts its items
    above: float
    below: float | None = None  # by default `above`, which leaves no hysteresis
    high: Mode
    low: Mode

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
    """Takes another entity's mode, or the one that `modes` gives for it."""

    entity: str
    modes: dict[str, Mode] = field(default_factory=dict)  # by the leader's mode, or else its finest named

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
