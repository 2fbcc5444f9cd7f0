"""What a rerouter does to a vehicle of the queue model. In SUMO, its own rerouter acts."""

from random import Random

from cotick.library.city.engine import Place
from cotick.library.city.plan import Plan, detour_over
from cotick.library.city.reading.controls import KEEP_DESTINATION, Diversion
from cotick.library.city.reading.roads import Edge
from cotick.library.city.reading.vehicles import Vehicle
from cotick.library.city.reading.ways import NoWayError


def diverted(plan: Plan, vehicle: Vehicle, place: Place) -> Place:
    """For a vehicle that enters an edge with a rerouter."""
    edges = vehicle.itinerary.edges
    for index, diversion in enumerate(plan.files.diversions[edges[place.leg]]):
        is_addressed = diversion.types is None or vehicle.type.id in diversion.types
        if not (is_addressed and diversion.begin_s <= place.time_s < diversion.end_s):
            continue
        random = Random(f"{plan.seed} {vehicle.number} {place.leg} {index}")  # the same in any district
        if random.random() < diversion.probability and (
            way := _new_way(plan, vehicle, place, diversion, random)
        ):
            changed = place._replace(detour=detour_over(edges[: place.leg] + way))
            try:
                vehicle, place = plan.vehicle_at(changed), changed
            except NoWayError:  # as in SUMO, it keeps its route if it may not drive the other
                continue
            edges = vehicle.itinerary.edges
    return place


def _new_way(
    plan: Plan, vehicle: Vehicle, place: Place, diversion: Diversion, random: Random
) -> list[Edge] | None:
    ahead, vehicle_class = vehicle.itinerary.edges[place.leg :], vehicle.type.vehicle_class
    if diversion.routes.options:
        route = diversion.routes.draw(random)
        return route[route.index(ahead[0]) :] if ahead[0] in route else None
    closed = [edge for edge, passing in diversion.closed.items() if vehicle_class not in passing]
    is_affected = any(edge in diversion.closed or edge in diversion.narrowed for edge in ahead)
    if not (is_affected or (diversion.destinations.options and not diversion.closed)):
        return None
    router = plan.router(vehicle_class)
    router.weigh(closed=[*closed, *plan.closed_edges(vehicle_class, place.time_s)])
    via = [(ahead[0],), *((stop.lane.edge,) for stop in vehicle.itinerary.stops[place.stop :])]
    way = router.route([*via, (ahead[-1],)])
    if (way and diversion.closed) or not diversion.destinations.options:
        return way
    if isinstance(destination := diversion.destinations.draw(random), Edge):
        return router.route([*via, (destination,)])
    return way if destination == KEEP_DESTINATION else ahead[:1]
