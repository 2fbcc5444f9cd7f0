"""Every process builds the networks above the entities for itself. This checks that they built the same."""

from collections.abc import Mapping
from typing import Any, Final, NamedTuple, TypeAlias
from zlib import crc32

from cotick.errors import RunError
from cotick.kernel.failure import Blaming
from cotick.kernel.messages import Channel
from cotick.model.base import Model, fields_of
from cotick.model.description import describe
from cotick.model.topology import Topology
from cotick.values import class_names
from cotick_protocol.codec import to_json

# Checksums of a network's members in their order, of its couplings, and of each member's fields.
Summary: TypeAlias = tuple[int, int, tuple[int, ...]]


class Built(NamedTuple):
    members: list[str]
    summary: Summary


_ADVICE: Final = (
    "`build` may depend on fields and `self.random` alone, "
    "not on the order of a set, the global random streams, the clock or the environment"
)


def summary_of(topology: Topology, channel: Channel, new: Mapping[str, Model]) -> Built:
    """`new` has the members that this `build` has made and that have not started."""
    names = [(name, type(member).__name__) for name, member in topology.members.items()]
    couplings = [channel.least_transit_ns, *topology.couplings()]
    fields = []
    for name, member in new.items():
        with Blaming(channel.prefix + name, channel.network.state.tag):
            values = describe(type(member)).recorded_fields(member)
            fields.append(_checksum((values, class_names([*fields_of(member).values()]))))
    return Built(list(new), (_checksum(names), _checksum(couplings), tuple(fields)))


def _checksum(data: Any) -> int:
    return crc32(to_json(data))


def check_same(host: str, path: str, built: Built, theirs: Summary | None) -> None:
    members, ours = built
    if ours == theirs:
        return
    if theirs is None or ours[0] != theirs[0]:
        difference = "its members, or their order, differ"
    elif ours[1] != theirs[1]:
        difference = "its connections differ"
    else:
        name = next(
            name for name, one, other in zip(members, ours[2], theirs[2], strict=True) if one != other
        )
        difference = f"the fields of its member {name!r} differ"
    network = "the top network" if path == "/" else f"network {path}"
    raise RunError(f"host {host} has not built {network} as the coordinator has: {difference}; {_ADVICE}")
