"""Shows in SUMO the phases that a program has set."""

from collections.abc import Mapping

from libsumo import trafficlight

from cotick.library.city.engine import Request
from cotick.library.city.holds import Hold, changes, state_at
from cotick.library.city.reading.signals import Program


class HeldSignals:
    def __init__(self, programs: Mapping[str, Program]) -> None:
        self.holds: dict[str, Hold] = {}
        self._programs = programs
        self._own_ids: dict[str, str] = {}  # of the programs to go back to

    def show(self, request: Request) -> None:
        """At the beginning of each second."""
        time_s, state_of = request.begin_s, trafficlight.getRedYellowGreenState
        for signal, old in changes(self.holds, request.phases, self._programs, time_s, state_of):
            if not old:
                self._own_ids.setdefault(signal, trafficlight.getProgram(signal))
            elif signal not in self.holds:
                trafficlight.setProgram(signal, self._own_ids[signal])
                trafficlight.setPhase(signal, old.phase)
        for signal, hold in self.holds.items():
            state = state_at(hold.as_program(self._programs[signal]), time_s)
            trafficlight.setRedYellowGreenState(signal, state)
