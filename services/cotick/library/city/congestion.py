"""The city's mean speeds as a district knows them, by which it routes the trips that depart in it."""

import math
from dataclasses import dataclass
from typing import Final

from cotick.library.city.engine import Place
from cotick.library.city.numerics import Floats
from cotick.library.city.plan import Part, detour_over
from cotick.library.city.reading.vehicles import Vehicle

REPORT_PERIOD_S: Final = 10


@dataclass(slots=True)
class Congestion:
    """A mean that forgets, as near as may be to SUMO's mean over a fixed span."""

    slowness: Floats | None = None  # by edge; None until the first report
    as_of_s: float = 0.0

    def hear(self, part: Part, district: int, time_s: float, slowness: Floats) -> None:
        """An empty district reports nothing, which counts as no slowness."""
        import numpy as np

        plan = part.plan
        if self.slowness is None:
            self.slowness = np.zeros(len(plan.roads.edges))
        self.slowness *= _kept(part, time_s - self.as_of_s)
        self.slowness[plan.parts[district].edge_numbers] += slowness * (1 - _kept(part, REPORT_PERIOD_S))
        self.as_of_s = time_s

    def routed(self, part: Part, time_s: float, due: list[Vehicle]) -> list[Place]:
        """These vehicles at their origins; each trip with the way that is quickest now."""
        plan, places, weighed = part.plan, [], set()
        for vehicle in due:
            place, itinerary = (
                Place(vehicle.number, plan.configuration.first_step_s(vehicle.depart_s)),
                vehicle.itinerary,
            )
            if itinerary.waypoints:
                router = plan.router(vehicle_class := itinerary.vehicle_class)
                if vehicle_class not in weighed:
                    slowness = (
                        0.0 if self.slowness is None else self.slowness * _kept(part, time_s - self.as_of_s)
                    )
                    router.weigh(slowness, plan.closed_edges(vehicle_class, time_s))
                    weighed.add(vehicle_class)
                starts = tuple(edge for edge in itinerary.waypoints[0] if part.owns[edge.number])
                edges = router.route([starts, *itinerary.waypoints[1:]])
                if edges and edges != itinerary.edges:
                    place = place._replace(detour=detour_over(edges))
            places.append(place)
        return places


def _kept(part: Part, age_s: float) -> float:
    return math.exp(-2 * age_s / max(part.plan.configuration.traffic_memory_s, 1))
