"""The way of an event along a network's couplings: at once, translated, or after a delay."""

from functools import partial
from typing import Any

from cotick.kernel.failure import MODEL_EXCEPTIONS, blame
from cotick.kernel.routing import Route, RouteParts, RouteTarget, converted, dispatch, flatten
from cotick.kernel.state import Entry, Parcel, PendingStep
from cotick.kernel.structure import ParentNode
from cotick.model.base import ports_of
from cotick.model.ports import Input, Output, Port
from cotick.model.topology import BOUNDARY, Coupling, End
from cotick.values import ValueType, copied, encode
from cotick_protocol.frames import OrderKey


def follow(network: ParentNode, source: End) -> RouteParts:
    for coupling in network.topology.couplings_from(source):
        yield along(network, coupling)


def along(network: ParentNode, coupling: Coupling) -> RouteParts:
    source, target, delay_ns, translate = coupling
    parts = iter([DelayedLink(network, coupling)]) if delay_ns or translate else _reach(network, target)
    if translate or not (start := _port_at(network, source)) or not start.unit:
        return parts
    end = _port_at(network, target)
    return converted(parts, start, end, network.path) if end else parts


def _port_at(network: ParentNode, end: End) -> Port[Any] | None:
    node = network.children.get(end[0]) if end[0] else network
    return ports_of(node.model).get(end[1]) if node else None


def route_to(network: ParentNode, target: End) -> Route:
    routes = network.state.routes
    if (route := routes.get((network, target))) is None:
        route = routes[network, target] = flatten(_reach(network, target))
    return route


def _reach(network: ParentNode, target: End) -> RouteParts:
    name, port = target
    if name == BOUNDARY:
        if isinstance(ports_of(network.model).get(port), Output):
            yield network.route_out(port)
    elif (member := network.member(name)) and isinstance(ports_of(member.model).get(port), Input):
        yield member.route_in(port)


def type_at(network: ParentNode, end: End) -> ValueType:
    member, port = end
    return ports_of(network.children[member].model if member else network.network)[port].value_type


class DelayedLink(RouteTarget):
    """A coupling that translates or delays. Only the partition that runs its network may translate."""

    __slots__ = ("coupling", "network")

    def __init__(self, network: ParentNode, coupling: Coupling) -> None:
        self.host, self.network, self.coupling = network.host, network, coupling

    def accept(self, step: PendingStep, key: OrderKey, value: Any, given: ValueType | None) -> None:
        network, (_, target, delay_ns, translate) = self.network, self.coupling
        if translate:
            if not network.local:
                step.post(self.host, (Parcel.TRANSLATE, key, network.path, self.coupling, encode(value)))
                return
            if (value := self._translated(step, translate, value)) is None:
                return
        if delay_ns and not (step.skips_delays and target[0] != BOUNDARY):
            event = EventInFlight(network, target, key, copied(value))
            step.on_commit(partial(event.schedule, step.tag[0] + delay_ns))
        else:
            dispatch(step, route_to(network, target), key, value, None)

    def _translated(self, step: PendingStep, method: str, value: Any) -> Any:
        network, state = self.network, step.state
        was_pure, state.pure = state.pure, True
        try:
            result = getattr(network.network_hooks, method)(
                type_at(network, self.coupling.source).conform(value)
            )
            return None if result is None else type_at(network, self.coupling.target).conform(result)
        except MODEL_EXCEPTIONS as error:
            raise blame(network.path, step.tag, error)  # noqa: B904
        finally:
            state.pure = was_pure


class EventInFlight(Entry):
    """An event on a delayed coupling. If the network is above the entities, it may wait in any partition."""

    __slots__ = ("key", "network", "target", "value")

    def __init__(self, network: ParentNode, target: End, key: OrderKey, value: Any) -> None:
        self.network, self.target, self.key, self.value = network, target, key, value

    def culprit(self) -> str:
        return self.network.path

    def schedule(self, time: int) -> None:
        if self.network.alive:
            self.network.in_flight[self] = time, self.network.state.schedule(time, self)

    def cancel(self) -> None:
        del self.network.in_flight.pop(self)[1][self]

    def fire(self, step: PendingStep) -> None:
        step.on_commit(partial(self.network.in_flight.pop, self))
        dispatch(step, route_to(self.network, self.target), self.key, self.value, None)
