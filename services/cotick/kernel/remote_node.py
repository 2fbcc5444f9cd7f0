"""The proxy for an entity that runs in another process. It posts there whatever it is given."""

from collections.abc import Iterable
from typing import Any, Final

from cotick.errors import ModelError, suggestion
from cotick.kernel import messages
from cotick.kernel.node import Node
from cotick.kernel.routing import Post, Recorder, RouteParts
from cotick.kernel.state import Parcel, PendingStep
from cotick.model.base import Model, bind, ports_of
from cotick.model.ports import Event, Output
from cotick.values import encode, plain
from cotick_protocol.frames import OrderKey, Sample
from cotick_protocol.messages import Message

_MESSAGE_KEYS: Final = ("receiver", "type", "content", "transit_time", "valid_time", "id")


class RemoteNode(Node):
    """It takes the place of a node that is built and never started, and asks that one what it is."""

    placed = True

    def __init__(self, original: Node) -> None:
        self._original = original
        self.reported: Sample | None = None  # the last sample from its host
        self.state = self.clock = original.state
        self.parent, self.name, self.path, self.rank = (
            original.parent,
            original.name,
            original.path,
            original.rank,
        )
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


class ForeignNode(Node):
    """A model whose host does not run this kernel, and so knows nothing of the tree or the record.

    That host only makes transitions and promises raw output, all in plain data. The coordinator routes
    the output, and whoever hands the host a message records its delivery.
    """

    @property
    def broadcast_address(self) -> str:
        return self.path

    def start(self) -> None:
        if not self.state.interceptors:
            raise ModelError("it is written in another language, so only its own program can host it")

    def route_in(self, port: str) -> RouteParts:
        if self.alive and not self.local:
            yield Post(self.host, self.path, port, plain)

    def receive(self, step: PendingStep, key: OrderKey, rest: tuple[str, ...], message: Message) -> None:
        if rest == messages.EVERYONE:
            if self.path == message.sender:
                return
            rest, message = (), message._replace(receiver=self.path)
        if rest:
            messages.note_undeliverable(step, key, self, message)
            return
        messages.note_delivery(step, key, self, message)
        if not self.local:
            step.post(self.host, (Parcel.MESSAGE, key, self.path, rest, plain(message)))

    def send_promised(self, step: PendingStep, emissions: Any) -> None:
        if not isinstance(emissions, tuple):
            raise ModelError(f"its emissions must be an array, not {emissions!r:.80}")
        self.send_out(step, map(self._emission, emissions), 0)

    def _emission(self, data: Any) -> Event | Message:
        if isinstance(data, dict):
            return self._message(data)
        if not (isinstance(data, tuple) and len(data) == 2):
            raise ModelError(f"it emitted {data!r:.80}, which is neither [port, value] nor a message's map")
        port, value = data
        outputs: Iterable[str] = [
            name for name, known in ports_of(self.model).items() if isinstance(known, Output)
        ]
        if port not in outputs:
            raise ModelError(f"it has no output {port!r:.80}; {suggestion(str(port), outputs)}")
        event: Event = getattr(self.model, port)(value)
        return event

    def _message(self, fields: dict[Any, Any]) -> Message:
        for key, value in fields.items():
            if key not in _MESSAGE_KEYS:
                raise ModelError(f"a message has no {key!r:.80}; {suggestion(str(key), _MESSAGE_KEYS)}")
            if key.endswith("_time") and not isinstance(value, int | float | None):
                raise ModelError(f"a message's {key} is a number of seconds, not {value!r:.80}")
        given = {key: value for key, value in fields.items() if value is not None}
        if not given.keys() >= {"receiver", "type"}:
            raise ModelError("a message needs a `receiver` and a `type`")
        return Model.send(self.model, **given)
