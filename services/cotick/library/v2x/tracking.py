"""Follows real road users from their reports, on any road.

Invariants: a track keeps its name when its station id changes. Its state has a position, and only
plausible values. A value that is missing or implausible is derived from earlier reports.
"""

import math
from collections.abc import Container, Iterator
from dataclasses import dataclass, field, replace
from typing import Final

from cotick.library.v2x.broadcasts import Participants, ParticipantType, StationType, VehicleState
from cotick.library.v2x.geography import displaced, offset_m, turn_deg

_FASTEST_MPS: Final = 90.0
_HARDEST_MPS2: Final = 12.0
_LONGEST_M: Final = 60.0
_JUMP_M: Final = 10.0  # beyond what the fastest car could have driven
_SMOOTHING_S: Final = 0.5  # of a velocity that is worked out from positions, which arrive unevenly
_CLEAR_MOTION_MPS: Final = 1.0  # slower than this, the direction of that velocity is noise
_SHORTEST_INTERVAL_S: Final = 0.05  # over which two speeds give an acceleration

_MEMORY_S: Final = 15.0  # a vehicle may keep silent for some seconds when it changes its id
_LATE_MESSAGE_S: Final = 0.3  # for which messages with the old id may still be on their way
_OVERLAP_S: Final = 2.5  # if the old id is heard this soon after that, there are two vehicles
_MOST_TRACKS: Final = 1000

_PARTICIPANTS: Final[dict[ParticipantType | None, StationType]] = {
    "non_motor": "cyclist",
    "pedestrian": "pedestrian",
}


@dataclass(frozen=True)
class Track:
    name: str  # station:FIRST_ID, participant:ID or participant:UNIT:ID
    state: VehicleState  # the last report, as checked and completed
    heard_s: float
    velocity_mps: tuple[float, float] = (0.0, 0.0)  # east and north, from the positions alone
    speed_mark: tuple[float, float] | None = None  # a time, and the speed that it reported then
    measured_mps2: float = 0.0  # the acceleration that its speeds show
    doubted: bool = False  # the last report was a jump, and was set aside
    former_id: int | None = None
    changed_s: float = 0.0  # when it gave up that id

    @property
    def has_radio(self) -> bool:
        """Whether it reports itself, and so can hear its neighbours too."""
        return self.state.station_id is not None

    @property
    def is_vehicle(self) -> bool:
        return self.state.station_type not in ("pedestrian", "cyclist")

    def at(self, now: float) -> VehicleState:
        """Extrapolates its state, with constant heading and acceleration. It stops instead of reversing."""
        state, speed = self.state, self.state.speed_mps or 0.0
        if state.heading_deg is None:
            return state
        acceleration, span_s = state.acceleration_mps2 or 0.0, now - self.heard_s
        if acceleration < 0:
            span_s = min(span_s, speed / -acceleration)
        ahead_m, heading = (speed + acceleration * span_s / 2) * span_s, math.radians(state.heading_deg)
        latitude, longitude = displaced(
            *_position(state), ahead_m * math.sin(heading), ahead_m * math.cos(heading)
        )
        speed = max(0.0, speed + acceleration * span_s)
        return replace(state, latitude=latitude, longitude=longitude, speed_mps=speed)


