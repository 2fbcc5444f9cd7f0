"""The living entities, their hosts and their modes, as the coordinator knows them.

Invariant: its memory and its saved form grow with the living, not with those that have come and gone.
"""

from collections.abc import Iterator, Mapping
from typing import Final, NamedTuple, TypeAlias

from cotick.kernel.network_node import NetworkNode
from cotick.kernel.node import Node
from cotick.kernel.outside import find
from cotick.kernel.partition import Partition
from cotick.simulation.observers import Observer
from cotick_protocol.frames import Record

_FEWEST_TO_PRUNE: Final = 64

Mode: TypeAlias = tuple[str, ...]
SavedCensus: TypeAlias = tuple[Mapping[str, tuple[Mode, int]], int]


def is_entity(node: Node) -> bool:
    return node.notice_ports[0] == "x_res"


class _Switched(NamedTuple):
    node: Node  # a new member may take the path of one that has left
    mode: Mode
    times: int


class Census(Observer):
    """An entity on another host tells its mode only through the records of its switches."""

    kinds = frozenset({"resolution"})

    def __init__(self, partition: Partition) -> None:
        self._partition = partition
        self._switched: dict[str, _Switched] = {}
        self._other_switches = 0  # by entities that have left, or that are parts of others
        self._prune_at = _FEWEST_TO_PRUNE

    def entities(self) -> Iterator[Node]:
        """Those that are no part of another entity. A wrapped coupled model may hold some."""
        for node in self._partition.root.walk(into_placed=False):
            if is_entity(node):
                yield node
            elif node.placed:
                yield from (part for part in node.definition.walk() if is_entity(part) and not part.entity)

    def by_host(self) -> dict[str, list[str]]:
        """The paths of what is placed on each host."""
        paths: dict[str, list[str]] = {}
        for node in self._partition.root.walk(into_placed=False):
            if node.placed:
                paths.setdefault(node.host, []).append(node.path)
        return paths

    def mode(self, entity: Node) -> Mode:
        switched = self._switched.get(entity.path)
        return switched.mode if switched and switched.node is entity else entity.mode()

    def mode_at(self, path: str) -> Mode:
        """Empty if there is no such entity, or no longer."""
        node = self._living(path)
        return self.mode(node) if node else ()

    def switches(self) -> tuple[dict[str, int], int]:
        """How often each living entity has switched, if it has; and how often all the others have."""
        self._prune()
        return {path: switched.times for path, switched in self._switched.items()}, self._other_switches

    def on_records(self, records: list[Record]) -> None:
        for record in records:
            if not (node := self._living(record.entity)):
                self._other_switches += 1
                continue
            count = 0
            if (before := self._switched.get(node.path)) and before.node is node:
                count = before.times
            elif before:
                self._other_switches += before.times
            _, new = record.detail
            self._switched[node.path] = _Switched(node, tuple(map(str, new)), count + 1)
        if len(self._switched) > self._prune_at:
            self._prune()

    def save(self) -> SavedCensus:
        self._prune()
        return {path: (one.mode, one.times) for path, one in self._switched.items()}, self._other_switches

    def restore(self, saved: SavedCensus) -> None:
        """After the partition has been restored."""
        switched, self._other_switches = saved
        root = self._partition.root
        self._switched = {path: _Switched(find(root, path), *known) for path, known in switched.items()}

    def _living(self, path: str) -> Node | None:
        node: Node | None = self._partition.root
        for name in path.split("/"):
            network = node.definition if node else None
            node = network.children.get(name) if isinstance(network, NetworkNode) else None
        return node

    def _prune(self) -> None:
        for path in [path for path, one in self._switched.items() if self._living(path) is not one.node]:
            self._other_switches += self._switched.pop(path).times
        self._prune_at = max(_FEWEST_TO_PRUNE, 2 * len(self._switched))
