"""The example `outbreak` in Mesa, with every region in detail. Only the ill look at their cell."""

from collections import defaultdict

import mesa
from mesa.discrete_space import CellAgent, OrthogonalMooreGrid

WELL, ILL, IMMUNE = range(3)


class Person(CellAgent):
    def __init__(self, model, cell, health):
        super().__init__(model)
        self.cell, self.health = cell, health

    def move(self):
        if (here := self.cell) is None:
            return
        there, border = self.random.choice(self.model.ways[here])
        if border:
            self.cell = None
            self.model.arriving[self.model.steps + self.model.world.travel_hours].append((self, there))
        else:
            self.cell = there

    def infect(self):
        world, random = self.model.world, self.random.random
        for other in self.cell.agents:
            if other.health == WELL and random() < world.risk:
                other.health = ILL
        if random() < world.recovery:
            self.health = IMMUNE


class Country(mesa.Model):
    def __init__(self, world, regions, people, first_cases, seed):
        super().__init__(seed=seed)
        self.world, self.arriving = world, defaultdict(list)
        self.grid = OrthogonalMooreGrid((regions * world.width, world.height), torus=True, random=self.random)
        self.ways = {
            cell: [self.way(cell, there) for there in (cell, *cell.connections.values())]
            for cell in self.grid.all_cells
        }
        for number in range(people):
            x = number % regions * world.width + self.random.randrange(world.width)
            health = ILL if number % regions == 0 and number // regions < first_cases else WELL
            Person(self, self.grid[x, self.random.randrange(world.height)], health)

    def way(self, here, there):
        """Where a move ends, and whether it takes a road over a border."""
        (x, _), (to_x, to_y) = here.coordinate, there.coordinate
        border = x // self.world.width != to_x // self.world.width
        return (self.grid[x, to_y], False) if border and to_y % self.world.road_every else (there, border)

    def step(self):
        self.agents.do("move")
        self.agents.select(lambda person: person.health == ILL and person.cell is not None).do("infect")
        for person, cell in self.arriving.pop(self.steps, ()):
            person.cell = cell
