"""Signal programs, and the time that each of their links is green."""

import math
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Final

from cotick.library.city.reading.elements import Element
from cotick.library.city.reading.roads import Roads

GO: Final = "GgsoO"
GIVE_WAY: Final = "gso"
AMBER: Final = "yY"
AMBER_USED_S: Final = 1.0  # those who can no longer stop drive on


@dataclass(frozen=True)
class Program:
    """Times are on SUMO's clock. An actuated program's durations are those that it starts with."""

    offset_s: float
    durations_s: tuple[float, ...]
    states: tuple[str, ...]
    is_fixed: bool

    def phase_at(self, time_s: float) -> tuple[int, float]:
        """The phase, and how long it has lasted."""
        starts = [0.0, *accumulate(self.durations_s)]
        within = (time_s - self.offset_s) % starts[-1]
        phase = bisect_right(starts, within) - 1
        return phase, within - starts[phase]

    def offset_for(self, phase: int, spent_s: float, time_s: float) -> float:
        """The offset with which this phase has lasted so long at this time, or is about to end."""
        spent_s = min(spent_s, max(self.durations_s[phase] - 1, 0))
        return (time_s - spent_s - sum(self.durations_s[:phase])) % sum(self.durations_s)

    def green_s(self, phase: int, link: int, duration_s: float) -> float:
        """For how long from its start a phase of this duration lets a link's vehicles go."""
        state = self.states[phase][link]
        if state in AMBER and self.states[phase - 1][link] in GO:
            return min(AMBER_USED_S, duration_s)
        return duration_s if state in GO else 0.0

    @cached_property
    def minor_links(self) -> frozenset[int]:
        """Those that give way in some phase."""
        return frozenset(
            link for state in self.states for link, shown in enumerate(state) if shown in GIVE_WAY
        )


class Greens:
    """When one link is green."""

    __slots__ = ("_cycle_s", "_ends", "_offset_s", "_only_begin_s", "_spans", "_total_s")

    def __init__(self, program: Program, link: int) -> None:
        self._offset_s, self._cycle_s = program.offset_s, sum(program.durations_s)
        spans: list[list[float]] = []
        start_s = 0.0
        for phase, lasts_s in enumerate(program.durations_s):
            if green_s := program.green_s(phase, link, lasts_s):
                if spans and spans[-1][1] == start_s:
                    spans[-1][1] += green_s
                else:
                    spans.append([start_s, start_s + green_s])
            start_s += lasts_s
        if spans[1:] and spans[0][0] == 0 and spans[-1][1] == start_s:  # it goes on into the next cycle
            self._only_begin_s = self._offset_s + spans[-1][0] if len(spans) == 2 else None
        else:
            self._only_begin_s = self._offset_s + spans[0][0] if len(spans) == 1 else None
        self._total_s = sum(end_s - begin_s for begin_s, end_s in spans)
        self._ends = [end_s for _, end_s in spans]
        self._spans = [*spans, *([time_s + self._cycle_s for time_s in span] for span in spans[:1])]

    def opens(self, earliest_s: float, last_s: float = -1e9, headway_s: float = 0.0) -> float:
        """The first moment of green from `earliest_s` on that is a headway of green after `last_s`."""
        if (only_s := self._only_begin_s) is not None and headway_s < (green_s := self._total_s - 1e-6):
            # Most links have one green in a cycle, which needs no search.
            cycle_s = self._cycle_s
            if earliest_s - last_s < cycle_s:
                within_s = (last_s - only_s) % cycle_s
                last_s += headway_s
                if within_s + headway_s >= green_s:
                    last_s += cycle_s - (within_s if within_s > green_s else self._total_s)
                if last_s > earliest_s:
                    return last_s
            within_s = (earliest_s - only_s) % cycle_s
            return earliest_s if within_s < green_s else earliest_s + cycle_s - within_s
        if not self._total_s:
            return math.inf
        if (earliest_s - last_s) // self._cycle_s * self._total_s < headway_s:
            while True:
                begin_s, end_s = self._next(last_s)
                if (last_s := begin_s + headway_s) < end_s:
                    break
                last_s, headway_s = end_s, last_s - end_s
            if earliest_s < end_s:
                return earliest_s if earliest_s > last_s else last_s
        return self._next(earliest_s)[0]

    def _next(self, time_s: float) -> tuple[float, float]:
        """What is left of the first green that ends after this time."""
        within_s = (time_s - self._offset_s) % self._cycle_s
        begin_s, end_s = self._spans[bisect_right(self._ends, within_s + 1e-6)]  # past any rounding
        cycle_start_s = time_s - within_s
        return time_s if begin_s <= within_s else cycle_start_s + begin_s, cycle_start_s + end_s


def read_programs(logics: Iterable[Element], roads: Roads, begin_s: float) -> dict[str, Program]:
    """By signal, the program that was loaded last, as SUMO would run it. One that is off has none."""
    links: dict[str, int] = {}
    for movement in roads.movements:
        links[movement.signal] = max(links.get(movement.signal, 0), movement.link + 1)
    loaded: dict[tuple[str, str], Element] = {}
    offsets: dict[tuple[str, str], Element] = {}
    running: dict[str, tuple[str, str]] = {}
    for logic in logics:
        key = logic["id"], logic.get("programID")
        offsets[key] = logic  # one without phases shifts a program without repeating it
        if logic.all("phase"):
            loaded[key], running[key[0]] = logic, key
        elif key[1] == "off":
            running.pop(key[0], None)
    for name, key in running.items():
        for phase in loaded[key].all("phase"):
            if len(phase["state"]) < links.get(name, 0):
                raise phase.error(f"signal {name!r} has {links[name]} links, and each needs a state")
    return {name: _program(loaded[key], offsets[key], begin_s) for name, key in running.items()}


def _program(logic: Element, shift: Element, begin_s: float) -> Program:
    phases = logic.all("phase")
    return Program(
        begin_s if shift.get("offset") == "begin" else shift.seconds("offset", 0),
        tuple(phase.seconds("duration", least=0.001) for phase in phases),
        tuple(phase["state"] for phase in phases),
        logic.get("type", "static") == "static",
    )


def runs_in_turn(logic: Element) -> bool:
    """Whether its phases follow each other as they are listed, which is how the queues run them."""
    if logic.get("type", "static") not in ("static", "actuated", "delay_based"):
        return False
    phases = logic.all("phase")
    return all(
        phase.get("next") in ("", str((index + 1) % len(phases))) for index, phase in enumerate(phases)
    )
