"""A thread beside the run, which can tell of a step while that step blocks the run's own thread."""

import contextlib
import logging
import threading
import time
from collections.abc import Iterator
from typing import Final

from cotick.coordinator.reporting import RECOUNT_SHARE, ListedEntities, status_json
from cotick.coordinator.run_controller import RunController
from cotick.monitor.whereabouts import CallWatch, whereabouts_at
from cotick.simulation.observers import Observer
from cotick.simulation.status import Status
from cotick.simulation.throttle import Throttle

log = logging.getLogger(__name__)

LONG_STEP_S: Final = 5.0
_LOOK_EVERY_S: Final = 0.5


class Watchdog(Observer):
    """Logs long steps, here and on hosts. With no bus to carry the status, it keeps that in a file."""

    def __init__(self, controller: RunController, *, has_bus: bool) -> None:
        self._controller = controller
        self._has_bus = has_bus
        self._calls = CallWatch()
        self._done = threading.Event()
        self._longest_logged_s: dict[str, float] = {}  # by model, or by host where no model is known
        self._modes: dict[str, tuple[str, ...]] = {}
        self._listed = ListedEntities(controller.simulation.census)
        self._recounts = Throttle(self._listed.recount, RECOUNT_SHARE, time.monotonic)

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        status_file = self._controller.folder.status_file
        status_file.unlink(missing_ok=True)  # that of a run which was killed
        if not self._has_bus:
            self._controller.simulation.observers.add(self)
            self._write_status(time.monotonic())
        thread = threading.Thread(target=self._watch, name="cotick-watchdog", daemon=True)
        thread.start()
        try:
            yield
        except KeyboardInterrupt as interruption:
            if whereabouts := whereabouts_at(interruption):
                log.warning("interrupted %s", whereabouts)
            raise
        finally:
            self._done.set()
            thread.join()
            status_file.unlink(missing_ok=True)
            for host, whereabouts_there, _ in self._busy_hosts():
                if whereabouts_there:
                    log.warning("interrupted %s, on host %s", whereabouts_there, host)

    def on_start(self) -> None:
        self._recounts.run_if_due(time.monotonic())

    def on_status(self, status: Status) -> None:
        self._recounts.run_if_due(time.monotonic())
        self._modes = self._listed.modes()

    def _watch(self) -> None:
        controller = self._controller
        while not self._done.wait(_LOOK_EVERY_S):
            now = time.monotonic()
            controller.long_call = call = self._calls.look(controller.simulation.partition, now)
            if call:
                self._log_if_long(call.whereabouts.model, str(call.whereabouts), now - call.since)
            for host, whereabouts, since in self._busy_hosts():
                party = f"{whereabouts}, on host {host}" if whereabouts else f"host {host}"
                self._log_if_long(whereabouts.partition(" ")[0] or host, party, now - since)
            if not self._has_bus:
                self._write_status(now)

    def _busy_hosts(self) -> Iterator[tuple[str, str, float]]:
        """Each one's name, what it is running if it has said so, and since when."""
        status = self._controller.status
        for party, reason, since in status.obstacles:
            # While this process is held up itself, it reads no answers.
            if reason == "busy" and not self._controller.long_call:
                yield party, status.whereabouts_of(party), since

    def _log_if_long(self, key: str, party: str, duration_s: float) -> None:
        """Again only at twice the duration, so a model whose every step is slow does not fill the log."""
        if duration_s >= max(LONG_STEP_S, 2 * self._longest_logged_s.get(key, 0.0)):
            self._longest_logged_s[key] = duration_s
            log.warning("a step has taken %.0f s so far: %s", duration_s, party)

    def _write_status(self, now: float) -> None:
        controller = self._controller
        status = controller.live_status()._replace(modes=self._modes)
        file = controller.folder.status_file
        draft = file.with_name(f"{file.name}.new")
        with contextlib.suppress(OSError):  # the run itself reports a full disk
            draft.write_bytes(status_json(controller.manifest.name, status, now))
            draft.replace(file)
