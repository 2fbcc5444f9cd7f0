"""The networks, the entities and their connections, as the coordinator's tree has them now."""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, Final

from cotick.kernel.coupled_node import CoupledNode
from cotick.kernel.network_node import NetworkNode
from cotick.kernel.node import Node
from cotick.model.base import ports_of
from cotick.model.topology import End
from cotick.monitor.page.view.descriptions import described
from cotick.values import recorded
from cotick_protocol.time import to_seconds

MAX_MEMBERS: Final = 2000
_MAX_CONNECTIONS: Final = 5000
_MAX_DEPTH: Final = 12


def outer_nodes(root: Node) -> Iterator[Node]:
    """The nodes that are not inside an entity, breadth first."""
    levels: deque[Iterator[Node]] = deque([iter([root])])
    while levels:
        for node in levels.popleft():
            yield node
            if isinstance(network := node.definition, NetworkNode):
                levels.append(iter(network.children.values()))


def layout_of(root: Node, mode_of: Callable[[Node], tuple[str, ...]]) -> tuple[list[Node], dict[str, Any]]:
    """The nodes that it lists, and the fields of a `layout` entry."""
    found = list(islice(outer_nodes(root), MAX_MEMBERS + 1))
    nodes = [node for node in found[:MAX_MEMBERS] if node.depth <= _MAX_DEPTH]
    connections = list(islice(_connections(nodes), _MAX_CONNECTIONS + 1))
    kinds: list[type] = [type(node.model) for node in nodes]
    return nodes, {
        "members": [_member(node, mode_of) for node in nodes],
        "connections": connections[:_MAX_CONNECTIONS],
        "models": {kind.__name__: described(kind) for kind in kinds},
        "complete": len(nodes) == len(found) and len(connections) <= _MAX_CONNECTIONS,
    }


def _member(node: Node, mode_of: Callable[[Node], tuple[str, ...]]) -> dict[str, Any]:
    member: dict[str, Any] = {"path": node.path, "model": type(node.model).__name__, "host": node.host}
    if isinstance(network := node.definition, NetworkNode):
        member["networks"] = network.network_names
    elif resolutions := node.resolutions():
        member |= {"resolutions": resolutions, "mode": mode_of(node)}
    elif rules := getattr(node.model, "rules", None):
        member["rules"] = recorded(rules)
    if units := {name: str(port.unit) for name, port in ports_of(node.model).items() if port.unit}:
        member["units"] = units
    if isinstance(network, CoupledNode):
        member["selected"] = node.model.selected
    return member


def _connections(nodes: list[Node]) -> Iterator[dict[str, Any]]:
    for node in nodes:
        if isinstance(network := node.definition, NetworkNode):
            for source, target, delay_ns, _ in network.topology.couplings():
                yield {
                    "from": _end(network, source),
                    "to": _end(network, target),
                    "delay": to_seconds(delay_ns),
                }


def _end(network: Node, end: End) -> End:
    member, port = end
    return network.identity_of(member)[0] if member else network.path, port
