"""A model's `@invariant` methods, as an ordinary run and `verify` both check them."""

from collections.abc import Iterator

from cotick.kernel.coupled_node import CoupledNode
from cotick.kernel.node import Node
from cotick.model.base import Model
from cotick.model.checks import invariants_of
from cotick.model.entity import Entity


def models_of(node: Node) -> Iterator[Model]:
    yield node.model
    if isinstance(node, CoupledNode):
        yield node.network


def invariants_at(node: Node) -> Iterator[tuple[Model, str]]:
    """Each model of a node that runs here, with the name of each of its invariants."""
    for model in models_of(node) if node.alive and node.local else ():
        for name in invariants_of(type(model)):  # type: ignore[arg-type]
            yield model, name


def breach_of(model: Model, invariant: str) -> str | None:
    """A description of the broken invariant, or None if it holds."""
    if outcome := getattr(model, invariant)():
        return None
    return described(model, invariant, f"is {outcome!r}")


def described(model: Model, invariant: str, finding: str) -> str:
    state = model.public if isinstance(model, Entity) and model.public else model
    return f"the invariant {type(model).__name__}.{invariant} {finding}, with {state!r:.300}"
