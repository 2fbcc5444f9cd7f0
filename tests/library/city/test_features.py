"""What SUMO's files can ask for, in each resolution, against SUMO alone. Nobody dawdles."""

from statistics import fmean

import pytest

from cotick.library.city.plan import plan_of
from tests.library.city import towns
from tests.library.city.towns import network, program, run, trips, write

STEADY = '<vType id="DEFAULT_VEHTYPE" sigma="0" speedDev="0"/>'
WALKER = '<vType id="DEFAULT_PEDTYPE" vClass="pedestrian" speedDev="0"/>'
STRIDING = '<pedestrian.striping.dawdling value="0"/>'
WAY = '<route id="r" edges="AB BC CD DE"/>'
SHORT_WAY = '<route id="r" edges="AB BC CD DF"/><route id="long" edges="AB BE ED DF"/>'


def road(options="", signals="", streets=""):
    places = {name: (400 * index, 0) for index, name in enumerate("ABCDE")}
    return network(places, [f"{name} {streets}" for name in ("AB", "BC", "CD", "DE")], options, signals)


def fork(options=""):
    places = {"A": (0, 0), "B": (300, 0), "C": (600, 0), "E": (600, 500), "D": (900, 0), "F": (1200, 0)}
    return network(places, ["AB", "BC", "CD", "BE", "ED", "DF"], options)


def truck_limit():
    limit = '<type id="m"><restriction vClass="truck" speed="7"/></type>'
    return road().replace('<edge id="BC"', '<edge type="m" id="BC"').replace("<edge ", f"{limit}<edge ", 1)


def railway():
    places = {name: (500 * index, 0) for index, name in enumerate("ABCDE")}
    streets = [f'{name} allow="rail"' for name in ("AB", "BC", "CD", "DE")]
    places |= {name: (500 * index, 900) for index, name in enumerate("PQR")}
    return network(places, [*streets, "PQ", "QR"], kinds={"B": "rail_signal", "D": "rail_signal"})


def two_way_road():
    """One may overtake as far as D."""
    places = {name: (400 * index, 0) for index, name in enumerate("ABCDE")}
    return network(places, ["AB", "BC", "CD", "DE", "BA", "CB", "DC"], "--opposites.guess")


def flow(inside="", attributes='number="4" period="30"'):
    return f'<flow id="f" route="r" begin="0" departSpeed="max" {attributes}>{inside}</flow>'


def rerouter(inside, edges="AB", span='begin="25" end="70"'):
    return f'<rerouter id="x" edges="{edges}"><interval {span}>{inside}</interval></rerouter>'


