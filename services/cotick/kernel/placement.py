"""Which host runs which entity. Every partition keeps a copy, and they all decide alike."""

from collections import Counter
from collections.abc import Mapping
from typing import Final

COORDINATOR: Final = ""  # the host of the networks above the entities; in one process, of everything


class Placement:
    def __init__(self, planned: Mapping[str, str]) -> None:
        self.planned = planned
        self.load = Counter(dict.fromkeys(planned.values(), 0))  # of the hosts that take new members

    def place(self, path: str, earlier: str | None, preferred: str | None) -> str:
        """Its earlier, its planned or its preferred host, if the run has that; else the least loaded."""
        if not self.planned:
            return COORDINATOR
        host = next(filter(self.load.__contains__, (earlier, self.planned.get(path), preferred)), None)
        host = host or min(self.load, key=self.load.__getitem__)
        self.take(host)
        return host

    def take(self, host: str) -> None:
        if host in self.load:
            self.load[host] += 1

    def release(self, host: str) -> None:
        if host in self.load:
            self.load[host] -= 1
