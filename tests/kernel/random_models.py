"""Random systems that use the whole formalism at once, each made from one number.

    cotick run random_models.py:Jumble --set recipe=7 --until 6 --hosts 3

Every model folds all that it is given, in order, into a checksum that steers what it does next. So
one input that is early, late, lost or out of order changes the rest of the record. Times are
multiples of a half, so ties are the rule, and `fuel` limits how often a model answers at once.
The values are those of random_values.py, which show whether they have been shared or retyped.
"""

from dataclasses import dataclass, replace
from math import inf
from random import Random
from typing import Any, Final
from zlib import crc32

from cotick import (
    Agent,
    Atomic,
    Coupled,
    Entity,
    Input,
    Message,
    Network,
    Output,
    Resolution,
    Rule,
    Switch,
    Tolerance,
    message_type,
    network,
    resolution,
)

from .random_values import Value, number_of, spoil, used_up, value_of

NAMES = ("a", "b", "c", "d", "e")
ADDRESSES = (*NAMES, *NAMES, "*", ".", "/", "/*", "/a", "/b", "a/a", "b/a", "/c/b", "a/*", "/b/a/b")
MODES = (("coarse",), ("fine",), ("coarse", "fine"))
DELAYS = (0, 0, 0.5, 1)


def fold(checksum, *things):
    return crc32(repr(things).encode(), checksum)


