"""The reference models against their closed forms, and what a step costs."""

import sys

import pytest

from cotick import Network
from cotick.kernel.partition import Partition
from cotick.kernel.time_manager import TimeManager
from cotick.simulation.simulation import run_alone
from cotick_protocol.frames import Settings
from cotick_protocol.time import SECOND
from tests.kernel.harness import everywhere, simulate
from tests.kernel.parts import Clock, Probe, sends
from tests.models.devstone import DEVStone
from tests.models.phold import Phold
from tests.models.ring import Ring
from tests.models.tank import Tank, Tap


def relay_counts(outcome):
    return [
        sum(state.get(name, 0) for state in outcome.state.values()) for name in ("internals", "externals")
    ]


@pytest.mark.parametrize("kind", ["LI", "HI", "HO"])
@pytest.mark.parametrize(("width", "depth"), [(1, 1), (2, 5), (6, 4)])
def test_devstone_gives_its_closed_form_counts(kind, width, depth):
    per_level = width - 1 if kind == "LI" else width * (width - 1) // 2
    outcome = everywhere(lambda: DEVStone(kind=kind, width=width, depth=depth), 0)
    assert relay_counts(outcome) == [per_level * (depth - 1) + 1] * 2


def test_nesting_may_be_deeper_than_pythons_stack():
    assert relay_counts(simulate(lambda: DEVStone(width=2, depth=1100), 0, record=False)) == [1100, 1100]


def test_the_ring_counts_the_seconds():
    assert {state["value"] for state in everywhere(lambda: Ring(groups=3, size=2), 10).state.values()} == {10}


def test_phold_loses_no_token():
    outcome = everywhere(lambda: Phold(size=10), 5)
    assert sum(len(state["tokens"]) for state in outcome.state.values()) == 10
    assert sum(state["hops"] for state in outcome.state.values()) == outcome.counts.delivered > 20


class Crowd(Network):
    """A few models that keep busy with events and messages, among many that do nothing for now."""

    idle: int

    def build(self):
        self.connect(self.add("tap", Tap()).poured, self.add("tank", Tank()).inflow)
        self.add("sender", sends(5, "probe", transit_time=1)())
        self.add("probe", Probe())
        for i in range(self.idle):
            self.add(f"idle{i}", (Probe(), Clock(every=1000 + i), Tank())[i % 3])


def lines_run_in_ten_seconds(model):
    time_manager = TimeManager(Partition(model, Settings()), 11 * SECOND, lambda records: None)
    run_alone(time_manager.start())
    while time_manager.tag < (SECOND, 0):
        run_alone(time_manager.make(time_manager.plan()))
    lines = 0

    def count(frame, event, argument):
        nonlocal lines
        lines += 1
        return count

    tracer = sys.gettrace()
    sys.settrace(count)
    try:
        while move := time_manager.plan():
            run_alone(time_manager.make(move))
    finally:
        sys.settrace(tracer)
    return lines


def test_the_cost_of_a_step_follows_the_active_models():
    lines_run_in_ten_seconds(Crowd(idle=3))  # fills the caches
    assert lines_run_in_ten_seconds(Crowd(idle=900)) == lines_run_in_ten_seconds(Crowd(idle=3)) > 1000
