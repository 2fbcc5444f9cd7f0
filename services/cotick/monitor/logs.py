"""Log lines that say which run, which entity and what simulated time they are about.

The model that logs is found on the stack when it does, so a step that logs nothing pays nothing.
"""

import inspect
import json
import logging
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Final, NamedTuple

# Set for the processes of `cotick run`. Whatever ends one of them, the coordinator reports.
_SUPERVISED: Final = "COTICK_SUPERVISED"


@dataclass
class Situation:
    """What this process is a part of. It is filled in as that becomes known."""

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


def child_environment() -> dict[str, str]:
    return {"COTICK_LOG_LEVEL": situation.level, "COTICK_LOG_FORMAT": situation.format, _SUPERVISED: "1"}


def is_supervised() -> bool:
    return bool(os.environ.get(_SUPERVISED))


def last_word(error: str, traceback: str) -> None:
    """Why the process ends. No level hides it."""
    if situation.format == "json":
        record = logging.LogRecord("cotick", logging.ERROR, "", 0, error, None, None)
        _write(_as_json(record, _origin(), traceback))
    else:
        _write(f"{traceback}error: {error}")


def _write(line: str) -> None:
    # One write, so that the lines of processes that share the stream do not mix.
    sys.stderr.write(f"{line}\n")


class _StandardError(logging.Handler):
    """Looks the stream up for each line, because the progress bar takes its place for a while."""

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
    return record.levelno >= logging.WARNING  # other libraries' small talk is left out


def _origin() -> _Origin:
    # The kernel is not imported for this: until it has been, no model runs.
    node_class = getattr(sys.modules.get("cotick.kernel.node"), "Node", None)
    frame = inspect.currentframe()
    while frame and node_class:
        if frame.f_code.co_varnames[:1] == ("self",):
            owner = frame.f_locals.get("self")
            node: Any = inspect.getattr_static(owner, "_context", owner)
            if isinstance(node, node_class):
                return _Origin(node.outermost.path, node.path, node.state.now)
        frame = frame.f_back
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
