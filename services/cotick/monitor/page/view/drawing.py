"""Calls a model's drawing methods.

Invariant: the model that draws is a copy of a proxy, filled from a record. So a drawing cannot change the
run, and is the same wherever the entity runs.
"""

import copy
import logging
from collections.abc import Callable, Iterable
from typing import Any, Final, get_args

from pydantic_core import from_json

from cotick.errors import ModelError
from cotick.kernel.failure import MODEL_EXCEPTIONS
from cotick.kernel.node import Node
from cotick.model.base import bind
from cotick.model.context import Context
from cotick.model.description import describe
from cotick.model.proxy import show
from cotick.runs.view import entry_line
from cotick.scene import Shape, Tint

log = logging.getLogger(__name__)

_KINDS: Final = {shape: shape.__name__.lower() for shape in get_args(Shape)}
_EXACT: Final = (str, int)
_are_exact: Final = frozenset(_EXACT).issuperset
_MAX_BYTES: Final = 8 * 2**20


class _Moment(Context):
    def __init__(self, path: str, time: float) -> None:
        self.path = path
        self.now = time
        self.clock = self

    @property
    def run_end_s(self) -> float | None:
        raise ModelError("a drawing cannot read `run_end_s`")


class Artist:
    def __init__(self) -> None:
        self._failed: set[tuple[type, str]] = set()

    def scenery(self, node: Node, time: float) -> bytes | None:
        return self._draw(node, "scenery", time, lambda model: model.scenery())

    def scene(self, node: Node, state_line: bytes) -> bytes | None:
        state = from_json(state_line)

        def pose(model: Any) -> Any:
            public = describe(type(node.model)).field_type("public").load(state["public"])
            show(model, mode=tuple(state["mode"]), public=public)
            return model.scene()

        return self._draw(node, "scene", state["time"], pose)

    def _draw(
        self, node: Node, kind: str, time: float, draw: Callable[[Any], Iterable[Shape]]
    ) -> bytes | None:
        if (type(node.model), kind) in self._failed:
            return None
        model = copy.copy(node.proxy or node.model)
        bind(model, _Moment(node.path, time))
        try:
            line = entry_line(time, kind, node.path, shapes=[_plain_shape(shape) for shape in draw(model)])
            if len(line) > _MAX_BYTES:
                raise ModelError(f"its {len(line)} bytes are over the limit of {_MAX_BYTES}")
        except MODEL_EXCEPTIONS as error:
            self._failed.add((type(node.model), kind))
            log.warning("the %s of %s is left out from %.12g s: %.500r", kind, node.path, time, error)
            return None
        return line


def _plain_shape(shape: Shape) -> list[Any]:
    if type(shape) is Tint:  # a scene may have thousands, and they have no numbers
        return ["tint", *shape]
    if type(shape) not in _KINDS:
        raise ModelError(f"{shape!r:.80} is not one of the shapes in cotick.scene")
    return [_KINDS[type(shape)], *(shape if _are_exact(map(type, shape)) else map(_rounded, shape))]


def _rounded(value: Any) -> Any:
    if isinstance(value, float):
        return round(float(value), 3)
    if isinstance(value, _EXACT):
        return value
    return list(map(_rounded, value)) if hasattr(value, "__iter__") else round(float(value), 3)
