"""Converts the simulated lights to a SPaT, and a real controller's SPaT to lights."""

import math
from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

from cotick import Rule
from cotick.library.traffic.control import EndAfter, EndWhenIdle
from cotick.library.traffic.equipment import LASTS_S
from cotick.library.traffic.lab.site import Site
from cotick.library.traffic.road import OTHER, STREETS, Colour, Lights, Street
from cotick.library.v2x import RealController, SignalState, SignalStates, Stage, timed_groups

_COLOURS: Final[dict[SignalState, Colour]] = {
    "green": "green",
    "permissive_green": "green",
    "amber": "amber",
    "permissive_amber": "amber",
    "red": "red",
    "red_amber": "red",
    "stop_then_proceed": "red",
}


class Window(NamedTuple):
    """The times between which something will happen."""

    earliest_s: float
    latest_s: float

    def later(self, by_s: float) -> "Window":
        return Window(self.earliest_s + by_s, self.latest_s + by_s)


def announced(lights: Lights, plans: Sequence[Sequence[Rule]], site: Site, now: float) -> SignalStates:
    """The SPaT of these lights. Its end times are valid for each of the rule bases in `plans`."""
    groups = timed_groups((site.main_group, site.cross_group), _stages(lights, plans, site, now))
    return SignalStates(site.unit_station_id, site.intersection_id, groups)


def _stages(lights: Lights, plans: Sequence[Sequence[Rule]], site: Site, now: float) -> Iterator[Stage]:
    """The coming stages, up to the next green of the street that has the longest wait."""
    last = lights.turn if lights.colour == "red" else OTHER[lights.turn]
    began, counted = Window(lights.since_s, lights.since_s), Window(now, now)
    while True:
        if lights.colour == "green":
            end = _end_of_green(lights.turn, began, plans, now)
        else:
            end = began.later(LASTS_S[lights.colour])
        lasts = (then - since if then < math.inf else then for since, then in zip(counted, end, strict=True))
        yield Stage({dict(_groups(site))[lights.turn]: lights.colour}, *lasts)
        if (lights.turn, lights.colour) == (last, "green"):
            return
        lights, began, counted = lights.following(now), end, end


def _end_of_green(street: Street, began: Window, plans: Sequence[Sequence[Rule]], now: float) -> Window:
    """The rules run when the detectors are read, which is on whole seconds."""
    lengths = [_length_of_green(street, rules) for rules in plans]
    earliest_s = began.earliest_s + min(length.earliest_s for length in lengths)
    latest_s = began.latest_s + max(length.latest_s for length in lengths)
    return Window(*(math.ceil(max(now, end)) if end < math.inf else end for end in (earliest_s, latest_s)))


def _length_of_green(street: Street, rules: Sequence[Rule]) -> Window:
    shortest_s = longest_s = math.inf
    for rule in rules:
        if type(rule) is EndAfter:
            longest_s = min(longest_s, rule.green_s if rule.street == street else math.inf)
        elif type(rule) is EndWhenIdle:
            shortest_s = min(shortest_s, rule.least_green_s if rule.street == street else math.inf)
        else:  # it may end the green at once, or overrule all the rules after it
            return Window(0.0, longest_s)
    return Window(min(shortest_s, longest_s), longest_s)


def showing(controller: RealController, site: Site, before: Lights, now: float) -> Lights:
    colours = {street: _COLOURS[controller.states[number]] for street, number in _groups(site)}
    turn = next((street for street in STREETS if colours[street] != "red"), before.turn)
    colour = colours[turn]
    return before if (turn, colour) == (before.turn, before.colour) else Lights(turn, colour, now)


def _groups(site: Site) -> tuple[tuple[Street, int], ...]:
    return ("main", site.main_group), ("cross", site.cross_group)
