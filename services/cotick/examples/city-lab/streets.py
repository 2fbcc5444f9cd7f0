"""Six junctions that SUMO's netgenerate lays out. For your own city, give `City` your `.sumocfg`."""

import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Final

from cotick import Atomic, Input, Inputs
from cotick.library.city import City, SumoConfiguration, Trip, sumo_program

CONFIGURATION: Final = """<configuration>
  <net-file value="streets.net.xml"/>
  <route-files value="streets.rou.xml"/>
</configuration>"""

LAYOUT: Final = (
    "--grid --grid.x-number 3 --grid.y-number 2 --grid.x-length 220 --grid.y-length 140"
    " --grid.attach-length 200 --no-turnarounds --sidewalks.guess --crossings.guess"
    " --tls.set A0,A1,B0,B1,C0,C1 --tls.cycle.time 60"
)

# The main street is the southern one. The emulated car starts on it, ahead of the eastbound flow.
ROUTES: Final = {
    "east": "left0A0 A0B0 B0C0 C0right0",
    "west": "right0C0 C0B0 B0A0 A0left0",
    "back_east": "left1A1 A1B1 B1C1 C1right1",
    "back_west": "right1C1 C1B1 B1A1 A1left1",
    **{f"north{x}": f"bottom{n}{x}0 {x}0{x}1 {x}1top{n}" for n, x in enumerate("ABC")},
    **{f"south{x}": f"top{n}{x}1 {x}1{x}0 {x}0bottom{n}" for n, x in enumerate("ABC")},
}


@dataclass(frozen=True)
class Grid(SumoConfiguration):
    """Cars drive straight through, and a bus takes the main street every 70 s."""

    lanes: int = 2  # each way
    cars_per_hour: float = 600.0  # on each route
    demand_s: float = 300.0

    @property
    def path(self) -> Path:
        return Path(_generated(self).name, self.name)


@cache
def _generated(grid: Grid) -> TemporaryDirectory[str]:
    """The folder lasts as long as this process."""
    folder = TemporaryDirectory(prefix="cotick-streets-")
    network = Path(folder.name, "streets.net.xml")
    command = [str(sumo_program("netgenerate")), *LAYOUT.split(), "-L", str(grid.lanes), "-o", str(network)]
    subprocess.run(command, check=True, capture_output=True)
    # Its opening comment has the time of day, and every process must have the same files.
    network.write_text(network.read_text().partition("-->")[2])
    demand = [f'<route id="{name}" edges="{edges}"/>' for name, edges in ROUTES.items()]
    demand += [  # these are on their way at time 0
        f'<flow id="{name}_early" route="{name}" end="1" number="{round(grid.cars_per_hour / 100)}"'
        ' departLane="free" departPos="random_free"/>'
        for name in ROUTES
        if name != "east"
    ]
    demand += [
        f'<flow id="{name}" route="{name}" end="{grid.demand_s}" period="exp({grid.cars_per_hour / 3600})"'
        ' departLane="free" departSpeed="max"/>'
        for name in ROUTES
    ]
    demand += [
        '<vType id="bus" vClass="bus"/>',
        f'<flow id="bus" type="bus" route="east" begin="8" end="{grid.demand_s}" period="70"/>',
    ]
    Path(folder.name, "streets.rou.xml").write_text(f"<routes>{''.join(demand)}</routes>")
    Path(folder.name, grid.name).write_text(CONFIGURATION)
    return folder


class Streets(City):
    configuration: Final[Grid] = Grid("streets.sumocfg")  # type: ignore[misc]
    self_taught: Final[bool] = False  # type: ignore[misc]


class Tally(Atomic):
    """What the applications are judged by, besides the city's mean duration."""

    trips = Input[Trip]()

    arrived: int = 0
    stops: int = 0  # in traffic
    buses: int = 0
    bus_duration_s: float = 0.0  # the mean

    def external(self, elapsed: float, inputs: Inputs) -> None:
        for trip in inputs[self.trips]:
            self.arrived, self.stops = self.arrived + 1, self.stops + trip.waits
            if trip.type == "bus":
                self.buses += 1
                self.bus_duration_s += (trip.duration_s - self.bus_duration_s) / self.buses