@dataclass
class Tracker:
    """Follows real road users. Give it each report, and tell it whether each track is on your road."""

    tracks: dict[str, Track] = field(default_factory=dict)  # by name; the least recently heard first
    names: dict[int, str] = field(default_factory=dict)  # by present station id
    # By station id: how near to the road it has come, infinite with no position; None once it was on it.
    misses_m: dict[int, float | None] = field(default_factory=dict)

    def hear(self, report: VehicleState | Participants, now: float) -> list[Track]:
        """Takes a report, and returns the tracks that it has updated."""
        if isinstance(report, Participants):
            reports = list(_participants(report))
        elif report.station_id is None or report.station_type == "roadside_unit":
            return []
        else:
            state = _credible(report)
            if len(self.misses_m) < _MOST_TRACKS:
                self.misses_m.setdefault(report.station_id, math.inf)
            name = self._identify(report.station_id, state, now) if state.latitude is not None else None
            reports = [(name, state)] if name else []
        moved = []
        for name, state in reports:
            if state.latitude is not None:
                self.tracks[name] = track = _followed(self.tracks.pop(name, None), name, state, now)
                moved += [] if track.doubted else [track]
        while len(self.tracks) > _MOST_TRACKS:
            self._drop(next(iter(self.tracks)))
        return moved

    def forget(self, now: float, keep: Container[str] = ()) -> None:
        """Drops the tracks that have long been silent. `keep` names those that are still on the road."""
        for name, track in list(self.tracks.items()):
            if now - track.heard_s > _MEMORY_S and name not in keep:
                self._drop(name)

    def note_on_road(self, track: Track) -> None:
        for station_id in (track.state.station_id, track.former_id):
            if station_id in self.misses_m:
                self.misses_m[station_id] = None

    def note_off_road(self, track: Track, distance_m: float) -> None:
        station_id = track.state.station_id
        if station_id is not None and (least_m := self.misses_m.get(station_id)) is not None:
            self.misses_m[station_id] = min(least_m, round(distance_m, 1))
            if track.former_id is not None and self.misses_m.get(track.former_id, math.inf) is None:
                self.misses_m[station_id] = None  # it was on the road under its last id

    def senders(self) -> dict[str, str | None]:
        """For the model's field `heard_senders`: why each station was ignored, or None if it was used."""
        return {f"station {station_id}": _reason(miss_m) for station_id, miss_m in self.misses_m.items()}

    def _identify(self, station_id: int, state: VehicleState, now: float) -> str | None:
        """The name of the track that this report belongs to; None for a late message with the old id."""
        if name := self.names.get(station_id):
            return name
        own_name, radios = f"station:{station_id}", [one for one in self.tracks.values() if one.has_radio]
        left = next((track for track in radios if track.former_id == station_id), None)
        if left and now - left.changed_s < _LATE_MESSAGE_S:
            return None
        if left and now - left.changed_s < _OVERLAP_S:
            name = self._part(left)
        elif fits := [(misfit, one.name) for one in radios if (misfit := _misfit(one, state, now)) <= 1]:
            name = min(fits)[1]
            track = self.tracks[name]
            self.names.pop(track.state.station_id or 0, None)
            state = replace(track.state, station_id=station_id)
            self.tracks[name] = replace(track, state=state, former_id=track.state.station_id, changed_s=now)
        else:
            name = self._part(self.tracks[own_name]) if own_name in self.tracks else own_name
        self.names[station_id] = name
        return name

    def _part(self, track: Track) -> str:
        """Splits a track that has merged two vehicles. The later one gets a new name. Returns the old one."""
        assert track.state.station_id is not None
        name = f"station:{track.state.station_id}"
        while name in self.tracks:
            name += "+"
        del self.tracks[track.name]
        self.tracks[name] = replace(track, name=name, former_id=None)
        self.names[track.state.station_id] = name
        return track.name

    def _drop(self, name: str) -> None:
        if (station_id := self.tracks.pop(name).state.station_id) is not None:
            self.names.pop(station_id, None)


def _reason(miss_m: float | None) -> str | None:
    if miss_m is None:
        return None
    how = "it gave no position" if miss_m == math.inf else f"it came no nearer than {miss_m:.10g} m"
    return f"was never on the road: {how}"


def _participants(report: Participants) -> Iterator[tuple[str, VehicleState]]:
    unit = "" if report.station_id is None else f"{report.station_id}:"
    for one in report.participants:
        if one.participant_type != "roadside_unit":
            state = VehicleState(
                None,
                one.latitude,
                one.longitude,
                one.speed_mps,
                one.heading_deg,
                length_m=one.length_m,
                width_m=one.width_m,
                station_type=_PARTICIPANTS.get(one.participant_type),
                reference="centre",
            )
            yield f"participant:{unit}{one.participant_id}", _credible(state)


def _credible(state: VehicleState) -> VehicleState:
    """An impossible value counts as unavailable."""
    has_fix = None not in (_within(state.latitude, -90, 90), _within(state.longitude, -180, 180))
    return replace(
        state,
        latitude=state.latitude if has_fix else None,
        speed_mps=_within(state.speed_mps, 0, _FASTEST_MPS),
        heading_deg=_within(state.heading_deg, -360, 360),
        length_m=_within(state.length_m, 0.01, _LONGEST_M),
    )


def _within(value: float | None, least: float, most: float) -> float | None:
    return value if value is not None and least <= value <= most else None


