"""A host that is killed and restored from its checkpoint goes on exactly as the dead one would have."""

from tests.commands import summary_of
from tests.system import require

MODEL = """
import os, signal
from dataclasses import dataclass
from pathlib import Path
from cotick import Atomic, Output

@dataclass(frozen=True)
class Shift:
    name: str

DAY, NIGHT = Shift("day"), Shift("night")

class Clerk(Atomic):
    called = Output[str]()

    shift: Shift = DAY
    tickets: set[int] = set()
    names: set[str] = set()
    call: str = ""

    def start(self):
        with Path("starts").open("a") as starts:
            starts.write("start ")
        self.shift = NIGHT
        # A set's order depends on its past: this table is larger than its items need, and has gaps.
        self.tickets = {self.random.randrange(10**4) for _ in range(300)}
        self.names = set(map(str, self.tickets))
        for _ in range(250):
            self.names.discard(str(self.tickets.pop()))
        self.hold(1)

    def output(self):
        yield self.called(self.call)

    def internal(self):
        if self.now == 10 and Path("doomed").exists():
            Path("doomed").unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        self.tickets.add(int(self.rng.integers(10**4)))
        self.call = f"{self.shift is NIGHT} {self.tickets.pop()} {self.names.pop()} {list(self.tickets)[:3]}"
        self.hold(1)
"""


def test_sets_keep_their_order_and_constants_their_identity(tmp_path):
    require("mosquitto")
    (tmp_path / "clerk.py").write_text(MODEL)
    run = ("run", "clerk.py:Clerk", "--until", 20)
    calm = summary_of(*run, "--in-process", cwd=tmp_path)
    (tmp_path / "starts").unlink()
    (tmp_path / "doomed").touch()
    disturbed = summary_of(*run, "--hosts", 1, "--checkpoint-every", "1ns", cwd=tmp_path)
    assert [host["restarts"] for host in disturbed["hosts"]] == [1]
    assert (tmp_path / "starts").read_text().count("start") == 1, "it was restored, and not replayed"
    assert disturbed["digest"] == calm["digest"]
