"""A partition's whole state between two instants, as bytes, and back.

The schema is stated for each entity, so the checkpoints of one moment can be restored into any placement.
A model that wraps something with no snapshot gives its own through `saved_state`; otherwise its partition
takes no checkpoint.
"""

import sys
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import cycle
from typing import Any

from cotick.kernel import lookahead
from cotick.kernel.failure import Blaming
from cotick.kernel.node import Node
from cotick.kernel.partition import Partition
from cotick.kernel.placement import COORDINATOR
from cotick.kernel.restoration import Restoration
from cotick.kernel.saved import (
    WRAPPED_STATE,
    SavedPartition,
    saved_partition,
)
from cotick.model.base import Model, bind, context_of, is_taken
from cotick.model.context import NOT_RUNNING
from cotick.model.description import describe
from cotick.model.foreign import Foreign, foreign_class
from cotick.model.network import Network, reset_topology
from cotick.model.proxy import proxy_class
from cotick.values.codecs import set_attributes
from cotick.values.snapshot import Packer, ReplayOnlyError, Unpacker, UnsavableError
from cotick_protocol.codec import pack, unpack


class Checkpointer:
    def __init__(self, partition: Partition, modules: Collection[str] = ()) -> None:
        """`modules` are those that a new process has before it starts; by default, this one's now."""
        self.modules = frozenset(modules or sys.modules)
        self._partition = partition

    def save(self) -> bytes:
        self._partition.discard_promise()
        return self.packed(saved_partition(self._partition))

    def packed(self, partition: SavedPartition) -> bytes:
        packer = Packer(self.modules | {SavedPartition.__module__}, (Model,))
        saved = packer.pack(partition)
        kinds, attributes = [], []
        for model in packer.objects:  # it grows as it is walked
            is_proxy = getattr(context_of(model), "proxy", None) is model
            try:
                kind = type(model).__mro__[is_proxy]
                is_foreign = issubclass(kind, Foreign)  # only its declaration can make its class
                kinds.append(
                    (describe(kind).declaration if is_foreign else packer.class_number(kind), is_proxy)
                )
                attributes.append(packer.pack(_attributes(model, is_proxy=is_proxy)))
            except (UnsavableError, RecursionError) as error:
                cause = type(error) if isinstance(error, UnsavableError) else UnsavableError
                raise cause(f"{model.path or type(model).__name__} cannot be saved: {error}") from None
        try:
            return pack((packer.class_names(), kinds, saved, attributes))
        except UnicodeError as error:
            raise UnsavableError(f"some text cannot be saved: {error}") from None

    def restore(self, checkpoint: bytes, new_host: str | None = None) -> None:
        """In the placement in which it was taken. A new host, with no entity yet, takes the coordinator's."""
        saved = opened(checkpoint, is_own=not new_host)
        hosts = {path: entity.host for path, entity in saved.entities.items()}
        restoration = Restoration(self._partition, [saved], new_host or saved.host, hosts)
        restoration.run(saved.planned, is_moved=bool(new_host))
        self._partition.state.placement.load = Counter(saved.load)

    def restore_into(
        self,
        host: str,
        placement: Mapping[str, str],
        checkpoints: Sequence[bytes],
        handed_over: Iterable[bytes],
    ) -> None:
        """One partition of another placement, from the checkpoints that all partitions took at one moment.

        An empty placement is one process. The coordinator takes over what belongs to no entity, and the
        foreign models, which it must repeat from a recording.
        """
        saved = sorted((opened(one, is_own=False) for one in checkpoints), key=lambda one: one.host)
        others = cycle(dict.fromkeys(placement.values()) or [COORDINATOR])  # for members that were added
        foreign = {
            path: entity
            for path, entity in saved[0].entities.items()
            if isinstance(entity.nodes[0].model, Foreign)
        }
        hosts = {
            path: COORDINATOR if path in foreign else placement.get(path) or next(others)
            for path in saved[0].entities
        }
        Restoration(self._partition, saved, host, hosts).run(placement, is_moved=True)
        if host == COORDINATOR:
            lookahead.take_over(self._partition, handed_over)
            for path, node in self._partition.state.foreign.items():
                if foreign[path].host != COORDINATOR:  # its host had counted these
                    self._partition.pending.transitions += node.known.transitions


def _attributes(model: Model, *, is_proxy: bool) -> dict[str, Any]:
    node, description = context_of(model), describe(type(model).__mro__[is_proxy])
    if not isinstance(node, Node):
        if is_taken(model) or (isinstance(model, Network) and model.members):
            raise UnsavableError("it is in no run")
    elif not node.alive:
        raise UnsavableError("it has left the run, and another model still holds it")
    elif node.local and not is_proxy:
        if model.replay_only:
            raise ReplayOnlyError("it is marked replay_only")
        if "saved_state" in description.overridden:
            with Blaming(node.path, node.state.tag):
                return description.attributes(model, fields_only=True) | {WRAPPED_STATE: model.saved_state()}
    return description.attributes(model, fields_only=False)


def _is_model(kind: type) -> bool:
    return issubclass(kind, Model)


def opened(checkpoint: bytes, *, is_own: bool) -> SavedPartition:
    """Another partition's may have another hash seed: a coordinator has that of the program that it is in."""
    class_names, kinds, packed, attributes = unpack(checkpoint)
    unpacker = Unpacker(class_names, any_hash_seed=not is_own)
    for number, is_proxy in kinds:
        is_loaded = isinstance(number, int)
        kind: Any = unpacker.class_of(number, _is_model) if is_loaded else foreign_class(number)
        unpacker.objects.append(object.__new__(proxy_class(kind) if is_proxy else kind))
    saved: SavedPartition = unpacker.unpack(packed)
    for model, own in zip(unpacker.objects, attributes, strict=True):
        set_attributes(model, unpacker.unpack(own))
        bind(model, NOT_RUNNING)
        if isinstance(model, Network):
            reset_topology(model)
    return saved
