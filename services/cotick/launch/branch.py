"""A run that goes on from some time of another.

A branch is a whole run. Its folder begins with its parent's record and input, as far as the checkpoint that
it is restored from. The rest of the parent's input is given again, and what the branch changes is one more
input. So it replays, resumes and forks like any run, and has the same result from any checkpoint or none.
"""

import json
import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any, Final

from cotick.coordinator.change_log import changes_file, kept_changes_file
from cotick.coordinator.input_log import PastInput, stored_inputs
from cotick.errors import InputError, ModelError, RunError, listing
from cotick.kernel.outside import OutsideChange
from cotick.kernel.overriding import try_out
from cotick.launch.hosting import Hosting
from cotick.launch.launcher import Launcher
from cotick.launch.manifests import new_manifest
from cotick.launch.recordings import Recordings, warn_of_recordings
from cotick.runs.branch_points import BranchPoint, keep, nearest
from cotick.runs.damage import check_files, check_resumable
from cotick.runs.files import replace_file
from cotick.runs.folder import Manifest, Parentage, RunFolder
from cotick.runs.record import read_checked
from cotick.scenario import Scenario
from cotick.scenario.blueprint import member_path
from cotick.simulation.commands import Admission
from cotick.simulation.limits import LastTag
from cotick.working_folder import anchored
from cotick_protocol.frames import Settings
from cotick_protocol.time import to_seconds

log = logging.getLogger(__name__)

_BEYOND_ALL_MICROSTEPS: Final = 2**62
_BLOCK_BYTES: Final = 2**20


@dataclass(frozen=True)
class Fork:
    """Where a branch leaves its parent, and what is different from then on."""

    parent: RunFolder
    at_ns: int
    overrides: Sequence[str] = ()
    seed: int | None = None
    until_ns: int | None = None  # None: the parent's
    point: BranchPoint | None = None  # None: the nearest that the parent has kept


class Brancher(Launcher):
    def __init__(self, scenario: Scenario, fork: Fork, where: Hosting, began_at: float) -> None:
        """`scenario` is the parent's. No device is contacted: their recording is the stimulus."""
        stored, self._ending = fork.parent.read_manifest(), fork.parent.read_summary() or {}
        _check_times(fork, stored, self._ending)
        if self._ending:
            check_files(fork.parent)
        joiners, suppliers, startable = Recordings.of(fork.parent, scenario)
        _check_no_joiner_is_set(fork.overrides, joiners)
        overrides = checked_overrides(scenario, stored.settings, fork.overrides)
        self._past = list(stored_inputs(fork.parent.inputs_file))
        seed = None if fork.seed == _seed_at(fork.at_ns, stored, self._past) else fork.seed
        self._changes = [*map(OutsideChange, overrides), *([] if seed is None else [OutsideChange("", seed)])]
        self._fork = fork

        manifest = new_manifest(scenario, where, pace=0.0, **stored.settings._asdict())
        manifest.until_ns = stored.until_ns if fork.until_ns is None else fork.until_ns
        manifest.parent = Parentage(
            folder=str(anchored(fork.parent.path).resolve()),
            id=stored.id,
            at_ns=fork.at_ns,
            overrides=tuple(overrides),
            seed=seed,
        )
        self._is_same_end = manifest.until_ns == stored.until_ns
        may_differ = bool(self._changes) or not self._is_same_end or self._ending.get("status") != "completed"
        if startable and self._changes and where.in_process:  # its recording would give another result
            raise InputError(
                f"{listing(startable)} must answer the change, and cannot run in this process; "
                "give the branch hosts"
            )
        if may_differ and not where.in_process:  # they are asked again, from the start
            suppliers = tuple(name for name in suppliers if name not in startable)
        manifest.recorded = suppliers
        if may_differ:
            warn_of_recordings(joiners + suppliers)
        super().__init__(scenario, manifest, replace(where, with_devices=False), began_at)
        if seed is not None and self.commands:
            log.warning("the new seed does not reach %s, which keeps its own streams", listing(self.commands))
        # Past the end of a run with devices there is no stimulus, whatever ended it.
        if (
            (scenario.devices or manifest.recorded)
            and fork.until_ns is None
            and self._ending.get("status") in ("interrupted", "failed")
        ):
            self.simulation.limits.append(LastTag(tuple(self._ending["end_tag"])))

    def run(self, out: Path | None, *, overwrite: bool = False) -> dict[str, Any]:
        summary = super().run(out, overwrite=overwrite)
        if summary["status"] == "completed" and (finding := self._straying(summary)):
            self.error = RunError(
                f"{finding}; see `cotick diff {summary['out']}`. Does a model use the wall clock, global "
                "randomness, or a file or package that has changed?"
            )
        return summary

    def _check_destination(self, out: Path | None) -> None:
        if out and anchored(out).resolve() == anchored(self._fork.parent.path).resolve():
            raise InputError("a branch cannot replace its parent; choose another --out")

    def _furnish(self, folder: RunFolder) -> None:
        parent, at_ns = self._fork.parent, self._fork.at_ns
        folder.queue_inputs(self._inputs())
        if self.commands or not (point := self._fork.point or nearest(parent, at_ns)):
            return
        log.info("going on from the checkpoint at %.12g s", to_seconds(point.time_ns))
        changes = changes_file(parent) if changes_file(parent).exists() else kept_changes_file(parent)
        try:
            _copy_start(parent.record_file, folder.record_file, point.record_length)
            _copy_start(parent.inputs_file, folder.inputs_file, point.inputs_length)
            _copy_start(changes, changes_file(folder), point.changes_length)
            with folder.view_file.open("wb") as view:
                time_s = to_seconds(point.time_ns)
                view.writelines(line for line, one in read_checked(parent.view_file) if one["time"] <= time_s)
            point.write(folder.origin_file)
            if not self._fork.point:  # for the branches of this one
                keep(folder, point)
            replace_file(folder.checksums_file, json.dumps(point.checksums).encode())
        except OSError as error:
            raise InputError(f"cannot copy {parent.path} to {folder.path}: {error}") from None
        check_resumable(folder)

    def _inputs(self) -> Iterator[PastInput]:
        at_ns = self._fork.at_ns
        yield from (past for past in self._past if past.after[0] <= at_ns)
        for microstep, change in enumerate(self._changes, _BEYOND_ALL_MICROSTEPS):  # each has its own tag
            yield PastInput.of(Admission((at_ns, microstep), at_ns, change))
        # A changed run would have sent its devices other frames.
        later = (past for past in self._past if past.after[0] > at_ns)
        yield from (past for past in later if not (self._changes and past.is_frame_sent))

    def _straying(self, summary: dict[str, Any]) -> str | None:
        """How the branch differs from its parent where it must not."""
        if self._ending.get("status") == "completed" and self._is_same_end and not self._changes:
            if summary["digest"] != self._ending["digest"]:
                return "nothing was changed, but the digest is not the parent's"
            log.info("the digest is that of %s", self._fork.parent.path)
        elif self._ending and not self._fork.point:
            at_s, folders = to_seconds(self._fork.at_ns), (self._fork.parent, self.controller.folder)
            for theirs, ours in zip_longest(*(_lines_before(at_s, folder) for folder in folders)):
                if theirs != ours:
                    return "the branch differs from its parent before the fork"
        return None


