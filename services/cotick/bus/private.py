"""A broker for one run: a child process on loopback that admits one user.

- The password is on no command line, and on disk only as a hash, only until the broker has read it.
- A broker is ready when it says so itself: an open port could be somebody else's.
"""

import base64
import contextlib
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
from typing import Literal

from cotick.bus.access import BROKER_QUEUE_PACKETS
from cotick.bus.address import Broker
from cotick.bus.children import spawn, stop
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


@dataclass(frozen=True)
class PrivateBroker:
    """A running private broker."""

    broker: Broker
    kind: Kind
    process: subprocess.Popen[bytes]


class _PortTakenError(BusError):
    pass


@contextlib.contextmanager
def private_broker(
    kind: Kind | Literal["auto"] = "auto", *, port: int | None = None, password: str | None = None
) -> Iterator[PrivateBroker]:
    """Run Mosquitto if it is on PATH, else amqtt; by default on a free port, with a new password."""
    if kind not in _KINDS:
        raise InputError(f"{kind!r} is not a kind of broker; {suggestion(kind, _KINDS)}")
    if kind == "auto":
        kind = "mosquitto" if shutil.which("mosquitto") else "amqtt"
    private = _start_on_some_port(kind, port, password or secrets.token_urlsafe(24))
    try:
        yield private
    finally:
        stop([private.process], _STOP_GRACE_S)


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
        with tempfile.TemporaryDirectory(prefix="cotick-broker-") as folder, tempfile.TemporaryFile() as log:
            if kind == "mosquitto":
                argv, env = ["mosquitto", "-c", str(_configure_mosquitto(broker, Path(folder)))], None
            else:  # -P: a model file in the working directory must not stand in for a module
                argv, env = [sys.executable, "-P", "-m", "cotick.bus.amqtt_runner"], broker.environment()
            process = spawn(argv, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            private = PrivateBroker(broker, kind, process)
            try:
                _await_ready(private, log.fileno())
            except BaseException:
                stop([process], grace_s=0)
                raise
            return private
    except OSError as error:
        raise BusError(f"cannot start {kind}: {error}; mend that, or name a running broker") from error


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


def _await_ready(private: PrivateBroker, log_descriptor: int) -> None:
    deadline = time.monotonic() + _START_PATIENCE_S
    failure = f"cannot start {private.kind} at {private.broker.url}"
    while True:
        status = private.process.poll()
        log = os.pread(log_descriptor, 2**16, 0).decode(errors="replace")
        if status is not None and " in use" in log:
            raise _PortTakenError(f"{failure}: the port is in use; choose another")
        if status is not None:
            raise BusError(f"{failure}: it exited with status {status}. Its log:\n{log}")
        if _READY in log:
            return
        if time.monotonic() > deadline:
            raise BusError(f"{failure}: it was not ready in {_START_PATIENCE_S:g} s. Its log:\n{log}")
        time.sleep(0.005)
