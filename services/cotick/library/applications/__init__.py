"""V2X applications for the vehicles and roadside units of a city, and the radio between them."""

from cotick.library.applications.actions import Avoid, ChangeLane, Favour, Send, Speed
from cotick.library.applications.application import Application, RoadsideApplication, VehicleApplication
from cotick.library.applications.bus_priority import AskForPriority, GrantPriority
from cotick.library.applications.hazard_warning import AvoidHazards, Breakdown
from cotick.library.applications.radio import Radio
from cotick.library.applications.speed_advice import SpeedAdvice
from cotick.library.applications.views import Approach, Drive, RoadsideView, VehicleView, View

__all__ = [
    "Application",
    "Approach",
    "AskForPriority",
    "Avoid",
    "AvoidHazards",
    "Breakdown",
    "ChangeLane",
    "Drive",
    "Favour",
    "GrantPriority",
    "Radio",
    "RoadsideApplication",
    "RoadsideView",
    "Send",
    "Speed",
    "SpeedAdvice",
    "VehicleApplication",
    "VehicleView",
    "View",
]
