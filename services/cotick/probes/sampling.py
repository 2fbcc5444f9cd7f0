"""Nodes that also report their models' fields. A run has them only if its settings ask.

Invariants: what they report is no part of the record, and they schedule nothing, so the digest is the same
with them. The work for a field is bounded however long a collection it holds.
"""

from collections.abc import Iterator, Mapping, Sized
from typing import Any, Final

from cotick.kernel.coupled_node import CoupledNode
from cotick.kernel.entity_node import EntityNode
from cotick.kernel.network_node import NetworkNode
from cotick.kernel.node import Node
from cotick.kernel.signal_node import SignalNode
from cotick.kernel.state import ARRAY, FIELDS, PendingStep
from cotick.kernel.stepped_node import SteppedNode
from cotick.model.atomic import Atomic
from cotick.model.checks import parts_of
from cotick.model.coupled import Coupled
from cotick.model.entity import Entity
from cotick.model.network import Network
from cotick.model.ports import Bag
from cotick.model.stepped import Stepped
from cotick.values import SCALARS, recorded
from cotick.values.arrays import LARGEST_RECORDED, is_array, numpy
from cotick_protocol.codec import to_json
from cotick_protocol.frames import Record, Settings
from cotick_protocol.time import to_seconds

_BASES: Final = (Entity, Network, Coupled, Stepped)
_MOST_VALUES: Final = 300  # of one field; of a larger one only the size is reported
_LONGEST_TEXT: Final = 200
_MOST_PARTS: Final = 12  # of a resolution that is a network
_DEEPEST_ARRAY: Final = 3
_CELLS_ACROSS: Final = {1: 256, 2: 48}  # of a large array, by its dimensions


