"""A lab junction's traffic light: what it announces, and how it obeys a controller or grants priority."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Final

from libsumo import constants, simulation, trafficlight

from cotick.library.city.lab.exchange import Orders, TrafficLight
from cotick.library.v2x import SignalGroup, Stage, timed_groups

_LEAST_GREEN_S: Final = 5.0  # of a phase that has no minDur
_MOST_EXTENSION_S: Final = 20.0
_ONLINE: Final = "online"  # SUMO's name for the program that shows a state which was set


class Signals:
    def __init__(self, head: TrafficLight) -> None:
        self.intersection_id, self.is_controlled = head.intersection_id, False
        self._signal, self._groups = head.signal, head.groups
        self._own_program = trafficlight.getProgram(head.signal)  # to go back to
        self._program: str | None = None  # that the rest is of

    def obey(self, orders: Orders) -> None:
        if letters := dict(orders.controlled).get(self.intersection_id):
            if (program := trafficlight.getProgram(self._signal)) != _ONLINE:
                self._own_program = program
            trafficlight.setRedYellowGreenState(self._signal, letters)
        elif self.is_controlled:
            trafficlight.setProgram(self._signal, self._own_program)
        elif (group_id := dict(orders.favoured).get(self.intersection_id)) is not None:
            self._favour(group_id)
        self.is_controlled = bool(letters)

    def groups(self) -> tuple[SignalGroup, ...]:
        """Where the next phase is yet to be chosen, only the least time is known."""
        self._read_program()
        stages = list(self._stages())
        groups = timed_groups(self._groups.members, stages)
        if len(stages) > 1 or self._program == _ONLINE:
            return groups
        return tuple(replace(group, min_end_s=round(stages[0].shortest_s, 3)) for group in groups)

    def _read_program(self) -> None:
        if (program := trafficlight.getProgram(self._signal)) == self._program != _ONLINE:
            return
        logics = trafficlight.getAllProgramLogics(self._signal)
        logic = next(one for one in logics if one.programID == program)
        self._program, self._type, self._phases = program, logic.type, logic.phases
        self._shown = self._groups.shown([phase.state for phase in self._phases])

    def _stages(self) -> Iterator[Stage]:
        """Two cycles, so that each group's next state has its end too."""
        if self._type == constants.TRAFFICLIGHT_TYPE_NEMA:  # it combines the phases of two rings
            [shown] = self._groups.shown([trafficlight.getRedYellowGreenState(self._signal)])
            yield Stage(shown, 0.0, math.inf)
            return
        index, spent_s = trafficlight.getPhase(self._signal), trafficlight.getSpentDuration(self._signal)
        left_s = self._left_s()
        shortest_s, longest_s, likely_s = self._lengths_s(self._phases[index])
        if shortest_s == longest_s:
            yield Stage(self._shown[index], left_s, left_s, left_s)
        else:
            soonest_s = max(shortest_s - spent_s, 0.0)
            ends_s = (max(length_s - spent_s, left_s, soonest_s) for length_s in (longest_s, likely_s))
            yield Stage(self._shown[index], soonest_s, *ends_s)
        for _ in range(2 * len(self._phases) if len(self._phases) > 1 else 0):
            if (following := self._next(index)) is None:
                return
            index = following
            yield Stage(self._shown[index], *self._lengths_s(self._phases[index]))

    def _left_s(self) -> float:
        return max(float(trafficlight.getNextSwitch(self._signal) - simulation.getTime()), 0.0)

    def _lengths_s(self, phase: Any) -> tuple[float, float, float]:
        if self._type == constants.TRAFFICLIGHT_TYPE_STATIC:
            return phase.duration, phase.duration, phase.duration
        return phase.minDur, phase.maxDur, min(max(phase.duration, phase.minDur), phase.maxDur)

    def _next(self, index: int) -> int | None:
        choices = [choice for choice in self._phases[index].next if choice >= 0]
        if len(choices) > 1 and self._type != constants.TRAFFICLIGHT_TYPE_STATIC:
            return None
        return choices[0] if choices else (index + 1) % len(self._phases)

    def _favour(self, group_id: int) -> None:
        self._read_program()
        greens = [shown[group_id] in ("green", "permissive_green") for shown in self._shown]
        if self._type == constants.TRAFFICLIGHT_TYPE_NEMA or len(greens) < 2 or not any(greens):
            return
        index, spent_s = trafficlight.getPhase(self._signal), trafficlight.getSpentDuration(self._signal)
        phase = self._phases[index]
        if set(phase.state) & set("yYu") or not set(phase.state) & set("Gg"):
            return
        if not greens[index]:
            least_s = phase.minDur if phase.minDur < phase.duration else _LEAST_GREEN_S
            if spent_s >= least_s and (following := self._next(index)) is not None:
                trafficlight.setPhase(self._signal, following)
        elif self._left_s() < 1 and spent_s < self._lengths_s(phase)[1] + _MOST_EXTENSION_S:
            trafficlight.setPhaseDuration(self._signal, 1)
