"""A whole city in one SUMO, which reads the demand itself. It never switches, and has no borders."""

from collections.abc import Callable, Iterator
from itertools import count, pairwise
from pathlib import Path

from libsumo import simulation
from libsumo import vehicle as sumo

from cotick.library.city.engine import Census, Handover, Request, Step
from cotick.library.city.fine.fleet import measured
from cotick.library.city.fine.holds import HeldSignals
from cotick.library.city.fine.loading import load_whole_city
from cotick.library.city.fine.observing import SumoStep, picture_of, steps_until
from cotick.library.city.plan import Part
from cotick.library.city.trips import Departure, Trip, seconds


class WholeCity:
    def __init__(self, part: Part, seed: int) -> None:
        load_whole_city(part.plan.files, seed, Path.cwd())
        self._roads, self._numbers = part.plan.roads, count()
        self._driving: dict[str, tuple[int, Departure]] = {}
        self.steps_until: Callable[[int], Iterator[SumoStep]] = steps_until  # a lab acts between them
        self._held = HeldSignals(part.plan.programs)

    def take_over(self, time_s: int, handover: Handover) -> None:
        for name in sumo.getIDList():  # those of a saved state
            self._note_departure(name)

    def hand_over(self, time_s: int) -> Handover:
        raise AssertionError("a whole city stays in SUMO")

    def step(self, request: Request) -> Step:
        trips, teleports, collisions = [], 0, 0
        self._held.show(request)
        for time_s, arrived in self.steps_until(request.end_s):
            for name in simulation.getDepartedIDList():
                self._note_departure(name)
            trips += [self._trip(name, time_s) for name in arrived if name in self._driving]
            teleports += simulation.getStartingTeleportNumber()
            collisions = max(collisions, len(simulation.getCollisions()))
        if not (expects_more := simulation.getMinExpectedNumber() > 0):
            self._driving.clear()  # they wait for passengers who never come, and SUMO alone would end here
        numbers = [number for number, _ in self._driving.values()]
        census = Census(len(simulation.getPendingVehicles()), len(numbers), sum(numbers))
        step = Step(
            census,
            (),
            tuple(trips),
            (),
            teleports,
            collisions,
            expects_more=expects_more,
        )
        if not request.wants_picture:
            return step
        edges = self._roads.edge_by_id
        cars = [
            (name, self._driving[name][0], edges.get(sumo.getRoadID(name)))
            for name in sumo.getIDList()
            if name in self._driving
        ]
        return step._replace(picture=picture_of(self._roads.edges, cars))

    def _note_departure(self, name: str) -> None:
        edge = sumo.getRoute(name)[max(sumo.getRouteIndex(name), 0)]
        motion = (
            max(value, 0)
            for value in (sumo.getLaneIndex(name), sumo.getLanePosition(name), sumo.getSpeed(name))
        )
        self._driving[name] = next(self._numbers), Departure(sumo.getDeparture(name), edge, *motion)

    def _trip(self, name: str, time_s: float) -> Trip:
        _, departure = self._driving.pop(name)
        edge, _, lane = measured(name, "arrivalLane").rpartition("_")
        arrival_m = float(measured(name, "arrivalPos"))
        return Trip(
            name,
            sumo.getTypeID(name),
            departure.edge,
            edge or sumo.getRoute(name)[-1],
            depart_s=seconds(departure.time_s),
            depart_delay_s=round(sumo.getDepartDelay(name), 3),
            arrival_s=seconds(time_s),
            duration_s=seconds(time_s - departure.time_s),
            route_length_m=round(self._length_m(name, departure, arrival_m), 2),
            time_loss_s=round(sumo.getTimeLoss(name), 2),
            waiting_s=float(measured(name, "waitingTime")),
            waits=int(measured(name, "waitingCount")),
            stop_s=float(measured(name, "stopTime")),
            speed_factor=round(sumo.getSpeedFactor(name), 3),
            was_rerouted="!var#" in sumo.getRouteID(name),
            depart_lane=departure.lane_index,
            depart_m=round(departure.position_m, 2),
            depart_mps=round(departure.speed_mps, 2),
            arrival_lane=int(lane or 0),
            arrival_m=arrival_m,
            arrival_mps=float(measured(name, "arrivalSpeed")),
        )

    def _length_m(self, name: str, departure: Departure, arrival_m: float) -> float:
        """SUMO no longer tells the distance of a vehicle that has arrived."""
        edges = [
            self._roads.edge_by_id[edge] for edge in sumo.getRoute(name) if edge in self._roads.edge_by_id
        ]
        length_m = arrival_m - departure.position_m
        for edge, onto in pairwise(edges):
            crossings_m = (lane.movements[onto].length_m for lane in edge.lanes if onto in lane.movements)
            length_m += edge.length_m + next(crossings_m, 0.0)
        return length_m
