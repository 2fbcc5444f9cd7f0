"""The real road users that the lab has heard, and the districts that must be in SUMO for them."""

import math
from dataclasses import replace
from typing import Final, Literal

from cotick.library.city.lab.exchange import RealUser, Wanted
from cotick.library.city.lab.settings import Lab
from cotick.library.city.lab.site import Site
from cotick.library.city.plan import Plan
from cotick.library.city.steps import LAB_STEP_S
from cotick.library.v2x import Participants, Track, Tracker, VehicleState
from cotick.scene import Point

_SIZES_M: Final = {"vehicle": (5.0, 1.8), "cyclist": (1.8, 0.65), "pedestrian": (0.5, 0.5)}
_START_UP_S: Final = 3  # for a district's SUMO before its switch, and a second more
_READ_IN_A_SECOND: Final = 15_000  # for each so many vehicles and lanes of the city
_LINGER_S: Final = 10  # before a district switches back, and again before its SUMO ends
_BEYOND_THE_PROJECTION_M: Final = 10_000_000.0


class RealUsers:
    def __init__(self, lab: Lab, plan: Plan, site: Site) -> None:
        self.tracker, self.present = Tracker(), tuple[RealUser, ...]()
        self._lab, self._plan, self._site = lab, plan, site
        self._start_up_s = _START_UP_S + (len(plan.vehicles) + len(plan.roads.lanes)) // _READ_IN_A_SECOND
        self._directions: dict[str, str] = {}  # as last indicated; most CAMs do not say
        self._needed_s: dict[int, tuple[float, float]] = {}  # by district: since when, and when last

    def hear(self, report: VehicleState | Participants, now: float) -> None:
        for track in self.tracker.hear(report, now):
            if (lights := track.state.lights) is not None:
                left, right = "left" in lights, "right" in lights
                self._directions[track.name] = "s" if left == right else "l" if left else "r"

    def predict(self, now: float) -> None:
        """Sets `present` to where they will be at the end of the step that begins now."""
        tracks = self.tracker.tracks.values()
        heard = (track for track in tracks if round(now - track.heard_s, 9) <= self._lab.silence_s)
        self.present = tuple(user for track in heard if (user := self._user(track, now + self._lab.step_s)))

    def note_on_road(self, name: str) -> None:
        if track := self.tracker.tracks.get(name):
            self.tracker.note_on_road(track)

    def note_positions(self, now: float) -> None:
        """Once a second: notes which districts they need, and how near to a road each has come."""
        for user in self.present:
            self.need(user.point, user.speed_mps, now)
            track = self.tracker.tracks[user.name]
            if self.tracker.misses_m.get(track.state.station_id or 0) is not None:
                self.tracker.note_off_road(track, self._site.lanes.distance_m(user.point))
        self.tracker.forget(now)
        self._directions = {
            name: way for name, way in self._directions.items() if name in self.tracker.tracks
        }

    def need(self, point: Point, speed_mps: float, now: float) -> None:
        """Asks for districts so early that they are in SUMO when they come within the radius."""
        reach_m = self._lab.radius_m + speed_mps * (self._start_up_s + LAB_STEP_S)
        for district in {self._plan.owners[edge] for edge in self._site.edges_near(point, reach_m)}:
            self._needed_s[district] = self._needed_s.get(district, (now, now))[0], now

    def wanted(self, now: float) -> Wanted:
        self._needed_s = {key: span for key, span in self._needed_s.items() if now - span[1] < 2 * _LINGER_S}
        soon = sorted(self._needed_s.items())
        return Wanted(
            tuple(district for district, _ in soon),
            # A district leaves SUMO just before a whole second, when little of its step is left to wait for.
            tuple(
                district
                for district, (first_s, last_s) in soon
                if now - first_s > self._start_up_s - 1e-6
                and now - last_s < _LINGER_S - 2.5 * self._lab.step_s
            ),
        )

    def _user(self, track: Track, time_s: float) -> RealUser | None:
        state, projection = track.at(time_s), self._site.projection
        kind: Literal["vehicle", "cyclist", "pedestrian"] = (
            state.station_type if state.station_type in ("cyclist", "pedestrian") else "vehicle"
        )
        length_m, width_m = state.length_m or _SIZES_M[kind][0], _SIZES_M[kind][1]
        if kind != "pedestrian" and state.reference != "front":
            state = replace(state, length_m=length_m).measured_at("front")
        assert state.latitude is not None and state.longitude is not None
        x, y = projection.point(state.latitude, state.longitude)
        if not math.isfinite(x + y):
            self.tracker.note_off_road(track, _BEYOND_THE_PROJECTION_M)
            return None
        bearing_deg = None
        if state.heading_deg is not None:
            bearing_deg = round(projection.bearing_deg(state.latitude, state.longitude, state.heading_deg), 2)
        motion = (round(x, 3), round(y, 3)), bearing_deg, round(state.speed_mps or 0.0, 3)
        return RealUser(track.name, kind, *motion, length_m, width_m, self._directions.get(track.name, "s"))
