"""Messages, and the commands and notices that change or announce an entity's mode."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self


class Message(NamedTuple):
    """A message from one model to another. Make one with `self.send`.

    It is delivered at `max(send_time + transit_time, valid_time)`. Times are in seconds.
    """

    id: int  # counts up for each sender, unless the sender chose it
    sender: str  # a full path; reply to "/" + sender
    receiver: str
    type: str  # a name for the kind of content, such as "order"
    content: Any
    send_time: float
    valid_time: float  # when the message takes effect; it is not an expiry
    transit_time: float  # how long it takes to arrive


def as_names(names: str | Iterable[str]) -> tuple[str, ...]:
    """One name or several, as a tuple. A set is sorted, since its own order differs between processes."""
    if isinstance(names, str):
        return (names,)
    return tuple(sorted(names) if isinstance(names, set | frozenset) else names)


@dataclass(frozen=True, init=False)
class Switch:
    """A command for an entity's `x_res` or a network's `x_nres`: make exactly these resolutions active."""

    mode: tuple[str, ...]  # the names of the resolutions

    is_held: ClassVar[bool] = False  # True if it comes from a user's hold; never sent or stored

    def __init__(self, mode: str | Iterable[str]) -> None:
        object.__setattr__(self, "mode", as_names(mode))

    @classmethod
    def held(cls, mode: Iterable[str]) -> Self:
        """The command that `select` gets at every call while a user holds the entity in this mode."""
        object.__setattr__(switch := cls(mode), "is_held", True)
        return switch


@dataclass(frozen=True)
class Switched:
    """A notice on `y_res` or `y_nres` that an entity has changed its mode."""

    entity: str  # its full path
    old: tuple[str, ...]  # the resolutions that were active
    new: tuple[str, ...]  # the resolutions that are active now
