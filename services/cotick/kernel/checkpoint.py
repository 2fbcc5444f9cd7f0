"""A partition's whole state between two instants, as bytes, and back.

The kernel's part is the schema below, stated for each entity. Each model's part is its attributes.
So the checkpoints of one moment can be restored into any placement, and restoring runs no `build`,
`start` or `adopt`. A model that wraps something with no snapshot gives its own through `saved_state`;
otherwise its partition takes no checkpoint.
"""

import sys
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import cycle
from typing import Any, Final, NamedTuple

from cotick.kernel import lookahead, structure, tree
from cotick.kernel.counters import Counters, Streams
from cotick.kernel.coupled_node import CoupledNode
from cotick.kernel.couplings import EventInFlight
from cotick.kernel.entity_node import EntityNode, RemovedEntity, Reselection
from cotick.kernel.event_list import EventList
from cotick.kernel.failure import Blaming
from cotick.kernel.foreign_node import ForeignNode
from cotick.kernel.messages import MessageInFlight
from cotick.kernel.network_node import NetworkNode
from cotick.kernel.node import Node
from cotick.kernel.outside import Submitted
from cotick.kernel.partition import Partition
from cotick.kernel.placement import COORDINATOR, Placement
from cotick.kernel.switch_controller import SwitchController
from cotick.model.base import Model, bind, context_of, is_taken
from cotick.model.context import NOT_RUNNING
from cotick.model.description import describe
from cotick.model.foreign import Foreign, foreign_class
from cotick.model.metrics import Readings, merge
from cotick.model.network import Network, reset_topology
from cotick.model.proxy import proxy_class
from cotick.model.topology import Connect, Coupling
from cotick.values.codecs import set_attributes
from cotick.values.snapshot import MARKED_REPLAY_ONLY, Packer, Unpacker, UnsavableError
from cotick_protocol.codec import pack, unpack
from cotick_protocol.frames import Counts
from cotick_protocol.time import Tag

_OWN: Final = "_saved_state"


class SavedNode(NamedTuple):
    depth: int  # nodes are listed parents first, so this gives the parent
    name: str
    model: Model
    proxy: Model | None
    last_ns: int
    streams: tuple[Any, ...] | None
    network: tuple[Any, ...] | None  # its seed, its topology, its promise and its next sample
    entity: tuple[Any, ...] | None  # its mode's links, last switch and inputs, and requested and held modes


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


class Checkpointer:
    def __init__(self, partition: Partition, modules: Collection[str] = ()) -> None:
        """`modules` are those that a new process has before it starts; by default, this one's now."""
        self.modules = frozenset(modules or sys.modules)
        self._partition = partition

    def save(self) -> bytes:
        self._partition.discard_promise()
        return self.packed(saved_partition(self._partition))

    def packed(self, partition: SavedPartition) -> bytes:
        packer = Packer(self.modules | {__name__}, (Model,))
        saved = packer.pack(partition)
        kinds, attributes = [], []
        for model in packer.objects:  # it grows as it is walked
            is_proxy = getattr(context_of(model), "proxy", None) is model
            try:
                kind = type(model).__mro__[is_proxy]
                is_foreign = issubclass(kind, Foreign)  # only its declaration can make its class
                kinds.append(
                    (describe(kind).declaration if is_foreign else packer.class_number(kind), is_proxy)
                )
                attributes.append(packer.pack(_attributes(model, is_proxy=is_proxy)))
            except (UnsavableError, RecursionError) as error:
                raise UnsavableError(
                    f"{model.path or type(model).__name__} cannot be saved: {error}"
                ) from None
        try:
            return pack((packer.class_names(), kinds, saved, attributes))
        except UnicodeError as error:
            raise UnsavableError(f"some text cannot be saved: {error}") from None

    def restore(self, checkpoint: bytes, new_host: str | None = None) -> None:
        """In the placement in which it was taken. A new host, with no entity yet, takes the coordinator's."""
        saved = opened(checkpoint, is_own=not new_host)
        hosts = {path: entity.host for path, entity in saved.entities.items()}
        restoration = Restoration(self._partition, [saved], new_host or saved.host, hosts)
        restoration.run(saved.planned, is_moved=bool(new_host))
        self._partition.state.placement.load = Counter(saved.load)

    def restore_into(
        self,
        host: str,
        placement: Mapping[str, str],
        checkpoints: Sequence[bytes],
        handed_over: Iterable[bytes],
    ) -> None:
        """One partition of another placement, from the checkpoints that all partitions took at one moment.

        An empty placement is one process. The coordinator takes over what belongs to no entity, and the
        foreign models, which it must repeat from a recording.
        """
        saved = sorted((opened(one, is_own=False) for one in checkpoints), key=lambda one: one.host)
        others = cycle(dict.fromkeys(placement.values()) or [COORDINATOR])  # for members that were added
        foreign = {
            path: entity
            for path, entity in saved[0].entities.items()
            if isinstance(entity.nodes[0].model, Foreign)
        }
        hosts = {
            path: COORDINATOR if path in foreign else placement.get(path) or next(others)
            for path in saved[0].entities
        }
        Restoration(self._partition, saved, host, hosts).run(placement, is_moved=True)
        if host == COORDINATOR:
            lookahead.take_over(self._partition, handed_over)
            for path, node in self._partition.state.foreign.items():
                if foreign[path].host != COORDINATOR:  # its host had counted these
                    self._partition.pending.transitions += node.known.transitions


