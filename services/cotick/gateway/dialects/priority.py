"""Requests for priority and their answers, which ETSI's SREM and SSEM share with J2735's SRM and SSM."""

from typing import Any, Final, Literal, get_args

from cotick.gateway.dialects import units
from cotick.gateway.dialects.asn1 import Notation, Tree, ascii_name
from cotick.gateway.dialects.base import FrameError
from cotick.gateway.dialects.roles import basic_role_code, read_basic_role
from cotick.gateway.dialects.spat import read_reference, write_reference
from cotick.gateway.dialects.units import (
    LAST_MS_OF_MINUTE,
    MAX_STATION_ID,
    NO_MINUTE,
    Scale,
    present,
    whole,
    whole_or_none,
)
from cotick.library.v2x import Passage, PriorityAnswer, PriorityRequest, PriorityStatus

_ACTIONS: Final[dict[int | None, Literal["request", "update", "cancel"]]] = {
    1: "request",
    2: "update",
    3: "cancel",
}
_ACTION_CODES: Final = {action: code for code, action in _ACTIONS.items()}
_ANSWERS: Final[tuple[PriorityAnswer | None, ...]] = (None, *get_args(PriorityAnswer))
_DURATION: Final = Scale("duration", 1000, 0, 65_534, 65_535)
_SCHEDULE: Final = Scale("deviation from the schedule", 0.1, -121, 121, -122)
_DAY_S: Final = 86_400


def read_requests(srm: Tree, utc: float, notation: Notation) -> list[PriorityRequest]:
    vehicle = srm["requestor"]
    place, role = vehicle.get("position") or {}, (vehicle.get("type") or {}).get("role")
    position = place.get("position") or {}
    of_the_vehicle: dict[str, Any] = {
        "station_id": _read_vehicle_id(vehicle["id"], notation),
        "role": None if role is None else read_basic_role(notation.read_code("BasicVehicleRole", role)),
        "latitude": notation.read_quantity(units.LATITUDE, position["lat"]) if position else None,
        "longitude": notation.read_quantity(units.LONGITUDE, position["long"]) if position else None,
        "speed_mps": units.SAE_SPEED.read((place.get("speed") or {}).get("speed")),
        "heading_deg": units.SAE_HEADING.read(place.get("heading")),
        "route": ascii_name(vehicle.get("routeName")),
        "ahead_of_schedule_s": _SCHEDULE.read(vehicle.get("transitSchedule")),
        "sequence": whole(srm.get("sequenceNumber", 0), "the sequence number", 127),
    }
    requests = []
    for package in srm.get("requests") or ():
        request = package["request"]
        requests.append(
            PriorityRequest(
                passage=_read_passage(request["inBoundLane"], request.get("outBoundLane"), notation),
                request_id=whole(request["requestID"], "the request's id", 255),
                action=_ACTIONS.get(
                    notation.read_code("PriorityRequestType", request["requestType"]), "request"
                ),
                **read_reference(request["id"]),
                **_read_times(package, srm, utc),
                **of_the_vehicle,
            )
        )
    return requests


def write_request(value: PriorityRequest, utc: float, notation: Notation) -> Tree:
    inbound, outbound = _write_passage(value.passage, notation)
    request = {
        "id": write_reference(value.intersection_id, value.region),
        "requestID": whole(value.request_id, "request_id", 255),
        "requestType": notation.code("PriorityRequestType", _ACTION_CODES[value.action] or 0),
        "inBoundLane": inbound,
        "outBoundLane": outbound,
    }
    schedule = value.ahead_of_schedule_s
    vehicle = {
        "id": notation.vehicle_id(whole(value.station_id or 0, "station_id", MAX_STATION_ID)),
        "type": value.role and {"role": notation.code("BasicVehicleRole", basic_role_code(value.role))},
        "position": _write_place(value, notation),
        "routeName": ascii_name(value.route),
        "transitSchedule": None if schedule is None else _SCHEDULE.write(schedule),
    }
    return {
        **_write_clock(utc),
        "sequenceNumber": whole(value.sequence, "sequence", 127),
        "requests": [{"request": present(request), **_write_times(value, utc)}],
        "requestor": present(vehicle),
    }


def read_statuses(ssm: Tree, station_id: int | None, utc: float, notation: Notation) -> list[PriorityStatus]:
    statuses = []
    for intersection in ssm["status"]:
        for package in intersection["sigStatus"]:
            asker = package.get("requester") or {}
            statuses.append(
                PriorityStatus(
                    station_id,
                    passage=_read_passage(package["inboundOn"], package.get("outboundOn"), notation),
                    answer=_ANSWERS[
                        notation.read_code("PrioritizationResponseStatus", package["status"]) or 0
                    ],
                    requester_id=_read_vehicle_id(asker["id"], notation) if asker else None,
                    request_id=whole(asker.get("request", 0), "the request's id", 255),
                    sequence=whole(asker.get("sequenceNumber", 0), "the sequence number", 127),
                    **read_reference(intersection["id"]),
                    **_read_times(package, ssm, utc),
                )
            )
    return statuses


