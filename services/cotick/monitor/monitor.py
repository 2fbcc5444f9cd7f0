"""Ties a service to its logs and, if it has a port, to its metrics."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

from cotick.monitor.logs import situation
from cotick.monitor.run_metrics import Children, RunSource
from cotick.monitor.service_metrics import Gateway, GatewaySource, Host, HostSource, Link
from cotick.simulation.simulation import Simulation
from cotick.simulation.status import Status

if TYPE_CHECKING:
    from cotick.monitor.exposition import Exposition

log = logging.getLogger(__name__)


class Monitor:
    def __init__(self, role: str, name: str, host: str, port: int | None) -> None:
        """Serves at once, because loading a scenario may take longer than a probe waits."""
        self._exposition: Exposition | None = None
        if port is not None:
            from cotick.monitor import endpoint, exposition  # no other process needs prometheus-client

            self._exposition = exposition.Exposition(role, name)
            log.info("metrics are at %s/metrics", endpoint.Endpoint(self._exposition, host, port).url)

    def watch_run(self, name: str, simulation: Simulation, status: Status, children: Children) -> None:
        situation.run, situation.time = name, lambda: max(simulation.time, simulation.partition.state.now)
        if self._exposition:
            self._exposition.source = RunSource(simulation, status, children)

    def watch_host(self, host: Host, link: Link) -> None:
        situation.time = host.time
        if self._exposition:
            self._exposition.source = HostSource(host, link)

    def watch_gateways(self, gateways: Sequence[Gateway]) -> None:
        if self._exposition:
            self._exposition.source = GatewaySource(gateways)
