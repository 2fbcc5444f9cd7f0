"""Which stretch of a city's demand teaches it."""

from typing import Final

import numpy as np

from cotick.library.city.plan import Plan
from cotick.library.city.reading.vehicles import Vehicle
from cotick.library.city.teaching.checked import Stretch
from cotick.library.city.trips import free_run

_SHARE: Final = 0.15  # of the city's vehicle-seconds, which is what SUMO's time goes by
_LEAST_VEHICLE_S: Final = 120_000  # a second or two of SUMO's; a small city shows its jams only in so much
_LONG_ENOUGH_S: Final = 3600  # in thin traffic each step costs more than its vehicles do
_NEARLY: Final = 0.9  # an earlier stretch is as good if it has this share of the traffic
_TEACHING_SHARE: Final = 0.6  # of the stretch's vehicle-seconds


def choose_stretch(plan: Plan) -> Stretch:
    """Where the traffic is densest, for as long as the allowance lasts."""
    departs_s = np.array([vehicle.depart_s for vehicle in plan.vehicles])
    trips_s = np.array([best_s(vehicle) for vehicle in plan.vehicles])
    before_s = np.concatenate(([0], np.cumsum(trips_s)))  # the vehicle-seconds of all earlier departures
    lasts = np.searchsorted(before_s, before_s[:-1] + max(_SHARE * before_s[-1], _LEAST_VEHICLE_S)) - 1
    spans_s = np.append(departs_s, np.inf)[lasts] - departs_s
    span_s = min(spans_s.min(), max(_SHARE * (departs_s[-1] - departs_s[0]), _LONG_ENOUGH_S))
    ends = np.searchsorted(departs_s, departs_s + span_s, "right")
    traffic_s = before_s[ends] - before_s[:-1]
    first = int(np.argmax(traffic_s >= _NEARLY * traffic_s.max()))
    departs_s, trips_s = departs_s[first : ends[first]], trips_s[first : ends[first]]
    # Those that depart last drive only a part of their trips, which pays for going on a little.
    is_all = len(trips_s) == len(plan.vehicles)
    end_s = departs_s[-1] + trips_s.mean() * (2 if is_all else 0.5)
    times_s = np.linspace(departs_s[0], end_s, 50)
    driven_s = [np.clip(time_s - departs_s, 0, trips_s).sum() for time_s in times_s]
    check_s = np.interp(_TEACHING_SHARE * driven_s[-1], driven_s, times_s)
    return Stretch(int(departs_s[0]), int(check_s), int(end_s) + 1)


def best_s(vehicle: Vehicle) -> float:
    """How long it is on the road with nothing in its way."""
    return max(free_run(vehicle, 0)[1], 1) + sum(
        stop.duration_s for stop in vehicle.itinerary.stops if not stop.parks
    )
