"""A sweep's runs on a Dask cluster. This module is also the program that a worker starts for each of them.

A worker's own process has another hash seed, and holds the globals of whatever it ran before. So there,
too, each run has a process of its own. The workers find the project at the same path as the client.
"""

import json
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Generator, Mapping, Sequence
from pathlib import Path
from typing import Any, Final, NamedTuple

from cotick import hash_seed
from cotick.bus.children import spawn
from cotick.errors import CotickError, InputError
from cotick.extras import import_extra
from cotick.study.plans import Setting
from cotick.study.reads import watched_reads
from cotick.study.sweep_job import Job
from cotick.study.sweep_log import Run
from cotick.working_folder import start_folder

_CONNECT_PATIENCE_S: Final = 10


class _Order(NamedTuple):
    job: Job
    run: Run
    code: str  # the hash that the client has of the run's files
    folder: str
    environment: dict[str, str]


def outcomes(
    scheduler: str, job: Job, runs: Sequence[Run], codes: Mapping[Setting, str], warm_up: Path | None
) -> Generator[tuple[Run, dict[str, Any]], None, None]:
    """Yields outcomes as the runs finish. Closing it cancels those that have not begun."""
    distributed = import_extra("distributed")
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_PATIENCE_S, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"cannot use the Dask scheduler at {scheduler}: {error}") from None
    with client:
        paths = [path for path in warm_up.rglob("*") if path.is_file()] if warm_up else []
        files = {str(path.relative_to(warm_up or "")): path.read_bytes() for path in paths}
        shared = client.submit(pickle.loads, pickle.dumps(files), pure=False)  # sent once, for all the runs
        surroundings = str(start_folder()), hash_seed.child_environment()
        orders = [pickle.dumps(_Order(job, run, codes[run.setting], *surroundings)) for run in runs]
        futures = dict(zip(client.map(_on_worker, orders, warm_up=shared, pure=False), runs, strict=True))
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                outcome = future.result()
            except Exception as error:  # the worker has died again and again, or has no cotick
                outcome = {"error": f"on the cluster: {error!r:.300}"}
            yield futures[future], outcome


def _on_worker(packed_order: bytes, warm_up: Mapping[str, bytes]) -> dict[str, Any]:
    order: _Order = pickle.loads(packed_order)
    if not Path(order.folder).is_dir():
        return {"error": f"a worker has no folder {order.folder}; give every worker the project at that path"}
    with tempfile.TemporaryDirectory(prefix="cotick-") as name:
        scratch = Path(name)
        (scratch / "order").write_bytes(packed_order)
        for relative, content in warm_up.items():
            (file := scratch / "warm-up" / relative).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        command = [sys.executable, "-P", "-c", f"import {__name__} as program; program.serve()", name]
        status = spawn(command, env=order.environment, cwd=order.folder, stdin=subprocess.DEVNULL).wait()
        if status:
            return {"error": f"its process ended with status {status}"}
        outcome: dict[str, Any] = json.loads((scratch / "outcome").read_bytes())
        return outcome


def serve() -> None:
    scratch = Path(sys.argv[1])
    job, run, code, *_ = pickle.loads((scratch / "order").read_bytes())
    try:
        with watched_reads() as reads:
            if job.code_of(run.setting) != code:
                raise InputError("its files, or its release of cotick, are not those of the client")
    except CotickError as error:
        outcome = {"error": f"on a worker: {error}"}
    else:
        outcome = job.make(run, None if job.warm_up_ns is None else scratch / "warm-up")
        outcome |= {
            "files": reads.files | outcome["files"],
            "has_unseen": reads.has_unseen or outcome["has_unseen"],
        }
    (scratch / "outcome").write_text(json.dumps(outcome))
