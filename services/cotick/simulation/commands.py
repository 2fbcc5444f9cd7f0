"""What a simulation can be told, and the decisions that it logs so that a run can be repeated."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from cotick.kernel.outside import OutsideInput
from cotick_protocol.frames import Grant, Report
from cotick_protocol.time import Tag


@dataclass(frozen=True)
class Pause:
    """Holds time at the end of the present instant."""


@dataclass(frozen=True)
class Continue:
    """Ends a pause, also the one that an `Advance` has ended in."""


@dataclass(frozen=True)
class Step:
    """Pauses after this much more time, and after the next instant at least."""

    duration_ns: int


@dataclass(frozen=True)
class Advance:
    """Goes on to a time, and pauses there once all that is due has happened. A past time means now."""

    until_ns: int
    answer: Callable[[], None] | None = None  # called there, or when another command takes its place


@dataclass(frozen=True)
class Request:
    """Something to do between two instants, from a time on. It must journal any grant other than SAVE."""

    serve: Callable[[], Generator[dict[str, Grant], dict[str, Report], None] | None]
    at_ns: int = 0


@dataclass(frozen=True)
class Pace:
    pace: float  # simulated seconds to a second; 0 for as fast as it goes


@dataclass(frozen=True)
class Stop:
    """Ends the run after the move that is under way."""


@dataclass(frozen=True)
class Input:
    """Outside input. It is checked and tagged between two moves."""

    outside: OutsideInput
    at_ns: int = 0  # the earliest time that it may have: that of its arrival, in a paced run
    answer: Callable[[str | None], None] | None = None  # told the reason for a refusal, or None
    together: tuple[OutsideInput, ...] = ()  # more for the same tag; all are taken, or none


Command: TypeAlias = Pause | Continue | Step | Advance | Request | Pace | Stop | Input


class Admission(NamedTuple):
    """An input that has been checked, and taken after a tag."""

    after: Tag
    at_ns: int
    outside: OutsideInput


class Bounds(NamedTuple):
    """How far a move may go, from a tag on. The grants to the hosts depend on it."""

    after: Tag
    until_ns: int | None
    runs_ahead: bool


# A run is a function of its scenario, its hosts' reports, and these.
Decision: TypeAlias = Admission | Bounds
