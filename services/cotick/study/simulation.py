"""A partition with no hosts, run a piece at a time."""

import math
import time
from collections.abc import Callable

from cotick.kernel.partition import Partition
from cotick.kernel.time_manager import TimeManager, alone
from cotick_protocol.frames import Phase, Record


class Simulation:
    def __init__(self, partition: Partition) -> None:
        self.partition = partition
        self.records: list[Record] = []
        self.time_manager = TimeManager(partition, None, self.records.extend)
        self.after_instant: Callable[[], None] = lambda: None
        self.settled_ns = -1  # the last instant that has settled

    @property
    def now_ns(self) -> int:
        return self.time_manager.tag[0]

    def run_to(self, until_ns: int | None, deadline: float = math.inf) -> bool:
        """Whether it got there before the processor clock reached `deadline`. It stops between instants."""
        time_manager = self.time_manager
        time_manager.until_ns = until_ns
        while move := time_manager.plan():
            if move.tag[0] > time_manager.tag[0]:
                self.after_instant()
                if deadline < math.inf and time.process_time() > deadline:
                    return False
            alone(time_manager.make(move))
            if move.phase is Phase.SETTLE:
                self.settled_ns = move.tag[0]
        self.after_instant()
        if until_ns is not None:
            time_manager.tag = self.partition.state.tag = max(time_manager.tag, (until_ns, 0))
        return True
