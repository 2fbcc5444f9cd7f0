"""Small SUMO cities, made by SUMO's own programs, and ways to run them."""

import json
import os
import subprocess
import tempfile
from ctypes.util import find_library
from functools import cache
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import pytest

import cotick
from cotick.library.city import sumo_program
from cotick.library.city.plan import plan_of

pytest.importorskip("sumolib", reason="the sumo extra is not installed")
if not os.environ.get("COTICK_REQUIRE_SYSTEM_PACKAGES") and not all(map(find_library, ("GL", "Xrender"))):
    pytest.skip("the libraries that SUMO links to are not installed", allow_module_level=True)

REAL_CITIES = Path(__file__).parents[4] / "shared/traffic"
COLOGNE = REAL_CITIES / "cologne8/cologne8.sumocfg"
BOLOGNA = REAL_CITIES / "bologna_acosta/run.sumocfg"


@cache
def _made(program, options, **files):
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text)
        command = [sumo_program(program), *options.split(), "-o", "made.xml"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return Path(folder, "made.xml").read_text()


def network(places, streets, options="", signals="", kinds=None, rings=()):
    """`streets` are named by their two junctions, and may have attributes after a blank."""
    kinds = dict.fromkeys(signals, "traffic_light") | (kinds or {})
    nodes = "".join(
        f'<node id="{name}" x="{x}" y="{y}" type="{kinds.get(name, "priority")}"/>'
        for name, (x, y) in places.items()
    )
    edges = "".join(f'<edge id="{s[:2]}" from="{s[0]}" to="{s[1]}" {s[2:]}/>' for s in streets)
    for ring in rings:  # the junctions of a roundabout, in order
        edges += f'<roundabout edges="{" ".join(map("".join, pairwise(ring + ring[0])))}"/>'
    options = f"-n nodes -e edges --no-turnarounds {options}"
    return _made("netconvert", options, nodes=f"<nodes>{nodes}</nodes>", edges=f"<edges>{edges}</edges>")


def avenue(signals="D", options=""):
    """One lane from A to E, in stretches of 150 m."""
    places = {name: (150 * index, 0) for index, name in enumerate("ABCDE")}
    return network(places, ["AB", "BC", "CD", "DE"], options, signals)


def generated(options):
    return _made("netgenerate", options)


def converted(file, options):
    return _made("netconvert", f"-s net {options}", net=file.read_text())


def grid(options=""):
    layout = "--grid --grid.number 3 --grid.length 90 --grid.attach-length 90 --no-turnarounds"
    return generated(f"{layout} --tls.guess --tls.guess.threshold 50 --tls.cycle.time 40 {options}")


def crossing_flows(per_hour, end_s, turning=True):
    opposite = {"left": "right", "right": "left", "top": "bottom", "bottom": "top"}
    return "".join(
        f'<flow id="{side}{street}" fromJunction="{side}{street}" end="{end_s}"'
        f' toJunction="{opposite[side]}{(street + turning) % 3}" vehsPerHour="{per_hour}"/>'
        for side in opposite
        for street in range(3)
    )


def program(*phases, signal="D", name="mine", offset=0):
    steps = "".join(f'<phase duration="{duration}" state="{state}"/>' for duration, state in phases)
    return f'<tlLogic id="{signal}" programID="{name}" type="static" offset="{offset}">{steps}</tlLogic>'


def write(folder, net, routes="", additional="", options=""):
    """Returns the configuration."""
    (folder / "town.net.xml").write_text(net)
    (folder / "town.rou.xml").write_text(f"<routes>\n{routes}\n</routes>")
    (folder / "town.add.xml").write_text(f"<additional>\n{additional}\n</additional>")
    (folder / "town.sumocfg").write_text(
        '<configuration><input><net-file value="town.net.xml"/><route-files value="town.rou.xml"/>'
        f'<additional-files value="town.add.xml"/></input>\n{options}</configuration>'
    )
    return folder / "town.sumocfg"


def plan(*arguments, districts=1, **keywords):
    return plan_of(write(*arguments, **keywords), districts, seed=1)


def scenario(file, configuration, switches=(), inputs=(), **params):
    """`switches` are (time, district, mode). The city is untaught unless asked, since SUMO takes its time."""
    sections = {
        "model": "cotick.library.city:City",
        "params": {"configuration": str(configuration), "districts": 1, "self_taught": False, **params},
        "state_period": 10,
        "switches": [{"at": at, "entity": f"d{district}", "mode": mode} for at, district, mode in switches],
        "inputs": list(inputs),
    }
    file.write_text(json.dumps(sections))
    return file


def run(configuration, *, overrides=(), seed=None, rules=None, out=None, **keywords):
    file = scenario(configuration.with_name("town.yaml"), configuration.name, **keywords)
    return cotick.run(file, overrides=overrides, seed=seed, rules=rules, out=out)


def trips(result):
    return {
        event["value"]["id"]: event["value"] for event in result.trace("event") if event["port"] == "trips"
    }


def state_at(result, district, time):
    states = (state for state in result.trace("state") if state["source"] == district)
    return [state["public"] for state in states if state["time"] <= time][-1]


def plain_sumo(configuration, *options):
    """SUMO's own trips, by id."""
    out = configuration.with_name("tripinfo.xml")
    command = [sumo_program("sumo"), "-c", configuration, "--end=-1", "--tripinfo-output", out, *options]
    subprocess.run(command, cwd=configuration.parent, check=True, capture_output=True)
    return {trip.get("id"): trip.attrib for trip in ElementTree.parse(out).findall("tripinfo")}
