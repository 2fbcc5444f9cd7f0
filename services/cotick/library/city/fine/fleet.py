"""Puts a district's vehicles into SUMO, and reads them out of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Final

import libsumo
from libsumo import vehicle as sumo

from cotick.library.city.engine import Place
from cotick.library.city.fine.loading import Extent
from cotick.library.city.plan import Part, detour_over
from cotick.library.city.reading.roads import Lane
from cotick.library.city.reading.stops import Stop
from cotick.library.city.reading.vehicles import Vehicle
from cotick.library.city.trips import Log

DIGITS: Final = 4  # of metres; SUMO calls it a collision if a gap is a millimetre short
_PARKING: Final = 1  # a stop's flags
_AT: Final = {"busStop": 8, "trainStop": 8, "containerStop": 16, "chargingStation": 32, "parkingArea": 64}


@dataclass(slots=True, eq=False)
class Track:
    """A vehicle in SUMO, as it was last seen."""

    name: str  # SUMO's. It differs at each visit, since SUMO keeps a name for a while after it has gone.
    vehicle: Vehicle
    entered: Place  # with its departure, once it has one
    route: str
    first_leg: int  # where SUMO's route for it begins
    exit_leg: int  # the first in another district, or one past the last
    stops_end: int  # SUMO has been told of the stops before this one
    leg: int
    lane: Lane | None = None  # on that leg; None until it departs
    seen_on: str = ""  # SUMO's lane, which may be an internal one
    past_line: bool = False  # it is in the junction after that leg
    from_m: float = 0.0  # where on the leg it was first seen,
    since_s: float | None = None  # and when; None if that would make no fair measurement


def measured(name: str, measure: str) -> str:
    """By SUMO's tripinfo device."""
    return str(sumo.getParameter(name, f"device.tripinfo.{measure}"))


