"""`self.rng`: a model's own numpy generator."""

from cotick import Entity, Network, resolution
from tests.kernel.harness import EACH, Run, assert_same, everywhere, failure, net, simulate, switch
from tests.kernel.parts import Clock, Ports, Probe, mail, once, sends


class Drawer(Clock):
    """It says each draw."""

    also_random: bool = False

    def start(self):
        self.internal()

    def internal(self):
        super().internal()
        if self.also_random:
            self.random.random()
        self.says = self.rng.random()


class PythonDrawer(Drawer):
    def internal(self):
        super().internal()
        self.says = self.random.random()


def draws(outcome, source="a"):
    return [value for path, value in outcome.trace("event", "source", "value") if path == source]


def test_it_follows_the_seed_and_the_path():
    outcomes = [everywhere(net(a=Drawer, b=Drawer), 3, seed=seed) for seed in (1, 2)]
    assert len({value for outcome in outcomes for value in outcome.trace("event", "value")}) == 12
    assert draws(simulate(net(other=Drawer, a=Drawer), 3, seed=1)) == draws(outcomes[0])


def test_it_is_independent_of_random():
    alone = draws(simulate(net(a=Drawer), 3))
    assert draws(simulate(net(a=lambda: Drawer(also_random=True)), 3)) == alone
    pythons = draws(simulate(net(a=PythonDrawer), 3))
    assert len(pythons) == 3 and set(pythons).isdisjoint(alone)


def test_output_cannot_draw():
    assert "cannot draw" in failure(net(a=once(1, lambda self: self.out(self.rng.random()))))


class Drawn(Network):
    def build(self):
        for name in self.rng.permutation(["a", "b", "c"]).tolist():
            self.add(name, Clock(says=self.rng.random()))

    def measure(self):
        return {"draw": self.rng.random()}


def test_every_process_draws_the_same_in_build_and_the_run_does_not_repeat_that():
    outcome = everywhere(Drawn, 1)
    assert len({*outcome.trace("event", "value"), *outcome.trace("property", "value")}) == 5
    assert set(outcome.trace("event", "value")).isdisjoint(simulate(Drawn, 1, seed=1).trace("event", "value"))


class Jittery(Network):
    def carry(self, message):
        yield message._replace(transit_time=self.rng.random())


def test_in_carry_it_depends_on_the_message_alone():
    def arrivals(**others):
        outcome = everywhere(net(base=Jittery, **others, a=sends(1, "probe", "probe"), probe=Probe))
        return [time for time, sender, *_ in mail(outcome) if sender == "a"]

    assert len(set(arrivals())) == 2
    assert arrivals(earlier=sends(0.5, "probe")) == arrivals()


class Pair(Network):
    def build(self):
        self.add("a", Drawer())
        self.add("b", Drawer())


def test_it_goes_on_from_a_checkpoint():
    run = Run(Pair, 5)
    run.advance(before=2).move_to(EACH)
    run.time_manager.runs_ahead = False
    assert_same(run.advance(before=4).move_to(None).finish(), simulate(Pair, 5))


class Gambler(Ports, Entity[None]):
    coarse = resolution(lambda self: Drawer())
    fine = resolution(lambda self: Drawer())


def test_a_resolution_that_is_built_again_repeats_no_draw():
    inputs = [switch(1.5 * (turn + 1), "a", mode) for turn, mode in enumerate(("fine", "coarse") * 2)]
    outcome = everywhere(net(a=Gambler), 7, inputs=inputs)
    values = [value for value in draws(outcome) if isinstance(value, float)]
    assert len(set(values)) == len(values) == 5


class OwnGenerator(Clock):
    draw: float = 0.0

    def start(self):
        self.rng = self.random
        self.draw = self.rng.betavariate(1, 1)


def test_a_model_may_assign_its_own_rng():
    assert 0 < everywhere(net(a=OwnGenerator)).state["a"]["draw"] < 1
