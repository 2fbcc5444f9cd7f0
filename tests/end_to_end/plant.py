"""Models that let a test hold a run where it wants it, or that misbehave in one way each."""

import hashlib
import os
import subprocess
import sys
import time
from pathlib import Path
from random import Random

from cotick import Atomic, Input, Network, Output


class Pacer(Atomic):
    """Keeps a run going, at leisure, until there is a file named `enough` in the working folder."""

    def start(self):
        self.hold(1)

    def internal(self):
        if not Path("enough").exists():
            time.sleep(0.02)
            self.hold(1)


class Echo(Atomic):
    """Answers each message to the address in its content."""

    heard: tuple[str, ...] = ()

    def external(self, elapsed, inputs):
        self.heard += tuple(message.content for message in inputs.messages)
        self.hold(0)

    def output(self):
        yield self.send(self.heard[-1], "echo", {"from": "écho"})


class Sleeper(Atomic):
    """Never ends its step at 3 s, or its start. The file `asleep` says when it is there."""

    in_start: bool = False

    def start(self):
        if self.in_start:
            self.internal()
        self.hold(3)

    def internal(self):
        Path("asleep").touch()
        time.sleep(3600)


class Faulty(Atomic):
    ticked = Output[float]()

    fails_at: float = 1e9

    def start(self):
        self.hold(1)

    def output(self):
        yield self.ticked(self.now)

    def internal(self):
        self.hold(1 / (self.now < self.fails_at))


class Workshop(Network):
    """Its translation runs in the coordinator, and its member on a host."""

    fails_at: float = 1e9

    def build(self):
        self.connect(self.add("press", Faulty()).ticked, self.add("sink", Sink()).into, translate=self.label)

    def label(self, moment):
        return {True: "fine"}[moment < self.fails_at]


class Source(Atomic):
    out = Output[str]()

    megabytes: int = 20

    def start(self):
        self.hold(1)

    def output(self):
        yield self.out(bulk(self.megabytes))


def bulk(megabytes):
    return Random(1).randbytes(megabytes * 500_000).hex()


class Sink(Atomic):
    into = Input[str]()

    sha256: str = ""

    def external(self, elapsed, inputs):
        self.sha256 = hashlib.sha256(inputs[self.into][0].encode()).hexdigest()


class Freight(Network):
    def build(self):
        self.connect(self.add("source", Source()).out, self.add("sink", Sink()).into)


class Loud(Atomic):
    def start(self):
        print("said by print")
        os.write(1, b"said by a library\n")
        subprocess.run([sys.executable, "-S", "-c", "print('said by a child')"], check=True)
