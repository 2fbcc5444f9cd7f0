"""What real SUMO files hold, each feature on a network of its own."""

import gzip
import json
import subprocess
import sys
from collections import Counter

import pytest

from cotick import InputError
from cotick.library.city.plan import plan_of
from cotick.library.city.reading.elements import read_root
from cotick.library.city.reading.vehicle_types import CLASSES, read_type
from tests.library.city import towns
from tests.library.city.towns import avenue, network, plan, program, write

TRIP = '<trip id="t" depart="0" from="AB" to="DE"/>'


def fork(short_way=""):
    """From A to D by C, or the long way by E."""
    places = {"A": (0, 0), "B": (100, 0), "C": (200, 0), "E": (200, 200), "D": (300, 0), "F": (400, 0)}
    return network(places, ["AB", f"BC {short_way}", "CD", "BE", "ED", "DF"])


def routes(read):
    return {one.id: " ".join(edge.id for edge in one.itinerary.edges) for one in read.vehicles}


def test_trips_take_the_quickest_way_that_their_class_may(tmp_path):
    demand = """<vType id="bus" vClass="bus"/><taz id="west" edges="AB"/>
        <trip id="car" depart="0" from="AB" to="DF"/>
        <trip id="bus" type="bus" depart="0" from="AB" to="DF"/>
        <trip id="via" type="bus" depart="0" from="AB" via="BE" to="DF"/>
        <trip id="zones" type="bus" depart="0" fromTaz="west" toJunction="D"/>
        <trip id="stop" type="bus" depart="0" from="AB" to="DF"><stop edge="ED" duration="5"/></trip>"""
    long_way = "AB BE ED DF"
    assert routes(plan(tmp_path, fork('allow="bus"'), demand)) == {
        "car": long_way,
        "via": long_way,
        "stop": long_way,
        "bus": "AB BC CD DF",
        "zones": "AB BC CD",
    }


def test_flows_give_the_vehicles_that_sumo_gives(tmp_path):
    demand = """<route id="r" edges="AB"/>
        <flow id="period" route="r" begin="60" end="160" period="20"/>
        <flow id="number" route="r" begin="105" end="0:03:25" number="4"/>
        <flow id="hourly" from="BC" to="BC" begin="110" vehsPerHour="120" number="3"/>
        <interval begin="200" end="240"><flow id="within" route="r" period="15"/></interval>
        <vehicle id="late" route="r" depart="900"/>"""
    extra = '<vehicle id="extra" depart="101"><route edges="CD"/></vehicle>'
    file = write(tmp_path, avenue(), demand, extra, '<time><begin value="100"/><end value="150"/></time>')
    wished = {
        name: float(t["depart"]) - float(t["departDelay"]) for name, t in towns.plain_sumo(file).items()
    }
    assert {one.id: one.depart_s for one in plan_of(file, 1, 1).vehicles} == wished
    ran = towns.run(file)
    assert ran.properties["arrived"] == len(wished) == 15
    assert towns.trips(ran)["late"]["depart_s"] == 900 and 800 < ran.end_time < 830


@pytest.mark.parametrize("resolution", ["queues", pytest.param("sumo", marks=pytest.mark.soak)])
def test_buses_keep_the_timetable_that_they_keep_in_sumo(resolution, tmp_path):
    def way(until):
        return f'edges="AB BC"><stop edge="BC" endPos="70" until="{until}"/></route>'

    demand = f"""<vType id="DEFAULT_VEHTYPE" vClass="bus"/><route id="line" {way(60)}
        <vehicle id="own" depart="10"><route {way(60)}</vehicle>
        <flow id="named" route="line" begin="100" period="70" number="2"/>
        <flow id="shifted" begin="250" period="70" number="2"><route {way(310)}</flow>"""
    file = write(tmp_path, avenue(), demand)
    wanted = {name: float(trip["arrival"]) for name, trip in towns.plain_sumo(file).items()}
    made = towns.trips(towns.run(file, resolution=resolution))
    assert {name: trip["arrival_s"] for name, trip in made.items()} == pytest.approx(wanted, abs=8)


@pytest.mark.parametrize("rate", ['probability="0.25"', 'period="exp(0.25)"'])
def test_random_flows_have_their_rate_and_follow_the_seed(rate, tmp_path):
    file = write(tmp_path, avenue(), f'<flow id="f" from="AB" to="AB" end="8000" {rate}/>')
    first, second = ([one.depart_s for one in plan_of(file, 1, seed).vehicles] for seed in (1, 2))
    assert first != second and len(first) == pytest.approx(2000, rel=0.08)


