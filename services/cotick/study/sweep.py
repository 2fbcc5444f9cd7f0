"""`cotick sweep`: a scenario over seeds and values, and one table of the outcome.

sweep.json   what is swept; a folder takes only runs that agree with it
runs.jsonl   a line for each finished run and the files that it read, from which a stopped sweep goes on
table.csv    the table
"""

import contextlib
import csv
import hashlib
import io
import json
import logging
import math
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, Final

from cotick.coordinator.membership import Policy
from cotick.errors import CotickError, InputError
from cotick.launch.launcher import Hosting, Launcher, new_manifest
from cotick.launch.verdicts import World
from cotick.runs.files import replace_file
from cotick.runs.folder import DEFAULT_PARENT, RunFolder, has_keys, read_json
from cotick.runs.record import csv_cell
from cotick.scenario import Scenario, load_scenario, source
from cotick.scenario.conditions import Condition, as_number
from cotick.scenario.expectations import check_names
from cotick.scenario.fingerprint import fingerprint
from cotick.study.estimates import estimate
from cotick.study.file_states import state_of_trees
from cotick.study.plans import MOST_RUNS, Row, Setting
from cotick.study.reads import CHANGED, watched_reads
from cotick.study.sweep_log import Entry, Run, check_unmixed, current_runs, is_in_doubt
from cotick.study.workers import outcomes
from cotick.working_folder import reachable, start_folder

log = logging.getLogger(__name__)

