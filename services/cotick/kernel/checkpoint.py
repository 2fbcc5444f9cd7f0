"""A partition's whole state between two instants, as bytes, and back.

It holds the models' attributes, the structure, the random streams and whatever is in flight.
Restoring runs no `build`, `start` or `adopt`. A model that wraps something with no snapshot gives its
own through `saved_state`; otherwise its partition takes no checkpoint.
"""

import sys
from collections.abc import Collection
from typing import Any, Final

from cotick.kernel.event_list import EventList
from cotick.kernel.failure import MODEL_EXCEPTIONS, blame
from cotick.kernel.node import Node
from cotick.kernel.partition import Partition
from cotick.kernel.placement import Placement
from cotick.kernel.routing import EventInFlight
from cotick.model.base import Model, overrides
from cotick.model.network import Network
from cotick.model.ports import Port
from cotick.model.proxy import proxy_class
from cotick.values.snapshot import Packer, Unpacker, UnsavableError, attributes_of, set_attributes
from cotick_protocol.codec import pack, unpack

_OBJECTS: Final = (Model, Node, EventList, Placement, EventInFlight)
_NOT_STATE: Final = frozenset({"settings", "amend", "on_create", "routes"})  # of a state
_SPENT: Final = frozenset({"state", "outbox", "left", "channel_stream"})  # of a node, between instants
_BOOKKEEPING: Final = frozenset(
    {"_context", "_active", "_network", "_wrapped", *vars(Network())} - {"_names"}
)
_OWN: Final = "_saved_state"


class Checkpointer:
    def __init__(self, partition: Partition, modules: Collection[str] = ()) -> None:
        """`modules` are those that a new process has before it starts; by default, this one's now."""
        self.modules = frozenset(modules or sys.modules)
        self._partition = partition

    def save(self) -> bytes:
        packer = Packer(self.modules, _OBJECTS)
        state = {name: value for name, value in vars(self._partition.state).items() if name not in _NOT_STATE}
        packed_state = packer.pack(state)
        kinds, attributes = [], []
        for item in packer.objects:  # it grows as it is walked
            stands_in = isinstance(item, Model) and getattr(item._context, "proxy", None) is item
            try:
                kinds.append((packer.class_number(type(item).__mro__[stands_in]), stands_in))
                attributes.append(packer.pack(_attributes(item)))
            except (UnsavableError, RecursionError) as error:
                name = item._context.path if isinstance(item, Model) else type(item).__name__
                raise UnsavableError(f"{name or type(item).__name__} cannot be saved: {error}") from None
        try:
            return pack((packer.class_names(), kinds, packed_state, attributes, self._partition.submitted))
        except UnicodeError as error:
            raise UnsavableError(f"some text cannot be saved: {error}") from None

    def restore(self, checkpoint: bytes) -> None:
        partition, state = self._partition, self._partition.state
        class_names, kinds, packed_state, attributes, partition.submitted = unpack(checkpoint)
        unpacker = Unpacker(class_names)
        for number, stands_in in kinds:
            kind = unpacker.class_of(number, lambda kind: issubclass(kind, _OBJECTS))
            unpacker.objects.append(object.__new__(proxy_class(kind) if stands_in else kind))
        vars(state).update(unpacker.unpack(packed_state))
        for item, packed in zip(unpacker.objects, attributes, strict=True):
            if isinstance(item, Node):
                vars(item).update(state=state, left={})
            set_attributes(item, unpacker.unpack(packed))
        state.routes.clear()
        partition.root = state.root
        for item in unpacker.objects:
            if isinstance(item, Network) and "_members" in vars(item):
                item._names = {id(member): name for name, member in item._members.items()}
            if isinstance(item, Model) and _OWN in vars(item):
                _in_model(item, "restore_state", vars(item).pop(_OWN))


def _attributes(item: Any) -> dict[str, Any]:
    if isinstance(item, Node):
        return {name: value for name, value in vars(item).items() if name not in _SPENT}
    if not isinstance(item, Model):
        return attributes_of(item)
    attributes = {
        name: value
        for name, value in vars(item).items()
        if not (isinstance(value, Port) and name in item._ports)  # bound again when next used
        and name not in item._derived
        and not (name == "_names" and isinstance(item, Network))
    }
    node = getattr(item, "_context", None)
    if isinstance(node, Node) and node.local and node.alive and item is not node.proxy:
        if item.replay_only:
            raise UnsavableError("it is marked replay_only")
        if overrides(item, Model, "saved_state"):
            own = {
                name: value
                for name, value in attributes.items()
                if name in item._fields or name in _BOOKKEEPING
            }
            return {**own, _OWN: _in_model(item, "saved_state")}
    return attributes


def _in_model(model: Model, method: str, *arguments: Any) -> Any:
    node = model._context
    assert isinstance(node, Node)
    try:
        return getattr(model, method)(*arguments)
    except MODEL_EXCEPTIONS as error:
        raise blame(node.path, node.state.tag, error)  # noqa: B904
