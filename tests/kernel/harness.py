"""The real TimeManager and Shards on any placement, with function calls where the broker would be.

Every partition has a model of its own and every frame goes through the codec, so nothing is shared.
"""

import json
from collections import Counter
from dataclasses import dataclass, field
from random import Random

import pytest
from pydantic import TypeAdapter

from cotick import Network, RunError, Switch
from cotick.kernel.executor import Executor
from cotick.kernel.outside import OutsideEvent
from cotick.kernel.partition import Partition
from cotick.kernel.time_manager import TimeManager
from cotick_protocol.codec import pack, unpack
from cotick_protocol.frames import Counts, Grant, Report, Settings, Setup
from cotick_protocol.time import to_nanoseconds

GRANT, REPORT = TypeAdapter(Grant), TypeAdapter(Report)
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


def simulate(make, until=None, *, hosts=None, inputs=(), **settings):
    """Runs `make()`. `hosts` is None for one process, EACH, or a list of hosts to deal the entities to."""
    settings = Settings(**settings)
    partition, lines = Partition(make(), settings), []
    time_manager = TimeManager(
        partition,
        None if until is None else to_nanoseconds(until),
        lambda records: lines.extend(record.line for record in records),
    )
    entities = partition.entities()
    names = [f"host{i}" for i in (range(len(entities)) if hosts == EACH else hosts or ())]
    placement = {path: names[i % len(names)] for i, path in enumerate(entities) if names}
    executors, grants, phases, dice = {}, Counter(), Counter(), Random(settings.seed)

    windows = []

    def answer(host, sent):
        grant = GRANT.validate_python(unpack(pack(sent)))
        if grant.setup:
            executors[host] = Executor(Partition(make(), grant.setup.settings))
            executors[host].partition.distribute(host, grant.setup.placement)
        grants[host] += 1
        phases[grant.phase] += 1
        windows.append(bool(grant.horizon) and not grant.alone)
        patience = range(dice.choice((0, 1, 3, 1000, 1000)))
        return REPORT.validate_python(unpack(pack(executors[host].answer(grant, patience))))

    def drive(exchange):
        reports = None
        try:
            while True:
                asked = exchange.send(reports)
                # Backwards, since nothing may depend on which host answers first.
                reports = {host: answer(host, asked[host]) for host in reversed(asked)}
        except StopIteration:
            return

    for at, given in inputs:
        time_manager.submit(partition.check(given), to_nanoseconds(at))
    drive(time_manager.start(Setup(settings, (), placement) if placement else None))
    while move := time_manager.plan():
        drive(time_manager.make(move))
    hosted = {}
    for node in partition.root.walk(into_placed=False):
        if node.placed:
            hosted.setdefault(node.host, []).append(node.path)
    drive(time_manager.finish(completed=True))
    return Outcome(
        lines,
        [(state.rank, state.fields) for state in time_manager.final if state.in_digest],
        time_manager.counts,
        {state.summary_path: json.loads(state.fields) for state in time_manager.final if state.summary_path},
        hosted,
        grants,
        phases,
        sum(windows),
    )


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
