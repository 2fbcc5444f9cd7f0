"""A SimPy environment, or a Mesa model, as a basic model.

Their processes and agents are no data, so no checkpoint holds them. A killed host comes back by replay.
"""

from typing import Any, ClassVar, Final

from cotick import Input, Inputs, ModelError, Signal, Stepped
from cotick.extras import import_extra

__all__ = ["MesaModel", "SimPyModel"]

_HALF_A_NANOSECOND: Final = 0.5e-9  # cotick's clock is that far from an event's own time, at most


class SimPyModel(Stepped, hooks="setup"):
    """`self.env` keeps the run's time. Its processes may read and set fields, and call `self.emit`."""

    replay_only = True
    time_unit_s: ClassVar[float] = 1.0  # of the environment's clock

    period: float | None = None

    def setup(self, env: Any) -> None:
        """Starts the processes. As a resolution, it has adopted the public state by now."""

    def queue(self, port: Input[Any]) -> Any:
        """The `simpy.Store` in which an input's values wait: `yield self.queue(self.orders).get()`."""
        if port.name not in self._queues:
            self._queues[port.name] = import_extra("simpy").Store(self.env)
        return self._queues[port.name]

    def start(self) -> None:
        self.env = import_extra("simpy").Environment(self.now / self.time_unit_s)
        self._queues: dict[str, Any] = {}
        self.setup(self.env)

    def next_step(self, longest: float) -> float:
        return min(longest, max(float(self.env.peek()) * self.time_unit_s - self.now, 0.0))

    def step(self, dt: float) -> None:
        """Moves the clock alone, since each event ends a step."""
        if self.env.now < (time := self.now / self.time_unit_s) < self.env.peek():
            self.env.run(until=time)
        self.internal()

    def internal(self) -> None:
        while self.env.peek() * self.time_unit_s - self.now <= _HALF_A_NANOSECOND:
            self.env.step()

    def external(self, elapsed: float, inputs: Inputs) -> None:
        self.internal()  # the processes that have just been started ask for their queues
        for name in inputs:
            port = getattr(self, name)
            if name in self._queues or not isinstance(port, Signal):  # a signal needs no queue
                for value in inputs[port]:
                    self.queue(port).put(value)
        self.internal()


class MesaModel(Stepped, hooks="make"):
    """`self.model` takes a whole step at each multiple of the period, while it is `running`."""

    replay_only = True

    def make(self, seed: int) -> Any:
        """The Mesa model, which must be given this seed. As a resolution, it has adopted the public state."""
        raise ModelError(f"{type(self).__name__} must define make(self, seed)")

    def start(self) -> None:
        self.model = self.make(self.random.getrandbits(32))

    def internal(self) -> None:
        if self.model.running:
            self.model.step()
