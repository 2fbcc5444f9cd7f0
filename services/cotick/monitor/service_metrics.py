"""The metrics of a host or a gateway process. Its work for the run is in the coordinator's metrics."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from cotick.monitor.scrape import Scrape


class Link(Protocol):
    @property
    def connected(self) -> bool: ...


class Host(Protocol):
    heard: int  # packets from a coordinator

    @property
    def busy(self) -> bool: ...
    def time(self) -> float | None: ...


class Gateway(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def connected(self) -> bool: ...
    @property
    def coordinator_silence_s(self) -> float: ...
    @property
    def reaches_device(self) -> bool: ...


class HostSource:
    def __init__(self, host: Host, link: Link) -> None:
        self._host = host
        self._link = link
        self._heard, self._heard_at = host.heard, time.monotonic()

    @property
    def ready(self) -> bool:
        return self._link.connected

    def read(self, scrape: Scrape) -> None:
        # A host does not read packets during a long step, so that time is not silence.
        if self._host.busy or self._host.heard != self._heard:
            self._heard, self._heard_at = self._host.heard, time.monotonic()
        scrape.add("broker_connected", self.ready)
        scrape.add("coordinator_silence_seconds", time.monotonic() - self._heard_at)


@dataclass
class GatewaySource:
    gateways: Sequence[Gateway]

    @property
    def ready(self) -> bool:
        return all(gateway.connected for gateway in self.gateways)

    def read(self, scrape: Scrape) -> None:
        scrape.add("broker_connected", self.ready)
        for gateway in self.gateways:
            scrape.add("coordinator_silence_seconds", gateway.coordinator_silence_s)
            scrape.add("gateway_device_connected", gateway.reaches_device, device=gateway.name)
