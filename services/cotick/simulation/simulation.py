"""The one run loop.

Invariants: between two moves the clock has caught up with every host, and only then is input admitted.
Whatever runs a model's code is within the simulation's project, and leaves it before each `yield`.
A decision is logged before it takes effect, so the same decisions and reports give the same run.

`start`, `advance` and `finish` are generators. Each yields grants by host and is sent their reports, or
yields a `Wait`. Whoever drives them carries the grants, and sleeps. With no hosts, `run_alone` does that.
"""

import logging
import math
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import nullcontext
from enum import Enum, auto
from operator import sub
from typing import Any, Final, NamedTuple, TypeAlias, TypeVar

from cotick.kernel.checkpoint import Checkpointer
from cotick.kernel.outside import OutsideInput
from cotick.kernel.partition import Partition
from cotick.kernel.placement import COORDINATOR
from cotick.kernel.time_manager import Move, TimeManager
from cotick.simulation.census import Census, SavedCensus
from cotick.simulation.commands import Admission, Advance, Bounds, Command, Decision, Input, Pace, Stop
from cotick.simulation.inputs import InputQueue
from cotick.simulation.limits import FOR_GOOD, Limit
from cotick.simulation.moving import Relocation, relocate
from cotick.simulation.observers import Observers
from cotick.simulation.pausing import Pausing, StepLimit
from cotick.simulation.status import State
from cotick.values.files import Project, current_project
from cotick_protocol.codec import pack
from cotick_protocol.frames import Grant, Phase, Report, Setup
from cotick_protocol.time import Tag, to_seconds

log = logging.getLogger(__name__)

_TIME_SLICE_S: Final = 0.05  # how long it may go on before its driver gets a turn


class Wait(NamedTuple):
    """There is nothing to do before the clock reads this, unless a command comes."""

    until: float


Result = TypeVar("Result")
Steps: TypeAlias = Generator[dict[str, Grant] | Wait, dict[str, Report], Result]


class Outcome(Enum):
    """Why an advance has ended."""

    REACHED = auto()  # nothing more is due by its time
    DEADLINE = auto()
    LIMITED = auto()  # a limit holds time for good
    STOPPED = auto()


class Snapshot(NamedTuple):
    """This process's part of a run between two instants. It is plain data."""

    time_manager: Any
    partition: bytes
    census: SavedCensus


class Origin(NamedTuple):
    """A whole run between two instants, from which it can go on in any placement. It is plain data."""

    tag: Tag
    partitions: tuple[bytes, ...]
    handed_over: tuple[bytes, ...]
    census: SavedCensus


