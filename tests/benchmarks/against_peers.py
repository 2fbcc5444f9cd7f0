"""cotick and its peers on the same work, in turn: `make bench`.

python -m tests.benchmarks.against_peers [--rounds N] [--mosaik-python PATH] [WORD]...

Words pick the rows whose names have them. A ratio is the median of those within each round.
"""

import argparse
import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import median

from tests.benchmarks import workloads
from tests.benchmarks.workloads import Timing

PEERS = Path(__file__).parent / "peers"
TRIES = 3  # HELICS sometimes hangs; its script gives up after a minute


def peer(script, *arguments, python=sys.executable, note=""):
    def measure():
        for _ in range(TRIES):
            done = subprocess.run(
                [python, PEERS / script, *map(str, arguments)], capture_output=True, text=True
            )
            if done.returncode == 0:
                found = Timing(**json.loads(done.stdout.splitlines()[-1]))
                return found._replace(name=f"{found.name} {note}".strip())
        raise SystemExit(f"{script} failed {TRIES} times:\n{done.stderr}")

    return measure


def in_one_process(measure):
    return lambda: measure()._replace(name="cotick in one process")


def rows(mosaik_python):
    """(name, unit, cotick's side, [(a peer's side, the ratio aimed at)])"""
    helics, mosaik = partial(peer, "helics_ring.py"), partial(peer, "mosaik_ring.py", python=mosaik_python)
    for groups, steps, aim in ((2, 3000, 0.8), (8, 1000, 0.6), (32, 300, 0.6)):
        peers = [(helics("value", groups, 1, steps), aim), (mosaik(groups, 1, steps // 3), 1.3)]
        peers.append((peer("paho_relay.py", groups, steps), None))
        yield f"Ring of {groups} processes", "steps", partial(workloads.ring, groups, 1, steps), peers
    peers = [
        (helics("endpoint", 2, 500, 60, note="endpoints"), 6),
        (mosaik(2, 500, 200), 1.5),
        (helics("batch", 2, 500, 1000, note="batched by hand"), None),
    ]
    yield "Ring of 1,000 entities on 2", "steps", partial(workloads.ring, 2, 500, 300), peers
    for kind, aim in (("LI", 10), ("HI", 3), ("HO", 3)):
        peers = [(peer("sequential.py", kind, 100, 100), aim)]
        yield f"DEVStone {kind}", "transitions", partial(workloads.devstone, kind, 100, 100), peers
    peers = [(peer("sequential.py", "PHOLD", 10_000, 10), 1), (peer("bare_heap.py", 10_000, 10), None)]
    yield "PHOLD, 10,000 nodes", "hops", partial(workloads.phold, 10_000, 10), peers
    busy = partial(workloads.phold, 1000, 30, transit=1, work=5000)
    yield "PHOLD with lookahead, 2 hosts", "hops", partial(busy, hosts=2), [(in_one_process(busy), 1.5)]


def figures(timings):
    return f"{median(one.rate for one in timings):,.0f} ({median(one.setup_s for one in timings):.1f} s)"


def report(name, unit, ours, peers, rounds):
    sides = [ours, *(measure for measure, _ in peers), partial(ours, "all")]
    bare, *theirs, recorded = zip(*([side() for side in sides] for _ in range(rounds)), strict=True)
    own = [f"{name}: {unit}/s", figures(bare), f"{median(one.rate for one in recorded):,.0f}"]
    for timings, (_, aim) in zip(theirs, peers, strict=True):
        ratios = [one.rate / other.rate for one, other in zip(bare, timings, strict=True)]
        ratio = f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        verdict = f"{aim}{'' if median(ratios) >= aim else ', missed'}" if aim else ""
        print("|", " | ".join([*own, timings[0].name, figures(timings), ratio, verdict]), "|", flush=True)
        own = [""] * len(own)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--mosaik-python", default=sys.executable, help="mosaik 3.7 needs Python 3.12")
    options = parser.parse_args()
    print("| Work | cotick (set-up) | with its record | Peer | Its rate (set-up) | Ratio (range) | Aim |")
    print("|---|---|---|---|---|---|---|")
    for row in rows(options.mosaik_python):
        if not options.words or any(word in row[0] for word in options.words):
            report(*row, options.rounds)
