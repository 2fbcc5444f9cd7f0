"""A model whose host does not run this kernel, and so knows nothing of the tree or the record.

That host only makes transitions and promises raw output. The coordinator routes the output, and
whoever hands the host a message records its delivery.
"""

from typing import Any, Final

from cotick.errors import ModelError, suggestion
from cotick.kernel import mail
from cotick.kernel.node import Node
from cotick.kernel.state import PendingStep
from cotick.model.base import Model
from cotick.model.foreign import Foreign
from cotick.model.ports import Event, Output
from cotick_protocol.frames import OrderKey
from cotick_protocol.messages import Message

_MESSAGE_KEYS: Final = ("receiver", "type", "content", "transit_time", "valid_time", "id")


class ForeignNode(Node, runs=Foreign):
    @property
    def broadcast_address(self) -> str:
        return self.path

    def start(self) -> None:
        raise ModelError("it is written in another language, so only its own program can host it")

    def receive(self, pending: PendingStep, key: OrderKey, rest: tuple[str, ...], message: Message) -> None:
        if rest == mail.EVERYONE:
            if self.path == message.sender:
                return
            rest, message = (), message._replace(receiver=self.path)
        if rest:
            mail.note_undeliverable(pending, key, self, message)
        else:
            mail.note_delivery(pending, key, self, message)
            self.post_message(pending, key, rest, message)

    def send_promised(self, pending: PendingStep, emissions: Any) -> None:
        if not isinstance(emissions, tuple):
            raise ModelError(f"its emissions must be an array, not {emissions!r:.80}")
        self.send_out(pending, map(self._emission, emissions), 0)

    def _emission(self, data: Any) -> Event | Message:
        if isinstance(data, dict):
            return self._message(data)
        if not (isinstance(data, tuple) and len(data) == 2):
            raise ModelError(f"it emitted {data!r:.80}, which is neither [port, value] nor a message's map")
        port, value = data
        outputs = [name for name, declared in self.model._ports.items() if isinstance(declared, Output)]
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
