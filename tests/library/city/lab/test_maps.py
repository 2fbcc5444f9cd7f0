"""The MAPs and signal groups of whole cities, against sumolib's reading of their networks."""

import json
import math
from itertools import pairwise

import pytest

from cotick.gateway.dialects.registry import find_dialect
from cotick.library.city import Lab, Origin
from cotick.library.city.lab.listing import Listing
from cotick.library.city.lab.site import Site, ids_of
from cotick.library.city.store import files_of
from cotick.library.v2x import RealController, SignalGroup, SignalStates
from tests.commands import cotick
from tests.library.city import towns
from tests.library.city.lab import labs

sumolib, pyproj = pytest.importorskip("sumolib"), pytest.importorskip("pyproj")

FAR_FROM_ITS_MERIDIAN = "+proj=utm +zone=32 +ellps=WGS84 +datum=WGS84 +units=m +no_defs"
WALKABLE = "--sidewalks.guess --crossings.guess"


@pytest.fixture(
    scope="module",
    params=["grid", towns.COLOGNE, pytest.param(towns.BOLOGNA, marks=pytest.mark.slow)],
    ids=["grid", "cologne", "bologna"],
)
def city(request, tmp_path_factory):
    if (configuration := request.param) == "grid":
        net = towns.grid(f"{WALKABLE} --default.lanenumber 2 --turn-lanes 1 --perturb-x 10 --seed 1")
        net = net.replace('projParameter="!"', f'projParameter="{FAR_FROM_ITS_MERIDIAN}"')
        net = net.replace('netOffset="0.00,0.00"', 'netOffset="-720000,-5400000"')
        configuration = towns.write(tmp_path_factory.mktemp("grid"), net)
    elif not configuration.exists():
        pytest.skip("the city's files are not here")
    files = files_of(configuration)
    net = sumolib.net.readNet(
        str(files.configuration.network), withInternal=True, withPedestrianConnections=True
    )
    return files, Site(files, tuple(ids_of(files)), None), net


def points_of(layout, lane, net):
    """Its nodes and the middles between them, on the network."""
    ellipsoid, points = pyproj.Geod(ellps="WGS84"), []
    for east_m, north_m in lane.nodes:
        way = math.degrees(math.atan2(east_m, north_m)), math.hypot(east_m, north_m)
        points.append(net.convertLonLat2XY(*ellipsoid.fwd(layout.longitude, layout.latitude, *way)[:2]))
    return points + [((x + to_x) / 2, (y + to_y) / 2) for (x, y), (to_x, to_y) in pairwise(points)]


@pytest.mark.parametrize("dialect", ["etsi-uper", pytest.param("j2735", marks=pytest.mark.soak)])
def test_every_map_lies_within_half_a_metre_of_the_network(city, dialect):
    _, site, net = city
    codec, lanes = find_dialect(dialect)(), [lane for edge in net.getEdges() for lane in edge.getLanes()]
    assert len(site.intersections) == len(net.getTrafficLights())
    for intersection in site.intersections.values():
        [layout] = codec.device_decode(*codec.encode(intersection.map, 1.8e9), 1.8e9)
        near = [
            lane.getShape() for lane in lanes if math.dist(lane.getShape()[-1], intersection.centre) < 700
        ]
        for lane in layout.lanes:
            points, own = points_of(layout, lane, net), net.getLane(lane.name)
            assert math.dist(points[0], own.getShape()[-1 if lane.stop_line else 0]) < 0.5
            assert (lane.width_m or layout.lane_width_m) == pytest.approx(own.getWidth(), abs=0.01)
            for point in points:
                distances_m = (
                    sumolib.geomhelper.distancePointToPolygon(point, one) for one in (own.getShape(), *near)
                )
                assert any(distance_m < 0.5 for distance_m in distances_m), (layout.name, lane.name)


