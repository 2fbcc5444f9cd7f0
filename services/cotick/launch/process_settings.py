"""What a run changes in the whole process. Runs in several threads share it, and the last one undoes it."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from typing import Final

from cotick.collector import seldom_collecting


class _ProcessSettings:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._runs = 0
        self._changes = ExitStack()

    @contextmanager
    def applied(self) -> Iterator[None]:
        with self._lock:
            if not self._runs:
                # Standard output is the summary's alone, whatever a model prints.
                self._changes.enter_context(redirect_stdout(sys.stderr))
                self._changes.enter_context(seldom_collecting())
            self._runs += 1
        try:
            yield
        finally:
            with self._lock:
                self._runs -= 1
                if not self._runs:
                    self._changes.close()


process_settings: Final = _ProcessSettings()