def test_a_bus_can_depart_from_its_first_stop(tmp_path):
    bus = '<trip id="bus" depart="0" departPos="stop" to="DE"><stop edge="AB" endPos="90" until="9"/></trip>'
    assert plan(tmp_path, avenue(), bus).vehicles[0].start_m == 90


def test_distributions_are_drawn_by_their_probabilities(tmp_path):
    types = """<vType id="van" length="8" speedFactor="normc(0.8,0.1,0.7,0.9)"/><vType id="car" speedDev="0"/>
        <vTypeDistribution id="mix" vTypes="van car" probabilities="1 3"/>"""
    demand = """<routeDistribution id="ways">
          <route edges="AB BC" probability="9"/><route edges="AB BE" probability="1"/>
        </routeDistribution><flow id="f" type="mix" route="ways" end="2000" period="1"/>"""
    read = plan(tmp_path, fork(), demand, types)
    vans = [one for one in read.vehicles if one.type.id == "van"]
    assert len(vans) == pytest.approx(500, rel=0.15)
    assert Counter(routes(read).values())["AB BE"] == pytest.approx(200, rel=0.2)
    assert (min(factors := [van.speed_factor for van in vans]), max(factors)) == (0.7, 0.9)


def test_the_last_program_loaded_wins(tmp_path):
    programs = program((5, "G"), name="first") + program((30, "r"), (10, "G"), name="second", offset=4)
    running = plan(tmp_path, avenue(), TRIP, programs).programs["D"]
    assert (running.states, running.phase_at(35)) == (("r", "G"), (1, 1))


def test_cars_keep_off_sidewalks_and_give_way_as_without_them(tmp_path):
    def giving_way(options):
        places = {"A": (0, 0), "B": (100, 0), "C": (200, 0), "S": (100, -100)}
        streets = [*(f'{name} priority="2"' for name in ("AB", "BC", "CB", "BA")), "SB", "BS"]
        demand = '<vType id="any" vClass="ignoring"/><trip id="t" type="any" depart="0" from="AB" to="BC"/>'
        read = plan(tmp_path, network(places, streets, options), demand)
        ways = {way.number: way.lane.edge.id + way.onto.id for way in read.roads.movements}
        pairs = {(ways[way.number], ways[minor]) for way in read.roads.movements for minor in way.overrules}
        return pairs, [lane.id for leg in (0, 1) for lane in read.vehicles[0].itinerary.legs[leg].lanes]

    plain, _ = giving_way("")
    assert ("ABBC", "SBBC") in plain and ("SBBC", "ABBC") not in plain
    assert giving_way("--sidewalks.guess --crossings.guess") == (plain, ["AB_1", "BC_1"])


def test_gzip_includes_and_windows_files_give_the_same_run(tmp_path):
    file = write(tmp_path, avenue(), TRIP)
    clean = towns.run(file).digest
    (tmp_path / "data").mkdir()
    (tmp_path / "data/net.xml.gz").write_bytes(gzip.compress(avenue().encode()))
    (tmp_path / "data/inner.xml.gz").write_bytes(gzip.compress(f"<routes>{TRIP}</routes>".encode()))
    outer = '<?xml version="1.0" encoding="ISO-8859-1"?><!-- Köln -->'
    outer += '<routes><include href="inner.xml.gz"/></routes>'
    (tmp_path / "data/my trips.xml").write_bytes(outer.encode("latin-1"))
    options = '<n v="data\\net.xml.gz"/>\r\n<route-files value=" data/my%20trips.xml , town.add.xml"/>'
    file.write_text(f"\ufeff<configuration>\r\n{options}</configuration>", encoding="utf-8", newline="")
    assert towns.run(file).digest == clean
    assert tmp_path / "data/inner.xml.gz" in plan_of(file, 1, 1).files.names


