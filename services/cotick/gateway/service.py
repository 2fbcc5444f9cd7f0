"""A gateway on the bus: joins one device's channel to the coordinator, until it is dismissed."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Final, NoReturn

from cotick.bus.address import Broker
from cotick.bus.link import Link
from cotick.errors import InputError, RunError
from cotick.gateway.bridge import Bridge
from cotick.gateway.channels import DeviceChannel, channel_to
from cotick.gateway.dialects import Dialect, Frame
from cotick.gateway.emulation import emulated
from cotick.gateway.nmea import Listeners
from cotick.gateway.reach import Reach
from cotick.gateway.recordings.player import Player, recording_of
from cotick.gateway.uplink import Uplink
from cotick.gateway.wiring import dialect_of, reach_of
from cotick.scenario.devices import Device
from cotick_protocol.devices import PlugIn
from cotick_protocol.frames import Dismissal
from cotick_protocol.topics import Topics

_HEARTBEAT_S: Final = 0.25


async def serve(
    devices: Sequence[Device],
    broker: Broker,
    topics: Topics,
    air: Path,
    patience_s: float | None,
    watch: Callable[[Sequence["Gateway"]], None] = lambda gateways: None,
    plug_in: PlugIn | None = None,
) -> Dismissal:
    """Runs a gateway. `air` is the folder through which emulated devices hear each other.

    With `plug_in`, the devices are not declared in the scenario.
    """
    gateways = []
    with contextlib.ExitStack() as emulations:
        for device in devices:
            dialect = dialect_of(device)
            dialect.prepare()
            reach = reach_of(device, dialect)
            if device.is_emulated:
                reach = emulations.enter_context(emulated(device, dialect, air))
            gateways.append(Gateway(device, dialect, reach, broker, topics, plug_in))
        watch(gateways)
        return (await asyncio.gather(*(gateway.run(patience_s) for gateway in gateways)))[0]


class Gateway:
    def __init__(
        self,
        device: Device,
        dialect: Dialect,
        reach: Reach | None,
        broker: Broker,
        topics: Topics,
        plug_in: PlugIn | None = None,
    ) -> None:
        """With no `reach`, the device is a recording."""
        self._device = device
        self._topic = topics.from_device(device.name)
        self._listeners = Listeners()
        self._bridge = Bridge(
            device,
            dialect,
            time.monotonic,
            lambda frame: self._channel.transmit(frame),
            self._listeners.feed,
            plug_in,
        )
        self._channel: DeviceChannel = (
            channel_to(reach, self._bridge.subscriptions(), self._on_frame)
            if reach
            else Player(recording_of(device, dialect), lambda: self._bridge.run_clock, self._on_frame)
        )
        self._link = Link(
            broker,
            client_id=f"cotick{secrets.token_hex(8)}",
            subscriptions=[topics.to_device(device.name)],
            on_packet=self._on_packet,
            on_connect=self._report,
            heartbeat=tuple,
        )
        self._uplink = Uplink(self._bridge, secrets.token_hex(8), time.monotonic)
        self._report_due = False
        self._dismissal: asyncio.Future[Dismissal] = asyncio.get_running_loop().create_future()

    @property
    def name(self) -> str:
        return self._device.name

    @property
    def connected(self) -> bool:
        return self._link.connected

    @property
    def reaches_device(self) -> bool:
        return bool(self._channel.connected)

    @property
    def coordinator_silence_s(self) -> float:
        return time.monotonic() - self._uplink.heard_at

    async def run(self, patience_s: float | None) -> Dismissal:
        async with contextlib.AsyncExitStack() as stack:
            if nmea := self._device.nmea:
                try:
                    server = await asyncio.get_running_loop().create_server(
                        self._listeners.protocol, *nmea.listen
                    )
                except OSError as error:
                    raise InputError(
                        f"cannot serve NMEA at {nmea.listen.host}:{nmea.listen.port}: {error.strerror}"
                    ) from None
                stack.callback(server.close)
            await self._link.open(patience_s)
            stack.push_async_callback(self._link.close)
            duties: list[asyncio.Future[Any]] = [
                asyncio.create_task(duty)
                for duty in (self._channel.keep(), self._link.failure(), self._beat(patience_s))
            ]
            try:
                ended, _ = await asyncio.wait([self._dismissal, *duties], return_when=asyncio.FIRST_COMPLETED)
                ended.pop().result()  # these tasks end only by raising
                if (dismissal := self._dismissal.result()).status == "refused":
                    raise InputError(f"the coordinator refuses this gateway: {dismissal.reason}")
                return dismissal
            finally:
                for duty in duties:
                    duty.cancel()
                await asyncio.wait(duties)

    async def _beat(self, patience_s: float | None) -> NoReturn:
        while not patience_s or self.coordinator_silence_s < patience_s:
            await asyncio.sleep(_HEARTBEAT_S)
            self._report()
        raise RunError(f"no coordinator has been heard for {patience_s:g} s")

    def _on_frame(self, frame: Frame, read: Callable[[], list[Any]] | None = None) -> None:
        self._bridge.receive(frame, read)
        if self._bridge.has_news and not self._report_due:  # frames that arrive together share a report
            self._report_due = True
            asyncio.get_running_loop().call_soon(self._report)

    def _report(self) -> None:
        self._report_due = False
        for packet in self._uplink.report(self._channel.connected, self._channel.obstacle):
            self._link.publish(self._topic, packet)

    def _on_packet(self, topic: str, payload: bytes) -> None:
        self._uplink.receive(payload)
        if self._uplink.dismissal and not self._dismissal.done():
            self._dismissal.set_result(self._uplink.dismissal)
        elif self._bridge.has_news:
            self._report()
