"""Makes a blueprint's models, and has the kernel build them with the scenario's amendments.

Invariant: an amendment depends only on the blueprint and the network. So every process makes the same
amendments, even to a network that is selected or added during the run.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

from cotick.audit.auditor import audited
from cotick.errors import InputError, ModelError, suggestion
from cotick.kernel.coupled_node import CoupledNode
from cotick.kernel.failure import MODEL_EXCEPTIONS, ModelFailedError, blame
from cotick.kernel.messages import segments
from cotick.kernel.node import Node
from cotick.kernel.partition import Partition
from cotick.model.base import Model, is_taken, ports_of, twin_of
from cotick.model.coupled import Coupled
from cotick.model.network import Composite, Network, unbuilt_copy
from cotick.model.ports import Input, Output, Port
from cotick.probes.sampling import sampled_nodes
from cotick.scenario.blueprint import Blueprint, End, Recipe, Wire
from cotick.scenario.fields import Names, Overrides, overridden, params_of, why_unreached
from cotick.scenario.overrides import Override
from cotick.scenario.source import modellers_line
from cotick_protocol.frames import Settings
from cotick_protocol.time import BEFORE_START, to_seconds


class Assembly:
    """One build of a scenario. It lives as long as the partition, so that it can amend later networks too."""

    def __init__(self, blueprint: Blueprint, overrides: Sequence[Override], settings: Settings) -> None:
        self.blueprint = blueprint
        self.settings = settings
        kind = blueprint.top.kind
        # The member name of a top model that is not a network, and so has a plain network put around it.
        self.bare = None if issubclass(kind, Composite) else kind.__name__.lower()
        self.overrides = Overrides([self.through_wrapper(override) for override in overrides])
        self.unused_wires = dict(enumerate(blueprint.wires))

    def partition(self) -> Partition:
        model = Network() if self.bare else self._make(self.blueprint.top, ())
        assert isinstance(model, Network | Coupled)
        partition = self._build(model, ())
        self._try_other_networks(partition.root)
        for wire in self.unused_wires.values():
            _connect(partition.root.network, wire)  # which says what member it lacks
        for override in self.overrides.unreached():
            raise why_unreached(override, partition.root)
        partition.state.read_override = partial(overridden, self.blueprint.classes.without_new_code())
        return partition

    def bare_model(self) -> Model:
        if not self.bare or self.blueprint.entities:
            raise self.blueprint.top.where.error(
                "give one Atomic or Entity, as file.py:Class; a network can be an entity's resolution"
            )
        return self._make(self.blueprint.top, (self.bare,))

    def through_wrapper(self, override: Override) -> Override:
        """A bare top model's fields are set as if there were no network around it."""
        first, *rest = override.names
        is_member = bool(rest) and (first == self.bare or first in self.blueprint.entities)
        if self.bare and not is_member and not override.members:
            return override._replace(names=(self.bare, *override.names))
        return override

    def _build(self, model: Network | Coupled, names: Names) -> Partition:
        def amend(path: str, network: Network) -> None:
            self._amend((*names, *segments(path)), network)

        try:
            return audited(Partition(model, self.settings, amend, sampled_nodes(self.settings)))
        except ModelFailedError as failed:
            cause, within = failed.__cause__, (*names, *segments(failed.failure.model))
            if isinstance(cause, InputError):
                raise cause from None
            if not isinstance(cause, ModelError):
                raise
            recipe = self.blueprint.entities.get(within[0] if within else "", self.blueprint.top)
            reason = f"{cause} (in {'/'.join(within)})" if within else str(cause)
            raise (modellers_line(cause) or recipe.where).error(reason) from None

    def _try_other_networks(self, root: Node) -> None:
        """Test-builds the networks that may be selected later, if the scenario amends them."""
        for node in root.walk():
            if isinstance(node, CoupledNode) and not node.entity and self._is_awaited(segments(node.path)):
                for other in node.network_names:
                    if other != node.model.selected:
                        self._build(twin_of(node.model, {"selected": other}), segments(node.path))

    def _is_awaited(self, names: Names) -> bool:
        if not names and (self.blueprint.entities or self.blueprint.wires or self.blueprint.loops):
            return True
        return any(override.names[: len(names)] == names for override in self.overrides.unreached())

    def _amend(self, names: Names, network: Network) -> None:
        members = network.members
        for name in self.overrides.members_named(names):
            if name in members:
                self.overrides.adjust(members[name], (*names, name))
        if names:
            return
        bare = [(self.bare, self.blueprint.top)] if self.bare else []
        for name, recipe in [*bare, *self.blueprint.entities.items()]:
            model = self._make(recipe, (name,))
            with recipe.where.blamed():
                network.add(name, model)
        for index, wire in enumerate(self.blueprint.wires):
            if all(not end.member or end.member in members for end in (wire.source, wire.target)):
                _connect(network, wire)
                self.unused_wires.pop(index, None)
        for loop in self.blueprint.loops:
            with loop.where.blamed():
                network.loop(*loop.members, **loop.options)

    def _make(self, recipe: Recipe, names: Names) -> Model:
        if recipe.instance is not None:
            model = recipe.instance
            if is_taken(model):
                if recipe.spare is None:
                    raise recipe.where.error("this model has been built for a run already; make a new one")
                model = unbuilt_copy(recipe.spare)
            self.overrides.adjust(model, names)
            return model
        try:
            model = self.overrides.construct(recipe, params_of(recipe, self.blueprint.classes), names)
        except InputError:
            raise
        except MODEL_EXCEPTIONS as error:
            raise blame("/".join(names) or "/", BEFORE_START, error)  # noqa: B904
        return model.as_entity() if recipe.as_entity and isinstance(model, Coupled) else model


def _connect(network: Network, wire: Wire) -> None:
    source, target = _port(network, wire.source, Output), _port(network, wire.target, Input)
    with wire.where.blamed():
        network.connect(source, target, to_seconds(wire.delay_ns))


def _port(network: Network, end: End, direction: type[Port[Any]]) -> Port[Any]:
    members = network.members
    if end.member and end.member not in members:
        raise end.where.error(f"there is no member {end.member!r}; {suggestion(end.member, members)}")
    model = members[end.member] if end.member else network
    if end.port in ports_of(model):
        return getattr(model, end.port)  # type: ignore[no-any-return]
    if not end.member:
        ends = [f"{name}.{port}" for name, member in members.items() for port in _ports(member, direction)]
        raise end.where.error(f"write `member.port`, not {end.port!r}; {suggestion(end.port, ends)}")
    hint = suggestion(end.port, _ports(model, direction))
    raise end.where.error(f"{end.member} has no {direction.__name__.lower()} {end.port!r}; {hint}")


def _ports(model: Model, direction: type[Port[Any]]) -> list[str]:
    return [name for name, port in ports_of(model).items() if isinstance(port, direction)]
