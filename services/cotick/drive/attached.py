"""`cotick.attach`: a run that is going on elsewhere, driven over the bus."""

import contextlib
import os
import secrets
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Final

from pydantic import ValidationError

from cotick.bus.address import Broker
from cotick.bus.conversation import Conversation
from cotick.coordinator.emissions import RECORD_BYTES, Emissions, has_emitted, recorded_emissions
from cotick.drive.simulation import Simulation, simulation_of
from cotick.errors import InputError, ModelError, RunError
from cotick.kernel.outside import OutsideEvent, OutsideInput, OutsideMessage
from cotick.kernel.switch_controller import HOLD
from cotick.launch.api import File, Hosts
from cotick.launch.branch import Fork
from cotick.launch.manifests import unchanged_scenario
from cotick.launch.result import Result
from cotick.launch.verdicts import ExpectationError
from cotick.runs.folder import RunFolder, read_json
from cotick.scenario import Scenario
from cotick.scenario.importing import check_reloaded, forget_edited
from cotick.simulation.requests import Fields, Names, look_at_end
from cotick.values import plain
from cotick_protocol.codec import CodecError, pack
from cotick_protocol.outside import Command, Progress, Reply, Status, read_form
from cotick_protocol.topics import Topics

_PATIENCE_S: Final = 10.0  # of silence; a coordinator sends its status each second, even in a long step
_REPEAT_S: Final = 0.5
_POLL_S: Final = 0.05
_ENDINGS: Final = ("completed", "failed", "interrupted")


def attach(
    folder: File | None = None,
    *,
    broker: str | None = None,
    run: str | None = None,
    hold: bool = True,
    username: str | None = None,
    password: str | None = None,
    ca_file: File | None = None,
    cert_file: File | None = None,
    key_file: File | None = None,
) -> Simulation:
    """A `Simulation` for a run that is going on: by its folder, or by its broker's URL and its name.

    With `hold`, time stands still between calls, and `close` lets it go on, unless it was paused before.
    Without, the run goes on by itself. Values travel as plain data. `fork` and `finish` need the folder.
    The login is by default that of COTICK_USERNAME and COTICK_PASSWORD; it needs the operator's role.
    """
    login: dict[str, Any] = {
        "username": username or os.environ.get("COTICK_USERNAME"),
        "password": password or os.environ.get("COTICK_PASSWORD"),
        "ca_file": ca_file,
        "cert_file": cert_file,
        "key_file": key_file,
    }
    stored = None
    if folder or not broker:
        stored = RunFolder(Path(folder)) if folder else RunFolder.the_running_one(run)
        contact = _contact(stored)
        if contact["password"] and not broker:  # a private broker's password is for that broker alone
            login = {"password": contact["password"], "username": None}
        broker, run = broker or contact["url"], contact["run"]
        login["username"] = login["username"] or contact["username"]
    if not run:
        raise InputError("`broker` needs `run`, the name of the run")
    try:
        topics = Topics(run)
    except ValueError as error:
        raise InputError(str(error)) from None
    return simulation_of(AttachedRun(Broker.parse(broker, **login), topics, stored, hold=hold))


def _contact(folder: RunFolder) -> dict[str, Any]:
    """The run may have been started only just now."""
    give_up_at = time.monotonic() + _PATIENCE_S
    while not folder.is_running():
        if time.monotonic() > give_up_at or (folder.summary_file.exists() and not folder.is_in_use()):
            folder.read_manifest()
            raise InputError(f"the run in {folder.path} is over; `cotick fork` goes on from a stored run")
        time.sleep(_POLL_S)
    if not folder.broker_file.exists():
        raise InputError(f"the run in {folder.path} has no broker; start it with hosts, --ui or --broker")
    return read_json(folder.broker_file)


