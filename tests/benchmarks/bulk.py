"""A large array goes from one entity to another each second, with other content each time.

cotick run bulk.py:Bulk --hosts 2 --until 20
"""

import numpy as np

from cotick import Atomic, Input, Inputs, Network, Output, Outputs


class Source(Atomic):
    sent = Output[np.ndarray]()

    length: int
    count: int = 0

    def start(self) -> None:
        self.hold(1)

    def output(self) -> Outputs:
        yield self.sent(np.arange(self.count, self.count + self.length, dtype=np.float64))

    def internal(self) -> None:
        self.count += 1
        self.hold(1)


class Sink(Atomic):
    received = Input[np.ndarray]()

    total: int = 0

    def external(self, elapsed: float, inputs: Inputs) -> None:
        self.total += sum(int(array.sum()) for array in inputs[self.received])


class Bulk(Network):
    length: int = 1_250_000  # of eight bytes each

    def build(self) -> None:
        source, sink = self.add("source", Source(length=self.length)), self.add("sink", Sink())
        self.connect(source.sent, sink.received)
