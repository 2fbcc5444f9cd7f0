"""The way of resolution notices: from a member to its neighbours and outward, and from x_nres inward."""

from typing import Final

from cotick.errors import ModelError, suggestion
from cotick.kernel.node import Node
from cotick.kernel.routing import RouteParts
from cotick.kernel.state import OUTSIDE, Entry, PendingStep
from cotick.kernel.structure import ParentNode
from cotick.model.ports import Bag, Event
from cotick.model.topology import BOUNDARY
from cotick_protocol.frames import OrderKey
from cotick_protocol.messages import Switch, Switched

FROM_MEMBERS: Final = "*"  # the port on which a network hears its own members' notices


def spread(node: ParentNode, member: Node, port: str) -> RouteParts:
    """Whoever is also connected to the member's port hears the notice through that connection alone."""
    connected = {coupling.target for coupling in node.topology.couplings_from((member.name, port))}
    for name, listener in node.listeners.items():
        if listener is not member and (name, listener.notice_ports[0]) not in connected:
            yield listener.route_in(listener.notice_ports[0])
    if "on_switch" in node.overridden:
        yield node.route_in(FROM_MEMBERS)
    if (BOUNDARY, "y_nres") not in connected:
        yield node.route_out("y_nres")


def pass_inward(node: ParentNode, arrivals: Bag) -> None:
    """What came in on x_nres reaches the members at the next microstep."""
    events = []
    for key, _, notice in arrivals:
        shares: dict[Node, Switch | Switched]
        if isinstance(notice, Switched):
            shares = dict.fromkeys(node.sampled.values(), notice)
        else:
            # These were checked as far as they could be, and must not fail a run that has changed since.
            checked = key[2] == OUTSIDE or _HandedDown.made(node.parent, key)
            modes = share_out(node, notice.mode, lenient=checked, trusting=True)
            shares = {member: Switch(mode) for member, mode in modes.items()}
        events += [getattr(member.model, member.notice_ports[0])(share) for member, share in shares.items()]
    if events:
        node.state.schedule(node.state.tag[0], _HandedDown(node, events))


class _HandedDown(Entry):
    """Notices on their way inward. They count up from zero, after the network's own outbox."""

    def __init__(self, node: ParentNode, events: list[Event]) -> None:
        self.node, self.events = node, events

    def culprit(self) -> str:
        return self.node.path

    def fire(self, step: PendingStep) -> None:
        self.node.send_out(step, self.events, 0)

    @staticmethod
    def made(sender: Node | None, key: OrderKey) -> bool:
        return sender is not None and key[2] == sender.rank and int(key[3]) >= 0


def share_out(
    node: ParentNode, mode: tuple[str, ...], *, lenient: bool, trusting: bool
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
