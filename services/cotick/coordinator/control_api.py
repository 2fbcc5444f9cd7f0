"""Outside input and commands from the bus: checked, limited, submitted and answered."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Final

from cotick.bus.allowance import Allowance
from cotick.coordinator import driving_api
from cotick.coordinator.moves import MoveRequest
from cotick.coordinator.run_controller import RunController
from cotick.errors import ModelError, printable
from cotick.kernel.network_node import NetworkNode
from cotick.kernel.node import Node
from cotick.kernel.notices import share_out
from cotick.kernel.outside import OutsideEvent, OutsideInput, OutsideMessage, find
from cotick.kernel.switch_controller import HOLD
from cotick.scenario.blueprint import member_path
from cotick.simulation import commands
from cotick.simulation.census import is_entity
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
    id_in,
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
        on_move: Callable[[MoveRequest], None],
    ) -> None:
        self.refused = Refusals()
        self._simulation = controller.simulation
        self._view = controller.view
        self._stamp = controller.pacer.stamp
        self._sync_inputs = controller.recovery.sync_inputs
        self._topics = topics
        self._publish = publish
        self._status = status
        self._on_look, self._on_move = on_look, on_move
        self._allowance = Allowance(MAX_INPUTS_PER_S, clock)
        self._waiting_bytes = 0
        self._driving = driving_api.DrivingApi(
            controller, lambda id, answer: publish(topics.reply(id), answer)
        )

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
            if leaf == "control":  # otherwise its sender would repeat it for ever
                self._reply(id_in(payload), str(error)[:_LONGEST_ERROR])

    def _within_limits(self, size: int) -> bool:
        has_room = self._simulation.backlog < MAX_WAITING_INPUTS
        waiting_bytes = self._waiting_bytes + self._driving.waiting_bytes
        return has_room and waiting_bytes + size <= MAX_WAITING_BYTES and self._allowance.spend(1)

    def _obey(self, command: Command, topic: str, size: int) -> None:
        error = None
        match command.command:
            case "switch" | "hold" | "release":
                self._switch(command, topic, size)
                return
            case name if name in driving_api.COMMANDS:
                self._drive(command, topic, size)
                return
            case "move":
                self._move(command, topic)
                return
            case "status":
                self._publish(self._topics.status, self._status())
            case "stop":
                self._steer(command, commands.Stop())
            case "pause":
                self._steer(command, commands.Pause())
            case "continue":
                self._steer(command, commands.Continue())
            case "step":
                self._steer(command, commands.Step(to_nanoseconds(command.seconds)), seconds=command.seconds)
            case "pace" if command.pace is None or 0 < command.pace < MIN_PACE:
                error = f"give a pace: 0, or from {MIN_PACE:g} up"
                self.refused.note("invalid", topic, error)
            case "pace" if command.pace is not None:
                self._steer(command, commands.Pace(command.pace), pace=command.pace)
        self._reply(command.id, error)

    def _drive(self, command: Command, topic: str, size: int) -> None:
        """One that is too fast gets no answer, and so is sent again."""
        if self._driving.is_repeat(command):
            return
        if self._within_limits(size):
            self._driving.take(command, size)
            self._simulation.obey()
        else:
            self.refused.note("too fast", topic)

    def _steer(self, given: Command, command: commands.Command, **details: float) -> None:
        self._view.note_steering(given.command, given.by, **details)
        self._command(command)

    def _move(self, command: Command, topic: str) -> None:
        def answer(error: str | None) -> None:
            if error:
                self.refused.note("invalid", topic, error)
            else:
                self._sync_inputs()
                log.info(
                    "%s is on host %s, from %.12g s", command.entity, command.host, self._simulation.time
                )
            self._reply(command.id, error and error[:_LONGEST_ERROR])

        try:
            if not (command.entity and command.host):
                raise ModelError("a move needs an entity and a host")
            self._on_move(MoveRequest(command.entity, command.host, answer))
        except ModelError as error:
            answer(str(error))

    def _switch(self, command: Command, topic: str, size: int) -> None:
        if not self._within_limits(size):
            self.refused.note("too fast", topic)
            self._reply(command.id, "too much input is waiting; try again")
            return
        try:
            *others, last = self._events_for(command)
        except ModelError as error:
            self.refused.note("invalid", topic, error)
            self._reply(command.id, str(error)[:_LONGEST_ERROR])
            return
        for event in others:
            self._submit(event, topic, 0)
        self._submit(last, topic, size, command)

    def _events_for(self, command: Command) -> list[OutsideEvent]:
        """At least one."""
        is_release = command.command == "release"
        if not (command.entity and (command.mode or is_release)):
            raise ModelError(f"a {command.command} needs an entity{'' if is_release else ' and a mode'}")
        path = member_path(command.entity)
        if command.command == "switch":
            return [OutsideEvent(path, None, Switch(command.mode))]
        node = find(self._simulation.partition.root, path)
        if not (events := list(_releases(node) if is_release else _holds(node, command.mode))):
            raise ModelError(f"{path} has no resolutions")
        return events

    def _command(self, command: commands.Command) -> None:
        """At once, so that the reply and the next status hold even while a host is busy."""
        self._simulation.submit(command)
        self._simulation.obey()

    def _submit(self, outside: OutsideInput, topic: str, size: int, command: Command | None = None) -> None:
        def answer(error: str | None) -> None:
            self._waiting_bytes -= size
            if error:
                self.refused.note("invalid", topic, error)
            elif command:
                self._sync_inputs()
                self._view.note_steering(
                    command.command, command.by, entity=command.entity, mode=command.mode
                )
            self._reply(command.id if command else None, error and error[:_LONGEST_ERROR])

        self._waiting_bytes += size
        self._command(commands.Input(outside, self._stamp(), answer))

    def _reply(self, request_id: str | None, error: str | None) -> None:
        if request_id:
            self._publish(
                self._topics.reply(request_id), to_json(Reply(time=self._simulation.time, error=error))
            )


def _holds(node: Node, mode: tuple[str, ...]) -> Iterator[OutsideEvent]:
    """Only an entity can be held. A network shares the mode out, and a coupled model gets a `Switch`."""
    node.check_switch(mode)
    if is_entity(node):
        yield OutsideEvent(node.path, HOLD, "+".join(mode))
    elif isinstance(node, NetworkNode) and not node.network_names:
        for member, share in share_out(node, mode, lenient=False, trusting=False).items():
            yield from _holds(member, tuple(share))
    else:
        yield OutsideEvent(node.path, None, Switch(mode))


def _releases(node: Node) -> Iterator[OutsideEvent]:
    return (OutsideEvent(one.path, HOLD, "") for one in node.walk(into_placed=False) if is_entity(one))
