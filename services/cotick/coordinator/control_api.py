"""The run's counter: outside input and commands come in here, and notices and messages go out."""

import json
import logging
from collections import Counter
from collections.abc import Callable
from typing import Any, Final

from cotick.bus.allowance import Allowance
from cotick.coordinator.input_log import Submission
from cotick.coordinator.run_controller import RunController
from cotick.errors import printable
from cotick.kernel.outside import OutsideEvent, OutsideInput, OutsideMessage
from cotick.scenario.blueprint import member_path
from cotick_protocol.codec import CodecError, to_json
from cotick_protocol.envelope import OversizedError
from cotick_protocol.frames import Record
from cotick_protocol.messages import Switch
from cotick_protocol.outside import (
    MAX_INPUT_BYTES,
    Command,
    Look,
    MessageForm,
    Notice,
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
        set_pace: Callable[[float], None],
    ) -> None:
        self.refused = Refusals()
        self._controller = controller
        self._topics = topics
        self._publish = publish
        self._status = status
        self._on_look = on_look
        self._set_pace = set_pace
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
                self._submit(message._replace(receiver=form.receiver or path), topic, len(payload))
            else:
                switch = Switch(read_form(SwitchForm, payload).mode)
                self._submit(OutsideEvent(path, None, switch), topic, len(payload))
        except CodecError as error:
            self.refused.note_unreadable(topic, error)

    def _within_limits(self, size: int) -> bool:
        has_room = len(self._controller.submissions) < MAX_WAITING_INPUTS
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
                self._controller.stopping = True
            case "pause" | "continue":
                self._set_paused(command.command == "pause")
            case "step":
                self._set_paused(True)
                self._controller.step_limit.allow(
                    self._controller.time_manager.tag[0] + to_nanoseconds(command.seconds)
                )
            case "pace" if command.pace is None or 0 < command.pace < MIN_PACE:
                error = f"give a pace: 0, or from {MIN_PACE:g} up"
                self.refused.note("invalid", topic, error)
            case "pace" if command.pace is not None:
                self._set_pace(command.pace)
        self._reply(command.id, error)

    def _set_paused(self, paused: bool) -> None:
        self._controller.step_limit.cancel()
        if self._controller.paused != paused:
            self._controller.paused = paused
            log.info("%s at %.12g s", "paused" if paused else "going on", self._controller.time)

    def _submit(self, outside: OutsideInput, topic: str, size: int, request_id: str | None = None) -> None:
        def answer(error: str | None) -> None:
            self._waiting_bytes -= size
            if error:
                self.refused.note("invalid", topic, error)
            self._reply(request_id, error and error[:_LONGEST_ERROR])

        self._waiting_bytes += size
        at_ns = self._controller.pacer.stamp() if self._controller.pacer else 0
        self._controller.submissions.append(Submission(outside, answer, at_ns))

    def _reply(self, request_id: str | None, error: str | None) -> None:
        if request_id:
            self._publish(
                self._topics.reply(request_id), to_json(Reply(time=self._controller.time, error=error))
            )

    def announce(self, records: list[Record]) -> None:
        for record in records:
            if record.kind == "resolution":
                self._announce_switch(json.loads(record.line))
            elif record.kind == "message":
                self._publish(self._topics.entity(record.entity, "messages"), _publishable(record.line))

    def _announce_switch(self, change: dict[str, Any]) -> None:
        notice = Notice(entity=change["source"], old=change["old"], new=change["new"], time=change["time"])
        payload = to_json(notice)
        self._publish(self._topics.entity(notice.entity, "y_res"), payload)
        network = notice.entity
        while network != "/":
            network = network.rpartition("/")[0] or "/"
            self._publish(self._topics.entity(network, "y_nres"), payload)


def _publishable(line: bytes) -> bytes:
    """A broker may drop the client that sends it a large packet. The record has the whole content."""
    if len(line) <= MAX_INPUT_BYTES:
        return line
    return to_json({**json.loads(line), "content": None, "content_omitted": True})
