"""The processes that a run starts for itself: they are watched, started again, and always stopped."""

import contextlib
import logging
import secrets
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import TracebackType
from typing import Final, Literal, Self

from cotick import native
from cotick.bus.address import Broker
from cotick.bus.children import Child, spawn, stop
from cotick.bus.forks import ForkServer
from cotick.bus.private import Kind, PrivateBroker, private_broker
from cotick.coordinator.membership import Membership
from cotick.errors import RunError
from cotick.monitor import logs
from cotick.runs.folder import Manifest
from cotick.scenario.encoded import is_encoded

log = logging.getLogger(__name__)

_STOP_GRACE_S: Final = 2.0
_STDERR: Final = 2


class Processes:
    def __init__(self, manifest: Manifest, commands: Mapping[str, Sequence[str]], forks: ForkServer) -> None:
        """`commands` start the hosts that are written in other languages."""
        self._manifest = manifest
        self._commands = commands
        self._forks = forks
        self._brokers = contextlib.ExitStack()
        self._private: PrivateBroker | None = None
        self._hosts: dict[str, Child] = {}
        self._lent: dict[str, Path] = {}  # to each host, see `cotick.native`
        self._gateways: dict[str, tuple[Child, Broker]] = {}
        self._folders = contextlib.ExitStack()
        self._air = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        with self._brokers, self._folders, contextlib.closing(self._forks):
            gateways = (process for process, _ in self._gateways.values())
            stop([*self._hosts.values(), *gateways], _STOP_GRACE_S)

    def start_broker(self, kind: Kind | Literal["auto"]) -> Broker:
        """It may still be starting, beside the hosts. `supervise` waits for it."""
        self._private = self._brokers.enter_context(private_broker(kind, wait=False))
        return self._private.broker

    def start_host(self, name: str, broker: Broker) -> None:
        if earlier := self._hosts.get(name):
            stop([earlier], grace_s=0)  # one that has hung
        if name in self._lent:
            shutil.rmtree(self._lent[name], ignore_errors=True)
        self._lent[name] = lent = Path(tempfile.gettempdir(), f"cotick-host-{secrets.token_hex(8)}")
        self._folders.callback(shutil.rmtree, lent, ignore_errors=True)
        env = self._environment(broker) | {"COTICK_NAME": name, native.FOLDER_VARIABLE: str(lent)}
        if name not in self._commands:
            placement = self._manifest.placement
            claims = [name] if placement is None or name in placement.values() else []
            self._hosts[name] = self._forks.fork(self._service("entity", *claims), env)
        elif command := self._commands[name]:
            try:
                self._hosts[name] = spawn(
                    command,
                    env=env,
                    cwd=Path(self._manifest.scenario).parent,
                    stdin=subprocess.DEVNULL,
                    stdout=_STDERR,
                )
            except OSError as error:
                raise RunError(f"cannot start {command[0]!r} for {name}: {error.strerror}") from None
        else:
            log.info("%s has no `command`, so the run waits for someone to start its host", name)

    def start_gateway(self, device: str, broker: Broker) -> None:
        if not self._air:
            self._air = self._folders.enter_context(tempfile.TemporaryDirectory(prefix="cotick-air-"))
        env = self._environment(broker) | {"COTICK_AIR": self._air}
        self._gateways[device] = self._forks.fork(self._service("gateway", device), env), broker

    def _service(self, service: str, *names: str) -> list[str]:
        overrides = [f"--set={override}" for override in self._manifest.overrides if not is_encoded(override)]
        return [service, *overrides, "--", self._manifest.scenario, *names]

    def _environment(self, broker: Broker) -> dict[str, str]:
        settings = {
            "COTICK_RUN": self._manifest.name,
            "COTICK_PATIENCE": "0",
            "COTICK_METRICS_PORT": "",  # the coordinator's has the whole run
            "COTICK_PASSWORD_FILE": "",
            "COTICK_SET": "",
            "COTICK_ENTITIES": "",
        }
        return broker.environment() | logs.child_environment() | settings

    def running(self) -> list[tuple[str, str, int]]:
        """Each one's role, its name as it exports it, and its process id. Any thread may call this."""
        return [
            *(("entity", name, process.pid) for name, process in self._hosts.copy().items()),
            *(("gateway", f"gateway {name}", one.pid) for name, (one, _) in self._gateways.copy().items()),
        ]

    def supervise(self, membership: Membership) -> None:
        if private := self._private:
            private.await_ready()
        if private and private.process.poll() is not None:
            log.warning("the broker %s; starting it again", _fate(private.process.returncode))
            self._brokers.close()
            again = private_broker(private.kind, port=private.broker.port, password=private.broker.password)
            self._private = self._brokers.enter_context(again)
        for device, (process, broker) in self._gateways.items():
            if (status := process.poll()) is not None:
                # One that has ended by itself has said why, and would do so again.
                if status >= 0:
                    raise RunError(f"the gateway of device {device} {_fate(status)}")
                log.warning("the gateway of device %s %s; starting it again", device, _fate(status))
                self.start_gateway(device, broker)
        for name, process in list(self._hosts.items()):
            if (status := process.poll()) is not None:
                del self._hosts[name]
                whereabouts = native.last_whereabouts(self._lent[name])
                membership.exited(name, _fate(status) + (whereabouts and f" while {whereabouts}"))


def _fate(status: int) -> str:
    if status < 0:
        return f"died of signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}"
