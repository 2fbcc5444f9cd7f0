"""Intercepts a few of a node's calls to its model, and inspects them."""

from collections.abc import Callable
from functools import partial
from typing import Any, Final

from cotick.audit.inspection import CallInspection
from cotick.audit.interception import Intercepted, Method, is_pure
from cotick.audit.model_code import code_of
from cotick.audit.state_snapshot import wraps_something
from cotick.errors import ModelError
from cotick.kernel.atomic_node import AtomicNode
from cotick.kernel.entity_node import EntityNode
from cotick.kernel.network_node import NetworkNode
from cotick.kernel.node import Node
from cotick.model.base import Model

_UNINSPECTED: Final = ("build", "adopt", "stop", "connect_resolutions")
_INSPECTED_TRANSITIONS: Final = 3  # per sample; a change in other transitions is found at the end of the run


def sample_calls(node: object, calls: float, on_effort: Callable[[int], None]) -> None:
    """Inspects the node's next calls.

    It skips a model that is already intercepted, wraps a simulator, or has only cotick's code.
    """
    model: Model
    if isinstance(node, NetworkNode):
        model, slots = node.network, ["network_hooks", *(["hooks"] if node.network is node.model else [])]
    elif isinstance(node, AtomicNode | EntityNode):
        model, slots = node.model, ["hooks"]
    else:
        return
    kind: type = type(model)
    if getattr(node, slots[0]) is model and not wraps_something(model) and code_of(kind).named:
        sample = _Sample(node, slots, calls, on_effort)
        for slot in slots:
            setattr(node, slot, sample.hooks)


class _Sample:
    def __init__(self, node: Node, slots: list[str], calls: float, on_effort: Callable[[int], None]) -> None:
        """`slots` are the node's attributes through which it calls the model."""
        self._node, self._slots, self._on_effort = node, slots, on_effort
        self._model = getattr(node, slots[0])
        self._calls_left, self._transitions_left = calls, _INSPECTED_TRANSITIONS
        self._fault: ModelError | None = None
        self.hooks = Intercepted(
            self._model,
            lambda name, method: method if name in _UNINSPECTED else partial(self._call, name, method),
        )

    def _call(self, name: str, method: Method, *arguments: Any) -> Any:
        if self._fault:  # it was found in a promise that was then discarded
            raise self._fault
        self._calls_left -= 1
        self._transitions_left -= not (pure := is_pure(self._model, name))
        if pure or self._transitions_left >= 0:
            result = self._inspect(name, partial(method, *arguments))
        else:
            result = method(*arguments)
        for slot in self._slots if self._calls_left <= 0 else ():
            if getattr(self._node, slot) is self.hooks:  # a coupled model may have selected another network
                setattr(self._node, slot, self._model)
        return result

    def _inspect(self, name: str, call: Callable[[], Any]) -> Any:
        inspection = CallInspection(self._model, name)
        result = inspection.make(call)
        self._fault = inspection.fault
        if self._fault:
            raise self._fault
        self._on_effort(inspection.effort)
        return result
