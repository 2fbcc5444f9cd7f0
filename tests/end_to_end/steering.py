"""Starts a run that is paused, and steps it."""

from cotick.cli import control
from cotick.cli.groups import Login
from tests.commands import eventually, started


def ask(out, command, **fields):
    """What a control command does, without a process for it."""
    return control._ask(control.Target(out), Login(), command=command, **fields)


def status_of(out):
    return ask(out, "status")


def paused(tmp_path, scenario, *flags):
    return started(tmp_path / "run", "run", scenario, "--paused", "--out", tmp_path / "out", *flags)


def is_held(run, out):
    run.reaches(lambda: (out / "view.jsonl").exists() and (out / "broker.json").exists())
    eventually(lambda: status_of(out)["state"] == "paused" and not status_of(out)["waiting_for"])


def step(out, by):
    to = ask(out, "step", seconds=by)["time"] + by
    eventually(lambda: status_of(out)["time"] >= to and not status_of(out)["waiting_for"])
