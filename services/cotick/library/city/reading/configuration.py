"""A `.sumocfg`: the files that it names, its clock, and its options.

Invariant: SUMO gets every option that can change a trip. One that is not listed here keeps the whole
city in SUMO.
"""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Final
from urllib.parse import unquote

from cotick.library.city.numerics import thousandths
from cotick.library.city.reading.elements import Element, named_file, read_root
from cotick.library.city.reading.notes import Notes
from cotick.library.city.reading.understood import MEASURING_DEVICES

_SYNONYMS: Final = {
    **dict.fromkeys(("n", "net"), "net-file"),
    **dict.fromkeys(("r", "routes"), "route-files"),
    **dict.fromkeys(("a", "additional"), "additional-files"),
    **dict.fromkeys(("w", "weights"), "weight-files"),
    "b": "begin",
    "e": "end",
}
_INPUTS: Final = ("net-file", "route-files", "weight-files", "load-state")
# These concern the demand, which cotick draws and routes for all districts.
_FOR_DEMAND: Final = re.compile(
    r"scale(-suffix)?|junction-taz|device\.rerouting\.adaptation-(steps|interval)|routing-algorithm"
)
# These change how SUMO drives. The queues read some, and learn the effect of the others.
# `lateral-resolution` and `lanechange.duration` are not among them, since they let a vehicle be on two lanes.
# SUMO 1.28 crashes if such a vehicle is removed while its tail is in a junction, as it is at a border.
_FOR_DRIVING: Final = re.compile(
    r"step-length|step-method\..*|default\..*|carfollow\.model|lanechange\.overtake-right"
    r"|collision\.(action|check-junctions.*|mingap-factor)|tls\.(all-off|(actuated|delay_based|yellow)\..*)"
    r"|time-to-(teleport|impatience)|ignore-(junction-blocker|route-errors|accidents)|eager-insert"
    r"|pedestrian\.(striping\..*|timegap-crossing)|persontrip\.walkfactor|parking\.maneuver|railsignal.*"
    r"|extrapolate-departpos|emergencydecel\..*|startup-wait-threshold"
)
_WITHOUT_EFFECT: Final = re.compile(
    r"verbose|no-(step-log|warnings|duration-log)|(duration|step)-log\..*|xml-validation.*|route-steps"
    r"|aggregate-warnings|print-options|language|human-readable-time|precision.*|write-(license|metadata)"
    r"|seed|random|threads|thread-rngs|device\.rerouting\.threads|remote-port|num-clients"  # the run's own
    r"|gui-.*|start|delay|quit-on-end|game.*|demo|window-.*|osg-view|breakpoints|tracker-interval"
    r"|registry-viewport|disable-textures|(edgedata|selection)-files?|alternative-net-file"
)
_OUTPUT: Final = re.compile(
    rf".*(output|dump).*|(.*-)?log|summary|tripinfo|vehroutes|save-.*|emissions\..*|phemlight-.*"
    rf"|(person-)?device\.({MEASURING_DEVICES})\..*"
)


@dataclass(frozen=True)
class Configuration:
    network: Path
    additional: tuple[Path, ...]
    inputs: dict[str, tuple[Path, ...]]  # by option; all but the additional files
    begin_s: int
    end_s: float | None  # it ends the flows that have no end of their own
    step_s: float
    scale: float
    speed_deviation: float | None  # of the types that give none
    patience_s: float  # how long a vehicle stands before it is moved on by force
    traffic_memory_s: float  # the span of the mean speeds by which trips are routed
    ignores_route_errors: bool
    are_signals_off: bool
    driving_options: dict[str, str]  # for a district's SUMO
    other_options: dict[str, str]  # for a SUMO that has the whole city, besides those

    @property
    def depart_speed(self) -> str:
        return self.driving_options.get("default.departspeed", "avg")

    def step_at_s(self, time_s: float) -> float:
        """The step of SUMO's in which this time lies."""
        steps = (time_s - self.begin_s + 1e-6) // self.step_s
        return thousandths(self.begin_s + steps * self.step_s)

    def first_step_s(self, time_s: float) -> float:
        """The first of SUMO's steps that is not before this time."""
        steps = math.ceil((time_s - self.begin_s) / self.step_s - 1e-6)
        return thousandths(self.begin_s + steps * self.step_s)


def read_configuration(file: Path, notes: Notes) -> Configuration:
    root = read_root(file)
    options = {
        _SYNONYMS.get(option.tag, option.tag): option
        for section in root.children
        for option in section.children or [section]
        if "value" in option or "v" in option
    }
    for option in options.values():
        option.attributes.setdefault("value", option.get("v"))
    if "net-file" not in options:
        raise root.error("it names no net-file; give the .sumocfg that you would give to sumo")
    network, *others = _files(options["net-file"]) or [named_file(options["net-file"], "")]
    if others:
        raise options["net-file"].error("join these networks into one with netconvert")

    def number(name: str, default: float, least: float = -math.inf) -> float:
        return options[name].seconds("value", least=least) if name in options else default

    def flag(name: str) -> bool:
        return name in options and is_true(options[name]["value"])

    end_s, deviation, patience_s = (
        number("end", -1),
        number("default.speeddev", -1),
        number("time-to-teleport", 300),
    )
    if patience_s <= 0:
        notes.add(options["time-to-teleport"], "with no teleporting a gridlock never ends; run with --until")
    adaptation = "device.rerouting.adaptation"
    return Configuration(
        network,
        _files(options.get("additional-files")),
        {name: _files(options.get(name)) for name in _INPUTS},
        math.floor(number("begin", 0, least=0)),
        end_s if end_s >= 0 else None,
        number("step-length", 1, least=0.001),
        number("scale", 1, least=0),
        deviation if deviation >= 0 else None,
        patience_s if patience_s > 0 else math.inf,
        number(f"{adaptation}-steps", 180) * number(f"{adaptation}-interval", 1),
        flag("ignore-route-errors"),
        flag("tls.all-off"),
        *_for_sumo(options, notes),
    )


def is_true(text: str) -> bool:
    return text.lower() in ("1", "true", "yes", "on", "x", "t")


def _files(option: Element | None) -> tuple[Path, ...]:
    """SUMO saves a blank in a name as %20."""
    if option is None:
        return ()
    return tuple(named_file(option, unquote(name)) for name in option["value"].split(",") if name.strip())


def _for_sumo(options: dict[str, Element], notes: Notes) -> tuple[dict[str, str], dict[str, str]]:
    driving, others = {}, {}
    for name, option in options.items():
        if name in ("net-file", "route-files", "additional-files", "begin", "end"):
            continue
        if _FOR_DRIVING.fullmatch(name) and (name, option["value"]) != ("collision.action", "remove"):
            driving[name] = option["value"]
        elif _OUTPUT.fullmatch(name):
            notes.add(option, "SUMO's own output files are not written")
        elif not _WITHOUT_EFFECT.fullmatch(name):
            others[name] = option["value"]
            if not _FOR_DEMAND.fullmatch(name):
                notes.keep_city_in_sumo(option, f"the option {name}")
    return driving, others
