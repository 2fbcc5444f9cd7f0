"""The example `outbreak` with a model for each person, and one for the air that they share.

cotick run outbreak_objects.py:Country --in-process --until 1d --record none
"""

from collections import Counter
from typing import Final

from cotick import Atomic, Input, Network, Output

HOUR_S = 3600.0
WELL, ILL, IMMUNE = range(3)
RISK, RECOVERY, ROAD_EVERY, TRAVEL_HOURS = 0.06, 0.01, 5, 12


class Person(Atomic):
    """Its place is the one that it will be in at the next full hour."""

    well_at = Output[int]()
    ill_at = Output[int]()

    width: Final[int]
    regions: Final[int]
    height: Final[int]
    x: int
    y: int
    health: int

    def start(self):
        self.hold(HOUR_S)

    def output(self):
        if self.health == WELL:
            yield self.well_at(self.x * self.height + self.y)
        elif self.health == ILL:
            yield self.ill_at(self.x * self.height + self.y)

    def internal(self):
        random = self.random.random
        if self.health == ILL and random() < RECOVERY:
            self.health = IMMUNE
        way, width = int(9 * random()), self.width
        x, self.y = self.x + way % 3 - 1, (self.y + way // 3 - 1) % self.height
        if x // width == self.x // width:
            self.x = x
        elif self.y % ROAD_EVERY == 0:
            self.x = x % (width * self.regions)
            return self.hold((TRAVEL_HOURS + 2) * HOUR_S)
        self.hold(HOUR_S)

    def external(self, elapsed, inputs):
        self.health = ILL


class Air(Atomic):
    well_at = Input[int]()
    ill_at = Input[int]()

    infected: list[str] = []

    def external(self, elapsed, inputs):
        ill, random = Counter(inputs[self.ill_at]), self.random.random
        well = inputs.with_senders(self.well_at)
        self.infected = [name for name, cell in well if cell in ill and random() > (1 - RISK) ** ill[cell]]
        self.hold(0)

    def output(self):
        for name in self.infected:
            yield self.send(name, "infection")


class Country(Network):
    width: int = 50
    height: int = 25
    regions: int = 8
    people: int = 10_000
    first_cases: int = 5  # in the first region

    def build(self):
        air, shape = (
            self.add("air", Air()),
            {"width": self.width, "height": self.height, "regions": self.regions},
        )
        for number in range(self.people):
            x = number % self.regions * self.width + self.random.randrange(self.width)
            health = ILL if number % self.regions == 0 and number // self.regions < self.first_cases else WELL
            person = self.add(
                f"p{number}", Person(**shape, x=x, y=self.random.randrange(self.height), health=health)
            )
            self.connect(person.well_at, air.well_at)
            self.connect(person.ill_at, air.ill_at)
