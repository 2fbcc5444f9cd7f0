"""A partition that is thrown away and restored between instants goes on as if nothing had happened."""

import shutil
from collections import Counter
from pathlib import Path
from random import Random

import pytest

from cotick import Atomic, Network, Output, RunError
from cotick import run as run_here
from cotick.host.executor import Executor
from cotick.kernel.checkpoint import Checkpointer
from cotick.kernel.outside import OutsideMessage
from cotick.kernel.partition import Partition
from cotick.kernel.state import UNRECORDED
from cotick.kernel.time_manager import TimeManager
from cotick.values.snapshot import UnsavableError
from cotick_protocol.codec import pack, unpack
from cotick_protocol.envelope import decode
from cotick_protocol.frames import Grant, Phase, Report, Settings, Setup
from cotick_protocol.time import to_nanoseconds
from tests.commands import MODELS, cotick, summary_of
from tests.kernel.harness import simulate, switch
from tests.kernel.random_models import Jumble
from tests.models.tank import Tank, Tap


class Interrupted:
    """A run whose every partition is replaced by its own checkpoint before each instant."""

    def __init__(self, make, until, hosts=0, inputs=()):
        self.lines, self.classes = [], Counter()
        self._make, self._hosts = make, {}
        partition = Partition(make(), Settings())
        self.time_manager = time_manager = TimeManager(partition, to_nanoseconds(until), self._keep)
        placement = {path: f"host{i % hosts}" for i, path in enumerate(partition.entities()) if hosts}
        for host in dict.fromkeys(placement.values()):
            self._hosts[host] = Executor(Partition(make(), Settings()))
            self._hosts[host].partition.distribute(host, placement)
        for at, given in inputs:
            time_manager.submit(partition.check(given), to_nanoseconds(at))
        self._drive(time_manager.start(Setup(Settings(), (), placement) if hosts else None))
        while move := time_manager.plan():
            if move.tag[0] > time_manager.tag[0]:
                time_manager.partition = self._reborn(time_manager.partition)
                self._hosts = {
                    host: Executor(self._reborn(old.partition)) for host, old in self._hosts.items()
                }
                for host, executor in self._hosts.items():
                    report = executor.answer(Grant(Phase.RESTORE, time_manager.tag))
                    assert report.next_tag == time_manager.hosts[host].next_tag
            self._drive(time_manager.make(move))
        self._drive(time_manager.finish(completed=True))

    def _keep(self, records):
        self.lines += [record.line for record in records if record.kind not in UNRECORDED]

    def _reborn(self, partition):
        checkpoint, was_due = Checkpointer(partition).save(), (partition.next_tag, partition.settle_at)
        self.classes.update(name for *_, name in unpack(checkpoint)[0])
        self.classes.update(type(entry).__name__ for _, entry in partition.state.events.entries((0, 0)))
        successor = Partition(self._make(), Settings())
        Checkpointer(successor).restore(checkpoint)
        assert (successor.next_tag, successor.settle_at) == was_due
        return successor

    def _drive(self, exchange):
        def answer(host, grant):
            return decode(Report, pack(self._hosts[host].answer(decode(Grant, pack(grant)))))

        grants = next(exchange, None)
        while grants:
            try:
                grants = exchange.send({host: answer(host, grant) for host, grant in grants.items()})
            except StopIteration:
                return


def unchanged(make, until, hosts=0, inputs=()):
    oracle, run = simulate(make, until, inputs=inputs), Interrupted(make, until, hosts, inputs)
    assert run.lines == oracle.lines
    assert [(state.rank, state.fields) for state in run.time_manager.final if state.in_digest] == oracle.final
    assert run.time_manager.counts == oracle.counts
    return oracle, run.classes


@pytest.mark.parametrize("hosts", [0, 2])
def test_random_runs_are_restored_at_every_instant(hosts):
    classes, kinds = Counter(), set()
    for recipe in range(10 * hosts, 10 * hosts + 4):
        oracle, saved = unchanged(
            lambda recipe=recipe: Jumble(
                recipe=recipe, depth=1 + (recipe % 4 == 0), wrapped=bool(recipe % 2)
            ),
            2.5,
            hosts,
            [(1.25, OutsideMessage("a", "hello", transit_time=1))],
        )
        classes += saved
        kinds.update(oracle.trace(None, "kind"))
    assert {"resolution", "structure", "message", "property"} <= kinds
    assert {"Divides", "MessageInFlight", "EventInFlight", "Submitted", "Twofold", "Fine"} <= classes.keys()


class Plant(Network):
    def build(self):
        self.connect(self.add("tap", Tap()).poured, self.add("tank", Tank()).inflow, delay=0.5)


@pytest.mark.parametrize("hosts", [0, 2])
def test_a_nanosecond_either_side_of_a_switch(hosts):
    times = (1.5 - 1e-9, 1.5, 1.5 + 1e-9, 3)
    modes = (["row"], ["lumped", "row"], ["lumped"], ["row"])
    inputs = [switch(at, "tank", *mode) for at, mode in zip(times, modes, strict=True)]
    oracle, _ = unchanged(Plant, 5, hosts, inputs)
    assert oracle.trace("resolution", "new") == list(modes)
    assert oracle.state["tank"]["public"] == {"litres": 4}


class Dismantled(Plant):
    period = 0.25

    def operate(self, inputs):
        if self.now == 1.75:
            self.remove("tank")


