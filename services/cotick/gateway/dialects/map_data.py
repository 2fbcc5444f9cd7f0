"""An intersection's geometry, which a MAPEM and a J2735 MAP share."""

from collections.abc import Iterator
from typing import Any, Final

from cotick.gateway.dialects.asn1 import Notation, Tree, ascii_name
from cotick.gateway.dialects.base import FrameError
from cotick.gateway.dialects.spat import read_identity, write_identity
from cotick.gateway.dialects.units import (
    LATITUDE,
    LONGITUDE,
    SAE_ELEVATION,
    SAE_SPEED,
    Scale,
    number,
    present,
    whole,
    whole_or_none,
)
from cotick.library.v2x import Connection, IntersectionMap, Lane, LaneUse, LaneUser, Manoeuvre, RoadFrame
from cotick.library.v2x.geography import is_on_earth

Nodes = tuple[tuple[float, float], ...]

KEPT_MAPS: Final = 256  # encoded maps are cached: each is sent every second, and takes milliseconds to encode

_LANE_WIDTH: Final = Scale("lane width", 100, 1, 32_767, 0)
_LANE_TYPES: Final[dict[LaneUse, tuple[str, str]]] = {
    "vehicle": ("vehicle", "LaneAttributes-Vehicle"),
    "crosswalk": ("crosswalk", "LaneAttributes-Crosswalk"),
    "bike": ("bikeLane", "LaneAttributes-Bike"),
    "sidewalk": ("sidewalk", "LaneAttributes-Sidewalk"),
    "median": ("median", "LaneAttributes-Barrier"),
    "striping": ("striping", "LaneAttributes-Striping"),
    "tracked": ("trackedVehicle", "LaneAttributes-TrackedVehicle"),
    "parking": ("parking", "LaneAttributes-Parking"),
}
_LANE_USES: Final = {name: use for use, (name, _) in _LANE_TYPES.items()}
_MANOEUVRES: Final[dict[Manoeuvre, str]] = {
    "straight": "maneuverStraightAllowed",
    "left": "maneuverLeftAllowed",
    "right": "maneuverRightAllowed",
    "u_turn": "maneuverUTurnAllowed",
    "left_on_red": "maneuverLeftTurnOnRedAllowed",
    "right_on_red": "maneuverRightTurnOnRedAllowed",
    "lane_change": "maneuverLaneChangeAllowed",
    "no_stopping": "maneuverNoStoppingAllowed",
    "yield": "yieldAllwaysRequired",
    "halt_first": "goWithHalt",
    "caution": "caution",
}
_LANE_USERS: Final[dict[LaneUser, str]] = {
    "car": "individualMotorizedVehicleTraffic",
    "bus": "busVehicleTraffic",
    "taxi": "taxiVehicleTraffic",
    "pedestrian": "pedestriansTraffic",
    "cyclist": "cyclistVehicleTraffic",
    "tram": "trackedVehicleTraffic",
}
_STOP_LINE: Final = 1  # of a node's attributes
_MAXIMUM: Final = 5  # of the types of speed limit
_MOST_WIDENING_CM: Final = 511
_REACH_CM: Final = {
    "node-XY1": 511,
    "node-XY2": 1023,
    "node-XY3": 2047,
    "node-XY4": 4095,
    "node-XY5": 8191,
    "node-XY6": 32_767,
}


def read_map(map_data: Tree, station_id: int | None, notation: Notation) -> list[IntersectionMap]:
    if not map_data.get("intersections"):
        raise FrameError("a map without intersections (road segments alone) is not supported")
    return [_read_intersection(tree, station_id, notation) for tree in map_data["intersections"]]


def write_map(value: IntersectionMap, notation: Notation) -> Tree:
    if not 1 <= len(value.lanes) <= 255:
        raise FrameError(f"an intersection must have 1 to 255 lanes, not {len(value.lanes)}")
    plane = _plane(value.latitude, value.longitude)
    reference = {
        "lat": notation.quantity(LATITUDE, value.latitude),
        "long": notation.quantity(LONGITUDE, value.longitude),
        "elevation": None if value.altitude_m is None else SAE_ELEVATION.write(value.altitude_m),
    }
    # A lane's width is sent as a difference from the intersection's, so that must be given.
    width_m = value.lane_width_m or next((lane.width_m for lane in value.lanes if lane.width_m), None)
    intersection = {
        "name": ascii_name(value.name),
        **write_identity(value),
        "refPoint": present(reference),
        "laneWidth": _LANE_WIDTH.write(width_m) or None,
        "speedLimits": _write_speed_limit(value.speed_limit_mps, notation),
        "laneSet": [_write_lane(lane, plane, width_m, notation) for lane in value.lanes],
    }
    return {"msgIssueRevision": intersection["revision"], "intersections": [present(intersection)]}


