"""Goes on with a teleport that a neighbour's SUMO has begun.

As in SUMO, the vehicle takes any gap on its edge. If it finds none in the time that the edge's traffic
takes, it goes on to the next edge. Until then it holds nobody up.
"""

from collections.abc import Iterator
from typing import Final

import libsumo

from cotick.library.city.engine import Place
from cotick.library.city.fine.fleet import Fleet, Track
from cotick.library.city.plan import Part

_LEAST_MPS: Final = 1.0  # SUMO's


class Teleports:
    def __init__(self, part: Part, fleet: Fleet) -> None:
        self._part, self._fleet = part, fleet
        self._until_s: dict[Track, float] = {}

    def add(self, place: Place) -> None:
        itinerary = self._part.plan.vehicle_at(place).itinerary
        if any(stop.leg == place.leg for stop in itinerary.stops[place.stop :]):
            self._fleet.insert(place, "base")  # it must not miss its stop, however long that takes
            return
        edge = itinerary.legs[place.leg].edge
        speed_mps = max(libsumo.edge.getLastStepMeanSpeed(edge.id), _LEAST_MPS)
        self._until_s[self._fleet.insert(place, "free")] = place.time_s + edge.length_m / speed_mps

    def passed(self, time_s: int) -> Iterator[Track]:
        """Takes out of SUMO those that have found no gap in time."""
        for track, until_s in list(self._until_s.items()):
            if track.name not in self._fleet.waiting:
                del self._until_s[track]
            elif until_s <= time_s:
                del self._until_s[track]
                self._fleet.remove(track)
                yield track
