"""The schema of a checkpoint, and a partition in that form. Each model's part is its attributes."""

from collections.abc import Mapping
from typing import Any, Final, NamedTuple

from cotick.kernel.coupled_node import CoupledNode
from cotick.kernel.couplings import EventInFlight
from cotick.kernel.entity_node import EntityNode, Reselection
from cotick.kernel.foreign_node import ForeignNode
from cotick.kernel.messages import MessageInFlight
from cotick.kernel.network_node import NetworkNode
from cotick.kernel.node import Node
from cotick.kernel.outside import Submitted
from cotick.kernel.partition import Partition
from cotick.model.base import Model
from cotick.model.metrics import Readings
from cotick.model.network import Network
from cotick.model.switching import Mode
from cotick.model.topology import Coupling, End, Loop
from cotick.values.snapshot import UnsavableError
from cotick_protocol.frames import Counts
from cotick_protocol.time import Tag

WRAPPED_STATE: Final = "_saved_state"  # the attribute that holds the result of a model's `saved_state`


class SavedNetwork(NamedTuple):
    """What a network's node has besides. Its members are the nodes that follow it."""

    network: Network  # the node's model, or the selected network of a coupled model
    build_seed: int
    couplings: list[Coupling]
    loops: dict[str, Loop]
    heirs: dict[str, str]
    most_members: int
    preferred_hosts: dict[str, str]
    least_transit_ns: int
    next_sample_ns: int | None


class SavedSwitching(NamedTuple):
    """What an entity's node has besides. Its active resolutions are the nodes that follow it."""

    links: dict[End, list[End]]
    switched_at: Tag | None
    select_at: Tag | None
    last_inputs: dict[str, Any]
    requested_and_held: tuple[Mode | None, tuple[str, ...]] | None  # the modes of its switch controller
    unreported_start: dict[str, Any] | None


class SavedNode(NamedTuple):
    depth: int  # nodes are listed parents first, so this gives the parent
    name: str
    model: Model
    proxy: Model | None
    last_ns: int
    streams: tuple[Any, ...] | None
    network: SavedNetwork | None
    switching: SavedSwitching | None


class SavedEntry(NamedTuple):
    """Of the event list. A node is named by its rank."""

    tag: Tag
    kind: str  # deadline, settling, select, event, message or outside
    rank: str | None
    details: tuple[Any, ...]


class SavedEntity(NamedTuple):
    """What is placed on a host as a whole. Where it runs elsewhere, this is as it was built."""

    host: str
    nodes: list[SavedNode]
    entries: list[SavedEntry]


class SavedPartition(NamedTuple):
    host: str
    tag: Tag
    planned: Mapping[str, str]
    outer: list[SavedNode | str]  # the networks above the entities, and each entity's path in its place
    entities: dict[str, SavedEntity]
    entries: list[SavedEntry]  # those that belong to no entity
    counters: tuple[Any, ...]
    outside: tuple[int, int]  # how many inputs it has had, and the last id of an outside message
    counts: Counts
    metrics: Readings
    seed: int  # a branch may have been given another than it began with
    load: dict[str, int]  # of each host; entities may have moved since the plan


def saved_partition(partition: Partition) -> SavedPartition:
    state = partition.state
    outer: list[SavedNode | str] = []
    entities: dict[str, SavedEntity] = {}
    entries: list[SavedEntry] = []
    entries_of: dict[Node | None, list[SavedEntry]] = {}
    for node in partition.root.walk(into_placed=False):
        outer.append(node.path if node.placed else _saved_node(node))
        if node.placed:
            parts = list(node.definition.walk())
            entities[node.path] = entity = SavedEntity(node.host, list(map(_saved_node, parts)), [])
            if not isinstance(node, ForeignNode):  # wherever its host is, the coordinator keeps its entries
                entries_of |= dict.fromkeys(parts, entity.entries)
    for tag, entry in state.events.entries(state.tag):
        kind, owner, details = _saved_entry(entry)
        entries_of.get(owner, entries).append(SavedEntry(tag, kind, owner.rank if owner else None, details))
    for tag, node in state.settling.entries(state.tag):
        rank = node.rank if node.alive else None
        entries_of.get(node, entries).append(SavedEntry(tag, "settling", rank, ()))
    return SavedPartition(
        state.host,
        state.tag,
        dict(state.placement.planned),
        outer,
        entities,
        entries,
        partition.root.counters.saved(),
        (partition.submitted, state.outside.last_id),
        partition.counts,
        state.metrics,
        state.settings.seed,
        dict(state.placement.load),
    )


def _saved_node(node: Node) -> SavedNode:
    streams = (node.streams.key, node.streams.python, node.streams.numpy) if node.streams else None
    network = _saved_network(node) if isinstance(node, NetworkNode) else None
    switching = _saved_switching(node) if isinstance(node, EntityNode) else None
    return SavedNode(node.depth, node.name, node.model, node.proxy, node.last_ns, streams, network, switching)


def _saved_network(node: NetworkNode) -> SavedNetwork:
    if node.mailbox or (isinstance(node, CoupledNode) and node.held_notices):
        raise UnsavableError(f"{node.path} has input that it has not read")
    topology = node.topology
    return SavedNetwork(
        node.network,
        node.build_seed,
        list(topology.couplings()),
        topology.loops,
        topology.heirs,
        topology.most_members,
        topology.preferred_hosts,
        node.channel.least_transit_ns,
        node.next_sample_ns,
    )


def _saved_switching(node: EntityNode) -> SavedSwitching:
    modes = (node.controller.requested_mode, node.controller.held_mode) if node.controller else None
    return SavedSwitching(
        node.links, node.switched_at, node.select_at, node.last_inputs, modes, node.unreported_start
    )


def _saved_entry(entry: Any) -> tuple[str, Node | None, tuple[Any, ...]]:
    match entry:
        case Node():
            return "deadline", entry, ()
        case Reselection(selecting=entity):
            return "select", entity if entity and entity.alive else None, ()
        case EventInFlight():
            return "event", entry.network, (entry.target, entry.key, entry.value)
        case MessageInFlight():
            return "message", None, (entry.key, entry.message)
        case Submitted():
            return "outside", None, (entry.key, entry.outside)
    raise UnsavableError(f"{entry.culprit()} has output that has not left yet")
