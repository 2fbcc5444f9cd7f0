"""Models for driving: they draw at random, step, take any value, and hand their fields on to their parts."""

from dataclasses import dataclass
from typing import Any, Final

from cotick import (
    Atomic,
    Entity,
    Input,
    Network,
    Output,
    Resolution,
    Stepped,
    message_type,
    resolution,
)


@dataclass(frozen=True)
class Open:
    valve: int


@dataclass(frozen=True)
class Close:
    valve: int


@message_type("order")
@dataclass(frozen=True)
class Order:
    amount: int


class Dice(Atomic):
    thrown = Output[int]()

    every: float = 1.0
    last: int = 0
    noise: float = 0.0

    def start(self):
        self.hold(self.every)

    def output(self):
        yield self.thrown(self.last)

    def internal(self):
        self.last, self.noise = self.random.randrange(10**6), float(self.rng.random())
        self.hold(self.every)


class Desk(Atomic):
    anything = Input[Any]()
    command = Input[Open | Close]()
    bomb = Input[bool]()

    seen: list[str] = []

    def external(self, elapsed, inputs):
        if inputs[self.bomb]:
            raise ValueError("boom")
        given = [*inputs[self.anything], *inputs[self.command], *(one.content for one in inputs.messages)]
        self.seen += [f"{self.now} {one!r}" for one in given]


class Cart(Stepped):
    period: float | None = 4.0
    speed: float = 1.0
    position: float = 0.0

    def step(self, dt):
        self.position += self.speed * dt


@dataclass(frozen=True)
class Stock:
    made: float = 0.0


@dataclass(frozen=True)
class Recipe:
    batch: float = 1.0
    every: float = 1.0


class Maker(Atomic, Resolution[Stock]):
    recipe: Recipe
    made: float = 0.0

    def start(self):
        self.hold(self.recipe.every)

    def internal(self):
        self.made += self.recipe.batch
        self.hold(self.recipe.every)

    def publish(self, public):
        return Stock(self.made)

    def adopt(self, public):
        self.made = public.made


class Works(Entity[Stock]):
    recipe: Final[Recipe] = Recipe()

    @resolution
    def whole(self):
        return Maker(recipe=self.recipe)


class Plant(Network):
    batch: float = 1.0
    carts: int = 1

    def build(self):
        self.works = self.add("works", Works(recipe=Recipe(self.batch)))
        self.add("dice", Dice())
        self.add("desk", Desk())
        for number in range(self.carts):
            self.add(f"cart{number}", Cart())

    def measure(self):
        return {"made": self.works.public.made, "batch": self.works.recipe.batch}