# Each is a network, routes, an additional file and options.
FEATURES = {
    "step-length": (road, WAY + flow("", 'number="4" period="7.3"'), STEADY, '<step-length value="0.25"/>'),
    "scale": (
        road,
        WAY + flow() + '<vehicle id="v" route="r" depart="200"/>',
        STEADY,
        '<scale value="2.5"/>',
    ),
    "type's scale": (road, WAY + flow(), STEADY.replace("/>", ' scale="2"/>')),
    "limit by class": (truck_limit, WAY + flow(), STEADY.replace("/>", ' vClass="truck"/>')),
    "type by reference": (
        road,
        '<vType id="slow" sigma="0" speedDev="0" maxSpeed="5"/><vType id="t" refId="slow"/>'
        + (WAY + flow("", 'type="t" number="2" period="30"')),
    ),
    "desired speed": (road, WAY + flow(), STEADY.replace("/>", ' vClass="bicycle" desiredMaxSpeed="9"/>')),
    "no deviation": (
        road,
        WAY + flow(),
        '<vType id="DEFAULT_VEHTYPE" sigma="0"/>',
        '<default.speeddev value="0"/>',
    ),
    "speed sign": (
        road,
        WAY + flow(),
        STEADY + '<variableSpeedSign id="s" lanes="BC_0 DE_0"><step time="40" speed="4"/><step time="200"/>'
        "</variableSpeedSign>",
    ),
    "closure": (fork, SHORT_WAY + flow(), STEADY + rerouter('<closingReroute id="CD"/>')),
    "barrier": (
        road,
        WAY + flow(),
        STEADY + rerouter('<closingReroute id="DE" disallow="all"/>', "BC", 'begin="50" end="250"'),
        '<ignore-route-errors value="true"/>',
    ),
    "closed lane": (
        fork,
        SHORT_WAY + flow(),
        STEADY + rerouter('<closingLaneReroute id="CD_0"/>', span='begin="0" end="900"'),
        '<ignore-route-errors value="true"/>',
    ),
    "new destination": (fork, SHORT_WAY + flow(), STEADY + rerouter('<destProbReroute id="BE"/>')),
    "new route": (fork, flow(), STEADY + SHORT_WAY + rerouter('<routeProbReroute id="long"/>')),
    "parking": (
        road,
        WAY + flow('<stop parkingArea="p" duration="100"/>', 'number="5" period="10"'),
        STEADY + '<parkingArea id="p" lane="CD_0" startPos="180" endPos="200" roadsideCapacity="2"/>',
    ),
    "short bus stop": (
        road,
        WAY + flow('<stop busStop="s" duration="40"/>', 'number="4" period="10"'),
        STEADY + '<busStop id="s" lane="BC_0" startPos="192" endPos="200"/>',
    ),
    "waypoint": (road, WAY + flow('<stop edge="CD" startPos="100" endPos="300" speed="3"/>'), STEADY),
    "jump": (
        road,
        '<trip id="v" depart="0" from="AB" to="DE"><stop edge="AB" duration="5" jump="200"/>'
        '<stop edge="DE" endPos="200" duration="5"/></trip>',
        STEADY,
    ),
    "laps": (
        lambda: network(
            {"A": (0, 0), "B": (300, 0), "C": (300, 300), "D": (0, 300)}, ["AB", "BC", "CD", "DA"]
        ),
        '<route id="r" edges="AB BC CD DA" repeat="2"><stop edge="BC" endPos="90" duration="30"/></route>'
        + flow("", 'number="1" period="1"'),
        STEADY,
    ),
    "signals off": (
        lambda: road(signals="C"),
        WAY + flow(),
        STEADY + program((200, "r"), (9, "G"), signal="C"),
        '<tls.all-off value="true"/>',
    ),
}
SOAK = pytest.mark.soak
# These need SUMO in any case.
KEPT_IN_SUMO = {
    "railway": (
        railway,
        '<vType id="t" vClass="rail" speedDev="0" accel="1"/>'
        + (WAY + flow("", 'type="t" number="3" period="30"'))
        + '<trip id="car" depart="0" from="PQ" to="QR"/>',
        STEADY,
    ),
    "taxi that is left idle": (
        road,
        '<vType id="t" vClass="taxi"><param key="has.taxi.device" value="true"/></vType>'
        '<vehicle id="taxi" type="t" depart="0"><route edges="AB"/></vehicle>' + WAY + flow(),
        STEADY,
    ),
    "overtaking": (
        two_way_road,
        WAY + '<vType id="slow" maxSpeed="4" sigma="0" speedDev="0"/>'
        '<vehicle id="tractor" type="slow" route="r" depart="0"/>'
        + flow()
        + '<trip id="oncoming" depart="1" from="DC" to="BA"/>',
        STEADY,
    ),
    "passenger": (
        lambda: road("--sidewalks.guess"),
        '<vehicle id="bus" line="7" depart="0"><route edges="AB BC CD"/>'
        '<stop edge="BC" endPos="50" triggered="person"/>'
        '</vehicle><person id="p" depart="90"><walk from="AB" to="BC" arrivalPos="48"/>'
        '<ride to="CD" lines="7"/></person>',
        STEADY + WALKER,
        STRIDING,
    ),
    "calibrator": (
        road,
        "",
        STEADY
        + WAY
        + '<calibrator id="c" edge="AB" pos="9" output="c.xml"><flow begin="0" end="60" route="r"'
        ' vehsPerHour="300" speed="9"/></calibrator><vehicle id="v" route="r" depart="70"/>',
    ),
}


def compare(case, folder, within, **params):
    file = write(folder, case[0](), *case[1:])
    result = run(file, districts=2, **params)
    assert {path.name for path in folder.iterdir() if not path.name.startswith("town.")} == set()
    wanted, made = towns.plain_sumo(file), trips(result)
    assert made.keys() == wanted.keys()
    for ours, sumos in (("duration_s", "duration"), ("route_length_m", "routeLength")):
        mean = fmean(float(trip[sumos]) for trip in wanted.values())
        assert fmean(trip[ours] for trip in made.values()) == pytest.approx(mean, rel=within), ours
    return result


@pytest.mark.parametrize("feature", FEATURES)
def test_the_queues_honour_it_even_untaught(feature, tmp_path):
    compare(FEATURES[feature], tmp_path, 0.08)


@pytest.mark.parametrize("feature", [pytest.param(name, marks=SOAK) for name in FEATURES])
def test_districts_in_sumo_honour_it(feature, tmp_path):
    compare(FEATURES[feature], tmp_path, 0.02, resolution="sumo")


@pytest.mark.parametrize(
    "feature", [pytest.param(name, marks=() if name == "parking" else SOAK) for name in FEATURES]
)
def test_it_outlives_switches(feature, tmp_path):
    switches = [(at, 1, ("sumo", "queues")[turn % 2]) for turn, at in enumerate(range(35, 300, 35))]
    assert compare(FEATURES[feature], tmp_path, 0.08, switches=switches).properties["collisions"] == 0


@pytest.mark.parametrize(
    "feature", [pytest.param(name, marks=() if name == "railway" else SOAK) for name in KEPT_IN_SUMO]
)
def test_what_the_queues_cannot_model_stays_in_sumo(feature, tmp_path):
    result = compare(KEPT_IN_SUMO[feature], tmp_path, 0.02, switches=[(20, 0, "queues")])
    modes = sorted(state["mode"][0] for state in result.state.values())
    assert modes == (["queues", "sumo"] if feature in ("railway", "overtaking") else ["sumo"])


