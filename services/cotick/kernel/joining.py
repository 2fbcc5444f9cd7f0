"""Foreign models that join the top network from outside, and leave it again.

Both are outside input. Like any change of structure, they take effect when their instant settles. The
members that the model is connected with are then sent the Message `joined` or `left`.
"""

from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from cotick.errors import ModelError, suggestion
from cotick.kernel import tree
from cotick.kernel.messages import MessageInFlight
from cotick.kernel.state import OUTSIDE, PendingStep
from cotick.kernel.structure import ParentNode, move_to
from cotick.model.base import Model, ports_of
from cotick.model.foreign import foreign_class, known_of
from cotick.model.network import Network, topology_of
from cotick.model.ports import Input, Output, Port
from cotick.model.topology import Add, Connect, Coupling, Remove
from cotick_protocol.frames import Change
from cotick_protocol.messages import Message
from cotick_protocol.names import name_fault


class Join(NamedTuple):
    name: str
    declaration: tuple[Any, ...]
    connections: tuple[tuple[str, str], ...]  # from `member.port`, to `member.port`
    is_recorded: bool = False  # in an earlier run; otherwise it has a host of its own name


class Leave(NamedTuple):
    name: str
    reason: str


def check(root: ParentNode, join: Join) -> None:
    if fault := name_fault(join.name):
        raise ModelError(f"{join.name!r:.80} cannot name a member: {fault}")
    if join.name in root.children or join.name in root.state.placement.load:
        raise ModelError(f"the name {join.name!r} is taken")
    model = foreign_class(join.declaration)()
    for source, target in dict.fromkeys(join.connections):
        _coupling(root, join.name, model, source, target)


def _coupling(root: ParentNode, name: str, model: Model, source: str, target: str) -> Coupling:
    """It is tried on a network of its own, so that the rules and the refusals are those of `connect`."""
    trial, members = Network(), {**root.topology.members, name: model}
    ports: list[Port[Any]] = []
    for end, side in ((source, Output), (target, Input)):
        member, _, port = end.rpartition(".")
        if member not in members:
            raise ModelError(
                f"cannot connect {end!r:.80}: no member {member!r:.80}; {suggestion(member, members)}"
            )
        known = [one for one, declared in ports_of(members[member]).items() if isinstance(declared, side)]
        if port not in known:
            raise ModelError(
                f"{member} has no {side.__name__.lower()} {port!r:.80}; {suggestion(port, known)}"
            )
        topology_of(trial).put(member, members[member])
        ports.append(getattr(members[member], port))
    if name not in trial.members:
        raise ModelError(f"cannot connect {source} to {target}: one end must be a port of {name}")
    trial.connect(ports[0], ports[1])
    return next(topology_of(trial).couplings())


def carry_out(root: ParentNode, step: PendingStep) -> None:
    """The network may have changed since these were checked. What no longer applies is passed over."""
    state = root.state
    waiting, state.joins_and_leaves = state.joins_and_leaves, []
    for given in waiting:
        if isinstance(given, Join) and given.name not in root.children:
            root.announce(step, _add(root, given))
            _tell(root, given.name, _neighbours(root, given.name), "joined", None)
        elif isinstance(given, Leave) and (node := state.foreign.get(given.name)) and node.known.is_joiner:
            neighbours = _neighbours(root, given.name)
            root.announce(step, root.edit(partial(root.topology.apply, Remove(given.name, None))))
            _tell(root, given.name, neighbours, "left", given.reason)


def _add(root: ParentNode, join: Join) -> list[Change]:
    name, model, couplings = join.name, foreign_class(join.declaration)(), []
    known_of(model).is_joiner, known_of(model).is_recorded = True, join.is_recorded
    for source, target in dict.fromkeys(join.connections):
        with suppress(ModelError):
            couplings.append(_coupling(root, name, model, source, target))
    host = None if join.is_recorded else name
    with root.topology.editing():
        root.topology.apply(Add(name, model, host))
    tree.build(node := root.attach(name, model))
    move_to(node, host or root.host)
    details = {"member": name, "model": type(model).__name__, "host": host, "declaration": join.declaration}
    changes = [Change(root.path, "add", details)]
    for coupling in couplings:
        changes += root.edit(partial(root.topology.apply, Connect(coupling)))
    return changes


def _neighbours(root: ParentNode, name: str) -> list[str]:
    """Its own network is one too. A network above the entities takes messages only if it operates."""
    pairs = [(one.source[0], one.target[0]) for one in root.topology.couplings()]
    names = {other for pair in pairs if name in pair for other in pair} - {name}
    nodes = [root, *(node for other, node in root.children.items() if other in names)]
    return [node.path for node in nodes if node.placed or node.can_take(())]


def _tell(root: ParentNode, sender: str, receivers: list[str], kind: str, content: str | None) -> None:
    state = root.state
    for receiver in receivers:
        number = state.outside.last_id = state.outside.last_id + 1
        message = Message(number, sender, receiver, kind, content, state.now, state.now, 0.0)
        state.schedule(state.tag[0], MessageInFlight((*state.tag, OUTSIDE, number), message))
