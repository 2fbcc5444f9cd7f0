"""SUMO in a child process. libsumo holds one simulation a process, so each district has its own.

They talk over a pair of pipes. A step is asked for at its beginning and read at its end, so the child
works while its parent does. The child ends when its pipe closes, so it cannot outlive its parent,
however that dies. It keeps nothing from one `take_over` to the next but its start-up.
"""

import os
import pickle
import subprocess
import sys
from contextlib import suppress
from typing import Any, ClassVar, Final

from cotick import RunError
from cotick.extras import require_extra
from cotick.library.city.engine import Handover, Request, Step
from cotick.library.city.plan import Part

_EXIT_S: Final = 2.0  # for the child to delete its folder


class Child:
    """It starts when it is first needed."""

    CHILD: ClassVar[str] = f"{__package__}.child"

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None

    @property
    def is_running(self) -> bool:
        return self._child is not None

    def start(self) -> None:
        """The replies have a pipe of their own, since libsumo prints, even while it is imported."""
        if self._child:
            return
        require_extra("libsumo")
        reading, writing = os.pipe()
        self._replies = os.fdopen(reading, "rb")
        command = sys.executable, "-P", "-m", self.CHILD, str(writing)
        try:
            # A session of its own, so that Ctrl-C reaches only the run, which then stops in order.
            self._child = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[writing],
                start_new_session=True,
            )
        finally:
            os.close(writing)

    def open(self, part: Part) -> None:
        """The child's first request. It reads the files itself, which the cache makes quick."""
        self.start()
        plan = part.plan
        self._send("open", plan.files.file, plan.files.fingerprint, plan.districts, plan.seed, part.number)

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            self._replies.close()
            try:
                child.communicate(timeout=_EXIT_S)
            except subprocess.TimeoutExpired:
                child.kill()
                child.communicate()

    def _send(self, method: str, *arguments: Any) -> None:
        assert self._child and self._child.stdin
        with suppress(BrokenPipeError):  # the next reply says why
            self._child.stdin.write(pickle.dumps((method, arguments)))
            self._child.stdin.flush()

    def _receive(self) -> Any:
        child = self._child
        assert child
        try:
            answer = pickle.load(self._replies)
        except (EOFError, pickle.UnpicklingError):
            answer = f"its process ended with status {child.wait()}"
        except BaseException:  # an answer that comes after an interrupt must not be taken for the next
            self.close()
            raise
        if isinstance(answer, str):
            self.close()
            raise RunError(f"SUMO failed: {answer}")
        return answer


class SumoProcess(Child):
    """One district's SUMO."""

    def __init__(self, part: Part) -> None:
        super().__init__()
        self.has_open_step = False
        self._part = part
        self._step: Step | None = None

    def prepare(self) -> None:
        if not self.is_running:
            self.open(self._part)

    def take_over(self, time_s: int, handover: Handover, seed: int = 0) -> None:
        """`seed` is that of SUMO's own draws."""
        self.prepare()
        self._send("take_over", time_s, handover, seed)

    def begin(self, request: Request) -> None:
        self._send("step", request)
        self.has_open_step = True

    def open_step(self) -> Step | None:
        """It waits for the step that has begun, and gives the same until `close_step`."""
        if self.has_open_step and not self._step:
            self._step = self._receive()
        return self._step

    def close_step(self) -> None:
        self.has_open_step, self._step = False, None

    def hand_over(self, time_s: int) -> Handover:
        self.open_step()
        self.close_step()
        self._send("hand_over", time_s)
        handover: Handover = self._receive()
        return handover

    def close(self) -> None:
        self.close_step()
        super().close()
