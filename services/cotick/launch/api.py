"""`cotick.run`: a run from Python."""

import inspect
import os
import tempfile
import time
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from cotick.coordinator.membership import Policy
from cotick.errors import InputError
from cotick.launch.launcher import Hosting, Launcher, new_manifest
from cotick.model.base import Model, conformed_fields
from cotick.model.description import describe
from cotick.model.network import Network
from cotick.runs.folder import RunFolder
from cotick.runs.record import read_records
from cotick.runs.rules import rule_overrides
from cotick.scenario import Scenario, load_scenario, scenario_of
from cotick.scenario.durations import parse_time
from cotick.scenario.encoded import as_override
from cotick.working_folder import anchored, start_folder_kept


class Result:
    """A completed run. `summary` is what `cotick run --json` prints; the attributes are its main parts."""

    summary: dict[str, Any]
    digest: str
    end_time: float
    state: dict[str, dict[str, Any]]
    properties: dict[str, Any]

    def __init__(self, summary: dict[str, Any], scratch: tempfile.TemporaryDirectory[str] | None) -> None:
        self.summary = summary
        self.digest, self.end_time = summary["digest"], summary["end_time"]
        self.state, self.properties = summary["state"], summary["properties"]
        if scratch:
            weakref.finalize(self, scratch.cleanup)  # `__del__` may run when Python is half shut down

    def trace(self, kind: str | None = None) -> list[dict[str, Any]]:
        """The record, or its entries of one kind, as `cotick trace` prints them."""
        records = read_records(RunFolder(Path(self.summary["out"])).record_file)
        return [record for record in records if kind in (None, record["kind"])]

    def __repr__(self) -> str:
        return f"<Result at {self.end_time:g} s, digest {self.digest[:12]}>"


@start_folder_kept()
def run(
    model: Model | str | os.PathLike[str],
    *,
    until: float | str | None = None,
    seed: int | None = None,
    overrides: Sequence[str] = (),
    rules: str | os.PathLike[str] | None = None,
    hosts: int | Literal["each"] | None = None,
    record: bool = True,
    out: str | os.PathLike[str] | None = None,
) -> Result:
    """Runs a model, or a scenario as the command line names it. Raises InputError or RunError.

    It runs in this process unless `hosts` is given. Without `out`, the run folder lasts as long as
    the result does. `rules` is an earlier run's folder, or a file of its rules, to start with.
    """
    began_at = time.monotonic()
    if os.environ.get("COTICK_HOSTING") and hosts:
        raise InputError(
            'a host has loaded a script that starts hosts; put that under `if __name__ == "__main__":`'
        )
    if not (hosts in (None, "each") or isinstance(hosts, int)):
        raise InputError(f"hosts is a number from 1 up, or 'each'; not {hosts!r}")
    if not isinstance(seed, int | None):
        raise InputError(f"seed is a whole number, not {seed!r}")
    policy = Policy() if out or hosts else Policy(checkpoint_every_s=None)
    where = Hosting(in_process=hosts is None, hosts=hosts, policy=policy)
    overrides = [*(rule_overrides(Path(rules)) if rules else ()), *overrides]
    scenario = _scenario(model, overrides, portable=hosts is not None)
    until_ns = None if until is None else parse_time(str(until), scenario.project.calendar)
    launcher = Launcher(
        scenario, new_manifest(scenario, where, None, until_ns, seed=seed, record=record), where, began_at
    )
    scratch = None if out else tempfile.TemporaryDirectory(prefix="cotick-")
    result = Result(launcher.run(anchored(Path(scratch.name if scratch else out or ""))), scratch)
    if launcher.error:
        raise launcher.error
    return result


def _scenario(model: Model | str | os.PathLike[str], overrides: Sequence[str], *, portable: bool) -> Scenario:
    if isinstance(model, str | os.PathLike):
        return load_scenario(os.fspath(model), overrides)
    if not isinstance(model, Model):
        raise InputError(f"cotick.run takes an instance of a model, or a scenario's name; not {model!r:.80}")
    kind, fields = type(model), conformed_fields(model)
    if not portable:
        vars(model).update(fields)  # as hosts would have them
        return scenario_of(model, overrides)
    file = getattr(inspect.getmodule(kind), "__file__", None)
    if not file or kind.__qualname__ != kind.__name__ or (isinstance(model, Network) and model.members):
        raise InputError(
            f"hosts must make their own {kind.__name__}: define it at the top of a file, "
            "and add its members in `build`"
        )
    home = kind.__module__ if kind.__module__.startswith("cotick.") else file
    settings = [as_override(name, value, describe(kind).field_type(name)) for name, value in fields.items()]
    return load_scenario(f"{home}:{kind.__name__}", [*settings, *overrides])
