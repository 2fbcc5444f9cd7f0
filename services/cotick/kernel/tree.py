"""Growing, starting and felling branches of the tree of nodes."""

from typing import Final

from cotick.errors import ModelError
from cotick.kernel.failure import MODEL_EXCEPTIONS, ModelFailedError, blame
from cotick.kernel.node import AtomicNode, Node
from cotick.model.base import Model
from cotick.model.ports import Output

MAX_DEPTH: Final = 2000


def create(parent: Node, name: str, model: Model) -> Node:
    """A node without its parts."""
    if parent.depth >= MAX_DEPTH:
        raise ModelError(f"models are nested more than {MAX_DEPTH} deep; does a network add itself?")
    for kind in type(model).__mro__:
        if kind in Node.kinds:
            node = Node.kinds[kind](parent.state, parent, name, model)
            if node.state.on_create:
                node.state.on_create(node)
            return node
    raise ModelError(f"{name!r} is a {type(model).__name__}, not an Atomic, Entity, Network or Coupled")


def build(top: Node) -> None:
    for node in top.walk():
        try:
            node.build()
        except MODEL_EXCEPTIONS as error:
            raise blame(node.path[-200:], node.state.tag, error)  # noqa: B904
    top.state.routes.clear()


def place(top: Node, preferred: str | None = None) -> None:
    """Gives a host to each entity in a branch that is above the entities."""
    for node in top.walk(into_placed=False):
        if node.placed:
            assert node.parent
            wish = node.parent.home.network._preferred_hosts.get(node.name, preferred)
            host = node.state.placement.place(node.path, wish)
            for part in node.walk():
                part.host = host


def start(top: Node) -> None:
    # The list is made first, because an entity builds and starts its own resolutions.
    for node in [node for node in top.walk() if node.local]:
        try:
            node.start()
        except MODEL_EXCEPTIONS as error:
            raise blame(node.path, node.state.tag, error)  # noqa: B904


def prepare_routes(top: Node) -> None:
    """Routes are worked out when first used, but the first tags should not be slower than the rest."""
    for node in top.walk():
        if node.local and isinstance(node, AtomicNode):
            for name, port in node.model._ports.items():
                if isinstance(port, Output):
                    node.stops_of(getattr(node.model, name))


def tear_down(top: Node) -> None:
    """Parts stop before what holds them. Every model is stopped, even if another's `stop` fails."""
    failure: ModelFailedError | None = None
    for node in reversed([node for node in top.walk() if node.alive]):
        node.retire()
        if node.placed:
            node.state.placement.release(node.host)
        try:
            if node.local:
                node.stop()
        except MODEL_EXCEPTIONS as error:
            failure = failure or blame(node.path, node.state.tag, error)
    top.state.routes.clear()
    if failure:
        raise failure
