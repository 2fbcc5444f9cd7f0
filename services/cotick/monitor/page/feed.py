"""What the live page knows of a run: from the bus while the run is on it, and otherwise from its folder."""

import logging
import secrets
import time
from collections.abc import Iterable
from typing import Any, Final

from pydantic_core import from_json

from cotick.errors import InputError
from cotick.monitor.page.history import History
from cotick.monitor.page.report import settings_of, summary_of
from cotick.runs.folder import RunFolder
from cotick.runs.view import Position, read_on
from cotick_protocol.codec import UNUSABLE_CONTENT

log = logging.getLogger(__name__)

_PORTION_BYTES: Final = 2**20  # of each file, for one answer to a browser


def _takes_commands(folder: RunFolder) -> bool:
    return folder.broker_file.exists() and folder.is_running()


class Feed:
    def __init__(self, run: str, folder: RunFolder | None) -> None:
        self.run = run
        self.folder = folder
        self.status: dict[str, Any] | None = None
        self.is_on_the_bus = folder is None or _takes_commands(folder)
        self._heard_at = time.monotonic()
        self._settings = settings_of(folder) if folder else None
        self._summary: dict[str, Any] | None = None
        self.start_afresh()

    def start_afresh(self) -> None:
        self._history, self._edition = History(), secrets.token_hex(4)
        self._position = Position()
        self._behind: float | None = 0.0

    @property
    def is_behind(self) -> bool:
        return self._behind is not None

    def take_status(self, status: dict[str, Any]) -> None:
        self.status, self._heard_at = status, time.monotonic()

    def take(self, lines: Iterable[bytes], position: Position, behind: float | None) -> None:
        self._position, self._behind = position, behind
        for line in lines:
            try:
                self._history.add(line, from_json(line, allow_inf_nan=False))
            except (*UNUSABLE_CONTENT, RecursionError) as error:
                log.warning("the page leaves out a damaged entry, %.100r: %.200r", line, error)

    def outcome(self) -> dict[str, Any]:
        """What is known of the run as a whole."""
        if self.folder and not (self.is_on_the_bus and _takes_commands(self.folder)):
            self.is_on_the_bus = False
            self._read_folder(self.folder)
        return {
            "run": self.run,
            "status": self.status,
            "summary": self._summary,
            "settings": self._settings,
            "on_the_bus": self.is_on_the_bus,
            "silent_s": time.monotonic() - self._heard_at,
        }

    def news(self, since: str) -> bytes:
        """What is new for a browser since the answer that had this cursor."""
        outcome = self.outcome()
        edition, _, number = since.partition("-")
        known = edition == self._edition and number.isdecimal() and len(number) < 20
        return self._history.as_json(
            int(number) if known else 0,
            afresh=not known,
            cursor=f"{self._edition}-{self._history.last}",
            behind=self._behind,
            **outcome,
        )

    def _read_folder(self, folder: RunFolder) -> None:
        """The folder may be resumed, replaced or deleted at any time.

        The feed then keeps what it has read.
        """
        try:
            is_over, settings = not folder.is_in_use() or folder.summary_file.exists(), settings_of(folder)
            is_resumed = self._summary and not is_over
            if is_resumed or settings != self._settings:
                self._settings, self.status = settings, None
                self.start_afresh()
            self.take(*read_on(folder, self._position, _PORTION_BYTES))
            self._summary = summary_of(folder, self._history) if is_over else None
        except (InputError, OSError) as error:
            log.debug("cannot read %s: %s", folder.path, error)