def _plane(latitude: float | None, longitude: float | None) -> RoadFrame | None:
    """A frame for a road that runs east, so that `along` is east and `left` is north."""
    if latitude is None or longitude is None or not is_on_earth(latitude, longitude):
        return None
    return RoadFrame(latitude, longitude, bearing_deg=90)


def _read_intersection(tree: Tree, station_id: int | None, notation: Notation) -> IntersectionMap:
    reference = tree["refPoint"]
    latitude = notation.read_quantity(LATITUDE, reference["lat"])
    longitude = notation.read_quantity(LONGITUDE, reference["long"])
    plane = _plane(latitude, longitude)
    shapes = [(lane, *notation.read_choice(lane["nodeList"])) for lane in tree["laneSet"]]
    drawn = {
        lane["laneID"]: _read_nodes(shape, plane, notation) for lane, how, shape in shapes if how == "nodes"
    }
    width_m = _LANE_WIDTH.read(tree.get("laneWidth"))
    lanes = tuple(
        _read_lane(lane, drawn[lane["laneID"]], _read_marks(shape, width_m, notation), notation)
        if how == "nodes"
        else _read_lane(lane, _copied(shape, drawn, notation), {}, notation)
        for lane, how, shape in shapes
    )
    return IntersectionMap(
        station_id,
        latitude=latitude,
        longitude=longitude,
        lanes=lanes,
        lane_width_m=width_m,
        speed_limit_mps=_read_speed_limit(tree.get("speedLimits"), notation),
        name=ascii_name(tree.get("name")),
        altitude_m=SAE_ELEVATION.read(reference.get("elevation")),
        **read_identity(tree),
    )


def _read_lane(lane: Tree, nodes: Nodes, marks: dict[str, Any], notation: Notation) -> Lane:
    attributes = lane["laneAttributes"]
    connections = tuple(
        Connection(
            whole(link["connectingLane"]["lane"], "a connecting lane", 255),
            whole_or_none(link.get("signalGroup"), "a signal group", 255),
            _read_manoeuvres(link["connectingLane"].get("maneuver"), notation),
            whole_or_none(link.get("connectionID"), "a connection's id", 255),
        )
        for link in lane.get("connectsTo") or ()
    )
    return Lane(
        whole(lane["laneID"], "a lane's id", 255),
        nodes,
        ingress=notation.read_bit("LaneDirection", "ingressPath", attributes["directionalUse"]),
        egress=notation.read_bit("LaneDirection", "egressPath", attributes["directionalUse"]),
        connections=connections,
        use=_LANE_USES[notation.read_choice(attributes["laneType"])[0]],
        manoeuvres=_read_manoeuvres(lane.get("maneuvers"), notation),
        ingress_approach=whole_or_none(lane.get("ingressApproach"), "an approach", 15) or None,
        egress_approach=whole_or_none(lane.get("egressApproach"), "an approach", 15) or None,
        shared_with=tuple(
            user
            for user, name in _LANE_USERS.items()
            if notation.read_bit("LaneSharing", name, attributes["sharedWith"])
        ),
        name=ascii_name(lane.get("name")),
        **marks,
    )


def _read_manoeuvres(item: Any, notation: Notation) -> tuple[Manoeuvre, ...]:
    return tuple(
        one for one, name in _MANOEUVRES.items() if item and notation.read_bit("AllowedManeuvers", name, item)
    )


def _write_manoeuvres(manoeuvres: tuple[Manoeuvre, ...], notation: Notation) -> Any:
    return (
        notation.bits("AllowedManeuvers", *{_MANOEUVRES[one] for one in manoeuvres}) if manoeuvres else None
    )


def _read_speed_limit(limits: list[Tree] | None, notation: Notation) -> float | None:
    for limit in limits or ():
        if notation.read_code("SpeedLimitType", limit["type"]) == _MAXIMUM:
            return SAE_SPEED.read(limit["speed"])
    return None


def _write_speed_limit(limit_mps: float | None, notation: Notation) -> list[Tree] | None:
    if limit_mps is None:
        return None
    return [{"type": notation.code("SpeedLimitType", _MAXIMUM), "speed": SAE_SPEED.write(limit_mps)}]


def _read_marks(nodes: list[Tree], width_m: float | None, notation: Notation) -> dict[str, Any]:
    """The lane's attributes at its first node. Changes further out are not read."""
    marks = (nodes[0].get("attributes") if nodes else None) or {}
    data = dict(map(notation.read_choice, marks.get("data") or ()))
    widening_m = number(marks.get("dWidth", 0), "dWidth") / 100
    return {
        "stop_line": any(
            notation.read_code("NodeAttributeXY", one) == _STOP_LINE for one in marks.get("localNode") or ()
        ),
        "speed_limit_mps": _read_speed_limit(data.get("speedLimits"), notation),
        "width_m": round(width_m + widening_m, 2) if width_m and widening_m else None,
    }


