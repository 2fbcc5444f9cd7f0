"""A real city from its SUMO files, in districts that each run as queues or in SUMO itself."""

from cotick.library.city.city import City
from cotick.library.city.district import District
from cotick.library.city.lab.exchange import Detection
from cotick.library.city.lab.settings import BenchUnit, Junction, Lab, Origin
from cotick.library.city.lessons import Lessons
from cotick.library.city.plan import SumoConfiguration
from cotick.library.city.programs import sumo_program
from cotick.library.city.state import DistrictState
from cotick.library.city.trips import Trip

__all__ = [
    "BenchUnit",
    "City",
    "Detection",
    "District",
    "DistrictState",
    "Junction",
    "Lab",
    "Lessons",
    "Origin",
    "SumoConfiguration",
    "Trip",
    "sumo_program",
]
