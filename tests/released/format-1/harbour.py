"""The model of the stored runs. It must stay as it is, since they know it by its hash."""

from dataclasses import dataclass, replace

from cotick import Agent, Atomic, Entity, Input, Network, Output, Resolution, message_type, resolution


@message_type("call")
@dataclass(frozen=True)
class Call:
    ship: str
    boxes: int


@dataclass(frozen=True)
class Stock:
    boxes: int = 0


class Ship(Atomic):
    def start(self):
        self.hold(self.random.uniform(0.5, 2))

    def output(self):
        yield self.send("office", "call", Call(self.path, 3), transit_time=2.5)
        yield self.send("nobody", "hail")

    def internal(self):
        self.start()


class Office(Agent):
    landed = Output[int]()

    calls: int = 0

    def choose(self, inputs):
        return [message.content for message in inputs.messages]

    def act(self, calls, inputs):
        self.calls += len(calls)
        yield self.landed(sum(call.boxes for call in calls))


class Heap(Atomic, Resolution[Stock]):
    landed = Input[int]()

    boxes: int = 0
    lost_share: float

    def external(self, elapsed, inputs):
        self.boxes += sum(inputs[self.landed]) - (self.random.random() < self.lost_share)

    def publish(self, public):
        return replace(public, boxes=self.boxes)

    def adopt(self, public):
        self.boxes = public.boxes


class Yard(Entity[Stock]):
    landed = Input[int]()

    @resolution
    def counted(self):
        return Heap(lost_share=0.0)

    @resolution
    def stacked(self):
        return Heap(lost_share=0.5)


class Harbour(Network):
    period = 5.0
    kinds = (Ship,)

    def build(self):
        self.add("ship0", Ship())
        self.connect(self.add("office", Office()).landed, self.add("yard", Yard()).landed, delay=1.25)

    def measure(self):
        return {"boxes": self.members["yard"].public.boxes}

    def operate(self, inputs):
        if self.now == 5:
            self.add("ship1", Ship())
