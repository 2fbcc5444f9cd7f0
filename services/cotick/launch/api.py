"""`cotick.run`: a run from Python."""

import contextlib
import inspect
import os
import sys
import time
from collections.abc import Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, TypeAlias

from cotick.coordinator.membership import Policy
from cotick.errors import InputError
from cotick.launch.hosting import Hosting
from cotick.launch.launcher import Launcher
from cotick.launch.manifests import new_manifest
from cotick.launch.result import Result, Scratch
from cotick.launch.runners import ThreadedRunner
from cotick.model.base import Model, conformed_fields
from cotick.model.description import describe
from cotick.model.network import Network
from cotick.runs.rules import rule_overrides
from cotick.scenario import Scenario, load_scenario, scenario_of
from cotick.scenario.durations import parse_time
from cotick.scenario.encoded import Overrides, as_override, as_overrides
from cotick.scenario.importing import check_reloaded, forget_edited
from cotick.simulation.commands import Continue
from cotick.working_folder import anchored, start_folder_kept

File: TypeAlias = str | os.PathLike[str]
Hosts: TypeAlias = int | Literal["each"] | None
Recording: TypeAlias = bool | Literal["fields"]


@start_folder_kept()
def run(
    model: Model | File,
    *,
    until: float | str | None = None,
    seed: int | None = None,
    overrides: Overrides = (),
    rules: File | None = None,
    hosts: Hosts = None,
    record: Recording = True,
    out: File | None = None,
    force: bool = False,
    progress: bool | None = None,
) -> Result:
    """Runs a model, or a scenario as the command line names it. Raises InputError or RunError.

    It runs in this process unless `hosts` is given. `overrides` is a dict such as `{"tank.cells": 8}`, or
    texts as for `--set`. `rules` is an earlier run's folder, or a file of its rules, to start with.
    `record="fields"` also records every model's fields. Without `out`, the run folder lasts as long as the
    result does; `force` replaces an earlier run in `out`. A notebook shows a `progress` bar by default.
    """
    launcher = new_launcher(model, until, seed, overrides, rules, hosts, record, is_kept=bool(out))
    folder, scratch = destination(out)
    with _progress_bar(launcher, progress):
        if launcher.needs_bus and _is_in_event_loop():
            ThreadedRunner(launcher, folder, overwrite=force).end(Continue())
        else:
            launcher.run(folder, overwrite=force)
    if launcher.error:
        raise launcher.error
    return Result(launcher.summary, scratch)


def new_launcher(
    model: Model | File,
    until: float | str | None,
    seed: int | None,
    overrides: Overrides,
    rules: File | None,
    hosts: Hosts,
    record: Recording,
    *,
    is_kept: bool,
    follows_edits: bool = True,
) -> Launcher:
    began_at, where = time.monotonic(), hosting(hosts, is_kept=is_kept)
    if record not in (True, False, "fields"):
        raise InputError(f"record is True, False or 'fields'; not {record!r:.80}")
    texts = [*(rule_overrides(Path(rules)) if rules else ()), *as_overrides(overrides)]
    scenario = _scenario(model, texts, portable=hosts is not None, follows_edits=follows_edits)
    settings: dict[str, Any] = {"seed": checked_seed(seed), "record": bool(record)}
    settings["fields"] = settings["every_field"] = record == "fields"
    manifest = new_manifest(scenario, where, None, end_time_ns(until, scenario), **settings)
    return Launcher(scenario, manifest, where, began_at)


def hosting(hosts: Hosts, *, is_kept: bool) -> Hosting:
    """A run in one process whose folder is not kept could never be resumed, so it takes no checkpoints."""
    if os.environ.get("COTICK_HOSTING") and hosts:
        raise InputError(
            'a host has loaded a script that starts hosts; put that under `if __name__ == "__main__":`'
        )
    if not (hosts in (None, "each") or isinstance(hosts, int)):
        raise InputError(f"hosts is a number from 1 up, or 'each'; not {hosts!r}")
    policy = Policy() if is_kept or hosts else Policy(checkpoint_every_s=None)
    return Hosting(in_process=hosts is None, hosts=hosts, policy=policy)


def checked_seed(seed: object) -> int | None:
    if not isinstance(seed, Integral | None):
        raise InputError(f"seed is a whole number, not {seed!r}")
    return None if seed is None else int(seed)


def end_time_ns(until: float | str | None, scenario: Scenario) -> int | None:
    return None if until is None else parse_time(str(until), scenario.project.calendar)


def destination(out: File | None) -> tuple[Path, Scratch | None]:
    return (anchored(Path(out)), None) if out else ((scratch := Scratch()).path, scratch)


def _is_in_event_loop() -> bool:
    import asyncio  # a run in one process does without

    with contextlib.suppress(RuntimeError):
        return bool(asyncio.get_running_loop())
    return False


def _progress_bar(launcher: Launcher, wanted: bool | None) -> contextlib.AbstractContextManager[None]:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    is_notebook = hasattr(shell, "kernel")
    if not (is_notebook if wanted is None else wanted):
        return contextlib.nullcontext()
    from cotick.launch.progress import notebook_bar, terminal_bar

    return (notebook_bar if is_notebook else terminal_bar)(launcher.controller)


def load_as_edited(reference: str, overrides: Sequence[str]) -> Scenario:
    """With the code that its files have now. A notebook may have run an earlier version."""
    forget_edited()
    scenario = load_scenario(reference, overrides)
    check_reloaded(scenario.files)
    return scenario


def _scenario(
    model: Model | File, overrides: Sequence[str], *, portable: bool, follows_edits: bool
) -> Scenario:
    if isinstance(model, str | os.PathLike):
        return (load_as_edited if follows_edits else load_scenario)(os.fspath(model), overrides)
    if not isinstance(model, Model):
        raise InputError(f"cotick.run takes an instance of a model, or a scenario's name; not {model!r:.80}")
    kind, fields = type(model), conformed_fields(model)
    if not portable:
        vars(model).update(fields)  # as hosts would have them
        return scenario_of(model, overrides, repeatable=True)
    file = getattr(inspect.getmodule(kind), "__file__", None)
    if not file or kind.__qualname__ != kind.__name__ or (isinstance(model, Network) and model.members):
        raise InputError(
            f"hosts must make their own {kind.__name__}: define it at the top of a file, "
            "and add its members in `build`"
        )
    home = kind.__module__ if kind.__module__.startswith("cotick.") else file
    settings = [as_override(name, value, describe(kind).field_type(name)) for name, value in fields.items()]
    return load_scenario(f"{home}:{kind.__name__}", [*settings, *overrides])
