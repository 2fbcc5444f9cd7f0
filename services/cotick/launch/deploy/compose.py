"""A plan as a Compose file."""

import hashlib
import ipaddress
import os
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

from cotick.bus.address import bracketed
from cotick.errors import InputError
from cotick.launch.deploy import setup
from cotick.launch.deploy.image import Recipe
from cotick.launch.deploy.output import Files, escaped, header, to_yaml, without_blanks
from cotick.launch.deploy.plan import METRICS_PORT, Plan
from cotick.launch.deploy.service import (
    BROKER,
    LOGIN_FOLDER,
    MOST_RESTARTS,
    RESULTS,
    STOP_GRACE_S,
    Limits,
    Port,
    Service,
)
from cotick.scenario.devices import SHARED_PASSWORD

_SCRIPT: Final = Path(__file__).with_name("supervise.sh")
_RESULTS_MOUNT: Final = f"./results:{RESULTS}:z"
_SCRIPT_MOUNT: Final = f"./config/{_SCRIPT.name}:{setup.SCRIPT}:ro,z"
_CHORE_LIMITS: Final = Limits(cpus=1, memory_mib=256)
# cotick's image has neither wget nor curl.
_ASK_IN_PYTHON: Final = (
    "import http.client as h, sys; c = h.HTTPConnection('127.0.0.1', {port}); "
    "c.request('GET', '{path}'); sys.exit(c.getresponse().status != 200)"
)


@dataclass(frozen=True)
class Compose:
    location: str
    publish_on: str = "127.0.0.1"
    log_format = "plain"

    def __post_init__(self) -> None:
        try:
            ipaddress.ip_address(self.publish_on)
        except ValueError:
            raise InputError(f"--publish-on is an IP address; not {self.publish_on!r:.80}") from None

    def address(self, plan: Plan, of: str, seen_by: str) -> str:
        return of

    def metrics_targets(self, plan: Plan) -> dict[str, str]:
        published = {
            name: f"{bracketed(port.address)}:{port.number}" for name, port in self._metrics(plan).items()
        }
        return published or {name: f"{name}:{METRICS_PORT}" for name in plan.scraped}

    def _metrics(self, plan: Plan) -> dict[str, Port]:
        """The machine's ports for a Prometheus that is outside Compose's network."""
        outside = plan.scraped if plan.choices.scraped_from_outside else []
        return {
            name: Port(METRICS_PORT + index, "tcp", self.publish_on) for index, name in enumerate(outside)
        }

    def files(self, plan: Plan, recipe: Recipe) -> Files:
        logins = [name for name, service in plan.services.items() if service.has_login]
        metrics = self._metrics(plan)
        services = {
            "setup": _setup(plan, recipe, logins),
            **{name: self._service(plan, each, metrics.get(name)) for name, each in plan.services.items()},
            "outcome": _supervised(Service("outcome", plan.image, (), _CHORE_LIMITS), plan),
        }
        stores = [name for name, service in plan.services.items() if service.storage not in ("", RESULTS)]
        volumes = ["state", *(f"login-{name}" for name in logins), *(f"data-{name}" for name in stores)]
        document = {
            "name": self._project(plan),
            "services": services,
            "volumes": {name: {} for name in volumes},
        }
        return {
            "compose.yaml": header("compose") + to_yaml(escaped(document)),
            f"config/{_SCRIPT.name}": _SCRIPT.read_bytes(),
        }

    def _project(self, plan: Plan) -> str:
        """Compose would use the folder's name, and two folders of one name would share their containers."""
        return f"{plan.name}-{hashlib.sha256(os.fsencode(self.location)).hexdigest()[:8]}"

    def _service(self, plan: Plan, service: Service, metrics: Port | None) -> dict[str, Any]:
        entry = _supervised(service, plan)
        ports = [_published(port, port.number) for port in service.device_ports]
        ports += [_published(metrics, METRICS_PORT)] if metrics else []
        if page := service.page_port:
            ports.append(_published(Port(page, "tcp", self.publish_on), page))
        if service.simulates and BROKER in plan.services:
            entry["depends_on"][BROKER] = {"condition": "service_started"}  # and so it is stopped last
        lifetime = {
            "restart": f"on-failure:{MOST_RESTARTS}",
            "stop_grace_period": f"{STOP_GRACE_S}s",
            "healthcheck": _health_check(service),
            "ports": ports,
        }
        return entry | without_blanks(lifetime)


