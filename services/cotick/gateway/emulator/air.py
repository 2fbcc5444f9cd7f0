"""The radio between emulators: a folder in which each has a Unix datagram socket.

- Each emulator hears what all the others transmit, in order. It does not hear itself.
- The sockets carry values, not a dialect's bytes, so units of different dialects hear each other.
- A unit that does not read never blocks the others. Beyond a backlog, its messages are lost.
"""

import asyncio
import contextlib
import secrets
import socket
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Final

from cotick.errors import InputError
from cotick.values import plain
from cotick_protocol.codec import CodecError, pack, unpack

_SUFFIX: Final = ".radio"
_LONGEST_DATAGRAM_BYTES: Final = 2**17
_BACKLOG: Final = 2000  # Linux may queue as few as ten datagrams, and a neighbourhood's come in one burst


@contextlib.contextmanager
def on_air(folder: Path, on_value: Callable[[Any], None]) -> Iterator[Callable[[Any], None]]:
    """Yields a function that transmits a value. Received values arrive as plain data, on the running loop."""
    loop, own = asyncio.get_running_loop(), folder / f"{secrets.token_hex(4)}{_SUFFIX}"
    listeners: dict[Path, _Listener] = {}

    def hear() -> None:
        with contextlib.suppress(BlockingIOError, CodecError):
            on_value(unpack(aerial.recv(_LONGEST_DATAGRAM_BYTES)))

    def transmit(value: Any) -> None:
        datagram, present = pack(plain(value)), set(folder.glob(f"*{_SUFFIX}")) - {own}
        for path in listeners.keys() - present:
            listeners.pop(path).close()
        for path in present:
            if path not in listeners:
                listeners[path] = _Listener(path)
            listeners[path].send(datagram)

    with _new_socket() as aerial:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            aerial.bind(str(own))
        except OSError as error:
            raise InputError(f"cannot use {folder} as the air: {error.strerror or error}") from None
        loop.add_reader(aerial, hear)
        try:
            yield transmit
        finally:
            loop.remove_reader(aerial)
            own.unlink(missing_ok=True)
            for listener in listeners.values():
                listener.close()


class _Listener:
    """The connection to one other unit."""

    def __init__(self, path: Path) -> None:
        self._loop = asyncio.get_running_loop()
        self._socket = _new_socket()
        self._backlog: deque[bytes] = deque(maxlen=_BACKLOG)
        try:
            self._socket.connect(str(path))
        except ConnectionRefusedError:  # its unit was killed
            if path.is_socket():
                path.unlink(missing_ok=True)
        except OSError:  # it has just left, or is another user's
            pass

    def send(self, datagram: bytes) -> None:
        self._backlog.append(datagram)
        self._flush()

    def close(self) -> None:
        self._loop.remove_writer(self._socket)
        self._socket.close()

    def _flush(self) -> None:
        while self._backlog:
            try:
                self._socket.send(self._backlog[0])
            except BlockingIOError:
                self._loop.add_writer(self._socket, self._flush)
                return
            except OSError:  # it is gone, or the datagram is too long for any radio
                pass
            self._backlog.popleft()
        self._loop.remove_writer(self._socket)


def _new_socket() -> socket.socket:
    made = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    made.setblocking(False)
    return made
