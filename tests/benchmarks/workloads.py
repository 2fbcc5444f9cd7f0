"""cotick's side of each benchmark: the installed command on tests/models/, with its results checked."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from tests.commands import COTICK, MODELS


class Timing(NamedTuple):
    name: str
    setup_s: float
    wall_s: float
    work: int  # steps, internal transitions, hops, arrays or runs
    peak_mib: float = 0.0  # of the first process
    digest: str = ""  # if it is given, all sides of a row must agree on it

    @property
    def rate(self):
        return self.work / self.wall_s


def command(*arguments):
    """The summary of `cotick run`, with the whole command's time and its process's peak memory added."""
    with tempfile.TemporaryDirectory() as scratch:
        line = [*COTICK, "run", *arguments, "--json", "--log-level=error", "--out", scratch]
        began_at = time.perf_counter()
        with subprocess.Popen(line, stdout=subprocess.PIPE) as process:
            printed = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        whole_s = time.perf_counter() - began_at
    assert status == 0, line
    return json.loads(printed) | {"whole_s": whole_s, "peak_mib": usage.ru_maxrss / 1024}


def run(model, until, hosts, record, **fields):
    where = ["--hosts", str(hosts), "--private-broker", "mosquitto"] if hosts else ["--in-process"]
    flags = [*where, f"--until={until}", f"--record={record}", *(f"--set={k}={v}" for k, v in fields.items())]
    return command(MODELS / model, *flags)


def timing(summary, work):
    return Timing("cotick", summary["setup_s"], summary["wall_s"], work, summary["peak_mib"])


def ring(groups, size, steps, record="none", in_process=False):
    summary = run("ring.py:Ring", steps, None if in_process else groups, record, groups=groups, size=size)
    assert [node["value"] for node in summary["state"].values()] == [steps] * (groups * size)
    return timing(summary, steps)


def devstone(kind, width, depth, record="none"):
    summary = run("devstone.py:DEVStone", 0, None, record, kind=kind, width=width, depth=depth)
    expected = (depth - 1) * (width - 1 if kind == "LI" else width * (width - 1) // 2) + 1
    for count in ("internals", "externals"):
        assert sum(relay.get(count, 0) for relay in summary["state"].values()) == expected
    return timing(summary, expected)


def phold(size, until, record="none", hosts=None, transit=0, work=0):
    summary = run("phold.py:Phold", until, hosts, record, size=size, transit=transit, work=work)
    nodes = summary["state"].values()
    hops, held = sum(node["hops"] for node in nodes), sum(len(node["tokens"]) for node in nodes)
    assert hops == summary["messages"]["delivered"] > 0.3 * size * until
    assert held < size if transit else held == size
    return timing(summary, hops)


def example(broker=None):
    """`vehicle-road` with its default settings, timed from the command's start to its end."""
    summary = command("vehicle-road", *(["--private-broker", broker] if broker else ["--in-process"]))
    assert bool(summary["hosts"]) == bool(broker)
    name = f"cotick on {broker}" if broker else "cotick in one process"
    return Timing(name, summary["setup_s"], summary["whole_s"], 1, digest=summary["digest"])


def bulk(size_bytes, steps):
    length = size_bytes // 8
    summary = run(f"{Path(__file__).with_name('bulk.py')}:Bulk", steps, 2, "all", length=length)
    assert len(summary["hosts"]) == 2
    expected = sum(length * (2 * first + length - 1) // 2 for first in range(steps))
    assert summary["state"]["sink"]["total"] == expected
    # The first array reaches the coordinator during the set-up, as a promise, and so it does in the peer.
    return timing(summary, steps)
