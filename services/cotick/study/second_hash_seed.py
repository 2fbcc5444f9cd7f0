"""Repeats the real run and each mode with another hash seed, which changes the order of sets of strings.

Python reads its hash seed only at start-up, so this module also runs as a second process.
"""

import math
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple, TypeAlias

from cotick.model.checks import spelled
from cotick.scenario import Scenario, load_scenario
from cotick.study.findings import Fault, Report, shown
from cotick.study.recording import Recording
from cotick.study.traces import Trace, first_departure
from cotick.study.trials import Mode, Trials
from cotick.working_folder import start_folder
from cotick_protocol.frames import Settings
from cotick_protocol.time import Tag, to_seconds

Endings: TypeAlias = dict[tuple[str, Tag], dict[Mode, Trace]]  # by a subject's path and birth


class Request(NamedTuple):
    settings: Settings
    until_ns: int | None
    wanted: list[str]
    modes: dict[tuple[str, Tag], list[Mode]]


def try_second_hash_seed(scenario: Scenario, request: Request, endings: Endings, report: Report) -> None:
    seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "exchange")
        file.write_bytes(pickle.dumps((scenario.reference, scenario.overrides, tuple(request))))
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__, str(file)],
            env={**os.environ, "PYTHONHASHSEED": seed, "PYTHONPATH": os.pathsep.join(sys.path)},
            cwd=start_folder(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
        if done.returncode:
            last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            report.leave_out(f"The process for hash seed {seed} ended with {done.returncode}: {last_line}")
            return
        others, faults = pickle.loads(file.read_bytes())
    for fault in faults:
        report.add(Fault(**vars(fault) | {"reason": f"with hash seed {seed}, {fault.reason}"}), about=fault)
    if not faults:
        _compare(endings, others, seed, report)
    report.note("The run and each mode were repeated with a second hash seed.")


def _compare(endings: Endings, others: Endings, seed: str, report: Report) -> None:
    advice = "sort a set before you iterate over it, and do not use `hash`"
    for path, born in sorted(endings.keys() ^ others.keys())[:1]:
        reason = f"it starts now under only one of two hash seeds; {advice}"
        report.add(Fault("hash seed", path, (), "", to_seconds(born[0]), (), reason))
    for key, traces in endings.items():
        for mode, trace in traces.items():
            if (other := others.get(key, {}).get(mode)) and (departure := first_departure(trace, other)):
                time, (field, one, another) = departure
                reason = f"{field} is {shown(one)}, but {shown(another)} with hash seed {seed}; {advice}"
                modes = (spelled(mode),) if mode else ()
                report.add(Fault("hash seed", key[0], modes, field, time, (one, another), reason), field)


def _answer(file: Path) -> None:
    reference, overrides, fields = pickle.loads(file.read_bytes())
    scenario, request = load_scenario(reference, overrides), Request(*fields)
    report = Report(scenario.name, request.settings.seed)
    recording = Recording(scenario.without_devices(), request.settings, report, request.wanted)
    recording.run(request.until_ns, math.inf)
    endings: Endings = {}
    with scenario.project.entered():
        for subject in recording.subjects:
            key = subject.path, subject.born
            trials = Trials(subject, request.settings, report, math.inf, {})
            traces = {mode: trials.trace(mode) for mode in request.modes.get(key, ())}
            endings[key] = {mode: trace.ending() for mode, trace in traces.items() if trace}
    file.write_bytes(pickle.dumps((endings, report.faults)))


if __name__ == "__main__":
    _answer(Path(sys.argv[1]))
