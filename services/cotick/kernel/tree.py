"""Creating, building, starting and tearing down branches of the tree of nodes."""

from typing import Final

from cotick.errors import ModelError
from cotick.kernel.failure import MODEL_EXCEPTIONS, Blaming, ModelFailedError, blame
from cotick.kernel.node import Node
from cotick.model.base import Model
from cotick.model.field_check import check_fields

MAX_DEPTH: Final = 2000


def create(parent: Node, name: str, model: Model) -> Node:
    """A node without its parts."""
    if parent.depth >= MAX_DEPTH:
        raise ModelError(f"models are nested more than {MAX_DEPTH} deep; does a network add itself?")
    state = parent.state
    for kind in type(model).__mro__:
        if kind in state.node_classes:
            node: Node = state.node_classes[kind](state, parent, name, model)
            node.hooks = state.hooks_of(node, model)
            return node
    raise ModelError(f"{name!r} is a {type(model).__name__}, not an Atomic, Entity, Network or Coupled")


def build(top: Node) -> None:
    for node in top.walk():
        with Blaming(node.path[-200:], node.state.tag):
            if node.parent is not node.entity:  # an entity may lend its own fields to a resolution
                node.description.unshare(node.model)
            node.build()
    top.state.forget_routes()


def start(top: Node) -> None:
    # The list is made first, because an entity builds and starts its own resolutions.
    for node in [node for node in top.walk() if node.local]:
        with Blaming(node.path, node.state.tag):
            if node.state.auditor:
                node.state.auditor.starting(node)
            node.start()
            check_fields(node.model, node.description.fields, {})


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
    top.state.forget_routes()
    if failure:
        raise failure
