"""What the commands `entity`, `supply` and `join` have in common: this process is a host."""

import os
import signal
from collections.abc import Callable
from typing import TYPE_CHECKING

from cotick.cli.groups import Monitoring
from cotick.errors import InputError
from cotick.monitor import logs
from cotick_protocol.names import host_name_fault

if TYPE_CHECKING:
    from cotick.bus.address import Broker
    from cotick.bus.link import Link
    from cotick.host.machine import Host
    from cotick.host.service import Work
    from cotick_protocol.frames import Dismissal
    from cotick_protocol.topics import Topics


class HostProcess:
    def __init__(
        self, name: str, broker: "Broker", topics: "Topics", patience_s: float | None, monitoring: Monitoring
    ) -> None:
        """Made before any of the user's code is loaded."""
        os.environ["COTICK_HOSTING"] = "1"
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        if fault := host_name_fault(name):
            raise InputError(f"{name!r} cannot name a host: {fault}")
        self._name, self._broker, self._topics, self._patience_s = name, broker, topics, patience_s
        self._monitor = monitoring.start("entity", topics.run, name)

    def serve(self, work: "Work", on_start: "Callable[[Host, Link], None] | None" = None) -> "Dismissal":
        """Serves until the coordinator dismisses the host. Raises InputError if it refuses the host."""
        import asyncio

        from cotick.host.no_terminal import explain_missing_terminal
        from cotick.host.service import serve

        def watch(host: "Host", link: "Link") -> None:
            self._monitor.watch_host(host, link)
            if on_start:
                on_start(host, link)

        async def serve_to_the_end() -> "Dismissal":
            try:
                return await serve(work, self._name, self._broker, self._topics, self._patience_s, watch)
            finally:  # a launcher sends SIGTERM just now, which would break into the event loop's closing
                signal.signal(signal.SIGTERM, signal.SIG_IGN)

        if logs.is_supervised():
            explain_missing_terminal()
        dismissal = asyncio.run(serve_to_the_end())
        if dismissal.status == "refused":
            raise InputError(f"host {self._name} was refused: {dismissal.reason}")
        return dismissal
