"""A coupled model while it runs: one node, whose network can be exchanged for another.

Wrapped as an entity it is the very same node, only placed on a host as a whole. That is why
closure under coupling adds no path segment and no microstep.
"""

from collections.abc import Mapping
from typing import Any

from cotick.errors import ModelError
from cotick.kernel import agreement, notices, tree
from cotick.kernel.network_node import NetworkNode
from cotick.kernel.node import Node
from cotick.kernel.state import PartitionState, PendingStep
from cotick.model.base import check_ports_join, conformed_fields, is_taken, ports_of
from cotick.model.coupled import Coupled
from cotick.model.description import describe
from cotick.model.field_check import Checked, check_fields
from cotick.model.network import Network
from cotick.model.ports import Bag, Inputs
from cotick.values import decode, encode
from cotick_protocol.frames import Change


class CoupledNode(NetworkNode):
    model: Coupled

    def __init__(self, state: PartitionState, parent: Node | None, name: str, model: Coupled) -> None:
        super().__init__(state, parent, name, model)
        self.network_names = self.description.networks
        self.listens = self.description.listens
        self.wanted = model.selected
        self._checked_in_network: Checked = {}
        self.held_notices: Bag = []  # they are for the members of the network that is wanted

    def running_models(self) -> Mapping[str, Any]:
        return {self.model.selected: self.network} if self.has_network else {}

    def build(self) -> None:
        self._build_selected()
        for name, model in self.topology.members.items():
            self.attach(name, model)

    def _build_selected(self) -> None:
        name = self.model.selected
        network = getattr(self.hooks, name)()
        if not isinstance(network, Network) or is_taken(network):
            raise ModelError(f"network {name!r} must return a new Network, not {network!r:.80}")
        check_ports_join(self.model, network)
        for port, outer in ports_of(self.model).items():
            if port in ports_of(network) and outer.unit != ports_of(network)[port].unit:
                raise ModelError(
                    f"{port!r} must have one unit in the coupled model and in its network {name!r}"
                )
        self.build_network(network)

    def start(self) -> None:
        self.hooks.start()
        super().start()

    def stop(self) -> None:
        self.network_hooks.stop()
        self.hooks.stop()

    def check_fields(self) -> None:
        super().check_fields()
        check_fields(self.network, describe(type(self.network)).variables, self._checked_in_network)

    def final_fields(self) -> dict[str, Any]:
        network = describe(type(self.network)).recorded_fields(self.network)
        return {**super().final_fields(), self.model.selected: network}

    def take_notices(self, arrivals: Bag) -> None:
        if (wanted := self.hooks.select(Inputs(arrivals))) is not None:
            self.wanted = self.description.checked_network(wanted)
        self.held_notices += arrivals
        if self.wanted == self.model.selected:
            self._release_notices()
        else:
            self.ask_to_settle()

    def _release_notices(self) -> None:
        held, self.held_notices = self.held_notices, []
        notices.pass_inward(self, held)

    @property
    def only_measures(self) -> bool:
        return super().only_measures and self.wanted == self.model.selected

    def settle(self, step: PendingStep) -> None:
        super().settle(step)
        if self.wanted != self.model.selected:
            self.model.selected = self.wanted
            details = {"network": self.wanted, "fields": encode(conformed_fields(self.model))}
            self.repeat(change := Change(self.path, "select", details))
            self.announce(step, [change])
            self._release_notices()

    def repeat(self, change: Change) -> None:
        if change.action == "select":
            vars(self.model).update(decode(change.details["fields"]))
            self._exchange_network()
        else:
            super().repeat(change)

    def _exchange_network(self) -> None:
        earlier = self.topology
        if self.local:
            self.network_hooks.stop()
        self._build_selected()
        members = self.topology.members
        before = {name: self.remove_child(name) for name in list(self.children)}
        kept = {name: node for name, node in before.items() if type(node.model) is type(members.get(name))}
        for name, node in before.items():
            if name not in kept:
                tree.tear_down(node)
        if self.places_members and self.state.placement.planned:
            new = {name: model for name, model in members.items() if name not in kept}
            self.state.built[self.path] = agreement.summary_of(self.topology, self.channel, new)
        for name, model in list(members.items()):
            if name in kept:
                self.topology.put(name, kept[name].proxy or kept[name].model)
                self.add_child(kept[name], kept[name].proxy)
            else:
                self.join(name, model)
        self.topology.succeed(earlier)
        self.state.forget_routes()
        if self.local:
            super().start()
