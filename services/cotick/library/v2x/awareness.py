"""When a simulated vehicle sends a CAM or a BSM, and the path history in it."""

import math
from dataclasses import dataclass, field
from typing import Any, Final, NamedTuple

from cotick.library.v2x.broadcasts import Light, PathPoint, Role, VehicleState
from cotick.library.v2x.geography import offset_m, turn_deg

STEP_S: Final = 0.1
"""How often a sender should be asked. No message is more frequent."""

# The generation rules of ETSI EN 302 637-2.
_LONGEST_INTERVAL_S: Final = 1.0
_LOW_FREQUENCY_S: Final = 0.5
_TURN_DEG: Final = 4.0
_MOVE_M: Final = 4.0
_SPEED_CHANGE_MPS: Final = 0.5
_REPEATS: Final = 3  # how often an interval is repeated after motion has shortened it

_BSM_HZ: Final = 10.0
_PATH_M: Final = 200.0
_SLACK_S: Final = 1e-6


class _PathRules(NamedTuple):
    longest_chord_m: float
    error_m: float  # between a chord and the way that was driven
    most_points: int


_CAM_PATH: Final = _PathRules(22.5, 0.47, 23)
_BSM_PATH: Final = _PathRules(200.0, 1.0, 15)


class _Fix(NamedTuple):
    time_s: float
    latitude: float
    longitude: float
    heading_deg: float
    speed_mps: float
    driven_m: float


def is_due(rate_hz: float, now: float) -> bool:
    """Whether something sent at this rate leaves on this step. It always does on the first."""
    return math.ceil(round(now * rate_hz, 6)) > math.ceil(round((now - STEP_S) * rate_hz, 6))


@dataclass
class Sender:
    """Decides when one vehicle sends a CAM or a BSM. It is a value, so it can move on with its vehicle."""

    rate_hz: float | None = None
    """None for ETSI's generation rules."""
    bsm: bool = False
    """Whether each message has role, lights and path, at 10 Hz unless there is another rate."""
    last: _Fix | None = None  # when it was last asked
    sent: _Fix | None = None
    whole_s: float | None = None  # when it last sent its role, lights and path
    interval_s: float = _LONGEST_INTERVAL_S
    repeats: int = 0
    corners: list[_Fix] = field(default_factory=list)  # of its path, newest first

    def say(self, state: VehicleState, now: float) -> VehicleState | None:
        """The message that is due, if one is. `state` is complete except for the path history."""
        if state.latitude is None or state.longitude is None:
            return None
        fix = self._extend_path(state.latitude, state.longitude, state, now)
        rate_hz = _BSM_HZ if self.bsm and self.rate_hz is None else self.rate_hz
        if not (self._is_triggered(fix) if rate_hz is None else is_due(rate_hz, now)):
            return None
        self.sent = fix
        if not self.bsm and self.whole_s is not None and now - self.whole_s < _LOW_FREQUENCY_S - _SLACK_S:
            return _with_details(state, None, None, ())
        self.whole_s = now
        path = tuple(
            PathPoint(round(one.latitude, 7), round(one.longitude, 7), round(now - one.time_s, 2))
            for one in self.corners
            if one.driven_m < fix.driven_m
        )
        return _with_details(state, state.role or "default", state.lights or (), path)

    def _is_triggered(self, fix: _Fix) -> bool:
        if (sent := self.sent) is None:
            return True
        elapsed_s = fix.time_s - sent.time_s
        if elapsed_s < STEP_S - _SLACK_S:
            return False
        if (
            turn_deg(sent.heading_deg, fix.heading_deg) > _TURN_DEG
            or _distance_m(sent, fix.latitude, fix.longitude) > _MOVE_M
            or abs(fix.speed_mps - sent.speed_mps) > _SPEED_CHANGE_MPS
        ):
            self.interval_s, self.repeats = min(elapsed_s, _LONGEST_INTERVAL_S), 0
            return True
        if elapsed_s < self.interval_s - _SLACK_S:
            return False
        self.repeats += 1
        if self.repeats >= _REPEATS:
            self.interval_s = _LONGEST_INTERVAL_S
        return True

    def _extend_path(self, latitude: float, longitude: float, state: VehicleState, now: float) -> _Fix:
        """The last fix becomes a corner if a chord to this one would be too long, or cut a bend."""
        rules = _BSM_PATH if self.bsm else _CAM_PATH
        # After a gap of over a second, the path starts again.
        last = self.last if self.last and now - self.last.time_s <= _LONGEST_INTERVAL_S + _SLACK_S else None
        driven_m = last.driven_m + _distance_m(last, latitude, longitude) if last else 0.0
        self.last = fix = _Fix(
            now, latitude, longitude, state.heading_deg or 0.0, state.speed_mps or 0.0, driven_m
        )
        if last is None:
            self.corners = [fix]
            return fix
        corner = self.corners[0]
        arc_m = driven_m - corner.driven_m
        error_m = arc_m * math.radians(turn_deg(corner.heading_deg, fix.heading_deg)) / 8  # from its chord
        if (arc_m > rules.longest_chord_m or error_m > rules.error_m) and last.driven_m > corner.driven_m:
            self.corners.insert(0, last)
        while len(self.corners) > rules.most_points or (
            len(self.corners) > 1 and fix.driven_m - self.corners[-2].driven_m >= _PATH_M
        ):
            self.corners.pop()
        return fix


def _distance_m(fix: _Fix, latitude: float, longitude: float) -> float:
    return math.hypot(*offset_m(fix.latitude, fix.longitude, latitude, longitude))


def _with_details(
    state: VehicleState, role: Role | None, lights: tuple[Light, ...] | None, path: tuple[PathPoint, ...]
) -> VehicleState:
    """`dataclasses.replace` would take as long as all the rest, for each vehicle on each step."""
    if (role, lights, path) == (state.role, state.lights, state.path):
        return state
    fields: dict[str, Any] = {**vars(state), "role": role, "lights": lights, "path": path}
    return type(state)(**fields)