def write_status(value: PriorityStatus, utc: float, notation: Notation) -> Tree:
    inbound, outbound = _write_passage(value.passage, notation)
    package = {
        "inboundOn": inbound,
        "outboundOn": outbound,
        "status": notation.code("PrioritizationResponseStatus", _ANSWERS.index(value.answer)),
        **_write_times(value, utc),
    }
    if value.requester_id is not None:
        package["requester"] = {
            "id": notation.vehicle_id(whole(value.requester_id, "requester_id", MAX_STATION_ID)),
            "request": whole(value.request_id, "request_id", 255),
            "sequenceNumber": whole(value.sequence, "sequence", 127),
        }
    count = round(utc * 10) % 128  # it must change with the content, and a dialect keeps no counter
    reference = write_reference(value.intersection_id, value.region)
    status = {"sequenceNumber": count, "id": reference, "sigStatus": [present(package)]}
    return {**_write_clock(utc), "sequenceNumber": count, "status": [status]}


def _read_vehicle_id(item: Any, notation: Notation) -> int:
    _, number = notation.read_choice(item)
    if isinstance(number, str):  # JSON has octets in hex
        number = bytes.fromhex(number)
    return whole(
        int.from_bytes(number) if isinstance(number, bytes) else number, "a vehicle's id", MAX_STATION_ID
    )


def _read_passage(inbound: Any, outbound: Any, notation: Notation) -> Passage:
    way_in = dict([notation.read_choice(inbound)])
    way_out = dict([notation.read_choice(outbound)] if outbound else [])
    numbers = *map(way_in.get, ("lane", "approach", "connection")), *map(way_out.get, ("lane", "approach"))
    return Passage(*(whole_or_none(number, "a lane, an approach or a connection", 255) for number in numbers))


def _write_passage(passage: Passage, notation: Notation) -> tuple[Any, Any]:
    """The message holds one entry and one exit, so use the most specific that is given for each."""

    def access_point(**numbers: int | None) -> Any:
        for name, number in present(numbers).items():
            return notation.choice(name, whole(number, name, 15 if name == "approach" else 255))
        return None

    inbound = access_point(connection=passage.connection_id, lane=passage.lane, approach=passage.approach)
    if inbound is None:
        raise FrameError("a passage needs a lane, an approach or a connection_id")
    return inbound, access_point(lane=passage.to_lane, approach=passage.to_approach)


def _write_place(value: PriorityRequest, notation: Notation) -> Tree | None:
    if value.latitude is None or value.longitude is None:
        return None
    position = {
        "lat": notation.quantity(units.LATITUDE, value.latitude),
        "long": notation.quantity(units.LONGITUDE, value.longitude),
    }
    speed = {
        "transmisson": notation.enumerated("unavailable", 7),  # the standard's spelling
        "speed": units.SAE_SPEED.write(value.speed_mps),
    }
    return {"position": position, "heading": units.SAE_HEADING.write(value.heading_deg), "speed": speed}


def _write_clock(utc: float) -> Tree:
    return {"timeStamp": units.minute_of_year(utc), "second": units.ms_of_minute(utc)}


def _write_times(value: PriorityRequest | PriorityStatus, utc: float) -> Tree:
    times = {} if value.duration_s is None else {"duration": _DURATION.write(value.duration_s)}
    if value.eta_s is not None:
        # Count from the message's own timestamp, which is truncated to milliseconds.
        arrival = utc - utc % 60 + (units.ms_of_minute(utc) + round(value.eta_s * 1000) + 0.5) / 1000
        times |= {"minute": units.minute_of_year(arrival), "second": units.ms_of_minute(arrival)}
    return times


def _read_times(package: Tree, message: Tree, utc: float) -> dict[str, Any]:
    """The arrival time is relative to the message's own timestamp. `utc` supplies any missing part."""
    minute, ms = _read_moment(package.get("minute"), package.get("second"))
    now_minute, now_ms = _read_moment(message.get("timeStamp"), message.get("second"))
    if now_ms is None:
        now_ms = units.ms_of_minute(utc)
    if now_minute is None:
        now_minute = units.minute_of_year(utc + (now_ms / 1000 - utc + 30) % 60 - 30)
    eta_s: float | None
    if minute is not None:  # modulo a day, which also works across the end of a year
        eta_s = (minute - now_minute) * 60 + ((ms or 0) - now_ms) / 1000
        eta_s = round((eta_s + _DAY_S / 2) % _DAY_S - _DAY_S / 2, 3)
    else:
        eta_s = None if ms is None else (ms - now_ms) % 60_000 / 1000
    return {"eta_s": eta_s, "duration_s": _DURATION.read(package.get("duration"))}


def _read_moment(minute: Any, ms: Any) -> tuple[int | None, int | None]:
    minute, ms = whole_or_none(minute, "a minute", NO_MINUTE), whole_or_none(ms, "a second", 65_535)
    return None if minute == NO_MINUTE else minute, None if ms is None or ms > LAST_MS_OF_MINUTE else ms
