"""The real time manager and partitions on any placement, with function calls where the broker would be.

Every partition has a model of its own and every frame goes through the codec, so nothing is shared.
"""

import json
from collections import Counter
from dataclasses import dataclass, field
from random import Random

import pytest

from cotick import Network, RunError, Switch
from cotick.host.executor import Executor
from cotick.kernel.checkpoint import Checkpointer
from cotick.kernel.outside import OutsideEvent
from cotick.kernel.partition import Partition
from cotick.kernel.placement import COORDINATOR
from cotick.kernel.state import UNRECORDED
from cotick.kernel.time_manager import TimeManager
from cotick.probes.sampling import sampled_nodes
from cotick.simulation.moving import Relocation, relocate
from cotick_protocol.codec import pack
from cotick_protocol.envelope import decode
from cotick_protocol.frames import Counts, Grant, Report, Settings, Setup
from cotick_protocol.time import to_nanoseconds

EACH = "each"


@dataclass
class Outcome:
    """Two outcomes are equal if their runs have one digest and the same counts."""

    lines: list[bytes]
    final: list[tuple[str, bytes]]  # (rank, fields) of every model, nested ones too
    counts: Counts
    state: dict = field(compare=False)  # by path, as in a run's summary
    hosted: dict = field(compare=False)  # the entities of each host at the end
    grants: Counter = field(compare=False)  # how many each host was sent
    phases: Counter = field(compare=False)  # and how many of each phase
    windows: int = field(compare=False)  # and how many had a horizon that other hosts shared

    def trace(self, kind=None, *columns):
        """The record's entries of one kind: whole, or the values of one column, or tuples of several."""
        entries = [entry for entry in map(json.loads, self.lines) if kind in (None, entry["kind"])]
        if len(columns) == 1:
            return [entry[columns[0]] for entry in entries]
        return [tuple(entry[name] for name in columns) for entry in entries] if columns else entries


