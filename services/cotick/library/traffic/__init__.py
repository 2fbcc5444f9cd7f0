"""Road traffic at two resolutions: a signalised crossing, its cars and its roadside.

`VehicleRoad` is the whole system. To read the source, start at `system.py`, then `vehicles.py` and
`roadside.py`. `lab/` adds real devices.
"""

from cotick.library.traffic.car import Car, Neighbour
from cotick.library.traffic.control import (
    Controller,
    EndAfter,
    EndWhenIdle,
    External,
    FixedPlan,
    Green,
    Learning,
)
from cotick.library.traffic.demand import Arrival, Demand
from cotick.library.traffic.detectors import Detection
from cotick.library.traffic.driver import Driver, Manoeuvre, View
from cotick.library.traffic.lab.site import Site
from cotick.library.traffic.modes import ModeRule
from cotick.library.traffic.platooning import Platooning
from cotick.library.traffic.radio import Channel, Radio
from cotick.library.traffic.road import Lights, Road
from cotick.library.traffic.roadside import Junction, Roadside
from cotick.library.traffic.sight import Opening, Sight
from cotick.library.traffic.state import Traffic
from cotick.library.traffic.system import VehicleRoad
from cotick.library.traffic.vehicles import Incident, Vehicles

__all__ = [
    "Arrival",
    "Car",
    "Channel",
    "Controller",
    "Demand",
    "Detection",
    "Driver",
    "EndAfter",
    "EndWhenIdle",
    "External",
    "FixedPlan",
    "Green",
    "Incident",
    "Junction",
    "Learning",
    "Lights",
    "Manoeuvre",
    "ModeRule",
    "Neighbour",
    "Opening",
    "Platooning",
    "Radio",
    "Road",
    "Roadside",
    "Sight",
    "Site",
    "Traffic",
    "VehicleRoad",
    "Vehicles",
    "View",
]
