"""A field's new value, or a new seed, in a run that is going on.

What was made from the field follows it. A network's members and an entity's resolutions are made twice on
the side, with the old value and with the new, and whatever differs between the two is set in the running
part. A part keeps a field that its own code has changed. A resolution whose structure differs, or that read
the field only when it started, is entered anew. Outside an entity, such a change is refused.

Invariant: a change comes after all else of its instant. The networks above the entities take it at its tag,
and the entities one microstep later, in every placement.
"""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Final, TypeAlias

from cotick.errors import ModelError
from cotick.kernel.coupled_node import CoupledNode
from cotick.kernel.entity_node import EntityNode
from cotick.kernel.network_node import NetworkNode
from cotick.kernel.node import ROOT, Node
from cotick.kernel.routing import Inbox, Post
from cotick.kernel.state import OUTSIDE, Entry, PendingStep
from cotick.kernel.stepped_node import SteppedNode
from cotick.model.atomic import Atomic
from cotick.model.base import Model, bind, fields_of, twin_of
from cotick.model.description import describe
from cotick.model.field_use import ANY_NAME, assigned_names, start_values
from cotick.model.network import Network, topology_of
from cotick.model.ports import Bag
from cotick.values import copied, encode, equal, value_type, with_fields
from cotick_protocol.frames import OrderKey

PORT: Final = "="

_KERNELS_OWN: Final = ("mode", "public", "properties", "rules", "feedback", "selected")  # it assigns to these

# By field: its value as the model would have been made before the change, and as it would be now.
_Differences: TypeAlias = Mapping[str, tuple[Any, Any]]
# A seed, an override with the number of its names that lead to the receiver, or differences.
_Order: TypeAlias = int | tuple[str, int] | _Differences


class _NeedsNewStartError(ModelError):
    """An entity catches it, and enters the resolution anew."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"{reason}; `cotick replay --set` makes such a change from time 0")


def _restructured(node: Node) -> _NeedsNewStartError:
    name = node.path if node.parent else "the top network"
    return _NeedsNewStartError(f"with this value {name} would have other members or connections")


def _refuse_start_values(node: Node, names: Iterable[str]) -> None:
    if isinstance(node.model, Atomic) or (isinstance(node, NetworkNode) and node.entity):
        for name in sorted(start_values(node.model).intersection(names)):
            raise _NeedsNewStartError(f"{node.path} reads {name!r} only when it starts")


def begin(step: PendingStep, key: OrderKey, override: str, seed: int | None) -> None:
    """In the coordinator's partition, when the change is due."""
    root = step.state.root
    assert isinstance(root, Node)
    if override:
        step.put(_Receiver(root), (key, PORT, (override, 0)))
    elif seed is not None:
        step.on_commit(lambda: step.state.schedule(step.tag[0], _Reseeding(root, seed)))


def inbox_of(node: Node) -> Inbox:
    return Inbox(node.host, _Receiver(node), PORT, value_type(Any))


def try_out(root: NetworkNode, override: str) -> None:
    """Raises what a running tree would. This one has not started, and is of no use afterwards."""
    node, depth = _addressee(root, override, 0)
    if isinstance(node, NetworkNode) and node.network.kinds and len(_names(override)) > depth + 1:
        return  # it may name a member that is added later
    if isinstance(node, NetworkNode) and node.places_members:
        _override(PendingStep(root.state), root, override, 0)
    else:
        node, depth = _addressee(node, override, depth)
        twin_of(node.model, values := _values(node, override, depth))
        _refuse_start_values(
            node, (name for name in values if not equal(values[name], getattr(node.model, name)))
        )


class _Receiver(Entry):
    def __init__(self, node: Node) -> None:
        self._node = node

    def culprit(self) -> str:
        return self._node.path

    def step(self, step: PendingStep, bag: Bag | None) -> None:
        node, tracer = self._node, step.state.tracer
        traced = list(node.walk()) if node.placed else []
        if tracer:
            tracer.before(traced)
        for _, _, order in bag or ():
            if isinstance(order, int):
                _reseed(node, order)
            elif isinstance(order, tuple):
                _override(step, node, *order)
            else:
                _assign(step, node, _merged_fields(node.model, order))
        if tracer:
            tracer.after(step, traced)


