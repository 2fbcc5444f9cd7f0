"""A container, in terms that Compose and Kubernetes share."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final, Literal, NamedTuple

USER_ID: Final = 10001  # as in the Dockerfile; also the group
BROKER_USER_ID: Final = 1883  # `mosquitto`, in its image
RESULTS: Final = "/data/results"
LOGIN_FOLDER: Final = "/run/login"
PASSWORD_FILE: Final = f"{LOGIN_FOLDER}/password"
MOST_RESTARTS: Final = 10
STOP_GRACE_S: Final = 15

COORDINATOR: Final = "coordinator"
BROKER: Final = "broker"
PROMETHEUS: Final = "prometheus"
GRAFANA: Final = "grafana"

_NAME_LENGTH: Final = 30  # two of them and a hyphen must fit in a DNS label


class Port(NamedTuple):
    number: int
    protocol: Literal["tcp", "udp"] = "tcp"
    address: str = ""  # of the machine; empty for all of them
    of: str = ""  # DEVICE, or DEVICE.nmea


class Health(NamedTuple):
    """Paths for HTTP. Without them, an open port is all that is asked."""

    port: int
    alive: str = ""
    ready: str = ""


class Config(NamedTuple):
    name: str  # in the deployment's `config` folder
    path: str  # in the container


class PrivateFile(NamedTuple):
    """One of a device's login files. It stays where it is, and only the device's gateway is given it."""

    key: str  # its name in the container, and in a Kubernetes Secret
    source: Path

    @property
    def path(self) -> str:
        return f"/run/device-login/{self.key}"


class Limits(NamedTuple):
    cpus: float
    memory_mib: int


@dataclass(frozen=True)
class Service:
    name: str
    image: str
    command: Sequence[str]  # the program too; empty for the image's own entry point
    limits: Limits
    user_id: int = USER_ID
    folder: str = ""  # to work in
    environment: Mapping[str, str] = field(default_factory=dict)
    secret_variables: Sequence[str] = ()  # whoever starts the deployment has their values
    has_login: bool = False  # under the service's name, in PASSWORD_FILE; the broker has everyone's hash
    configs: Sequence[Config] = ()
    private_files: Sequence[PrivateFile] = ()
    storage: str = ""  # a folder that it writes to
    health: Health | None = None
    device_ports: Sequence[Port] = ()
    page_port: int = 0  # for a browser
    # The exit statuses that say that the run is over. After any other, but for 0, it is started again.
    final_statuses: Sequence[int] = ()

    @property
    def simulates(self) -> bool:
        """Whether it takes part in the run, rather than serving those that do."""
        return bool(self.final_statuses)


def legal_name(text: str, taken: Iterable[str] = ()) -> str:
    """A DNS label that begins with a letter, and is as like the text as it can be."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)).casefold()
    name = re.sub("[^a-z0-9]+", "-", plain).strip("-")
    if name[:1].isalpha() and len(name) <= _NAME_LENGTH and plain.isascii() and name not in taken:
        return name
    stem = name if name[:1].isalpha() else f"host-{name}"
    return f"{stem[: _NAME_LENGTH - 9].rstrip('-')}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"
