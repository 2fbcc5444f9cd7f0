"""The process that holds one SUMO. It answers its parent's requests, and ends when they do."""

import gc
import os
import pickle
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import libsumo

from cotick import CotickError, RunError
from cotick.library.city.engine import Engine, Handover, Request, Step
from cotick.library.city.fine.district import SumoDistrict
from cotick.library.city.fine.whole import WholeCity
from cotick.library.city.plan import Part, plan_of


class Server:
    def __init__(self, part: Part) -> None:
        self._part = part

    def take_over(self, time_s: int, handover: Handover, seed: int) -> None:
        is_whole = self._part.plan.files.is_whole_sumo
        self._engine: Engine = WholeCity(self._part, seed) if is_whole else SumoDistrict(self._part, seed)
        self._engine.take_over(time_s, handover)

    def step(self, request: Request) -> Step:
        return self._engine.step(request)

    def hand_over(self, time_s: int) -> Handover:
        return self._engine.hand_over(time_s)


def serve(pipe: str, file: str, fingerprint: str, districts: str, seed: str, district: str) -> None:
    """A method that gives None has no reply. A text in reply is a failure, and the last."""
    replies = os.fdopen(int(pipe), "wb")
    try:
        plan = plan_of(Path(file), int(districts), int(seed))
        if plan.files.fingerprint != fingerprint:
            raise RunError(f"the files of {file} have changed during the run")
        server = Server(plan.parts[int(district)])
        gc.freeze()
        while True:
            method, arguments = pickle.load(sys.stdin.buffer)
            if (answer := getattr(server, method)(*arguments)) is not None:
                replies.write(pickle.dumps(answer))
                replies.flush()
    except (CotickError, libsumo.TraCIException, libsumo.FatalTraCIError) as error:
        replies.write(pickle.dumps(str(error)))
        replies.flush()


if __name__ == "__main__":
    # Whatever SUMO writes unasked goes there, and not among the user's files.
    with TemporaryDirectory(prefix="cotick-sumo-") as folder, suppress(EOFError, BrokenPipeError):
        os.chdir(folder)
        serve(*sys.argv[1:])
    os._exit(0)  # nothing is left to save, and SUMO takes its time to clear up
