"""Shared state is found in functions and networks too, and where no sampled call changes it."""

import itertools
import random
import subprocess
import sys
from random import uniform

import numpy as np
import pytest

from cotick import Network, RunError
from tests.audit.test_auditor import Ticking
from tests.kernel.harness import EACH, everywhere, net, simulate


def counter():
    count = 0

    def take():
        nonlocal count
        count += 1
        return count

    return take


class Dispenser:
    def __init__(self):
        self.count = 0

    def __call__(self):
        self.count += 1
        return self.count


def stamp():
    stamp.last += 1
    return stamp.last


stamp.last = 0
take_ticket, dispense, next_serial = counter(), Dispenser(), itertools.count().__next__
BOARD = {"price": 0.0}
LATE = []


class InAClosure(Ticking):
    def next_value(self):
        return take_ticket()


class InADefault(Ticking):
    def next_value(self, seen=[]):  # noqa: B006
        seen.append(self.now)
        return len(seen)


class InABoundMethod(Ticking):
    def next_value(self):
        return next_serial()


class InACallable(Ticking):
    def next_value(self):
        return dispense()


class OnAFunction(Ticking):
    def next_value(self):
        return stamp()


class Once(Ticking):
    def next_value(self):
        if self.now == 400:
            LATE.append(1)
        return len(LATE)


class DrawsOnce(Ticking):
    def next_value(self):
        return uniform(0, 1) if self.now == 400 else 0.0


class DrawsOnceFromNumpy(Ticking):
    def next_value(self):
        return np.random.normal() if self.now == 400 else 0.0


class Measuring(Network):
    def measure(self):
        return {"noise": random.random()}


class Talker(Ticking):
    def output(self):
        yield self.send("talker", "hello")


class Carrying(Network):
    carried: int = 0

    def build(self):
        self.add("talker", Talker())

    def carry(self, message):
        self.carried += 1
        yield message


@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        (InAClosure, r"changes counter\.<locals>\.take\.count"),
        (InADefault, r"changes InADefault\.next_value\.seen"),
        (InABoundMethod, r"changes test_hiding_places\.next_serial"),
        (InACallable, r"changes test_hiding_places\.dispense"),
        (OnAFunction, r"changes stamp\.last"),
        (Once, r"has changed test_hiding_places\.LATE, which Once reads"),
        (DrawsOnce, "has used the global stream of `random`"),
        (DrawsOnceFromNumpy, "has used the global stream of `numpy.random`"),
        (Measuring, "Measuring.measure uses the global stream"),
        (Carrying, "Carrying.carry changes self.carried"),
    ],
)
@pytest.mark.parametrize("hosts", [None, EACH])
def test_it_fails_the_run(kind, reason, hosts):
    np.random.default_rng()  # numpy imports its streams when they are first used
    with pytest.raises(RunError, match=f"^a failed .*{reason}"):
        simulate(net(a=kind), 410, hosts=hosts)


class Posting(Ticking):
    def next_value(self):
        BOARD["price"] += 1


class Reading(Ticking):
    def next_value(self):
        return BOARD["price"]


def test_one_class_may_not_read_what_another_writes():
    with pytest.raises(RunError, match=r"^b failed .*BOARD, which Reading reads"):
        simulate(net(a=Posting, b=Reading), 5)


def memoised(function):
    known = {}

    def lookup(number):
        if number not in known:
            known[number] = function(number)
        return known[number]

    return lookup


square = memoised(lambda number: number**2)


class Careful(Ticking):
    def next_value(self, factors=(1, 2)):
        return square(self.now) * factors[1] + random.Random(1).random() * 0


def test_a_cache_in_a_closure_and_a_generator_of_ones_own_pass():
    assert everywhere(net(a=Careful, b=Careful), 30).state["a"]["value"] == 1800


class SeldomImpure(Ticking):
    waiting: list[float] = [1.0]

    def output(self):
        if self.now == 700 and self.path == "b":
            yield self.out(self.waiting.pop())


class ImpureThroughAHelper(Ticking):
    def output(self):
        yield self.out(self.reading())

    def reading(self):
        self.value += self.path == "b"
        return self.value


@pytest.mark.parametrize("kind", [SeldomImpure, ImpureThroughAHelper])
def test_an_impure_output_is_found_in_a_later_instance(kind):
    with pytest.raises(RunError, match=r"^b failed .*output changes self\."):
        simulate(net(a=kind, b=kind), 800)


OWN_GENERATOR = """
import numpy as np
from cotick import Atomic, run

class Drawing(Atomic):
    def start(self):
        self.hold(float(np.sqrt(self.rng.random())))

run(Drawing())
"""


def test_loading_numpys_generators_during_the_run_is_no_draw(tmp_path):
    (script := tmp_path / "drawing.py").write_text(OWN_GENERATOR)
    subprocess.run([sys.executable, script], check=True)
