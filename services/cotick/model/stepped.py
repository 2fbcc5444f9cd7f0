"""The basic model that advances in steps of time."""

import math

from cotick.errors import ModelError
from cotick.model.atomic import Atomic
from cotick.model.base import overrides
from cotick.model.ports import Event, Outputs
from cotick_protocol.messages import Message


class Stepped(Atomic, hooks="step next_step"):
    """It is stepped at each multiple of its period, and for the part of a step that input or a switch ends.

    `output` runs at time 0 and after each whole step. `internal` and `external` find it stepped up to now.
    """

    period: float | None = 1.0  # seconds

    def _prepare(self) -> None:
        super()._prepare()
        if self.period is not None and not 1e-9 <= self.period < math.inf:
            raise ModelError(f"{type(self).__name__}'s period must be positive or None, not {self.period}")
        if overrides(self, Atomic, "confluent"):
            raise ModelError(f"{type(self).__name__} is stepped, so it has `internal` and then `external`")

    def step(self, dt: float) -> Outputs | None:
        """Advances the fields over the `dt` seconds that have just passed, in which no signal has changed.

        What it yields leaves at the next microstep. For `publish` within a step, it runs on a copy.
        """
        return None

    def next_step(self, longest: float) -> float:
        """After each transition: in how many seconds the step ends. `longest` is the rest of the period."""
        return longest

    def emit(self, outputs: Outputs | Event | Message) -> None:
        """From any transition: sends an event or a message, or several, at the next microstep."""
        self._context.emit([outputs] if isinstance(outputs, Event | Message) else outputs)

    def hold(self, duration: float) -> None:
        raise ModelError("a stepped model's deadline follows from its `period`; to send at once, call `emit`")

    def passivate(self) -> None:
        raise ModelError("a stepped model rests while its `period` is None")
