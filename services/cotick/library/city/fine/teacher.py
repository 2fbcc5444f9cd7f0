"""Measures in SUMO what the queue model needs, in the queue model's own terms.

A vehicle that, driving freely, would have reached the stop line before its predecessor left it
gives a headway. One that had the lane to itself and a green light gives a delay. Neither counts
while the road ahead was jammed: the queue model adds that wait by itself.
"""

from collections import defaultdict, deque
from collections.abc import Mapping
from typing import Final

from libsumo import trafficlight
from libsumo import vehicle as sumo

from cotick.library.city.coarse.driving import CAR_SPACE_M, headways, reached_s
from cotick.library.city.fine.fleet import Track
from cotick.library.city.lessons import Lesson, Subject
from cotick.library.city.plan import Part
from cotick.library.city.reading.roads import Edge, Lane, Movement

_FOLLOWING_S: Final = 1.0  # who would have come this soon after another was held up by it
_CRAWLING_MPS: Final = 2.0
_REMEMBERED_PHASES: Final = 200


class Teacher:
    def __init__(self, part: Part, time_s: int) -> None:
        self._part = part
        self._samples: dict[Subject, list[float]] = defaultdict(list)
        self._entrants: dict[Track, None] = {}  # those that may still be near the start of their edges
        self.restart(time_s)

    def restart(self, time_s: int) -> None:
        """Forgets what happened before this time."""
        self._left_s: dict[Lane, float] = {}  # when the last vehicle left each
        self._departed_s: dict[Lane, float] = {}
        self._jammed_s: dict[Edge, float] = {}  # when each last was
        self._phases: dict[str, deque[tuple[int, int]]] = {  # their starts, the latest first
            signal: deque([(time_s, trafficlight.getPhase(signal))], _REMEMBERED_PHASES)
            for signal in self._part.signals
            if signal not in self._part.plan.files.sumo_signals
        }

    def lessons(self) -> tuple[Lesson, ...]:
        """What has been measured since the last call."""
        samples, self._samples = self._samples, defaultdict(list)
        return tuple(
            Lesson(*key, round(sum(values) / len(values), 3), len(values)) for key, values in samples.items()
        )

    def entered(self, track: Track) -> None:
        """It has come onto an edge."""
        self._entrants[track] = None

    def forget(self, track: Track) -> None:
        self._entrants.pop(track, None)

    def watch(self, time_s: int, rooms: Mapping[int, float]) -> None:
        """After each step."""
        for signal, phases in self._phases.items():
            if (phase := trafficlight.getPhase(signal)) != phases[0][1]:
                if len(phases) > 1 and not self._part.plan.programs[signal].is_fixed:
                    self._samples["phase", signal, str(phases[0][1])].append(time_s - phases[0][0])
                phases.appendleft((time_s, phase))
        for track in list(self._entrants):
            if (
                track.past_line
                or not track.lane
                or not 0 <= sumo.getLanePosition(track.name) < 2 * CAR_SPACE_M
            ):
                del self._entrants[track]
            elif sumo.getSpeed(track.name) < _CRAWLING_MPS:
                self._jammed_s[track.lane.edge] = time_s + 1
        for number, room_m in rooms.items():
            if room_m < CAR_SPACE_M:
                self._jammed_s[self._part.plan.roads.lanes[number].edge] = time_s + 1

    def departed(self, track: Track, time_s: float) -> None:
        self.entered(track)
        origin = track.vehicle.itinerary.legs[0].lanes[0]
        last_s, self._departed_s[origin] = self._departed_s.get(origin), time_s
        if last_s is not None and track.vehicle.depart_s <= last_s and self._is_clear(origin.edge, last_s):
            self._samples["headway", "", origin.id].append(time_s - last_s)

    def passed_line(self, track: Track, movement: Movement, time_s: float) -> None:
        lane, key = movement.lane, (movement.lane.id, movement.onto.id)
        last_s, self._left_s[lane] = self._left_s.get(lane), time_s
        if (ready_s := _ready_s(track, lane, lane.length_m)) is None:
            return
        if last_s is not None and (
            ready_s < last_s or self._green_s(movement, last_s, ready_s) < _FOLLOWING_S
        ):
            if self._is_clear(movement.onto, last_s):
                headway_s = self._green_s(movement, last_s, time_s) / headways(track.vehicle)
                self._samples["headway", *key].append(headway_s)
        elif (
            self._is_clear(movement.onto, ready_s)
            and self._green_s(movement, ready_s, time_s) >= time_s - ready_s - 1e-6
        ):
            self._samples["delay", *key].append(time_s - ready_s)

    def crossed(self, track: Track, movement: Movement, time_s: float) -> None:
        if track.since_s is not None and self._is_clear(movement.onto, track.since_s):
            self._samples["crossing", movement.lane.id, movement.onto.id].append(time_s - track.since_s)

    def arrived(self, track: Track, time_s: float) -> None:
        lane, is_last = track.lane, track.leg + 1 == len(track.vehicle.itinerary.legs)
        ready_s = _ready_s(track, lane, track.vehicle.arrival_m) if lane and is_last else None
        if lane and ready_s is not None and self._left_s.get(lane, 0) < ready_s:
            self._samples["delay", lane.id, ""].append(time_s - ready_s)

    def _is_clear(self, edge: Edge, since_s: float) -> bool:
        return self._jammed_s.get(edge, -1) < since_s

    def _green_s(self, movement: Movement, begin_s: float, end_s: float) -> float:
        if movement.signal not in self._phases:
            return end_s - begin_s
        program, green_s, until_s = self._part.plan.programs[movement.signal], 0.0, end_s
        for start_s, phase in self._phases[movement.signal]:
            lasts_s = program.green_s(phase, movement.link, until_s - start_s)
            green_s += max(start_s + lasts_s - max(start_s, begin_s), 0)
            if start_s <= begin_s:
                break
            until_s = min(start_s, end_s)
        return green_s


def _ready_s(track: Track, lane: Lane, to_m: float) -> float | None:
    """When it would have got there by driving freely; None if its start was not seen, or it had a stop."""
    if track.since_s is None or any(stop.leg == track.leg for stop in track.vehicle.itinerary.stops):
        return None
    return reached_s(track.vehicle, lane, to_m - track.from_m, track.since_s)
