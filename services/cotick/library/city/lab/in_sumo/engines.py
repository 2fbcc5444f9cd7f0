"""The two engines, with what the lab needs of their vehicles. Those are given by SUMO's names."""

from typing import Final, Protocol

from libsumo import simulation
from libsumo import vehicle as sumo

from cotick.library.city.engine import Place
from cotick.library.city.fine.district import SumoDistrict
from cotick.library.city.fine.fleet import Track
from cotick.library.city.fine.loading import PHANTOM
from cotick.library.city.fine.whole import WholeCity
from cotick.library.city.plan import detour_over
from cotick.library.city.reading.ways import still_served

_BLOCKED_S: Final = 1e6


class Fleet(Protocol):
    def numbers(self) -> dict[str, int]:
        """Of the vehicles that have departed."""

    def id_of(self, name: str) -> str: ...

    def route_of(self, name: str) -> tuple[str, ...]:
        """The edges after the one that it is on, or has just left."""

    def avoid(self, name: str, edges: set[str]) -> None:
        """For a vehicle on an edge, at the beginning of a whole second."""


class LabDistrictEngine(SumoDistrict):
    def numbers(self) -> dict[str, int]:
        return {name: track.vehicle.number for name, track in self._fleet.driving.items()}

    def id_of(self, name: str) -> str:
        return self._fleet.driving[name].vehicle.id

    def route_of(self, name: str) -> tuple[str, ...]:
        track = self._fleet.driving[name]
        legs = track.vehicle.itinerary.legs[track.first_leg + sumo.getRouteIndex(name) + 1 :]
        return tuple([leg.edge.id for leg in legs])

    def avoid(self, name: str, edges: set[str]) -> None:
        """SUMO has only the start of the route, so the vehicle is put in afresh with the new one."""
        fleet, plan, track = self._fleet, self._part.plan, self._fleet.driving[name]
        itinerary, place = track.vehicle.itinerary, fleet.place_of(track, simulation.getTime())
        router, old = plan.router(itinerary.vehicle_class), itinerary.edges
        closed = plan.closed_edges(itinerary.vehicle_class, place.time_s)
        router.weigh(closed=[*closed, *(plan.roads.edge_by_id[edge] for edge in edges)])
        stops = [stop.lane.edge for stop in itinerary.stops[place.stop :]]
        ahead = router.route([(edge,) for edge in (old[place.leg], *stops, old[-1])])
        if ahead and len(still_served(itinerary.stops, new := old[: place.leg] + ahead)) == len(
            itinerary.stops
        ):
            # A place is rounded, which in a queue would take it within its leader's gap.
            place = place._replace(position_m=sumo.getLanePosition(name), speed_mps=sumo.getSpeed(name))
            fleet.remove(track)
            self._teacher.forget(track)
            fleet.put(place._replace(detour=detour_over(new)))

    def _let_go(self, track: Track, place: Place) -> None:
        """Drivers follow the ghost that its new district reports, so no copy drives on here."""
        self._fleet.remove(track)


class LabWholeCity(WholeCity):
    def numbers(self) -> dict[str, int]:
        return {name: number for name, (number, _) in self._driving.items()}

    def id_of(self, name: str) -> str:
        return name

    def route_of(self, name: str) -> tuple[str, ...]:
        return tuple(sumo.getRoute(name)[sumo.getRouteIndex(name) + 1 :])

    def avoid(self, name: str, edges: set[str]) -> None:
        for edge in sorted(edges):
            sumo.setAdaptedTraveltime(name, edge, _BLOCKED_S)
        sumo.rerouteTraveltime(name, False)

    def _note_departure(self, name: str) -> None:
        if not name.startswith(PHANTOM):
            super()._note_departure(name)
