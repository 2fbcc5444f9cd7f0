"""How far hosts may run without hearing from each other.

Whatever a model sends takes at least the lookahead to reach another host. So all that will arrive
within that span is in flight already. Once each such entry has been handed to the host that it is
for, nobody needs anybody until the span ends. Where an entry waits makes no difference to a run.
"""

from collections.abc import Iterable, Iterator
from typing import Any, Final

from cotick.kernel import mail, outside
from cotick.kernel.foreign_node import ForeignNode
from cotick.kernel.network_node import NetworkNode
from cotick.kernel.node import Node
from cotick.kernel.placement import COORDINATOR
from cotick.kernel.routing import DelayedLink, EventInFlight, Inbox, Post, Route, RouteTarget, flatten
from cotick.kernel.state import Parcel, PartitionState
from cotick.model.ports import Output
from cotick.values import plain
from cotick_protocol.codec import pack, unpack
from cotick_protocol.time import Tag

_HANDED_OVER_BYTES: Final = 4 * 2**20  # at a time, so that the frames stay within their limit


def lookahead_ns(root: NetworkNode) -> int:
    least = root.least_transit_ns
    for delay, _ in _delays(root) if least else ():
        if not (least := min(least, delay)):
            break
    return least


def obstacle(root: NetworkNode) -> str | None:
    """If the top network promises a transit time and there is no lookahead, a way that has no delay."""
    ways = (way for delay, way in _delays(root) if not delay)
    return next(ways, None) if root.least_transit_ns else None


def _delays(root: NetworkNode) -> Iterator[tuple[int, str]]:
    """Each way in which a model can affect another process: its least delay, and its name."""
    parties: dict[Node, set[str]] = {}
    for node in reversed(list(root.walk(into_placed=False))):
        if isinstance(node, ForeignNode):  # its host keeps nothing in flight
            yield 0, f"the host of {node.path}, which is in another language"
        if node.placed:
            parties[node] = {node.host}
            yield from _event_delays(node)
        else:
            assert isinstance(node, NetworkNode)
            parties[node] = set().union(*map(parties.pop, node.parts()))
            if node.operates or node.has_channel:
                parties[node].add(COORDINATOR)
            if len(parties[node]) > 1:
                yield node.least_transit_ns, f"a message within {node.path}"


def _event_delays(node: Node) -> Iterator[tuple[int, str]]:
    assert node.parent
    for name, port in node.model._ports.items():
        for stop in flatten(node.parent.route_from(node, name)) if isinstance(port, Output) else ():
            if not isinstance(stop, DelayedLink):
                if _host_of(stop) != node.host:
                    yield 0, f"{node.path}.{name}"
                continue
            receiver = _sole_host(stop.network.stops_at(stop.connection.target), node.host)
            if receiver != node.host or stop.connection.translate:
                yield 0 if receiver == COORDINATOR else stop.connection.delay_ns, f"{node.path}.{name}"


def _host_of(stop: RouteTarget) -> str:
    assert isinstance(stop, DelayedLink | Inbox | Post)
    return stop.network.host if isinstance(stop, DelayedLink) else stop.node.host


def _sole_host(route: Route, if_none: str) -> str:
    """The host that has all of a route's stops. If no host does, the coordinator is needed."""
    hosts = {_host_of(stop) for stop in route} or {if_none}
    return hosts.pop() if len(hosts) == 1 else COORDINATOR


def hand_over(state: PartitionState, horizon: Tag) -> tuple[dict[str, bytes], Tag]:
    """Gives up what is in flight to other hosts, and due before the horizon.

    Returns it by host, and the horizon that still holds: one that passes no entry which had to stay.
    """
    parcels: dict[str, list[tuple[Any, ...]]] = {}
    size = 0
    for tag in state.event_list.tags_before(horizon):
        for entry in list(state.event_list.buckets[tag]):
            host = _destination(state, entry)
            if host == COORDINATOR:
                horizon = tag
            elif host != state.host:
                state.event_list.cancel(tag, entry)
                parcels.setdefault(host, []).append(parcel := _given_up(entry, tag))
                size += len(pack(parcel))
        if horizon == tag or size > _HANDED_OVER_BYTES:
            horizon = tag
            break
    return {host: pack(post) for host, post in parcels.items()}, horizon


def _destination(state: PartitionState, entry: object) -> str:
    if isinstance(entry, EventInFlight) and entry.network.places_members:
        return _sole_host(entry.network.stops_at(entry.target), state.host)
    if not isinstance(entry, mail.InFlight):
        return state.host
    node: Node | None = state.root
    for name in mail.segments(entry.message.receiver):
        if isinstance(node, NetworkNode) and not node.placed:
            node = node.member(name)
    return node.host if node else COORDINATOR


def _given_up(entry: object, due: Tag) -> tuple[Any, ...]:
    if isinstance(entry, mail.InFlight):
        return Parcel.IN_FLIGHT, entry.key, mail.ROOT, due, plain(entry.message)
    assert isinstance(entry, EventInFlight)
    del entry.network.in_flight[entry]
    return Parcel.TRAVELLING, entry.key, entry.network.path, (due, entry.target), entry.data


def take_over(state: PartitionState, posts: Iterable[bytes]) -> None:
    for post in posts:
        for parcel, key, path, detail, value in unpack(post):
            if parcel == Parcel.IN_FLIGHT:
                mail.InFlight(key, mail.revived(value)).schedule(state, detail)
            else:
                network, (due, target) = outside.find(state.root, path), detail
                assert isinstance(network, NetworkNode)
                EventInFlight(network, target, key, value).schedule(state, due)
