"""Small squadrons fly to the tower in formation, and merge when they meet.

A large squadron scatters to search. When it has spread out it splits, and its halves fly back. Each drone
calls a buddy by radio once a second.

All lasting state is in `Craft`, and so in the public state. A switch keeps it, and `Sky` builds new squadrons
from it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from math import atan2, cos, dist, sin, tau

from cotick import Agent, Atomic, Entity, Inputs, Message, Network, Outputs, Resolution, resolution
from cotick.scene import Circle, Drawable, Label, Shape

TOWER = (0.0, 0.0)
SPEED = 15.0  # metres a second
LARGE = 6  # drones


@dataclass(frozen=True)
class Craft:
    name: str
    buddy: str
    at: tuple[float, float]
    calls_left: int
    heard: int = 0

    def flown(self, heading: float) -> "Craft":
        """The drone after one more second, in which it has made one call."""
        at = (self.at[0] + SPEED * cos(heading), self.at[1] + SPEED * sin(heading))
        return replace(self, at=at, calls_left=max(0, self.calls_left - 1))


@dataclass(frozen=True)
class Flight:
    crafts: tuple[Craft, ...]  # the leader first


def callee(message: Message) -> str:
    return message.receiver.rpartition("/")[2]


class Flyer(Atomic):
    """Flies some drones on one heading, and works their radios."""

    crafts: tuple[Craft, ...]
    heading: float = 0.0

    def start(self) -> None:
        self.hold(1 - self.now % 1)  # on whole seconds, whenever the switch came

    def output(self) -> Outputs:
        for craft in self.crafts:
            if craft.calls_left:
                yield self.send(f"/{craft.buddy}", "call", craft.at)

    def internal(self) -> None:
        self.crafts = tuple(craft.flown(self.heading) for craft in self.crafts)
        self.hold(1)

    def external(self, elapsed: float, inputs: Inputs) -> None:
        called = [callee(message) for message in inputs.messages]
        self.crafts = tuple(replace(c, heard=c.heard + called.count(c.name)) for c in self.crafts)


class Formation(Flyer, Resolution[Flight]):
    """The drones fly as one."""

    def internal(self) -> None:
        x, y = self.crafts[0].at
        self.heading = atan2(TOWER[1] - y, TOWER[0] - x)
        super().internal()

    def publish(self, public: Flight) -> Flight:
        return Flight(self.crafts)


class Search(Network, Resolution[Flight]):
    """Each drone flies by itself."""

    crafts: tuple[Craft, ...]

    def build(self) -> None:
        for craft in self.crafts:
            self.add(craft.name, Flyer(crafts=(craft,), heading=self.random.uniform(0, tau)))

    def publish(self, public: Flight) -> Flight:
        return Flight(tuple(drone.crafts[0] for drone in self.members_of(Flyer)))


class Squadron(Entity[Flight], Drawable):
    listens = False

    # A formation flies straight and a search wanders, so they may end on opposite sides of the origin.
    stray_limits = {"crafts": 2.0, "messages.call": 2.0}

    @resolution
    def formation(self) -> Formation:
        return Formation(crafts=self.public.crafts)

    @resolution
    def search(self) -> Search:
        return Search(crafts=self.public.crafts)

    def select(self, inputs: Inputs) -> str:
        return "search" if len(self.public.crafts) >= LARGE else "formation"

    def scene(self) -> Iterator[Shape]:
        x, y = self.public.crafts[0].at
        if self.mode == ("formation",):
            yield Circle((x, y), 22, "#3b7dd830", ".")
            yield Label((x, y + 40), self.path, name=".")
        for craft in self.public.crafts:
            yield Circle(craft.at, 6, "#ef9b36" if self.mode == ("search",) else "#3b7dd8", craft.name)


class Tower(Agent, Drawable):
    """Repeats the calls that were on their way to a squadron when it split."""

    def scenery(self) -> Iterator[Shape]:
        yield Circle(TOWER, 10, "#27303d", ".")

    def choose(self, view: Inputs) -> tuple[Message, ...]:
        return view.messages

    def act(self, action: tuple[Message, ...], view: Inputs) -> Outputs:
        for message in action:
            yield self.send(f"/{callee(message)}", "call", TOWER)


class Sky(Network):
    sizes: tuple[int, ...] = (3, 3)
    calls: int = 80  # that each drone makes, one a second
    range_m: float = 400.0
    loss: float = 0.1  # the share of the calls within range that is lost
    transit_s: float = 1.5
    merge_within_m: float = 50.0
    split_beyond_m: float = 300.0
    formed: int = 0  # squadrons so far

    kinds = (Squadron,)

    def build(self) -> None:
        self.add("tower", Tower())
        names = [f"drone{i}" for i in range(sum(self.sizes))]
        pairs = zip(names, reversed(names), strict=True)
        for size in self.sizes:
            x, y = self.random.uniform(-300, 300), self.random.uniform(-300, 300)
            self.form(Craft(*next(pairs), (x + 5 * i, y), self.calls) for i in range(size))

    def form(self, crafts: Iterable[Craft], mode: tuple[str, ...] = ()) -> Squadron:
        self.formed += 1
        return self.add(f"squadron{self.formed}", Squadron(public=Flight(tuple(crafts)), mode=mode))

    def fleet(self) -> list[tuple[Squadron, Craft]]:
        return [(squadron, c) for squadron in self.members_of(Squadron) for c in squadron.public.crafts]

    def carry(self, message: Message) -> Iterator[Message]:
        """A call names a drone and says where it comes from. The radio finds the drone's squadron."""
        squadron, craft = next(found for found in self.fleet() if found[1].name == callee(message))
        if dist(message.content, craft.at) <= self.range_m and self.random.random() >= self.loss:
            yield message._replace(receiver=f"{squadron.path}/{craft.name}", transit_time=self.transit_s)

    def measure(self) -> dict[str, int]:
        crafts = [craft for _, craft in self.fleet()]
        return {
            "squadrons": len(self.members_of(Squadron)),
            "drones": len(crafts),
            "calls_made": sum(self.calls - craft.calls_left for craft in crafts),
            "calls_heard": sum(craft.heard for craft in crafts),
        }

    def operate(self, inputs: Inputs) -> None:
        """One merger or split a second, at most."""
        small = [squadron for squadron in self.members_of(Squadron) if len(squadron.public.crafts) < LARGE]
        for one, other in combinations(small, 2):
            if dist(one.public.crafts[0].at, other.public.crafts[0].at) < self.merge_within_m:
                merged = self.form(one.public.crafts + other.public.crafts)
                self.remove(one, forward_to=merged)
                self.remove(other, forward_to=merged)
                return
        for squadron in self.members_of(Squadron):
            crafts = sorted(squadron.public.crafts, key=lambda craft: craft.at)
            if squadron not in small and dist(crafts[0].at, crafts[-1].at) > self.split_beyond_m:
                self.form(crafts[: len(crafts) // 2], squadron.mode)
                self.form(reversed(crafts[len(crafts) // 2 :]), squadron.mode)
                self.remove(squadron, forward_to="tower")
                return
