"""Options that go together. A command names a group as one parameter, and is given an instance of it."""

import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from typing import TYPE_CHECKING, Any

from cotick.cli import options as o
from cotick.errors import InputError
from cotick.monitor import logs

if TYPE_CHECKING:
    from cotick.bus.address import Broker
    from cotick.coordinator.membership import Policy
    from cotick.launch.hosting import Hosting
    from cotick.monitor.monitor import Monitor
    from cotick.runs.folder import Manifest
    from cotick.scenario import Scenario


@dataclass(frozen=True)
class Experiment:
    """What decides the result, besides the scenario."""

    until: o.Until = None
    seed: o.Seed = None
    overrides: o.Overrides = None
    record: o.Record = o.Recording.ALL
    max_microsteps: o.MaxMicrosteps = None
    pace: o.Pace = None
    on_lag: o.OnLag = None
    max_lag: o.MaxLag = None
    rules: o.Rules = None

    def __post_init__(self) -> None:
        if self.rules:  # from here on they are overrides like any other
            vars(self).update(overrides=o.with_rules(self.rules, self.overrides), rules=None)

    def manifest(self, scenario: "Scenario", where: "Hosting", name: str | None) -> "Manifest":
        from cotick.launch.manifests import new_manifest

        if self.max_microsteps is not None and self.max_microsteps < 1:
            raise InputError("--max-microsteps is a number from 1 up")
        if self.pace and not 1e-9 <= self.pace <= 1e9:
            raise InputError(f"--pace is simulated seconds per second, or 0; not {self.pace:g}")
        return new_manifest(
            scenario,
            where,
            name,
            None if self.until is None else o.nanoseconds("--until", self.until, scenario.project.calendar),
            seed=self.seed,
            record=self.record is not o.Recording.NONE,
            fields=self.record is o.Recording.FIELDS,
            every_field=self.record is o.Recording.FIELDS,
            max_microsteps=self.max_microsteps,
            pace=self.pace,
            on_lag=self.on_lag,
            max_lag_s=None if self.max_lag is None else o.seconds("--max-lag", self.max_lag),
        )


@dataclass(frozen=True)
class Destination:
    out: o.Out = None
    force: o.Force = False


@dataclass(frozen=True)
class Monitoring:
    log_level: o.Logging = o.LogLevel.INFO
    log_format: o.LogForm = o.LogFormat.PLAIN
    metrics_port: o.MetricsPort = None
    metrics_host: o.MetricsHost = "127.0.0.1"

    def start(self, role: str, run: str | None = None, name: str | None = None) -> "Monitor":
        from cotick.monitor.monitor import Monitor

        logs.start(role, run, self.log_level.value, self.log_format.value)
        return Monitor(role, name or role, self.metrics_host, self.metrics_port)


@dataclass(frozen=True)
class Display(Monitoring):
    json: o.Json = False


@dataclass(frozen=True)
class Login:
    """A password is never a flag, which anyone could read in the list of processes."""

    username: o.Username = None
    password_file: o.PasswordFile = None
    ca_file: o.CaFile = None
    cert_file: o.CertFile = None
    key_file: o.KeyFile = None

    def at(self, url: str, usual_username: str | None = None) -> "Broker":
        from cotick.bus.address import Broker

        return Broker.parse(
            url,
            username=self.username or usual_username,
            password=os.environ.get("COTICK_PASSWORD"),
            password_file=self.password_file,
            ca_file=self.ca_file,
            cert_file=self.cert_file,
            key_file=self.key_file,
        )


@dataclass(frozen=True)
class Recovery:
    on_failure: o.Failing = o.OnFailure.RESTART
    host_timeout: o.HostTimeout = "60s"
    join_timeout: o.JoinTimeout = "60s"
    checkpoint_every: o.CheckpointEvery = "30s"

    def policy(self) -> "Policy":
        from cotick.coordinator.membership import Policy

        return Policy(
            self.on_failure.value,
            o.limit_s("--host-timeout", self.host_timeout),
            o.limit_s("--join-timeout", self.join_timeout),
            o.limit_s("--checkpoint-every", self.checkpoint_every),
        )


def spelled_out(command: Callable[..., None]) -> Callable[..., None]:
    """The command as typer needs it: each dataclass among its parameters is replaced by its fields."""
    parameters: list[inspect.Parameter] = []
    groups: dict[str, tuple[Any, list[str]]] = {}
    for name, parameter in inspect.signature(command).parameters.items():
        if isinstance(group := parameter.annotation, type) and is_dataclass(group):
            fields = inspect.signature(group).parameters
            groups[name] = (group, list(fields))
            parameters += fields.values()
        else:
            parameters.append(parameter)

    def flat(**given: Any) -> None:
        for name, (group, fields) in groups.items():
            given[name] = group(*map(given.pop, fields))
        command(**given)

    signature = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in parameters])
    flat.__doc__, vars(flat)["__signature__"] = command.__doc__, signature
    return flat
