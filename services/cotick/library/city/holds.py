"""Signals that a program holds in a phase. Both engines go from one phase to the next in the same way."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Final, NamedTuple

from cotick.library.city.reading.signals import AMBER, GO, Program

_USUAL_AMBER_S: Final = 3.0  # for a program that has none
_LONG_S: Final = 1e7


class Hold(NamedTuple):
    phase: int
    since_s: int
    before: str  # SUMO's state when the order took effect

    def as_program(self, own: Program) -> Program:
        """Amber for the links that lose their green, the program's all-red, and then the phase for good."""
        pairs = list(zip(self.before, target := own.states[self.phase], strict=False))
        amber = "".join(
            was if will in GO and was in GO else "y" if was in GO + AMBER else "r" for was, will in pairs
        )
        stages = [(_LONG_S, self.before)]
        if "y" in amber:
            lengths_s = list(zip(own.durations_s, map(set, own.states), strict=True))
            ambers_s = [length_s for length_s, letters in lengths_s if letters & set(AMBER)]
            stages += [(math.ceil(max(ambers_s, default=_USUAL_AMBER_S)), amber)]
            if reds_s := [length_s for length_s, letters in lengths_s if letters == {"r"}]:
                stages += [(math.ceil(min(reds_s)), amber.replace("y", "r"))]
        durations_s, states = zip(*stages, (_LONG_S, target), strict=True)
        return Program(self.since_s - _LONG_S, durations_s, states, is_fixed=True)

    def is_reached(self, own: Program, time_s: int) -> bool:
        return time_s > self.since_s + sum(self.as_program(own).durations_s[1:-1])


def state_at(program: Program, time_s: float) -> str:
    return program.states[program.phase_at(time_s)[0]]


def changes(
    holds: dict[str, Hold],
    phases: Mapping[str, int],
    programs: Mapping[str, Program],
    time_s: int,
    state_of: Callable[[str], str],
) -> Iterator[tuple[str, Hold | None]]:
    """Brings `holds` in line with the phases that are wanted, and yields each signal with its former hold.

    A change that is under way is finished first, so that no amber is cut short.
    """
    for signal in sorted(holds.keys() | phases.keys()):
        old, phase = holds.get(signal), phases.get(signal)
        if not old or (old.phase != phase and old.is_reached(programs[signal], time_s)):
            if phase is None:
                del holds[signal]
            else:
                holds[signal] = Hold(phase, time_s, state_of(signal))
            yield signal, old
