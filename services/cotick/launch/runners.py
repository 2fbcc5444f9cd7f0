"""Two ways to keep a run going for a program that gives it commands: on its thread, or beside it."""

import contextvars
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Final, TypeAlias

from cotick.collector import young_objects_spared
from cotick.launch.launcher import Launcher, sleep_for
from cotick.simulation.commands import Command, Stop
from cotick.simulation.simulation import Simulation, Wait
from cotick.values.files import Project

# Given what to call with the answer, it makes the command.
Question: TypeAlias = Callable[[Callable[..., None]], Command]

_STOP_PATIENCE_S: Final = 10.0


class Runner(ABC):
    simulation: Simulation
    has_ended = False

    @property
    def can_wait(self) -> bool:
        """False on the run's own thread, where a finalizer may find itself."""
        return True

    @abstractmethod
    def ask(self, question: Question) -> tuple[Any, ...] | None:
        """What the command was answered with, or None if the run has ended first."""

    @abstractmethod
    def end(self, command: Command) -> None:
        """Gives a command that leads to the run's end, and waits for that."""


class InlineRunner(Runner):
    """Models run within the caller's calls, so a debugger and Ctrl-C reach them, and a step costs little."""

    def __init__(self, simulation: Simulation, steps: Iterator[Wait], project: Project) -> None:
        self.simulation, self._steps, self._project = simulation, steps, project

    def ask(self, question: Question) -> tuple[Any, ...] | None:
        answers: list[tuple[Any, ...]] = []
        self.simulation.submit(question(lambda *answer: answers.append(answer)))
        self._go_on(answers)
        return answers[0] if answers else None

    def end(self, command: Command) -> None:
        self.simulation.submit(command)
        self._go_on([])

    def _go_on(self, answers: list[Any]) -> None:
        self.has_ended = True  # unless it waits again
        with self._project.entered(), young_objects_spared():
            for wait in self._steps:
                if answers:
                    self.has_ended = False
                    return
                try:
                    sleep_for(wait)
                except KeyboardInterrupt:
                    self.end(Stop())
                    raise


class ThreadedRunner(Runner):
    """The coordinator has a thread and an event loop of its own, and watches its hosts between commands."""

    def __init__(self, launcher: Launcher, out: Path, *, overwrite: bool) -> None:
        self.simulation, self._launcher = launcher.simulation, launcher
        self._changed = threading.Condition()
        self._error: BaseException | None = None
        self._thread = threading.Thread(
            target=contextvars.copy_context().run,
            args=(self._run, out, overwrite),
            name="cotick-run",
            daemon=True,
        )

    def ask(self, question: Question) -> tuple[Any, ...] | None:
        answers: list[tuple[Any, ...]] = []

        def note(*answer: Any) -> None:
            with self._changed:
                answers.append(answer)
                self._changed.notify_all()

        self._await(question(note), answers)
        return answers[0] if answers else None

    @property
    def can_wait(self) -> bool:
        return threading.current_thread() is not self._thread

    def end(self, command: Command) -> None:
        if self.can_wait:
            self._await(command, [])
        else:
            self.simulation.submit(command)

    def _await(self, command: Command, answers: list[Any]) -> None:
        self._submit(command)
        try:
            with self._changed:
                self._changed.wait_for(lambda: answers or self.has_ended)
        except KeyboardInterrupt:
            self._submit(Stop())
            self._thread.join(_STOP_PATIENCE_S)
            raise
        if self._error:
            error, self._error = self._error, None
            raise error

    def _submit(self, command: Command) -> None:
        self.simulation.submit(command)
        if not self._thread.ident:
            self._thread.start()
        elif service := self._launcher.service:
            service.wake()

    def _run(self, out: Path, overwrite: bool) -> None:
        try:
            self._launcher.run(out, overwrite=overwrite)
        except BaseException as error:
            self._error = error
        with self._changed:
            self.has_ended = True
            self._changed.notify_all()
