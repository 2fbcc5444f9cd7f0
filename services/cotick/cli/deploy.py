"""`cotick deploy`: the commands that put a scenario into containers."""

import contextlib
import json
import os
import shlex
import sys
from dataclasses import dataclass, fields
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Final
from urllib.parse import urlsplit

import typer

from cotick.cli import options as o
from cotick.cli.groups import Experiment, Recovery, spelled_out
from cotick.cli.options import flag
from cotick.errors import InputError

if TYPE_CHECKING:
    from cotick.launch.deploy.compose import Compose
    from cotick.launch.deploy.image import Recipe
    from cotick.launch.deploy.kubernetes import Kubernetes
    from cotick.launch.deploy.plan import Plan

_LEAST_MIB: Final = 64


class DeviceService(StrEnum):
    NODE_PORT = "NodePort"
    LOAD_BALANCER = "LoadBalancer"


Deployment = Annotated[Path, typer.Argument(metavar="DIR", help="What `cotick deploy kubernetes` wrote.")]


@dataclass(frozen=True)
class DeployedRecovery(Recovery):
    join_timeout: o.JoinTimeout = "10min"  # a machine may have an image to fetch first


@dataclass(frozen=True)
class Layout:
    scenario: o.Scenario
    out: Annotated[Path, flag("--out", "The folder to write the deployment to.", "DIR")]
    force: Annotated[bool, flag("--force", "Replace an earlier deployment there; results are kept.")] = False
    hosts: Annotated[str | None, o.option("--hosts", "Pack the entities into N containers.", "N|each")] = None
    name: o.RunName = None
    cpus: Annotated[float, flag("--cpus", "The most processors for each of cotick's containers.", "X")] = 1
    memory: Annotated[str, flag("--memory", "The most memory for each of cotick's containers.", "SIZE")] = (
        "1GiB"
    )
    broker: Annotated[str | None, flag("--broker", "Use this running broker, and deploy none.", "URL")] = None
    username: Annotated[
        str | None, flag("--username", "The user at that broker, for every service.", "NAME")
    ] = None
    ca_file: Annotated[str | None, flag("--ca-file", "For mqtts://: the authority to trust.", "FILE")] = None
    prometheus: Annotated[
        str | None,
        flag("--prometheus", "Use this running Prometheus, or have no monitoring.", "URL|none"),
    ] = None


@dataclass(frozen=True)
class Image:
    image: Annotated[
        str | None, flag("--image", "The image's name; by default localhost/cotick-RUN.", "NAME")
    ] = None
    base: Annotated[
        str | None,
        flag("--base-image", "The image to build on; by default python:3.N-slim of your version.", "NAME"),
    ] = None
    extras: Annotated[
        list[str] | None, flag("--extra", "An extra of cotick to add to the image.", "NAME")
    ] = None
    packages: Annotated[list[str] | None, flag("--package", "A Debian package to add.", "NAME")] = None
    included: Annotated[list[Path] | None, flag("--include", "A file or folder to add.", "PATH")] = None
    excluded: Annotated[list[str] | None, flag("--exclude", "Files or folders to leave out.", "GLOB")] = None


def compose(
    layout: Layout,
    experiment: Experiment,
    recovery: DeployedRecovery,
    image: Image,
    publish_on: Annotated[
        str, flag("--publish-on", "The machine's address for Grafana and Prometheus.", "IP")
    ] = "127.0.0.1",
) -> None:
    """Write a Compose file, and all that it needs, for one machine."""
    from cotick.launch.deploy.compose import Compose
    from cotick.launch.deploy.image import location

    _write(Compose(location(layout.out), publish_on), layout, experiment, recovery, image)
    print(f"  cd {shlex.quote(str(layout.out))}\n  docker compose up")


def kubernetes(
    layout: Layout,
    experiment: Experiment,
    recovery: DeployedRecovery,
    image: Image,
    namespace: Annotated[
        str | None, flag("--namespace", "The namespace; by default kubectl's.", "NAME")
    ] = None,
    pull_secret: Annotated[
        str | None, flag("--pull-secret", "The Secret for the image's registry.", "NAME")
    ] = None,
    storage_class: Annotated[
        str | None,
        flag("--storage-class", "The storage class of the results; it must support file locks.", "NAME"),
    ] = None,
    storage: Annotated[str, flag("--storage", "The room for the results.", "SIZE")] = "5GiB",
    device_service: Annotated[
        DeviceService, flag("--device-service", "How devices reach a gateway's ports.")
    ] = DeviceService.NODE_PORT,
    node_ports: Annotated[
        list[str] | None,
        flag("--node-port", "A fixed port on the nodes for a device's `listen`.", "DEVICE=N"),
    ] = None,
) -> None:
    """Write Kubernetes manifests, and the recipe for their image."""
    from cotick.launch.deploy.image import is_local
    from cotick.launch.deploy.kubernetes import Kubernetes

    cluster = Kubernetes(
        namespace,
        pull_secret,
        storage_class,
        _mib("--storage", storage),
        device_service.value,
        _node_ports(node_ports or []),
    )
    plan, recipe = _write(cluster, layout, experiment, recovery, image)
    context, out = layout.out / recipe.context, shlex.quote(str(layout.out))
    places = map(os.path.normpath, (context / recipe.dockerfile, context))
    build = ["docker", "build", "-t", plan.image, "-f", *places]
    delivery = (
        "# load it into the cluster, or push it: see --image"
        if is_local(plan.image)
        else f"docker push {plan.image}"
    )
    steps = [shlex.join(build), delivery]
    if any(
        service.has_login or service.secret_variables or service.private_files
        for service in plan.services.values()
    ):
        steps.append(f"cotick deploy secret {out} | kubectl create -f -")
    for step in (*steps, f"kubectl apply -f {out}", f"cotick deploy fetch {out} --out results"):
        print(f"  {step}")


