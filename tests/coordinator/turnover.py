"""Members that come and go, and a post too large to be journalled twice."""

from cotick import Atomic, Input, Network, Output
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
    def build(self):
        self.connect(self.add("mill", Sender()).sent, self.add("store", Receiver()).received)
