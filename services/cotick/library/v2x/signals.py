"""A junction's SPaT: what a simulated controller announces, and what a real controller shows."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import Final, Literal, NamedTuple

from cotick.errors import ModelError
from cotick.library.v2x.broadcasts import Phase, SignalGroup, SignalState, SignalStates

PROTECTED: Final = ("green", "amber")
MOVING: Final = (*PROTECTED, "permissive_green", "permissive_amber")
_MOST_IGNORED: Final = 1000


class Stage(NamedTuple):
    """What the groups show for a time. A group that it leaves out is red."""

    states: Mapping[int, SignalState]
    shortest_s: float
    longest_s: float  # infinite if nothing bounds it
    likely_s: float | None = None


def timed_groups(group_ids: Iterable[int], stages: Iterable[Stage]) -> tuple[SignalGroup, ...]:
    """The groups of a SPaT, each with its next state.

    The first stage is the rest of the present one. A state that lasts through the last stage has no end time.
    """
    stages = tuple(stages)
    groups = []
    for group_id in group_ids:
        now, *upcoming = _phases(group_id, stages)
        ends = now.min_end_s, now.likely_end_s, now.max_end_s
        groups.append(SignalGroup(group_id, now.state, *ends, tuple(upcoming[:1])))
    return tuple(groups)


def _phases(group_id: int, stages: tuple[Stage, ...]) -> Iterator[Phase]:
    runs = [(state, list(run)) for state, run in groupby(stages, lambda one: one.states.get(group_id, "red"))]
    soonest_s = likely_s = latest_s = 0.0
    for state, run in runs[:-1]:
        for stage in run:
            soonest_s, latest_s = soonest_s + stage.shortest_s, latest_s + stage.longest_s
            certain_s = stage.shortest_s if stage.shortest_s == stage.longest_s else math.inf
            likely_s += certain_s if stage.likely_s is None else stage.likely_s
        yield Phase(
            state, *(round(end, 3) if end < math.inf else None for end in (soonest_s, likely_s, latest_s))
        )
    yield Phase(runs[-1][0])


@dataclass
class RealController:
    """The signal states in a real controller's SPaT. Keep one in a field for each junction."""

    intersection_id: int
    group_ids: tuple[int, ...]
    conflicts: tuple[tuple[int, int], ...] = ()
    """Pairs of groups that must never move together."""
    give_way: tuple[tuple[int, int], ...] = ()
    """Pairs that may move together only if one of them is permissive."""
    on_conflict: Literal["fail", "red"] = "fail"
    silence_s: float = 1.5

    heard_s: float | None = None
    states: dict[int, SignalState] = field(default_factory=dict)  # red where the SPaT gave no colour
    ignored: dict[int, str] = field(default_factory=dict)  # why each intersection's SPaT was ignored

    def hear(self, spat: SignalStates, now: float) -> bool:
        """Takes a SPaT. Returns whether it gives any group a colour; dark and flashing do not count."""
        if spat.intersection_id != self.intersection_id:
            if len(self.ignored) < _MOST_IGNORED:
                self.ignored[spat.intersection_id] = f"is not simulated here, where {self.intersection_id} is"
            return False
        lit = {
            group.group_id: group.state
            for group in spat.groups
            if group.group_id in self.group_ids and group.state and group.state not in ("dark", "caution")
        }
        if not lit:
            listed = ", ".join(map(str, self.group_ids))
            self.ignored[spat.intersection_id] = f"never gave a colour to any of the groups {listed}"
            return False
        states: dict[int, SignalState] = {group_id: lit.get(group_id, "red") for group_id in self.group_ids}
        for first, second in list(self._conflicts_in(states)):
            if self.on_conflict == "fail":
                raise ModelError(
                    f"the controller of intersection {self.intersection_id} shows conflicting greens: "
                    f"group {first} is {states[first]} while group {second} is {states[second]}"
                )
            states[first] = states[second] = "red"
        self.states, self.heard_s = states, now
        return True

    def is_in_control(self, now: float) -> bool:
        return self.heard_s is not None and round(now - self.heard_s, 9) <= self.silence_s

    def senders(self) -> dict[str, str | None]:
        """For the model's field `heard_senders`: why each intersection's SPaT was ignored, or None."""
        own = {} if self.heard_s is None else {self.intersection_id: None}
        return {f"intersection {number}": why for number, why in (self.ignored | own).items()}

    def _conflicts_in(self, states: Mapping[int, SignalState]) -> Iterator[tuple[int, int]]:
        for pairs, forbidden in (self.conflicts, MOVING), (self.give_way, PROTECTED):
            yield from (pair for pair in pairs if all(states.get(group) in forbidden for group in pair))
