"""The commands with which a client drives a run. Each is answered when all that it causes at once is done.

Invariant: a client may send a command again until it has the answer. One id takes effect once.
"""

from collections.abc import Callable, Generator
from typing import Any, Final

from cotick.coordinator.emissions import emissions
from cotick.coordinator.run_controller import RunController
from cotick.errors import ModelError
from cotick.kernel.messages import segments
from cotick.kernel.outside import OutsideEvent, OutsideInput, OutsideMessage
from cotick.kernel.switch_controller import HOLD
from cotick.scenario.blueprint import member_path, split_port
from cotick.simulation import commands
from cotick.simulation.requests import answered, check_names, look, next_instant
from cotick.values import plain
from cotick_protocol.codec import to_json
from cotick_protocol.outside import MAX_INPUT_BYTES, Command, Progress
from cotick_protocol.time import to_nanoseconds

COMMANDS: Final = frozenset({"advance", "feed", "send", "read", "outputs"})

_REMEMBERED: Final = 4096  # answers to commands that change the run
_LONGEST_ERROR: Final = 2000


class DrivingApi:
    def __init__(self, controller: RunController, reply: Callable[[str, bytes], None]) -> None:
        """`reply` publishes the answer for an id."""
        self.waiting_bytes = 0
        self._controller, self._simulation = controller, controller.simulation
        self._reply = reply
        self._unanswered: set[str] = set()
        self._answers: dict[str, bytes] = {}

    def is_repeat(self, command: Command) -> bool:
        """A command that has been answered is answered again."""
        if command.id in self._answers:
            self._reply(command.id, self._answers[command.id])
        return command.id in self._answers or command.id in self._unanswered

    def take(self, command: Command, size: int) -> None:
        def answer(error: str | None = None, **found: Any) -> None:
            self.waiting_bytes -= size
            if command.id:
                self._answer(command.id, command, error, found)

        self.waiting_bytes += size
        self._unanswered.update([command.id] if command.id else [])
        try:
            self._simulation.submit(self._order_for(command, answer))
        except ModelError as error:
            answer(str(error))

    def _order_for(self, command: Command, answer: Callable[..., None]) -> commands.Command:
        simulation = self._simulation
        match command.command:
            case "advance" if command.until_ns is None:
                return commands.Advance(simulation.present_ns + to_nanoseconds(command.seconds), answer)
            case "advance" if command.until_ns is not None:
                return commands.Advance(command.until_ns, answer)
            case "read":
                return commands.Request(lambda: self._read(command, answer))
            case "outputs":
                return commands.Request(lambda: self._outputs(command, answer))
        return answered(simulation, _inputs_of(command), self._controller.pacer.stamp(), answer)

    def _read(self, command: Command, answer: Callable[..., None]) -> Generator[Any, Any, None]:
        wanted = [segments(member_path(name)) for name in command.names]
        state, properties = yield from look(self._simulation, wanted, whole_arrays=command.whole_arrays)
        try:
            check_names(self._simulation, wanted)
        except ModelError as error:
            answer(str(error), state=state, properties=properties)
        else:
            answer(state=state, properties=properties)

    def _outputs(self, command: Command, answer: Callable[..., None]) -> None:
        try:
            found = emissions(
                self._controller, *split_port(command.port or ""), command.cursor, MAX_INPUT_BYTES // 2
            )
        except ModelError as error:
            answer(str(error))
        else:
            answer(**found._asdict())

    def _answer(self, request_id: str, command: Command, error: str | None, found: dict[str, Any]) -> None:
        if command.command in ("feed", "send") and not error:
            self._controller.recovery.sync_inputs()
        payload = self._progress(error, found)
        if len(payload) > MAX_INPUT_BYTES:
            payload = self._progress(
                f"the answer has {len(payload) >> 10} KiB, too many for a packet; ask for less", {}
            )
        self._unanswered.discard(request_id)
        if not found:
            self._answers[request_id] = payload
            if len(self._answers) > _REMEMBERED:
                del self._answers[next(iter(self._answers))]
        self._reply(request_id, payload)

    def _progress(self, error: str | None, found: dict[str, Any]) -> bytes:
        simulation = self._simulation
        progress = Progress(
            time=simulation.time,
            error=error and error[:_LONGEST_ERROR],
            time_ns=simulation.present_ns,
            next_ns=next_instant(simulation),
            until_ns=self._controller.manifest.until_ns,
            paused=bool(simulation.pause),
            **found,
        )
        return to_json(progress.model_dump(exclude_unset=True))


def _inputs_of(command: Command) -> list[OutsideInput]:
    if command.command == "feed":
        if not command.values:
            raise ModelError('a feed needs `values`, such as {"tank.inflow": 5}')
        if any(port.endswith(HOLD) for port in command.values):
            raise ModelError(f"{HOLD!r} is not a port")
        return [OutsideEvent(*split_port(port), plain(value)) for port, value in command.values.items()]
    if not ((form := command.message) and form.receiver):
        raise ModelError("a send needs a `message` with a `receiver` and a `type`")
    message = OutsideMessage._make(getattr(form, name) for name in OutsideMessage._fields)
    return [message._replace(receiver=member_path(form.receiver), content=plain(form.content))]
