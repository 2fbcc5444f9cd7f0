"""A small town that SUMO's netgenerate lays out. For your own city, use `cotick import sumo`."""

import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Final

from cotick.library.city import City, SumoConfiguration, sumo_program

CONFIGURATION: Final = """<configuration>
  <net-file value="town.net.xml"/>
  <route-files value="town.rou.xml"/>
</configuration>"""

# The bus goes round the inner ring, through every district, and stops twice.
BUS: Final = """
  <vType id="bus" vClass="bus"/>
  <trip id="bus" type="bus" depart="30" from="left1A1" via="B1C1 C1C2 C2B2" to="A2left2">
    <stop edge="B1C1" endPos="80" duration="15"/>
    <stop edge="C2B2" endPos="80" duration="15"/>
  </trip>"""

OPPOSITE: Final = {"left": "right", "right": "left", "top": "bottom", "bottom": "top"}


@dataclass(frozen=True)
class Grid(SumoConfiguration):
    """Four streets each way, with signals. Cars come in at every end, and cross the town."""

    cars_per_hour: float = 180.0  # at each end
    demand_s: float = 300.0

    @property
    def path(self) -> Path:
        return Path(_generated(self).name, self.name)

    @property
    def lessons_file(self) -> Path:
        return self.path.with_name("town.lessons.json")


@cache
def _generated(grid: Grid) -> TemporaryDirectory[str]:
    """The folder lasts as long as this process."""
    folder = TemporaryDirectory(prefix="cotick-town-")
    layout = "--grid --grid.number 4 --grid.length 140 --grid.attach-length 100 --no-turnarounds"
    signals = "--tls.guess --tls.guess.threshold 50 --tls.cycle.time 60"
    command = [str(sumo_program("netgenerate")), *layout.split(), *signals.split(), "-o", "town.net.xml"]
    subprocess.run(command, cwd=folder.name, check=True, capture_output=True)
    # Its opening comment has the time of day, and lessons fit only files that are the same.
    network = Path(folder.name, "town.net.xml")
    network.write_text(network.read_text().partition("-->")[2])
    flows = [
        f'<flow id="{side}{street}" fromJunction="{side}{street}" toJunction="{OPPOSITE[side]}{street ^ 1}"'
        f' end="{grid.demand_s}" period="exp({grid.cars_per_hour / 3600})"/>'
        for side in OPPOSITE
        for street in range(4)
    ]
    Path(folder.name, "town.rou.xml").write_text(f"<routes>{''.join(flows)}{BUS}</routes>")
    Path(folder.name, grid.name).write_text(CONFIGURATION)
    return folder


class Town(City):
    configuration: Final[Grid] = Grid("town.sumocfg")  # type: ignore[misc]