def test_what_is_not_written_is_named_and_what_is_left_out_is_counted(tmp_path):
    demand = """<trip id="early" depart="1" from="AB" to="DE"/>
        <trip id="lost" depart="20" from="DE" to="AB"/>
        <trip id="fine" depart="20" from="AB" to="DE"/>"""
    options = '<begin value="10"/><ignore-route-errors value="true"/><fcd-output value="fcd.xml"/>'
    file = write(
        tmp_path, avenue(), demand, '<inductionLoop id="l" lane="AB_0" pos="9" file="l.xml"/>', options
    )
    notes = "\n".join(plan_of(file, 1, 1).files.notes)
    for named in (
        "own output files",
        "add.xml:2: the output of detectors",
        "rou.xml:3: what has no route is left out",
        "begin time",
    ):
        assert named in notes
    properties = towns.run(file).properties
    assert (properties["arrived"], properties["left_out"]) == (1, 2)


@pytest.mark.parametrize(
    ("demand", "complaint"),
    [
        (
            '<trip id="t" depart="0" from="AB" to="DEE"/>',
            "trip 't': there is no edge 'DEE'; did you mean 'DE'?",
        ),
        ('<trip id="t" depart="0" from="DE" to="AB"/>', "no way from edge 'DE' to 'AB'"),
        (
            '<vehicle id="t" depart="0"><route edges="AB CD"/></vehicle>',
            "cannot turn from edge 'AB' into 'CD'",
        ),
        ('<trip id="t" depart="soon" from="AB" to="DE"/>', "depart must be seconds"),
        ('<trip id="t" depart="nan" from="AB" to="DE"/>', "depart must be seconds"),
        ('<trip id="t" depart="0" departLane="left" from="AB" to="DE"/>', "departLane"),
        ('<trip id="t" depart="0" departLane="3" from="AB" to="DE"/>', "departLane"),
        ('<trip id="t" type="lorry" depart="0" from="AB" to="DE"/>', "there is no type 'lorry'"),
        ('<flow id="f" from="AB" to="DE"/>', "it needs one of number"),
        ('<flow id="f" from="AB" to="DE" end="1e9" period="0.01"/>', "at most 2,000,000 vehicles"),
        ('<trip id="t" depart="1e12" from="AB" to="DE"/>', "over a year after the begin"),
        (program((5, "G"), signal="DD"), "there is no signal 'DD'; did you mean 'D'?"),
        (TRIP + TRIP, "this id is taken"),
        ('<include href="town.rou.xml"/>', "include each other"),
        ("<trip <", "this is not XML"),
        ("<a>" * 30, "nested more than 20 deep"),
    ],
)
def test_a_mistake_is_refused_with_its_line(demand, complaint, tmp_path):
    with pytest.raises(InputError, match=r"town\.rou\.xml:2: ") as refused:
        plan(tmp_path, avenue(), demand)
    assert complaint in str(refused.value)


def test_no_border_runs_through_a_signal_or_a_short_edge(tmp_path):
    read = plan(tmp_path, towns.grid(), towns.crossing_flows(100, 100), districts=4)
    assert all(part.edges and part.neighbours for part in read.parts)
    assert sum(len(part.signals) for part in read.parts) == len(read.programs) == 9

    places = {"A": (0, 0), "B": (100, 0), "C": (120, 0), "D": (220, 0)}
    net = network(places, ["AB", "BC", "CD"])
    assert plan(tmp_path, net, districts=2).owners == [0, 0, 1]
    with pytest.raises(InputError, match="1 to 2 districts, not 3"):
        plan(tmp_path, net, districts=3)


ASK_SUMO = """
import json, sys, libsumo
libsumo.start(["sumo", "-c", sys.argv[1], "--no-warnings"])
types = libsumo.vehicletype
asks = types.getLength, types.getMinGap, types.getMaxSpeed, types.getSpeedDeviation
asks += types.getAccel, types.getDecel
print(json.dumps({name: [ask(name) for ask in asks] for name in sys.argv[2:]}))
"""


def test_the_defaults_of_each_vehicle_class_are_sumos_own(tmp_path):
    types = "".join(f'<vType id="{name}" vClass="{name}"/>' for name in CLASSES)
    asked = [sys.executable, "-c", ASK_SUMO, write(tmp_path, avenue(), additional=types), *CLASSES]
    sumos = json.loads(subprocess.check_output(asked).splitlines()[-1])
    for element in read_root(tmp_path / "town.add.xml").children:
        ours = read_type(element, None)
        sizes = ours.length_m, ours.space_m - ours.length_m, ours.top_speed_mps, ours.speed_factor.deviation
        assert [*sizes, ours.acceleration_mps2, ours.deceleration_mps2] == pytest.approx(
            sumos[ours.id], rel=0.005
        )
