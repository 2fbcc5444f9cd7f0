"""Seeded values that sit on every dialect's grid, so that a round trip must be exact."""

from dataclasses import replace
from typing import get_args

from cotick.library.v2x import (
    Connection,
    Hazard,
    IntersectionMap,
    Lane,
    LaneUse,
    LaneUser,
    Light,
    Manoeuvre,
    Participant,
    Participants,
    ParticipantType,
    Passage,
    PathPoint,
    PersonState,
    Phase,
    PriorityAnswer,
    PriorityRequest,
    RoadSigns,
    Sign,
    SignalGroup,
    SignalState,
    SignalStates,
    SignCategory,
    StationType,
    VehicleState,
)

UTC = 1_790_000_000.5  # 2026-09-21T14:13:20.5Z


def maybe(rng, value):
    return None if rng.random() < 0.2 else value


def tenths(rng, lowest, highest):
    return maybe(rng, rng.randint(lowest * 10, highest * 10) / 10)


def position(rng):
    return {
        "latitude": rng.randint(-800_000_000, 800_000_000) / 1e7,
        "longitude": rng.randint(-1_799_999_999, 1_800_000_000) / 1e7,
    }


def motion(rng):
    return {"speed_mps": tenths(rng, 0, 70), "heading_deg": tenths(rng, 0, 359)}


def vehicle(rng):
    return VehicleState(
        rng.randrange(2**31),
        acceleration_mps2=tenths(rng, -16, 16),
        length_m=tenths(rng, 1, 25),
        width_m=tenths(rng, 1, 6),
        altitude_m=tenths(rng, -400, 6000),
        station_type=maybe(rng, rng.choice(get_args(StationType))),
        yaw_rate_dps=tenths(rng, -90, 90),
        **(maybe(rng, position(rng)) or {}),
        **motion(rng),
    )


def some(rng, names):
    return tuple(name for name in names if rng.random() < 0.3)


def line(rng, latitude, longitude, points):
    """Southwards."""
    north, east = round(latitude * 1e7), round(longitude * 1e7)
    steps = [(north := north - rng.randint(500, 5000), east + rng.randint(-99, 99)) for _ in range(points)]
    return tuple((north / 1e7, east / 1e7) for north, east in steps)


def detailed_vehicle(rng):
    """It heads north, and has the role, lights and path of a low-frequency container."""
    place = position(rng)
    role = rng.choice(("default", "public_transport", "special_transport", "dangerous_goods", "road_work"))
    role = rng.choice((role, role, "rescue", "emergency", "safety_car", "military"))
    has_siren = role not in ("default", "public_transport", "dangerous_goods", "military")
    places = line(rng, *place.values(), rng.choice((0, 1, 5, 23)))
    path = tuple(PathPoint(*point, (17 + 125 * number) / 100) for number, point in enumerate(places))
    lights = some(rng, get_args(Light)[: None if has_siren else -2])
    return replace(vehicle(rng), **place, heading_deg=0.0, role=role, lights=lights, path=path)


def person(rng):
    return PersonState(
        rng.randrange(2**31),
        acceleration_mps2=tenths(rng, -3, 3),
        altitude_m=tenths(rng, -400, 6000),
        station_type=rng.choice(("pedestrian", "cyclist")),
        **position(rng),
        **motion(rng),
    )


def request(rng):
    way_in = {rng.choice(("lane", "approach", "connection_id")): rng.randrange(16)}
    way_out = maybe(rng, {rng.choice(("to_lane", "to_approach")): rng.randrange(16)}) or {}
    return PriorityRequest(
        rng.randrange(2**31),
        rng.randrange(2**16),
        Passage(**way_in, **way_out),
        rng.randrange(256),
        rng.choice(("request", "update", "cancel")),
        eta_s=tenths(rng, -20, 300),
        duration_s=tenths(rng, 0, 60),
        role=maybe(rng, rng.choice(("default", "public_transport", "emergency", "ambulance", "fire"))),
        route=maybe(rng, "Line 7"),
        ahead_of_schedule_s=maybe(rng, 10.0 * rng.randint(-100, 100)),
        sequence=rng.randrange(128),
        region=maybe(rng, rng.randrange(2**16)),
        **(maybe(rng, position(rng) | motion(rng)) or {}),
    )


def status(rng):
    return request(rng).answered(rng.randrange(2**31), maybe(rng, rng.choice(get_args(PriorityAnswer))))