FORMAT: Final = 2
PROCESSOR: Final = "processor_s"
_MOST_DEFAULT_MEASURES: Final = 40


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
        until_ns: int | None = None,
    ) -> None:
        """Builds every setting once, so that a wrong value is refused before anything runs."""
        if len(seeds) * math.prod(map(len, varied.values())) > MOST_RUNS:
            raise InputError(f"a sweep has at most {MOST_RUNS:,} runs")
        self._reference, self._overrides, self._until_ns = reference, overrides, until_ns
        self._measures = [Condition(text, source.Where("--measure", None)) for text in measures]
        self.seeds = seeds
        self.settings = list(
            product(*([f"{path}={one}" for one in values] for path, values in varied.items()))
        )
        # A run inherits from this process whatever a model has read as it was imported or built.
        with watched_reads() as self._inherited:
            self._codes = {setting: self._checked(setting) for setting in self.settings}
            base = load_scenario(reference, overrides)
        self._project_folders = {start_folder(), Path.cwd(), *base.project.folders}
        self._project_state: str | None = None
        self._name = base.name
        self._identity = {
            "scenario": base.reference,
            "overrides": list(base.overrides),
            "until_ns": until_ns,
            "measures": list(measures),
        }
        if base.devices:
            log.info("no device is contacted: the runs do without %s", ", ".join(base.devices))

    def _scenario(self, setting: Setting) -> Scenario:
        scenario = load_scenario(self._reference, [*self._overrides, *setting]).without_devices()
        scenario.measures = [*scenario.measures, *(inner for one in self._measures for inner in one.measures)]
        return scenario

    def _checked(self, setting: Setting) -> str:
        """A hash of the code and data that this setting runs."""
        scenario = self._scenario(setting)
        partition, _ = scenario.build(scenario.settings)
        for measure in self._measures:
            check_names(measure, partition.root, at_end=True)
        return _hash(fingerprint(scenario))

    def run(self, out: Path | None, jobs: int, *, overwrite: bool = False) -> Outcome:
        folder = out or DEFAULT_PARENT / f"{self._name[:50]}-sweep-{_hash(self._identity)[:8]}"
        folder = reachable(folder)
        with RunFolder(folder).locked():
            try:
                done = self._take_up(folder, overwrite=overwrite)
                runs = [Run(setting, seed) for seed in self.seeds for setting in self.settings]
                self._confirm(runs, done, jobs)
                missing = [run for run in runs if run not in done]
                log.info("%d runs, of which %s has %d", len(runs), folder, len(runs) - len(missing))
                self._make(missing, done, folder / "runs.jsonl", jobs)
                (folder / "table.csv").unlink(missing_ok=True)
                check_unmixed((done[run] for run in runs), folder / "runs.jsonl")
                rows = list(self._rows(done))
                replace_file(folder / "table.csv", _csv(rows).encode())
            except OSError as error:
                raise InputError(f"cannot write to {folder}: {error.strerror}") from None
        failures = [f"{_label(run)}: {done[run]['error']}" for run in runs if "error" in done[run]]
        return Outcome(folder, rows, failures + list(self._unmeasured(runs, done)))

    def _unmeasured(self, runs: list[Run], done: dict[Run, Entry]) -> Iterator[str]:
        """A mean that leaves seeds out is biased. A whole setting may lack a measure that others have."""
        completed = [run for run in runs if "measures" in done[run]]
        for name in (measure.text for measure in self._measures):
            having = {run.setting for run in completed if name in done[run]["measures"]}
            for run in completed:
                if name not in done[run]["measures"] and (run.setting in having or not having):
                    yield f"{_label(run)}: --measure {name} is not a finite number at the end"

    def _take_up(self, folder: Path, *, overwrite: bool) -> dict[Run, dict[str, Any]]:
        """The runs that have completed there, with the code and the files as they are now."""
        identity, results = folder / "sweep.json", folder / "runs.jsonl"
        taken = [file for file in (identity, results, folder / "table.csv") if file.exists()]
        if taken and not has_keys(identity, ("scenario", "overrides", "until_ns", "measures")):
            raise InputError(f"{taken[0]} is in the way, and is no sweep's; move it, or choose another --out")
        if identity.exists() and not overwrite:
            stored = read_json(identity)
            if stored.get("format", 1) not in range(1, FORMAT + 1):
                raise InputError(
                    f"{folder} has format {stored['format']!r:.20}; this cotick reads formats up to {FORMAT}"
                )
            for key in (key for key, value in self._identity.items() if stored.get(key) != value):
                raise InputError(
                    f"{folder} holds a sweep whose {key} was {stored.get(key)!r:.200}; "
                    "choose another --out, or replace it with --force"
                )
        else:
            results.unlink(missing_ok=True)
        replace_file(identity, json.dumps({"format": FORMAT, **self._identity}, indent=2).encode())
        self._project_state = state_of_trees(self._project_folders)
        return current_runs(results, self._codes, self._project_state)

    def _confirm(self, runs: list[Run], done: dict[Run, Entry], jobs: int) -> None:
        """Of each setting's runs that are in doubt, makes one again. If it differs, drops them all."""
        doubted: dict[Setting, list[Run]] = {}
        wanted = set(runs)
        for run, entry in done.items():
            if run in wanted and is_in_doubt(entry):
                doubted.setdefault(run.setting, []).append(run)
        if doubted:
            log.info("repeating one stored run of each setting, to see that its files are the same")
        with contextlib.closing(outcomes(self._one, [some[0] for some in doubted.values()], jobs)) as made:
            for probe, outcome in made:
                if outcome.get("digest") != done[probe].get("digest"):
                    for run in doubted[probe.setting]:
                        del done[run]

    def _make(self, runs: list[Run], done: dict[Run, dict[str, Any]], results: Path, jobs: int) -> None:
        with (
            results.open("a", encoding="utf-8") as file,
            contextlib.closing(outcomes(self._one, runs, jobs)) as made,
        ):
            for count, (run, outcome) in enumerate(made, 1):
                done[run] = {
                    "set": run.setting,
                    "seed": run.seed,
                    "code": self._codes[run.setting],
                    **outcome,
                }
                print(json.dumps(done[run]), file=file, flush=True)
                log.info("%d of %d: %s%s", count, len(runs), _label(run), ", failed" * ("error" in outcome))

    def _one(self, run: Run) -> dict[str, Any]:
        """In a process of its own."""
        cwd, inherited = str(Path.cwd()), self._inherited
        with watched_reads() as reads:
            outcome = self._outcome(run)
        files = inherited.files | {
            name: state if inherited.files.get(name, state) == state else CHANGED
            for name, state in reads.files.items()
        }
        unseen = {"project": self._project_state} if reads.has_unseen or inherited.has_unseen else {}
        return {**outcome, "cwd": cwd, "files": files, **unseen}

    def _outcome(self, run: Run) -> dict[str, Any]:
        """A run that completes has `measures`, even if it misses an expectation."""
        try:
            scenario = self._scenario(run.setting)
            where = Hosting(in_process=not scenario.commands, policy=Policy(checkpoint_every_s=None))
            record = bool(scenario.expectations or scenario.measures)
            manifest = new_manifest(scenario, where, None, self._until_ns, seed=run.seed, record=record)
            launcher, began_s = Launcher(scenario, manifest, where, time.monotonic()), _processor_s()
            with tempfile.TemporaryDirectory(prefix="cotick-") as scratch:
                summary = launcher.run(Path(scratch))
        except CotickError as error:
            return {"error": str(error)}
        outcome = {"error": str(launcher.error)} if launcher.error else {}
        if summary["status"] != "completed":
            return outcome
        for text, reason in summary.get("measures", {}).items():
            if isinstance(reason, str):
                log.warning("%s: %s has no value: %s", _label(run), text, reason)
        measures = self._measured(summary) | {PROCESSOR: _processor_s() - began_s}
        measures |= {f"held: {one['name']}": float(one["held"]) for one in summary.get("expectations", ())}
        return {**outcome, "digest": summary["digest"], "measures": measures}

    def _measured(self, summary: dict[str, Any]) -> dict[str, float]:
        """By default the properties; failing those, the public states; failing those, all fields."""
        if self._measures:
            world, values = World(), {}
            world.end(summary)
            for measure in self._measures:
                with contextlib.suppress(TypeError, ArithmeticError):
                    values[measure.text] = as_number(measure(world))
            return dict(_numbers(values, ""))
        publics = {path: fields.get("public") for path, fields in summary["state"].items()}
        found = (list(_numbers(values, "")) for values in (summary["properties"], publics, summary["state"]))
        return dict(next(filter(None, found), [])[:_MOST_DEFAULT_MEASURES])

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


def _numbers(value: Any, name: str) -> Iterator[tuple[str, float]]:
    if isinstance(value, dict):
        for key, part in value.items():
            yield from _numbers(part, f"{name}.{key}" if name else key)
    elif isinstance(value, int | float) and math.isfinite(value):
        yield name, float(value)


def _is_numeral(cell: Any) -> bool:
    with contextlib.suppress(ValueError, TypeError):
        return math.isfinite(float(cell))
    return False


def _processor_s() -> float:
    """With that of the programs that it has started and seen end."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def _label(run: Run) -> str:
    return ", ".join([*run.setting, f"seed {run.seed}"])


def _hash(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:16]
