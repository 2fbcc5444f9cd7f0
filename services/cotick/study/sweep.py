"""`cotick sweep`: a scenario over seeds and values, and one table of the outcome.

sweep.json   what is swept; a folder takes only runs that agree with it
runs.jsonl   a line for each finished run and the files that it read, from which a stopped sweep goes on
table.csv    the table
"""

import contextlib
import csv
import io
import json
import logging
import math
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, Final

from cotick.errors import InputError, RunError
from cotick.launch.result import Scratch
from cotick.runs.files import replace_file
from cotick.runs.folder import DEFAULT_PARENT, RunFolder, has_keys, read_json
from cotick.runs.record import csv_cell
from cotick.scenario import load_scenario
from cotick.scenario.durations import time_of_flag
from cotick.study import cluster
from cotick.study.estimates import estimate
from cotick.study.file_states import state_of_trees
from cotick.study.plans import MOST_RUNS, Row, Setting
from cotick.study.reads import CHANGED, watched_reads
from cotick.study.sweep_job import Job, label, short_hash
from cotick.study.sweep_log import Entry, Run, check_unmixed, current_runs, is_in_doubt
from cotick.study.workers import outcomes
from cotick.working_folder import reachable, start_folder
from cotick_protocol.time import to_seconds

log = logging.getLogger(__name__)

FORMAT: Final = 3


@dataclass
class Outcome:
    folder: Path
    rows: list[Row]
    failures: list[str]  # runs that failed, or missed an expectation