def road_signs(rng):
    place = position(rng)
    zones = [line(rng, *place.values(), rng.randint(1, 6)) for _ in range(3)]
    signs = tuple(
        Sign(
            rng.choice(get_args(SignCategory)),
            rng.randint(100, 999),
            maybe(rng, round(rng.randrange(10, 130, 10) / 3.6, 3)),
            maybe(rng, "Road works\nfor 2 km"),
            some(rng, zones),
            some(rng, zones),
            some(rng, range(1, 4)),
        )
        for _ in range(rng.randint(1, 3))
    )
    identity = rng.randint(1, 32_767), rng.randrange(2**14), rng.randrange(2**10)
    return RoadSigns(rng.randrange(2**31), *place.values(), signs, *identity, valid_s=tenths(rng, 1, 900))


def hazard(rng):
    return Hazard(
        rng.randrange(2**31),
        cause=rng.choice((1, 3, 10, 94, 99)),
        sub_cause=rng.randrange(4),
        event_id=rng.randrange(256),
        origin_id=rng.randrange(2**32),
        valid_s=rng.choice((0.0, 2.0, 600.0, 86_400.0)),
        altitude_m=tenths(rng, -400, 6000),
        station_type=maybe(rng, rng.choice(get_args(StationType))),
        **position(rng),
        **motion(rng),
    )


def phase(rng):
    return maybe(rng, rng.choice(get_args(SignalState))), *(tenths(rng, 0, 3200) for _ in range(3))


def signals(rng):
    groups = tuple(
        SignalGroup(group_id, *phase(rng), tuple(Phase(*phase(rng)) for _ in range(rng.randrange(3))))
        for group_id in rng.sample(range(256), rng.randint(1, 4))
    )
    region = maybe(rng, rng.randrange(2**16))
    return SignalStates(rng.randrange(2**31), rng.randrange(2**16), groups, region, rng.randrange(128))


def lane(rng, lane_id):
    reach_cm = rng.choice((250, 1000, 4000, 16_000))
    nodes = tuple(
        (rng.randint(-reach_cm, reach_cm) / 100, rng.randint(-reach_cm, reach_cm) / 100)
        for _ in range(rng.randint(2, 4))
    )
    manoeuvres = get_args(Manoeuvre)
    links = tuple(
        Connection(
            rng.randrange(256), maybe(rng, rng.randrange(256)), some(rng, manoeuvres), maybe(rng, number)
        )
        for number in range(rng.randrange(3))
    )
    return Lane(
        lane_id,
        nodes,
        *(rng.random() < 0.5, rng.random() < 0.5, links, rng.choice(get_args(LaneUse))),
        manoeuvres=some(rng, manoeuvres),
        ingress_approach=maybe(rng, rng.randint(1, 15)),
        egress_approach=maybe(rng, rng.randint(1, 15)),
        stop_line=rng.random() < 0.5,
        speed_limit_mps=tenths(rng, 1, 40),
        width_m=maybe(rng, rng.choice((1.25, 5.55))),
        shared_with=some(rng, get_args(LaneUser)),
        name=maybe(rng, f"-23283#{lane_id}"),
    )


def intersection(rng):
    return IntersectionMap(
        rng.randrange(2**31),
        rng.randrange(2**16),
        lanes=tuple(lane(rng, lane_id) for lane_id in rng.sample(range(256), rng.randint(1, 3))),
        lane_width_m=rng.randint(20, 50) / 10,
        speed_limit_mps=tenths(rng, 1, 40),
        name=maybe(rng, "Market Square"),
        altitude_m=tenths(rng, -400, 6000),
        region=maybe(rng, rng.randrange(2**16)),
        revision=rng.randrange(128),
        **position(rng),
    )


def participants(rng):
    seen = tuple(
        Participant(
            rng.randrange(2**16),
            length_m=tenths(rng, 1, 25),
            width_m=tenths(rng, 1, 6),
            height_m=tenths(rng, 1, 5),
            participant_type=maybe(rng, rng.choice(get_args(ParticipantType))),
            **position(rng),
            **motion(rng),
        )
        for _ in range(rng.randrange(4))
    )
    return Participants(None, seen, **position(rng))


def perceived(rng):
    """Participants within sight of their station."""
    place, value = position(rng), participants(rng)
    places = line(rng, *place.values(), len(value.participants))
    seen = (
        replace(one, latitude=at[0], longitude=at[1])
        for one, at in zip(value.participants, places, strict=True)
    )
    seen = tuple(one for one in seen if one.participant_type != "roadside_unit")
    return Participants(rng.randrange(2**31), seen, **place)


MAKERS = (
    *(vehicle, detailed_vehicle, person, hazard, signals, intersection),
    *(participants, request, status, road_signs),
)
