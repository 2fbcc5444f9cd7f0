"""cotick and its peers on the same work, in turn: `make bench`.

python -m tests.benchmarks.against_peers [--rounds N] [--without WORD]... [--mosaik-python PATH] [WORD]...

Words pick the rows whose names have them. `--without` leaves out the rows and peers whose names have its
word. Case does not matter. A ratio is the median of those within each round.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from tests.benchmarks import workloads
from tests.benchmarks.workloads import Timing

PEERS = Path(__file__).parent / "peers"
TRIES = 3  # HELICS sometimes hangs; its script gives up after a minute


class Aim(NamedTuple):
    """A bound on the ratio of two sides. Without one, the ratio is only shown."""

    ratio: Callable[[Timing, Timing], float]  # of the row's first side and a peer
    meaning: str
    least: float | None = None
    most: float | None = None

    def verdict(self, ratio):
        if self.least:
            return f"{self.least} or more{'' if ratio >= self.least else ', missed'}"
        return f"{self.most} or less{'' if ratio <= self.most else ', missed'}" if self.most else ""


def faster(least=None):
    return Aim(lambda own, other: own.rate / other.rate, "the peer's rate", least=least)


def slower(most):
    return Aim(lambda own, other: other.rate / own.rate, "the peer's time", most=most)


def costs(most=None):
    """For a peer that is cotick itself, with more to do."""
    return Aim(lambda own, other: own.rate / other.rate, "the time", most=most)


class Peer(NamedTuple):
    name: str
    measure: Callable[[], Timing]
    aim: Aim


class Row(NamedTuple):
    name: str
    unit: str | None  # None: the whole command's time is shown, and no rate
    measure: Callable[[], Timing]
    peers: list[Peer]


def script(name, *arguments, python=sys.executable, note=""):
    def measure():
        for _ in range(TRIES):
            done = subprocess.run(
                [python, PEERS / name, *map(str, arguments)], capture_output=True, text=True
            )
            if done.returncode == 0:
                found = Timing(**json.loads(done.stdout.splitlines()[-1]))
                return found._replace(name=f"{found.name} {note}".strip())
        raise SystemExit(f"{name} failed {TRIES} times:\n{done.stderr}")

    return measure


def itself(name, measure, aim):
    return Peer(name, lambda: measure()._replace(name=name), aim)


def recording(measure, most=None):
    return itself("cotick with its record", partial(measure, record="all"), costs(most))


def ring_rows(mosaik_python):
    helics, mosaik = (
        partial(script, "helics_ring.py"),
        partial(script, "mosaik_ring.py", python=mosaik_python),
    )
    for groups, steps, aim in ((2, 3000, 0.85), (8, 1000, 0.75), (32, 300, 0.65)):
        peers = [
            Peer("HELICS", helics("value", groups, 1, steps), faster(aim)),
            Peer("mosaik", mosaik(groups, 1, steps // 3), faster(1.3)),
            Peer("paho alone", script("paho_relay.py", groups, steps), faster()),
        ]
        yield Row(f"Ring of {groups} processes", "steps", partial(workloads.ring, groups, 1, steps), peers)
    ring = partial(workloads.ring, 2, 500, 300)
    peers = [
        Peer("HELICS endpoints", helics("endpoint", 2, 500, 60, note="endpoints"), faster(10)),
        Peer("mosaik", mosaik(2, 500, 200), faster(1.5)),
        Peer("HELICS batched by hand", helics("batch", 2, 500, 1000, note="batched by hand"), faster()),
        recording(ring, 2),
    ]
    yield Row("Ring of 1,000 entities on 2", "steps", ring, peers)


def rows(mosaik_python):
    brokers = [
        Peer(f"cotick on {broker}", partial(workloads.example, broker), costs(most))
        for broker, most in (("mosquitto", 1.5), ("amqtt", 2.2))
    ]
    yield Row("`vehicle-road` in one process", None, workloads.example, brokers)
    yield from ring_rows(mosaik_python)
    paho = Peer("paho alone", script("paho_bulk.py", 10_000_000, 20), slower(2))
    yield Row("A 10 MB array from host to host", "arrays", partial(workloads.bulk, 10_000_000, 20), [paho])
    for kind, aim in (("LI", 15), ("HI", 4), ("HO", 4)):
        devstone = partial(workloads.devstone, kind, 100, 100)
        peers = [Peer("xDEVS", script("sequential.py", kind, 100, 100), faster(aim)), recording(devstone, 2)]
        yield Row(f"DEVStone {kind}", "transitions", devstone, peers)
    phold = partial(workloads.phold, 10_000, 10)
    peers = [
        Peer("SimPy", script("sequential.py", "PHOLD", 10_000, 10), faster(1)),
        Peer("the model on a bare heap", script("bare_heap.py", 10_000, 10), faster()),
        recording(phold),
    ]
    yield Row("PHOLD, 10,000 nodes", "hops", phold, peers)
    busy = partial(workloads.phold, 1000, 30, transit=1, work=5000)
    alone = itself("cotick in one process", busy, faster(1.5))
    yield Row("PHOLD with lookahead, 2 hosts", "hops", partial(busy, hosts=2), [alone])


def chosen(rows, words, without):
    def has(name, words):
        return any(word.lower() in name.lower() for word in words)

    for row in rows:
        peers = [peer for peer in row.peers if not has(peer.name, without)]
        if peers and (not words or has(row.name, words)) and not has(row.name, without):
            yield row._replace(peers=peers)


def figures(timings, unit):
    rate = median(one.rate for one in timings)
    figure = f"{1 / rate:.2f} s" if unit is None else f"{rate:,.{1 if rate < 100 else 0}f}"
    return f"{figure} ({median(one.setup_s for one in timings):.1f} s)"


def report(row, rounds):
    sides = [row.measure, *(peer.measure for peer in row.peers)]
    ours, *theirs = zip(*([side() for side in sides] for _ in range(rounds)), strict=True)
    digests = {one.digest for timings in (ours, *theirs) for one in timings}
    assert len(digests) == 1, f"{row.name}: the digests differ: {digests}"
    own = [f"{row.name}: {f'{row.unit}/s' if row.unit else 'whole command'}", figures(ours, row.unit)]
    for timings, (_, _, aim) in zip(theirs, row.peers, strict=True):
        ratios = list(map(aim.ratio, ours, timings))
        ratio = f"{median(ratios):.2f}x {aim.meaning} ({min(ratios):.2f} to {max(ratios):.2f})"
        cells = [*own, timings[0].name, figures(timings, row.unit), ratio, aim.verdict(median(ratios))]
        print("|", " | ".join(cells), "|", flush=True)
        own = [""] * len(own)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--without", action="append", default=[], metavar="WORD")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--mosaik-python", default=sys.executable, help="mosaik 3.7 needs Python 3.12")
    options = parser.parse_args()
    wanted = list(chosen(rows(options.mosaik_python), options.words, options.without))
    if not wanted:
        parser.error("those words leave nothing to run")
    print("| Work | cotick (set-up) | Peer | Its figure (set-up) | Ratio (range) | Aim |")
    print("|---|---|---|---|---|---|")
    for row in wanted:
        report(row, options.rounds)
