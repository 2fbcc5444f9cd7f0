"""cotick's side of each benchmark: the installed command on tests/models/, with its results checked."""

import json
import os
import subprocess
import tempfile
from typing import NamedTuple

from tests.commands import COTICK, MODELS


class Timing(NamedTuple):
    name: str
    setup_s: float
    wall_s: float
    work: int  # steps, internal transitions or hops
    peak_mib: float = 0.0  # of the first process

    @property
    def rate(self):
        return self.work / self.wall_s


def run(model, until, hosts, record, **fields):
    """The summary, with the process's peak memory added."""
    where = ["--hosts", str(hosts), "--private-broker", "mosquitto"] if hosts else ["--in-process"]
    flags = [*where, f"--until={until}", f"--record={record}", *(f"--set={k}={v}" for k, v in fields.items())]
    with tempfile.TemporaryDirectory() as scratch:
        command = [*COTICK, "run", MODELS / model, *flags, "--json", "--log-level=error", "--out", scratch]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            printed = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return json.loads(printed) | {"peak_mib": usage.ru_maxrss / 1024}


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