class SampledBasicNode(SignalNode):
    """Reports after each transition that changes a field, and its large arrays once in a `state_period`."""

    _reported: dict[str, Any] | None = None
    _start_line: bytes | None = None  # `start` has no step in which to record it
    _arrays_due_ns = 0

    def start(self) -> None:
        super().start()
        if self.entity is None:
            self._reported = fields = self._sample()
            time = to_seconds(self.state.tag[0])
            self._start_line = to_json({"time": time, "kind": FIELDS, "source": self.path, "fields": fields})

    def step(self, step: PendingStep, bag: Bag | None) -> None:
        super().step(step, bag)
        if self.entity:
            return
        key = (*step.tag, self.rank)
        if self._start_line:
            step.records.append(Record(key[:2], self._start_line, FIELDS, self.path))
            self._start_line = None
        if (fields := self._sample()) != self._reported:
            self._reported = fields
            step.record(key, FIELDS, self.path, self.path, {"fields": fields})
        if step.tag[0] >= self._arrays_due_ns:
            period_ns = self.state.settings.state_period_ns
            self._arrays_due_ns = (step.tag[0] // period_ns + 1) * period_ns
            for name, array in large_arrays({name: getattr(self.model, name) for name in _own_names(self)}):
                found = reduced(name, array) | {"measures": _measures(array)}
                step.record(key, ARRAY, self.path, self.path, found)

    def _sample(self) -> dict[str, Any]:
        return sampled_fields(self) | {name: _sampled(value) for name, value in _signals_of(self).items()}


class SampledSteppedNode(SampledBasicNode, SteppedNode):
    """Its fields are those at the end of its last step."""


class SampledEntityNode(EntityNode):
    """With each `state` record, reports its own fields, its resolutions' numbers and its large arrays."""

    def settle(self, step: PendingStep) -> None:
        super().settle(step)
        key = (*step.tag, self.rank)
        own = {name: getattr(self.model, name) for name in _own_names(self)}
        if self.state.settings.every_field:
            fields = _fields_within(self)
        else:
            parts = {name: found for name, part in self.active.items() if (found := _numbers_of(part))}
            fields = _scalars(own | _signals_of(self)) | parts
        step.record(key, FIELDS, self.path, self.path, {"fields": fields})
        for name, array in large_arrays(self.model.public):
            step.record(key, ARRAY, self.path, self.path, reduced(name, array))


class SampledNetworkNode(NetworkNode):
    """Outside an entity, reports its own fields when it settles and they have changed."""

    _reported: dict[str, Any] | None = None

    def settle(self, step: PendingStep) -> None:
        super().settle(step)
        if not self.entity and (fields := sampled_fields(self)) and fields != self._reported:
            self._reported = fields
            step.record((*step.tag, self.rank), FIELDS, self.path, self.path, {"fields": fields})


class SampledCoupledNode(SampledNetworkNode, CoupledNode):
    pass


def sampled_nodes(settings: Settings) -> dict[type, type[Node]]:
    classes: dict[type, type[Node]] = {}
    if settings.fields:
        classes |= {Atomic: SampledBasicNode, Stepped: SampledSteppedNode, Entity: SampledEntityNode}
    if settings.every_field:
        classes |= {Network: SampledNetworkNode, Coupled: SampledCoupledNode}
    return classes


def _own_names(node: Node, *, final: bool = False) -> list[str]:
    """Without the fields that cotick's own classes declare."""
    description = node.description
    return [
        name
        for name in (description.fields if final else description.variables)
        if not any(description.fields[name] is base._fields.get(name) for base in _BASES)
    ]


def _signals_of(node: Node) -> dict[str, Any]:
    return {name: getattr(node.model, name).value for name in node.description.signals}


def sampled_fields(node: Node, *, final: bool = False) -> dict[str, Any]:
    """As the record would have them, but a large collection is its `count` and a large array its `shape`."""
    return {name: _sampled(getattr(node.model, name)) for name in _own_names(node, final=final)}


def _sampled(value: Any) -> Any:
    if type(value) in SCALARS:
        return value[:_LONGEST_TEXT] if isinstance(value, str | bytes) else value
    if _room_left(value, _MOST_VALUES) >= 0:
        return recorded(value)
    if is_array(value):
        return {"dtype": str(value.dtype), "shape": value.shape}
    if isinstance(value, Sized) and len(value) > _MOST_PARTS:
        return {"count": len(value)}
    return {name: _sampled(part) for name, part in (parts_of(value) or {}).items()}


def _room_left(value: Any, room: int) -> int:
    """Negative, and found early, if the value has more parts than there is room for."""
    if is_array(value):
        return room - int(value.size) if value.size <= LARGEST_RECORDED else -1
    if isinstance(value, Sized) and not isinstance(value, str | bytes) and len(value) > room:
        return -1
    for part in (parts_of(value) or {}).values():
        if (room := _room_left(part, room - 1)) < 0:
            break
    return room


def _scalars(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _sampled(value) for name, value in fields.items() if type(value) in SCALARS}


def _numbers_of(part: Node) -> dict[str, Any]:
    members = getattr(part, "children", {})
    own = {name: getattr(part.model, name) for name in _own_names(part)}
    inner = {name: _numbers_of(one) for name, one in members.items()} if len(members) <= _MOST_PARTS else {}
    return _scalars(own) | {name: found for name, found in inner.items() if found}


def _fields_within(node: Node) -> dict[str, Any]:
    """Its own, and by name those of its parts."""
    return sampled_fields(node) | {
        part.name: found for part in node.parts() if (found := _fields_within(part))
    }


def large_arrays(value: Any, name: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """The arrays of numbers of which the record keeps only a summary, by their dotted names."""
    if is_array(value):
        if value.size > LARGEST_RECORDED and value.dtype.kind in "biuf":
            yield name, value
    elif depth < _DEEPEST_ARRAY and not (isinstance(value, Sized) and len(value) > _MOST_VALUES):
        for key, part in ({} if type(value) in (list, tuple) else parts_of(value) or {}).items():
            yield from large_arrays(part, f"{name}.{key}" if name else key, depth + 1)


def reduced(name: str, array: Any) -> dict[str, Any]:
    """The fields of an `array` entry: the means of blocks, and over any dimensions beyond the second."""
    np = numpy()
    with np.errstate(all="ignore"):
        cells = np.squeeze(np.asarray(array, dtype=float))
        cells = cells.mean(axis=tuple(range(2, cells.ndim)))
        for axis, length in enumerate(cells.shape):
            edges = np.linspace(0, length, min(length, _CELLS_ACROSS[cells.ndim]) + 1).astype(int)
            widths = np.diff(edges).reshape([-1 if other == axis else 1 for other in range(cells.ndim)])
            cells = np.add.reduceat(cells, edges[:-1], axis) / widths
        values = np.char.mod("%.4g", cells).astype(float).tolist()
    return {"name": name, "shape": array.shape, "values": values}


def _measures(array: Any) -> dict[str, float]:
    with numpy().errstate(all="ignore"):
        return {name: float(getattr(array, name)()) for name in ("min", "mean", "max")}