class _Delivery(Entry):
    """An order for an entity, wherever that runs."""

    def __init__(self, node: Node, order: _Order) -> None:
        self._node, self._order = node, order

    def culprit(self) -> str:
        return self._node.path

    def fire(self, step: PendingStep) -> None:
        node = self._node
        target = inbox_of(node) if node.local else Post(node.host, node.path, PORT, encode)
        target.accept(step, (*step.tag, OUTSIDE), self._order, None)


class _Reseeding(_Delivery):
    """It goes to every host, since one that has no entity now may get one."""

    def fire(self, step: PendingStep) -> None:
        super().fire(step)
        for host in step.state.placement.load:
            Post(host, ROOT, PORT, encode).accept(step, (*step.tag, OUTSIDE), self._order, None)


def _reseed(root: Node, seed: int) -> None:
    state = root.state
    state.settings = state.settings._replace(seed=seed)
    for node in root.walk():
        if node.local and node.streams:
            node.streams.reseed(repr((seed, node.streams.key)))


# From an override to the values of fields


def _names(override: str) -> list[str]:
    return re.split(r"[./]", override.partition("=")[0])


def _addressee(node: Node, override: str, depth: int) -> tuple[Node, int]:
    """The model whose field is named, or else the next entity on the way there."""
    names = _names(override)
    while isinstance(node, NetworkNode) and names[depth + 1 :] and names[depth] in node.children:
        node, depth = node.children[names[depth]], depth + 1
        if node.placed:
            break
    return node, depth


def _values(node: Node, override: str, depth: int) -> dict[str, Any]:
    assert node.state.read_override
    return {_names(override)[depth]: node.state.read_override(node.model, override, depth)}


def _override(step: PendingStep, receiver: Node, override: str, depth: int) -> None:
    node, depth = _addressee(receiver, override, depth)
    if node is receiver or not node.placed:
        if isinstance(node, EntityNode):
            node.model.public = node.sample().public
        _assign(step, node, _values(node, override, depth))
    elif (field := node.description.fields.get(name := _names(override)[depth])) and field.final:
        old, new = getattr(node.model, name), _values(node, override, depth)[name]
        _deliver(node, {} if equal(old, new) else {name: (old, new)})
    else:
        node.state.schedule(node.state.tag[0], _Delivery(node, (override, depth)))


def _deliver(entity: Node, differences: _Differences) -> None:
    """The network above sees the entity's Final fields, on its proxy."""
    _refuse_start_values(entity, differences)
    constant = {name: pair for name, pair in differences.items() if entity.description.fields[name].final}
    values = _merged_fields(entity.model, constant)
    vars(entity.proxy).update(copied(values))
    if not entity.local:
        vars(entity.model).update(values)
    if differences:
        entity.state.schedule(entity.state.tag[0], _Delivery(entity, differences))


def _differences(before: Model, after: Model) -> _Differences:
    old, new = fields_of(before), fields_of(after)
    return {name: (old[name], new[name]) for name in old if not equal(old[name], new[name])}


def _merged_fields(model: Model, differences: _Differences) -> dict[str, Any]:
    """A mode is taken however it has moved on, as a `Switch` is."""
    return {
        name: new if name == "mode" else _merged(getattr(model, name), old, new)
        for name, (old, new) in differences.items()
    }


def _followed_fields(node: Node, differences: _Differences) -> dict[str, Any]:
    """A part of an entity may have been made from an earlier draw or state, and so never had the old value.

    Such a field is state if the part's own code assigns to it, and a parameter if no code could have.
    """
    values = _merged_fields(node.model, differences)
    for name, (old, new) in differences.items() if node.entity else ():
        if not equal(running := getattr(node.model, name), old) and not node.description.fields[name].final:
            if name in _KERNELS_OWN or name in assigned_names(node.model):
                continue
            if copied(running) is not running:
                raise _NeedsNewStartError(f"{node.path} may have changed {name!r} in place")
            if _may_be_assigned(node, name):
                raise ModelError(
                    f"cannot tell whether {name!r} of {node.path} is state or a parameter: declare a "
                    "parameter Final, or make the change from time 0 with `cotick replay --set`"
                )
        values[name] = copied(new)
    return values


def _may_be_assigned(node: Node, name: str) -> bool:
    """Through `setattr` or the like, or by a model around it up to the outermost entity."""
    if assigned_names(node.model) & {name, ANY_NAME}:
        return True
    return not node.placed and node.parent is not None and _may_be_assigned(node.parent, name)


