"""SUMO as an engine. libsumo holds one simulation a process, so each district has a child of its own.

They talk over a pair of pipes, once a step. The child ends when its pipe closes, so it cannot outlive
its parent, however that dies. It keeps nothing from one `take_over` to the next but its start-up.
"""

import subprocess
import sys
from collections.abc import Mapping, Sequence
from io import BufferedReader
from typing import Any, cast

import msgpack

from cotick import RunError
from cotick.library.city.engine import Census, Handover, Picture, Place, Step
from cotick.library.city.lessons import Lesson
from cotick.library.city.plan import Share
from cotick.library.extras import require_extra


class SumoProcess:
    def __init__(self, share: Share) -> None:
        self.census = Census()
        self.seed = 0  # of SUMO's own draws, from the next `take_over` on
        self._city = str(share.configuration.path.absolute()), share.districts, share.seed, share.district
        self._child: subprocess.Popen[bytes] | None = None

    @property
    def is_running(self) -> bool:
        return self._child is not None

    def take_over(self, time_s: int, handover: Handover) -> None:
        if not self._child:
            require_extra("libsumo")
            # A session of its own, so that Ctrl-C reaches only the run, which then stops in order.
            command = sys.executable, "-P", "-m", f"{__package__}.child"
            self._child = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
            )
            answers = cast(BufferedReader, self._child.stdout).raw
            self._replies = msgpack.Unpacker(answers, use_list=False, strict_map_key=False)
        self.census = Census(*self._ask("take_over", *self._city, time_s, self.seed, handover))

    def step(self, time_s: int, entering: Sequence[Place], rooms: Mapping[int, float]) -> Step:
        (leaving, *rest), census = self._ask("step", time_s, entering, rooms)
        self.census = Census(*census)
        return Step([Place(*place) for place in leaving], *rest)

    def picture(self, time_s: int) -> Picture:
        return Picture(*self._ask("picture", time_s))

    def lessons(self) -> list[Lesson]:
        return [Lesson(*fields) for fields in self._ask("lessons")]

    def hand_over(self, time_s: int) -> Handover:
        places, phases = self._ask("hand_over", time_s)
        return Handover([Place(*place) for place in places], phases)

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            child.kill()
            child.communicate()

    def _ask(self, method: str, *arguments: Any) -> Any:
        child = self._child
        assert child and child.stdin
        try:
            child.stdin.write(msgpack.packb((method, arguments)))
            child.stdin.flush()
            failure, answer = self._replies.unpack()
        except (BrokenPipeError, msgpack.OutOfData):
            failure = f"its process ended with status {child.wait()}"
        except BaseException:  # an answer that comes after an interrupt must not be taken for the next
            self.close()
            raise
        if failure:
            self.close()
            raise RunError(f"SUMO failed: {failure}")
        return answer
