"""Members that come and go, and a post too large to be journalled twice."""

from cotick import Atomic, Entity, Input, Network, Output, resolution
from tests.monitor.page.farm import Tank

LOAD = bytes(range(256)) * 400


class Turnover(Network):
    """A tank is switched, and a second later replaced. `names` are used in turn."""

    names: int = 10**6
    made: int = 0

    kinds = (Tank,)

    def build(self):
        self.add("tank0", Tank())

    def operate(self, inputs):
        name = f"tank{self.made % self.names}"
        if self.members[name].mode == ("coarse",):
            yield self.switch(name, "fine")
        else:
            self.remove(name)
            self.made += 1
            self.add(f"tank{self.made % self.names}", Tank())


class Sender(Atomic):
    sent = Output[bytes]()

    def start(self):
        self.hold(1)

    def output(self):
        yield self.sent(LOAD + str(self.now).encode())

    def internal(self):
        self.hold(1)


class Receiver(Atomic):
    received = Input[bytes]()

    endings: tuple[str, ...] = ()

    def external(self, elapsed, inputs):
        self.endings += tuple(load.removeprefix(LOAD).decode() for load in inputs[self.received])


class Freight(Network):
    packs: bool = False

    def build(self):
        mill = self.add("mill", Packer() if self.packs else Sender())
        self.connect(mill.sent, self.add("store", Receiver()).received)


class Packer(Sender):
    """It takes a tag of its own before each load, so its host sends the load while it runs ahead."""

    is_packed: bool = False

    def output(self):
        return super().output() if self.is_packed else None

    def internal(self):
        self.is_packed = not self.is_packed
        self.hold(0 if self.is_packed else 1)


class Mill(Network):
    """Its host must be asked to end each instant, and then goes on into the next."""

    def build(self):
        self.add("packer", Packer())

    def measure(self):
        return {"time": self.now}


class Works(Entity[None]):
    mill = resolution(lambda self: Mill())


class Watched(Network):
    def build(self):
        self.add("mill", Works())

    def measure(self):
        return {"time": self.now}
