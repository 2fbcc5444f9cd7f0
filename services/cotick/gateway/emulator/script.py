"""The messages that an emulated device sends by itself, from a scenario's `emulator` key.

Invariant: the messages depend only on the script's time, so a late tick never shifts a car.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Final, Literal

from cotick.gateway.dialects import Dialect, FrameError
from cotick.library.v2x import (
    Participant,
    Participants,
    ParticipantType,
    RoadFrame,
    SignalGroup,
    SignalState,
    SignalStates,
    VehicleState,
)
from cotick.scenario.classes import Classes
from cotick.scenario.devices import Device
from cotick.scenario.items import Scalar, Table
from cotick.scenario.values import value_of

Role = Literal["obu", "rsu", "rig"]

_CAR_SIZE_M: Final = (4.5, 1.8)
_ROLE_OF_KEY: Final = {
    "speed_mps": "obu",
    "speeds": "obu",
    "signals": "rsu",
    "participants": "rsu",
    "values": "rig",
}


def _check(name: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise ValueError(f"{name} must be from {least:g} to {most:g}, not {value:g}")


@dataclass(frozen=True)
class SpeedChange:
    at_s: float
    speed_mps: float
    acceleration_mps2: float = 3.0  # its magnitude, for speeding up or slowing down

    def __post_init__(self) -> None:
        _check("at_s", self.at_s, 0, 1e9)
        _check("speed_mps", self.speed_mps, 0, 150)
        _check("acceleration_mps2", self.acceleration_mps2, 0.01, 100)


@dataclass(frozen=True)
class Stage:
    lasts_s: float
    groups: dict[int, SignalState]

    def __post_init__(self) -> None:
        _check("lasts_s", self.lasts_s, 0.1, 1e9)


@dataclass(frozen=True)
class SignalPlan:
    """Stages that repeat. A group that a stage does not name is red."""

    intersection_id: int
    stages: tuple[Stage, ...]

    def __post_init__(self) -> None:
        if not any(stage.groups for stage in self.stages):
            raise ValueError("give a stage with a group, such as {lasts_s: 20, groups: {1: green}}")

    def groups_at(self, time_s: float) -> tuple[SignalGroup, ...]:
        ends: list[tuple[Stage, float]] = []  # of the stages to come, for at least a cycle
        end_s = -(time_s % sum(stage.lasts_s for stage in self.stages))
        for stage in self.stages * 2:
            if (end_s := end_s + stage.lasts_s) > 0:
                ends.append((stage, end_s))
        groups = []
        for group in sorted({group for stage in self.stages for group in stage.groups}):
            shown = [(stage.groups.get(group, "red"), end_s) for stage, end_s in ends]
            left_s = next((end_s for (state, end_s), (then, _) in pairwise(shown) if then != state), None)
            groups.append(SignalGroup(group, shown[0][0], left_s, left_s, left_s))
        return tuple(groups)


@dataclass(frozen=True)
class RoadUser:
    """A road user that a roadside unit detects. It keeps its speed and heading."""

    latitude: float
    longitude: float
    heading_deg: float = 0.0
    speed_mps: float = 0.0
    type: ParticipantType = "motor"

    def __post_init__(self) -> None:
        RoadFrame(self.latitude, self.longitude, self.heading_deg)
        _check("speed_mps", self.speed_mps, 0, 150)

    def at(self, time_s: float, number: int) -> Participant:
        there = RoadFrame(self.latitude, self.longitude, self.heading_deg).to_earth(self.speed_mps * time_s)
        return Participant(
            number,
            there.latitude,
            there.longitude,
            self.speed_mps,
            there.heading_deg,
            participant_type=self.type,
        )


@dataclass(frozen=True)
class Outage:
    at_s: float
    lasts_s: float | None = None  # None means for ever

    def __post_init__(self) -> None:
        _check("at_s", self.at_s, 0, 1e9)
        if self.lasts_s is not None:
            _check("lasts_s", self.lasts_s, 0.001, 1e9)


@dataclass(frozen=True)
class Script:
    role: Role
    station_id: int = 100
    rate_hz: float = 10.0
    starts: Literal["at_once", "on_hearing"] = "at_once"
    outages: tuple[Outage, ...] = ()
    step_topic: str | None = None

    latitude: float | None = None
    longitude: float | None = None
    heading_deg: float = 0.0
    speed_mps: float = 0.0
    speeds: tuple[SpeedChange, ...] = ()

    signals: SignalPlan | None = None
    participants: tuple[RoadUser, ...] = ()

    values: tuple[Any, ...] = ()

    def __post_init__(self) -> None:
        _check("rate_hz", self.rate_hz, 0.001, 1000)
        _check("speed_mps", self.speed_mps, 0, 150)
        for key, role in _ROLE_OF_KEY.items():
            if getattr(self, key) and role != self.role:
                raise ValueError(f"`{key}` is for the role {role}, and this is {self.role}")
        if (self.latitude is None) != (self.longitude is None):
            raise ValueError("give both latitude and longitude, or neither")
        RoadFrame(self.latitude or 0, self.longitude or 0, self.heading_deg)
        if any(first.at_s > second.at_s for first, second in pairwise(self.speeds)):
            raise ValueError("list `speeds` in the order of their times")

    def is_out(self, time_s: float) -> bool:
        return any(0 <= time_s - outage.at_s < (outage.lasts_s or math.inf) for outage in self.outages)

    def says(self, time_s: float, turn: int) -> list[Any]:
        """The script's messages at this time. `turn` counts the calls since the script started."""
        said: list[Any] = [self._vehicle(time_s)] if self.role == "obu" else []
        if plan := self.signals:
            said.append(SignalStates(self.station_id, plan.intersection_id, plan.groups_at(time_s)))
        if self.participants:
            seen = tuple(user.at(time_s, number) for number, user in enumerate(self.participants, 1))
            # An RSM must say where its unit is.
            unit = self.participants[0] if self.latitude is None else self
            said.append(Participants(self.station_id, seen, unit.latitude, unit.longitude))
        if self.values:
            said.append(self.values[turn % len(self.values)])
        return said

    def _vehicle(self, time_s: float) -> VehicleState:
        """Without a position, the vehicle is a unit that has no GNSS fix."""
        along_m, speed_mps, acceleration_mps2 = self._motion(time_s)
        latitude = longitude = heading_deg = None
        if self.latitude is not None and self.longitude is not None:
            course = RoadFrame(self.latitude, self.longitude, self.heading_deg)
            latitude, longitude, heading_deg = course.to_earth(along_m)
        motion = (speed_mps, heading_deg, acceleration_mps2)
        return VehicleState(self.station_id, latitude, longitude, *motion, *_CAR_SIZE_M, station_type="car")

    def _motion(self, time_s: float) -> tuple[float, float, float]:
        """Distance, speed and acceleration. The next change of speed interrupts an unfinished one."""
        begun = [SpeedChange(0, self.speed_mps), *(change for change in self.speeds if change.at_s <= time_s)]
        along_m, speed, acceleration = 0.0, self.speed_mps, 0.0
        for change, end_s in zip(begun, [*(later.at_s for later in begun[1:]), time_s], strict=True):
            span_s = end_s - change.at_s
            acceleration = math.copysign(change.acceleration_mps2, change.speed_mps - speed)
            if (ramp_s := (change.speed_mps - speed) / acceleration) <= span_s:
                along_m += (speed + change.speed_mps) / 2 * ramp_s + change.speed_mps * (span_s - ramp_s)
                speed, acceleration = change.speed_mps, 0.0
            else:
                along_m += (speed + acceleration * span_s / 2) * span_s
                speed += acceleration * span_s
        return along_m, speed, acceleration


