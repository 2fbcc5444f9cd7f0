"""Finds the largest part of a frame that a broker carries.

MQTT 3.1.1 does not tell a client the broker's limit. A broker hangs up on a larger packet, or drops it. So
the coordinator sends itself a packet of each size in turn, with an empty one behind it. It does that on a
link of its own, so that nothing of the run is lost with the connection.
"""

import asyncio
import contextlib
import logging
import secrets
from typing import Final

from cotick.bus.address import Broker
from cotick.bus.link import Link
from cotick.errors import BusError
from cotick_protocol.codec import CodecError, pack_frame
from cotick_protocol.envelope import CHUNK_BYTES, HEADER_BYTES, PART_SIZES, Kind, open_envelope
from cotick_protocol.topics import VERSION, Topics

log = logging.getLogger(__name__)

_ECHO_PATIENCE_S: Final = 5.0
_PROBE_HEADER_BYTES: Final = 64  # at most; the rest of HEADER_BYTES is padding, for longer topics and tokens


async def largest_part(broker: Broker, topics: Topics, patience_s: float | None) -> int:
    """One of PART_SIZES. `patience_s` is how long the broker may be absent."""
    for size in PART_SIZES:
        probe = _Probe(broker, topics.beacon)
        await probe.link.open(patience_s)
        try:
            if not await probe.comes_back(0):
                return size  # the fault is not one of size, and the run's own link will meet it
            if await probe.comes_back(size + HEADER_BYTES - _PROBE_HEADER_BYTES):
                if size < CHUNK_BYTES:
                    log.info("the broker refuses large packets; sending parts of %d KiB", size >> 10)
                return size
        finally:
            await probe.link.close()
    raise BusError(
        f"the broker at {broker.url} refuses a packet of {(PART_SIZES[-1] + HEADER_BYTES) >> 10} KiB; "
        "raise its limit to 32 KiB or more (in Mosquitto: `max_packet_size` and `message_size_limit`)"
    )


class _Probe:
    def __init__(self, broker: Broker, topic: str) -> None:
        self._topic = topic
        self._token = secrets.token_hex(8)
        self._sent = 0
        self._heard: set[int] = set()
        self._settled = asyncio.Event()
        self.link = Link(
            broker,
            client_id=f"cotick{secrets.token_hex(8)}",
            subscriptions=[topic],
            on_packet=self._hear,
            on_connect=self._settled.set,  # the link is back, so the broker had hung up
            heartbeat=tuple,
        )

    async def comes_back(self, padding_bytes: int) -> bool:
        self._settled.clear()
        for body in (bytes(padding_bytes), b""):
            self._sent += 1
            envelope = (VERSION, Kind.PROBE, "", self._token, "", self._sent, 0, 1, body)
            self.link.publish(self._topic, pack_frame(envelope))
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_ECHO_PATIENCE_S):
                await self._settled.wait()
        return self._sent - 1 in self._heard

    def _hear(self, _topic: str, payload: bytes) -> None:
        with contextlib.suppress(CodecError):
            if (envelope := open_envelope(payload)).sender == self._token:
                self._heard.add(envelope.sequence)
                if envelope.sequence == self._sent:
                    self._settled.set()