class Simulation:
    def __init__(
        self, partition: Partition, clock: Callable[[], float] | None = None, project: Project | None = None
    ) -> None:
        """Without a clock it has no time slices and no deadlines. The default project is the caller's."""
        self.partition = partition
        self.state = State.NEW
        self.observers = Observers()
        self.limits: list[Limit] = []
        self.log: Callable[[Decision], None] = lambda decision: None
        self.pace = 0.0  # as last commanded; a limit keeps to it
        self.forked_at_ns = -1  # a branch has its parent's past, so new input waits until that is over
        self.settled_ns = -1  # the last instant that `make` has settled
        self.time_manager = TimeManager(partition, None, self.observers.commit)
        self.pausing = Pausing(self.time_manager)
        self.inputs = InputQueue(partition, self.admit)
        self.census = Census(partition)
        self.observers.add(self.census)
        project = project or current_project()
        self._in_project = project.entered if project else nullcontext
        self._clock = clock or (lambda: 0.0)
        self._commands: deque[Command] = deque()
        self._checkpointer = Checkpointer(partition)

    @property
    def tag(self) -> Tag:
        return self.time_manager.tag

    @property
    def now_ns(self) -> int:
        return self.time_manager.tag[0]

    @property
    def time(self) -> float:
        return to_seconds(self.present_ns)

    @property
    def present_ns(self) -> int:
        return self.pausing.present_ns

    @property
    def pause(self) -> StepLimit | None:
        return self.pausing.pause

    @property
    def backlog(self) -> int:
        """How many commands and inputs wait."""
        return len(self._commands) + len(self.inputs.waiting) + len(self.pausing.requests)

    @property
    def has_slack(self) -> bool:
        """Whether the observers can expect `on_idle` soon."""
        return bool(self.time_manager.hosts) or any(limit.has_slack for limit in self.limits)

    # Commands and input

    def submit(self, command: Command) -> None:
        """Any thread, or a signal handler, may call this. The command is obeyed before the next move."""
        self._commands.append(command)

    def obey(self) -> None:
        """Takes the commands that wait. A driver may call this while a move waits for its reports."""
        while self._commands:
            match command := self._commands.popleft():
                case Input():
                    self.inputs.waiting.append(command)
                case Pace():
                    self.pace = command.pace
                case Stop():
                    self.state = self.state if self.state.has_ended else State.STOPPING
                case _:
                    self.pausing.obey(command)
                    # A driver pauses and goes on at every step, so that is not logged.
                    if self._follow_pause() and not isinstance(command, Advance):
                        log.info("%s at %.12g s", "paused" if self.pause else "going on", self.time)

    def _follow_pause(self) -> bool:
        """Whether the state has changed."""
        if self.state is not (State.RUNNING if self.pause else State.PAUSED):
            return False
        self.state = State.PAUSED if self.pause else State.RUNNING
        return True

    def _hold_at(self, goal: Advance) -> bool:
        """Whether it has only just arrived."""
        if self.pausing.is_held:
            self.inputs.refuse_waiting()
            return False
        self.pausing.hold_at_goal()
        self._follow_pause()
        if goal.answer:
            goal.answer()
        return True

    def admit(self, checked: OutsideInput, at_ns: int = 0) -> None:
        """Between moves: takes input that `partition.check` has passed, ahead of any that waits."""
        self._decide(Admission(self.tag, max(at_ns, self.pausing.stepped_to_ns), checked))

    def _decide(self, decision: Decision) -> None:
        self.log(decision)
        self.apply(decision)

    def apply(self, decision: Decision) -> None:
        """A replay calls this with what the log holds, and `make` in between."""
        if isinstance(decision, Admission):
            self.time_manager.submit(decision.outside, decision.at_ns)
        else:
            self.time_manager.until_ns, self.time_manager.runs_ahead = decision.until_ns, decision.runs_ahead

    # Its life

    def start(
        self, script: Iterable[tuple[int, OutsideInput]] = (), setup: Setup | None = None
    ) -> Steps[None]:
        """`script` has checked inputs with their times. Without `setup`, everything runs in this process."""
        return self._driven(self._start(script, setup))

    def _start(self, script: Iterable[tuple[int, OutsideInput]], setup: Setup | None) -> Steps[None]:
        self._leave_new()
        for at_ns, checked in script:
            self.time_manager.submit(checked, at_ns)
        yield from self.time_manager.start(setup)
        for observer in self.observers.all:
            observer.on_start()

    def snapshot(self) -> Snapshot:
        """Between two instants. Raises UnsavableError if a model cannot be saved."""
        with self._in_project():
            return Snapshot(self.time_manager.save(), self._checkpointer.save(), self.census.save())

    def restore(self, snapshot: Snapshot) -> None:
        """In place of `start`."""
        self._leave_new()
        with self._in_project():
            self.time_manager.restore(snapshot.time_manager)
            self._checkpointer.restore(snapshot.partition)
            self.census.restore(snapshot.census)
            for observer in self.observers.all:
                observer.on_start()

    def origin(self, own: bytes, of_hosts: Iterable[bytes]) -> Origin:
        """From the checkpoints that its own partition and all the hosts have just taken."""
        return Origin(self.tag, (own, *of_hosts), tuple(self.time_manager.handed_over), self.census.save())

    def branch(self, origin: Origin, setup: Setup) -> Steps[None]:
        """In place of `start`: goes on from another run, which may have had another placement."""
        return self._driven(self._branch(origin, setup))

    def _branch(self, origin: Origin, setup: Setup) -> Steps[None]:
        self._leave_new()
        self._checkpointer.restore_into(COORDINATOR, setup.placement, origin.partitions, origin.handed_over)
        self.census.restore(origin.census)
        first = Grant(Phase.PROMISE, origin.tag, setup=setup, checkpoint=pack(origin.partitions))
        yield from self.time_manager.rejoin(origin.tag, setup.placement.values(), first)
        for observer in self.observers.all:
            observer.on_start()

    def _leave_new(self) -> None:
        self.obey()
        if self.state is State.NEW:
            self.state = State.PAUSED if self.pause else State.RUNNING

    def advance(self, until_ns: int | None, deadline: float = math.inf) -> Steps[Outcome]:
        """Makes every move up to and including a time; with None, until nothing is due.

        Once the clock reads `deadline`, it ends between two instants.
        """
        return self._driven(self._advance(until_ns, deadline))

    def _advance(self, until_ns: int | None, deadline: float) -> Steps[Outcome]:
        time_manager, pausing, clock = self.time_manager, self.pausing, self._clock
        yield_at, has_moved = clock() + _TIME_SLICE_S, False
        while True:
            if self._commands:
                self.obey()
            if self.state is State.STOPPING:
                return Outcome.STOPPED
            if self.inputs.waiting and self._is_past_the_fork():
                self.inputs.admit_waiting()
            limits = [limit for limit in self.limits if limit.binds]
            now = clock()
            # Hosts that run ahead may never stop between two instants by themselves.
            is_awaited = (now >= deadline and time_manager.hosts) or (pausing.requests and pausing.goal)
            ends_instant = is_awaited and self._is_within_an_instant()
            is_free = self._set_bounds(self.now_ns if ends_instant else until_ns, is_limited=bool(limits))
            move = time_manager.plan()
            if not is_free and self._before(move):
                continue
            if pausing.requests and (request := pausing.take_request(move)):
                yield from request.serve() or ()
                continue
            if now >= deadline and move and move.tag[0] > time_manager.tag[0]:
                return Outcome.DEADLINE
            if has_moved and now >= yield_at:
                wake_at: float | None = now
            else:
                wake_at = None if is_free else self._held_until(limits, move, now)
            if wake_at == FOR_GOOD:
                return Outcome.LIMITED
            if wake_at is None and move is None and pausing.goal:
                # A limit must see the pause, and a request or an input may have become due.
                if self._hold_at(pausing.goal) and (limits or self.backlog):
                    continue
                wake_at = now + _TIME_SLICE_S
            if wake_at is not None:
                yield Wait(wake_at)
                yield_at, has_moved = clock() + _TIME_SLICE_S, False
                continue
            if move is None:
                return Outcome.REACHED
            has_moved = True
            is_quick = is_free and move.phase is Phase.STEP and not time_manager.hosts
            if is_quick and self._run_ahead_alone(min(yield_at, deadline)):
                continue
            yield from self._make(move)
            for observer in self.observers.of_steps:
                observer.on_steps((clock() - now,))

    def _is_within_an_instant(self) -> bool:
        move = self.time_manager.plan()
        return move is not None and move.tag[0] == self.now_ns

    def _is_past_the_fork(self) -> bool:
        present_ns = self.present_ns
        return present_ns > self.forked_at_ns or (self.pausing.is_held and present_ns == self.forked_at_ns)

    def _set_bounds(self, until_ns: int | None, *, is_limited: bool) -> bool:
        """Decides how far the next move may go. Returns whether it may be more than one tag."""
        until_ns, earlier = self.pausing.within_goal(until_ns), self.inputs.next_earlier
        if earlier and until_ns is None:  # a driver has made the earlier run take samples up to there
            until_ns = max(earlier.after[0], self.now_ns)
        is_free = not (is_limited or self.pausing.watches_each_tag or earlier or self.observers.of_instants)
        if until_ns != self.time_manager.until_ns or is_free != self.time_manager.runs_ahead:
            self._decide(Bounds(self.tag, until_ns, is_free))
        return is_free

    def _before(self, move: Move | None) -> bool:
        """Does what must precede a move. True if that has changed what comes next."""
        if self.inputs.admit_earlier(
            self.tag, move, self.time_manager.until_ns if self.pausing.goal else None
        ):
            return True
        if move is None or move.tag[0] > self.now_ns:
            for observer in self.observers.of_instants:
                observer.on_instant()
        return False

    def _held_until(self, limits: list[Limit], move: Move | None, now: float) -> float | None:
        wake_at = next((at for limit in limits if (at := limit.hold(move)) is not None), None)
        if move and self.pausing.holds(move) and wake_at is None:
            wake_at = now + _TIME_SLICE_S
        if wake_at is not None and not self._commands:
            self.observers.idle()
        return wake_at

    def make(self, move: Move) -> Steps[None]:
        """One move that the time manager has planned, whatever the limits say."""
        return self._driven(self._make(move))

    def _make(self, move: Move) -> Steps[None]:
        yield from self.time_manager.make(move)
        if move.phase is Phase.SETTLE:
            self.settled_ns = move.tag[0]

    def relocate(self, move: Relocation, setup: Setup, outline: bytes | None) -> Steps[str | None]:
        """For a replay of the journal: takes entities to another host, as a `Request` once did."""
        return self._driven(relocate(self.time_manager, move, setup, outline))

    def _run_ahead_alone(self, until: float) -> bool:
        """With no hosts and no limits, there is a quicker way to make most moves. True if it has made any."""
        clock, commands, timers = self._clock, self._commands, self.observers.of_steps
        moments, began_at = [clock()], self.tag
        if commands or moments[0] >= until:
            return False
        for _ in self.time_manager.steps_alone():
            now = clock()
            if timers:
                moments.append(now)
            if now >= until or commands:
                break
        for observer in timers:
            observer.on_steps(list(map(sub, moments[1:], moments)))
        return self.tag != began_at

    def finish(self, outcome: Outcome) -> Steps[None]:
        """Gathers the final state and stops the models, after an advance that has ended like this."""
        yield from self._driven(self.time_manager.finish(completed=outcome is Outcome.REACHED))
        self.state = State.INTERRUPTED if outcome is Outcome.STOPPED else State.COMPLETED

    def close(self) -> None:
        """Tells the observers, and stops whatever still runs."""
        if not self.state.has_ended:
            self.state = State.INTERRUPTED
        with self._in_project():
            for observer in self.observers.all:
                observer.on_end()
            self.partition.abandon()

    def _driven(self, steps: Steps[Result]) -> Steps[Result]:
        """The same steps, within the project. Between them the driver may run another simulation."""
        reports: Any = None
        while True:
            with self._in_project():
                try:
                    asked = steps.send(reports)
                except StopIteration as end:
                    result: Result = end.value
                    return result
            reports = yield asked

    # With no hosts and no limits

    def run_to(self, until_ns: int | None, deadline: float = math.inf) -> bool:
        """Whether it got there by the deadline. If so, that is the time now, even if nothing was due then."""
        if run_alone(self.advance(until_ns, deadline)) is not Outcome.REACHED:
            return False
        if until_ns is not None:
            self.time_manager.pass_time((until_ns, 0))
        return True


def run_alone(steps: Steps[Result]) -> Result:
    """Drives a simulation that has no hosts, and nothing to wait for."""
    try:
        while isinstance(asked := next(steps), Wait):
            pass
    except StopIteration as end:
        result: Result = end.value
        return result
    raise AssertionError(f"nobody is there to take {asked}")
