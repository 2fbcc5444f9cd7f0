"""`cotick.run` gives hosts the very values that the top model was made with."""

from typing import Any

import numpy as np

import cotick


class Reader(cotick.Atomic):
    given: Any = None
    seen: str = ""

    def start(self):
        key, grid = self.given
        self.seen = f"{key!r} {grid.dtype} {grid.sum():g}"


class Top(cotick.Network):
    key: bytes = b""
    grid: np.ndarray = np.zeros(1)

    def build(self):
        self.add("reader", Reader(given=(self.key, self.grid)))


def test_bytes_and_an_array_too_long_for_a_command_line_reach_a_host():
    here, there = (
        cotick.run(Top(key=b"\x01\xff", grid=np.eye(400, dtype="f4")), until=1, hosts=hosts)
        for hosts in (None, 1)
    )
    assert there.state["reader"]["seen"] == r"b'\x01\xff' float32 400"
    assert there.digest == here.digest