def secret(deployment: Deployment) -> None:
    """Print the Secret that the manifests refer to, with new passwords, for `kubectl create -f -`."""
    from cotick.launch.deploy import cluster

    print(json.dumps(cluster.secret(deployment), indent=2))


def fetch(
    deployment: Deployment,
    out: Annotated[Path, flag("--out", "A new or empty folder.", "DIR")] = Path("results"),
) -> None:
    """Copy the run folder from the cluster, after its pods have ended."""
    from cotick.launch.deploy import cluster

    cluster.fetch(deployment, out)
    print(f"the results are in {out}")


def _write(
    platform: "Compose | Kubernetes",
    layout: Layout,
    experiment: Experiment,
    recovery: DeployedRecovery,
    image: Image,
) -> "tuple[Plan, Recipe]":
    from cotick.bus.address import Broker
    from cotick.launch.deploy.extras import extras_for
    from cotick.launch.deploy.image import recipe_for
    from cotick.launch.deploy.output import write
    from cotick.launch.deploy.plan import Choices, Plan
    from cotick.launch.deploy.project import Project
    from cotick.launch.deploy.service import Limits
    from cotick.launch.hosting import Hosting
    from cotick.launch.launcher import Launcher
    from cotick.scenario import load_scenario
    from cotick.working_folder import start_folder_kept

    o.start_logging(o.LogLevel.INFO)
    if not 0.01 <= layout.cpus <= 4096:
        raise InputError(f"--cpus is a number from 0.01 up; not {layout.cpus:g}")
    if not layout.broker and (layout.username or layout.ca_file):
        raise InputError("--username and --ca-file are for a --broker; the deployed one makes its own logins")
    choices = Choices(
        flags=[
            *_flags(experiment),
            *_flags(recovery),
            *([f"--hosts={layout.hosts}"] if layout.hosts else []),
        ],
        patience=recovery.join_timeout,
        limits=Limits(layout.cpus, _mib("--memory", layout.memory)),
        image=image.image,
        broker=Broker.parse(layout.broker, username=layout.username, ca_file=layout.ca_file)
        if layout.broker
        else None,
        prometheus=_prometheus(layout.prometheus),
    )
    where = Hosting(
        hosts=o.host_count(layout.hosts), start_hosts=False, broker=choices.broker, policy=recovery.policy()
    )
    with start_folder_kept(), contextlib.redirect_stdout(sys.stderr):
        scenario = load_scenario(layout.scenario, experiment.overrides or ())
        # The coordinator will make the same manifest, so this finds its input errors early.
        run = Launcher(scenario, experiment.manifest(scenario, where, layout.name), where, began_at=0)
    project = Project(
        scenario,
        layout.out,
        image.included or (),
        image.excluded or (),
        broker_login=bool(choices.broker and choices.broker.username),
    )
    plan = Plan(run, project, choices, platform)
    extras = extras_for(run, project, image.extras or ())
    recipe = recipe_for(project, layout.out, image.base, extras, image.packages or ())
    configs = {f"config/{name}": content for name, content in plan.configs.items()}
    write(platform.files(plan, recipe) | configs | recipe.files, layout.out, overwrite=layout.force)
    print(f"wrote {layout.out}, with {len(project.files)} of your files. Next:")
    return plan, recipe


def _flags(group: Experiment | DeployedRecovery) -> list[str]:
    """The flags that differ from the coordinator's defaults. `--set` is handled apart, for all services."""
    usual = Experiment() if isinstance(group, Experiment) else Recovery()
    given = {field.name: getattr(group, field.name) for field in fields(group) if field.name != "overrides"}
    return [
        f"--{name.replace('_', '-')}={value}"
        for name, value in given.items()
        if value != getattr(usual, name)
    ]


def _mib(flag: str, text: str) -> int:
    from pydantic import ByteSize, TypeAdapter

    with contextlib.suppress(ValueError):
        # Kubernetes writes 2Gi, and Docker 2g.
        size_bytes = TypeAdapter(ByteSize).validate_python(text.strip().rstrip("Bb") + "B")
        if size_bytes >= _LEAST_MIB * 2**20:
            return size_bytes >> 20
    raise InputError(f"{flag} is a size from {_LEAST_MIB}MiB up, such as 2GiB; not {text!r:.80}")


def _node_ports(assignments: list[str]) -> dict[str, int]:
    ports: dict[str, int] = {}
    for assignment in assignments:
        name, _, number = (part.strip() for part in assignment.rpartition("="))
        if not (name and number.isdecimal() and 0 < int(number) < 2**16):
            raise InputError(f"--node-port is DEVICE=PORT, such as obu=30400; not {assignment!r:.80}")
        if name in ports or int(number) in ports.values():
            raise InputError(f"--node-port {assignment} repeats a device or a port")
        ports[name] = int(number)
    return ports


def _prometheus(text: str | None) -> str | None:
    if text is None or text == "none":
        return text
    if "@" in text:
        raise InputError("--prometheus must not include a login, because a deployment stores no password")
    with contextlib.suppress(ValueError):
        if (url := urlsplit(text)).scheme in ("http", "https") and url.hostname:
            return text
    raise InputError(f"--prometheus is http://HOST:PORT, https://HOST:PORT or none; not {text!r:.80}")


app = typer.Typer(help="Put a scenario into containers, with Compose or on Kubernetes.", no_args_is_help=True)
for command in (compose, kubernetes, secret, fetch):
    app.command(command.__name__)(spelled_out(command))
