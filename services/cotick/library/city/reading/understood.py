"""The list of what districts understand in route and additional files.

Invariant: an element or attribute that is not listed here keeps the whole city in SUMO, which reads
the files itself. So a feature that cotick has never heard of is slow, and never lost.
"""

import re
from collections.abc import Iterable
from typing import Final, NamedTuple

from cotick.library.city.reading.elements import Element
from cotick.library.city.reading.notes import Notes

STOPPING_PLACES: Final = ("busStop", "trainStop", "containerStop", "chargingStation", "parkingArea")
WALKERS: Final = ("person", "personFlow")
DETECTORS: Final = ("inductionLoop", "e1Detector", "laneAreaDetector", "e2Detector")
OUTPUTS: Final = (
    *DETECTORS,
    *("entryExitDetector", "e3Detector", "instantInductionLoop", "edgeData", "laneData"),
    *("routeProbe", "vTypeProbe", "timedEvent"),
)
DECORATIONS: Final = ("poly", "poi", "location", "metadata", "type", "param", "include")
# Devices that only measure. Any other can change how its vehicle drives.
MEASURING_DEVICES: Final = "emissions|fcd|tripinfo|vehroute|ssm|btreceiver|btsender"


class Form(NamedTuple):
    attributes: frozenset[str] | None  # None: SUMO gets them all, and the queues learn their effect
    children: frozenset[str]


def _form(attributes: str | None, children: str = "") -> Form:
    names = None if attributes is None else frozenset(f"id name color {attributes}".split())
    return Form(names, frozenset(children.split()))


_VEHICLE: Final = (
    "type route line personNumber containerNumber speedFactor depart departLane departPos departSpeed"
    " departEdge arrivalEdge arrivalLane arrivalPos arrivalSpeed arrival routeLength"
    " from to via fromTaz toTaz fromJunction toJunction"
)
_RATE: Final = "begin end period number probability perHour"
_PLACE: Final = "lane startPos endPos friendlyPos lines angle"
_WALK: Final = "from to busStop trainStop departPos departPosLat arrivalPos"
_REROUTES: Final = "closingReroute closingLaneReroute destProbReroute routeProbReroute"
_FORMS: Final = {
    "vType": _form(None),
    "vTypeDistribution": _form("vTypes probabilities", "vType"),
    "route": _form(
        "edges repeat cycleTime probability refId cost savings exitTimes routeLength"
        " reason replacedOnEdge replacedOnIndex replacedAtTime",
        "stop",
    ),
    "routeDistribution": _form("routes probabilities last", "route"),
    **dict.fromkeys(("vehicle", "trip"), _form(_VEHICLE, "route routeDistribution stop")),
    "flow": _form(f"{_VEHICLE} {_RATE} vehsPerHour", "route routeDistribution stop"),
    "interval": _form("begin end", f"flow vehicle trip {_REROUTES}"),
    "stop": _form(
        f"lane edge {' '.join(STOPPING_PLACES)} startPos endPos posLat friendlyPos duration until arrival"
        " extension parking actType tripId line speed started ended jump jumpUntil"
    ),
    "person": _form("type depart departPos arrivalPos speedFactor", "walk personTrip stop"),
    "personFlow": _form(f"type departPos speedFactor {_RATE} personsPerHour", "walk personTrip stop"),
    "walk": _form(f"{_WALK} edges route speed duration departLane cost routeLength exitTimes"),
    "personTrip": _form(f"{_WALK} walkFactor"),
    **dict.fromkeys(("busStop", "trainStop"), _form(f"{_PLACE} personCapacity", "access")),
    "containerStop": _form(f"{_PLACE} containerCapacity", "access"),
    "chargingStation": _form(None),
    "parkingArea": _form(f"{_PLACE} roadsideCapacity onRoad width length lefthand", "space"),
    **dict.fromkeys(("access", "space", "tazSource", "tazSink"), _form(None)),
    "taz": _form("edges shape center fill", "tazSource tazSink"),
    "tlLogic": _form(None, "phase condition assignment function"),
    **dict.fromkeys(("phase", "condition", "assignment"), _form(None)),
    "function": _form(None, "assignment"),
    "WAUT": _form(None, "wautSwitch"),
    **dict.fromkeys(("wautSwitch", "wautJunction"), _form(None)),
    "variableSpeedSign": _form("lanes pos", "step"),
    "step": _form("time speed"),
    "rerouter": _form("edges probability vTypes pos off", "interval"),
    **dict.fromkeys(("closingReroute", "closingLaneReroute"), _form("allow disallow")),
    **dict.fromkeys(("destProbReroute", "routeProbReroute"), _form("probability")),
}
_ACTIVE_DEVICE: Final = rf"(has|device)\.(?!({MEASURING_DEVICES})\.).*"
_TYPE_PARAMETERS: Final = re.compile(_ACTIVE_DEVICE)
_VEHICLE_PARAMETERS: Final = re.compile(rf"{_ACTIVE_DEVICE}|(junction|carFollow|laneChange)Model\..*")


def survey(elements: Iterable[Element], notes: Notes) -> None:
    for element in elements:
        if element.tag in OUTPUTS:
            notes.add(element, "the output of detectors and probes is not written")
        elif element.tag not in DECORATIONS:
            _check(element, notes)
            if element.tag in WALKERS:
                notes.add(element, "pedestrians delay the vehicles, but their own trips are not reported")


def _check(element: Element, notes: Notes) -> None:
    if not (form := _FORMS.get(element.tag)):
        notes.keep_city_in_sumo(element, f"<{element.tag}>")
        return
    if form.attributes is not None and not form.attributes.issuperset(element.attributes):
        for name in sorted(element.attributes.keys() - form.attributes):
            notes.keep_city_in_sumo(element, f"the attribute {name} of <{element.tag}>")
    if (when := element.get("depart") or element.get("begin")) in (
        "triggered",
        "containerTriggered",
        "split",
    ):
        notes.keep_city_in_sumo(element, f"a departure that is {when!r}")
    for child in element.children:
        if child.tag == "param":
            active = _TYPE_PARAMETERS if element.tag == "vType" else _VEHICLE_PARAMETERS
            if active.fullmatch(child.get("key")):
                notes.keep_city_in_sumo(child, f"the parameter {child['key']}")
        elif child.tag in form.children:
            _check(child, notes)
        elif not child.tag.startswith("carFollowing-"):
            notes.keep_city_in_sumo(child, f"<{child.tag}>")
