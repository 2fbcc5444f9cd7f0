"""Basic models that wrap a SimPy environment or a Mesa model.

No checkpoint can hold SimPy's processes or Mesa's agents. A host that is killed recovers by replay.
"""

from typing import Any, ClassVar, Final

from cotick import Input, Inputs, ModelError, Signal, Stepped
from cotick.extras import import_extra

__all__ = ["MesaModel", "SimPyModel"]

_HALF_A_NANOSECOND: Final = 0.5e-9  # the most by which cotick's clock differs from a SimPy event's time


class SimPyModel(Stepped, hooks="setup"):
    """A basic model that runs a SimPy environment. Define `setup`.

    `self.env` follows the run's clock. SimPy processes may read and set the model's fields, and send with
    `self.emit`.
    """

    replay_only = True
    time_unit_s: ClassVar[float] = 1.0  # seconds in one unit of SimPy's time

    period: float | None = None  # seconds between calls of `output`; by default, only SimPy's events count

    def setup(self, env: Any) -> None:
        """Start the SimPy processes here. In a resolution, `adopt` has already run."""

    def queue(self, port: Input[Any]) -> Any:
        """The `simpy.Store` that collects an input's values: `yield self.queue(self.orders).get()`."""
        if port.name not in self._queues:
            self._queues[port.name] = import_extra("simpy").Store(self.env)
        return self._queues[port.name]

    def start(self) -> None:
        """Makes the environment, and calls `setup`."""
        self.env = import_extra("simpy").Environment(self.now / self.time_unit_s)
        self._queues: dict[str, Any] = {}
        self.setup(self.env)

    def next_step(self, longest: float) -> float:
        """Ends the step at SimPy's next event."""
        return min(longest, max(float(self.env.peek()) * self.time_unit_s - self.now, 0.0))

    def step(self, dt: float) -> None:
        """Advances SimPy's clock to the present time. No event lies within a step."""
        if self.env.now < (time := self.now / self.time_unit_s) < self.env.peek():
            self.env.run(until=time)
        self.internal()

    def internal(self) -> None:
        """Runs the SimPy events that are due."""
        while self.env.peek() * self.time_unit_s - self.now <= _HALF_A_NANOSECOND:
            self.env.step()

    def external(self, elapsed: float, inputs: Inputs) -> None:
        """Puts each value in its port's `queue`, and runs the processes that waited for it."""
        self.internal()  # the processes that have just been started ask for their queues
        for name in inputs:
            port = getattr(self, name)
            if name in self._queues or not isinstance(port, Signal):  # a signal needs no queue
                for value in inputs[port]:
                    self.queue(port).put(value)
        self.internal()


class MesaModel(Stepped, hooks="make"):
    """A basic model that runs a Mesa model. Define `make`.

    `self.model` is the Mesa model. It takes one step at each multiple of `period`, as long as it is
    `running`.
    """

    replay_only = True

    def make(self, seed: int) -> Any:
        """Returns the Mesa model, which must use this seed. In a resolution, `adopt` has already run."""
        raise ModelError(f"{type(self).__name__} must define make(self, seed)")

    def start(self) -> None:
        """Calls `make`, with a seed drawn from this model's random stream."""
        self.model = self.make(self.random.getrandbits(32))

    def internal(self) -> None:
        """Steps the Mesa model once."""
        if self.model.running:
            self.model.step()