def _write_marks(lane: Lane, width_m: float | None, notation: Notation) -> Tree:
    limits = _write_speed_limit(lane.speed_limit_mps, notation)
    widening_cm = round((lane.width_m - width_m) * 100) if lane.width_m and width_m else 0
    marks = {
        "localNode": [notation.code("NodeAttributeXY", _STOP_LINE)] if lane.stop_line else None,
        "data": limits and [notation.choice("speedLimits", limits)],
        "dWidth": min(max(widening_cm, -_MOST_WIDENING_CM), _MOST_WIDENING_CM) or None,
    }
    return present(marks)


def _read_nodes(nodes: list[Tree], plane: RoadFrame | None, notation: Notation) -> Nodes:
    """Each node is an offset from the previous one, or an absolute position."""
    east = north = 0.0
    points = []
    for node in nodes:
        how, delta = notation.read_choice(node["delta"])
        if how in _REACH_CM:
            east, north = east + number(delta["x"], "x") / 100, north + number(delta["y"], "y") / 100
        elif how == "node-LatLon":
            latitude = notation.read_quantity(LATITUDE, delta["lat"])
            longitude = notation.read_quantity(LONGITUDE, delta["lon"])
            if plane is None or latitude is None or longitude is None:
                return ()
            east, north, _ = plane.to_road(latitude, longitude)
        else:
            return ()
        points.append((round(east, 2), round(north, 2)))
    return tuple(points)


def _copied(computed: Any, drawn: dict[int, Nodes], notation: Notation) -> Nodes:
    """A computed lane: another lane, shifted sideways. If it is also rotated or scaled, it gets no nodes."""
    if not isinstance(computed, dict) or any(map(computed.get, ("rotateXY", "scaleXaxis", "scaleYaxis"))):
        return ()
    east, north = (
        number(notation.read_choice(computed[axis])[1], axis) / 100 for axis in ("offsetXaxis", "offsetYaxis")
    )
    return tuple(
        (round(x + east, 2), round(y + north, 2)) for x, y in drawn.get(computed["referenceLaneId"], ())
    )


def _write_lane(lane: Lane, plane: RoadFrame | None, width_m: float | None, notation: Notation) -> Tree:
    if not 2 <= len(lane.nodes) <= 63 or len(lane.connections) > 16:
        raise FrameError(
            f"lane {lane.lane_id} has {len(lane.nodes)} nodes and {len(lane.connections)} connections; "
            "it must have 2 to 63, and at most 16"
        )
    directions = [name for name, used in (("ingressPath", lane.ingress), ("egressPath", lane.egress)) if used]
    lane_type, its_attributes = _LANE_TYPES[lane.use]
    nodes = [{"delta": delta} for delta in _deltas(lane, plane, notation)]
    if marks := _write_marks(lane, width_m, notation):
        nodes[0]["attributes"] = marks
    tree = {
        "laneID": whole(lane.lane_id, "lane_id", 255),
        "name": ascii_name(lane.name),
        "ingressApproach": whole_or_none(lane.ingress_approach, "ingress_approach", 15),
        "egressApproach": whole_or_none(lane.egress_approach, "egress_approach", 15),
        "maneuvers": _write_manoeuvres(lane.manoeuvres, notation),
        "laneAttributes": {
            "directionalUse": notation.bits("LaneDirection", *directions),
            "sharedWith": notation.bits("LaneSharing", *{_LANE_USERS[user] for user in lane.shared_with}),
            "laneType": notation.choice(lane_type, notation.bits(its_attributes)),
        },
        "nodeList": notation.choice("nodes", nodes),
        "connectsTo": [_write_connection(connection, notation) for connection in lane.connections] or None,
    }
    return present(tree)


def _write_connection(connection: Connection, notation: Notation) -> Tree:
    lane = {
        "lane": whole(connection.to_lane, "to_lane", 255),
        "maneuver": _write_manoeuvres(connection.manoeuvres, notation),
    }
    tree = {
        "connectingLane": present(lane),
        "signalGroup": whole_or_none(connection.signal_group, "signal_group", 255),
        "connectionID": whole_or_none(connection.connection_id, "connection_id", 255),
    }
    return present(tree)


def _deltas(lane: Lane, plane: RoadFrame | None, notation: Notation) -> Iterator[Any]:
    """The smallest offset type that reaches each node. If none does, the node's absolute position."""
    last_x = last_y = 0
    for east, north in lane.nodes:
        x, y = round(east * 100), round(north * 100)
        step = {"x": x - last_x, "y": y - last_y}
        last_x, last_y = x, y
        needed = max(map(abs, step.values()))
        if size := next((name for name, reach in _REACH_CM.items() if needed <= reach), None):
            yield notation.choice(size, step)
        elif plane:
            latitude, longitude, _ = plane.to_earth(east, north)
            place = {
                "lon": notation.quantity(LONGITUDE, longitude),
                "lat": notation.quantity(LATITUDE, latitude),
            }
            yield notation.choice("node-LatLon", place)
        else:
            raise FrameError(f"lane {lane.lane_id} has a step of over 327 m, so the map needs a position")