@pytest.mark.parametrize(
    ("routes", "options", "cause"),
    [
        ("<newFeature/>", "", "rou.xml:2: <newFeature>"),
        ('<trip id="t" depart="0" fromXY="0,0" to="DE"/>', "", "the attribute fromXY of <trip>"),
        ('<trip id="t" depart="triggered" from="AB" to="DE"/>', "", "a departure that is 'triggered'"),
        ('<vType id="t"><param key="has.glosa.device" value="true"/></vType>', "", "has.glosa.device"),
        (rerouter('<parkingAreaReroute id="p"/>'), "", "<parkingAreaReroute>"),
        ("", '<lateral-resolution value="0.8"/>', "the option lateral-resolution"),
        ("", '<lanechange.duration value="3"/>', "the option lanechange.duration"),
        ("", '<max-depart-delay value="5"/>', "the option max-depart-delay"),
    ],
)
def test_what_is_not_on_the_list_keeps_the_whole_city_in_sumo(routes, options, cause, tmp_path):
    plan = plan_of(write(tmp_path, road(), routes, options=options), 3, 1)
    assert [part.stays_in_sumo for part in plan.parts] == [True]
    assert f"{cause} keeps the whole city in SUMO" in plan.files.notes[0]


def test_demand_after_the_end_time_is_named(tmp_path):
    def notes(end_s):
        options = f'<begin value="10"/><end value="{end_s}"/>'
        demand = '<trip id="t" depart="500" from="AB" to="DE"/>'
        return plan_of(write(tmp_path, road(), demand, options=options), 1, 1).files.notes

    assert "--until 390 stops where SUMO does" in notes(400)[0] and not notes(6000)


@pytest.mark.parametrize("resolution", ["queues", pytest.param("sumo", marks=SOAK)])
def test_trips_go_round_a_jam_that_is_there_when_they_depart(resolution, tmp_path):
    demand = """<trip id="breakdown" depart="0" from="CD" to="DF">
        <stop edge="CD" endPos="200" duration="280"/></trip>
        <flow id="f" from="AB" to="DF" begin="1" end="300" period="6"/>"""
    file = write(tmp_path, fork(), demand, STEADY)
    wanted = [float(trip["routeLength"]) > 1500 for trip in towns.plain_sumo(file).values()]
    made = trips(run(file, districts=3, resolution=resolution))
    assert not made["f.0"]["was_rerouted"] and made["f.49"]["was_rerouted"]
    assert sum(trip["was_rerouted"] for trip in made.values()) == pytest.approx(sum(wanted), abs=8)


@SOAK
def test_pedestrians_hold_up_the_cars_in_both_resolutions(tmp_path):
    places = {"A": (0, 0), "B": (200, 0), "C": (400, 0), "D": (600, 0), "N": (400, 60), "S": (400, -60)}
    net = network(
        places, ["AB", "BC", "CD", "NC", "CS", "CN", "SC"], "--sidewalks.guess --crossings.guess", "C"
    )
    cars = '<flow id="f" from="AB" to="CS" end="900" period="12"/>'
    walkers = """<personFlow id="p" end="900" period="4">
        <walk from="BC" to="CD" departPos="180" arrivalPos="9"/></personFlow>"""
    unhindered = fmean(
        float(trip["duration"]) for trip in towns.plain_sumo(write(tmp_path, net, cars, STEADY)).values()
    )
    file = write(tmp_path, net, cars + walkers, STEADY + WALKER, STRIDING)
    wanted = fmean(float(trip["duration"]) for trip in towns.plain_sumo(file).values())
    assert wanted > 1.1 * unhindered
    for resolution in ("sumo", None):
        result = run(file, districts=2, resolution=resolution, self_taught=True)
        assert result.properties["mean_duration_s"] == pytest.approx(wanted, rel=0.1), resolution


@SOAK
@pytest.mark.parametrize("options", ["", '<max-depart-delay value="900"/>'], ids=["districts", "one SUMO"])
def test_sumo_writes_to_no_folder_of_the_users(options, tmp_path, monkeypatch):
    def output(key, name):
        return f'<param key="{key}" value="{name}"/>'

    (working := tmp_path / "working").mkdir()
    monkeypatch.chdir(working)
    net = road("--tls.default-type actuated", "BC")
    net = net.replace("</tlLogic>", output("file", "beside.xml") + "</tlLogic>", 1)
    conflicts = output("has.ssm.device", "true") + output("device.ssm.file", tmp_path / "conflicts.xml")
    signal = f"""<tlLogic id="C" programID="mine" type="actuated">{output("file", tmp_path / "loops.xml")}
        <phase duration="9" minDur="5" maxDur="40" state="G"/><phase duration="9" state="r"/></tlLogic>"""
    calibrator = '<calibrator id="c" edge="AB" pos="9" output="c.xml"/>' * bool(options)
    demand = f'<vType id="DEFAULT_VEHTYPE">{conflicts}</vType>{WAY}{flow()}'
    result = run(write(tmp_path, net, demand, signal + calibrator, options), resolution="sumo")
    assert result.properties["arrived"] == 4
    assert [path for path in tmp_path.rglob("*") if not path.name.startswith("town.")] == [working]