@pytest.mark.parametrize("hosts", [0, 2])
def test_an_entity_is_removed_before_its_state_record_is_due(hosts):
    oracle, _ = unchanged(Dismantled, 3, hosts)
    assert oracle.trace("structure", "change") == ["remove"]


class Ticker(Atomic):
    said = Output[str]()

    ticks: int = 0

    def start(self):
        self.hold(1)

    def output(self):
        yield self.said(self.words())

    def internal(self):
        self.ticks += 1
        self.hold(1)

    def words(self):
        return ""


def pair(kind):
    top, inner = Network(), Network()
    inner.add("one", kind())
    inner.add("two", Ticker())
    top.add("inner", inner)
    return top


class Particular(Ticker):
    """It would notice if a value came back as its annotation has it, or as a copy."""

    amount: float = 2
    items: tuple[int, ...] = ()

    def start(self):
        super().start()
        self.items = self.alias = [1]
        self.dice = self.random

    def internal(self):
        super().internal()
        self.alias.append(self.dice.random() + self.random.random())

    def words(self):
        return repr((self.amount, self.items))


def test_attributes_keep_their_exact_types_and_their_sharing():
    oracle, _ = unchanged(lambda: pair(Particular), 3)
    assert oracle.trace("event", "value")[2].startswith("(2, [1, ")


class Engine:
    """Like a native library's handle, it has no snapshot."""

    def __init__(self, turns=0):
        self.turns = turns


class Holder(Ticker):
    def start(self):
        super().start()
        self.engine = Engine()

    def internal(self):
        super().internal()
        self.engine.turns += 2

    def words(self):
        return str(self.engine.turns)


class Wrapper(Holder):
    def saved_state(self):
        return {"turns": self.engine.turns}

    def restore_state(self, state):
        assert state["turns"] == 2 * self.ticks, "the fields are back first"
        self.engine = Engine(state["turns"])


@pytest.mark.parametrize("hosts", [0, 2])
def test_a_model_can_save_what_it_wraps(hosts):
    oracle, _ = unchanged(lambda: pair(Wrapper), 3, hosts)
    assert [value for value in oracle.trace("event", "value") if value] == ["0", "2", "4"]


class Native(Ticker):
    replay_only = True


class Careless(Holder):
    def saved_state(self):
        return self.engine


class Garbled(Ticker):
    def start(self):
        super().start()
        self.file_name = "\udcff"


class Seeded(Ticker):
    def start(self):
        super().start()
        self.draw = Random(1).random


@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        (Holder, "inner/one cannot be saved: it holds a Engine"),
        (Careless, "inner/one cannot be saved: it holds a Engine"),
        (Seeded, "inner/one cannot be saved: it holds a builtin_function_or_method"),
        (Native, "inner/one cannot be saved: it is marked replay_only"),
        (Garbled, "some text cannot be saved"),
    ],
)
def test_what_cannot_be_saved_says_who_and_why(kind, reason):
    with pytest.raises(UnsavableError, match=reason):
        Interrupted(lambda: pair(kind), 2)


def test_a_model_that_cannot_be_saved_hinders_only_its_own_host():
    def partition_of(host):
        partition = Partition(pair(Native), Settings())
        partition.distribute(host, {"inner/one": "native", "inner/two": "other"})
        partition.start()
        return partition

    assert Checkpointer(partition_of("other")).save() and Checkpointer(partition_of("")).save()
    with pytest.raises(UnsavableError):
        Checkpointer(partition_of("native")).save()


class Unwilling(Wrapper):
    def saved_state(self):
        raise OSError("the engine is hot")


class Forgetful(Wrapper):
    def restore_state(self, state):
        raise OSError("the engine is gone")


@pytest.mark.parametrize(("kind", "error"), [(Unwilling, "hot"), (Forgetful, "gone")])
def test_an_exception_in_saving_or_restoring_names_the_model(kind, error):
    with pytest.raises(RunError, match=f"inner/one failed at 0 s: OSError: the engine is {error}"):
        Interrupted(lambda: pair(kind), 2)


def test_a_checkpoint_cannot_make_an_object_of_any_other_class():
    partition = Partition(pair(Ticker), Settings())
    names, *rest = unpack(Checkpointer(partition).save())
    forged = [(__name__, Path(__file__).name, "Engine")] * len(names)
    with pytest.raises(UnsavableError, match=r"Engine of test_checkpoint\.py, which is not here"):
        Checkpointer(partition).restore(pack((forged, *rest)))


STOPPER = """
import os, signal
from cotick import Atomic

class Stopper(Atomic):
    def start(self):
        self.hold(50)

    def internal(self):
        if "STOP" in os.environ:
            os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_checkpoint_is_restored_by_a_new_process_in_a_moved_folder(tmp_path):
    (project := tmp_path / "here").mkdir()
    shutil.copy(MODELS / "tank.py", project)
    (project / "stopper.py").write_text(STOPPER)
    text = (MODELS / "tank.yaml").read_text()
    (project / "tank.yaml").write_text(
        text.replace("entities:", "entities:\n  stop: {model: stopper.py:Stopper}")
    )
    run = ("run", "tank.yaml", "--in-process", "--checkpoint-every", "1ns")
    cotick(*run, "--out", "cut", cwd=project, env={"STOP": "1"}, status=-9)
    assert (project / "cut/recovery/checkpoint").exists()
    moved = project.rename(tmp_path / "there")
    resumed = summary_of("resume", "cut", "--scenario", "tank.yaml", cwd=moved)
    assert resumed["digest"] == run_here(moved / "tank.yaml").digest
