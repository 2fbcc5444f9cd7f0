"""A Simulation in one process: commands, limits, observers, the log and snapshots."""

from itertools import count

import pytest

from cotick.kernel.outside import OutsideEvent
from cotick.kernel.partition import Partition
from cotick.simulation.commands import Admission, Continue, Input, Pause, Step, Stop
from cotick.simulation.limits import LastTag
from cotick.simulation.observers import Observer
from cotick.simulation.simulation import Outcome, Simulation, Snapshot, Wait, run_alone
from cotick.simulation.status import State
from cotick_protocol.codec import pack, unpack
from cotick_protocol.frames import Settings
from cotick_protocol.messages import Switch
from tests.monitor.page.farm import Farm

SECOND = 10**9


class Listener(Observer):
    def __init__(self, simulation, kinds=None, skips_replay=False):
        self.kinds, self.skips_replay = kinds, skips_replay
        self.records, self.ends = [], 0
        simulation.observers.add(self)

    def on_records(self, records):
        self.records += records

    def on_end(self):
        self.ends += 1


def built(clock=None, **fields):
    return Simulation(Partition(Farm(**fields), Settings(seed=3)), clock)


def started(clock=None, **fields):
    simulation = built(clock, **fields)
    run_alone(simulation.start())
    return simulation


def test_a_run_in_pieces_has_the_record_of_a_run_in_one():
    whole, pieces = started(switches=1, grows_at=3.0), started(switches=1, grows_at=3.0)
    heard = Listener(whole), Listener(pieces)
    whole.run_to(6 * SECOND)
    for tenths in range(0, 61, 3):
        assert pieces.run_to(tenths * SECOND // 10)
        assert pieces.time == tenths / 10
    assert heard[0].records == heard[1].records != []


def test_commands_take_it_through_its_states():
    simulation = built()
    simulation.submit(Pause())
    assert simulation.state is State.NEW
    run_alone(simulation.start())
    advance = simulation.advance(20 * SECOND)

    def after(*commands):
        for command in commands:
            simulation.submit(command)
        assert isinstance(next(advance), Wait)
        return simulation.state, simulation.time

    assert after() == (State.PAUSED, 0)
    assert after(Step(0)) == (State.PAUSED, 1)
    assert after(Step(3 * SECOND)) == (State.PAUSED, 4)
    assert after(Continue(), Pause()) == (State.PAUSED, 4)
    simulation.submit(Stop())
    simulation.submit(Continue())
    assert run_alone(advance) is Outcome.STOPPED
    run_alone(simulation.finish(Outcome.STOPPED))
    assert (simulation.state, simulation.time) == (State.INTERRUPTED, 4)


def test_an_input_is_logged_before_it_is_answered_and_a_refused_one_is_not_logged():
    simulation, told = started(), []
    simulation.run_to(2 * SECOND)
    simulation.log = told.append
    for path in ("tank0", "tnak0"):
        simulation.submit(Input(OutsideEvent(path, None, Switch(("fine",))), answer=told.append))
    simulation.run_to(2 * SECOND)
    admission, accepted, refusal = told
    assert (type(admission), admission.after[0], accepted) == (Admission, 2 * SECOND, None)
    assert "did you mean 'tank0'" in refusal
    assert simulation.census.mode_at("tank0") == ("fine",)


def test_an_observer_is_shown_only_what_it_asks_for():
    simulation = started(switches=1)
    everything, nothing = Listener(simulation), Listener(simulation, frozenset())
    switches, live = Listener(simulation, {"resolution"}), Listener(simulation, skips_replay=True)
    simulation.observers.set_replaying(True)
    simulation.run_to(4 * SECOND)
    replayed = len(everything.records)
    simulation.observers.set_replaying(False)
    simulation.run_to(9 * SECOND)
    simulation.close()
    assert switches.records == [record for record in everything.records if record.kind == "resolution"] != []
    assert live.records == everything.records[replayed:] != []
    assert (nothing.records, nothing.ends) == ([], 1)


def test_a_deadline_ends_an_advance_between_two_instants():
    simulation = started(count().__next__, switches=1)
    assert run_alone(simulation.advance(100 * SECOND, deadline=30)) is Outcome.DEADLINE
    assert 0 < simulation.now_ns < simulation.time_manager.plan().tag[0] < 100 * SECOND


def test_a_limit_can_end_it_at_a_tag():
    simulation = started()
    simulation.limits.append(LastTag((3 * SECOND, 0)))
    outcome = run_alone(simulation.advance(9 * SECOND))
    run_alone(simulation.finish(outcome))
    assert (outcome, simulation.tag, simulation.state) == (Outcome.LIMITED, (3 * SECOND, 0), State.COMPLETED)


@pytest.mark.parametrize("at_s", [2, 5])
def test_a_snapshot_goes_on_as_its_original_does(at_s):
    original, copy = started(switches=2, grows_at=3.0), built()
    original.run_to(at_s * SECOND)
    copy.restore(Snapshot(*unpack(pack(original.snapshot()))))
    heard = Listener(original), Listener(copy)
    for simulation in (original, copy):
        simulation.run_to(9 * SECOND)
    assert heard[0].records == heard[1].records != []
    assert original.census.save() == copy.census.save()