class Sweep:
    def __init__(
        self,
        reference: str,
        seeds: Sequence[int],
        varied: dict[str, list[str]],
        overrides: Sequence[str] = (),
        measures: Sequence[str] = (),
        until: str | None = None,
        warm_up: str | None = None,
    ) -> None:
        """Builds every setting once, so that a wrong value is refused before anything runs."""
        if len(seeds) * math.prod(map(len, varied.values())) > MOST_RUNS:
            raise InputError(f"a sweep has at most {MOST_RUNS:,} runs")
        self.seeds = seeds
        self.settings = list(
            product(*([f"{path}={one}" for one in values] for path, values in varied.items()))
        )
        # A run inherits from this process whatever a model has read as it was imported or built.
        with watched_reads() as self._inherited:
            base = load_scenario(reference, overrides)
            until_ns, warm_up_ns = (
                None if text is None else time_of_flag(flag, text, base.project.calendar)
                for flag, text in (("--until", until), ("--warm-up", warm_up))
            )
            self._job = Job(reference, tuple(overrides), tuple(measures), until_ns, warm_up_ns)
            self._measures = self._job.conditions
            self._codes = {setting: self._job.code_of(setting) for setting in self.settings}
        end_ns = base.until_ns if until_ns is None else until_ns
        if warm_up_ns is not None and end_ns is not None and warm_up_ns >= end_ns:
            raise InputError(f"--warm-up must end before the runs do, at {to_seconds(end_ns):.12g} s")
        self._scratch: Scratch | None = None  # of the warm-up, once it has been made
        self._project_folders = {start_folder(), Path.cwd(), *base.project.folders}
        self._project_state: str | None = None
        self._name = base.name
        self._identity = {
            "scenario": base.reference,
            "overrides": list(base.overrides),
            "until_ns": until_ns,
            "measures": list(measures),
        } | ({} if warm_up_ns is None else {"warm_up_ns": warm_up_ns})
        if base.devices:
            log.info("no device is contacted; these stay silent: %s", ", ".join(base.devices))

    def run(
        self, out: Path | None, jobs: int, *, overwrite: bool = False, scheduler: str | None = None
    ) -> Outcome:
        """With the address of a Dask `scheduler`, its workers make the runs."""
        self._jobs, self._scheduler = jobs, scheduler
        folder = out or DEFAULT_PARENT / f"{self._name[:50]}-sweep-{short_hash(self._identity)[:8]}"
        folder = reachable(folder)
        with RunFolder(folder).locked():
            try:
                done = self._stored_runs(folder, overwrite=overwrite)
                runs = [Run(setting, seed) for seed in self.seeds for setting in self.settings]
                self._confirm(runs, done)
                missing = [run for run in runs if run not in done]
                log.info("%d runs, of which %s has %d", len(runs), folder, len(runs) - len(missing))
                self._make(missing, done, folder / "runs.jsonl")
                (folder / "table.csv").unlink(missing_ok=True)
                check_unmixed((done[run] for run in runs), folder / "runs.jsonl")
                rows = list(self._rows(done))
                replace_file(folder / "table.csv", _csv(rows).encode())
            except OSError as error:
                raise InputError(f"cannot write to {folder}: {error.strerror}") from None
        failures = [f"{label(run)}: {done[run]['error']}" for run in runs if "error" in done[run]]
        return Outcome(folder, rows, failures + list(self._unmeasured(runs, done)))

    def _unmeasured(self, runs: list[Run], done: dict[Run, Entry]) -> Iterator[str]:
        """A mean that leaves seeds out is biased. A whole setting may lack a measure that others have."""
        completed = [run for run in runs if "measures" in done[run]]
        for name in (measure.text for measure in self._measures):
            having = {run.setting for run in completed if name in done[run]["measures"]}
            for run in completed:
                if name not in done[run]["measures"] and (run.setting in having or not having):
                    yield f"{label(run)}: --measure {name} is not a finite number at the end"

    def _stored_runs(self, folder: Path, *, overwrite: bool) -> dict[Run, dict[str, Any]]:
        """The runs that have completed there, with the code and the files as they are now."""
        identity, results = folder / "sweep.json", folder / "runs.jsonl"
        taken = [file for file in (identity, results, folder / "table.csv") if file.exists()]
        if taken and not has_keys(identity, ("scenario", "overrides", "until_ns", "measures")):
            raise InputError(f"{taken[0]} was not written by a sweep; move it, or choose another --out")
        if identity.exists() and not overwrite:
            stored = read_json(identity)
            if stored.get("format", 1) not in range(1, FORMAT + 1):
                raise InputError(
                    f"{folder} has format {stored['format']!r:.20}; this cotick reads formats up to {FORMAT}"
                )
            keys = (*self._identity, "warm_up_ns")
            for key in (key for key in keys if stored.get(key) != self._identity.get(key)):
                raise InputError(
                    f"{folder} holds a sweep whose {key} was {stored.get(key)!r:.200}; "
                    "choose another --out, or replace it with --force"
                )
        else:
            results.unlink(missing_ok=True)
        replace_file(identity, json.dumps({"format": FORMAT, **self._identity}, indent=2).encode())
        self._project_state = state_of_trees(self._project_folders)
        return current_runs(results, self._codes, self._project_state)

    def _confirm(self, runs: list[Run], done: dict[Run, Entry]) -> None:
        """Repeats one doubtful run of each setting. If its digest differs, drops all those runs."""
        doubted: dict[Setting, list[Run]] = {}
        wanted = set(runs)
        for run, entry in done.items():
            if run in wanted and is_in_doubt(entry):
                doubted.setdefault(run.setting, []).append(run)
        if doubted:
            log.info("repeating one stored run of each setting, to see that its files are the same")
        with contextlib.closing(self._outcomes([some[0] for some in doubted.values()])) as made:
            for probe, outcome in made:
                if outcome.get("digest") != done[probe].get("digest"):
                    for run in doubted[probe.setting]:
                        del done[run]

    def _make(self, runs: list[Run], done: dict[Run, dict[str, Any]], results: Path) -> None:
        with (
            results.open("a", encoding="utf-8") as file,
            contextlib.closing(self._outcomes(runs)) as made,
        ):
            for count, (run, outcome) in enumerate(made, 1):
                done[run] = {
                    "set": run.setting,
                    "seed": run.seed,
                    "code": self._codes[run.setting],
                    **outcome,
                }
                print(json.dumps(done[run]), file=file, flush=True)
                log.info("%d of %d: %s%s", count, len(runs), label(run), ", failed" * ("error" in outcome))

    def _outcomes(self, runs: list[Run]) -> Generator[tuple[Run, dict[str, Any]], None, None]:
        """Yields the runs as they finish, each with the files that it depends on."""
        if not runs:
            return
        warm_up = self._warm_up()
        made = (
            cluster.outcomes(self._scheduler, self._job, runs, self._codes, warm_up)
            if self._scheduler
            else outcomes(lambda run: self._job.make(run, warm_up), runs, self._jobs)
        )
        with contextlib.closing(made):
            for run, outcome in made:
                files, has_unseen = self._with_inherited(outcome)
                unseen = {"project": self._project_state} if has_unseen else {}
                yield run, outcome | {"cwd": str(Path.cwd()), "files": files} | unseen

    def _with_inherited(self, outcome: dict[str, Any]) -> tuple[dict[str, str], bool]:
        """Removes the file reads from an outcome, and adds the reads that came before the run."""
        inherited = self._inherited
        files = inherited.files | {
            name: state if inherited.files.get(name, state) == state else CHANGED
            for name, state in outcome.pop("files", {}).items()
        }
        return files, outcome.pop("has_unseen", False) or inherited.has_unseen

    def _warm_up(self) -> Path | None:
        if self._job.warm_up_ns is not None and not self._scratch:
            log.info("warming up for %.12g s", to_seconds(self._job.warm_up_ns))
            self._scratch = Scratch()
            [(_, outcome)] = outcomes(self._job.warm_up, [self._scratch.path], 1)
            if "error" in outcome:
                raise RunError(f"in the warm-up: {outcome['error']}")
            self._inherited.files, self._inherited.has_unseen = self._with_inherited(outcome)
        return self._scratch.path if self._scratch else None

    def _rows(self, done: dict[Run, dict[str, Any]]) -> Iterator[Row]:
        table: dict[str, dict[Setting, dict[int, float]]] = {measure.text: {} for measure in self._measures}
        for setting, seed in product(self.settings, self.seeds):
            for measure, value in done[Run(setting, seed)].get("measures", {}).items():
                table.setdefault(measure, {}).setdefault(setting, {})[seed] = value
        for measure, by_setting in table.items():
            first = by_setting.get(self.settings[0], {})
            for setting, values in by_setting.items():
                pairs = [
                    values[seed] - first[seed] for seed in values if seed in first and values is not first
                ]
                if mean := estimate(list(values.values())):
                    yield Row(setting, measure, len(values), mean, estimate(pairs))


def _csv(rows: list[Row]) -> str:
    text, table = io.StringIO(), [row.as_data() for row in rows]
    for cells in (*table[:1], *(row.values() for row in table)):
        csv.writer(text).writerow(cell if _is_numeral(cell) else csv_cell(cell) for cell in cells)
    return text.getvalue()


def _is_numeral(cell: Any) -> bool:
    with contextlib.suppress(ValueError, TypeError):
        return math.isfinite(float(cell))
    return False
