"""Which host runs which entity. Every partition keeps a copy, and they all decide alike."""

from collections import Counter
from collections.abc import Mapping
from typing import Final

COORDINATOR: Final = ""  # the host of the networks above the entities; in one process, of everything


class Placement:
    def __init__(self, planned: Mapping[str, str]) -> None:
        # A name that comes back returns to its host, where its message ids and streams were counted.
        self.hosts_by_path = dict(planned)
        self.load = Counter(dict.fromkeys(planned.values(), 0))

    def place(self, path: str, preferred: str | None) -> str:
        if not self.load:
            return COORDINATOR
        if path not in self.hosts_by_path:
            least_loaded = min(self.load, key=self.load.__getitem__)
            self.hosts_by_path[path] = preferred if preferred and preferred in self.load else least_loaded
        self.load[self.hosts_by_path[path]] += 1
        return self.hosts_by_path[path]

    def release(self, host: str) -> None:
        if host in self.load:
            self.load[host] -= 1
