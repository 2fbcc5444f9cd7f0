"""Processes that build a network differently fail the run, and name the difference."""

from dataclasses import dataclass
from itertools import count

import pytest

from cotick import Coupled, Network, RunError, network
from tests.kernel.harness import simulate, switch
from tests.kernel.parts import Clock, Probe

builds = count()  # each test begins it anew


@dataclass(frozen=True)
class Open:
    valves: object


@dataclass(frozen=True)
class Close:
    valves: object


USUAL = [Open([7])]
ODD = {"field": [Open([8])], "record": [Close([7])], "collection": [Open({7})]}


class Fickle(Network):
    """It reads what no process shares: how often it has been built. The first build is the odd one."""

    differs: str = ""

    def build(self):
        odd = self.differs if next(builds) == 0 else None
        for name in {"name": "axc", "order": "acb", "number": "abcd"}.get(odd, "abc"):
            self.add(
                name, Probe() if odd == "class" else Clock(says=ODD.get(odd, USUAL) if name == "c" else 0)
            )
        source, target = self.members["a"].out, self.members["a" if odd == "target" else "c"].into
        self.connect(source, target, delay=2 if odd == "delay" else 1)
        self.min_transit_time = 1.0 if odd == "promise" else 0.0


class Holding(Network):
    differs: str = ""

    def build(self):
        self.add("inner", Fickle(differs=self.differs))


class Adding(Network):
    kinds = (Fickle,)

    differs: str = ""

    def build(self):
        self.add("probe", Probe())

    def operate(self, inputs):
        if self.now == 1:
            self.add("inner", Fickle(differs=self.differs))


class Choice(Coupled):
    differs: str = ""

    @network
    def steady(self):
        return Network()

    @network
    def fickle(self):
        return Fickle(differs=self.differs)


class Selecting(Network):
    differs: str = ""

    def build(self):
        self.add("probe", Probe())
        self.add("inner", Choice(differs=self.differs))


PLACES = {
    Fickle: "the top network",
    Holding: "network inner",
    Adding: "network inner",
    Selecting: "network inner",
}
DIFFERENCES = {
    **dict.fromkeys(("name", "order", "number", "class"), "its members, or their order, differ"),
    **dict.fromkeys(("target", "delay"), "its connections differ"),
    **dict.fromkeys(ODD, "the fields of its member 'c' differ"),
}


@pytest.fixture(autouse=True)
def first_build(monkeypatch):
    monkeypatch.setitem(globals(), "builds", count())


def run(kind, differs, hosts):
    inputs = [switch(1, "inner", "fickle")] if kind is Selecting else []
    return simulate(lambda: kind(differs=differs), 3, hosts=hosts, inputs=inputs)


@pytest.mark.parametrize("differs", DIFFERENCES)
@pytest.mark.parametrize("kind", PLACES)
def test_a_difference_is_named_at_the_start_and_in_a_network_that_is_added_or_selected(kind, differs):
    with pytest.raises(
        RunError, match=rf"host host\d has not built {PLACES[kind]} .*: {DIFFERENCES[differs]};"
    ):
        run(kind, differs, [0, 1])


def test_a_least_transit_time_that_differs():
    with pytest.raises(RunError, match="its connections differ"):
        run(Fickle, "promise", [0, 1])


@pytest.mark.parametrize("kind", PLACES)
def test_the_same_networks_run_if_nothing_differs(kind):
    outcome = run(kind, "nothing", [0, 1])
    assert outcome.trace("event") and outcome == run(kind, "nothing", None)
