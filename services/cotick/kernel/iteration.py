"""A loop without delay while it iterates, within one instant.

Its members' events pass through the partition that runs their network. That hands one on to the other
members only if it has moved, so the loop comes to rest. When the instant settles, the last values go to
everyone else, and into the record.

Invariant: nothing of an iteration outlives its instant, so no checkpoint holds one.
"""

import math
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from cotick.errors import ModelError, listing
from cotick.kernel import couplings
from cotick.kernel.event_list import Bucket
from cotick.kernel.failure import blame
from cotick.kernel.node import Node
from cotick.kernel.routing import Route, RouteParts, RouteTarget, dispatch, flatten
from cotick.kernel.state import Entry, Parcel, PartitionState, PendingStep
from cotick.kernel.structure import ParentNode
from cotick.model.checks import EVERY_FIELD, Path, first_difference, leaves
from cotick.model.topology import End, Loop, label
from cotick.values import ValueType, copied, encode
from cotick.values.arrays import is_array, numpy
from cotick_protocol.frames import OrderKey
from cotick_protocol.time import Tag

# An output of a member, and the rank of the model that has sent on it: a network's may have several.
_Variable: TypeAlias = tuple[End, Any]


class _Passed(NamedTuple):
    iterations: int
    leaves: dict[Path, Any]


class LoopLink(RouteTarget):
    """An output of a loop's member."""

    __slots__ = ("network", "source")

    def __init__(self, network: ParentNode, source: End) -> None:
        self.host, self.network, self.source = network.host, network, source

    def accept(self, step: PendingStep, key: OrderKey, value: Any, given: ValueType | None) -> None:
        network, source = self.network, self.source
        if not network.local:
            step.post(self.host, (Parcel.ITERATE, key, network.path, source, encode(value)))
            return
        loop, variable = network.loops[source[0]], (source, key[2])
        iteration = step.state.iterations.get((network, loop))
        passed = None
        if route := _route(network, source, within=True):
            try:
                passed = _passed(loop, source, iteration and iteration.passed.get(variable), value)
            except ModelError as error:
                raise blame(network.path, step.tag, error) from None
            if passed:
                dispatch(step, route, key, value, None)
        step.on_commit(partial(self._note, loop, variable, (step.tag, key, copied(value)), passed))

    def _note(
        self, loop: Loop, variable: _Variable, event: tuple[Tag, OrderKey, Any], passed: _Passed | None
    ) -> None:
        state = self.network.state
        if not (iteration := state.iterations.get((self.network, loop))):
            iteration = state.iterations[self.network, loop] = Iteration(self.network)
            state.settling.bucket_at(state.tag[0])[iteration] = None
        earlier = iteration.latest.get(variable, [])
        iteration.latest[variable] = [*(one for one in earlier if one[0] == event[0]), event]
        if passed:
            iteration.passed[variable] = passed


class Iteration(Entry):
    """It waits for the instant to settle, and then on the event list to give its last values."""

    def __init__(self, network: ParentNode) -> None:
        self.network = network
        self.latest: dict[_Variable, list[tuple[Tag, OrderKey, Any]]] = {}  # the events of its last tag
        self.passed: dict[_Variable, _Passed] = {}  # what the other members last got

    def culprit(self) -> str:
        return self.network.path

    def fire(self, step: PendingStep) -> None:
        for (source, _), events in self.latest.items():
            for _, key, value in events:
                dispatch(step, _route(self.network, source, within=False), key, value, None)


def _passed(loop: Loop, source: End, before: _Passed | None, value: Any) -> _Passed | None:
    """None if the value is within the tolerance of the last one that was handed on."""
    now = leaves(value)
    name = f"the loop of {listing(loop.members)}"
    if not all(map(_is_finite, now.values())):
        raise ModelError(f"{name} has diverged: {label(source)} is {value!r:.80}")
    if before is None:
        return _Passed(1, now)
    if not (moved := first_difference(before.leaves, now, {EVERY_FIELD: loop.tolerance})):
        return None
    if before.iterations >= loop.limit:
        raise ModelError(
            f"{name} has not converged in {loop.limit} iterations: {label((label(source), moved.field))} "
            f"still moves from {moved.one!r:.80} to {moved.other!r:.80}. "
            "Damp one of them, or raise the loop's `limit` or `tolerance`"
        )
    return _Passed(before.iterations + 1, now)


def _is_finite(leaf: Any) -> bool:
    if is_array(leaf):
        return bool(numpy().isfinite(leaf).all())
    return type(leaf) is not float or math.isfinite(leaf)


def _route(network: ParentNode, source: End, *, within: bool) -> Route:
    routes = network.state.routes
    if (route := routes.get((network, source, within))) is None:
        route = routes[network, source, within] = flatten(_targets(network, source, within=within))
    return route


def _targets(network: ParentNode, source: End, *, within: bool) -> RouteParts:
    members, sender = network.loops[source[0]].members, network.children.get(source[0])
    if not within and sender and (recorder := sender.recorder_of(source[1])):
        yield recorder
    for coupling in network.topology.couplings_from(source):
        if within == (coupling.target[0] in members and not coupling.delay_ns):
            yield couplings.along(network, coupling)


def conclude(state: PartitionState, due: Bucket) -> None:
    """When an instant settles: ends the innermost loops, and takes out of `due` what must wait for them.

    The outer loops wait, and so do the networks, whose samples should show what the last values cause.
    """
    deepest: dict[Node | None, int] = {}
    for key, iteration in list(state.iterations.items()):
        del due[iteration]
        if (network := iteration.network).alive:
            deepest[_placed(network)] = max(network.depth, deepest.get(_placed(network), 0))
        else:
            del state.iterations[key]
    waiting = [node for node in due if isinstance(node, ParentNode) and _placed(node) in deepest]
    for key, iteration in list(state.iterations.items()):
        if iteration.network.depth == deepest[_placed(iteration.network)]:
            state.schedule(state.tag[0], state.iterations.pop(key))
    for entry in [*waiting, *state.iterations.values()]:
        due.pop(entry, None)
        state.settling.bucket_at(state.tag[0])[entry] = None


def _placed(node: Node | None) -> Node | None:
    """What takes it to a host. Only what shares that is sure to settle in the same process."""
    while node and not node.placed:
        node = node.parent
    return node
