"""The two channels to a device: its MQTT broker, and UDP. Both retry for as long as they are open."""

import asyncio
import contextlib
import secrets
import socket
from collections.abc import Callable, Sequence
from typing import Any, Final, NoReturn, Protocol

from cotick.bus.address import Broker
from cotick.bus.connection import LoginError, TlsError
from cotick.bus.link import Link
from cotick.errors import BusError
from cotick.gateway.dialects import Frame
from cotick.gateway.reach import Reach
from cotick.scenario.devices import Endpoint

_FIRST_ATTEMPT_S: Final = 2.0
_RETRY_S: Final = 1.0
_RECEIVE_BUFFER_BYTES: Final = 4 * 2**20  # a neighbourhood's frames come in one burst


class DeviceChannel(Protocol):
    @property
    def connected(self) -> bool | None:
        """None until the first attempt has ended."""

    @property
    def obstacle(self) -> str: ...

    async def keep(self) -> NoReturn: ...

    def transmit(self, frame: Frame) -> bool: ...


def channel_to(
    reach: Reach, subscriptions: Sequence[str], on_frame: Callable[[Frame], None]
) -> DeviceChannel:
    if reach.broker:
        return BrokerChannel(reach.broker, subscriptions, on_frame)
    return DatagramChannel(reach.send_to, reach.listen, on_frame)


class BrokerChannel:
    def __init__(
        self, broker: Broker, subscriptions: Sequence[str], on_frame: Callable[[Frame], None]
    ) -> None:
        self._broker = broker
        self._subscriptions = subscriptions
        self._on_frame = on_frame
        self._link: Link | None = None
        self._fault = ""

    @property
    def connected(self) -> bool | None:
        return True if self._link and self._link.connected else False if self._fault else None

    @property
    def obstacle(self) -> str:
        return "" if self.connected else self._fault

    async def keep(self) -> NoReturn:
        while True:
            self._link = link = Link(
                self._broker,
                client_id=f"cotick{secrets.token_hex(8)}",
                subscriptions=self._subscriptions,
                on_packet=lambda topic, payload: self._on_frame(Frame(topic, payload)),
                on_connect=lambda: None,
                heartbeat=tuple,
            )
            try:
                await link.open(_FIRST_ATTEMPT_S)
                self._fault = f"the connection to {self._broker.url} is lost"
                await link.failure()
            except (LoginError, TlsError) as error:  # their own advice is about the bus's settings
                what = "the login at" if isinstance(error, LoginError) else "TLS with"
                self._fault = (
                    f"{what} {self._broker.url} is refused ({error.cause}); try cotick device doctor"
                )
            except BusError as error:
                self._fault = str(error)
            finally:
                await link.close()
            await asyncio.sleep(_RETRY_S)

    def transmit(self, frame: Frame) -> bool:
        if not (self._link and self._link.connected and frame.topic):
            return False
        self._link.publish(frame.topic, frame.payload)
        return True


class DatagramChannel(asyncio.DatagramProtocol):
    def __init__(
        self, send_to: Endpoint | None, listen: Endpoint | None, on_frame: Callable[[Frame], None]
    ) -> None:
        self.connected: bool | None = None
        self.obstacle = ""
        self._send_to = send_to
        self._listen = listen
        self._on_frame = on_frame
        self._sender: asyncio.DatagramTransport | None = None

    async def keep(self) -> NoReturn:
        loop = asyncio.get_running_loop()
        while True:
            with contextlib.ExitStack() as sockets:
                try:
                    if at := self._listen:
                        listener, _ = await loop.create_datagram_endpoint(lambda: self, local_addr=at)
                        sockets.callback(listener.close)
                        listener.get_extra_info("socket").setsockopt(
                            socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER_BYTES
                        )
                    if at := self._send_to:
                        self._sender, _ = await loop.create_datagram_endpoint(lambda: self, remote_addr=at)
                        sockets.callback(self._sender.close)
                except OSError as error:
                    assert at
                    self.connected, self.obstacle = (
                        False,
                        f"cannot use udp://{at.host}:{at.port}: {error.strerror}",
                    )
                else:
                    self.connected, self.obstacle = True, ""
                    await loop.create_future()
            await asyncio.sleep(_RETRY_S)

    def datagram_received(self, data: bytes, address: Any) -> None:
        self._on_frame(Frame(None, data))

    def transmit(self, frame: Frame) -> bool:
        if not (self.connected and self._sender):
            return False
        self._sender.sendto(frame.payload)
        return True