def _container(service: Service) -> dict[str, Any]:
    cpus, memory_mib = service.limits
    return {
        "image": service.image,
        "user": f"{_reader_of_files(service)}:{service.user_id}",
        "cap_drop": ["ALL"],
        "security_opt": ["no-new-privileges:true"],
        "deploy": {"resources": {"limits": {"cpus": f"{cpus:g}", "memory": f"{memory_mib}M"}}},
    }


def _reader_of_files(service: Service) -> int:
    """A mounted file keeps its owner and its mode, and a key is seldom readable by anyone else."""
    states = (file.source.stat() for file in service.private_files)
    return next((state.st_uid for state in states if not state.st_mode & stat.S_IROTH), service.user_id)


def _setup(plan: Plan, recipe: Recipe, logins: list[str]) -> dict[str, Any]:
    """The one container that is root, for a moment, and the one that builds the image for all."""
    mounts = [f"login-{name}:{setup.LOGINS / name}" for name in logins]
    configs = {_SCRIPT.name, *(name for service in plan.services.values() for name, _ in service.configs)}
    mounts += [f"./config/{name}:{setup.CONFIGS / name}:z" for name in sorted(configs)]
    return _container(Service("setup", plan.image, (), _CHORE_LIMITS, user_id=0)) | {
        "build": {"context": recipe.context, "dockerfile": recipe.dockerfile},
        "pull_policy": "build",
        "entrypoint": ["python3", "-m", setup.__name__],
        "cap_add": ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID"],
        "network_mode": "none",
        "volumes": [_SCRIPT_MOUNT, f"state:{setup.STATE}", _RESULTS_MOUNT, *mounts],
    }


def _supervised(service: Service, plan: Plan) -> dict[str, Any]:
    environment: dict[str, str | None] = {**service.environment, **dict.fromkeys(service.secret_variables)}
    if any(name.startswith(SHARED_PASSWORD) for name in service.secret_variables):
        environment[SHARED_PASSWORD] = None
    if service.simulates:
        environment["SERVICE"], environment["MOST_RESTARTS"] = service.name, str(MOST_RESTARTS)
        environment["FINAL_STATUSES"] = " ".join(map(str, service.final_statuses))
    mounts = [_SCRIPT_MOUNT, f"state:{setup.STATE}{'' if service.simulates else ':ro'}"]
    mounts += [f"./config/{name}:{path}:ro,z" for name, path in service.configs]
    mounts += [f"login-{service.name}:{LOGIN_FOLDER}:ro"] if service.has_login else []
    for file in service.private_files:
        if ":" in str(file.source):
            raise InputError(f"Compose cannot mount {file.source}, since its path has a colon; move it")
        mounts.append(f"{file.source}:{file.path}:ro,z")
    if service.storage:
        mounts.append(
            _RESULTS_MOUNT if service.storage == RESULTS else f"data-{service.name}:{service.storage}"
        )
    own = {
        "pull_policy": "never" if service.image == plan.image else None,
        "entrypoint": None if service.simulates and not service.command else ["sh", str(setup.SCRIPT)],
        "command": list(service.command),
        "working_dir": service.folder,
        "environment": environment,
        "volumes": mounts,
        "depends_on": {"setup": {"condition": "service_completed_successfully"}},
    }
    return _container(service) | without_blanks(own)


def _health_check(service: Service) -> dict[str, Any] | None:
    if not service.health:
        return None
    port, _, path = service.health
    if service.simulates:
        test = ["python3", "-IS", "-c", _ASK_IN_PYTHON.format(port=port, path=path)]
    elif path:
        test = ["wget", "-q", "-O", "/dev/null", f"http://127.0.0.1:{port}{path}"]
    else:
        test = ["nc", "-w", "3", "127.0.0.1", str(port)]
    return {"test": ["CMD", *test], "interval": "10s", "timeout": "5s", "retries": 6, "start_period": "60s"}


def _published(port: Port, inside: int) -> str:
    address = f"{bracketed(port.address)}:" if port.address else ""
    return f"{address}{port.number}:{inside}/{port.protocol}"
