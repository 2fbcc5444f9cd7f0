"""The basic model: Parallel DEVS."""

import math

from cotick.model.base import Model
from cotick.model.ports import Inputs, Outputs


class Atomic(Model, hooks="output internal external confluent"):
    """The basic model of Parallel DEVS: a state, a deadline, and transitions. All methods are optional.

    When the deadline comes, cotick calls `output` and then `internal`. When input comes, it calls `external`.
    A model has no deadline until it calls `hold`, usually in `start`.
    """

    def output(self) -> Outputs:
        """Yields events and messages when the deadline comes, just before `internal` (λ).

        It must not change the model, because cotick may call it early or more than once.
        """
        return ()

    def internal(self) -> None:
        """The transition at the deadline (δint). Call `hold` here to set the next deadline."""

    def external(self, elapsed: float, inputs: Inputs) -> None:
        """The transition on input (δext), `elapsed` seconds after the last transition.

        The deadline stays as it is, unless you call `hold` or `passivate`.
        """

    def confluent(self, inputs: Inputs) -> None:
        """The transition when the deadline and input coincide (δcon). By default: `internal`, `external`."""
        self.internal()
        self.external(0.0, inputs)

    def hold(self, duration: float) -> None:
        """Sets the deadline `duration` seconds from now (ta). Zero means the next microstep."""
        self._context.hold(duration)

    def passivate(self) -> None:
        """Cancels the deadline, so that only input will wake the model."""
        self._context.hold(math.inf)
