"""A car, as every resolution knows it.

Invariant: a Car is a piece of trajectory. It says where the car was at `time_s`, and the acceleration
that it keeps until someone steers it again. So resolutions with different steps can read each other's
cars at any time, and a switch has nothing to convert.
"""

import math
from dataclasses import dataclass, replace
from typing import Final, Literal, NamedTuple

from cotick.library.traffic.road import Street

LENGTH_M: Final = 5.0
HARDEST_BRAKING_MPS2: Final = 9.0
CRITICAL_TIME_TO_COLLISION_S: Final = 1.8  # an ordinary stop behind a queue stays just above this
WARNED_FOR_S: Final = 6.0


class Neighbour(NamedTuple):
    """The next car ahead or behind. The gap is from bumper to bumper."""

    gap_m: float
    speed_mps: float


NOBODY: Final = Neighbour(math.inf, 0.0)


@dataclass(frozen=True, slots=True)
class Car:
    """One car's state at `time_s`. It keeps its acceleration until it is steered again."""

    name: str
    street: Street = "main"
    lane: int = 0  # 0 is the rightmost
    position_m: float = 0.0  # of the front bumper, from the stop line; negative on the approach
    speed_mps: float = 0.0
    acceleration_mps2: float = 0.0
    time_s: float = 0.0  # when it had this position and speed
    desired_speed_mps: float = 13.9
    connected: bool = False  # it has a radio
    keeps_lane: bool = False  # it never changes lanes
    arrived_s: float = 0.0  # when it came to the road's entry
    risk_s2: float = 0.0  # its time-integrated time to collision (TIT) so far
    # A car that meets a hazard warns the others once, and is "stopping" from then on.
    alarm: Literal["hazard", "stopping", "warned"] | None = None
    alarm_until_s: float = 0.0  # when the alarm ends

    @property
    def in_emergency(self) -> bool:
        """Whether it is braking for a hazard."""
        return self.alarm in ("hazard", "stopping")

    def at(self, now: float) -> "Car":
        """The car at a later time, on the same trajectory. A car that brakes to a stop stays there."""
        if now == self.time_s:
            return self
        duration = now - self.time_s
        speed = self.speed_mps + self.acceleration_mps2 * duration
        if speed < 0:
            duration, speed = self.speed_mps / -self.acceleration_mps2, 0.0
        position = self.position_m + (self.speed_mps + speed) / 2 * duration
        return self._moved(self.lane, position, speed, self.acceleration_mps2, now, self.risk_s2)

    def steered(self, acceleration_mps2: float, lane: int, ahead: Neighbour, step_s: float) -> "Car":
        """The car with a new acceleration and lane. Braking is limited, and the step's risk is added."""
        acceleration = max(acceleration_mps2, -HARDEST_BRAKING_MPS2 if self.speed_mps else 0.0)
        risk = self.risk_s2 + max(0.0, CRITICAL_TIME_TO_COLLISION_S - self.time_to_collision(ahead)) * step_s
        return self._moved(lane, self.position_m, self.speed_mps, acceleration, self.time_s, risk)

    def warned(self, now: float) -> "Car":
        """The car after it has received an emergency warning."""
        return self if self.in_emergency else replace(self, alarm="warned", alarm_until_s=now + WARNED_FOR_S)

    def gap_to(self, ahead: "Car") -> float:
        """Metres from this car's front bumper to the other's rear bumper."""
        return ahead.position_m - LENGTH_M - self.position_m

    def time_to_collision(self, ahead: Neighbour) -> float:
        """Seconds until it would hit the car ahead at the present speeds; infinity if it is not closing."""
        closing = self.speed_mps - ahead.speed_mps
        return max(ahead.gap_m, 0.0) / closing if closing > 0 else math.inf

    def _moved(
        self, lane: int, position: float, speed: float, acceleration: float, time: float, risk: float
    ) -> "Car":
        # Spelled out, because this runs twice a step for every car and `replace` is much slower.
        return Car(
            self.name, self.street, lane, position, speed, acceleration, time, self.desired_speed_mps,
            self.connected, self.keeps_lane, self.arrived_s, risk, self.alarm, self.alarm_until_s,
        )  # fmt: skip
