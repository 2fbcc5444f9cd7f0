"""The options that commands share. Each has a COTICK_* variable, for services in containers."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from cotick.errors import InputError
from cotick.monitor import logs
from cotick_protocol.time import LagPolicy, to_seconds

if TYPE_CHECKING:
    from cotick.dates import Calendar
    from cotick_protocol.topics import Topics


class Recording(StrEnum):
    ALL = "all"
    FIELDS = "fields"
    NONE = "none"


class OnFailure(StrEnum):
    RESTART = "restart"
    ABORT = "abort"


class BrokerKind(StrEnum):
    AUTO = "auto"
    MOSQUITTO = "mosquitto"
    AMQTT = "amqtt"


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"
    CRITICAL = "critical"


class LogFormat(StrEnum):
    PLAIN = "plain"
    JSON = "json"


def flag(name: str, help: str, metavar: str | None = None) -> Any:
    """An option with no variable, for a command to which a run's COTICK_SET or login would not apply."""
    return typer.Option(name, help=help, metavar=metavar)


def option(flag: str, help: str, metavar: str | None = None) -> Any:
    variable = "COTICK_" + flag.removeprefix("--").replace("-", "_").upper()
    return typer.Option(flag, help=help, metavar=metavar, envvar=variable)


Scenario = Annotated[
    str,
    typer.Argument(
        metavar="SCENARIO", envvar="COTICK_SCENARIO", help="A YAML file, file.py:Class, or an example's name."
    ),
]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")]
Until = Annotated[
    str | None, option("--until", "The end time, such as 90 or 10min; by default the scenario's.", "TIME")
]
Seed = Annotated[
    int | None, option("--seed", "The seed of every random stream; by default the scenario's, or 0.", "N")
]
Overrides = Annotated[
    list[str] | None,
    option("--set", "Set a field: size=8 of the top model, tank.cells=8 of a member.", "PATH=VALUE"),
]
Rules = Annotated[
    Path | None, option("--rules", "Start with the rules of an earlier run, or of a file.", "DIR|FILE")
]
Out = Annotated[Path | None, option("--out", "The run folder; by default a new one under ./runs.", "DIR")]
Force = Annotated[bool, option("--force", "Replace an earlier run in the --out folder.")]
Json = Annotated[bool, option("--json", "Print JSON.")]
Junit = Annotated[Path | None, option("--junit", "Write the verdicts to this file, as JUnit XML.", "FILE")]
InProcess = Annotated[bool, option("--in-process", "Run everything in this process, with no broker.")]
Hosts = Annotated[
    str | None,
    option(
        "--hosts",
        "Pack the entities, in order, into N processes, or give each its own. "
        "By default the scenario's placement applies.",
        "N|each",
    ),
]
Record = Annotated[
    Recording,
    option(
        "--record",
        "What to record. With none, the digest covers only the final state. "
        "With fields, the report also charts every model's fields.",
    ),
]
MaxMicrosteps = Annotated[
    int | None,
    option(
        "--max-microsteps", "The most microsteps in one instant; by default the scenario's, or 100000.", "N"
    ),
]
_BROKER = option("--broker", "A running broker: mqtt://HOST:PORT or mqtts://.", "URL")
_RUN = option(
    "--run",
    "The run's name in topics. By default it is the scenario's name, and `run` adds a random suffix "
    "on a --broker.",
    "NAME",
)
BrokerUrl = Annotated[str | None, _BROKER]
RunName = Annotated[str | None, _RUN]
RequiredBrokerUrl = Annotated[str, _BROKER]
RequiredRunName = Annotated[str, _RUN]
PrivateBroker = Annotated[
    BrokerKind,
    option(
        "--private-broker", "The broker to start when none is given; auto is Mosquitto if that is on PATH."
    ),
]
Username = Annotated[
    str | None, option("--username", "The user at the broker; COTICK_PASSWORD has the password.", "NAME")
]
PasswordFile = Annotated[str | None, option("--password-file", "A file that holds the password.", "FILE")]
CaFile = Annotated[str | None, option("--ca-file", "For mqtts://: the authority to trust.", "FILE")]
CertFile = Annotated[str | None, option("--cert-file", "For mqtts://: a client certificate.", "FILE")]
KeyFile = Annotated[str | None, option("--key-file", "The client certificate's key.", "FILE")]
Failing = Annotated[OnFailure, option("--on-failure", "What to do when a host dies.")]
HostTimeout = Annotated[
    str, option("--host-timeout", "How long a host may be silent before it is dead; 0: for ever.", "TIME")
]
JoinTimeout = Annotated[
    str,
    option(
        "--join-timeout",
        "How long to wait for the broker, the hosts and required devices; 0: for ever.",
        "TIME",
    ),
]
CheckpointEvery = Annotated[
    str, option("--checkpoint-every", "Wall time between checkpoints; 0: none.", "TIME")
]
Patience = Annotated[
    str, option("--patience", "How long the broker or coordinator may be absent; 0: for ever.", "TIME")
]
Pace = Annotated[float | None, option("--pace", "Simulated seconds per second; 0: as fast as possible.", "X")]
OnLag = Annotated[
    LagPolicy | None, option("--on-lag", "What a paced run does when it falls behind; by default catch-up.")
]
MaxLag = Annotated[
    str | None,
    option("--max-lag", "How late a step may be before --on-lag applies; by default 100ms.", "TIME"),
]
Logging = Annotated[LogLevel, option("--log-level", "The least severe level that is logged.")]
LogForm = Annotated[LogFormat, option("--log-format", "Log plain text, or JSON.")]
MetricsPort = Annotated[
    int | None, option("--metrics-port", "Serve /metrics, /healthz and /readyz; 0: on any free port.", "P")
]
MetricsHost = Annotated[str, option("--metrics-host", "The address on which metrics are served.", "HOST")]


def start_logging(level: LogLevel) -> None:
    """Starts logging for a command that is not a service."""
    logs.start(None, None, level.value, LogFormat.PLAIN.value)


def with_rules(rules: Path | None, overrides: list[str] | None) -> list[str]:
    from cotick.runs.rules import rule_overrides

    return [*(rule_overrides(rules) if rules else ()), *(overrides or ())]


def nanoseconds(flag: str, text: str, calendar: Calendar | None = None) -> int:
    """With a calendar, the text may be a date."""
    from cotick.scenario.durations import time_of_flag

    return time_of_flag(flag, text, calendar)


def seconds(flag: str, text: str, calendar: Calendar | None = None) -> float:
    return to_seconds(nanoseconds(flag, text, calendar))


def limit_s(flag: str, text: str) -> float | None:
    return seconds(flag, text) or None


def host_count(text: str | None, *, in_process: bool = False) -> int | Literal["each"] | None:
    if in_process and text:
        raise InputError("--in-process and --hosts contradict each other; give one")
    if text is None or text == "each":
        return "each" if text else None
    if not (text.isdecimal() and int(text) > 0):
        raise InputError(f"--hosts is a number from 1 up, or 'each'; not {text!r}")
    return int(text)


def topics_of(run: str) -> Topics:
    from cotick_protocol.topics import Topics

    try:
        return Topics(run)
    except ValueError as error:
        raise InputError(str(error)) from None