class AttachedRun:
    hosts: Hosts = None  # of a branch
    _last: Progress

    def __init__(self, broker: Broker, topics: Topics, folder: RunFolder | None, *, hold: bool) -> None:
        self._topics, self._folder, self._holds = topics, folder, hold
        self._name = f"run {topics.run!r} at {broker.url}"
        self._ending: str | None = None
        self._bus = Conversation(broker, [topics.reply("+"), topics.status])
        try:
            self._was_paused = self._ask(command="read").paused
            if hold:
                self.advance(0)
        except BaseException:
            self._bus.close()
            raise

    @property
    def now_ns(self) -> int:
        return (self._last if self._holds or self._ending else self._ask(command="read")).time_ns

    @property
    def until_ns(self) -> int | None:
        return self._last.until_ns

    def advance(self, until_ns: int) -> None:
        self._ask(command="advance", until_ns=until_ns)
        if not (self._holds or self._was_paused):
            self._exchange(command="continue")

    def next_instant(self) -> int | None:
        return self._last.next_ns

    def look(self, wanted: Sequence[Names], *, whole_arrays: bool = False) -> tuple[Fields, Fields]:
        if self._ending and self._folder and (at_end := look_at_end(self._folder.read_summary() or {})):
            return at_end
        paths = ["/".join(names) or "/" for names in wanted]
        found = self._ask(command="read", names=paths, whole_arrays=whole_arrays)
        return found.state, found.properties

    def give(self, inputs: Sequence[OutsideInput]) -> None:
        match inputs[0]:
            case OutsideMessage() as message:
                self._ask(command="send", message=message._asdict())
            case OutsideEvent(path, None, switch):
                self._steer(command="switch", entity=path, mode=switch.mode)
            case OutsideEvent(path, port, mode) if port == HOLD:
                self._steer(
                    command="hold" if mode else "release", entity=path, mode=mode.split("+") if mode else ()
                )
            case _:
                events = (one for one in inputs if isinstance(one, OutsideEvent))
                self._ask(command="feed", values={f"{path}.{port}": value for path, port, value in events})

    def emissions(self, path: str, port: str, cursor: int) -> Emissions:
        if self._ending and self._folder and self._folder.read_manifest().record:
            if not has_emitted(record := self._folder.record_file, path, port):
                raise InputError(f"{self._name} has recorded no event from {path}.{port}")
            return recorded_emissions(record, path, port, cursor, RECORD_BYTES)
        found = self._ask(command="outputs", port=f"{path}.{port}", cursor=cursor)
        return Emissions(found.events, found.cursor, found.is_all)

    def fork(self) -> tuple[Scenario, Fork]:
        folder = self._needed_folder("fork")
        forget_edited()
        scenario = unchanged_scenario(folder.read_manifest(), None)
        check_reloaded(scenario.files)
        self.hosts = 1 if scenario.commands else None
        return scenario, Fork(folder, self.now_ns)

    def finish(self) -> Result:
        folder = self._needed_folder("finish")
        with contextlib.suppress(RunError):  # it may end before it has answered
            self._exchange(command="continue")
        while folder.is_in_use():
            time.sleep(_POLL_S)
        summary = folder.read_summary() or {"status": "killed"}
        self._ending = summary["status"]
        if summary["status"] != "completed":
            raise RunError(summary.get("error") or f"{self._name} was {summary['status']}")
        self._last = self._last.model_copy(update={"time_ns": summary["end_tag"][0]})
        if not all(verdict["held"] for verdict in summary.get("expectations", ())):
            raise ExpectationError(summary)
        return Result(summary | {"out": str(folder.path)}, None)

    def close(self) -> None:
        with contextlib.closing(self._bus), contextlib.suppress(RunError):
            if self._holds and not self._was_paused:
                self._exchange(command="continue")
        self._ending = self._ending or "detached"

    def _needed_folder(self, method: str) -> RunFolder:
        if not self._folder:
            raise InputError(f"`{method}` needs the run's folder; attach by that")
        return self._folder

    def _steer(self, **command: Any) -> None:
        """These are answered when they are taken, so a `read` waits for their step."""
        if error := Reply.model_validate_json(self._exchange(**command)).error:
            raise InputError(error)
        self._ask(command="read")

    def _ask(self, **command: Any) -> Progress:
        self._last = Progress.model_validate_json(self._exchange(**command))
        # A read of an unknown name has a state too, with which the driver words the error for its expression.
        if self._last.error and "state" not in self._last.model_fields_set:
            raise InputError(self._last.error)
        return self._last

    def _exchange(self, **command: Any) -> bytes:
        """Packets may be lost, so it sends the command until it has the answer, or the run is gone."""
        reply_topic = self._topics.reply(request_id := secrets.token_hex(8))
        try:
            read_form(Command, payload := pack(plain({**command, "id": request_id, "by": "a program"})))
        except (CodecError, ModelError) as error:
            raise InputError(f"this cannot be sent to the run: {error}") from None
        heard_at, repeat_at = time.monotonic(), 0.0
        while not self._ending:
            if (now := time.monotonic()) >= repeat_at:
                self._bus.say(self._topics.control, payload)
                repeat_at = now + _REPEAT_S
            topic, answer = self._bus.hear(_REPEAT_S) or ("", b"")
            if topic == reply_topic:
                return answer
            if topic == self._topics.status:
                heard_at = time.monotonic()
                with contextlib.suppress(ValidationError):
                    state = Status.model_validate_json(answer).state
                    self._ending = state if state in _ENDINGS else None
            elif self._folder and not topic and not self._folder.is_in_use():
                self._ending = "ended"
            elif time.monotonic() > heard_at + _PATIENCE_S:
                raise RunError(f"{self._name} has been silent for {_PATIENCE_S:g} s")
        raise RunError(f"{self._name} cannot be driven any more: {self._ending}")
