"""A model's link to its run: the time, its random streams, its deadline and its outbox."""

from collections.abc import Mapping
from random import Random
from typing import Any, Final, NoReturn, Protocol

from cotick.errors import ModelError
from cotick.model.metrics import Note
from cotick.model.ports import Outputs


class Clock(Protocol):
    @property
    def now(self) -> float:
        """The simulated time in seconds."""

    @property
    def run_end_s(self) -> float | None:
        """The run's end time in seconds, if it has one."""


def _refuse() -> NoReturn:
    raise ModelError("this model is not running yet: use time and randomness in `start` or later")


class _StoppedClock:
    @property
    def now(self) -> float:
        _refuse()

    @property
    def run_end_s(self) -> float | None:
        _refuse()


class Context:
    """The context of a model that is not running. The kernel gives a running model a subclass."""

    def __init__(self) -> None:
        self.path = self.rank = ""
        self.clock: Clock = _StoppedClock()

    def elapsed(self) -> float:
        _refuse()

    def random(self) -> Random:
        _refuse()

    def rng(self) -> Any:
        _refuse()

    def hold(self, duration: float) -> None:
        _refuse()

    def emit(self, outputs: Outputs) -> None:
        """Puts events and messages in the outbox. They are sent at the next microstep."""
        _refuse()

    def owns(self, field: str) -> bool:
        _refuse()

    def note_metric(self, note: Note, name: str, value: float) -> None:
        _refuse()

    def shared_rules(self) -> tuple[Any, ...]:
        return ()

    def in_transit(self, target: tuple[str, str]) -> list[Any]:
        return []

    def running_models(self) -> Mapping[str, Any]:
        """An entity's active resolutions, or a coupled model's selected network, by name."""
        return {}


NOT_RUNNING: Final = Context()