def _position(state: VehicleState) -> tuple[float, float]:
    assert state.latitude is not None and state.longitude is not None
    return state.latitude, state.longitude


def _misfit(track: Track, state: VehicleState, now: float) -> float:
    """At most 1 if the track's vehicle could have sent this report. A lower value is a better fit."""
    last, span_s = track.state, now - track.heard_s
    both_typed = last.station_type and state.station_type
    if span_s > _MEMORY_S or (both_typed and last.station_type != state.station_type):
        return math.inf
    if last.length_m and state.length_m and abs(last.length_m - state.length_m) > 0.3:
        return math.inf
    speed = last.speed_mps or 0.0
    east_m, north_m = offset_m(*_position(track.at(now)), *_position(state))
    # Room for the error of a fix, for a message that is a tenth of a second late, and for a manoeuvre.
    along_room_m, across_room_m = 2 + 0.1 * speed + 2 * span_s**2, 1.5 + 0.5 * span_s**2
    if last.heading_deg is None:
        return math.hypot(east_m, north_m) / (along_room_m + speed * span_s)
    is_moving = min(speed, state.speed_mps or 0.0) > _CLEAR_MOTION_MPS
    turned_deg = 0.0 if state.heading_deg is None else turn_deg(last.heading_deg, state.heading_deg)
    if is_moving and turned_deg > 30 + 30 * span_s:
        return math.inf
    east, north = math.sin(math.radians(last.heading_deg)), math.cos(math.radians(last.heading_deg))
    along_m, across_m = east_m * east + north_m * north, east_m * north - north_m * east
    return math.hypot(along_m / along_room_m, across_m / across_room_m)


def _followed(track: Track | None, name: str, state: VehicleState, now: float) -> Track:
    """The track after one more report. Only a second report confirms a jump."""
    if track is None:
        track = Track(name, state, now)
    span_s, moved_m = now - track.heard_s, offset_m(*_position(track.state), *_position(state))
    velocity = track.velocity_mps
    if math.hypot(*moved_m) <= _JUMP_M + _FASTEST_MPS * span_s:
        east, north = (
            speed + (metres - speed * span_s) / max(span_s, _SMOOTHING_S)
            for speed, metres in zip(velocity, moved_m, strict=True)
        )
        velocity = east, north
    elif not track.doubted:
        return replace(track, doubted=True)
    track = _with_speed_marked(track, state.speed_mps, now)
    state = replace(state, acceleration_mps2=_checked(state.acceleration_mps2, track.measured_mps2))
    return replace(
        track, state=_completed(state, velocity), heard_s=now, velocity_mps=velocity, doubted=False
    )


def _with_speed_marked(track: Track, speed_mps: float | None, now: float) -> Track:
    if speed_mps is None or track.speed_mark is None:
        return replace(track, speed_mark=None if speed_mps is None else (now, speed_mps), measured_mps2=0.0)
    then, speed_then = track.speed_mark
    if now - then < _SHORTEST_INTERVAL_S:
        return track
    measured = min(max((speed_mps - speed_then) / (now - then), -_HARDEST_MPS2), _HARDEST_MPS2)
    return replace(track, speed_mark=(now, speed_mps), measured_mps2=measured)


def _checked(claimed_mps2: float | None, measured_mps2: float) -> float | None:
    """Uses the claim only if it agrees with the speeds. Vanetza's own CAMs claim 100 times too much."""
    if claimed_mps2 is None or abs(claimed_mps2 - measured_mps2) <= 0.2 + abs(measured_mps2) / 2:
        return claimed_mps2
    return measured_mps2


def _completed(state: VehicleState, velocity_mps: tuple[float, float]) -> VehicleState:
    """Fills in a missing speed or heading from the velocity that the positions show."""
    speed, course_deg = math.hypot(*velocity_mps), math.degrees(math.atan2(*velocity_mps)) % 360
    if state.heading_deg is None and speed > _CLEAR_MOTION_MPS:
        state = replace(state, heading_deg=course_deg)
    if state.speed_mps is None:
        askew = 0.0 if state.heading_deg is None else math.radians(course_deg - state.heading_deg)
        state = replace(state, speed_mps=min(max(0.0, speed * math.cos(askew)), _FASTEST_MPS))
    return state
