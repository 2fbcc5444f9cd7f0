"""A broker for one run: a child process on loopback that admits one user.

- The password is on no command line. It is on disk only as a hash, and only until the broker has read it.
- The address is given out only when the broker owns the port, because another program could take it.
  Mosquitto logs when it listens. amqtt is slow to start, so it inherits a socket that already listens.
"""

import base64
import contextlib
import errno
import hashlib
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

from cotick.bus.access import BROKER_QUEUE_PACKETS
from cotick.bus.address import Broker
from cotick.bus.children import spawn, stop
from cotick.bus.memory import KEEP_FREED_MEMORY
from cotick.errors import BusError, InputError, suggestion

Kind = Literal["mosquitto", "amqtt"]

_KINDS = ("auto", "mosquitto", "amqtt")
_LOOPBACK = "127.0.0.1"
_PORT_ATTEMPTS = 5
_START_PATIENCE_S = 60.0
_STOP_GRACE_S = 2.0
_READY = " running\n"  # how both brokers end a line of their log once they listen

# Started by root, Mosquitto would change user; it could then not read its password file, and
# Linux would no longer kill it with its parent. For anyone else `user` has no effect.
_MOSQUITTO_CONFIG = """\
listener {port} {host}
allow_anonymous false
password_file {password_file}
user root
persistence false
set_tcp_nodelay true
max_queued_messages {queue}
connection_messages false
log_dest stderr
"""


class _PortTakenError(BusError):
    def __init__(self, kind: Kind, broker: Broker) -> None:
        super().__init__(f"cannot start {kind} at {broker.url}: the port is in use; choose another")


@dataclass(frozen=True)
class PrivateBroker:
    """A private broker that has been started."""

    broker: Broker
    kind: Kind
    process: subprocess.Popen[bytes]
    log: IO[bytes]

    def await_ready(self) -> None:
        """Waits until the broker listens. Later calls return at once."""
        deadline = time.monotonic() + _START_PATIENCE_S
        failure = f"cannot start {self.kind} at {self.broker.url}"
        while not self.log.closed:
            status = self.process.poll()
            log = os.pread(self.log.fileno(), 2**16, 0).decode(errors="replace")
            if _READY in log:
                self.log.close()
            elif status is not None and " in use" in log:
                raise _PortTakenError(self.kind, self.broker)
            elif status is not None:
                raise BusError(f"{failure}: it exited with status {status}. Its log:\n{log}")
            elif time.monotonic() > deadline:
                raise BusError(f"{failure}: it was not ready in {_START_PATIENCE_S:g} s. Its log:\n{log}")
            else:
                time.sleep(0.002)

    def stop(self) -> None:
        try:
            if self.kind == "mosquitto" and self.process.poll() is None:
                # It sees a signal only when its wait for packets ends, which by itself takes up to 0.1 s.
                self.process.terminate()
                with contextlib.suppress(OSError):
                    socket.create_connection((self.broker.host, self.broker.port), _STOP_GRACE_S).close()
        finally:
            stop([self.process], _STOP_GRACE_S)
            self.log.close()


@contextlib.contextmanager
def private_broker(
    kind: Kind | Literal["auto"] = "auto",
    *,
    port: int | None = None,
    password: str | None = None,
    wait: bool = True,
) -> Iterator[PrivateBroker]:
    """Run Mosquitto if it is on PATH, else amqtt; by default on a free port, with a new password.

    Without `wait`, clients may connect at once, and `await_ready` says whether they will be answered.
    """
    if kind not in _KINDS:
        raise InputError(f"{kind!r} is not a kind of broker; {suggestion(kind, _KINDS)}")
    if kind == "auto":
        kind = "mosquitto" if shutil.which("mosquitto") else "amqtt"
    private = _start_on_some_port(kind, port, password or secrets.token_urlsafe(24))
    try:
        if wait:
            private.await_ready()
        yield private
    finally:
        private.stop()


def _start_on_some_port(kind: Kind, port: int | None, password: str) -> PrivateBroker:
    def start() -> PrivateBroker:
        return _start(kind, Broker(_LOOPBACK, port or _free_port(), username="cotick", password=password))

    for _ in range(0 if port else _PORT_ATTEMPTS - 1):
        with contextlib.suppress(_PortTakenError):
            return start()
    return start()


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind((_LOOPBACK, 0))
        return int(probe.getsockname()[1])


def _start(kind: Kind, broker: Broker) -> PrivateBroker:
    try:
        with contextlib.ExitStack() as on_failure:
            log = on_failure.enter_context(tempfile.TemporaryFile())
            private = _start_mosquitto(broker, log) if kind == "mosquitto" else _start_amqtt(broker, log)
            on_failure.pop_all()
            return private
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise _PortTakenError(kind, broker) from error
        raise BusError(f"cannot start {kind}: {error}; fix that, or name a running broker") from error


def _start_mosquitto(broker: Broker, log: IO[bytes]) -> PrivateBroker:
    with tempfile.TemporaryDirectory(prefix="cotick-broker-") as folder:
        argv = ["mosquitto", "-c", str(_configure_mosquitto(broker, Path(folder)))]
        process = spawn(argv, env=KEEP_FREED_MEMORY, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        private = PrivateBroker(broker, "mosquitto", process, log)
        try:
            private.await_ready()
        except BaseException:
            stop([process], grace_s=0)
            raise
        return private


def _start_amqtt(broker: Broker, log: IO[bytes]) -> PrivateBroker:
    with socket.create_server((broker.host, broker.port), backlog=socket.SOMAXCONN) as listener:
        # -P: a model file in the working directory must not stand in for a module.
        argv = [sys.executable, "-P", "-m", "cotick.bus.amqtt_runner", str(listener.fileno())]
        process = spawn(
            argv,
            env=broker.environment() | KEEP_FREED_MEMORY,
            pass_fds=[listener.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
    return PrivateBroker(broker, "amqtt", process, log)


def password_line(user: str, password: str) -> str:
    """For Mosquitto's `password_file`, in the `$7$` format that mosquitto_passwd writes."""
    rounds, salt = 101, secrets.token_bytes(12)
    digest = hashlib.pbkdf2_hmac("sha512", password.encode(), salt, rounds)
    return f"{user}:$7${rounds}${base64.b64encode(salt).decode()}${base64.b64encode(digest).decode()}\n"


def _configure_mosquitto(broker: Broker, folder: Path) -> Path:
    assert broker.username and broker.password
    password_file, config = folder / "passwords", folder / "mosquitto.conf"
    password_file.touch(mode=0o600)
    password_file.write_text(password_line(broker.username, broker.password))
    config.write_text(
        _MOSQUITTO_CONFIG.format(
            host=broker.host, port=broker.port, password_file=password_file, queue=BROKER_QUEUE_PACKETS
        )
    )
    return config
