"""Outside input and commands from the bus: checked, limited, submitted and answered."""

import logging
from collections import Counter
from collections.abc import Callable
from typing import Final

from cotick.bus.allowance import Allowance
from cotick.coordinator.run_controller import RunController
from cotick.errors import printable
from cotick.kernel.outside import OutsideEvent, OutsideInput, OutsideMessage
from cotick.scenario.blueprint import member_path
from cotick.simulation import commands
from cotick.values import plain
from cotick_protocol.codec import CodecError, to_json
from cotick_protocol.envelope import OversizedError
from cotick_protocol.messages import Switch
from cotick_protocol.outside import (
    Command,
    Look,
    MessageForm,
    Reply,
    SwitchForm,
    read_form,
)
from cotick_protocol.time import to_nanoseconds
from cotick_protocol.topics import Topics

log = logging.getLogger(__name__)

MAX_INPUTS_PER_S: Final = 2000
MIN_PACE: Final = 1e-9
MAX_WAITING_INPUTS: Final = 2000
MAX_WAITING_BYTES: Final = 4 * 2**20
_LONGEST_ERROR: Final = 2000  # in a reply, which may quote the request
_EXPLAINED_REFUSALS: Final = 5  # of each kind; a flood must not become a flood of log lines


class Refusals(Counter[str]):
    """Packets that were set aside, by reason."""

    def note(self, reason: str, topic: str, cause: object = None) -> None:
        self[reason] += 1
        if cause and self[reason] <= _EXPLAINED_REFUSALS:
            log.warning("set aside a packet on %.200r (%s): %s", topic, reason, printable(str(cause)[:300]))

    def note_unreadable(self, topic: str, error: CodecError) -> None:
        self.note("oversized" if isinstance(error, OversizedError) else "malformed", topic, error)


class ControlApi:
    def __init__(
        self,
        controller: RunController,
        topics: Topics,
        publish: Callable[[str, bytes], None],
        clock: Callable[[], float],
        status: Callable[[], bytes],
        on_look: Callable[[Look], None],
    ) -> None:
        self.refused = Refusals()
        self._simulation = controller.simulation
        self._stamp = controller.pacer.stamp
        self._topics = topics
        self._publish = publish
        self._status = status
        self._on_look = on_look
        self._allowance = Allowance(MAX_INPUTS_PER_S, clock)
        self._waiting_bytes = 0

    def receive(self, topic: str, payload: bytes) -> None:
        _, path, leaf = self._topics.split(topic)
        # Commands are spared the queue's limit, so that a flood of input cannot lock the operator out.
        if leaf not in ("control", "look") and not self._within_limits(len(payload)):
            self.refused.note("too fast", topic, f"more than {MAX_INPUTS_PER_S} inputs a second, or waiting")
            return
        try:
            if leaf == "control":
                self._obey(read_form(Command, payload), topic, len(payload))
            elif leaf == "look":
                self._on_look(read_form(Look, payload))
            elif leaf == "inbox":
                form = read_form(MessageForm, payload)
                message = OutsideMessage._make(getattr(form, name) for name in OutsideMessage._fields)
                self._submit(
                    message._replace(receiver=form.receiver or path, content=plain(form.content)),
                    topic,
                    len(payload),
                )
            else:
                switch = Switch(read_form(SwitchForm, payload).mode)
                self._submit(OutsideEvent(path, None, switch), topic, len(payload))
        except CodecError as error:
            self.refused.note_unreadable(topic, error)

    def _within_limits(self, size: int) -> bool:
        has_room = self._simulation.backlog < MAX_WAITING_INPUTS
        return has_room and self._waiting_bytes + size <= MAX_WAITING_BYTES and self._allowance.spend(1)

    def _obey(self, command: Command, topic: str, size: int) -> None:
        error = None
        match command.command:
            case "switch" if not (command.entity and command.mode):
                error = "a switch needs an entity and a mode"
                self.refused.note("invalid", topic, error)
            case "switch" if not self._within_limits(size):
                self.refused.note("too fast", topic)
                error = "too much input is waiting; try again"
            case "switch" if command.entity:
                path = member_path(command.entity)
                self._submit(OutsideEvent(path, None, Switch(command.mode)), topic, size, command.id)
                return
            case "status":
                self._publish(self._topics.status, self._status())
            case "stop":
                self._command(commands.Stop())
            case "pause":
                self._command(commands.Pause())
            case "continue":
                self._command(commands.Continue())
            case "step":
                self._command(commands.Step(to_nanoseconds(command.seconds)))
            case "pace" if command.pace is None or 0 < command.pace < MIN_PACE:
                error = f"give a pace: 0, or from {MIN_PACE:g} up"
                self.refused.note("invalid", topic, error)
            case "pace" if command.pace is not None:
                self._command(commands.Pace(command.pace))
        self._reply(command.id, error)

    def _command(self, command: commands.Command) -> None:
        """At once, so that the reply and the next status hold even while a host is busy."""
        self._simulation.submit(command)
        self._simulation.obey()

    def _submit(self, outside: OutsideInput, topic: str, size: int, request_id: str | None = None) -> None:
        def answer(error: str | None) -> None:
            self._waiting_bytes -= size
            if error:
                self.refused.note("invalid", topic, error)
            self._reply(request_id, error and error[:_LONGEST_ERROR])

        self._waiting_bytes += size
        self._command(commands.Input(outside, self._stamp(), answer))

    def _reply(self, request_id: str | None, error: str | None) -> None:
        if request_id:
            self._publish(
                self._topics.reply(request_id), to_json(Reply(time=self._simulation.time, error=error))
            )
