"""The coordinator on the bus: gives the state machine its packets, its ticks and its turns."""

import asyncio
import contextlib
import math
import secrets
import time
from collections.abc import Callable, Mapping
from typing import Final

from cotick.bus.address import Broker
from cotick.bus.link import Link
from cotick.coordinator.machine import Coordinator
from cotick.coordinator.membership import Policy
from cotick.coordinator.packet_size import largest_part
from cotick.coordinator.run_controller import RunController
from cotick_protocol.envelope import CHUNK_BYTES, HEADER_BYTES
from cotick_protocol.frames import Dismissal

_TICK_S: Final = 0.05
_RIVAL_PATIENCE_S: Final = 0.3
_FAREWELL_PATIENCE_S: Final = 1.5


class Service:
    def __init__(
        self,
        controller: RunController,
        plan: Mapping[str, str],
        policy: Policy,
        broker: Broker,
    ) -> None:
        self.supervise: Callable[[], None] = lambda: None  # a launcher's look at its processes, on each tick
        self.handing_over: Callable[[], bool] = lambda: False  # if so, an interruption dismisses nobody
        self.machine = machine = Coordinator(
            controller,
            plan,
            policy,
            incarnation=secrets.token_hex(8),
            publish=lambda topic, payload: self._link.publish(topic, payload),
            clock=time.monotonic,
            listen_first_s=_RIVAL_PATIENCE_S if controller.manifest.broker else 0.0,
        )
        self._link: Link = Link(
            broker,
            # Not the incarnation, which hosts know: whoever logs in with a client's id evicts it.
            client_id=f"cotick{secrets.token_hex(8)}",
            subscriptions=machine.topics.heard_by_coordinator(),
            on_packet=self._on_packet,
            on_connect=machine.connected,
            heartbeat=machine.heartbeat,
            expects_packet=self._awaits_hosts,
        )
        self._broker = broker
        self._sleeping_until = 0.0
        self._attention = asyncio.Event()
        self._error: Exception | None = None
        self._loop: asyncio.AbstractEventLoop | None = None

    def wake(self) -> None:
        """For another thread, which has submitted a command."""
        if self._loop:
            with contextlib.suppress(RuntimeError):  # the run has ended
                self._loop.call_soon_threadsafe(self._on_wake)

    def _on_wake(self) -> None:
        self.machine.wake()
        self._attention.set()

    @property
    def connected(self) -> bool:
        return self._link.connected

    async def run(self, broker_patience_s: float | None) -> None:
        """Returns when the run has completed or been stopped, and raises if it fails."""
        self._loop = asyncio.get_running_loop()
        self.supervise()  # which waits for a private broker that is still starting
        if self.machine.controller.manifest.broker:  # a private one has no limit
            await self._fit_packets_to_broker(broker_patience_s)
        await self._link.open(broker_patience_s)
        ending = Dismissal("interrupted")
        try:
            await self._drive()
            if self.machine.controller.completed:
                ending = Dismissal("completed")
        except Exception as error:
            ending = Dismissal("failed", str(error)[:2000])
            raise
        finally:
            self._count_what_the_link_set_aside()
            if not (ending.status == "interrupted" and self.handing_over()):
                await self._dismiss(ending)
            await self._link.close()

    async def _fit_packets_to_broker(self, patience_s: float | None) -> None:
        part_bytes = await largest_part(self._broker, self.machine.topics, patience_s)
        if part_bytes < CHUNK_BYTES:
            self.machine.limit_parts(part_bytes)
            self._link.payload_limit_bytes = part_bytes + HEADER_BYTES

    def _on_packet(self, topic: str, payload: bytes) -> None:
        machine = self.machine
        try:
            machine.receive(topic, payload)
        except Exception as error:  # kept from the link, which must go on to deliver the farewells
            self._error = self._error or error
            machine.over = True
        if machine.over or machine.wake_at < self._sleeping_until:
            self._attention.set()

    def _awaits_hosts(self) -> bool:
        machine = self.machine
        return machine.wake_at == math.inf and not (machine.over or machine.controller.pacer.binds)

    async def _drive(self) -> None:
        machine, tick_at = self.machine, 0.0
        link_failure = asyncio.create_task(self._link.failure())
        try:
            while not machine.over:
                if link_failure.done():
                    link_failure.result()
                if time.monotonic() >= tick_at:
                    self.supervise()
                    self._count_what_the_link_set_aside()
                    machine.tick(connected=self._link.connected)
                    tick_at = time.monotonic() + _TICK_S
                elif machine.has_work:
                    machine.advance()
                await self._sleep_until(0 if machine.over else min(tick_at, machine.wake_at))
        finally:
            link_failure.cancel()
        if self._error:
            raise self._error

    def _count_what_the_link_set_aside(self) -> None:
        for reason, count in (("retained", self._link.retained), ("dropped", self._link.dropped)):
            if count:
                self.machine.control_api.refused[reason] = count

    async def _sleep_until(self, moment: float) -> None:
        self._sleeping_until = moment
        self._attention.clear()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(max(0.0, moment - time.monotonic())):
                await self._attention.wait()

    async def _dismiss(self, ending: Dismissal) -> None:
        self.machine.dismiss_hosts(ending)
        tick_at, give_up_at = time.monotonic() + _TICK_S, time.monotonic() + _FAREWELL_PATIENCE_S
        while not self.machine.hosts_gone and self._link.connected and time.monotonic() < give_up_at:
            await self._sleep_until(tick_at)  # a farewell cuts it short
            if time.monotonic() >= tick_at:
                self.machine.tick(connected=True)
                tick_at = time.monotonic() + _TICK_S