def pick(options, checksum):
    return options[checksum // 7 % len(options)]


@message_type("jumbled letter")
@dataclass
class Letter:
    body: Value


def chatter(model, checksum, kept):
    yield model.out(kept)
    value = value_of(checksum)
    if checksum % 3 == 0:
        yield model.out(value)
    if checksum % 2:
        kind, content = pick((("chat", {"n": [value]}), ("jumbled letter", Letter(value))), checksum // 10)
        yield model.send(pick(ADDRESSES, checksum), kind, content, pick((0, 0.5, 1, 1.5), checksum // 100))
    spoil(value)


def heard(model, inputs, read=used_up):
    """The inputs, with each value's number in its place."""

    def content_of(message):
        if message.type == "chat":
            return read(message.content["n"][0])
        return read(message.content.body) if message.type == "jumbled letter" else message.content

    events = {name: inputs[getattr(model, name)] for name in inputs}
    if "into" in events:
        events["into"] = list(map(read, events["into"]))
    return events, [message._replace(content=content_of(message)) for message in inputs.messages]


def draw(model, salt):
    return model.random.random() if salt % 8 else model.rng.random()


class Ports:
    into = Input[Value]()
    out = Output[Value]()


@dataclass(frozen=True)
class Sums:
    left: int = 0
    right: int = 0
    held: Value = 0

    def __repr__(self):
        return f"Sums({self.left}, {self.right}, {number_of(self.held)})"


class Talker(Ports, Atomic):
    salt: Final[int] = 0
    checksum: int = 0
    fuel: int = 2
    confluences: int = 0
    kept: Value = 0
    tally: list[int] = [0]

    def start(self):
        self.checksum = fold(self.checksum, self.salt, number_of(self.kept), draw(self, self.salt))
        self.hold(pick(DELAYS, self.checksum))

    def output(self):
        return chatter(self, self.checksum, self.kept)

    def internal(self):
        self.tally[0] += 1
        self.checksum = fold(self.checksum, self.now, self.tally, used_up(self.kept), draw(self, self.salt))
        self.kept = value_of(self.checksum)
        self.hold(pick((0.5, 1), self.checksum))

    def external(self, elapsed, inputs):
        self.checksum = fold(self.checksum, elapsed, heard(self, inputs))
        self.fuel += elapsed > 0
        if self.fuel and self.checksum % 3 == 0:
            self.fuel -= 1
            self.hold(0)

    def confluent(self, inputs):
        self.confluences += 1
        super().confluent(inputs)


@dataclass(frozen=True)
class Divides(Rule):
    by: int

    def __call__(self, view):
        return view // self.by if view % self.by == 0 else None


class Thinker(Ports, Agent):
    into = Input[Any]()

    salt: Final[int] = 0
    kept: Any = 0
    checksum: int = 0
    acted_at: float = -1.0
    period = 1.0

    def perceive(self, inputs):
        self.checksum = fold(self.checksum, self.salt, heard(self, inputs, number_of), self.shared_rules)
        for value in inputs[self.into]:
            self.checksum, self.kept = fold(self.checksum, used_up(self.kept)), value
        return self.checksum

    def generate(self, view, feedback):
        return [Divides(2 + (feedback or 0) % 2)]

    def act(self, action, view):
        self.feedback = action
        if self.acted_at < self.now:
            self.acted_at = self.now
            yield from chatter(self, action, self.kept)


class Coarse(Talker, Resolution[Sums]):
    def publish(self, public):
        return Sums(fold(self.checksum, self.elapsed), self.checksum % 5, self.kept)

    def adopt(self, public):
        self.checksum, self.kept = fold(self.checksum, public, used_up(self.kept)), public.held


class Shifter(Ports, Entity[Sums]):
    """Switches on command, on its neighbours' notices and on its own public state."""

    salt: Final[int] = 0
    depth: Final[int] = 0
    whims: int = 4
    period = 1.5
    # Its public state is a checksum of all that has happened, switches too.
    tolerances = {"*": 1.0, "held": Tolerance(absolute=inf)}

    @resolution(owns="left")
    def coarse(self):
        return Coarse(salt=self.salt)

    @resolution
    def fine(self):
        return Fine(recipe=self.salt, depth=self.depth)

    def connect_resolutions(self):
        if len(self.active) == 2:
            yield self.active["coarse"].out, self.active["fine"].into

    def select(self, inputs):
        whim = fold(0, self.public, heard(self, inputs, number_of))
        if self.whims and whim % 4 == 0:
            self.whims -= 1
            return pick(MODES, whim)
        return super().select(inputs)

    def generate(self, view, feedback):
        return [Divides(2 + self.public.right % 3)]


class Group(Ports, Network):
    """Random members, randomly connected."""

    recipe: int = 0
    depth: int = 1
    wrapped: bool = False  # whether the coupled models within are wrapped as entities

    def build(self):
        dice = Random(self.recipe)
        for name in NAMES[: dice.randint(2, 2 + min(self.depth, 2))]:
            self.add(name, self.random_member(dice))
        members = list(self.members.values())
        wires = [(self.into, dice.choice(members).into), (dice.choice(members).out, self.out)]
        wires += [(one.out, other.into) for one in members for other in members if dice.random() < 0.4]
        for source, target in wires:
            self.connect(source, target, dice.choice(DELAYS), dice.choice((None, None, self.scramble)))

    def random_member(self, dice):
        salt = dice.randrange(10**6)
        kind = dice.choice((Talker, Thinker, *(Shifter, Shifter, Group, Unruly, Twofold) * bool(self.depth)))
        if kind in (Talker, Thinker):
            return kind(salt=salt, kept=self.first_value(salt))
        if kind is Shifter:
            return Shifter(salt=salt, depth=self.depth - 1, mode=dice.choice(MODES))
        model = kind(recipe=salt, depth=self.depth - 1, wrapped=self.wrapped)
        return model.as_entity() if kind is Twofold and self.wrapped else model

    def first_value(self, salt):
        return value_of(salt if salt % 16 else int(self.rng.integers(10**6)))

    def scramble(self, value):
        number = used_up(value)
        return None if number % 5 == 0 else value_of(fold(number, self.now, self.glance()))

    def glance(self):
        shifters = [(shifter.mode, shifter.public) for shifter in self.members_of(Shifter)]
        return shifters, [dict(twofold.properties) for twofold in self.members_of(Twofold)]


class Twofold(Ports, Coupled):
    recipe: int = 0
    depth: int = 0
    wrapped: bool = False
    heard: int = 0

    @network
    def calm(self):
        return Group(recipe=self.recipe, depth=self.depth, wrapped=self.wrapped)

    @network
    def wild(self):
        return Unruly(recipe=self.recipe + self.recipe % 2, depth=self.depth, wrapped=self.wrapped)

    def select(self, inputs):
        self.heard = fold(self.heard, inputs)
        return super().select(inputs)


class Unruly(Group):
    """A lossy channel, answers to switches, measurements, and a structure that keeps changing."""

    checksum: int = 0
    answers: int = 3
    operated_at: float = -1.0

    kinds = (Talker, Thinker, Shifter, Group, Twofold)

    def carry(self, message):
        for _ in range(self.random.choice((0, 1, 1, 1, 2))):
            delay = pick(DELAYS, fold(self.checksum, draw(self, self.recipe), self.glance()))
            yield message._replace(transit_time=message.transit_time + delay)

    def on_switch(self, notice):
        self.checksum = fold(self.checksum, notice)
        if self.answers and (shifters := self.members_of(Shifter)):
            self.answers -= 1
            yield self.switch(pick(shifters, self.checksum), pick(MODES, self.checksum // 100))

    def measure(self):
        return {"glance": fold(0, self.glance())}

    def operate(self, inputs):
        self.checksum = fold(self.checksum, heard(self, inputs), self.properties)
        if self.operated_at == self.now:
            return
        self.operated_at = self.now
        dice = Random(fold(self.checksum, self.random.random()))
        self.change_structure(dice)
        yield from chatter(self, self.checksum, value_of(self.checksum // 10))
        for twofold in self.members_of(Twofold):
            yield self.switch(twofold, dice.choice(("calm", "wild")))
        for group in self.members_of(Group):
            yield group.into(value_of(self.checksum))

    def change_structure(self, dice):
        name = dice.choice(NAMES)
        others = [other for other in NAMES if other != name and other in self.members]
        if name in self.members and others:
            self.remove(name, forward_to=dice.choice((None, *others)))
        model = self.random_member(dice)
        if name not in self.members and others and type(model) in self.kinds:
            self.add(name, model, host=dice.choice((None, "host1")))
            self.connect(self.members[dice.choice(others)].out, model.into, dice.choice(DELAYS))
            self.connect(model.out, self.members[dice.choice(others)].into, translate=self.scramble)


class Fine(Unruly, Resolution[Sums]):
    def publish(self, public):
        parts = [part.checksum for part in self.members.values() if isinstance(part, Talker | Thinker)]
        waiting = [list(map(used_up, self.in_transit(part.into))) for part in self.members.values()]
        held = next((talker.kept for talker in self.members_of(Talker)), public.held)
        return Sums(fold(0, parts, waiting), fold(0, self.glance(), parts) % 5, held)

    def adopt(self, public):
        for talker in self.members_of(Talker):
            talker.checksum = fold(talker.checksum, public)
        for shifter in self.members_of(Shifter):
            shifter.public = replace(shifter.public, right=public.right)
        spoil(public.held)


class Boss(Atomic):
    """Gives orders by bare name to whoever is below the network that it is connected to."""

    orders = Output[Switch]()

    given: int = 0

    def start(self):
        self.hold(0.5)

    def output(self):
        yield self.orders(Switch(("wild", "fine", "calm", "coarse")[self.given % 4]))

    def internal(self):
        self.given += 1
        self.hold(1)


class Ward(Group):
    """Has a member for each of the boss's orders."""

    def build(self):
        super().build()
        twofold = Twofold(recipe=self.recipe, depth=self.depth, wrapped=self.wrapped)
        self.add("twofold", twofold.as_entity() if self.wrapped else twofold)
        self.add("shifter", Shifter(salt=self.recipe, depth=self.depth))
        self.connect(self.into, twofold.into)
        self.connect(twofold.out, self.members["shifter"].into)
        self.connect(self.members["shifter"].out, self.out)


class Jumble(Unruly):
    """The top network."""

    depth = 2

    def build(self):
        super().build()
        ward = self.add("ward", Ward(recipe=self.recipe + 1, depth=self.depth - 1, wrapped=self.wrapped))
        self.connect(self.add("boss", Boss()).orders, ward.x_nres)
        self.connect(self.members["a"].out, ward.into)
        self.connect(ward.out, self.members["b"].into, delay=0.5)


class Watchful(Group):
    """A top network that only measures, so a host may go on from its settlings."""

    checksum: int = 0
    period = 0.25

    def random_member(self, dice):
        return Shifter(salt=dice.randrange(10**6), depth=0, mode=dice.choice(MODES))

    def measure(self):
        self.checksum = fold(self.checksum, self.glance())
        return {"checksum": self.checksum}


LEAST_S = 0.5  # below, all that passes between hosts takes this long, so that there is lookahead


class Hummer(Coarse):
    def output(self):
        for said in super().output():
            yield (
                said._replace(transit_time=said.transit_time + LEAST_S) if isinstance(said, Message) else said
            )

    def internal(self):
        super().internal()
        self.hold(pick((0.0625, 0.125, 0.25), self.checksum))


class Far(Group):
    """It measures, reads its messages and replaces a member on a period of its own."""

    min_transit_time = LEAST_S
    checksum: int = 0
    period = 0.75

    kinds = (Hummer,)

    def connect(self, source, target, delay=0, translate=None):
        if source.model is not self and target.model is not self:
            super().connect(source, target, delay + LEAST_S, translate)
        else:
            super().connect(source, target)

    def random_member(self, dice):
        kind = dice.choice((Hummer, *(Hummer, Hive, Hive, Far) * bool(self.depth)))
        salt = dice.randrange(10**6)
        if kind is Hummer:
            return Hummer(salt=salt, kept=self.first_value(salt))
        return Far(recipe=salt, depth=0) if kind is Far else Hive(salt=salt)

    def operate(self, inputs):
        self.checksum = fold(self.checksum, heard(self, inputs), self.glance())
        if self.checksum % 3 == 0 and "b" in self.members:
            self.remove("b", forward_to="a")
        elif "b" not in self.members:
            hummer = Hummer(salt=self.checksum, kept=self.first_value(self.checksum))
            self.connect(self.add("b", hummer).out, self.members["a"].into)


class Swarm(Far, Fine):
    period = 0.3
    carry, on_switch, kinds = Network.carry, Network.on_switch, Far.kinds


class Hive(Shifter):
    listens = False

    @resolution(owns="left")
    def coarse(self):
        return Hummer(salt=self.salt)

    @resolution
    def fine(self):
        return Swarm(recipe=self.salt, depth=0)


class Noisy(Far):
    carry = Unruly.carry


class Distant(Far):
    """The top network."""

    def build(self):
        super().build()
        self.add("e", (Far, Noisy)[self.recipe % 2](recipe=self.recipe + 1))
