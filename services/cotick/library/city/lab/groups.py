"""Between SUMO's links, each with a letter for its state, and the signal groups of a SPaT."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Final, NamedTuple, TypeAlias

from cotick import InputError
from cotick.library.v2x import SignalState
from cotick.library.v2x.signals import MOVING, PROTECTED

Pairs: TypeAlias = tuple[tuple[int, int], ...]

# From the most restrictive on. A group whose links differ shows the first that any has.
_STATES: Final[dict[str, SignalState]] = {
    "r": "red",
    "u": "red_amber",
    "y": "amber",
    "Y": "amber",
    "s": "stop_then_proceed",
    "o": "caution",
    "O": "dark",
    "g": "permissive_green",
    "G": "green",
}
_LETTERS: Final = {state: letter for letter, state in reversed(_STATES.items())} | {"permissive_amber": "y"}
_MOST_GROUPS: Final = 254


class Link(NamedTuple):
    """All the connections that one letter of a state is for."""

    approach: str  # the edge that they come from, or the crossing
    foes: frozenset[int]  # the links that cross it or merge with it
    conflicts: frozenset[int]  # those of them with which not even a permissive green may be shown
    yields_to: frozenset[int]  # when both may go


@dataclass(frozen=True)
class Groups:
    links: Mapping[int, Link]
    members: Mapping[int, tuple[int, ...]]  # the links of each group
    size: int  # the letters of a state

    @classmethod
    def by_program(cls, signal: str, links: Mapping[int, Link], states: Sequence[str]) -> "Groups":
        """The links of one approach that always show the same are a group."""
        alike: dict[tuple[str, ...], list[int]] = {}
        for index, link in sorted(links.items()):
            alike.setdefault((link.approach, *(state[index] for state in states)), []).append(index)
        if len(alike) > _MOST_GROUPS:
            raise InputError(f"junction {signal!r} has more signal groups than a SPaT can have")
        return cls(links, dict(enumerate(map(tuple, alike.values()), 1)), len(states[0]))

    @classmethod
    def as_given(
        cls, signal: str, links: Mapping[int, Link], size: int, members: Mapping[int, tuple[int, ...]]
    ) -> "Groups":
        given = [index for indices in members.values() for index in indices]
        faults = [f"group {group_id} has none" for group_id, indices in members.items() if not indices]
        faults += [f"there is no link {index}" for index in given if not 0 <= index < size]
        faults += [f"link {index} is in {given.count(index)}" for index in links if given.count(index) != 1]
        if faults:
            raise InputError(
                f"each link of junction {signal!r} belongs in one group, and {faults[0]}; "
                "`cotick junctions` lists them"
            )
        return cls(links, dict(sorted(members.items())), size)

    def group_of(self, link: int) -> int:
        return next(group_id for group_id, indices in self.members.items() if link in indices)

    def shown(self, states: Sequence[str]) -> list[dict[int, SignalState]]:
        """What the groups show in each phase of a cycle. An amber is permissive if its green was."""
        order, before, phases = list(_STATES), dict[int, SignalState](), []
        for state in [*states, *states]:
            now = {
                group_id: _STATES[min((state[index] for index in indices), key=order.index)]
                for group_id, indices in self.members.items()
            }
            for group_id, was in before.items():
                if now[group_id] == "amber" and was not in PROTECTED:
                    now[group_id] = "permissive_amber"
            phases.append(before := now)
        return phases[len(states) :]

    def letters(self, shown: Mapping[int, SignalState]) -> str:
        """SUMO's state. A link still gives way within its own group, as a left turn does to a crossing."""
        letters = ["r"] * self.size
        for group_id, indices in self.members.items():
            for index in indices:
                letters[index] = _LETTERS[shown.get(group_id, "red")]
        green = {index for index, letter in enumerate(letters) if letter == "G"}
        for indices in self.members.values():
            for index in green.intersection(indices, self.links):
                if self.links[index].yields_to.intersection(indices):
                    letters[index] = "g"
        return "".join(letters)

    def rules(self, states: Sequence[str]) -> tuple[Pairs, Pairs]:
        """The pairs of groups that conflict, and those that may go together if one is permissive.

        What the junction's own program shows is always allowed.
        """
        phases, conflicts, give_way = self.shown(states), list[tuple[int, int]](), list[tuple[int, int]]()

        def ever_both(pair: Iterable[int], among: tuple[str, ...]) -> bool:
            return any(all(phase[group_id] in among for group_id in pair) for phase in phases)

        for pair in combinations(self.members, 2):
            links = [self.links[index] for index in self.members[pair[0]] if index in self.links]
            others = self.members[pair[1]]
            if all(link.foes.isdisjoint(others) for link in links) or ever_both(pair, PROTECTED):
                continue
            may_give_way = all(link.conflicts.isdisjoint(others) for link in links)
            (give_way if may_give_way or ever_both(pair, MOVING) else conflicts).append(pair)
        return tuple(conflicts), tuple(give_way)
