"""Log lines that say which run, which entity and what simulated time they are about.

The model that logs is found on the stack at that moment, so a step that logs nothing costs no more.
"""

import json
import logging
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Final, NamedTuple

# Set for the child processes of `cotick run`. The coordinator reports why one of them ended.
_SUPERVISED: Final = "COTICK_SUPERVISED"


@dataclass
class Situation:
    """This process's role, run and log settings. They are filled in as they become known."""

    level: str = "warning"
    format: str = "plain"
    role: str | None = None
    run: str | None = None
    time: Callable[[], float | None] = lambda: None


situation: Final = Situation()


class _Origin(NamedTuple):
    entity: str | None = None
    model: str | None = None  # the entity, or a part of it
    time: float | None = None


def start(role: str | None, run: str | None, level: str, format: str) -> None:
    situation.role, situation.run, situation.level, situation.format = role, run, level, format
    logging.basicConfig(level=level.upper(), handlers=[_StandardError()])
    logging.getLogger("cotick").setLevel(level.upper())
    if level.upper() == "INFO":
        logging.getLogger("MESA").setLevel(logging.WARNING)  # it would log each step of each model


def child_environment() -> dict[str, str]:
    return {"COTICK_LOG_LEVEL": situation.level, "COTICK_LOG_FORMAT": situation.format, _SUPERVISED: "1"}


def is_supervised() -> bool:
    return bool(os.environ.get(_SUPERVISED))


def write_final_error(error: str, traceback: str) -> None:
    """Writes why the process ends, whatever the log level."""
    if situation.format == "json":
        record = logging.LogRecord("cotick", logging.ERROR, "", 0, error, None, None)
        _write(_as_json(record, _origin(), traceback))
    else:
        _write(f"{traceback}error: {error}")


def _write(line: str) -> None:
    # One write, so that the lines of processes that share the stream do not mix.
    sys.stderr.write(f"{line}\n")


class _StandardError(logging.Handler):
    """Looks up sys.stderr for each line, because the progress bar replaces it for a while."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            if _is_wanted(record, origin := _origin()):
                traceback = logging.Formatter().formatException(record.exc_info) if record.exc_info else ""
                formatted = _as_json if situation.format == "json" else _as_text
                _write(formatted(record, origin, traceback))
        except Exception:  # a mistake in a log line must not end a run
            self.handleError(record)


def _is_wanted(record: logging.LogRecord, origin: _Origin) -> bool:
    if origin.model:
        return True
    if record.name.partition(".")[0] == "cotick":
        return not is_supervised()
    return record.levelno >= logging.WARNING  # from other libraries, only warnings and errors


def _origin() -> _Origin:
    if "cotick.kernel.partition" in sys.modules:  # otherwise no model runs, and the import would be slow
        from cotick.monitor.whereabouts import running_node

        if node := running_node():
            return _Origin(node.outermost.path, node.path, node.state.now)
    return _Origin(time=situation.time())


def _as_text(record: logging.LogRecord, origin: _Origin, traceback: str) -> str:
    time = None if origin.time is None else f"{origin.time:.12g} s"
    where = ", ".join(filter(None, (situation.run, time, origin.model)))
    line = f"[{where}] {record.getMessage()}" if where else record.getMessage()
    return f"{line}\n{traceback}" if traceback else line


def _as_json(record: logging.LogRecord, origin: _Origin, traceback: str) -> str:
    line = {
        "timestamp": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
        "level": record.levelname.lower(),
        "role": situation.role,
        "run": situation.run,
        **origin._asdict(),
        "logger": record.name,
        "message": record.getMessage(),
    }
    return json.dumps(line | {"traceback": traceback} if traceback else line)
