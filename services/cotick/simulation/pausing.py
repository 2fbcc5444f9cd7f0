"""Where a run has been asked to wait: a pause, the end of a `Step`, the goal of an `Advance`, a `Request`.

Invariant: time stops only between two instants.
"""

from cotick.kernel.time_manager import Move, TimeManager
from cotick.simulation.commands import Advance, Continue, Pause, Request, Step


class StepLimit:
    """How far a paused run may go: to the end of its instant, or as far as a `Step` has allowed."""

    def __init__(self, reach_ns: int = 0, *, owes_an_instant: bool = False) -> None:
        self.reach_ns = reach_ns
        self._owes_an_instant = owes_an_instant  # however far off the next one is

    def permits(self, next_ns: int, now_ns: int) -> bool:
        if next_ns > now_ns and self._owes_an_instant:
            self.reach_ns, self._owes_an_instant = max(self.reach_ns, next_ns), False
        return next_ns <= max(now_ns, self.reach_ns)


class Pausing:
    def __init__(self, time_manager: TimeManager) -> None:
        self.pause: StepLimit | None = None
        self.goal: Advance | None = None
        self.is_held = False  # it is paused at the goal
        self.stepped_to_ns = 0  # where the last `Step` or `Advance` has ended, even if nothing was due then
        self.requests: list[Request] = []
        self._time_manager = time_manager

    @property
    def present_ns(self) -> int:
        return max(self._time_manager.tag[0], self.stepped_to_ns)

    @property
    def watches_each_tag(self) -> bool:
        """With a goal, a request is looked for between moves. Without one, after each tag."""
        return bool((self.pause and not self.is_held) or (self.requests and not self.goal))

    def obey(self, command: Advance | Request | Pause | Step | Continue) -> None:
        match command:
            case Advance():
                if self.goal and self.goal.answer and not self.is_held:
                    self.requests.append(Request(self.goal.answer))
                self.goal, self.is_held, self.pause = command, False, None
            case Request():
                self.requests.append(command)
            case Pause() if not self.is_held:
                self._set_pause(StepLimit())
            case Step():
                from_ns = max(self.present_ns, self.pause.reach_ns if self.pause else 0)
                self._set_pause(StepLimit(from_ns + command.duration_ns, owes_an_instant=True))
            case Continue():
                self._set_pause(None)

    def _set_pause(self, pause: StepLimit | None) -> None:
        self.pause = pause
        if self.is_held:
            self.goal, self.is_held = None, False

    def within_goal(self, until_ns: int | None) -> int | None:
        if not self.goal:
            return until_ns
        goal_ns = max(self.goal.until_ns, self.present_ns)
        return goal_ns if until_ns is None else min(goal_ns, until_ns)

    def hold_at_goal(self) -> None:
        """When nothing more is due by the goal."""
        self.stepped_to_ns = self._time_manager.until_ns or 0
        self.pause, self.is_held = StepLimit(self.stepped_to_ns), True

    def holds(self, move: Move) -> bool:
        if not self.pause or self.pause.permits(move.tag[0], self.present_ns):
            return False
        self.stepped_to_ns = max(self.stepped_to_ns, self.pause.reach_ns)
        return True

    def take_request(self, move: Move | None) -> Request | None:
        """One that is due, if the next move begins a new instant."""
        if move is None or move.tag[0] > self.present_ns:
            for index, request in enumerate(self.requests):
                if request.at_ns <= self.present_ns:
                    return self.requests.pop(index)
        return None
