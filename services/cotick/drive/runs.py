"""The runs of this process that can be driven: a bare simulation, or one with a folder and perhaps hosts."""

import os
import time
from collections.abc import Callable, Generator, Sequence
from functools import partial
from typing import Any, Protocol

from cotick.coordinator.emissions import RECORD_BYTES, Emissions, emissions
from cotick.errors import InputError, ModelError, RunError, listing
from cotick.kernel.outside import OutsideChange, OutsideInput
from cotick.launch.api import File, Hosts, destination, hosting
from cotick.launch.branch import Brancher, Fork
from cotick.launch.launcher import Launcher
from cotick.launch.result import Result
from cotick.launch.runners import InlineRunner, Question, Runner, ThreadedRunner
from cotick.scenario import Scenario
from cotick.scenario.importing import executions_of
from cotick.simulation.commands import Advance, Continue, Request, Stop
from cotick.simulation.requests import Fields, Names, answered, look, look_at_end, next_instant
from cotick.simulation.simulation import Simulation


class Clock(Protocol):
    """What `Driver` needs of a run."""

    @property
    def now_ns(self) -> int: ...
    @property
    def until_ns(self) -> int | None: ...
    def advance(self, until_ns: int) -> None: ...
    def next_instant(self) -> int | None: ...
    def look(self, wanted: Sequence[Names], *, whole_arrays: bool = False) -> tuple[Fields, Fields]: ...


class Run(Clock, Protocol):
    """What `Simulation` needs besides."""

    @property
    def hosts(self) -> Hosts: ...
    def give(self, inputs: Sequence[OutsideInput]) -> None: ...
    def emissions(self, path: str, port: str, cursor: int) -> Emissions: ...
    def fork(self) -> tuple[Scenario, Fork]: ...
    def finish(self) -> Result: ...
    def close(self) -> None: ...


class BareRun:
    def __init__(self, runner: Runner) -> None:
        self._runner, self._simulation = runner, runner.simulation

    @property
    def now_ns(self) -> int:
        return self._simulation.present_ns

    @property
    def until_ns(self) -> int | None:
        return self._simulation.partition.state.settings.until_ns

    def advance(self, until_ns: int) -> None:
        self._ask(lambda answer: Advance(until_ns, answer))

    def next_instant(self) -> int | None:
        (time_ns,) = self._ask(lambda answer: Request(lambda: answer(next_instant(self._simulation))))
        return time_ns  # type: ignore[no-any-return]

    def look(self, wanted: Sequence[Names], *, whole_arrays: bool = False) -> tuple[Fields, Fields]:
        state, properties = self._result_of(partial(look, wanted=wanted, whole_arrays=whole_arrays))
        return state, properties

    def _result_of(self, task: Callable[[Simulation], Generator[Any, Any, Any]]) -> Any:
        def serve(answer: Callable[[Any], None]) -> Generator[Any, Any, None]:
            answer((yield from task(self._simulation)))

        return self._ask(lambda answer: Request(lambda: serve(answer)))[0]

    def _ask(self, question: Question) -> tuple[Any, ...]:
        if self._runner.has_ended or (answer := self._runner.ask(question)) is None:
            raise self._why_ended()
        return answer

    def _why_ended(self) -> BaseException:
        return RunError(f"the simulation has ended, at {self._simulation.time:.12g} s")


class LaunchedRun(BareRun):
    def __init__(self, launcher: Launcher, at_ns: int, out: File | None, *, force: bool) -> None:
        """Starts it, and takes it to a time."""
        folder, self._scratch = destination(out)
        self._launcher, self._owner, launcher.is_driven = launcher, os.getpid(), True
        self._has_raised = False
        self._executions = executions_of(launcher.scenario.files)
        super().__init__(
            ThreadedRunner(launcher, folder, overwrite=force)
            if launcher.needs_bus
            else InlineRunner(
                launcher.simulation, launcher.steps(folder, overwrite=force), launcher.scenario.project
            )
        )
        self.advance(at_ns)

    @classmethod
    def of_branch(
        cls, scenario: Scenario, fork: Fork, hosts: Hosts, out: File | None, *, force: bool
    ) -> "LaunchedRun":
        if hosts and not scenario.reference:
            raise InputError(
                "hosts cannot make a model that was given as an object; give the parent hosts too"
            )
        if scenario.commands and not hosts:
            raise InputError(
                f"{listing(scenario.commands)} cannot run in this process; give the branch hosts"
            )
        brancher = Brancher(scenario, fork, hosting(hosts, is_kept=bool(out)), time.monotonic())
        return cls(brancher, fork.at_ns, out, force=force)

    @property
    def hosts(self) -> Hosts:
        return self._launcher.where.hosts

    def look(self, wanted: Sequence[Names], *, whole_arrays: bool = False) -> tuple[Fields, Fields]:
        if self._runner.has_ended and (at_end := look_at_end(self._launcher.summary)):
            return at_end
        return super().look(wanted, whole_arrays=whole_arrays)

    def give(self, inputs: Sequence[OutsideInput]) -> None:
        (refusal,) = self._ask(lambda answer: answered(self._simulation, inputs, 0, answer))
        if refusal:
            raise InputError(refusal)

    def emissions(self, path: str, port: str, cursor: int) -> Emissions:
        def read() -> Emissions | ModelError:
            try:
                return emissions(self._launcher.controller, path, port, cursor, RECORD_BYTES)
            except ModelError as error:
                return error

        found = (
            read() if self._runner.has_ended else self._ask(lambda answer: Request(lambda: answer(read())))[0]
        )
        if isinstance(found, ModelError):
            raise InputError(str(found))
        return found

    def fork(self) -> tuple[Scenario, Fork]:
        controller, executions = self._launcher.controller, executions_of(self._executions)
        for file in (file for file, one in self._executions.items() if executions.get(file) is not one):
            raise InputError(
                f"{file.name} has run again since this simulation began, so a branch would have other code"
            )
        point = (
            None if self._runner.has_ended else self._result_of(lambda _: controller.recovery.branch_point())
        )
        return self._launcher.scenario, Fork(controller.folder, self.now_ns, point=point)

    def finish(self) -> Result:
        if not self._runner.has_ended and self.until_ns is None:
            self._mark_the_present()
        self._runner.end(Continue())
        if self._launcher.error or self._launcher.summary.get("status") != "completed":
            raise self._why_ended()
        return Result(self._launcher.summary, self._scratch)

    def close(self) -> None:
        if os.getpid() != self._owner:  # a forked process has a copy of its parent's objects
            return
        if not self._runner.has_ended and self._runner.can_wait:
            self._mark_the_present()
        self._runner.end(Stop())

    def _mark_the_present(self) -> None:
        """A run ends at its last tag, so a replay must find one where the driver has taken the time."""
        self._runner.ask(lambda answer: answered(self._simulation, [OutsideChange()], 0, answer))

    def _why_ended(self) -> BaseException:
        error = self._launcher.error
        is_news, self._has_raised = not self._has_raised, True
        return error if error and (is_news or isinstance(error, RunError)) else super()._why_ended()
