"""What models say to each other besides events: Message tuples and resolution notices."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self


class Message(NamedTuple):
    """Delivered at `max(send_time + transit_time, valid_time)`. Times are seconds.

    `valid_time` is when the message takes effect; it is not an expiry.
    """

    id: int
    sender: str
    receiver: str
    type: str
    content: Any
    send_time: float
    valid_time: float
    transit_time: float


def as_names(names: str | Iterable[str]) -> tuple[str, ...]:
    """One name or several, as a tuple. A set is sorted, since its own order differs between processes."""
    if isinstance(names, str):
        return (names,)
    return tuple(sorted(names) if isinstance(names, set | frozenset) else names)


@dataclass(frozen=True, init=False)
class Switch:
    """A command on x_res or x_nres: make exactly these resolutions active."""

    mode: tuple[str, ...]

    # True of the one that `select` sees at each call while a user holds the mode. It is never sent or stored.
    is_held: ClassVar[bool] = False

    def __init__(self, mode: str | Iterable[str]) -> None:
        object.__setattr__(self, "mode", as_names(mode))

    @classmethod
    def held(cls, mode: Iterable[str]) -> Self:
        object.__setattr__(switch := cls(mode), "is_held", True)
        return switch


@dataclass(frozen=True)
class Switched:
    """A notice on y_res or y_nres: the entity with this full path has changed its mode."""

    entity: str
    old: tuple[str, ...]
    new: tuple[str, ...]
