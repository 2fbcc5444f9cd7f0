"""A packet costs more than its bytes, so small requests to most of the hosts go as one."""

from typing import TypeAlias

from cotick.coordinator.host_handle import HostHandle
from cotick_protocol.codec import pack_frame
from cotick_protocol.envelope import MAX_BUNDLE_BYTES

Requests: TypeAlias = list[tuple[HostHandle, list[bytes]]]  # the packets of each


def bundled(requests: Requests, hosts: int) -> tuple[bytes | None, Requests]:
    """A bundle, if one is worth it in a run of so many hosts, and the requests that are not in it."""
    too_few = max(1, hosts / 2)
    if len(requests) <= too_few:
        return None, requests
    shares = {
        handle.incarnation: packets[0]
        for handle, packets in requests
        if len(packets) == 1 and handle.presence and handle.presence.takes_bundles
    }
    if len(shares) <= too_few or sum(map(len, shares.values())) >= MAX_BUNDLE_BYTES:
        return None, requests
    if len(bundle := pack_frame(shares)) > MAX_BUNDLE_BYTES:
        return None, requests
    return bundle, [(handle, packets) for handle, packets in requests if handle.incarnation not in shares]