class Fleet:
    def __init__(self, part: Part, extent: Extent) -> None:
        self.waiting: dict[str, Track] = {}  # for SUMO to find them room
        self.driving: dict[str, Track] = {}
        self._part, self._extent = part, extent
        self._routes: dict[tuple[str, ...], str] = {}
        self._visits = count()
        self._usual = {
            "departLane": libsumo.simulation.getOption("default.departlane"),
            "departPos": "base",
            "departSpeed": libsumo.simulation.getOption("default.departspeed"),
        }

    def depart(self, place: Place) -> None:
        """From its origin, as SUMO would let it."""
        vehicle = self._part.plan.vehicle_at(place)
        how = self._usual | {
            name: text for name, text in vehicle.manner.for_sumo if name.startswith("depart")
        }
        if how["departLane"].isdigit() and (
            vehicle.stage or int(how["departLane"]) >= len(vehicle.itinerary.legs[0].edge.lanes)
        ):
            how["departLane"] = "best"
        if (position_m := vehicle.depart_m) is not None:
            how["departPos"] = str(position_m)
        elif vehicle.manner.depart_position in ("free", "random_free", "last"):
            how["departPos"] = str(vehicle.manner.depart_position)
        if place.time_s > libsumo.simulation.getTime():
            how["depart"] = f"{place.time_s:.3f}"
        self._wait(self._add(vehicle, place, how))

    def park(self, place: Place) -> None:
        """At the stop where it is parked already. SUMO takes it off the lane at once."""
        vehicle = self._part.plan.vehicle_at(place)
        lane = str(vehicle.itinerary.stops[place.stop].lane.index)
        self._wait(self._add(vehicle, place, {"departLane": lane, "departPos": "stop", "departSpeed": "0"}))

    def insert(self, place: Place, position: str) -> Track:
        """On its edge, as soon as SUMO finds room. `position` is SUMO's word for where to look."""
        how = {"departLane": "best", "departPos": position, "departSpeed": "max"}
        track = self._add(self._part.plan.vehicle_at(place), place._replace(is_teleporting=False), how)
        self._wait(track)
        return track

    def put(self, place: Place) -> Track:
        """Exactly there, with none of SUMO's checks."""
        lane, track = (
            self._part.plan.roads.lanes[place.lane],
            self._add(self._part.plan.vehicle_at(place), place, {}),
        )
        self.driving[track.name], track.lane, track.seen_on = track, lane, lane.id
        sumo.moveTo(track.name, lane.id, place.position_m)
        sumo.setPreviousSpeed(track.name, place.speed_mps, 0)
        self.tell_stops(track)  # libsumo crashes if a vehicle is moved that has stops
        return track

    def remove(self, track: Track) -> None:
        del (self.driving if track.name in self.driving else self.waiting)[track.name]
        sumo.remove(track.name)

    def route_over(self, edges: list[str]) -> str:
        """SUMO's name for it."""
        if (route := self._routes.get(key := tuple(edges))) is None:
            route = self._routes[key] = f"cotick:{len(self._routes)}"
            libsumo.route.add(route, edges)
        return route

    def log_of(self, track: Track) -> Log:
        waits, log = int(measured(track.name, "waitingCount")), track.entered.log
        waiting_s = float(measured(track.name, "waitingTime")) if waits else 0.0
        stop_s = float(measured(track.name, "stopTime")) + track.entered.dwelt_s if track.stops_end else 0.0
        return log.plus(waiting_s, waits, stop_s)

    def place_of(self, track: Track, time_s: float) -> Place:
        """One in a junction is given by the lane that it drives into."""
        assert track.lane
        name, leg, lane, stops = track.name, track.leg, track.lane, track.vehicle.itinerary.stops
        position_m, speed_mps, log = sumo.getLanePosition(name), sumo.getSpeed(name), self.log_of(track)
        left = sumo.getStops(name) if stops else ()
        stop, dwelt_s = track.stops_end - len(left), 0.0
        # One that was put in at its stop counts as stopped only after SUMO's next step.
        if left and (sumo.isStopped(name) or (stop == track.entered.stop and track.entered.dwelt_s)):
            dwelt_s = max(stops[stop].duration_s - left[0].duration, 1.0)
            position_m, log = min(position_m, stops[stop].end_m), log.plus(0, 0, -dwelt_s)
        if movement := self._part.plan.roads.inside.get(track.seen_on):
            leg, lane, speed_mps = leg + 1, movement.targets[0], max(speed_mps, movement.speed_mps / 2)
            position_m = min(position_m + movement.inside[track.seen_on] - movement.length_m, -0.01)
        elif not track.seen_on:  # parked, or teleporting
            position_m, speed_mps = stops[stop].end_m if dwelt_s else 0.0, 0.0
        where = leg, lane.number, round(position_m, DIGITS), round(speed_mps, DIGITS)
        way = track.vehicle.stage, track.vehicle.detour
        return Place(track.vehicle.number, time_s, *where, track.entered.departure, log, stop, dwelt_s, *way)

    def not_yet_in(self) -> Iterator[Place]:
        return (track.entered for track in self.waiting.values())

    def note_new_route(self, track: Track) -> None:
        """If a rerouter has given it one."""
        if (route := sumo.getRouteID(track.name)) == track.route:
            return
        plan, index, old = self._part.plan, sumo.getRouteIndex(track.name), track.vehicle.itinerary
        ahead = [plan.roads.edge_by_id[name] for name in sumo.getRoute(track.name)[index:]]
        # It may have driven onto the new route within this second.
        driven = [plan.roads.edge_by_id[name] for name in sumo.getRoute(track.name)[:index]]
        here = old.edges[track.leg]
        if ahead[0] is not here and here in driven:
            passed = old.edges[: track.leg] + driven[len(driven) - 1 - driven[::-1].index(here) :]
        else:
            passed = old.edges[: old.edges.index(ahead[0], track.leg)]
        track.vehicle = plan.vehicle_at(track.entered._replace(detour=detour_over(passed + ahead)))
        track.route, track.first_leg = route, len(passed) - index
        track.exit_leg = self._exit_leg(track.vehicle, track.leg)
        track.stops_end -= max(len(old.stops) - len(track.vehicle.itinerary.stops), 0)

    def tell_stops(self, track: Track) -> None:
        """As far ahead as is unambiguous: SUMO puts a stop on the first passage of its edge."""
        legs = track.vehicle.itinerary.legs
        for stop in track.vehicle.itinerary.stops[track.stops_end :]:
            before = [leg.edge for leg in legs[track.leg : stop.leg]]
            is_past_its_route = any(edge.end not in self._extent.junctions for edge in before)
            if is_past_its_route or stop.lane.edge in before:
                return
            self._tell_stop(
                track, stop, track.entered.dwelt_s if track.stops_end == track.entered.stop else 0.0
            )
            track.stops_end += 1

    def _tell_stop(self, track: Track, stop: Stop, dwelt_s: float) -> None:
        duration_s = max(
            stop.duration_s - dwelt_s, self._part.plan.configuration.step_s * (not stop.speed_mps)
        )
        until_s = (
            track.vehicle.on_clock_s(stop, stop.until_s)
            if stop.until_s >= 0
            else libsumo.INVALID_DOUBLE_VALUE
        )
        if dwelt_s and stop.parks:  # it is put in before its time
            until_s, duration_s = max(until_s, track.entered.time_s + duration_s), 1.0
        tag, place = stop.place
        flags = _PARKING * stop.parks | _AT.get(tag, 0)
        where = place or stop.lane.edge.id, stop.end_m, stop.lane.index
        sumo.setStop(track.name, *where, duration_s, flags, stop.start_m, until_s)
        for name, text in stop.details:
            sumo.setStopParameter(track.name, len(sumo.getStops(track.name)) - 1, name, text)

    def _wait(self, track: Track) -> None:
        self.waiting[track.name] = track
        self.tell_stops(track)

    def _add(self, vehicle: Vehicle, place: Place, how: dict[str, str]) -> Track:
        name, legs, edges = f"{vehicle.id}#{next(self._visits)}", vehicle.itinerary.legs, []
        for leg in legs[place.leg :]:
            edges.append(leg.edge.id)
            if leg.edge.end not in self._extent.junctions:
                break
        route, given = self.route_over(edges), dict(vehicle.manner.for_sumo)
        wanted = ["line"]
        if place.leg + len(edges) == len(legs):
            wanted += () if vehicle.itinerary.sequel else ("arrivalLane", "arrivalSpeed")
            if vehicle.arrival_m != legs[-1].edge.length_m:  # else a rerouter may choose another end
                how["arrivalPos"] = str(vehicle.arrival_m)
        try:
            sumo.add(
                name, route, vehicle.type.id, **how, **{key: given[key] for key in wanted if key in given}
            )
        except libsumo.TraCIException as error:
            raise libsumo.TraCIException(f"vehicle {vehicle.id!r}: {error}") from None
        sumo.setSpeedFactor(name, vehicle.speed_factor)
        exit_leg = self._exit_leg(vehicle, place.leg)
        return Track(name, vehicle, place, route, place.leg, exit_leg, place.stop, place.leg)

    def _exit_leg(self, vehicle: Vehicle, leg: int) -> int:
        legs, owns = vehicle.itinerary.legs, self._part.owns
        while leg < len(legs) and owns[legs[leg].edge.number]:
            leg += 1
        return leg
