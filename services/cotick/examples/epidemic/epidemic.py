"""An epidemic in a town: person by person while few are ill, and by equations at its height."""

import math
from dataclasses import dataclass, replace
from typing import Final

from cotick import (
    Agent,
    Atomic,
    Entity,
    Input,
    Inputs,
    Network,
    Output,
    Outputs,
    Resolution,
    Rule,
    Tolerance,
    invariant,
    resolution,
)
from cotick.library.dynamo import Dynamo

DAY_S: Final = 86_400
HEALTHS: Final = ("well", "ill", "immune")


@dataclass(frozen=True)
class Census:
    well: float = 995.0
    ill: float = 5.0
    immune: float = 0.0
    contacts: float = 8.0  # of a person in a day

    @property
    def total(self) -> float:
        return self.well + self.ill + self.immune


@dataclass(frozen=True)
class Disease:
    risk: float = 0.06  # that a contact infects
    spell_days: float = 5.0  # on average


@dataclass(frozen=True)
class FallIll(Rule):
    def __call__(self, view: tuple[str, bool]) -> str | None:
        return "fall ill" if view == ("well", True) else None


@dataclass(frozen=True)
class GoAbout(Rule):
    def __call__(self, view: tuple[str, bool]) -> str | None:
        return "go about" if view == ("ill", False) else None


class Person(Agent):
    """Exposes others and recovers at random times, whose averages are the listing's rates."""

    rules = (FallIll(), GoAbout())

    townspeople: Final[int] = 1
    exposures_a_day: Final[float] = 0.0
    recoveries_a_day: Final[float] = 1.0
    health: str = "well"

    def start(self) -> None:
        self._wait()

    def perceive(self, inputs: Inputs) -> tuple[str, bool]:
        """(health, whether exposed); a cycle without input comes from the deadline."""
        return self.health, bool(inputs.messages)

    def act(self, action: str, view: tuple[str, bool]) -> Outputs:
        if action == "fall ill":
            self.health = "ill"
        elif self.random.uniform(0, self.exposures_a_day + self.recoveries_a_day) < self.exposures_a_day:
            yield self.send(str(self.random.randrange(self.townspeople)), "exposure")
        else:
            self.health = "immune"
        self._wait()

    def _wait(self) -> None:
        if self.health == "ill":
            self.hold(self.random.expovariate(self.exposures_a_day + self.recoveries_a_day) * DAY_S)


class People(Network, Resolution[Census]):
    period = None
    kinds = (Person,)

    disease: Final[Disease] = Disease()

    def adopt(self, public: Census) -> None:
        """Rounds the running total, so that the rounded groups add up to the town's population."""
        counted = 0.0
        for health in HEALTHS:
            counted += getattr(public, health)
            for number in range(len(self.members), round(counted)):
                person = Person(
                    townspeople=round(public.total),
                    exposures_a_day=public.contacts * self.disease.risk,
                    recoveries_a_day=1 / self.disease.spell_days,
                    health=health,
                )
                self.add(str(number), person)

    def publish(self, public: Census) -> Census:
        healths = [person.health for person in self.members.values()]
        return replace(public, **{health: float(healths.count(health)) for health in HEALTHS})


class Town(Entity[Census]):
    contacts = Input[float]()
    ill = Output[float]()  # reported only by the equations; the council ignores a few cases

    # People are whole numbers, so a switch may round each group by less than one.
    tolerances = dict.fromkeys(HEALTHS, Tolerance(absolute=1))
    # Only the equations report the ill, and only they heed the council's `contacts`.
    stray_limits = {"contacts": 0.5, "ill": 1.0}

    disease: Final[Disease] = Disease()
    many: Final[float] = 40.0  # from this many ill, chance averages out
    few: Final[float] = 15.0  # below this many, chance matters again
    townspeople: float = 0.0

    def start(self) -> None:
        self.townspeople = self.public.total

    @invariant
    def nobody_comes_or_goes(self) -> bool:
        return math.isclose(self.public.total, self.townspeople)

    @resolution
    def equations(self) -> Dynamo:
        """Stocks and flows, from a DYNAMO listing."""
        return Dynamo(
            file="epidemic.dyn",
            time_unit_s=DAY_S,
            constants={"RISK": self.disease.risk, "SPELL": self.disease.spell_days},
            inputs={"contacts": "MEET"},
            outputs={"ill": "ILL"},
            mapping={"well": "WELL", "ill": "ILL", "immune": "IMMUNE", "contacts": "MEET"},
        )

    @resolution(ignores="contacts")
    def people(self) -> People:
        """Person by person, with chance."""
        return People(disease=self.disease)

    def select(self, inputs: Inputs) -> str | None:
        if self.public.ill >= self.many:
            return "equations"
        return "people" if self.public.ill < self.few else None


class Council(Atomic):
    """Restricts contacts while many are ill."""

    ill = Input[float]()
    contacts = Output[float]()

    close_at: Final[float] = 120.0
    open_at: Final[float] = 40.0
    usual: Final[float] = 8.0
    restricted: Final[float] = 4.0
    is_closed: bool = False

    def external(self, elapsed: float, inputs: Inputs) -> None:
        for ill in inputs[self.ill]:
            if ill <= self.open_at if self.is_closed else ill >= self.close_at:
                self.is_closed = not self.is_closed
                self.hold(0)

    def output(self) -> Outputs:
        yield self.contacts(self.restricted if self.is_closed else self.usual)
