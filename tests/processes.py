"""Processes as /proc shows them."""

import contextlib
from pathlib import Path


def children_of(pid):
    threads = Path(f"/proc/{pid}/task")
    return [int(child) for file in threads.glob("*/children") for child in file.read_text().split()]


def descendants_of(pid):
    children = children_of(pid)
    return children + [below for child in children for below in descendants_of(child)]


def living(pids):
    """Those that are left, even as zombies."""
    return [pid for pid in pids if Path(f"/proc/{pid}").exists()]


def is_running(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False
