"""A finished trip, with the measures of SUMO's tripinfo."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from cotick.library.city.numerics import hundredths, thousandths
from cotick.library.city.reading.elements import quoted
from cotick.library.city.reading.roads import Lane
from cotick.library.city.reading.vehicles import Vehicle


class Departure(NamedTuple):
    time_s: float
    edge: str
    lane_index: int
    position_m: float
    speed_mps: float


class Log(NamedTuple):
    """What a trip has added up so far."""

    waiting_s: float = 0.0  # standing in traffic
    waits: int = 0
    stop_s: float = 0.0
    earlier_m: float = 0.0  # driven before its last jump,
    earlier_s: float = 0.0  # and what that and the jump take at best

    def plus(self, waiting_s: float, waits: int, stop_s: float = 0.0) -> "Log":
        return Log(self.waiting_s + waiting_s, self.waits + waits, self.stop_s + stop_s, *self[3:])


@dataclass(frozen=True)
class Trip:
    """Times are on the configuration's clock, as in SUMO's tripinfo. A whole number of seconds is an int."""

    id: str
    type: str
    origin: str
    destination: str
    depart_s: int | float
    depart_delay_s: float
    arrival_s: int | float
    duration_s: int | float
    route_length_m: float = 0.0
    time_loss_s: float = 0.0
    waiting_s: float = 0.0
    waits: int = 0
    stop_s: float = 0.0
    speed_factor: float = 1.0
    was_rerouted: bool = False
    depart_lane: int = 0
    depart_m: float = 0.0
    depart_mps: float = 0.0
    arrival_lane: int = 0
    arrival_m: float = 0.0
    arrival_mps: float = 0.0


def seconds(time_s: float) -> int | float:
    return int(time_s) if time_s % 1 == 0 else thousandths(time_s)


def free_run(vehicle: Vehicle, from_m: float) -> tuple[float, float]:
    """The metres and seconds of its itinerary, with nothing in the way."""
    legs, factor, top_mps = vehicle.itinerary.legs, vehicle.speed_factor, vehicle.top_speed_mps
    length_m, edges_s, crossings_s, highest_mps = vehicle.itinerary.totals
    first, last = legs[0], legs[-1]
    unused_m = last.length_m - vehicle.arrival_m
    if highest_mps * factor <= top_mps:
        time_s = (edges_s + crossings_s - from_m / first.limit_mps - unused_m / last.limit_mps) / factor
    else:
        time_s = sum([leg.edge.length_m / min(leg.limit_mps * factor, top_mps) for leg in legs])
        time_s += crossings_s / factor - from_m / min(first.limit_mps * factor, top_mps)
        time_s -= unused_m / min(last.limit_mps * factor, top_mps)
    return length_m - from_m - unused_m, time_s


def trip_of(
    vehicle: Vehicle, departure: Departure, log: Log, time_s: float, lane: Lane, speed_mps: float
) -> Trip:
    depart_s, origin, depart_lane, depart_m, depart_mps = departure
    waiting_s, waits, stop_s, earlier_m, earlier_s = log
    length_m, best_s = free_run(vehicle, vehicle.start_m if vehicle.stage else depart_m)
    loss_s = time_s - depart_s - stop_s - earlier_s - best_s
    fields = {
        "id": vehicle.id,
        "type": vehicle.type.id,
        "origin": origin,
        "destination": lane.edge.id,
        "depart_s": seconds(depart_s),
        "depart_delay_s": thousandths(depart_s - vehicle.depart_s),
        "arrival_s": seconds(time_s),
        "duration_s": seconds(time_s - depart_s),
        "route_length_m": hundredths(length_m + earlier_m),
        "time_loss_s": hundredths(loss_s) if loss_s > 0.0 else 0.0,
        "waiting_s": hundredths(waiting_s),
        "waits": waits,
        "stop_s": hundredths(stop_s),
        "speed_factor": vehicle.speed_factor,
        "was_rerouted": bool(vehicle.detour),
        "depart_lane": depart_lane,
        "depart_m": hundredths(depart_m),
        "depart_mps": hundredths(depart_mps),
        "arrival_lane": lane.index,
        "arrival_m": hundredths(vehicle.arrival_m),
        "arrival_mps": hundredths(speed_mps),
    }
    # A frozen class's constructor makes a call for each field, which takes as long as all of the above.
    vars(trip := object.__new__(Trip)).update(fields)
    return trip


def tripinfo(trips: Iterable[Trip]) -> Iterator[str]:
    """The lines of a file as SUMO's `--tripinfo-output` writes it."""
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<tripinfos>\n'
    for trip in trips:
        attributes = {
            "id": trip.id,
            "depart": f"{trip.depart_s:.2f}",
            "departLane": f"{trip.origin}_{trip.depart_lane}",
            "departPos": f"{trip.depart_m:.2f}",
            "departSpeed": f"{trip.depart_mps:.2f}",
            "departDelay": f"{trip.depart_delay_s:.2f}",
            "arrival": f"{trip.arrival_s:.2f}",
            "arrivalLane": f"{trip.destination}_{trip.arrival_lane}",
            "arrivalPos": f"{trip.arrival_m:.2f}",
            "arrivalSpeed": f"{trip.arrival_mps:.2f}",
            "duration": f"{trip.duration_s:.2f}",
            "routeLength": f"{trip.route_length_m:.2f}",
            "waitingTime": f"{trip.waiting_s:.2f}",
            "waitingCount": str(trip.waits),
            "stopTime": f"{trip.stop_s:.2f}",
            "timeLoss": f"{trip.time_loss_s:.2f}",
            "rerouteNo": str(int(trip.was_rerouted)),
            "devices": f"tripinfo_{trip.id}",
            "vType": trip.type,
            "speedFactor": f"{trip.speed_factor:.2f}",
            "vaporized": "",
        }
        written = " ".join(f"{name}={quoted(text)}" for name, text in attributes.items())
        yield f"    <tripinfo {written}/>\n"
    yield "</tripinfos>\n"
