"""From a scenario to the services that run it, whatever starts them."""

import ipaddress
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Final, Literal, Protocol
from urllib.parse import urlsplit

from cotick import hash_seed
from cotick.bus.access import Permit, Role, access_list
from cotick.bus.address import Broker, is_loopback
from cotick.errors import InputError
from cotick.launch.deploy import support
from cotick.launch.deploy.confidential import refuse_secret
from cotick.launch.deploy.image import full_name
from cotick.launch.deploy.output import Files
from cotick.launch.deploy.project import Project
from cotick.launch.deploy.service import (
    BROKER,
    COORDINATOR,
    GRAFANA,
    PASSWORD_FILE,
    PROMETHEUS,
    RESULTS,
    Config,
    Health,
    Limits,
    Port,
    PrivateFile,
    Service,
    legal_name,
)
from cotick.launch.launcher import Launcher
from cotick.scenario.devices import EMULATOR, LOGIN_FILES, Device, Endpoint
from cotick.scenario.source import existing_file

log = logging.getLogger(__name__)

METRICS_PORT: Final = 9464
MOST_HOSTS: Final = 500

_RESERVED: Final = (COORDINATOR, BROKER, PROMETHEUS, GRAFANA, "setup", "outcome", "fetch", "localhost")
_AUTHORITY: Final = Config("broker-ca.pem", "/etc/cotick/broker-ca.pem")
_WITH_PASSWORD: Final = (
    "sh",
    "-c",
    'COTICK_PASSWORD=$(cat "$COTICK_PASSWORD_FILE") COTICK_PASSWORD_FILE= exec "$@"',
    "sh",
)


class Platform(Protocol):
    @property
    def log_format(self) -> str: ...

    def address(self, plan: "Plan", of: str, seen_by: str) -> str:
        """The name by which one service reaches the broker or Prometheus."""

    def metrics_targets(self, plan: "Plan") -> dict[str, str]:
        """HOST:PORT, by service, as Prometheus sees them."""


@dataclass(frozen=True)
class Choices:
    flags: Sequence[str]  # the coordinator's, as the user gave them
    patience: str  # how long they all wait for each other
    limits: Limits
    image: str | None = None
    broker: Broker | None = None  # None for one of our own
    prometheus: str | None = None  # likewise, or a URL, or "none"

    @property
    def scraped_from_outside(self) -> bool:
        return self.prometheus not in (None, "none")


