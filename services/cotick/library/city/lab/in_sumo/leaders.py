"""Lets drivers follow a vehicle that a neighbour's SUMO has taken over.

Districts tell each other of their queues only once a second. A driver would speed up into the gap
meanwhile, and real units would hear of two vehicles in one place.
"""

from collections.abc import Iterable, Iterator
from itertools import count
from typing import Final

import libsumo
from libsumo import vehicle as sumo

from cotick.library.city.fine.loading import PHANTOM
from cotick.library.city.lab.exchange import Leader
from cotick.library.city.plan import Part

_SIGHT_M: Final = 60.0  # beyond the border
_LONGEST_STEP_S: Final = 0.2  # with longer ones, a leader would be older than the news of a queue


class BorderLeaders:
    def __init__(self, part: Part, step_s: float) -> None:
        self._entries = part.entries if step_s <= _LONGEST_STEP_S else []
        self._exits, self._step_s = part.exits, step_s
        self._names: dict[int, str] = {}  # by lane
        self._serials = count()

    def leaders(self) -> Iterator[Leader]:
        for lane in self._entries:
            for name in _simulated_on(lane.id)[:1]:
                if (position_m := sumo.getLanePosition(name)) < _SIGHT_M:
                    motion = round(position_m, 2), round(sumo.getSpeed(name), 2)
                    yield Leader(lane.number, *motion, sumo.getLength(name))

    def show(self, leaders: Iterable[Leader]) -> None:
        shown = set()
        for leader in leaders:
            if not (lane := self._exits.get(leader.lane)):
                continue
            position_m = leader.position_m + leader.speed_mps * self._step_s
            fronts_m = map(sumo.getLanePosition, _simulated_on(lane.id))
            if position_m + leader.speed_mps > lane.length_m or any(
                at_m > position_m - leader.length_m for at_m in fronts_m
            ):
                continue
            if not (name := self._names.get(leader.lane)):
                name = self._names[leader.lane] = f"{PHANTOM}:leader:{next(self._serials)}"
                sumo.add(name, f"{PHANTOM}:{lane.edge.number}", PHANTOM)
                sumo.setSpeedMode(name, 0)
                sumo.setLaneChangeMode(name, 0)
            if sumo.getLength(name) != leader.length_m:
                sumo.setLength(name, leader.length_m)
            sumo.moveTo(name, lane.id, position_m)
            sumo.setPreviousSpeed(name, leader.speed_mps, 0)
            sumo.setSpeed(name, leader.speed_mps)
            shown.add(leader.lane)
        for number in sorted(self._names.keys() - shown):
            sumo.remove(self._names.pop(number))


def _simulated_on(lane: str) -> list[str]:
    """The hindmost comes first."""
    return [name for name in libsumo.lane.getLastStepVehicleIDs(lane) if not name.startswith(PHANTOM)]
