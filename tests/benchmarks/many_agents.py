"""The example `outbreak` against the same model in Mesa, and on one host against two.

python -m tests.benchmarks.many_agents [ROUNDS]
"""

import sys
import time
from pathlib import Path
from statistics import median

from tests.benchmarks.peers import outbreak_mesa
from tests.benchmarks.workloads import command
from tests.examples.helpers import module_of

DAYS = 30
OBJECTS = Path(__file__).with_name("outbreak_objects.py")


def arrays(*flags, aggregates=False):
    """Seconds for an hour, and the digest."""
    summary = command("outbreak", f"--set=aggregates={aggregates}", f"--until={DAYS}d", *flags)
    return summary["wall_s"] / (24 * DAYS), summary["digest"]


def objects(hours=48):
    summary = command(f"{OBJECTS}:Country", "--in-process", "--record=none", f"--until={hours}h")
    assert sum(state.get("health", 0) > 0 for state in summary["state"].values()) > 5
    return summary["wall_s"] / hours


def in_mesa(people, hours):
    world = module_of("outbreak", "outbreak").World(height=people // 400)
    country = outbreak_mesa.Country(world, 8, people, 5, seed=1)
    began_at = time.perf_counter()
    for _ in range(hours):
        country.step()
    return (time.perf_counter() - began_at) / hours


def one_round():
    """Seconds for a simulated hour."""
    (alone, one, two), digests = zip(
        arrays("--in-process"), arrays("--hosts=1"), arrays("--hosts=2"), strict=True
    )
    assert len(set(digests)) == 1
    return {
        "arrays": alone,
        "aggregating": arrays("--in-process", aggregates=True)[0],
        "one host": one,
        "two hosts": two,
        "Mesa, 100,000": in_mesa(100_000, 4),
        "objects": objects(),
        "Mesa, 10,000": in_mesa(10_000, 48),
    }


ROWS = [
    ("arrays", "Mesa, 100,000", 10),
    ("aggregating", "arrays", None),
    ("two hosts", "one host", 1.5),
    ("objects", "Mesa, 10,000", 1),
]

if __name__ == "__main__":
    rounds = [one_round() for _ in range(int(sys.argv[1]) if sys.argv[1:] else 3)]
    print("| What | ms an hour | Against | Its ms | Times as fast (range) | Aim |\n|---|---|---|---|---|---|")
    for ours, theirs, aim in ROWS:
        ratios = sorted(one[theirs] / one[ours] for one in rounds)
        own_ms, their_ms = (1000 * median(one[side] for one in rounds) for side in (ours, theirs))
        verdict = f"{aim}{'' if median(ratios) >= aim else ', missed'}" if aim else ""
        spread = f"{median(ratios):.3g} ({ratios[0]:.3g} to {ratios[-1]:.3g})"
        print(f"| {ours} | {own_ms:.3g} | {theirs} | {their_ms:.3g} | {spread} | {verdict} |")
