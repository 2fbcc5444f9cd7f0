"""A gateway's end of the link to the coordinator. No packet is sent twice or accepted twice."""

import contextlib
from collections.abc import Callable

from cotick.gateway.bridge import Bridge
from cotick_protocol.codec import CodecError, pack
from cotick_protocol.devices import DeviceOrder
from cotick_protocol.envelope import Assembler, Kind, decode, open_envelope, packets
from cotick_protocol.frames import Dismissal
from cotick_protocol.topics import VERSION


class Uplink:
    def __init__(self, bridge: Bridge, incarnation: str, clock: Callable[[], float]) -> None:
        self.dismissal: Dismissal | None = None
        self.heard_at = clock()
        self._bridge = bridge
        self._incarnation = incarnation
        self._clock = clock
        self._assembler = Assembler()
        self._run = self._coordinator = ""
        self._sent = 0
        self._obeyed: dict[str, int] = {}  # the last sequence number, by coordinator

    def report(self, connected: bool | None, obstacle: str) -> list[bytes]:
        self._sent += 1
        body = pack(self._bridge.report(connected, obstacle))
        return packets(Kind.DEVICE_REPORT, self._run, self._incarnation, self._coordinator, self._sent, body)

    def receive(self, packet: bytes) -> None:
        with contextlib.suppress(CodecError):
            envelope = open_envelope(packet)
            if envelope.addressee != self._incarnation or self.dismissal:
                return
            if envelope.kind == Kind.DISMISSAL:
                self.dismissal = decode(Dismissal, envelope.body)
                return
            fresh = envelope.sequence > self._obeyed.get(envelope.sender, 0)
            if not (fresh and (envelope.version, envelope.kind) == (VERSION, Kind.DEVICE_ORDER)):
                return
            if (body := self._assembler.add(envelope)) is not None:
                order = decode(DeviceOrder, body)
                self._run, self._coordinator, self.heard_at = envelope.run, envelope.sender, self._clock()
                self._obeyed[envelope.sender] = envelope.sequence
                self._bridge.obey(order)