def read_script(table: Table, dialect: Dialect, classes: Classes, **defaults: Any) -> Script:
    """Reads a script, and refuses one whose messages the dialect cannot carry. None defaults are ignored."""
    implied = (role for key, role in _ROLE_OF_KEY.items() if key in table.entries)
    defaults["role"] = next(implied, defaults.get("role", "obu"))
    entries = dict(table.entries)
    for name, default in defaults.items():
        if default is not None and name not in entries:
            entries[name] = Scalar(table.where, str(default), default)
    script: Script = value_of(Table.of(table.where, entries), Script, "emulator", classes)
    for value in [*script.says(0, 0), *script.values]:
        try:
            if not dialect.device_encode(value, 0, own=True):
                raise FrameError(f"the dialect {dialect.name} cannot carry {type(value).__name__}")
        except FrameError as error:
            raise table.where.error(f"emulator: {error}") from None
    return script


def script_of(device: Device, dialect: Dialect) -> Script:
    where = device.entries["dialect"].where
    if device.targets and object in dialect.writes and "emulator" not in device.entries:
        raise where.error(
            f"say what the emulator of {device.name} sends, as in `emulator: {{values: [1, 2]}}`"
        )
    entry = device.entries.get("emulator", Table(where, {}, {}))
    return read_script(
        entry.as_table("`emulator`"),
        dialect,
        device.classes,
        role="obu" if device.targets else "rsu",
        station_id=device.station_id,
        step_topic=device.lockstep and device.lockstep.topic,
    )
