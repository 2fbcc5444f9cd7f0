"""What an application can do. A command holds for `for_s`, or until the next of its kind replaces it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias


@dataclass(frozen=True)
class Send:
    """Transmits a value. Real devices are sent it too, if it is a `Broadcast`."""

    content: Any
    to: str | None = None
    """The `sender` of a message that it answers; None for all in range."""


@dataclass(frozen=True)
class Speed:
    """The driver aims for this speed, and still brakes for signals and for others."""

    speed_mps: float | None
    """None leaves it to the driver again."""
    for_s: float = 2.0

    def __post_init__(self) -> None:
        if self.speed_mps is not None and not self.speed_mps >= 0:
            raise ValueError(f"a speed is zero or more, not {self.speed_mps}")


@dataclass(frozen=True)
class ChangeLane:
    """The driver moves to this lane when there is a gap, if the edge has such a lane."""

    index: int
    """0 is the rightmost."""
    for_s: float = 2.0


@dataclass(frozen=True)
class Avoid:
    """The driver takes the quickest route without this edge, if there is one that serves its stops."""

    edge: str
    for_s: float = 5.0


@dataclass(frozen=True)
class Favour:
    """The signal holds this group's green, or brings it forward. Ambers and least greens are kept."""

    group_id: int
    for_s: float = 2.0


Command: TypeAlias = Speed | ChangeLane | Avoid | Favour
Actions: TypeAlias = Iterable[Send | Command]
