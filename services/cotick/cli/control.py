"""The commands that talk to a running scenario."""

import contextlib
import json as jsonlib
import secrets
import sys
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Final

import typer

from cotick.cli import options as o
from cotick.cli.groups import Login
from cotick.errors import InputError, RunError, printable

if TYPE_CHECKING:
    from cotick.bus.address import Broker
    from cotick.runs.folder import RunFolder
    from cotick_protocol.topics import Topics

_PATIENCE_S: Final = 5.0
_MOVE_PATIENCE_S: Final = 90.0  # a new host must load the scenario first


@dataclass(frozen=True)
class Target:
    """Which run is meant."""

    folder: Annotated[
        Path | None,
        typer.Argument(metavar="DIR", help="The run's folder; by default, that of the run under ./runs."),
    ] = None
    out: Annotated[Path | None, o.option("--out", "The same as DIR.", "DIR")] = None
    broker: o.BrokerUrl = None
    run: o.RunName = None


def status(target: Target, login: Login, json: o.Json = False) -> None:
    """Show a run's time, its hosts and modes, and who is holding time back."""
    folder = folder_of(target)
    is_alone = folder and not folder.broker_file.exists()
    answer = _stored_status(folder) if folder and is_alone else _ask(target, login, command="status")
    if json:
        sys.stdout.buffer.write(jsonlib.dumps(answer, ensure_ascii=False, indent=2).encode() + b"\n")
    else:
        print(_status_text(answer))


def switch(
    entity: Annotated[
        str, typer.Argument(help="Its path. A network passes the switch on; / is the top one.")
    ],
    mode: Annotated[str, typer.Argument(help="A resolution, or several: c,v")],
    target: Target,
    login: Login,
    once: Annotated[bool, o.option("--once", "Do not hold the mode: the next switch may undo it.")] = False,
) -> None:
    """Switch an entity to another mode, and hold it there until `cotick release`."""
    names = mode.replace("+", " ").replace(",", " ").split()
    answer = _ask(target, login, command="switch" if once else "hold", entity=entity, mode=names)
    print(f"{entity} is told to switch to {'+'.join(names)} at {answer['time']:.12g} s")


def release(
    entity: Annotated[str, typer.Argument(help="Its path. A network stands for all its entities.")],
    target: Target,
    login: Login,
) -> None:
    """End the hold of `cotick switch`, so that the entity's controller decides again."""
    print(f"{entity} is released at {_ask(target, login, command='release', entity=entity)['time']:.12g} s")


def move(
    entity: Annotated[str, typer.Argument(help="Its path. A network or a host stands for all its entities.")],
    host: Annotated[str, typer.Argument(help="A host of the run, a spare host, or a name for a new one.")],
    target: Target,
    login: Login,
) -> None:
    """Move an entity to another host. The result of the run stays the same."""
    answer = _ask(target, login, _MOVE_PATIENCE_S, command="move", entity=entity, host=host)
    print(f"{entity} is on host {host} from {answer['time']:.12g} s")


def pause(target: Target, login: Login) -> None:
    """Hold a run's time. Switches and messages still take effect."""
    print(f"paused at {_ask(target, login, command='pause')['time']:.12g} s")


def continue_(target: Target, login: Login) -> None:
    """Continue a paused run."""
    print(f"going on from {_ask(target, login, command='continue')['time']:.12g} s")


def step(
    target: Target,
    login: Login,
    by: Annotated[str, o.option("--by", "How far to advance; at least to the next instant.", "TIME")] = "0",
) -> None:
    """Advance a run to its next instant, and pause it there."""
    seconds = o.seconds("--by", by)
    print(f"stepping from {_ask(target, login, command='step', seconds=seconds)['time']:.12g} s")


def pace(
    pace: Annotated[
        float, typer.Argument(metavar="X", help="Simulated seconds per second; 0: as fast as possible.")
    ],
    target: Target,
    login: Login,
) -> None:
    """Change the pace of a run in progress."""
    print(f"at pace {pace:g} from {_ask(target, login, command='pace', pace=pace)['time']:.12g} s")


def stop(target: Target, login: Login) -> None:
    """End a run now. `cotick resume` can finish it."""
    print(f"stopping at {_ask(target, login, command='stop')['time']:.12g} s")


