"""One run of a sweep, and the warm-up that its runs may share. Each is made in a process of its own."""

import contextlib
import hashlib
import json
import logging
import math
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

from cotick.coordinator.membership import Policy
from cotick.drive.runs import LaunchedRun
from cotick.errors import CotickError
from cotick.launch.branch import Brancher, Fork, checked_overrides
from cotick.launch.hosting import Hosting
from cotick.launch.launcher import Launcher
from cotick.launch.manifests import new_manifest
from cotick.launch.verdicts import World
from cotick.runs.branch_points import keep, nearest
from cotick.runs.folder import RunFolder
from cotick.scenario import Scenario, load_scenario, source
from cotick.scenario.conditions import Condition, as_number
from cotick.scenario.expectations import check_names
from cotick.scenario.fingerprint import fingerprint
from cotick.study.plans import Setting
from cotick.study.reads import watched_reads
from cotick.study.sweep_log import Run

log = logging.getLogger(__name__)

PROCESSOR: Final = "processor_s"
_MOST_DEFAULT_MEASURES: Final = 40


@dataclass(frozen=True)
class Job:
    """What all the runs of a sweep have in common. It is plain data, so that another machine can have it."""

    reference: str
    overrides: tuple[str, ...]
    measures: tuple[str, ...]
    until_ns: int | None
    warm_up_ns: int | None

    @property
    def conditions(self) -> list[Condition]:
        return [Condition(text, source.Where("--measure", None)) for text in self.measures]

    def scenario(self, setting: Setting) -> Scenario:
        """After a warm-up, a setting is applied as a change during the run, not to the scenario."""
        overrides = [*self.overrides, *(setting if self.warm_up_ns is None else ())]
        scenario = load_scenario(self.reference, overrides).without_devices()
        scenario.measures = [
            *scenario.measures,
            *(inner for one in self.conditions for inner in one.measures),
        ]
        return scenario

    def code_of(self, setting: Setting) -> str:
        """A hash of the code and data that a setting runs. Raises InputError if the setting is wrong."""
        scenario = self.scenario(setting)
        partition, _ = scenario.build(scenario.settings)
        for measure in self.conditions:
            check_names(measure, partition.root, at_end=True)
        if self.warm_up_ns is not None:
            checked_overrides(scenario, scenario.settings, setting)
        return short_hash(fingerprint(scenario))

    def warm_up(self, folder: Path) -> dict[str, Any]:
        """Leaves a run in the folder, which has stopped at a checkpoint."""
        assert self.warm_up_ns is not None

        def work(at_ns: int = self.warm_up_ns) -> dict[str, Any]:
            run = LaunchedRun(self._launcher(self.scenario(()), None), at_ns, folder, force=False)
            with contextlib.closing(run):
                _, fork = run.fork()
                if fork.point:
                    keep(fork.parent, fork.point)
                else:
                    log.warning("a model takes no checkpoint, so each run repeats the warm-up")
            return {}

        return _with_reads(work, folder)

    def make(self, run: Run, warm_up: Path | None) -> dict[str, Any]:
        """A run that completes has `measures`, even if it misses an expectation."""
        return _with_reads(lambda: self._outcome(run, warm_up), warm_up)

    def _launcher(self, scenario: Scenario, seed: int | None) -> Launcher:
        where, record = _hosting(scenario), bool(scenario.expectations or scenario.measures)
        manifest = new_manifest(scenario, where, None, self.until_ns, seed=seed, record=record)
        return Launcher(scenario, manifest, where, time.monotonic())

    def _outcome(self, run: Run, warm_up: Path | None) -> dict[str, Any]:
        scenario = self.scenario(run.setting)
        if warm_up and self.warm_up_ns is not None:
            parent, at_ns = RunFolder(warm_up), self.warm_up_ns
            fork = Fork(parent, at_ns, run.setting, run.seed, point=nearest(parent, at_ns))
            launcher: Launcher = Brancher(scenario, fork, _hosting(scenario), time.monotonic())
        else:
            launcher = self._launcher(scenario, run.seed)
        began_s = _processor_s()
        with tempfile.TemporaryDirectory(prefix="cotick-") as scratch:
            summary = launcher.run(Path(scratch))
        outcome = {"error": str(launcher.error)} if launcher.error else {}
        if summary["status"] != "completed":
            return outcome
        for text, reason in summary.get("measures", {}).items():
            if isinstance(reason, str):
                log.warning("%s: %s has no value: %s", label(run), text, reason)
        measures = self._measured(summary) | {PROCESSOR: _processor_s() - began_s}
        measures |= {f"held: {one['name']}": float(one["held"]) for one in summary.get("expectations", ())}
        return {**outcome, "digest": summary["digest"], "measures": measures}

    def _measured(self, summary: dict[str, Any]) -> dict[str, float]:
        """By default the properties; failing those, the public states; failing those, all fields."""
        if self.measures:
            world, values = World(), {}
            world.end(summary)
            for measure in self.conditions:
                with contextlib.suppress(TypeError, ArithmeticError):
                    values[measure.text] = as_number(measure(world))
            return dict(_numbers(values, ""))
        publics = {path: fields.get("public") for path, fields in summary["state"].items()}
        found = (list(_numbers(values, "")) for values in (summary["properties"], publics, summary["state"]))
        return dict(next(filter(None, found), [])[:_MOST_DEFAULT_MEASURES])


def _hosting(scenario: Scenario) -> Hosting:
    return Hosting(in_process=not scenario.commands, policy=Policy(checkpoint_every_s=None))


def _with_reads(work: Callable[[], dict[str, Any]], warm_up: Path | None) -> dict[str, Any]:
    """The outcome, with the `files` that were read for it, and whether others may have been."""
    with watched_reads() as reads:
        try:
            outcome = work()
        except CotickError as error:
            outcome = {"error": str(error)}
    files = {
        name: state for name, state in reads.files.items() if not (warm_up and name.startswith(str(warm_up)))
    }
    return outcome | {"files": files, "has_unseen": reads.has_unseen}


def _numbers(value: Any, name: str) -> Iterator[tuple[str, float]]:
    if isinstance(value, dict):
        for key, part in value.items():
            yield from _numbers(part, f"{name}.{key}" if name else key)
    elif isinstance(value, int | float) and math.isfinite(value):
        yield name, float(value)


def _processor_s() -> float:
    """The processor time of this process, and of its children that have ended."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def label(run: Run) -> str:
    return ", ".join([*run.setting, f"seed {run.seed}"])


def short_hash(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:16]
