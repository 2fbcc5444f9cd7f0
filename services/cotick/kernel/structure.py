"""A network's members as nodes: built, placed on hosts, and changed while the run goes on.

Invariants: a network above the entities is in every partition, with the same members and couplings.
Its structure changes only when an instant settles, and reaches the other partitions as `Change`s.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Final

from cotick.errors import ModelError
from cotick.kernel import agreement, tree
from cotick.kernel.counters import Streams
from cotick.kernel.event_list import Bucket
from cotick.kernel.foreign_node import ForeignNode
from cotick.kernel.messages import Channel
from cotick.kernel.node import Node
from cotick.kernel.placement import COORDINATOR
from cotick.kernel.remote_node import RemoteNode
from cotick.kernel.state import PartitionState, PendingStep
from cotick.model.base import Model, bind, conformed_fields
from cotick.model.coupled import Coupled, is_wrapped
from cotick.model.description import describe
from cotick.model.entity import Entity
from cotick.model.foreign import foreign_class
from cotick.model.network import Composite, Network, topology_of
from cotick.model.proxy import seal, show
from cotick.model.topology import Add, Connect, Coupling, Disconnect, Edit, Remove, label
from cotick.values import copied, decode, encode
from cotick_protocol.frames import Change
from cotick_protocol.time import LAST_SECOND, to_nanoseconds

_RECORDED: Final = ("member", "model", "forward_to", "network")


class ParentNode(Node):
    """The structure of a network. `NetworkNode` adds its behaviour."""

    channel: Channel
    build_seed: int  # a branch may give the run another
    has_network = False  # it has none before it is built
    network_names: tuple[str, ...] = ()  # those that a `Switch` may select

    def __init__(self, state: PartitionState, parent: Node | None, name: str, model: Any) -> None:
        super().__init__(state, parent, name, model)
        self.children: dict[str, Node] = {}
        self.listeners: dict[str, Node] = {}
        self.sampled: dict[str, Node] = {}  # the children that have a mode and a public state
        self.in_flight: dict[Any, tuple[int, Bucket]] = {}  # the events on delayed couplings, and when due
        self.channel = Channel(self, self.children, self.channel if parent else None)
        self.places_members: bool = not parent or (
            isinstance(parent, ParentNode) and parent.places_members and not is_wrapped(model)
        )

    def identity_of(self, part: str) -> tuple[str, str]:
        # The separators sort before any character of a name, so nesting does not disturb the order.
        return self.channel.prefix + part, f"{self.rank}\1{part}"

    def parts(self) -> Iterable[Node]:
        return self.children.values()

    def knows(self, name: str) -> bool:
        return name in self.children or name in self.topology.heirs

    def member(self, name: str) -> Node | None:
        """The member that answers to a name: its bearer, or the heir of a removed one."""
        while name not in self.children and name in self.topology.heirs:
            name = self.topology.heirs[name]
        return self.children.get(name)

    # Building

    def build(self) -> None:
        self.build_network(self.model)
        for name, model in self.topology.members.items():
            self.attach(name, model)

    def use_network(self, network: Network) -> None:
        self.network, self.topology, self.has_network = network, topology_of(network), True
        self.loops = self.topology.loops
        bind(network, self)
        self.network_hooks = self.hooks if network is self.model else self.state.hooks_of(self, network)
        self.overridden = describe(type(network)).overridden
        self.operates = "operate" in self.overridden or describe(type(network)).deliberates
        self.channel.carry = (
            (lambda message: self.network_hooks.carry(message)) if "carry" in self.overridden else None
        )

    def build_network(self, network: Network) -> None:
        self.use_network(network)
        self.build_seed = self.state.settings.seed
        if self.entity:
            self.network_hooks.build()
        else:
            # Every partition builds this network, but only one draws from it later.
            streams, self.streams = self.streams, self.build_streams()
            self.network_hooks.build()
            self.streams = streams
            if self.state.amend:
                self.state.amend(self.path, network)
        if not 0 <= network.min_transit_time < LAST_SECOND:
            raise ModelError(f"min_transit_time is a time of zero or more, not {network.min_transit_time}")
        self.fix_channel(to_nanoseconds(network.min_transit_time))

    def build_streams(self) -> Streams:
        return Streams(repr((self.build_seed, self.rank, "build")))

    def fix_channel(self, least_transit_ns: int) -> None:
        """The promise is fixed from here on, because no other partition would learn of a change."""
        self.topology.is_built = True
        self.channel.least_transit_ns = least_transit_ns
        self.channel.is_direct = self.places_members and not (self.channel.carry or least_transit_ns)

    def attach(self, name: str, model: Model) -> Node:
        if self.entity:
            return self.add_child(tree.create(self, name, model), None)
        node = self.add_child(tree.create(self, name, seal(model)), model)
        if isinstance(node.model, Entity):
            show(model, mode=node.model.mode, public=copied(node.model.public))
        elif isinstance(node.model, Composite):
            show(model, mode=(), public={}, properties={})
        return node

    def add_child(self, node: Node, proxy: Model | None) -> Node:
        self.children[node.name] = node
        if proxy is not None:
            node.proxy = proxy
            bind(proxy, node)
        if self.places_members and not (isinstance(node, ParentNode) and node.places_members):
            node.placed = True
        if node.listens:
            self.listeners[node.name] = node
        if node.notice_ports[0]:
            self.sampled[node.name] = node
        return node

    def remove_child(self, name: str) -> Node:
        self.listeners.pop(name, None)
        self.sampled.pop(name, None)
        return self.children.pop(name)

    def join(self, name: str, model: Model, host: str | None = None, *, start: bool = True) -> None:
        tree.build(self.attach(name, model))
        if self.places_members:
            place(self.children[name], host)
        if start:
            tree.start(self.children[name])

    # Changes

    def edit(self, model_code: Callable[[], object], *, start: bool = True) -> list[Change]:
        """Runs code that may change the topology, and makes the nodes follow."""
        with self.topology.editing() as edits:
            model_code()
        changes = [self._follow(edit, start) for edit in edits]
        if changes:
            self.state.forget_routes()
        return changes

    def _follow(self, edit: Edit, start: bool) -> Change:
        match edit:
            case Add(name, model, host):
                details: dict[str, Any] = {"member": name, "model": type(model).__name__, "host": host}
                if not self.entity:
                    details |= _reduced_to_fields(name, model)
                self.join(name, model, host, start=start)
                return Change(self.path, "add", details)
            case Remove(name, heir):
                tree.tear_down(self.remove_child(name))
                return Change(self.path, "remove", {"member": name, "forward_to": heir})
            case Connect(coupling):
                return Change(self.path, "connect", coupling._asdict())
            case Disconnect():
                return Change(self.path, "disconnect", edit._asdict())

    def announce(self, step: PendingStep, changes: list[Change]) -> None:
        """Puts the changes in the record, and on the list for the other partitions."""
        if self.places_members and self.state.placement.planned:
            self.state.changes += changes
        for _, action, details in changes if step.recording else ():
            fields: dict[str, Any] = {
                "change": action,
                **{name: details[name] for name in _RECORDED if name in details},
            }
            if "source" in details:
                fields |= {"from": label(details["source"]), "to": label(details["target"])}
            step.record(
                (*step.tag, self.rank, 1, len(step.records)), "structure", self.path, self.path, fields
            )

    def repeat(self, change: Change) -> None:
        """Makes a change that the partition which runs this network has made."""
        details, edit = change.details, self.topology.apply
        match change.action:
            case "add" if "declaration" in details:
                model = foreign_class(details["declaration"])()
                self.edit(lambda: edit(Add(details["member"], model, details["host"])))
            case "add":
                kind = next(kind for kind in self.network.kinds if kind.__name__ == details["model"])
                self.edit(lambda: edit(Add(details["member"], _made_from(kind, details), details["host"])))
            case "remove":
                self.edit(lambda: edit(Remove(details["member"], details["forward_to"])))
            case "connect":
                self.edit(lambda: edit(Connect(Coupling(**details))))
            case _:
                self.edit(lambda: edit(Disconnect(**details)))


def place(top: Node, preferred: str | None = None) -> None:
    """Gives a host to each entity in a branch, and puts a proxy in place of those that run elsewhere."""
    state = top.state
    for node in list(top.walk(into_placed=False)) if state.placement.planned else ():
        if isinstance(node, ParentNode) and not node.placed:
            members = {name: child.model for name, child in node.children.items()}
            state.built[node.path] = agreement.summary_of(node.topology, node.channel, members)
            continue
        assert isinstance(node.parent, ParentNode)
        if isinstance(node, ForeignNode):  # one that is repeated from a recording has no host
            move_to(node, preferred or state.placement.planned.get(node.path, COORDINATOR))
            continue
        # A name that comes back returns to its host, where its message ids and streams were counted.
        host = node.parent.topology.preferred_hosts.get(node.name, preferred)
        move_to(node, state.placement.place(node.path, node.counters.host, host))


def move_to(entity: Node, host: str) -> None:
    assert isinstance(entity.parent, ParentNode)
    entity.counters.host = host
    for part in entity.walk():
        part.host = host
    if not (entity.local or isinstance(entity, ForeignNode)):
        entity.parent.add_child(RemoteNode(entity), entity.proxy)


def _reduced_to_fields(name: str, model: Model) -> dict[str, Any]:
    """Other partitions know a new member by its fields alone, so this one must not know it better."""
    if isinstance(model, Network) and model.members:
        raise ModelError(f"cannot add {name!r} with members: give it them in its `build`")
    details = {"fields": encode(conformed_fields(model)), "wrapped": is_wrapped(model)}
    same = vars(_made_from(type(model), details))
    vars(model).clear()
    vars(model).update(same)
    return details


def _made_from(kind: type[Model], details: dict[str, Any]) -> Model:
    model = kind(**decode(details["fields"]))
    return model.as_entity() if details["wrapped"] and isinstance(model, Coupled) else model