def test_a_map_has_each_connection_with_the_group_of_its_link(city):
    _, site, net = city
    for one in site.intersections.values():
        names = {lane.lane_id: lane.name for lane in one.map.lanes}
        mapped = {
            (lane.name if lane.stop_line else "", names[to.to_lane], to.signal_group)
            for lane in one.map.lanes
            for to in lane.connections
        }
        assert mapped == {
            ("" if start.getID()[0] == ":" else start.getID(), end.getID(), one.groups.group_of(link))
            for start, end, link in net.getTLS(one.signal).getConnections()
        }


def test_a_controller_that_runs_the_own_program_has_no_conflict_and_the_same_effect(city):
    files, site, _ = city
    for one in site.intersections.values():
        groups, states = one.groups, files.programs[one.signal].states
        controller = RealController(1, tuple(groups.members), *groups.rules(states))
        for state, shown in zip(states, groups.shown(states), strict=True):
            controller.hear(SignalStates(1, 1, tuple(SignalGroup(*pair) for pair in shown.items())), 0)
            letters = groups.letters(controller.states)
            assert all(letters[link].lower() == state[link].lower() for link in groups.links)


def test_cross_traffic_conflicts_and_a_turn_gives_way(tmp_path):
    files = files_of(towns.write(tmp_path, labs.crossing(f"{WALKABLE} --tls.layout incoming")))
    [one] = Site(files, ("C",), Origin(48, 11)).intersections.values()
    lanes = {lane.name: lane for lane in one.map.lanes if lane.ingress}
    assert [lanes[f"{arm}C_1"].ingress_approach for arm in "NESW"] == [1, 2, 3, 4]
    assert [lane.use for lane in lanes.values()].count("crosswalk") == 4

    def rule(*ways):
        pair = tuple(
            sorted(
                to.signal_group
                for arm, turn in ways
                for to in lanes[f"{arm}C_1"].connections
                if turn in to.manoeuvres
            )
        )
        return [pair in pairs for pairs in one.groups.rules(files.programs["C"].states)]

    assert (
        rule(("N", "straight"), ("E", "straight")) == rule(("N", "left"), ("E", "straight")) == [True, False]
    )
    assert rule(("N", "left"), ("S", "straight")) == [False, True]


def test_the_listed_positions_are_on_their_lanes_and_head_along_them(tmp_path):
    places = {"A": (0, 0), "B": (120, 160), "C": (120, 400), "D": (170, 160)}
    town = towns.write(tmp_path, towns.network(places, ["AB", "DB", "BC"], signals="B"))
    files, origin = files_of(town), Origin(**labs.ORIGIN)
    rows = [line.split() for line in Listing(files, Lab(origin=origin)).details("B")[-4:]]
    assert {row[1] for row in rows} == {"AB_0", "DB_0"}
    for _, name, before_m, _, latitude, longitude, heading_deg in rows:
        lane = files.roads.lane_by_id[name]
        (x, y), (end_x, end_y) = lane.shape
        assert int(before_m) in (0, round(min(lane.length_m, 100)))
        share = int(before_m) / lane.length_m
        point = labs.on_network({"latitude": float(latitude), "longitude": float(longitude)})
        assert point == pytest.approx((end_x + (x - end_x) * share, end_y + (y - end_y) * share), abs=0.5)
        assert float(heading_deg) == pytest.approx(36.9 if name == "AB_0" else 270, abs=0.5)
    assert "origin" in Listing(files, Lab()).details("B")[-1]


@pytest.mark.soak
def test_the_command_lists_junctions_and_writes_a_map(tmp_path):
    town = towns.write(tmp_path, labs.crossing())
    assert cotick("junctions", town).stdout.splitlines()[1].split() == ["C", "1", "8", "8", "-", "-"]
    lab = {"origin": labs.ORIGIN, "junctions": [{"id": "C", "intersection_id": 77}]}
    command = (
        "junctions",
        towns.scenario(tmp_path / "lab.yaml", town, lab=lab),
        "C",
        "--map",
        tmp_path / "c.uper",
    )
    cotick(*command)
    layout = json.loads(cotick("device", "decode", "--dialect", "etsi-uper", tmp_path / "c.uper").stdout)
    assert layout["intersection_id"] == 77 and labs.on_network(layout) == pytest.approx((200, 200), abs=0.05)
    assert "--force" in cotick(*command, status=2).stderr
