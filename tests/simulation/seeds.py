"""Tries seeds: each disturbs one run, which must still end as it does alone in one process.

python -m tests.simulation.seeds 10000      the first 10,000
python -m tests.simulation.seeds 1 4711     one, from 4711 on
"""

import gc
import logging
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path
from random import Random
from unittest.mock import patch

from cotick.coordinator.input_log import PastInput
from cotick.kernel.outside import OutsideEvent
from cotick.launch.hosting import Hosting
from cotick.launch.launcher import Launcher
from cotick.launch.manifests import new_manifest
from cotick.launch.replay import Replayer
from cotick.runs.files import read_entries
from cotick.runs.folder import RunFolder
from cotick.scenario import load_scenario
from cotick_protocol.time import to_nanoseconds
from tests.simulation.forks import try_fork
from tests.simulation.world import World

TESTS = Path(__file__).parent.parent
DISTANT = f"{TESTS}/kernel/random_models.py:Distant"
JUMBLE = f"{TESTS}/kernel/random_models.py:Jumble"
WATCHFUL = f"{TESTS}/kernel/random_models.py:Watchful"


def subject(seed):
    """A scenario, its overrides and its end time."""
    others = {
        0: (f"{TESTS}/models/tank.yaml", [], 24),
        1: ("vehicle-road", [], 1),
        **dict.fromkeys((2, 27), (f"{TESTS}/simulation/supplied.yaml", [], 3)),
    }
    dice = Random(seed)
    overrides = [f"recipe={seed}", f"depth={dice.choice((1,) * 19 + (2,))}", f"wrapped={dice.random() < 0.5}"]
    if seed % 5 == 4:
        return DISTANT, [f"recipe={seed}"], 1.5
    if seed % 10 == 6:
        return WATCHFUL, [f"recipe={seed}"], 2
    return others.get(seed % 50, (JUMBLE, overrides, dice.choice((1, 1, 1.5))))


def try_seed(seed):
    """What happened on the way, as counts."""
    gc.disable()  # the next run frees what this one leaves
    try:
        with tempfile.TemporaryDirectory(prefix="cotick-simulation-") as scratch, patch("os.fsync", id):
            return _try(seed, Path(scratch))
    except Exception as error:
        raise AssertionError(f"seed {seed} fails; repeat it: python -m {__spec__.name} 1 {seed}") from error
    finally:
        gc.enable()


def _try(seed, scratch):
    reference, overrides, until_s = subject(seed)
    scenario = load_scenario(reference, overrides)
    scenario.open_to, scenario.joiner_timeout_s = ["guest*"], 6

    def manifest(where):
        return new_manifest(scenario, where, "run", to_nanoseconds(until_s), seed=seed)

    world = World(seed, scenario, manifest(Hosting()), scratch / "disturbed")
    world.run()
    inputs = [PastInput(*entry) for entry, _ in read_entries(world.folder.inputs_file)]
    if inputs:
        oracle = Replayer(world.folder, None, (), None, 0.0)
    else:
        oracle = Launcher(scenario, manifest(Hosting(in_process=True)), Hosting(in_process=True), 0.0)
    expected = oracle.run(scratch / "calm")
    assert expected["status"] == "completed", expected["error"]
    for key, found in world.results.items():
        assert found == expected[key], f"{key} is {found}, not {expected[key]}"
    assert world.folder.record_file.read_bytes() == RunFolder(scratch / "calm").record_file.read_bytes()
    kinds = Counter(type(past.outside()).__name__ for past in inputs)
    world.tally.update(
        {"joins": kinds["Join"], "leaves": kinds["Leave"], "foreign reports": kinds["Reported"]}
    )
    switches = [past.outside() for past in inputs if isinstance(past.outside(), OutsideEvent)]
    stored = Counter((switch.path, *switch.value["mode"]) for switch in switches)
    assert Counter(world.acknowledged) <= stored, "an acknowledged switch was lost"
    if seed % 7 == 1:
        world.tally += try_fork(seed, scenario, world, scratch)
    return world.tally + Counter({"outside inputs": len(inputs) - kinds["Reported"]})


def main(count, first=0):
    logging.disable(logging.NOTSET if count == 1 else logging.WARNING)
    tally, failed = Counter(), []
    for seed in range(first, first + count):
        try:
            tally += try_seed(seed)
        except AssertionError:
            traceback.print_exc()
            failed.append(seed)
        if (seed + 1 - first) % 100 == 0:
            print(f"{seed + 1 - first} seeds, {len(failed)} failed", flush=True)
    for name, number in sorted(tally.items()):
        print(f"{number:>10,}  {name}")
    print(
        f"{count - len(failed)} of {count} seeds gave the undisturbed digest", *failed and ["; not", failed]
    )
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
