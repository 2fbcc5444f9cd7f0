"""What one partition sends another at one tag, and how it is taken in."""

from collections.abc import Iterable
from typing import Any

from cotick.errors import ModelError
from cotick.kernel import messages, outside
from cotick.kernel.couplings import DelayedLink
from cotick.kernel.failure import MODEL_EXCEPTIONS, blame
from cotick.kernel.foreign_node import ForeignNode
from cotick.kernel.iteration import LoopLink
from cotick.kernel.network_node import NetworkNode
from cotick.kernel.routing import dispatch
from cotick.kernel.state import Parcel, PendingStep
from cotick.model.topology import Coupling
from cotick.values import SCALARS, decode
from cotick_protocol.codec import pack_frame, unpack


def packed(posts: dict[str, list[tuple[Any, ...]]]) -> dict[str, bytes]:
    return {host: pack_frame(parcels) for host, parcels in posts.items()}


def network_at(root: NetworkNode, path: str) -> NetworkNode:
    network = outside.find(root, path)
    assert isinstance(network, NetworkNode)
    return network


def receive(root: NetworkNode, step: PendingStep, posts: Iterable[bytes]) -> None:
    state = step.state
    routes, state.pure = state.routes, True
    try:
        for post in posts:
            for parcel, key, path, detail, value in unpack(post):
                try:
                    if parcel != Parcel.EVENT:
                        _take(root, step, parcel, key, path, detail, value)
                        continue
                    if type(value) not in SCALARS:
                        value = decode(value)
                    route = routes.get((path, detail)) or outside.route_into(root, path, detail)
                    if len(route) == 1:  # with nothing to tell apart, the key needs no index
                        route[0].accept(step, key, value, None)
                    else:
                        dispatch(step, route, key, value, None)
                except MODEL_EXCEPTIONS as error:
                    raise blame(value[1] if parcel == Parcel.CARRY else path, step.tag, error)  # noqa: B904
    finally:
        state.pure = False


def _take(
    root: NetworkNode, step: PendingStep, parcel: int, key: Any, path: str, detail: Any, value: Any
) -> None:
    if parcel == Parcel.MESSAGE:
        outside.find(root, path).receive(step, key, detail, messages.decoded(value))
    elif parcel == Parcel.CARRY:
        network_at(root, path).channel.transmit(step, key, messages.decoded(value))
    elif parcel == Parcel.TRANSLATE:
        DelayedLink(network_at(root, path), Coupling(*detail)).accept(step, key, decode(value), None)
    elif parcel == Parcel.ITERATE:
        LoopLink(network_at(root, path), detail).accept(step, key, decode(value), None)
    elif parcel == Parcel.OUTPUT and isinstance(node := outside.find(root, path), ForeignNode):
        node.send_promised(step, value)
    else:
        raise ModelError("only a model that the scenario gives `inputs` and `outputs` promises raw output")
