"""The coordinator's end of the link to the gateways. No packet is sent twice or accepted twice."""

from collections import defaultdict
from collections.abc import Callable
from typing import Final

from cotick.coordinator.real_time.device_link import GATEWAY_SILENCE_S, DeviceLink
from cotick.coordinator.real_time.pacer import Pacer
from cotick.coordinator.real_time.plugged_units import PluggedUnits
from cotick.errors import InputError
from cotick_protocol.codec import CodecError, pack
from cotick_protocol.devices import DeviceOrder, DeviceReport, PlugIn
from cotick_protocol.envelope import Assembler, Envelope, Kind, decode
from cotick_protocol.frames import Dismissal

_LAST_UTC: Final = 2**33  # in the year 2242


class Gateways:
    def __init__(
        self, pacer: Pacer, incarnation: str, send: Callable[[str, Kind, str, int, bytes], None]
    ) -> None:
        """`send` takes a device's name, then an envelope's kind, addressee, sequence number and body."""
        self._pacer = pacer
        self._plugged_units = PluggedUnits(pacer)
        self._incarnation = incarnation
        self._send = send
        self._sequence = 0
        self._outbox: list[tuple[str, str, DeviceOrder]] = []
        self._taken: dict[str, int] = {}  # the last sequence number, by gateway
        self._contenders: dict[str, tuple[str, float]] = {}  # by device: a second gateway, and since when
        self._assemblers: dict[str, Assembler] = defaultdict(Assembler)
        pacer.send = self._order

    def receive(self, device: str, envelope: Envelope) -> bool:
        """Returns whether the packet was new."""
        device_link = self._pacer.device_links.get(device)
        if envelope.kind != Kind.DEVICE_REPORT:
            raise CodecError("this is not a gateway's report")
        is_unknown = device_link is None or envelope.sender != device_link.gateway
        if is_unknown and (plug_in := _plug_in_of(envelope)):
            try:
                device_link = self._plugged_units.admit(device, plug_in)
            except InputError as error:
                self._send(device, Kind.DISMISSAL, envelope.sender, 0, pack(Dismissal("refused", str(error))))
                return False
        if device_link is None:
            raise CodecError("this is not the report of a device of this run")
        if envelope.sequence <= self._taken.get(envelope.sender, 0):
            return False
        if envelope.sender != device_link.gateway and device_link.gateway_alive:
            self._keep_out(device_link, envelope.sender)
            return False
        if (body := self._assemblers[device].add(envelope)) is not None:
            report = decode(DeviceReport, body)
            if not all(0 <= frame.utc < _LAST_UTC for frame in report.frames):
                raise CodecError("a frame's utc is out of range")
            self._taken[envelope.sender] = envelope.sequence
            # The gateway does not have this coordinator's clock yet.
            if envelope.addressee != self._incarnation:
                report = report._replace(frames=(), reached_ns=None)
            self._pacer.hear(device_link, envelope.sender, report)
            self.flush()
        return True

    def _keep_out(self, device_link: DeviceLink, gateway: str) -> None:
        """A second gateway waits, in case the first has died. It is refused if the first is still heard."""
        name = device_link.device.name
        contender, since = self._contenders.get(name, ("", 0.0))
        if contender != gateway:
            self._contenders[name] = (gateway, self._pacer.clock())
        elif device_link.gateway_heard_at > since + GATEWAY_SILENCE_S:
            refusal = Dismissal("refused", f"device {name} has a gateway already, which is alive")
            self._send(name, Kind.DISMISSAL, gateway, 0, pack(refusal))

    def dismiss(self, dismissal: Dismissal) -> None:
        self.flush()
        for name, device_link in self._pacer.device_links.items():
            if device_link.gateway:
                self._send(name, Kind.DISMISSAL, device_link.gateway, 0, pack(dismissal))

    def _order(self, device: str, gateway: str, order: DeviceOrder) -> None:
        """With hosts, orders wait until the next grants have been sent, so that both work in parallel."""
        self._outbox.append((device, gateway, order))
        if not self._pacer.has_hosts:
            self.flush()

    def flush(self) -> None:
        if not self._outbox:
            return
        orders, self._outbox = self._outbox, []
        for device, gateway, order in orders:
            self._sequence += 1
            self._send(device, Kind.DEVICE_ORDER, gateway, self._sequence, pack(order))


def _plug_in_of(envelope: Envelope) -> PlugIn | None:
    """Looks only at a report that fits in one packet, as a gateway's heartbeats do."""
    body = Assembler().add(envelope)
    return None if body is None else decode(DeviceReport, body).plug_in
