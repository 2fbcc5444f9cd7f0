"""One district in SUMO, which has that part of the network and nobody else on it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence, Set
from typing import Final

import libsumo
import numpy as np
from libsumo import simulation, trafficlight
from libsumo import vehicle as sumo
from numpy.typing import NDArray

from cotick import RunError
from cotick.library.city.coarse.driving import depart_speed_mps, free_speed_mps, lost_s
from cotick.library.city.engine import AT_ORIGIN, Census, Handover, Picture, Place, Request, Step
from cotick.library.city.fine.borders import Entries, Phantoms, beside_queue
from cotick.library.city.fine.fleet import Fleet, Track, measured
from cotick.library.city.fine.ghosts import Followers, Leaders
from cotick.library.city.fine.holds import HeldSignals
from cotick.library.city.fine.layout import lay_out
from cotick.library.city.fine.loading import PHANTOM, Extent, load_district
from cotick.library.city.fine.lookout import Lookout, ghosts_for
from cotick.library.city.fine.observing import SumoStep, picture_of, steps_until
from cotick.library.city.fine.teacher import Teacher
from cotick.library.city.fine.teleports import Teleports
from cotick.library.city.fine.tracking import follow
from cotick.library.city.jumps import landing
from cotick.library.city.plan import Part
from cotick.library.city.trips import Departure, Trip, trip_of

_WALKING_S: Final = 900
_PARKING_S: Final = 3  # for each vehicle that parks on one lane


class SumoDistrict:
    def __init__(self, part: Part, seed: int) -> None:
        self._part, self._seed = part, seed
        self.steps_until: Callable[[int], Iterator[SumoStep]] = steps_until  # a lab acts between them
        self._held = HeldSignals(part.plan.programs)

    def take_over(self, time_s: int, handover: Handover) -> None:
        part, extent = self._part, Extent(self._part)
        parked = [place for place in handover.places if part.plan.is_parked(place)]
        # SUMO begins early, so that pedestrians are on their way and parked cars have their spaces.
        crowd = max(Counter(place.lane for place in parked).values(), default=0)
        lead_s = max(_WALKING_S * bool(part.plan.files.walkers), _PARKING_S * crowd)
        load_district(part, extent, max(time_s - lead_s, part.plan.begin_s), self._seed)
        self._teacher, self._fleet = Teacher(part, time_s), Fleet(part, extent)
        self._entries, self._phantoms = Entries(part, self._fleet), Phantoms(part)
        self._teleports, self._followers = Teleports(part, self._fleet), Followers(part, self._fleet)
        self.leaders, self.lookout = Leaders(part, self._fleet), Lookout(part, self._fleet, self._entries)
        for place in parked:
            self._fleet.park(place._replace(time_s=time_s))
        for earlier_s, _ in steps_until(time_s):
            self._note_departures(earlier_s)
        for signal, (phase, spent_s) in handover.phases.items():
            if (phase, spent_s) != self._phase_of(signal, time_s):
                trafficlight.setPhase(signal, phase)
                lasts_s = self._part.plan.programs[signal].durations_s[phase]
                trafficlight.setPhaseDuration(signal, max(lasts_s - spent_s, 0))
        self._teacher.restart(time_s)
        on_road, waiting = lay_out(
            [place for place in handover.places if not part.plan.is_parked(place)], part
        )
        for place in on_road:
            self._teacher.entered(self._fleet.put(place))
        self._take(waiting)
        self._census = Census().with_also(handover.places)
        loaded = sum(not name.startswith(PHANTOM) for name in sumo.getLoadedIDList())
        assert loaded + len(list(self._entries.places())) == len(handover.places), (
            "SUMO has not taken them all"
        )

    def hand_over(self, time_s: int) -> Handover:
        self._catch_up(time_s)
        on_road = [self._fleet.place_of(track, time_s) for track in self._fleet.driving.values()]
        on_road.sort(key=lambda place: -place.position_m)
        at_entries = [
            place._replace(position_m=min(place.position_m, 0.0)) for place in self._entries.places()
        ]
        phases = {signal: self._phase_of(signal, time_s) for signal in self._part.signals}
        return Handover([*on_road, *at_entries, *self._fleet.not_yet_in()], phases, self._teacher.lessons())

    def step(self, request: Request) -> Step:
        begin_s, end_s = request.begin_s, request.end_s
        self._catch_up(begin_s)
        self._held.show(request)
        self._take(request.entering)
        leaders, followers = ghosts_for(self._part, begin_s, request.ghosts)
        self.leaders.show(leaders, begin_s)
        self._followers.show(())  # one may have driven on to where its vehicle now comes in
        for track, place in self._entries.admit(request.neighbours_in_sumo):
            self._teacher.entered(track)
            if place.speed_mps > 1:
                track.since_s = begin_s - place.position_m / place.speed_mps
        self._phantoms.show(self.leaders.rooms_ahead(request.rooms))
        self._followers.show_needed(followers)
        self._leaving: list[Place] = []
        self._trips: list[Trip] = []
        waiting, driving, self._roll = self._census.with_also(request.entering)
        teleports = collisions = departed = 0
        teleported: set[str] = set()
        for time_s, arrived in self.steps_until(end_s):
            departed += self._note_departures(time_s)
            self._note_arrivals(arrived, time_s, end_s)
            teleported.update(simulation.getEndingTeleportIDList())
            teleports += sum(not name.startswith(PHANTOM) for name in simulation.getStartingTeleportIDList())
            collisions = max(
                collisions, sum(one.collider in self._fleet.driving for one in simulation.getCollisions())
            )
        self._teacher.watch(begin_s, request.rooms)
        crossed = sorted(self._follow(end_s, teleported), key=lambda place: -place.position_m)
        self._leaving += [beside_queue(place, self._part, request.rooms) for place in crossed]
        for track in list(self._teleports.passed(end_s)):
            self._teleport_on(track, end_s)
        if self._held.holds:  # the teacher knows only the signals' own programs
            self._teacher.lessons()
            self._teacher.restart(end_s)
        gone, roll = (
            len(self._leaving) + len(self._trips),
            self._roll - sum(place.vehicle for place in self._leaving),
        )
        self._census = Census(waiting - departed, driving + departed - gone, roll)
        if request.wants_picture:
            self._check_that_none_is_lost()
        return Step(
            *(
                self._census,
                tuple(self._leaving),
                tuple(self._trips),
                self._entries.rooms(request.neighbours_in_sumo),
                teleports,
                collisions,
            ),
            picture=self._picture() if request.wants_picture else None,
            slowness=self._slowness() if request.wants_slowness else None,
            lessons=self._teacher.lessons() if request.wants_lessons or not any(self._census) else (),
            ghosts=self.lookout.report(end_s, request.neighbours_in_sumo),
        )

    def _catch_up(self, time_s: int) -> None:
        """An empty district is not stepped, but its signals must go on."""
        if simulation.getTime() < time_s:
            self.leaders.clear()
            self._followers.show(())
            self._phantoms.show({})
            libsumo.simulationStep(time_s)
            self._teacher.restart(time_s)

    def _take(self, places: Sequence[Place]) -> None:
        for place in places:
            if place.lane == AT_ORIGIN:
                self._fleet.depart(place)
            elif place.is_teleporting:
                self._teleports.add(place)
            else:
                self._entries.add(place)

    def _note_departures(self, time_s: float) -> int:
        """Returns how many have begun their trips."""
        begun, plan = 0, self._part.plan
        for name in simulation.getDepartedIDList():
            if track := self._fleet.waiting.pop(name, None):
                self._fleet.driving[name] = track
                track.seen_on = sumo.getLaneID(name)
                track.lane = lane = (
                    plan.roads.lane_by_id.get(track.seen_on)
                    or track.vehicle.itinerary.legs[track.leg].lanes[0]
                )
                if plan.files.diversions:
                    self._fleet.note_new_route(track)
                if not track.entered.departure:
                    position_m, speed_mps = max(sumo.getLanePosition(name), 0), max(sumo.getSpeed(name), 0)
                    departure = Departure(time_s, lane.edge.id, lane.index, position_m, speed_mps)
                    track.entered, track.from_m = track.entered._replace(departure=departure), position_m
                    free_mps, kind = free_speed_mps(track.vehicle, lane, time_s), track.vehicle.type
                    wished_mps = depart_speed_mps(track.vehicle, free_mps, plan.configuration.depart_speed)
                    track.since_s = (
                        time_s
                        + plan.configuration.step_s
                        + lost_s(free_mps, wished_mps, kind.acceleration_mps2)
                    )
                    self._teacher.departed(track, time_s)
                    begun += 1
        return begun

    def _note_arrivals(self, names: Sequence[str], time_s: float, end_s: int) -> None:
        fleet, plan = self._fleet, self._part.plan
        for name in names:
            if not (track := fleet.driving.pop(name, None)):
                for stand_ins in (self.leaders, self._followers, self._phantoms):
                    stand_ins.forget(name)
                continue
            self._teacher.forget(track)
            if plan.files.diversions:
                fleet.note_new_route(track)
            vehicle, departure, log = track.vehicle, track.entered.departure, fleet.log_of(track)
            assert departure
            legs = vehicle.itinerary.legs
            lane = plan.roads.lane_by_id.get(measured(name, "arrivalLane")) or legs[-1].lanes[0]
            if track.exit_leg < len(legs) and lane.edge is not legs[-1].edge:  # teleported off SUMO's network
                self._leaving.append(self._at_exit(track, track.entered._replace(time_s=end_s, log=log)))
            elif vehicle.itinerary.sequel:
                self._leaving.append(landing(vehicle, departure, log, time_s))
            else:
                self._teacher.arrived(track, time_s + plan.configuration.step_s / 2)
                speed_mps = float(measured(name, "arrivalSpeed"))
                self._trips.append(trip_of(vehicle, departure, log, time_s, lane, speed_mps))
                self._roll -= vehicle.number

    def _follow(self, now_s: int, teleported: Set[str]) -> list[Place]:
        """Brings the tracks up to date. Takes out those that have crossed the border."""
        fleet, plan, crossed = self._fleet, self._part.plan, []
        seen = zip(fleet.driving.values(), map(sumo.getLaneID, fleet.driving), strict=True)
        for track, lane_id in [
            (track, lane_id) for track, lane_id in seen if lane_id != track.seen_on or not lane_id
        ]:
            if plan.files.diversions:
                fleet.note_new_route(track)
            follow(track, lane_id, now_s, plan.roads, self._teacher)
            if track.leg >= track.exit_leg:
                place = fleet.place_of(track, now_s)
                if place.leg > track.exit_leg or track.name in teleported or not lane_id:
                    place = self._at_exit(track, place)
                crossed.append(place)
                self._let_go(track, place)
                self._teacher.forget(track)
            elif track.stops_end < len(track.vehicle.itinerary.stops):
                fleet.tell_stops(track)
        return crossed

    def _let_go(self, track: Track, place: Place) -> None:
        """One that has crossed the border."""
        if place.is_teleporting or track.past_line:
            self._fleet.remove(track)
        else:
            self.leaders.add(self._fleet.driving.pop(track.name), place.lane)

    def _at_exit(self, track: Track, place: Place) -> Place:
        """For one that is teleported over the border."""
        itinerary, leg = track.vehicle.itinerary, track.exit_leg
        stop, lane = sum(stop.leg < leg for stop in itinerary.stops), itinerary.legs[leg].lanes[0].number
        return place._replace(
            leg=leg,
            lane=lane,
            position_m=0.0,
            stop=stop,
            dwelt_s=0.0,
            detour=track.vehicle.detour,
            is_teleporting=True,
        )

    def _teleport_on(self, track: Track, time_s: int) -> None:
        vehicle, place = track.vehicle, track.entered
        legs = vehicle.itinerary.legs
        if (leg := place.leg + 1) == len(legs):
            assert place.departure
            self._trips.append(
                trip_of(vehicle, place.departure, place.log, time_s - 1, legs[-1].lanes[0], 0.0)
            )
            self._roll -= vehicle.number
            return
        place = place._replace(time_s=time_s, leg=leg, lane=legs[leg].lanes[0].number, is_teleporting=True)
        if leg == track.exit_leg:
            self._leaving.append(place)
        else:
            self._teleports.add(place)

    def _check_that_none_is_lost(self) -> None:
        waiting = self._fleet.waiting
        if lost := waiting and waiting.keys() - set(sumo.getLoadedIDList()):
            vehicle = waiting[min(lost)].vehicle
            raise RunError(f"SUMO cannot let vehicle {vehicle.id!r} depart on its lane, position and speed")

    def _picture(self) -> Picture:
        tracks = self._fleet.driving.values()
        cars = [
            (track.name, track.vehicle.number, track.lane.edge)
            for track in tracks
            if track.lane and track.seen_on
        ]
        return picture_of(self._part.edges, cars)

    def _slowness(self) -> NDArray[np.float64]:
        speeds = [libsumo.edge.getLastStepMeanSpeed(edge.id) / edge.speed_mps for edge in self._part.edges]
        return np.array([max(1 - speed, 0.0) for speed in speeds])

    def _phase_of(self, signal: str, time_s: int) -> tuple[int, float]:
        """A fixed program that began in mid-phase knows only how much of it is left."""
        if hold := self._held.holds.get(signal):
            return hold.phase, 0.0
        phase, program = trafficlight.getPhase(signal), self._part.plan.programs[signal]
        if program.is_fixed and phase < len(program.durations_s):
            return phase, program.durations_s[phase] - (trafficlight.getNextSwitch(signal) - time_s)
        return phase, trafficlight.getSpentDuration(signal)
