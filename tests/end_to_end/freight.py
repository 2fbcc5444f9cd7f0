"""Large values between entities that lie in networks of their own."""

from cotick import Atomic, Input, Network, Output


class Sender(Atomic):
    cargo = Output[bytes]()

    def start(self):
        self.hold(1)

    def output(self):
        yield self.cargo(bytes(range(251)) * 1600)

    def internal(self):
        self.hold(1)


class Receiver(Atomic):
    dock = Input[bytes]()

    checksum: int = 0

    def external(self, elapsed, inputs):
        for cargo in inputs[self.dock]:
            self.checksum += sum(cargo[::97]) + len(cargo)


class North(Network):
    cargo = Output[bytes]()

    def build(self):
        self.connect(self.add("sender", Sender()).cargo, self.cargo)


class South(Network):
    dock = Input[bytes]()

    def build(self):
        self.connect(self.dock, self.add("receiver", Receiver()).dock)


class Freight(Network):
    def build(self):
        self.connect(self.add("north", North()).cargo, self.add("south", South()).dock)
