"""The way of resolution notices: from a member to its neighbours and outward, and from x_nres inward."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Final

from cotick.errors import ModelError, suggestion
from cotick.kernel.routing import RouteParts
from cotick.kernel.state import OUTSIDE, PendingStep
from cotick.model.base import overrides
from cotick.model.network import BOUNDARY, Network
from cotick.model.ports import Bag, Event
from cotick_protocol.frames import OrderKey
from cotick_protocol.messages import Switch, Switched
from cotick_protocol.time import successor

if TYPE_CHECKING:
    from cotick.kernel.network_node import NetworkNode
    from cotick.kernel.node import Node

FROM_MEMBERS: Final = "*"  # the port on which a network hears its own members' notices


def spread(node: NetworkNode, member: Node, port: str) -> RouteParts:
    """Whoever is also connected to the member's port hears the notice through that connection alone."""
    connected = {connection.target for connection in node.network._connections.get((member.name, port), ())}
    for name, listener in node.listeners.items():
        if listener is not member and (name, listener.notice_ports[0]) not in connected:
            yield listener.route_in(listener.notice_ports[0])
    if overrides(node.network, Network, "on_switch"):
        yield node.route_in(FROM_MEMBERS)
    if (BOUNDARY, "y_nres") not in connected:
        yield node.route_out("y_nres")


def pass_inward(node: NetworkNode, arrivals: Bag) -> None:
    """What came in on x_nres reaches the members at the next microstep."""
    events = []
    for key, _, notice in arrivals:
        shares: dict[Node, Switch | Switched]
        if isinstance(notice, Switched):
            shares = {member: notice for member in node.children.values() if member.notice_ports[0]}
        else:
            # These were checked as far as they could be, and must not fail a run that has changed since.
            checked = key[2] == OUTSIDE or _HandedDown.made(node.parent, key)
            modes = share_out(node, notice.mode, lenient=checked, trusting=True)
            shares = {member: Switch(mode) for member, mode in modes.items()}
        events += [getattr(member.model, member.notice_ports[0])(share) for member, share in shares.items()]
    if events:
        node.state.event_list.add(successor(node.state.tag), _HandedDown(node, events))


@dataclass(eq=False)
class _HandedDown:
    """Notices on their way inward. They count up from zero, after the network's own outbox."""

    node: NetworkNode
    events: list[Event]

    @property
    def path(self) -> str:
        return self.node.path

    def fire(self, pending: PendingStep) -> None:
        self.node.send_out(pending, self.events, 0)

    @staticmethod
    def made(sender: Node | None, key: OrderKey) -> bool:
        return sender is not None and key[2] == sender.rank and int(key[3]) >= 0


def share_out(
    node: NetworkNode, mode: tuple[str, ...], *, lenient: bool, trusting: bool
) -> dict[Node, list[str]]:
    """`member.resolution` is for that member; a bare name is for every member that has it.

    `trusting` takes a coupled model to have any name. What it holds now may be known only on its host.
    """
    shares: dict[Node, list[str]] = {}
    for name in mode:
        if name in node.network_names:
            continue
        member, _, resolution = name.partition(".")
        if resolution:
            addressed = [node.children[member]] if member in node.children else []
        else:
            addressed, resolution = list(node.children.values()), name
        takers = [taker for taker in addressed if taker.answers_to(resolution, trusting=trusting)]
        if not takers and not lenient:
            known = [*node.network_names, *node.resolutions()]
            raise ModelError(f"{node.path} has no resolution {name!r}; {suggestion(name, known)}")
        for taker in takers:
            shares.setdefault(taker, []).append(resolution)
    return shares