def _ask(target: Target, login: Login, patience_s: float = _PATIENCE_S, **fields: Any) -> dict[str, Any]:
    import asyncio

    from cotick.bus.request import request
    from cotick_protocol.codec import CodecError, to_json
    from cotick_protocol.outside import Command, Reply, Status, is_answer, read_form

    broker, topics = contact(target, login)
    request_id = secrets.token_hex(8)
    payload = to_json({**fields, "id": request_id, "by": "the command line"})
    # The status comes each second unasked, even while the coordinator is held up.
    reply_topic = topics.status if fields["command"] == "status" else topics.reply(request_id)
    is_wanted = partial(is_answer, Status if reply_topic == topics.status else Reply)
    try:
        read_form(Command, payload)
        answer: dict[str, Any] = jsonlib.loads(
            asyncio.run(request(broker, topics.control, payload, reply_topic, patience_s, is_wanted))
        )
    except CodecError as error:
        raise InputError(str(error)) from None
    except TimeoutError:
        raise RunError(
            f"run {topics.run!r} at {broker.url} has not answered in {patience_s:g} s; "
            "if it is in a long step, the command takes effect after that"
        ) from None
    if answer.get("error"):
        raise InputError(answer["error"])
    return answer


def folder_of(target: Target) -> "RunFolder | None":
    """None if the run is known by its broker and its name."""
    from cotick.runs.folder import RunFolder

    if target.broker and target.run:
        return None
    path = target.folder or target.out
    if target.broker and not path:
        raise InputError("--broker needs --run, the name of the run")
    folder = RunFolder.existing(path) if path else RunFolder.the_running_one(target.run)
    if not folder.is_running():
        raise InputError(f"the run in {folder.path} is over")
    return folder


def _stored_status(folder: "RunFolder") -> dict[str, Any]:
    from cotick.runs.folder import read_json

    stored, silent_s = read_json(folder.status_file), 0.0
    with contextlib.suppress(FileNotFoundError):  # it has ended this moment
        silent_s = time.time() - folder.status_file.stat().st_mtime
    if silent_s > _PATIENCE_S:
        reason = "suspended, or in native code that holds the interpreter lock"
        stored["waiting_for"] = [{"host": "the coordinator", "reason": reason, "for_s": round(silent_s, 3)}]
    return stored


def contact(target: Target, login: Login) -> "tuple[Broker, Topics]":
    from cotick.bus.address import Broker
    from cotick.runs.folder import read_json

    if not (folder := folder_of(target)):
        assert target.broker and target.run
        return login.at(target.broker), o.topics_of(target.run)
    if not folder.broker_file.exists():
        raise InputError(
            f"the run in {folder.path} is in one process with no broker, so it answers only `cotick status`; "
            "stop it with Ctrl-C or SIGTERM, or start it with --ui or --broker"
        )
    stored = read_json(folder.broker_file)
    if target.broker or not stored["password"]:  # a private broker's password is for that broker alone
        broker = login.at(target.broker or stored["url"], stored["username"])
    else:
        broker = Broker.parse(stored["url"], username=stored["username"], password=stored["password"])
    return broker, o.topics_of(stored["run"])


def _status_text(status: dict[str, Any]) -> str:
    end = "" if status["until"] is None else f" of {status['until']:.12g} s"
    lines = [f"{status['run']}: {status['state']} at {status['time']:.12g} s{end}"]
    for wait in status["waiting_for"]:
        where = f"; it runs {printable(wait['whereabouts'])}" if "whereabouts" in wait else ""
        lines.append(f"waiting for {wait['host']}: {wait['reason']}, for {wait['for_s']:.1f} s{where}")
    for host in status["hosts"]:
        entities = ", ".join(host["entities"][:8]) + (", ..." if len(host["entities"]) > 8 else "")
        lines.append(f"host {host['name']} (process {host['pid']}, {host['state']}): {entities}")
    lines += [f"entity {path}: {'+'.join(mode)}" for path, mode in status["modes"].items()]
    lines += [f"packets set aside as {reason}: {count}" for reason, count in status["refused"].items()]
    return "\n".join(lines)
