"""The road: a one-way main street of several lanes, and a one-lane street that crosses it at a signal."""

from dataclasses import dataclass
from typing import Final, Literal, TypeAlias

from cotick import ModelError

Street: TypeAlias = Literal["main", "cross"]
Colour: TypeAlias = Literal["green", "amber", "red"]

STREETS: Final[tuple[Street, ...]] = ("main", "cross")
OTHER: Final[dict[Street, Street]] = {"main": "cross", "cross": "main"}


@dataclass(frozen=True)
class Road:
    """The two streets. Positions are measured from a street's stop line, and are negative on the approach."""

    lanes: int = 2  # of the main street
    approach_m: float = 400.0  # the main street's length before the stop line
    cross_approach_m: float = 150.0
    exit_m: float = 100.0  # each street's length after the stop line
    speed_limit_mps: float = 13.9

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not value > 0:
                raise ModelError(f"{name} must be positive, not {value}")

    def lanes_of(self, street: Street) -> range:
        """A street's lane numbers. Lane 0 is the rightmost."""
        return range(self.lanes if street == "main" else 1)

    def entry_m(self, street: Street) -> float:
        """The position at which cars enter a street."""
        return -(self.approach_m if street == "main" else self.cross_approach_m)


@dataclass(frozen=True)
class Lights:
    """The state of the signals. The street in `turn` has `colour`, and the other has red."""

    turn: Street = "main"
    colour: Colour = "green"
    since_s: float = 0.0  # when this colour began

    def facing(self, street: Street) -> Colour:
        """The colour that a street has."""
        return self.colour if street == self.turn else "red"

    def following(self, now: float) -> "Lights":
        """The next state. The cycle is green, amber, all-red, and then the other street's green."""
        if self.colour == "red":
            return Lights(OTHER[self.turn], "green", now)
        return Lights(self.turn, "amber" if self.colour == "green" else "red", now)