def _merged(running: Any, old: Any, new: Any) -> Any:
    if equal(running, old):
        return copied(new)
    if dataclasses.is_dataclass(running) and type(running) is type(old) is type(new):
        names = [field.name for field in dataclasses.fields(running)]
        return with_fields(
            running, {name: _merged(*(getattr(one, name) for one in (running, old, new))) for name in names}
        )
    return running


# Into the models and their parts


def _assign(step: PendingStep, node: Node, values: dict[str, Any]) -> None:
    values = {name: value for name, value in values.items() if not equal(getattr(node.model, name), value)}
    if not values:
        return
    _refuse_start_values(node, values)
    if isinstance(node, EntityNode):
        _assign_to_entity(step, node, values)
    elif isinstance(node, NetworkNode):
        _follow(step, node, twin_of(node.model, {}), twin_of(node.model, values))
    elif isinstance(node, SteppedNode):
        node.catch_up()
        _store(node.model, values)
        node.plan()
    else:
        _store(node.model, values)


def _store(model: Model, values: Mapping[str, Any]) -> None:
    vars(model).update(values)
    if values and (derived := describe(type(model)).derived):
        twin = vars(twin_of(model, {}))
        vars(model).update({name: twin[name] for name in derived & twin.keys()})


def _assign_to_entity(step: PendingStep, node: EntityNode, values: dict[str, Any]) -> None:
    model = node.model
    if "switching" in values:
        old, new = model.switching, values["switching"]
        if not (old and new and old.leader == new.leader):
            raise ModelError("a running entity's `switching` can be tuned, but not added, removed or re-led")
    mode, public = values.pop("mode", model.mode), values.pop("public", None)
    before = _resolutions_aside(node)
    _store(model, values)
    anew = []
    for name, after in _resolutions_aside(node).items():
        try:
            _follow(step, node.active[name], before[name], after)
        except _NeedsNewStartError:
            anew.append(name)
    if public is not None:
        earlier, model.public = node.sample().public, public
        node.readopt(earlier, authors=False)
    if anew or mode != model.mode:
        node.switch(step, mode, anew)
    node.step(step, None)


def _follow(step: PendingStep, node: Node, before: Model, after: Model) -> None:
    """`before` and `after` are the node's model as it would be made with the old values, and with the new."""
    if type(before) is not type(after):
        raise _restructured(node)
    differences = _differences(before, after)
    if not isinstance(node, NetworkNode):
        _assign(step, node, _followed_fields(node, differences))
        return
    _refuse_start_values(node, differences)
    old, new = _built_aside(node, before), _built_aside(node, after)
    if _structure(old) != _structure(new) or (isinstance(node, CoupledNode) and "selected" in differences):
        raise _restructured(node)
    _store(node.model, _followed_fields(node, differences))
    if isinstance(node, CoupledNode):
        _store(node.network, _merged_fields(node.network, _differences(old, new)))
    for name, child in list(node.children.items()):
        if type(child.model) is not type(old.members.get(name)):  # it was added while running
            continue
        if child.placed:
            _deliver(child, _differences(old.members[name], new.members[name]))
        else:
            _follow(step, child, old.members[name], new.members[name])


def _structure(network: Network) -> tuple[Any, ...]:
    topology = topology_of(network)
    kinds = {name: type(member) for name, member in topology.members.items()}
    return type(network), kinds, list(topology.couplings()), topology.loops, network.min_transit_time


def _resolutions_aside(node: EntityNode) -> dict[str, Model]:
    with _aside(node):
        return {name: getattr(node.model, name)() for name in node.active}


def _built_aside(node: NetworkNode, model: Any) -> Network:
    with _aside(node):
        bind(model, node)
        network: Network = getattr(model, model.selected)() if isinstance(node, CoupledNode) else model
        bind(network, node)
        network.build()
    return network


@contextmanager
def _aside(node: Node) -> Iterator[None]:
    """Whatever is made meanwhile has the same draws each time, and takes none from the run."""
    aside = node.build_streams() if isinstance(node, NetworkNode) else node.new_streams("build")
    streams, node.streams = node.streams, aside
    try:
        yield
    finally:
        node.streams = streams
