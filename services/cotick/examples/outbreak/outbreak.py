"""People who wander a grid, in a ring of regions. A region keeps only counts while nobody in it is ill."""

from dataclasses import dataclass
from typing import Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cotick import Entity, Input, Inputs, Network, Output, Resolution, Stepped, invariant, resolution

Integers: TypeAlias = NDArray[np.int32]

HOUR_S: Final = 3600.0
WELL, ILL, IMMUNE = range(3)


@dataclass(frozen=True)
class World:
    """Each hour, everyone moves to one of the nine nearest cells. North and south are joined."""

    width: int = 50  # of a region, in cells
    height: int = 250
    risk: float = 0.06  # that an ill person infects another in the same cell, in an hour
    recovery: float = 0.01  # the chance in an hour
    road_every: int = 5  # rows; elsewhere a border is closed
    travel_hours: int = 12  # from one region to the next


@dataclass(frozen=True)
class Census:
    people: int = 0
    ill: int = 0
    immune: int = 0

    @property
    def by_health(self) -> list[int]:
        return [self.people - self.ill - self.immune, self.ill, self.immune]


@dataclass(frozen=True)
class Travellers:
    y: Integers
    health: Integers


class Borders:
    from_west = Input[Travellers]()
    from_east = Input[Travellers]()
    to_west = Output[Travellers]()
    to_east = Output[Travellers]()


class Counts(Borders, Stepped, Resolution[Census]):
    """Only the numbers of well, ill and immune people, who are assumed to be evenly mixed."""

    period = HOUR_S
    world: Final[World]
    counts: NDArray[np.int64] = np.zeros(3, np.int64)  # by health

    def adopt(self, public: Census) -> None:
        self.counts = np.array(public.by_health)

    def publish(self, public: Census) -> Census:
        return Census(int(self.counts.sum()), int(self.counts[ILL]), int(self.counts[IMMUNE]))

    def internal(self) -> None:
        world, rng = self.world, self.rng
        share = 1 / 3 / world.width / world.road_every  # a third of those beside a road step onto it
        west, east, self.counts = rng.multinomial(self.counts, [share, share, 1 - 2 * share]).T
        for port, counts in (self.to_west, west), (self.to_east, east):
            y = rng.choice(np.arange(0, world.height, world.road_every, dtype=np.int32), counts.sum())
            self.emit(port(Travellers(y, np.arange(3, dtype=np.int32).repeat(counts))))
        escape = (1 - world.risk / (world.width * world.height)) ** self.counts[ILL]
        infected, recovered = rng.binomial(self.counts[:IMMUNE], [1 - escape, world.recovery])
        self.counts = self.counts + np.array([-infected, infected - recovered, recovered])

    def external(self, elapsed: float, inputs: Inputs) -> None:
        for travellers in inputs[self.from_west] + inputs[self.from_east]:
            self.counts += np.bincount(travellers.health, minlength=3)


class People(Borders, Stepped, Resolution[Census]):
    """Each person is an index into three arrays."""

    period = HOUR_S
    world: Final[World]
    x: Integers = np.zeros(0, np.int32)
    y: Integers = np.zeros(0, np.int32)
    health: Integers = np.zeros(0, np.int32)

    def adopt(self, public: Census) -> None:
        self.health = np.arange(3, dtype=np.int32).repeat(public.by_health)
        self.x = self.rng.integers(self.world.width, size=public.people, dtype=np.int32)
        self.y = self.rng.integers(self.world.height, size=public.people, dtype=np.int32)

    def publish(self, public: Census) -> Census:
        ill, immune = (int(np.count_nonzero(self.health == health)) for health in (ILL, IMMUNE))
        return Census(len(self.health), ill, immune)

    def internal(self) -> None:
        self.move()
        self.infect()

    def move(self) -> None:
        world = self.world
        east, north = self.rng.integers(-1, 2, (2, len(self.x)), dtype=np.int32)
        x, y = self.x + east, (self.y + north) % world.height
        leaving = np.flatnonzero((x < 0) | (x >= world.width))
        leaving = leaving[y[leaving] % world.road_every == 0]
        for port, who in (self.to_west, leaving[x[leaving] < 0]), (self.to_east, leaving[x[leaving] > 0]):
            self.emit(port(Travellers(y[who], self.health[who])))
        x = x.clip(0, world.width - 1)
        self.x, self.y, self.health = (np.delete(values, leaving) for values in (x, y, self.health))

    def infect(self) -> None:
        world, ill = self.world, np.flatnonzero(self.health == ILL)
        cells = self.x * world.height + self.y
        ill_nearby = np.bincount(cells[ill], minlength=world.width * world.height)[cells]
        exposed = np.flatnonzero((ill_nearby > 0) & (self.health == WELL))
        self.health[exposed[self.rng.random(len(exposed)) > (1 - world.risk) ** ill_nearby[exposed]]] = ILL
        self.health[ill[self.rng.random(len(ill)) < world.recovery]] = IMMUNE

    def external(self, elapsed: float, inputs: Inputs) -> None:
        for port, x in (self.from_west, 0), (self.from_east, self.world.width - 1):
            for travellers in inputs[port]:
                self.x = np.append(self.x, np.full_like(travellers.y, x))
                self.y, self.health = (
                    np.append(self.y, travellers.y),
                    np.append(self.health, travellers.health),
                )


class Region(Borders, Entity[Census]):
    listens = False
    # `counts` does not know where the ill are, so it is used only while nobody is ill. Border crossings are
    # random. So the modes need agree only on the number of people.
    stray_limits = dict.fromkeys(("ill", "immune", "to_west", "to_east"), 1.0)

    world: Final[World] = World()
    aggregates: Final[bool] = True

    @resolution
    def counts(self) -> Counts:
        return Counts(world=self.world)

    @resolution
    def people(self) -> People:
        return People(world=self.world)

    def select(self, inputs: Inputs) -> str:
        arriving = inputs[self.from_west] + inputs[self.from_east]
        is_near = self.public.ill or any((travellers.health == ILL).any() for travellers in arriving)
        return "people" if is_near or not self.aggregates else "counts"

    @invariant
    def no_count_is_negative(self) -> bool:
        return min(self.public.by_health) >= 0


class Country(Network):
    period = 24 * HOUR_S

    world: World = World()
    regions: int = 8
    people: int = 100_000
    first_cases: int = 5  # in the first region
    aggregates: bool = True

    def build(self) -> None:
        # Nothing reaches a neighbour sooner, so each host can run that far ahead by itself.
        self.min_transit_time = travel_s = self.world.travel_hours * HOUR_S
        ring = []
        for number in range(self.regions):
            census = Census(len(range(number, self.people, self.regions)), 0 if number else self.first_cases)
            mode = ("people",) if census.ill or not self.aggregates else ("counts",)
            region = Region(world=self.world, aggregates=self.aggregates, public=census, mode=mode)
            ring.append(self.add(f"region{number}", region))
        for west, east in zip(ring, ring[1:] + ring[:1], strict=True):
            self.connect(west.to_east, east.from_west, travel_s)
            self.connect(east.to_west, west.from_east, travel_s)

    def measure(self) -> dict[str, int]:
        """Travellers between two regions are not counted."""
        regions = self.members_of(Region)
        return {
            "ill": sum(region.public.ill for region in regions),
            "immune": sum(region.public.immune for region in regions),
            "in_detail": sum(region.mode == ("people",) for region in regions),
        }
