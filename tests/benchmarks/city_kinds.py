"""The accuracy of a city on many kinds of network, against SUMO alone.

    python -m tests.benchmarks.city_kinds [NAME...] [--seeds 3] [--minutes 15] [--resolution sumo]

Each town is generated, or has a real network that comes with SUMO. Both sides are means over the seeds.
"Spread" is the standard deviation of SUMO's own mean trip from seed to seed; an error below it says little.
A town that ran in one SUMO is off only by chance, which is large where some seeds gridlock.
"""

import argparse
import math
import os
import random
import tempfile
from pathlib import Path
from statistics import fmean, stdev
from typing import NamedTuple

import sumolib

import cotick
from cotick.library.city import sumo_program
from tests.benchmarks.city import alone
from tests.library.city import towns

TYPES = '<vType id="car"/><vType id="truck" vClass="truck"/><vType id="bus" vClass="bus"/>'


class Town(NamedTuple):
    network: object  # gives the file's text
    per_hour: int
    fringe: bool = False  # all trips are between the network's ends, and not between any two edges
    trucks: float = 0.0
    bus_lines: int = 0
    routed: bool = True  # else SUMO routes each trip at its departure


def generated(options):
    return lambda: towns.generated(f"--no-turnarounds --seed 7 {options}")


def real(name):
    """One of SUMO's game, where the player switches the signals. So they get new programs."""
    return lambda: towns.converted(sumo_program("sumo").parents[1] / "tools/game" / name, "--tls.rebuild")


def roundabouts():
    """Three in a row, each with a side road to the north and to the south."""
    places, streets, rings = {"W": (-250, 0), "X": (850, 0)}, [], ("abcd", "efgh", "ijkl")
    for index, (ring, ends) in enumerate(zip(rings, ("AB", "CD", "EF"), strict=True)):
        for quarter, name in enumerate(ring):  # anticlockwise from the east
            angle = quarter * math.pi / 2
            places[name] = round(300 * index + 22 * math.cos(angle)), round(22 * math.sin(angle))
            streets.append(f'{name}{ring[(quarter + 1) % 4]} speed="8"')
        places |= {ends[0]: (300 * index, 200), ends[1]: (300 * index, -200)}
    two_way = "Wc", "ag", "ek", "iX", "bA", "dB", "fC", "hD", "jE", "lF"
    return towns.network(places, [*streets, *two_way, *(street[::-1] for street in two_way)], rings=rings)


def motorway():
    """Two lanes, with two exits and two ramps that have acceleration lanes."""
    places = {name: (500 * index, 0) for index, name in enumerate("ABCDEF")}
    places |= {"p": (750, -80), "q": (760, -80), "r": (1750, -80), "s": (1760, -80)}
    main = [f'{pair} numLanes="2" speed="33" priority="3"' for pair in ("AB", "BC", "CD", "DE", "EF")]
    ramps = [f'{pair} speed="20"' for pair in ("Bp", "qC", "Dr", "sE")]
    return towns.network(places, main + ramps, "--ramps.guess")


GRID = "--grid --grid.x-number 5 --grid.y-number 4 --grid.x-length 130 --grid.y-length 100"
RANDOM = "--rand --rand.iterations 40 --rand.min-distance 80 --rand.max-distance 200"
SPIDER = "--spider --spider.arm-number 6 --spider.circle-number 3 --spider.space-radius 120"
SIGNALS = "--default.junctions.type traffic_light"
TOWNS = {
    "priority-light": Town(generated(GRID), 1500),
    "priority-heavy": Town(generated(GRID), 3600),
    "right-before-left": Town(generated(f"{GRID} --default.junctions.type right_before_left"), 2000),
    "all-way-stop": Town(generated(f"{RANDOM} --default.junctions.type allway_stop"), 1800),
    "random-trips": Town(generated(f"{RANDOM} --tls.guess"), 2400, routed=False),
    "spider-actuated": Town(generated(f"{SPIDER} {SIGNALS} --tls.default-type actuated"), 2600),
    "signals-heavy": Town(generated(f"{GRID} {SIGNALS} --tls.cycle.time 60"), 3000),
    "three-lanes": Town(generated(f"{GRID} {SIGNALS} -L 3 --grid.attach-length 150"), 5000, fringe=True),
    "turn-lanes-buses": Town(generated(f"{GRID} {SIGNALS} --turn-lanes 1"), 1800, bus_lines=4),
    "roundabouts": Town(roundabouts, 1500, fringe=True, trucks=0.05),
    "motorway": Town(motorway, 4200, fringe=True, trucks=0.15),
    "braunschweig": Town(real("bs3d/bs.net.xml"), 1500, fringe=True),
    "interchange": Town(real("A10KW/osm.net.xml"), 1500, fringe=True, trucks=0.1),
    "berlin": Town(real("DRT/osm.net.xml"), 1500),
}


