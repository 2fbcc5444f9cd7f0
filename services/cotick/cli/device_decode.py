"""`cotick device decode`: one message, or all those of a capture."""

import io
import json
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Final

import typer

from cotick.cli.device_flags import DIALECT, Options, dialect_from
from cotick.errors import InputError, counted, printable

if TYPE_CHECKING:
    from cotick.gateway.dialects import Dialect

_MAX_SAMPLE_BYTES: Final = 2**20  # the largest frame that a gateway takes, in the longest spelling of hex
_MAX_PIPED_BYTES: Final = 256 * 2**20
_LISTED_CAUSES: Final = 5


def decode(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="Hex, binary, JSON, pcap or pcapng; - for standard input.")
    ],
    dialect: Annotated[str | None, DIALECT] = None,
    options: Options = None,
) -> None:
    """Print what cotick understands of a message, or of each one in a capture, as JSON."""
    from cotick.gateway.recordings.capture import is_capture

    if options and not dialect:
        raise InputError("--option needs --dialect")
    reader, name = (
        dialect_from(dialect, options) if dialect else None,
        "standard input" if file == "-" else file,
    )
    try:
        with sys.stdin.buffer if file == "-" else Path(file).open("rb") as stream:
            start = stream.read(_MAX_SAMPLE_BYTES + 1)
            if is_capture(start):
                with suppress(BrokenPipeError):
                    _print_capture(_rewound(stream, start, name), reader, name)
            else:
                _print_message(start, reader, name)
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from None


def _rewound(stream: IO[bytes], start: bytes, name: str) -> IO[bytes]:
    if stream.seekable():
        stream.seek(0)
        return stream
    if len(data := start + stream.read(_MAX_PIPED_BYTES)) > _MAX_PIPED_BYTES:
        raise InputError(f"{name} is over the limit of {_MAX_PIPED_BYTES} bytes; give the capture as a file")
    return io.BytesIO(data)


def _print_message(data: bytes, dialect: "Dialect | None", name: str) -> None:
    from cotick.gateway.dialects import FrameError
    from cotick.gateway.dialects.samples import describe, read_sample

    if len(data) > _MAX_SAMPLE_BYTES:
        raise InputError(f"{name} is over the limit of {_MAX_SAMPLE_BYTES} bytes; give one message")
    if not dialect:
        raise InputError(f"{name} is not a capture, so give its --dialect")
    try:
        print(json.dumps(describe(dialect.decode(read_sample(data), time.time()))))
    except FrameError as error:
        raise InputError(f"{name}: {error}") from None


def _print_capture(stream: IO[bytes], dialect: "Dialect | None", name: str) -> None:
    from cotick.gateway.dialects import FrameError
    from cotick.gateway.dialects.samples import describe
    from cotick.gateway.recordings.capture import read_capture

    printed = unread = 0
    causes: Counter[str] = Counter()
    for captured in read_capture(stream, name):
        try:
            if not (reader := captured.air_dialect or dialect):
                raise FrameError("frames over UDP and MQTT need --dialect")
            if values := reader.decode(captured.frame, captured.utc):
                print(
                    json.dumps({**describe(values), "packet": captured.number, "utc": round(captured.utc, 6)})
                )
                printed += 1
        except FrameError as error:
            unread += 1
            if str(error) in causes or len(causes) < _LISTED_CAUSES:
                causes[str(error)] += 1
    reasons = "".join(f"\n  {count} x {printable(cause)}" for cause, count in causes.most_common())
    if not printed:
        raise InputError(f"{name} has no message that can be read{reasons}")
    if unread:
        print(f"{counted(unread, 'frame')} could not be read:{reasons}", file=sys.stderr)
