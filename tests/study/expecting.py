"""Scenarios with expectations, and their verdicts."""

import json

import cotick as library
from cotick import RunError
from cotick.coordinator.membership import Policy
from cotick.launch.hosting import Hosting
from cotick.launch.launcher import Launcher
from cotick.launch.manifests import new_manifest
from cotick.runs.folder import RunFolder
from cotick.scenario import load_scenario
from cotick.simulation.commands import Stop
from cotick.simulation.observers import Observer
from tests.commands import MODELS

TANK = (MODELS / "tank.yaml").read_text().replace("tank.py", f"{MODELS}/tank.py")


def scenario(folder, *expectations, base=TANK):
    (folder / "s.yaml").write_text(
        f"{base}\nexpect:\n" + "".join(f"  - {json.dumps(e)}\n" for e in expectations)
    )
    return folder / "s.yaml"


def verdicts(file, **options):
    try:
        summary = library.run(file, **options).summary
    except RunError as error:
        summary = error.summary
    return [(verdict["held"], verdict["time"], verdict["detail"]) for verdict in summary["expectations"]]


def response(after, then, within):
    return {"after": after, "then": then, "within": within}


def stopped_and_resumed(file, out, after_s):
    """The summary of a run that goes on from a checkpoint."""
    loaded, folder = load_scenario(str(file)), RunFolder(out)
    where = Hosting(in_process=True, policy=Policy(checkpoint_every_s=1e-9))
    first = Launcher(loaded, new_manifest(loaded, where), where, 0.0)

    class Stopper(Observer):
        def on_instant(self):
            if first.simulation.time > after_s:
                first.simulation.submit(Stop())

    first.simulation.observers.add(Stopper())
    assert first.run(out)["status"] == "interrupted"
    assert (folder.recovery / "checkpoint").exists()
    return Launcher(loaded, folder.read_manifest(), where, 0.0).resume(folder)