def demand(town, net, draw, end_s):
    edges = [edge for edge in net.getEdges() if edge.allows("passenger") and edge.allows("truck")]

    origins = destinations = [edge for edge in edges if edge.getLength() > 20]
    if town.fringe:
        origins = [edge for edge in origins if edge.is_fringe(edge.getIncoming())]
        destinations = [edge for edge in destinations if edge.is_fringe(edge.getOutgoing())]
    weights = [edge.getLaneNumber() * edge.getSpeed() for edge in origins]

    def route(vehicle_class):
        for _ in range(1000):
            pair = *draw.choices(origins, weights), draw.choice(destinations)
            if (path := net.getFastestPath(*pair, vClass=vehicle_class)[0]) and len(path) > 2:
                return path
        raise AssertionError("the network's ends are not connected")

    def names(path):
        return " ".join(edge.getID() for edge in path)

    yield TYPES
    for line in range(town.bus_lines):
        path = max((route("bus") for _ in range(5)), key=len)
        long = [edge for edge in path[1:] if edge.getLength() > 50]
        stops = "".join(f'<stop edge="{edge.getID()}" endPos="40" duration="20"/>' for edge in long[::2])
        yield f'<flow id="line{line}" type="bus" begin="0" end="{end_s}" period="120">'
        yield f'<route edges="{names(path)}"/>{stops}</flow>'
    time_s = 0.0
    while (time_s := time_s + draw.expovariate(town.per_hour / 3600)) < end_s:
        kind = "truck" if draw.random() < town.trucks else "car"
        path = route("truck" if kind == "truck" else "passenger")
        common = f'id="{time_s:.6f}" type="{kind}" depart="{time_s:.2f}" departLane="best"'
        if town.routed:
            yield f'<vehicle {common}><route edges="{names(path)}"/></vehicle>'
        else:
            yield f'<trip {common} from="{path[0].getID()}" to="{path[-1].getID()}"/>'


def write(name, folder, end_s):
    """Returns the configuration."""
    town = TOWNS[name]
    towns.write(folder, network := town.network())
    net = sumolib.net.readNet(str(folder / "town.net.xml"))
    return towns.write(folder, network, "\n".join(demand(town, net, random.Random(name), end_s)))


def compare(name, folder, seeds, resolution, end_s):
    file = write(name, folder, end_s)
    runs = (alone(file, seed=seed) for seed in seeds)
    sumos = [(duration_s, duration_s + delay_s) for _, duration_s, delay_s, _ in runs]
    scenario = towns.scenario(
        folder / "town.yaml", file, districts=4, self_taught=True, resolution=resolution
    )
    results = [cotick.run(scenario, seed=seed, record=False) for seed in seeds]
    ours = [
        (one["mean_duration_s"], one["mean_duration_s"] + one["mean_depart_delay_s"])
        for one in (result.properties for result in results)
    ]
    trips_s = [duration_s for duration_s, _ in sumos]
    errors = [fmean(one[at] for one in ours) / fmean(one[at] for one in sumos) - 1 for at in (0, 1)]
    spread = f"{stdev(trips_s) / fmean(trips_s):.1%}" if len(seeds) > 1 else ""
    ran_in = resolution or ("queues" if "d1" in results[0].state else "one SUMO")
    cells = name, f"{fmean(trips_s):.0f} s", spread, ran_in, *(f"{error:+.1%}" for error in errors)
    print("|", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(TOWNS), help=f"of {', '.join(TOWNS)}")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--resolution", choices=("queues", "sumo"), help="in place of the default")
    parser.add_argument("--minutes", type=int, default=15, help="of demand; teaching sees a part")
    arguments = parser.parse_args()
    print("| Town | SUMO's mean trip | Spread | Ran in | Error | With departure delay |")
    print("|---|---|---|---|---|---|")
    for name in arguments.names:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["XDG_CACHE_HOME"] = folder
            seeds = range(1, arguments.seeds + 1)
            compare(name, Path(folder), seeds, arguments.resolution, 60 * arguments.minutes)


if __name__ == "__main__":
    main()