class Plan:
    def __init__(self, run: Launcher, project: Project, choices: Choices, platform: Platform) -> None:
        self.name = legal_name(f"cotick-{run.controller.manifest.name}")
        self.image = full_name("--image", choices.image or f"localhost/{self.name}")
        self.choices = choices
        self.services: dict[str, Service] = {}
        self.configs: Files = {}
        self._run_name = run.controller.manifest.name
        self._project, self._platform = project, platform
        self._permits: list[Permit] = []
        hosts = list(dict.fromkeys(run.plan.values()))
        if len(hosts) > MOST_HOSTS:
            raise InputError(f"{len(hosts)} containers are more than {MOST_HOSTS}; pack them with --hosts N")
        self._add_coordinator()
        for host in hosts:
            if host in run.images:
                self._add_supplier(host, run.images[host], run.commands[host])
            elif host in run.commands:
                self._add_foreign_host(host, run.commands[host])
            else:
                self._add_host(host)
        for name, devices in _gateways(list(run.devices.values())):
            self._add_gateway(name, devices)
        if run.controller.open_to and not choices.broker:
            log.warning("the scenario has `open_to`, and joiners need a --broker that they can reach")
        self._add_broker()
        self._add_monitoring()

    @property
    def scraped(self) -> list[str]:
        return [name for name, service in self.services.items() if service.simulates and service.health]

    def _add_coordinator(self) -> None:
        # It can command the run as it is. These roles let `cotick status` work in its container.
        roles = [(Role.COORDINATOR, ""), (Role.OPERATOR, ""), (Role.OBSERVER, "")]
        flags = ["--restartable", f"--out={RESULTS}", *self.choices.flags]
        service = self._cotick(COORDINATOR, roles, ["coordinator", *flags], [])
        self.services[COORDINATOR] = replace(service, storage=RESULTS, final_statuses=(0, 1, 2, 130))

    def _add_host(self, host: str) -> None:
        name = self._name_for(host)
        self.services[name] = self._cotick(name, [(Role.HOST, host)], ["entity"], [host])

    def _add_foreign_host(self, host: str, command: Sequence[str]) -> None:
        if not command:
            raise InputError(f"{host} has no `command` or `image`, so there is nothing to start")
        log.warning("%s runs %r, which must be in the image: see --package", host, command[0])
        service = self._foreign(host, command)
        self.services[service.name] = replace(service, folder=str(self._project.folder))

    def _add_supplier(self, host: str, image: str, command: Sequence[str]) -> None:
        """Its image has its own working folder, and with no command its own entry point."""
        service = self._foreign(host, command)
        self.services[service.name] = replace(
            service,
            image=full_name(f"the `image` of {host}", image),
            folder="",
            environment={**service.environment, **hash_seed.container_environment()},
        )

    def _foreign(self, host: str, command: Sequence[str]) -> Service:
        member = self._member(self._name_for(host), [(Role.HOST, host)])
        return replace(
            member,
            command=[*(_WITH_PASSWORD if member.has_login and command else ()), *command],
            environment={**member.environment, "COTICK_NAME": host},
            final_statuses=(1, 2, 126, 127, 130),  # also a program that is missing, and a stopped run
        )

    def _add_gateway(self, wanted_name: str, devices: Sequence[Device]) -> None:
        name, ports, moved, files, passwords = self._name_for(wanted_name), [], [], [], []
        for device in devices:
            for key, protocol, (host, port) in _listeners(device):
                owner = device.name if key == "listen" else f"{device.name}.nmea"
                ports.append(Port(port, protocol, _published_on(host), owner))
                # The machine's address is not the container's.
                moved.append(f"devices.{device.name}.{key}={protocol}://0.0.0.0:{port}")
            if device.plays or device.is_emulated:
                continue
            _warn_of_loopback(f"device {device.name}", device.address or "")
            for key in (key for key in LOGIN_FILES if key in device.login):
                source = existing_file(Path(device.login[key]), device.entries[key].where)
                files.append(PrivateFile(f"{name}.{key}", source))
                moved.append(f"devices.{device.name}.{key}={files[-1].path}")
            if device.has_user and not device.login.keys() & {"password_file", "cert_file"}:
                passwords.append(device.password_variable)
        roles = [(Role.DEVICE, device.name) for device in devices]
        service = self._cotick(name, roles, ["gateway"], [device.name for device in devices], moved)
        variables = [*service.secret_variables, *passwords]
        self.services[name] = replace(
            service, device_ports=ports, private_files=files, secret_variables=variables
        )

    def _name_for(self, text: str) -> str:
        return legal_name(text, {*_RESERVED, *self.services})

    def _cotick(
        self,
        name: str,
        roles: Sequence[tuple[Role, str]],
        command: Sequence[str],
        arguments: Sequence[str],
        overrides: Sequence[str] = (),
    ) -> Service:
        member, project = self._member(name, roles), self._project
        settings = [f"--set={override}" for override in (*project.overrides, *overrides)]
        observed = {
            "COTICK_METRICS_HOST": "0.0.0.0",
            "COTICK_METRICS_PORT": str(METRICS_PORT),
            "COTICK_LOG_FORMAT": self._platform.log_format,
        }
        return replace(
            member,
            command=["cotick", *command, *settings, "--", project.reference, *arguments],
            environment={**member.environment, **observed, **hash_seed.container_environment()},
            health=Health(METRICS_PORT, "/healthz", "/readyz"),
        )

    def _member(self, name: str, roles: Sequence[tuple[Role, str]]) -> Service:
        """What all that take part in the run have in common: a way to the broker."""
        theirs = self.choices.broker
        user = theirs.username if theirs else name
        self._permits += [Permit(user, *role) for role in roles] if user else []
        ours = f"mqtt://{self._platform.address(self, BROKER, name)}:{support.MQTT_PORT}"
        environment = {
            "COTICK_BROKER": theirs.url if theirs else ours,
            "COTICK_RUN": self._run_name,
            "COTICK_PATIENCE": self.choices.patience,
            "COTICK_USERNAME": user,
            "COTICK_PASSWORD_FILE": None if theirs else PASSWORD_FILE,
            "COTICK_CA_FILE": _AUTHORITY.path if theirs and theirs.ca_file else None,
        }
        return Service(
            name,
            self.image,
            (),
            self.choices.limits,
            folder=str(self._project.working_folder),
            environment={key: value for key, value in environment.items() if value},
            secret_variables=["COTICK_PASSWORD"] if theirs and user else [],
            has_login=not theirs,
            configs=[_AUTHORITY] if theirs and theirs.ca_file else [],
            final_statuses=(1, 2),
        )

    def _add_broker(self) -> None:
        if self._permits:
            self.configs[support.ACCESS_LIST.name] = access_list(self._permits, self._run_name).encode()
        if not (theirs := self.choices.broker):
            self.services[BROKER] = support.MOSQUITTO_SERVICE
            self.configs |= support.mosquitto_configs()
            return
        _warn_of_loopback("the broker", theirs.url)
        if theirs.ca_file:
            refuse_secret(Path(theirs.ca_file))
            self.configs[_AUTHORITY.name] = Path(theirs.ca_file)

    def _add_monitoring(self) -> None:
        if (url := self.choices.prometheus) == "none":
            return
        if url:
            _warn_of_loopback("Prometheus", url)
        else:
            self.services[PROMETHEUS] = support.PROMETHEUS_SERVICE
            url = f"http://{self._platform.address(self, PROMETHEUS, GRAFANA)}:{support.PROMETHEUS_PORT}"
        self.services[GRAFANA] = support.GRAFANA_SERVICE
        self.configs |= support.prometheus_configs(self._platform.metrics_targets(self))
        self.configs |= support.grafana_configs(url)


def _gateways(devices: Sequence[Device]) -> Iterator[tuple[str, Sequence[Device]]]:
    """Emulators hear each other through a folder, so they share a container."""
    for device in devices:
        if device.is_vacant:
            log.warning(
                "%s admits undeclared units, whose gateways need a --broker that they can reach", device.name
            )
        elif not device.is_emulated:
            yield f"gateway-{device.name}", [device]
    if emulated := [device for device in devices if device.is_emulated]:
        yield "emulators", emulated


def _listeners(device: Device) -> Iterator[tuple[str, Literal["tcp", "udp"], Endpoint]]:
    if device.listen and device.address != EMULATOR and not device.plays:
        yield "listen", "udp", device.listen
    if device.nmea:
        yield "nmea.listen", "tcp", device.nmea.listen


def _published_on(host: str) -> str:
    try:
        return "" if ipaddress.ip_address(host).is_unspecified else host
    except ValueError:  # ports are published on addresses, not on names
        return "127.0.0.1" if is_loopback(host) else ""


def _warn_of_loopback(what: str, url: str) -> None:
    if is_loopback(urlsplit(url).hostname or ""):
        log.warning("%s is at %s, which in a container is the container itself", what, url)
