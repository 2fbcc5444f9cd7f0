"""A SimPy model and a Mesa model as their own users write them, and each as cotick's."""

import os
import signal
from dataclasses import dataclass
from pathlib import Path
from random import Random

import simpy

from cotick import Atomic, Entity, Input, Network, Output, Resolution, Signal, resolution
from cotick.library.simulators import MesaModel, SimPyModel


def car_wash(env, random, on_washed):
    bays = simpy.Resource(env, 2)

    def car(number):
        with bays.request() as turn:
            yield turn
            yield env.timeout(random.uniform(1, 5))
        on_washed(number)

    for number in range(30):
        env.process(car(number))
        yield env.timeout(random.expovariate(0.7))


class Wash(SimPyModel):
    washed = Output[int]()
    time_unit_s = 60

    def setup(self, env):
        env.process(car_wash(env, Random(4), lambda number: self.emit(self.washed(number))))


@dataclass(frozen=True)
class Done:
    jobs: int = 0


class Machine(SimPyModel, Resolution[Done]):
    orders = Input[int]()
    pace = Signal[float](1.0)
    finished = Output[int]()

    jobs: int = 0

    def adopt(self, public):
        self.jobs = public.jobs

    def publish(self, public):
        return Done(self.jobs)

    def setup(self, env):
        env.process(self.work(env))

    def work(self, env):
        while True:
            order = yield self.queue(self.orders).get()
            yield env.timeout(self.pace.value)
            self.jobs += 1
            self.emit(self.finished(order))


class Shop(Entity[Done]):
    orders = Input[int]()
    pace = Signal[float](1.0)
    finished = Output[int]()

    @resolution
    def day(self):
        return Machine()

    @resolution
    def night(self):
        return Machine()


def wealth(seed):
    from mesa.examples.basic.boltzmann_wealth_model.model import BoltzmannWealth

    return BoltzmannWealth(n=30, seed=seed)


class Economy(MesaModel):
    gini = Output[float]()

    def make(self, seed):
        self.seed = seed
        return wealth(seed)

    def output(self):
        yield self.gini(self.model.compute_gini())


class Saboteur(Atomic):
    """Kills its host, once, if there is a file called fuse."""

    def start(self):
        self.hold(1000)

    def internal(self):
        if (fuse := Path("fuse")).exists():
            fuse.unlink()
            os.kill(os.getpid(), signal.SIGKILL)


class Washing(Network):
    def build(self):
        self.add("wash", Wash())
        self.add("saboteur", Saboteur())


class Both(Washing):
    def build(self):
        super().build()
        self.add("economy", Economy(period=100))
