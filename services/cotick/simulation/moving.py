"""Entities go to another host between two instants. No tag is made, and no model can tell.

Their host exports them as a part of a checkpoint. Then every partition follows the same `Relocation`.

Invariant: the counters of an address go wherever its entity goes. A host that is left with no entity also
gives up the counters of those that have departed, and all that waits in it, so that it can be dismissed.
"""

from collections.abc import Generator, Iterator
from typing import NamedTuple, Self, TypeAlias

from cotick.kernel import structure, tree
from cotick.kernel.checkpoint import Checkpointer, opened
from cotick.kernel.counters import Counters
from cotick.kernel.node import ROOT, Node
from cotick.kernel.outside import find
from cotick.kernel.partition import Partition
from cotick.kernel.restoration import Restoration
from cotick.kernel.saved import SavedPartition, saved_partition
from cotick.kernel.time_manager import TimeManager
from cotick.model.metrics import merge
from cotick_protocol.envelope import MAX_FRAME_BYTES
from cotick_protocol.frames import Change, Grant, Phase, Report, Setup

_Address: TypeAlias = tuple[str, ...]


class Relocation(NamedTuple):
    entities: tuple[str, ...]
    source: str
    target: str
    drains: bool  # the source has no other entity
    exported: bytes | None = None  # for those two hosts

    def as_change(self) -> Change:
        return Change(ROOT, "move", self._asdict())

    @classmethod
    def of(cls, change: Change) -> Self:
        return cls(**change.details)


def relocate(
    time_manager: TimeManager, move: Relocation, setup: Setup, outline: bytes | None
) -> Generator[dict[str, Grant], dict[str, Report], str | None]:
    """The coordinator's part. Returns why the entities have stayed, if they have.

    A new host builds the tree from `outline`, a checkpoint of the coordinator's partition.
    """
    source, target, tag, hosts = move.source, move.target, time_manager.tag, time_manager.hosts
    hosts.setdefault(target, Report())
    reports = yield from time_manager.ask({source: Grant(Phase.EXPORT, tag, changes=(move.as_change(),))})
    exported = reports[source].checkpoint
    hosts[source] = reports[source]._replace(checkpoint=None)
    if not exported or len(exported) + len(outline or b"") > 0.9 * MAX_FRAME_BYTES:
        if outline:
            time_manager.release(target)
        return reports[source].unsaved or "the state does not fit in a frame"
    follow(time_manager.partition, move)
    grant = Grant(Phase.MOVE, tag, changes=(move.as_change(),), lookahead_ns=time_manager.lookahead_anew())
    grants = dict.fromkeys(time_manager.partition.state.placement.load, grant)
    for host in grants.keys() & {source, target}:
        grants[host] = grant._replace(changes=(move._replace(exported=exported).as_change(),))
    if outline:
        grants[target] = grants[target]._replace(setup=setup, checkpoint=outline)
    if move.drains:
        time_manager.release(source)
    yield from time_manager.ask(grants)
    return None


def export(partition: Partition, checkpointer: Checkpointer, move: Relocation) -> bytes:
    """Raises UnsavableError."""
    partition.discard_promise()
    whole = saved_partition(partition)
    entities = {path: whole.entities[path] for path in move.entities}
    for entity in entities.values():  # each partition keeps the proxy that its own network holds
        entity.nodes[0] = entity.nodes[0]._replace(proxy=None)
    counters = tuple((address, group[address[-1]].saved()) for address, group in _moving(partition, move))
    metrics = {series: value for series, value in whole.metrics.items() if _goes_along(series[1], move)}
    entries = whole.entries if move.drains else []
    part = whole._replace(outer=[], entities=entities, entries=entries, counters=counters, metrics=metrics)
    return checkpointer.packed(part)


def follow(partition: Partition, move: Relocation) -> None:
    state = partition.state
    partition.discard_promise()
    nodes, places = [find(partition.root, path) for path in move.entities], list(_moving(partition, move))
    load = state.placement.load
    load[move.target] += len(nodes)
    if state.host == move.source:
        for node in nodes:
            _stop(node)
        state.metrics = {key: value for key, value in state.metrics.items() if not _goes_along(key[1], move)}
    else:
        load[move.source] -= len(nodes)
    if move.drains:
        del load[move.source]
    if move.exported:
        saved = opened(move.exported, is_own=False)
        counted = dict(saved.counters)
        for address, group in places:
            group[address[-1]] = Counters.restored({move.source: counted[address]})
        _Arrival(partition, [saved], state.host, {}).replace(nodes, saved, move.target)
    else:
        for node in nodes:
            for part in (node, *node.definition.walk()):
                part.host = move.target
    for address, group in places:
        group[address[-1]].host = move.target
    state.forget_routes()


def _goes_along(path: str, move: Relocation) -> bool:
    return move.drains or any(f"{path}/".startswith(f"{entity}/") for entity in move.entities)


def _moving(partition: Partition, move: Relocation) -> Iterator[tuple[_Address, dict[str, Counters]]]:
    """The counters that move: the address of each, and the group that holds it."""
    own = {id(find(partition.root, path).counters) for path in move.entities}
    networks: list[tuple[_Address, Counters]] = [((), partition.root.counters)]
    for address, network in networks:  # it grows as it is walked
        for group in (network.scope.present, network.scope.departed) if network.scope else ():
            for name, counters in group.items():
                if counters.host is None:
                    networks.append(((*address, name), counters))
                elif id(counters) in own or (move.drains and counters.host == move.source):
                    yield (*address, name), group


def _stop(entity: Node) -> None:
    """The copy that stays behind releases whatever it wraps. Its address is not given up."""
    parts = list(entity.walk())
    entity.counters.holders += 1
    tree.tear_down(entity)
    for bucket in entity.state.settling.instants.values():
        for part in parts:
            bucket.pop(part, None)


class _Arrival(Restoration):
    def replace(self, nodes: list[Node], saved: SavedPartition, host: str) -> None:
        """On the source, the new nodes only stand behind proxies."""
        state, root = self.partition.state, self.partition.root
        self.by_rank = {node.rank: node for node in root.walk(into_placed=False)}
        arrived = []
        for node in nodes:
            assert node.parent
            first, *parts = saved.entities[node.path].nodes
            self.ancestors = [node.parent] * first.depth
            arrived.append(self.create(first._replace(proxy=node.proxy)))
            for part in parts:
                self.create(part)
            structure.move_to(arrived[-1], host)
        if state.host != host:
            return
        for entry in [*saved.entries, *(one for entity in saved.entities.values() for one in entity.entries)]:
            self.schedule(entry)
        merge(state.metrics, saved.metrics)
        self.restore_wrapped()
        for node in (node for entity in arrived for node in entity.walk()):
            if state.auditor:
                state.auditor.starting(node)
