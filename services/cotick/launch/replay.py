"""A stored run again, in one process, where a debugger can follow it."""

import filecmp
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cotick.coordinator.input_log import cut_off_at, stored_inputs
from cotick.coordinator.membership import Policy
from cotick.errors import InputError, RunError, listing
from cotick.launch.hosting import Hosting
from cotick.launch.launcher import Launcher
from cotick.launch.manifests import new_manifest
from cotick.launch.recordings import Recordings, warn_of_recordings
from cotick.runs.compare import goes_on_from
from cotick.runs.damage import check_inputs, check_record, damaged
from cotick.runs.folder import RunFolder
from cotick.runs.record import read_lines
from cotick.scenario import load_scenario
from cotick.scenario.fingerprint import RELEASE, differences
from cotick.simulation.limits import LastTag
from cotick.working_folder import anchored

log = logging.getLogger(__name__)


class Replayer(Launcher):
    def __init__(
        self,
        source: RunFolder,
        reference: str | None,
        overrides: Sequence[str],
        until_ns: int | None,
        began_at: float,
    ) -> None:
        stored, ending = source.read_manifest(), source.read_summary() or {}
        if not (reference or stored.scenario):
            raise InputError(
                f"{source.path} was run from a Python object; say where its class is with --scenario"
            )
        check_inputs(source)
        if source.record_file.exists():  # a replay is how a lost record is made again
            check_record(source)
        scenario = load_scenario(reference or stored.scenario, [*stored.overrides, *overrides])
        where = Hosting(in_process=True, with_devices=False, policy=Policy(checkpoint_every_s=None))
        manifest = new_manifest(scenario, where, stored.name, pace=0.0, **stored.settings._asdict())
        manifest.until_ns = stored.until_ns if until_ns is None else until_ns
        joiners, manifest.recorded, startable = Recordings.of(source, scenario)
        recorded = joiners + manifest.recorded
        if overrides and startable:
            raise InputError(
                f"{listing(startable)} must answer the change, and a replay has only its recording; "
                f"use `cotick fork {source.path} --at 0 --set ...`, or run the scenario again"
            )
        if overrides or manifest.until_ns != stored.until_ns:
            warn_of_recordings(recorded)
        super().__init__(scenario, manifest, where, began_at)
        if changed := differences(stored.fingerprint, self.fingerprint):
            log.warning("this is not the code that was run: %s", changed)
        inputs = stored_inputs(source.inputs_file)
        is_changed = overrides or stored.fingerprint | RELEASE != self.fingerprint
        # A changed run would have sent its devices other frames; what they said is still its stimulus.
        self._inputs = (past for past in inputs if not past.is_frame_sent) if is_changed else inputs
        # Past the end of a run with devices or foreign models there is no stimulus, whatever ended it.
        last_reported = cut_off_at(source.inputs_file) if recorded else None
        cut_short = ("interrupted", "failed") if scenario.devices or last_reported else ("interrupted",)
        if ending.get("status") in cut_short and until_ns is None:
            self.simulation.limits.append(LastTag(tuple(ending["end_tag"])))
        elif last_reported and not ending and until_ns is None:  # it was killed
            self.simulation.limits.append(LastTag(last_reported))
        self._source = source
        self._is_same_code = not changed
        is_same_end = until_ns is None or (
            until_ns == stored.until_ns and ending.get("status") == "completed"
        )
        self._ending = ending if is_same_end and not overrides else None

    def _check_destination(self, out: Path | None) -> None:
        if out and anchored(out).resolve() == self._source.path.resolve():
            raise InputError("a replay cannot replace the run that it replays; choose another --out")

    def run(self, out: Path | None, *, overwrite: bool = False) -> dict[str, Any]:
        summary = super().run(out, overwrite=overwrite)
        if self._ending is not None and summary["status"] != "interrupted":
            self._compare(self._ending, summary)
        return summary

    def _furnish(self, folder: RunFolder) -> None:
        folder.queue_inputs(self._inputs)

    def _compare(self, ending: dict[str, Any], summary: dict[str, Any]) -> None:
        source, replayed = self._source, self.controller.folder
        if ending.get("digest") == summary["digest"]:
            # The digest covers the record, so this finds damage in a folder that has no checksums.
            is_whole = ending.get("status") == "completed" and source.record_file.exists()
            if is_whole and not filecmp.cmp(source.record_file, replayed.record_file, shallow=False):
                reason = f"it does not give the run's digest, as {replayed.record_file} does"
                self.error = damaged(source, source.record_file, reason)
            else:
                log.info("the digest is that of %s", source.path)
        elif _has_final_state(ending, summary) or not goes_on_from(replayed, source):
            self._differs(f"the digest differs; see `cotick diff {source.path} {summary['out']}`")
        elif any(read_lines(source.record_file)):
            log.info("the record is that of %s, as far as that goes", source.path)
        else:
            log.warning("nothing was compared: %s has no final state and no record", source.path)

    def _differs(self, finding: str) -> None:
        if self._is_same_code and not self.error:
            self.error = RunError(
                f"the code is unchanged, but {finding}. Does a model use the wall clock, global randomness, "
                "or a file or package that has changed?"
            )
        else:
            log.warning("%s", finding)


def _has_final_state(ending: dict[str, Any], summary: dict[str, Any]) -> bool:
    """A run that was killed, or cut off in a step, has none. Its replay may go further than a failed run."""
    if ending.get("status") == "failed" and ending.get("end_tag") != summary["end_tag"]:
        return False
    return ending.get("status") == "completed" or bool(ending.get("state"))
