"""A host goes as far as nothing can reach it, and a sample rides on the step's report."""

from dataclasses import dataclass
from itertools import repeat

import pytest

from cotick import Coupled, Entity, Network, Resolution, network, resolution
from cotick_protocol.codec import pack
from cotick_protocol.frames import Phase
from tests.kernel.harness import EACH, Run, assert_same, everywhere, failure, net, simulate, switch
from tests.kernel.parts import Clock, Ports, Probe, heard


class Patient(Run):
    """Its hosts go as far as they are allowed."""

    def patience(self):
        return repeat(None)


def on_hosts(make, until, **options):
    outcome = Patient(make, until, hosts=EACH, **options).finish()
    assert_same(outcome, simulate(make, until, **options))
    return outcome


class Busy(Network):
    period = 0.01

    def build(self):
        self.add("clock", Clock(every=0.01))

    def measure(self):
        return {"time": self.now}


class Works(Entity[None]):
    busy = resolution(lambda self: Busy())


def test_the_instants_of_a_network_inside_an_entity_cost_no_round_trips():
    outcome = on_hosts(net(works=Works, slow=lambda: Clock(every=2)), 4)
    assert len(outcome.trace("property")) == 401
    assert outcome.grants["host0"] < 20


@dataclass(frozen=True)
class Count:
    ticks: int = 0


class Counting(Clock, Resolution[Count]):
    def publish(self, public):
        return Count(int(self.now / self.every))


class Counter(Ports, Entity[Count]):
    every: float = 1.0

    counting = resolution(lambda self: Counting(every=self.every))


class Sampling(Network):
    def measure(self):
        return {"ticks": sum(counter.public.ticks for counter in self.members_of(Counter))}


def settlings(make, **options):
    """How many each host is sent after the first instant, in which nobody takes a step."""
    run = Patient(make, 10, hosts=EACH, **options)
    assert_same(run.finish(), simulate(make, 10, **options))
    late = [host for host, grant in run.grants if grant.phase is Phase.SETTLE and grant.tag[0]]
    return [late.count(host) for host in sorted(run.executors)]


@pytest.mark.parametrize("record", [True, False])
def test_a_host_that_steps_at_a_sample_is_not_asked_again(record):
    model = net(base=Sampling, a=Counter, b=Counter)
    assert settlings(model, record=record) == [0, 0]
    assert on_hosts(model, 10).trace("property", "value") == list(range(0, 22, 2))


def test_a_host_that_takes_no_step_at_a_sample_is_asked_for_it():
    assert settlings(net(base=Sampling, a=Counter, b=lambda: Counter(every=2))) == [0, 5]


class Relay(Probe):
    def external(self, elapsed, inputs):
        self.hold(0)


def test_a_promised_end_does_not_hold_if_its_record_has_the_wrong_microstep():
    model = net("clock.out relay.into", base=Sampling, a=Counter, clock=Clock, relay=Relay)
    assert settlings(model) == [10, 0, 0]
    assert settlings(model, record=False) == [0, 0, 0]


class Inner(Busy):
    period = 1.0


class Mill(Entity[None]):
    inner = resolution(lambda self: Inner())


def test_an_end_that_runs_a_models_code_is_not_promised():
    assert settlings(net(base=Sampling, a=Counter, mill=Mill), record=False) == [0, 10]


def test_a_host_goes_on_from_a_settling_to_the_next_sample():
    outcome = on_hosts(net(base=Sampling, mill=Mill), 10)
    assert (outcome.phases[Phase.SETTLE], outcome.phases[Phase.STEP]) == (11, 0)


class Prodding(Sampling):
    def operate(self, inputs):
        yield self.members["probe"].into(int(self.now))


def test_a_host_waits_for_a_settling_in_which_a_network_operates():
    assert heard(on_hosts(net(base=Prodding, probe=Probe), 3)) == [(0, 0), (1, 1), (2, 2), (3, 3)]


class Shifts(Coupled):
    @network
    def day(self):
        return net(mill=Mill)()

    @network
    def night(self):
        return net(clock=Clock)()


def test_a_host_waits_for_a_settling_in_which_a_network_is_exchanged():
    outcome = on_hosts(net(shifts=Shifts), 5, inputs=[switch(2, "shifts", "night")])
    assert outcome.trace("property", "time") == [0, 1, 2]


class Echo(Relay):
    def output(self):
        yield self.out(self.now)


def test_a_host_takes_the_tag_at_which_it_has_output_for_another_host():
    model = net("clock.out echo.into", "echo.out relay.into", clock=Clock, echo=Echo, relay=Relay)
    run = Patient(model, 10, hosts=[0, 0, 1], record=False)
    assert_same(run.finish(), simulate(model, 10, record=False))
    assert [host for host, grant in run.grants if grant.phase is Phase.STEP] == ["host0", "host1"] * 10


class Bulky(Clock):
    def output(self):
        if self.now == 3:
            yield self.out("x" * 2**21)


def test_a_large_output_and_its_record_do_not_share_a_report():
    run = Patient(net("bulky.out probe.into", bulky=Bulky, probe=Probe), 4, hosts=EACH)
    answer, sizes = run._answer, []

    def measured(host, grant):
        sizes.append(len(pack(report := answer(host, grant))))
        return report

    run._answer = measured
    run.advance()
    assert [size >> 20 for size in sizes if size >> 20] == [2, 2]


class Hurrying(Sampling):
    def measure(self):
        self.period = 0.25
        return {"time": self.now}


class HurryingInOperate(Sampling):
    def operate(self, inputs):
        self.period = 0.25


def test_only_a_network_that_operates_may_change_its_period():
    assert "`measure` cannot change `period`" in failure(net(base=Hurrying, mill=Mill), 2)
    outcome = everywhere(net(base=HurryingInOperate, a=Counter), 1)
    assert outcome.trace("property", "time") == [0, 0.25, 0.5, 0.75, 1]
