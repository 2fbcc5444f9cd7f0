"""Makes a partition's nodes and event list from saved partitions. It runs no `build`, `start` or `adopt`."""

from collections.abc import Mapping
from typing import Any

from cotick.kernel import structure, tree
from cotick.kernel.counters import Counters, Streams
from cotick.kernel.couplings import EventInFlight
from cotick.kernel.entity_node import EntityNode, RemovedEntity, Reselection
from cotick.kernel.event_list import EventList
from cotick.kernel.failure import Blaming
from cotick.kernel.messages import MessageInFlight
from cotick.kernel.network_node import NetworkNode
from cotick.kernel.node import Node
from cotick.kernel.outside import Submitted
from cotick.kernel.partition import Partition
from cotick.kernel.placement import COORDINATOR, Placement
from cotick.kernel.saved import (
    WRAPPED_STATE,
    SavedEntry,
    SavedNetwork,
    SavedNode,
    SavedPartition,
    SavedSwitching,
)
from cotick.kernel.switch_controller import SwitchController
from cotick.model.metrics import Readings, merge
from cotick.model.topology import Connect
from cotick_protocol.frames import Counts


class Restoration:
    def __init__(
        self, partition: Partition, saved: list[SavedPartition], host: str, hosts: dict[str, str]
    ) -> None:
        """The first of `saved` has the outer networks. `hosts` says where each entity is to run."""
        self.partition, self._saved, self._host, self._hosts = partition, saved, host, hosts
        self.ancestors: list[Node] = []
        self.by_rank: dict[str, Node] = {}

    def run(self, planned: Mapping[str, str], *, is_moved: bool = False) -> None:
        partition, state, first = self.partition, self.partition.state, self._saved[0]
        state.host, state.placement = self._host, Placement(planned)
        state.settings = state.settings._replace(seed=first.seed)
        state.events, state.settling, state.foreign = EventList(), EventList(), {}
        state.set_tag(tag := max(one.tag for one in self._saved))
        by_host = {one.host: one for one in self._saved}
        entries: list[SavedEntry] = []
        for item in first.outer:
            if isinstance(item, SavedNode):
                self.create(item)
                continue
            as_held = first.entities[item]
            entity = by_host.get(as_held.host, first).entities[item]
            # The proxy belongs to the network above, whose own partition has shown it the samples.
            top = self.create(entity.nodes[0]._replace(proxy=as_held.nodes[0].proxy))
            for part in entity.nodes[1:]:
                self.create(part)
            structure.move_to(top, self._hosts[item])
            state.placement.take(top.host)
            entries += entity.entries if top.local else ()
        partition.reserve_foreign_hosts()
        inherited = self._saved if self._host == COORDINATOR or not is_moved else []
        for entry in [*(entry for one in inherited for entry in one.entries), *entries]:
            # A host whose instant ended as it had promised hears of that only with its next grant.
            if not (is_moved and entry.kind == "settling" and entry.tag[0] <= tag[0]):
                self.schedule(entry)
        partition.submitted, state.outside.last_id = first.outside
        partition.pending.counts = Counts(
            *map(sum, zip(Counts(), *(one.counts for one in inherited), strict=True))
        )
        state.metrics = self._moved_metrics() if is_moved else first.metrics
        state.forget_routes()
        self.restore_wrapped()

    def _moved_metrics(self) -> Readings:
        """A series goes with its model. The coordinator takes those of the models that have left."""
        hosts = {node.path: node.host for node in self.by_rank.values()}
        readings: Readings = {}
        for one in self._saved:
            here = (series for series in one.metrics if hosts.get(series[1], COORDINATOR) == self._host)
            merge(readings, {series: one.metrics[series] for series in here})
        return readings

    def restore_wrapped(self) -> None:
        for node in self.partition.root.walk():
            for model in dict.fromkeys(
                [node.model, node.network] if isinstance(node, NetworkNode) else [node.model]
            ):
                if WRAPPED_STATE in vars(model) and node.local:
                    with Blaming(node.path, node.state.tag):
                        model.restore_state(vars(model).pop(WRAPPED_STATE))

    def create(self, saved: SavedNode) -> Node:
        del self.ancestors[saved.depth :]
        if parent := self.ancestors[-1] if self.ancestors else None:
            node = tree.create(parent, saved.name, saved.model)
        else:
            counters = Counters.restored({one.host: one.counters for one in self._saved})
            node = self.partition.plant(saved.model, counters)  # type: ignore[arg-type]
        if isinstance(parent, EntityNode):
            parent.active[saved.name] = node
        elif isinstance(parent, NetworkNode):
            parent.topology.put(saved.name, saved.model if saved.proxy is None else saved.proxy)
            parent.add_child(node, saved.proxy)
        node.last_ns, node.streams = saved.last_ns, Streams(*saved.streams) if saved.streams else None
        if saved.network and isinstance(node, NetworkNode):
            _restore_network(node, saved.network)
        if saved.switching and isinstance(node, EntityNode):
            _restore_switching(node, saved.switching)
        self.ancestors.append(node)
        self.by_rank[node.rank] = node
        return node

    def schedule(self, entry: SavedEntry) -> None:
        state, time = self.partition.state, entry.tag[0]
        node: Any = None if entry.rank is None else self.by_rank[entry.rank]
        match entry.kind:
            case "deadline":
                node.deadline = state.schedule(time, node)
            case "settling":
                state.settling.bucket_at(time)[node or RemovedEntity()] = None
            case "select":
                state.schedule(time, Reselection(node))
            case "event":
                EventInFlight(node, *entry.details).schedule(time)
            case "message":
                state.schedule(time, MessageInFlight(*entry.details))
            case _:
                state.schedule(time, Submitted(*entry.details))


def _restore_network(node: NetworkNode, saved: SavedNetwork) -> None:
    node.build_seed, node.next_sample_ns = saved.build_seed, saved.next_sample_ns
    node.use_network(saved.network)
    topology = node.topology
    topology.heirs, topology.most_members = saved.heirs, saved.most_members
    topology.preferred_hosts = saved.preferred_hosts
    topology.loops.update(saved.loops)
    for coupling in saved.couplings:
        topology.apply(Connect(coupling))
    node.fix_channel(saved.least_transit_ns)


def _restore_switching(node: EntityNode, saved: SavedSwitching) -> None:
    node.links, node.switched_at, node.select_at, node.last_inputs, modes, node.unreported_start = saved
    if modes:
        node.controller = SwitchController(node)
        node.controller.requested_mode, node.controller.held_mode = modes
