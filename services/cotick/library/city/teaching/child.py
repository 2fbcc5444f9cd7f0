"""The process in which SUMO drives a trial."""

from collections.abc import Set

from cotick.library.city.engine import Handover, Request, Step
from cotick.library.city.fine.child import Server, main
from cotick.library.city.teaching.trial import Observation, Trial


class TrialServer(Server):
    def load(self) -> Step:
        begin_s = self._part.plan.begin_s
        self.take_over(begin_s, Handover((), {}), self._part.plan.seed)
        return self.step(Request(begin_s, begin_s + 1))

    def begin_trial(self, begin_s: int, counted: Set[int]) -> None:
        self.take_over(begin_s, Handover((), {}), self._part.plan.seed)
        self._trial = Trial(self._part, self._engine, begin_s, 1, counted)

    def run_until(self, time_s: int) -> Observation:
        return self._trial.run_until(time_s)


if __name__ == "__main__":
    main(TrialServer)
