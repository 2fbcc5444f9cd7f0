"""A stop with a jump. To an engine it is an arrival, and later a departure from the next edge."""

from cotick.library.city.engine import Place
from cotick.library.city.reading.vehicles import Vehicle
from cotick.library.city.trips import Departure, Log, free_run


def landing(vehicle: Vehicle, departure: Departure, log: Log, time_s: float) -> Place:
    """For a vehicle that leaves the road at this time."""
    stop = vehicle.itinerary.stops[-1]
    due_s = max(time_s + max(stop.jump_s, 0), vehicle.on_clock_s(stop, stop.jump_until_s))
    length_m, best_s = free_run(vehicle, vehicle.start_m if vehicle.stage else departure.position_m)
    log = log._replace(earlier_m=log.earlier_m + length_m, earlier_s=log.earlier_s + best_s + due_s - time_s)
    return Place(vehicle.number, due_s, departure=departure, log=log, stage=vehicle.stage + 1)
