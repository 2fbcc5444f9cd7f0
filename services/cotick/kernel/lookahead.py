"""How far hosts may run without hearing from each other.

Whatever a model sends takes at least the lookahead to reach another host. So all that will arrive
within that span is in flight already. Once each such entry has been handed to the host that it is
for, nobody needs anybody until the span ends. Where an entry waits makes no difference to a run.
"""

from collections.abc import Iterable, Iterator
from typing import Any, Final

from cotick.kernel import couplings, messages, posts
from cotick.kernel.couplings import DelayedLink, EventInFlight
from cotick.kernel.foreign_node import ForeignNode
from cotick.kernel.messages import MessageInFlight
from cotick.kernel.network_node import NetworkNode
from cotick.kernel.node import ROOT, Node
from cotick.kernel.partition import Partition
from cotick.kernel.placement import COORDINATOR
from cotick.kernel.routing import Route, flatten
from cotick.kernel.state import Parcel
from cotick.model.base import ports_of
from cotick.model.ports import Output
from cotick.values import decode, encode
from cotick_protocol.codec import pack, unpack
from cotick_protocol.frames import Change, HandedOver
from cotick_protocol.time import Tag

_HANDED_OVER_BYTES: Final = 4 * 2**20  # at a time, so that the frames stay within their limit


def lookahead_ns(root: NetworkNode) -> int:
    least = root.channel.least_transit_ns
    for delay, _ in _delays(root) if least else ():
        if not (least := min(least, delay)):
            break
    return least


def lookahead_after(root: NetworkNode, before_ns: int, changes: Iterable[Change]) -> int:
    """What `lookahead_ns` would give, without a walk through the whole tree where that can be saved."""
    least = before_ns
    for change in changes:
        if change.action in ("remove", "disconnect") and before_ns == root.channel.least_transit_ns:
            continue  # these can only lengthen it, and it is as long as it can be
        if not (entity := _sole_sender(root, change, before_ns)):
            return lookahead_ns(root)
        least = min([least, *(delay for delay, _ in _event_delays(entity))])
    return least


def _sole_sender(root: NetworkNode, change: Change, least_ns: int) -> Node | None:
    """The entity whose own events are all that a change can have made quicker than `least_ns`."""
    if change.action not in ("add", "connect"):
        return None
    member = change.details["member"] if change.action == "add" else change.details["source"][0]
    node: Node | None = root
    for name in (*messages.segments(change.network), member):
        if not isinstance(node, NetworkNode) or node.channel.least_transit_ns < least_ns:
            return None
        node = node.children.get(name)
    return node if node and node.placed and not (node.listens or isinstance(node, ForeignNode)) else None


def obstacle(root: NetworkNode) -> str | None:
    """If the top network promises a transit time and there is no lookahead, a way that has no delay."""
    ways = (way for delay, way in _delays(root) if not delay)
    return next(ways, None) if root.channel.least_transit_ns else None


def _delays(root: NetworkNode) -> Iterator[tuple[int, str]]:
    """Each way in which a model can affect another process: its least delay, and its name."""
    parties: dict[Node, set[str]] = {}
    for node in reversed(list(root.walk(into_placed=False))):
        if isinstance(node, ForeignNode):  # its host keeps nothing in flight
            yield 0, f"the host of {node.path}, which alone has its code"
        if node.placed:
            parties[node] = {node.host}
            yield from _event_delays(node)
        else:
            assert isinstance(node, NetworkNode)
            parties[node] = set().union(*map(parties.pop, node.parts()))
            if node.operates or node.channel.carry:
                parties[node].add(COORDINATOR)
            if len(parties[node]) > 1:
                yield node.channel.least_transit_ns, f"a message within {node.path}"


def _event_delays(node: Node) -> Iterator[tuple[int, str]]:
    assert node.parent
    for name, port in ports_of(node.model).items():
        route = flatten(node.parent.route_from(node, name)) if isinstance(port, Output) else ()
        for target in (one.unconverted() for one in route):
            if not isinstance(target, DelayedLink):
                if target.host != node.host:
                    yield 0, f"{node.path}.{name}"
                continue
            receiver = _sole_host(couplings.route_to(target.network, target.coupling.target), node.host)
            if receiver != node.host or target.coupling.translate:
                yield 0 if receiver == COORDINATOR else target.coupling.delay_ns, f"{node.path}.{name}"


def _sole_host(route: Route, if_none: str) -> str:
    """The host that has all of a route's targets. If no host does, the coordinator is needed."""
    hosts = {target.host for target in route} or {if_none}
    return hosts.pop() if len(hosts) == 1 else COORDINATOR


def hand_over(partition: Partition, lookahead_ns: int) -> tuple[dict[str, HandedOver], Tag | None]:
    """Gives up what is in flight to other hosts, and due within the lookahead of this partition's next tag.

    Returns it by host, and the horizon before which nothing that has stayed can reach another process.
    """
    if (first := partition.next_tag) is None:
        return {}, None
    events, here = partition.state.events, partition.state.host
    parcels: dict[str, list[bytes]] = {}
    first_due: dict[str, int] = {}
    horizon, size = first[0] + lookahead_ns, 0
    for time in events.instants_before(horizon):
        for entry in list(events.instants[time]):
            host = _destination(partition, entry)
            if host == COORDINATOR:
                horizon = time
            elif host != here:
                partition.discard_promise()
                first_due.setdefault(host, time)
                parcels.setdefault(host, []).append(parcel := pack(_given_up(partition, entry, time)))
                size += len(parcel)
        if horizon == time or size > _HANDED_OVER_BYTES:
            horizon = time
            break
    return {host: (first_due[host], pack(post)) for host, post in parcels.items()}, (horizon, 0)


def _destination(partition: Partition, entry: object) -> str:
    if isinstance(entry, EventInFlight) and entry.network.places_members:
        return _sole_host(couplings.route_to(entry.network, entry.target), partition.state.host)
    if not isinstance(entry, MessageInFlight):
        return partition.state.host
    node: Node | None = partition.root
    for name in messages.segments(entry.message.receiver):
        if isinstance(node, NetworkNode) and not node.placed:
            node = node.member(name)
    return node.host if node else COORDINATOR


def _given_up(partition: Partition, entry: object, time: int) -> tuple[Any, ...]:
    if isinstance(entry, MessageInFlight):
        del partition.state.events.instants[time][entry]
        return Parcel.MESSAGE_IN_FLIGHT, entry.key, ROOT, time, messages.encoded(entry.message)
    assert isinstance(entry, EventInFlight)
    entry.cancel()
    return Parcel.EVENT_IN_FLIGHT, entry.key, entry.network.path, (time, entry.target), encode(entry.value)


def take_over(partition: Partition, handed_over: Iterable[bytes]) -> None:
    partition.discard_promise()
    for post in handed_over:
        for parcel, key, path, detail, value in map(unpack, unpack(post)):
            if parcel == Parcel.MESSAGE_IN_FLIGHT:
                partition.state.schedule(detail, MessageInFlight(key, messages.decoded(value)))
            else:
                network, (time, target) = posts.network_at(partition.root, path), detail
                EventInFlight(network, target, key, decode(value)).schedule(time)
