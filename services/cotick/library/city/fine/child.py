"""The process that holds one SUMO. It answers its parent's requests, and ends when they do."""

import gc
import os
import pickle
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import libsumo

from cotick import CotickError, RunError
from cotick.library.city.engine import Engine, Handover, Request, Step
from cotick.library.city.fine.district import SumoDistrict
from cotick.library.city.fine.whole import WholeCity
from cotick.library.city.plan import plan_of


class Server:
    def __init__(self, replies: BinaryIO) -> None:
        self._replies = replies

    def receive(self) -> tuple[str, tuple[Any, ...]]:
        """A method's name, and its arguments."""
        request: tuple[str, tuple[Any, ...]] = pickle.load(sys.stdin.buffer)
        return request

    def reply(self, answer: object) -> None:
        self._replies.write(pickle.dumps(answer))
        self._replies.flush()

    def open(self, file: Path, fingerprint: str, districts: int | None, seed: int, district: int) -> None:
        plan = plan_of(file, districts, seed)
        if plan.files.fingerprint != fingerprint:
            raise RunError(f"the files of {file} have changed during the run")
        self._part = plan.parts[district]
        gc.freeze()

    def take_over(self, time_s: int, handover: Handover, seed: int) -> None:
        is_whole = self._part.plan.is_whole_sumo
        self._engine: Engine = WholeCity(self._part, seed) if is_whole else SumoDistrict(self._part, seed)
        self._engine.take_over(time_s, handover)

    def step(self, request: Request) -> Step:
        return self._engine.step(request)

    def hand_over(self, time_s: int) -> Handover:
        return self._engine.hand_over(time_s)


def serve(server: Server) -> None:
    """A method that gives None has no reply. A text in reply is a failure, and the last."""
    try:
        while True:
            method, arguments = server.receive()
            if (answer := getattr(server, method)(*arguments)) is not None:
                server.reply(answer)
    except (CotickError, libsumo.TraCIException, libsumo.FatalTraCIError) as error:
        server.reply(str(error))


def main(kind: type[Server]) -> None:
    # SUMO's output files go there, and not among the user's.
    with TemporaryDirectory(prefix="cotick-sumo-") as folder, suppress(EOFError, BrokenPipeError):
        os.chdir(folder)
        serve(kind(os.fdopen(int(sys.argv[1]), "wb")))
    os._exit(0)  # nothing is left to save, and SUMO takes its time to clear up


if __name__ == "__main__":
    main(Server)
