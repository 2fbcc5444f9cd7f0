"""Checkpoints and memory stay flat while members come and go, and work grows in step with a network."""

import gc
import sys
from types import FunctionType, ModuleType

import pytest

from cotick import Atomic, Entity, Network, resolution
from cotick.kernel.outside import OutsideMessage
from cotick.model import topology
from tests.kernel.harness import Run, assert_same, everywhere, net, simulate
from tests.kernel.parts import Ports, Probe, mail


class Visitor(Probe):
    """It uses up a message id and a random draw."""

    draw: float = 0.0

    def start(self):
        self.draw = self.random.random()
        self.hold(0.5)

    def output(self):
        yield self.send("desk", "draw", self.draw)
        yield self.out(0)


class Guest(Ports, Entity[None]):
    visiting = resolution(lambda self: Visitor())


class Desk(Ports, Atomic):
    pass


class Lobby(Network):
    """Every second, one member leaves and another comes."""

    kinds = (Visitor, Guest)

    forwards_to: str = "nobody"  # or the desk, or the next member
    names: int = 10**6  # after so many, they come again
    as_entities: bool = False

    def build(self):
        self.add("desk", Desk())

    def operate(self, inputs):
        old, new = (f"v{1000 + turn % self.names}" for turn in (int(self.now) - 1, int(self.now)))
        member = self.add(new, Guest() if self.as_entities else Visitor(), host="host1")
        self.connect(member.out, self.members["desk"].into, delay=1)
        if old in self.members:
            self.remove(old, forward_to={"desk": "desk", "next": new}.get(self.forwards_to))


class Hotel(Entity[None]):
    forwards_to: str = "nobody"
    names: int = 10**6
    as_entities: bool = False

    @resolution
    def lobby(self):
        return Lobby(forwards_to=self.forwards_to, names=self.names, as_entities=self.as_entities)


class Town(Network):
    fields: dict[str, str | int | bool] = {}

    def build(self):
        self.add("hotel", Hotel(**self.fields))


def above(**fields):
    return lambda: Lobby(**fields)


def inside(**fields):
    return lambda: Town(fields=fields)


def bytes_held_by(*roots):
    seen, unvisited, size = set(), list(roots), 0
    while unvisited:
        one = unvisited.pop()
        if id(one) not in seen and not isinstance(one, type | ModuleType | FunctionType):
            seen.add(id(one))
            size += sys.getsizeof(one) if not isinstance(one, dict) else 16 * len(one)  # without its slack
            unvisited += gc.get_referents(one)
    return size


@pytest.mark.slow
@pytest.mark.parametrize(("place", "hosts"), [(above, [0]), (inside, None)])
@pytest.mark.parametrize(("forwards_to", "as_entities"), [("nobody", True), ("desk", False), ("next", True)])
def test_checkpoints_and_memory_stay_flat(place, forwards_to, as_entities, hosts, monkeypatch):
    monkeypatch.setattr(topology, "_LEAST_HEIRS", 16)  # so that a short run gets there
    run = Run(place(forwards_to=forwards_to, as_entities=as_entities), 1000, hosts=hosts)
    run.time_manager.runs_ahead = False

    def sizes(time):
        run.advance(before=time)
        return sum(map(len, run.checkpoints())), bytes_held_by(*run.partitions)

    for early, late in zip(sizes(100), sizes(200), strict=True):
        assert late < 1.03 * early


@pytest.mark.parametrize("place", [above, inside])
def test_a_name_that_is_forgotten_and_comes_back_repeats_no_draw(place):
    sent = everywhere(place(names=70), 160).trace("message", "sender", "id", "content")
    assert len({draw for *_, draw in sent}) == len(sent) == 160
    assert [number for sender, number, _ in sent if sender.endswith("v1000")] == [1, 1, 1], "it is forgotten"


@pytest.mark.parametrize("place", [above, inside])
def test_a_name_that_comes_back_soon_goes_on_counting(place):
    sent = everywhere(place(names=3), 9).trace("message", "sender", "id", "content")
    assert len({draw for *_, draw in sent}) == len(sent) == 9
    assert [number for sender, number, _ in sent if sender.endswith("v1000")] == [1, 2, 3]


def test_a_network_keeps_its_latest_forwarding_addresses():
    kept, until = 256 + 8 * 3, 290  # it holds the desk, and for a moment two others
    oldest = f"v{1000 + until - kept}"
    older = f"v{1000 + until - kept - 1}"
    inputs = [(until + 0.25, OutsideMessage(name, "late")) for name in (older, oldest)]
    outcome = simulate(above(forwards_to="next"), until + 0.25, inputs=inputs)
    assert_same(simulate(above(forwards_to="next"), until + 0.25, inputs=inputs, hosts=[0]), outcome)
    assert outcome.trace("undeliverable", "receiver") == [older]
    assert mail(outcome, f"v{1000 + until}") == [(until + 0.25, "outside", oldest, None)]


class Suburb(Network):
    """Every second, another member comes, and has a little to do."""

    kinds = (Visitor,)

    def build(self):
        self.add("desk", Desk())

    def operate(self, inputs):
        self.connect(self.add(f"v{int(self.now)}", Visitor()).out, self.members["desk"].into, delay=1)


class Sprawl(Suburb):
    kinds = (Desk,)

    min_transit_time = 0.5

    def operate(self, inputs):
        self.connect(self.add(f"v{int(self.now)}", Desk()).out, self.members["desk"].into, delay=1)


class County(Entity[None]):
    suburb = resolution(lambda self: Suburb())


def calls_during(action):
    calls = 0

    def count(frame, event, argument):
        nonlocal calls
        calls += event in ("call", "c_call")

    earlier = sys.getprofile()
    sys.setprofile(count)
    try:
        action()
    finally:
        sys.setprofile(earlier)
    return calls


@pytest.mark.parametrize("hosts", [None, [0]])
@pytest.mark.parametrize("make", [Suburb, Sprawl, net(county=County)])
def test_a_step_of_a_growing_network_costs_the_same_however_large_it_has_grown(make, hosts):
    run = Run(make, 1000, hosts=hosts)
    run.time_manager.runs_ahead = False

    def calls_from(time):
        run.advance(before=time)
        return calls_during(lambda: run.advance(before=time + 10))

    assert calls_from(10) * 1.05 > calls_from(200) > 0