# Saving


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
    network = entity = None
    if isinstance(node, NetworkNode):
        if node.mailbox or (isinstance(node, CoupledNode) and node.held_notices):
            raise UnsavableError(f"{node.path} has input that it has not read")
        topology = node.topology
        addresses = topology.heirs, topology.most_members, topology.preferred_hosts
        times = node.channel.least_transit_ns, node.next_sample_ns
        network = (
            node.network,
            node.build_seed,
            list(topology.couplings()),
            topology.loops,
            *addresses,
            *times,
        )
    elif isinstance(node, EntityNode):
        entity = (
            node.links,
            node.switched_at,
            node.select_at,
            node.last_inputs,
            node.controller and (node.controller.requested_mode, node.controller.held_mode),
            node.unreported_start,
        )
    return SavedNode(node.depth, node.name, node.model, node.proxy, node.last_ns, streams, network, entity)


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


def _attributes(model: Model, *, is_proxy: bool) -> dict[str, Any]:
    node, description = context_of(model), describe(type(model).__mro__[is_proxy])
    if not isinstance(node, Node):
        if is_taken(model) or (isinstance(model, Network) and model.members):
            raise UnsavableError("it is in no run")
    elif not node.alive:
        raise UnsavableError("it has left the run, and another model still holds it")
    elif node.local and not is_proxy:
        if model.replay_only:
            raise UnsavableError(MARKED_REPLAY_ONLY)
        if "saved_state" in description.overridden:
            return description.attributes(model, fields_only=True) | {_OWN: _call(model, "saved_state")}
    return description.attributes(model, fields_only=False)


def _call(model: Model, method: str, *arguments: Any) -> Any:
    node = context_of(model)
    assert isinstance(node, Node)
    with Blaming(node.path, node.state.tag):
        return getattr(model, method)(*arguments)


# Restoring


def _is_model(kind: type) -> bool:
    return issubclass(kind, Model)


def opened(checkpoint: bytes, *, is_own: bool) -> SavedPartition:
    """Another partition's may have another hash seed: a coordinator has that of the program that it is in."""
    class_names, kinds, packed, attributes = unpack(checkpoint)
    unpacker = Unpacker(class_names, any_hash_seed=not is_own)
    for number, is_proxy in kinds:
        is_loaded = isinstance(number, int)
        kind: Any = unpacker.class_of(number, _is_model) if is_loaded else foreign_class(number)
        unpacker.objects.append(object.__new__(proxy_class(kind) if is_proxy else kind))
    saved: SavedPartition = unpacker.unpack(packed)
    for model, own in zip(unpacker.objects, attributes, strict=True):
        set_attributes(model, unpacker.unpack(own))
        bind(model, NOT_RUNNING)
        if isinstance(model, Network):
            reset_topology(model)
    return saved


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
                if _OWN in vars(model) and node.local:
                    _call(model, "restore_state", vars(model).pop(_OWN))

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
            network, node.build_seed, couplings, loops, *rest = saved.network
            *addresses, least_transit_ns, node.next_sample_ns = rest
            node.use_network(network)
            topology = node.topology
            topology.heirs, topology.most_members, topology.preferred_hosts = addresses
            topology.loops.update(loops)
            for coupling in couplings:
                topology.apply(Connect(Coupling(*coupling)))
            node.fix_channel(least_transit_ns)
        if saved.entity and isinstance(node, EntityNode):
            node.links, node.switched_at, node.select_at, node.last_inputs, *rest = saved.entity
            modes, node.unreported_start = rest
            if modes:
                node.controller = SwitchController(node)
                node.controller.requested_mode, node.controller.held_mode = modes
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
