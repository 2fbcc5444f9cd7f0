"""The proxy for an entity that runs in another process. It posts there whatever it is given."""

from cotick.kernel import messages
from cotick.kernel.node import Node
from cotick.kernel.routing import Post, Recorder, RouteParts
from cotick.kernel.state import Parcel, PendingStep
from cotick.model.base import bind
from cotick.values import encode
from cotick_protocol.frames import OrderKey, Sample
from cotick_protocol.messages import Message


class RemoteNode(Node):
    """It takes the place of a node that is built and never started, and asks that one what it is."""

    placed = True

    def __init__(self, original: Node) -> None:
        self._original = original
        self.reported: Sample | None = None  # the last sample from its host
        self.state = self.clock = original.state
        self.parent, self.name = original.parent, original.name
        self.path, self.rank = original.path, original.rank
        self.model, self.proxy, self.description = original.model, original.proxy, original.description
        self.host, self.depth, self.counters = original.host, original.depth, original.counters
        self.notice_ports, self.listens = original.notice_ports, original.listens
        self.alive, self.deadline, self.entity = True, None, None
        for model in filter(None, (self.model, self.proxy)):
            bind(model, self)

    @property
    def definition(self) -> Node:
        return self._original

    @property
    def broadcast_address(self) -> str:
        return self._original.broadcast_address

    def mode(self) -> tuple[str, ...]:
        return self.reported.mode if self.reported else self._original.mode()

    def sample(self) -> Sample:
        assert self.reported
        return self.reported

    def resolutions(self) -> list[str]:
        return self._original.resolutions()

    def answers_to(self, resolution: str, *, trusting: bool) -> bool:
        return self._original.answers_to(resolution, trusting=trusting)

    def check_switch(self, mode: tuple[str, ...]) -> None:
        self._original.check_switch(mode)

    def recorder_of(self, port: str) -> Recorder | None:
        return self._original.recorder_of(port)

    def route_in(self, port: str) -> RouteParts:
        if self.alive:
            yield Post(self.host, self.path, port, encode)

    def receive(self, step: PendingStep, key: OrderKey, rest: tuple[str, ...], message: Message) -> None:
        step.post(self.host, (Parcel.MESSAGE, key, self.path, rest, messages.encoded(message)))
