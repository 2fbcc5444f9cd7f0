"""A coupled model while it runs: one node, whose network can be exchanged for another.

Wrapped as an entity it is the very same node, only placed on a host as a whole. That is why
closure under coupling adds no path segment and no microstep.
"""

from __future__ import annotations

from typing import Any

from cotick.errors import ModelError
from cotick.kernel import notices, structure, tree
from cotick.kernel.network_node import NetworkNode
from cotick.kernel.node import Node
from cotick.kernel.state import PartitionState, PendingStep
from cotick.model.base import Model, check_ports_join, load_fields, overrides, save_fields
from cotick.model.coupled import Coupled
from cotick.model.network import Network
from cotick.model.ports import Bag, inputs_of
from cotick_protocol.frames import Change


class CoupledNode(NetworkNode, runs=Coupled):
    model: Coupled

    def __init__(self, state: PartitionState, parent: Node | None, name: str, model: Model) -> None:
        super().__init__(state, parent, name, model)
        self.network_names = self.model._networks
        self.places_members = self.places_members and not (parent and self.model._wrapped)
        self.wanted = self.model.selected
        self.held_notices: Bag = []  # they are for the members of the network that is wanted

    @property
    def listens(self) -> bool:
        return overrides(self.model, Coupled, "select") if self.model.listens is None else self.model.listens

    def make_network(self) -> Network:
        name = self.model.selected
        network = getattr(self.model, name)()
        if not isinstance(network, Network) or network._is_taken:
            raise ModelError(f"network {name!r} must return a new Network, not {network!r:.80}")
        check_ports_join(self.model, network)
        self.model._network = network
        return network

    def start(self) -> None:
        self.model.start()
        super().start()

    def stop(self) -> None:
        self.network.stop()
        self.model.stop()

    def saved_fields(self) -> dict[str, Any]:
        return {**super().saved_fields(), self.model.selected: save_fields(self.network)}

    def take_notices(self, arrivals: Bag) -> None:
        if (wanted := self.model.select(inputs_of(arrivals))) is not None:
            self.wanted = self.model._checked_network(wanted)
        self.held_notices += arrivals
        if self.wanted == self.model.selected:
            self._release_notices()
        else:
            self.ask_to_settle()

    def _release_notices(self) -> None:
        held, self.held_notices = self.held_notices, []
        notices.pass_inward(self, held)

    def settle(self, pending: PendingStep) -> None:
        super().settle(pending)
        if self.wanted != self.model.selected:
            self.model.selected = self.wanted
            change = Change(self.path, "select", {"network": self.wanted, "fields": save_fields(self.model)})
            self.exchange_network(change)
            structure.announce(pending, self, [change])
            self._release_notices()

    def exchange_network(self, change: Change) -> None:
        vars(self.model).update(load_fields(type(self.model), change.details["fields"]))
        old = self.network
        if self.local:
            old.stop()
        self.build_network()
        members = self.network._members
        before = {name: self.unseat(name) for name in list(self.children)}
        kept = {name: node for name, node in before.items() if type(node.model) is type(members.get(name))}
        for name, node in before.items():
            if name not in kept:
                tree.tear_down(node)
        for name, model in list(members.items()):
            if name in kept:
                self.network._seat(name, kept[name].proxy or kept[name].model)
                self.seat(kept[name])
            else:
                structure.join(self, name, model)
        self.network._forwards |= {name: heir for name, heir in old._forwards.items() if name not in members}
        self.state.routes.clear()
        if self.local:
            super().start()
