"""The basic model that advances in steps of time."""

import math

from cotick.errors import ModelError
from cotick.model.atomic import Atomic
from cotick.model.base import overrides
from cotick.model.ports import Event, Outputs
from cotick_protocol.messages import Message


class Stepped(Atomic, hooks="step next_step"):
    """A basic model that advances in time steps. Define `step`, and set `period`.

    A step ends at each multiple of `period`. Input or a switch ends a step early. `output` runs at time 0 and
    after each whole step. When `internal` or `external` runs, the model has already been stepped to the
    present time.
    """

    period: float | None = 1.0  # seconds in a whole step; with None, the model waits for input

    def _prepare(self) -> None:
        super()._prepare()
        if self.period is not None and not 1e-9 <= self.period < math.inf:
            raise ModelError(f"{type(self).__name__}'s period must be positive or None, not {self.period}")
        if overrides(self, Atomic, "confluent"):
            raise ModelError(f"{type(self).__name__} is stepped, so it cannot override `confluent`")

    def step(self, dt: float) -> Outputs | None:
        """Advances the fields over the last `dt` seconds. No signal has changed during that time.

        What it yields is sent at the next microstep. If the public state is needed within a step, cotick
        calls `step` on a copy of the model.
        """
        return None

    def next_step(self, longest: float) -> float:
        """Returns the seconds until the step ends. Override it to end a step early.

        It is called after each transition. `longest` is the rest of the period.
        """
        return longest

    def emit(self, outputs: Outputs | Event | Message) -> None:
        """Sends an event, a message, or several of them, at the next microstep. Call it in any transition."""
        self._context.emit([outputs] if isinstance(outputs, Event | Message) else outputs)

    def hold(self, duration: float) -> None:
        """Not allowed: the deadline follows from `period` and `next_step`."""
        raise ModelError("a stepped model's deadline follows from its `period`; to send at once, call `emit`")

    def passivate(self) -> None:
        """Not allowed: set `period` to None instead."""
        raise ModelError("a stepped model cannot call `passivate`; set its `period` to None")