def _check_times(fork: Fork, stored: Manifest, ending: dict[str, Any]) -> None:
    at_s, until_ns = to_seconds(fork.at_ns), stored.until_ns if fork.until_ns is None else fork.until_ns
    if ending and fork.at_ns > ending["end_tag"][0]:
        raise InputError(f"{fork.parent.path} ends at {ending['end_time']:.12g} s, before {at_s:.12g} s")
    if until_ns is not None and until_ns < fork.at_ns:
        raise InputError(
            f"the branch would end at {to_seconds(until_ns):.12g} s, before it begins at {at_s:.12g} s"
        )


def _check_no_joiner_is_set(overrides: Sequence[str], joiners: Sequence[str]) -> None:
    for override in overrides:
        if (name := member_path(override).partition("/")[0]) in joiners:
            raise InputError(
                f"--set {override:.120}: {name} is a joiner, and a branch has only its recording"
            )


def checked_overrides(scenario: Scenario, settings: Settings, texts: Sequence[str]) -> list[str]:
    """With their full paths. Raises InputError for one that a run of the scenario could not take."""
    if not (overrides := [scenario.with_full_path(text) for text in texts]):
        return []
    root = scenario.build(settings).partition.root
    with scenario.project.entered():
        for override in overrides:
            try:
                try_out(root, override)
            except ModelError as error:
                raise InputError(f"--set {override:.120}: {error}") from None
    return overrides


def _seed_at(time_ns: int, stored: Manifest, inputs: Sequence[PastInput]) -> int:
    """The parent may be a branch itself."""
    seeds = (past.new_seed for past in reversed(inputs) if max(past.at_ns, past.after[0]) <= time_ns)
    return next((seed for seed in seeds if seed is not None), stored.seed)


def _copy_start(source: Path, target: Path, length: int) -> None:
    if length:
        with source.open("rb") as reading, target.open("wb") as writing:
            while block := reading.read(min(length, _BLOCK_BYTES)):
                length -= writing.write(block)
            writing.flush()
            os.fsync(writing.fileno())


def _lines_before(time_s: float, folder: RunFolder) -> Iterator[bytes]:
    for line, entry in read_checked(folder.record_file):
        if entry["time"] >= time_s:
            return
        yield line
