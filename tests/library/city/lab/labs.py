"""Labs on small networks, with what real stations say given as scripted input."""

import math

import cotick
from cotick.library.v2x.geography import displaced, offset_m
from tests.library.city import towns

ORIGIN = {"latitude": 48.0, "longitude": 11.0}
STEADY = '<vType id="DEFAULT_VEHTYPE" sigma="0" speedDev="0"/>'
LANE_Y = -1.6  # of the avenue's one lane


def crossing(options="", signals="C"):
    """Two-way streets meet at (200, 200). West to east has the right of way."""
    places = {"C": (200, 200), "W": (0, 200), "E": (400, 200), "N": (200, 400), "S": (200, 0)}
    streets = [
        f'{name} priority="{2 if arm in "WE" else 1}"' for arm in "WENS" for name in (f"{arm}C", f"C{arm}")
    ]
    return towns.network(places, streets, options, signals)


def on_earth(x, y):
    return dict(zip(ORIGIN, displaced(*ORIGIN.values(), x, y), strict=True))


def on_network(value):
    return offset_m(*ORIGIN.values(), value["latitude"], value["longitude"])


def heard(at_s, kind, **fields):
    return {"at": at_s, "to": "heard", "value": {"kind": kind, **fields}}


def reports(start, begin_s, end_s, speed_mps=0.0, heading_deg=90.0, kind="VehicleState", **fields):
    """One a second, of someone who keeps speed and heading."""
    east, north = math.sin(math.radians(heading_deg)), math.cos(math.radians(heading_deg))
    fields = {"station_id": 4242, "speed_mps": speed_mps, "heading_deg": heading_deg, **fields}
    ways_m = {time_s: speed_mps * (time_s - begin_s) for time_s in range(begin_s, end_s)}
    return [
        heard(time_s, kind, **on_earth(start[0] + east * way_m, start[1] + north * way_m), **fields)
        for time_s, way_m in ways_m.items()
    ]


def spats(begin_s, end_s, states, intersection_id=1):
    groups = [{"group_id": group_id, "state": state} for group_id, state in states.items()]
    fields = {"station_id": 7, "intersection_id": intersection_id, "groups": groups}
    return [heard(time_s, "SignalStates", **fields) for time_s in range(begin_s, end_s)]


def run(configuration, until, inputs=(), districts=1, switches=(), **lab):
    inputs = sorted(inputs, key=lambda one: one["at"])
    params = {"lab": {"origin": ORIGIN, **lab}, "districts": districts}
    file = towns.scenario(
        configuration.with_name("town.yaml"), configuration.name, switches, inputs, **params
    )
    return cotick.run(file, until=until)


def events(result, port):
    return [(event["time"], event["value"]) for event in result.trace("event") if event["port"] == port]


def sent(result, kind):
    """Each message for the devices, with its time."""
    return [
        (time, one) for time, values in events(result, "broadcast") for one in values if one["kind"] == kind
    ]


def ways(result):
    """By vehicle number, the time, x, y and speed of each of its CAMs."""
    found = {}
    for time, cam in sent(result, "VehicleState"):
        found.setdefault(cam["station_id"] - 1_000_000, []).append((time, *on_network(cam), cam["speed_mps"]))
    return found


def at(way, time_s):
    """x, y and speed."""
    return [fix for fix in way if fix[0] <= time_s][-1][1:]
