"""Code that is written to run, or output that is made to leave, does so or fails the run."""

import pytest

from cotick import Agent, Atomic, Entity, Input, Network, Output, resolution
from tests.audit.test_auditor import Ticking
from tests.kernel.harness import everywhere, failure, net


class Misspelt(Ticking):
    def ouput(self):
        yield self.out(1.0)


class Plain(Entity[None]):
    into = Input[float]()

    @resolution(ignores="into")
    def only(self):
        return Atomic()


class EntityWithATransition(Plain):
    def external(self, elapsed, inputs):
        pass


class AtomicWithACycle(Atomic):
    def perceive(self, inputs):
        pass


class Asynchronous(Ticking):
    async def internal(self):
        pass


class OnlySaves(Atomic):
    def saved_state(self):
        return 1


class OnlyRestores(Atomic):
    def restore_state(self, state):
        pass


class DropsAHelpersEvent(Ticking):
    def reading(self):
        return self.out(1.0)

    def output(self):
        self.reading()


class ThroughAnAlias(Ticking):
    def output(self):
        port = self.out
        port(1.0)


class Collects(Ticking):
    def output(self):
        events = []
        events.append(self.out(1.0))


class YieldsAsItPerceives(Agent):
    out = Output[float]()

    def perceive(self, inputs):
        yield self.out(1.0)


class Gauge(Atomic):
    levle = Output[float]()


class MisspeltOutput(Entity[None]):
    level = Output[float]()

    @resolution
    def only(self):
        return Gauge()


class Holder(Network):
    def build(self):
        self.add("part", Plain())


class DropsASwitch(Holder):
    def operate(self, inputs):
        self.switch("part", "only")


class DropsAMembersInput(Holder):
    def operate(self, inputs):
        for member in self.members.values():
            member.into(1.0)


@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        (Misspelt, "; did you mean 'output'?"),
        (EntityWithATransition, "it is a hook of Atomic, and not of Entity"),
        (AtomicWithACycle, "it is a hook of Agent, and not of Atomic"),
        (Asynchronous, "Asynchronous.internal is `async`"),
        (OnlySaves, "define both"),
        (OnlyRestores, "define both"),
        (DropsAHelpersEvent, "`self.reading()` (test_never_run.py:"),
        (ThroughAnAlias, "`port(1.0)`"),
        (MisspeltOutput, "Gauge.levle matches no port of MisspeltOutput"),
        (Collects, "is never yielded"),
        (YieldsAsItPerceives, "is never yielded"),
        (DropsASwitch, "`self.switch('part', 'only')`"),
        (DropsAMembersInput, "`member.into(1.0)`"),
    ],
)
def test_it_fails_the_run(kind, reason):
    assert reason in failure(net(a=kind), 3)


class WithHelpers(Ticking):
    def measure(self):
        return 2.0

    def next_value(self):
        return self.measure()

    def fill(self, events):
        events.append(self.out(1.0))

    def output(self):
        events = []
        self.fill(events)
        events.append(self.out(2.0))
        yield from events


def test_a_helper_may_have_a_hooks_name_and_collect_events():
    assert everywhere(net(a=WithHelpers), 3).state["a"]["value"] == 2