class Run:
    """`hosts` is None for one process, EACH, or a list of hosts to deal the entities to."""

    def __init__(self, make, until=None, *, hosts=None, inputs=(), **settings):
        self.lines, self.executors, self.grants = [], {}, []  # each grant with its host
        self._make, self._settings = make, Settings(**settings)
        self._until_ns = None if until is None else to_nanoseconds(until)
        self._dice = Random(self._settings.seed)
        self.time_manager = TimeManager(self._new_partition(), self._until_ns, self._keep)
        for at, given in inputs:
            self.time_manager.submit(self.partition.check(given), to_nanoseconds(at))
        placement = self._dealt(hosts)
        self._drive(self.time_manager.start(Setup(self._settings, (), placement) if placement else None))

    @property
    def partition(self):
        return self.time_manager.partition

    @property
    def partitions(self):
        return [self.partition, *(executor.partition for executor in self.executors.values())]

    def advance(self, before=None):
        """Until the next move begins an instant at or after that time, or else to the end."""
        while move := self.time_manager.plan():
            if before is not None and move.tag[0] >= max(
                to_nanoseconds(before), self.time_manager.tag[0] + 1
            ):
                break
            self._drive(self.time_manager.make(move))
        return self

    def checkpoints(self):
        return [Checkpointer(partition).save() for partition in self.partitions]

    def move_to(self, hosts):
        """Goes on from checkpoints, in new partitions and under a new time manager."""
        old, checkpoints, placement = self.time_manager, self.checkpoints(), self._dealt(hosts)

        def restored(host):
            partition = self._new_partition()
            Checkpointer(partition).restore_into(host, placement, checkpoints, old.handed_over)
            return partition

        self.executors = {host: Executor(restored(host)) for host in dict.fromkeys(placement.values())}
        self.time_manager = TimeManager(restored(COORDINATOR), self._until_ns, self._keep)
        self._drive(self.time_manager.rejoin(old.tag, self.executors))
        return self

    def relocate(self, entities, target):
        """Takes some entities of one host to another, as `cotick move` does. Returns any refusal."""
        placed = {node.path: node.host for node in self.partition.root.walk(into_placed=False) if node.placed}
        source = placed[entities[0]]
        move = Relocation(tuple(entities), source, target, [*placed.values()].count(source) == len(entities))
        outline = None if target in self.time_manager.hosts else Checkpointer(self.partition).save()
        refusal = self._drive(relocate(self.time_manager, move, Setup(self._settings, (), {}), outline))
        self.executors = {host: self.executors[host] for host in self.time_manager.hosts}
        return refusal

    def finish(self):
        self.advance()
        hosted = {}
        for node in self.partition.root.walk(into_placed=False):
            if node.placed:
                hosted.setdefault(node.host, []).append(node.path)
        self._drive(self.time_manager.finish(completed=True))
        final = self.time_manager.final
        return Outcome(
            self.lines,
            [(state.rank, state.fields) for state in final if state.in_digest],
            self.time_manager.counts,
            {state.summary_path: json.loads(state.fields) for state in final if state.summary_path},
            hosted,
            Counter(host for host, _ in self.grants),
            Counter(grant.phase for _, grant in self.grants),
            sum(bool(grant.horizon) and not grant.alone for _, grant in self.grants),
        )

    def _new_partition(self):
        return Partition(self._make(), self._settings, None, sampled_nodes(self._settings))

    def _keep(self, records):
        self.lines += [record.line for record in records if record.kind not in UNRECORDED]

    def _dealt(self, hosts):
        entities = self.partition.entities()
        names = [f"host{i}" for i in (range(len(entities)) if hosts == EACH else hosts or ())]
        return {path: names[i % len(names)] for i, path in enumerate(entities) if names}

    def patience(self):
        return range(self._dice.choice((0, 1, 3, 1000, 1000)))

    def _answer(self, host, sent):
        grant = decode(Grant, pack(sent))
        if grant.setup:
            self.executors[host] = Executor(self._new_partition())
            if grant.checkpoint:
                Checkpointer(self.executors[host].partition).restore(grant.checkpoint, host)
            else:
                self.executors[host].partition.distribute(host, grant.setup.placement)
        self.grants.append((host, grant))
        return decode(Report, pack(self.executors[host].answer(grant, self.patience())))

    def _drive(self, exchange):
        reports = None
        try:
            while True:
                asked = exchange.send(reports)
                # Backwards, since nothing may depend on which host answers first.
                reports = {host: self._answer(host, asked[host]) for host in reversed(asked)}
        except StopIteration as end:
            return end.value


def simulate(make, until=None, **options):
    return Run(make, until, **options).finish()


def everywhere(make, until=None, **options):
    """The outcome in one process, after checking that one host, two, and one for each entity agree."""
    oracle = simulate(make, until, **options)
    for hosts in ([0], [0, 1], EACH):
        assert_same(simulate(make, until, hosts=hosts, **options), oracle)
    return oracle


def assert_same(outcome, oracle):
    for found, expected in zip(outcome.lines + outcome.final, oracle.lines + oracle.final, strict=False):
        assert found == expected, f"the first difference:\n{found}\n{expected}"
    assert outcome == oracle, f"{outcome.counts} and {oracle.counts}"


def failure(make, until=None, **options):
    """The message that a run fails with, which is the same in one process and across hosts."""
    messages = set()
    for hosts in (None, EACH):
        with pytest.raises(RunError) as caught:
            simulate(make, until, hosts=hosts, **options)
        messages.add(str(caught.value))
    assert len(messages) == 1, messages
    return messages.pop()


def net(*wires, base=Network, **members):
    """A class of network: its members from functions that make them, its wires as "a.out b.into [delay]"."""

    class Wired(base):
        def build(self):
            for name, make in members.items():
                self.add(name, make())
            for source, target, *delay in map(str.split, wires):
                self.connect(self.port(source), self.port(target), *map(float, delay))

        def port(self, label):
            member, _, port = label.rpartition(".")
            return getattr(self.members[member] if member else self, port)

    return Wired


def switch(at, path, *mode):
    return at, OutsideEvent(path, None, Switch(mode))
