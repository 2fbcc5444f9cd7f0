"""A plan as Kubernetes manifests: a Job for each service that simulates.

The broker is a sidecar of the coordinator, which is how it ends with the run.
Prometheus and Grafana are Deployments, since they must outlive the coordinator to report its death.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Final, TypeAlias

from cotick.errors import InputError, suggestion
from cotick.launch.deploy.image import Recipe, is_local
from cotick.launch.deploy.output import Files, escaped, header, to_yaml, without_blanks
from cotick.launch.deploy.plan import METRICS_PORT, Plan
from cotick.launch.deploy.service import (
    BROKER,
    COORDINATOR,
    MOST_RESTARTS,
    PASSWORD_FILE,
    RESULTS,
    STOP_GRACE_S,
    USER_ID,
    Health,
    Limits,
    Port,
    Service,
)
from cotick.launch.deploy.support import MQTT_PORT

Manifest: TypeAlias = dict[str, Any]

RUN_FILE: Final = "run.yaml"
FETCH_FILE: Final = "fetch/pod.yaml"  # below the others, so that `kubectl apply -f DIR` passes it by
SOURCES_ANNOTATION: Final = "cotick/login-files"  # of a Job: by their keys in the Secret, where its files are

_DATA: Final = RESULTS.rpartition("/")[0]  # the volume's top may hold a lost+found
_API_VERSIONS: Final = {"Job": "batch/v1", "Deployment": "apps/v1"}
_LABEL: Final = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")
# `kubectl apply` copies an object into one of its own annotations, which may have 256 KiB together.
_MOST_CONFIG_BYTES: Final = 255 * 1024


@dataclass(frozen=True)
class Kubernetes:
    namespace: str | None = None
    pull_secret: str | None = None
    storage_class: str | None = None
    storage_mib: int = 5 * 1024
    device_service: str = "NodePort"
    node_ports: Mapping[str, int] = field(default_factory=dict)  # by DEVICE, or DEVICE.nmea
    log_format = "json"

    def __post_init__(self) -> None:
        for flag, labels in (
            ("--namespace", [self.namespace] if self.namespace else []),
            ("--pull-secret", self.pull_secret.split(".") if self.pull_secret else []),
            ("--storage-class", self.storage_class.split(".") if self.storage_class else []),
        ):
            if not all(map(_LABEL.fullmatch, labels)):
                raise InputError(
                    f"{flag}: {'.'.join(labels)!r:.80} is not a name in Kubernetes; "
                    "write up to 63 small letters, digits and inner hyphens"
                )

    def address(self, plan: Plan, of: str, seen_by: str) -> str:
        if of != BROKER:
            return f"{of}.{plan.name}"
        return "127.0.0.1" if seen_by == COORDINATOR else f"{plan.name}-{of}"

    def metrics_targets(self, plan: Plan) -> dict[str, str]:
        domain = f"{plan.name}.{self.namespace}.svc" if self.namespace else plan.name
        return {name: f"{name}.{domain}:{METRICS_PORT}" for name in plan.scraped}

    def files(self, plan: Plan, recipe: Recipe) -> Files:
        claim = {
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": self.storage_class,
            "resources": {"requests": {"storage": f"{self.storage_mib}Mi"}},
        }
        volume = self._object(plan, "PersistentVolumeClaim", "", spec=without_blanks(claim))
        fetcher = Service("fetch", plan.image, ["sleep", "3600"], Limits(1, 256), storage=RESULTS)
        fetching = self._pod(plan, fetcher, []) | {"terminationGracePeriodSeconds": 1}
        opening = header("kubernetes")
        return {
            RUN_FILE: opening + to_yaml(*self._run(plan)),
            "results.yaml": opening + to_yaml(volume),  # apart, so that deleting the run keeps them
            FETCH_FILE: opening + to_yaml(self._object(plan, "Pod", fetcher.name, spec=fetching)),
        }

    def _run(self, plan: Plan) -> Iterator[Manifest]:
        owners = [port.of for service in plan.services.values() for port in service.device_ports]
        for name in self.node_ports.keys() - owners:
            raise InputError(
                f"--node-port: {name!r:.80} has no port to listen on; {suggestion(name, owners)}"
            )
        used = {name for service in plan.services.values() for name, _ in service.configs}
        if data := {name: _text(content) for name, content in plan.configs.items() if name in used}:
            if len(json.dumps(data)) > _MOST_CONFIG_BYTES:
                raise InputError(
                    f"the configuration of {len(plan.services)} containers is too long for `kubectl apply`; "
                    "pack the entities with --hosts N, or give a shorter --run"
                )
            yield self._object(plan, "ConfigMap", "", data=data)
        # It gives each pod a name, SERVICE.RUN, for Prometheus.
        yield self._endpoint(plan, "", "", [Port(METRICS_PORT)], clusterIP="None")
        if BROKER in plan.services:
            yield self._endpoint(plan, BROKER, COORDINATOR, [Port(MQTT_PORT)])
        sidecars = [service for service in plan.services.values() if service.name == BROKER]
        for name, service in plan.services.items():
            if service.device_ports:
                yield self._endpoint(plan, name, name, service.device_ports, type=self.device_service)
            if service.simulates:
                yield self._job(plan, service, sidecars if name == COORDINATOR else [])
            elif name != BROKER:
                yield self._deployment(plan, service)

    def _object(self, plan: Plan, kind: str, component: str, **content: Any) -> Manifest:
        name = f"{plan.name}-{component}" if component else plan.name
        metadata = without_blanks(
            {"name": name, "namespace": self.namespace, "labels": _labels(plan, component)}
        )
        return {
            "apiVersion": _API_VERSIONS.get(kind, "v1"),
            "kind": kind,
            "metadata": metadata,
            **content,
        }

    def _endpoint(self, plan: Plan, name: str, pod: str, ports: Sequence[Port], **kind: str) -> Manifest:
        listed = [
            {"name": f"{port.protocol}-{port.number}", "port": port.number, "protocol": port.protocol.upper()}
            | without_blanks({"nodePort": self.node_ports.get(port.of)})
            for port in ports
        ]
        # A pod is ready when all of its containers are, and the coordinator needs the bus before it is.
        spec = {**kind, "selector": _labels(plan, pod), "ports": listed, "publishNotReadyAddresses": True}
        return self._object(plan, "Service", name, spec=spec)

    def _job(self, plan: Plan, service: Service, sidecars: Sequence[Service]) -> Manifest:
        final = [status for status in service.final_statuses if status]
        rules = [
            {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]},
            {
                "action": "FailJob",
                "onExitCodes": {"containerName": service.name, "operator": "In", "values": final},
            },
        ]
        metadata: Manifest = {"labels": _labels(plan, service.name)}
        if service.health and plan.choices.scraped_from_outside:
            metadata["annotations"] = {
                "prometheus.io/scrape": "true",
                "prometheus.io/port": str(METRICS_PORT),
            }
        spec = {
            "backoffLimit": MOST_RESTARTS,
            "podFailurePolicy": {"rules": rules},  # with it, no pod is replaced before it has ended
            "template": {"metadata": metadata, "spec": self._pod(plan, service, sidecars)},
        }
        job = self._object(plan, "Job", service.name, spec=spec)
        if sources := {file.key: str(file.source) for file in service.private_files}:
            job["metadata"]["annotations"] = {SOURCES_ANNOTATION: json.dumps(sources)}
        return job

    def _deployment(self, plan: Plan, service: Service) -> Manifest:
        labels = _labels(plan, service.name)
        pod = self._pod(plan, service, []) | {"restartPolicy": "Always"}
        spec = {
            "selector": {"matchLabels": labels},
            "strategy": {"type": "Recreate"},  # two pods would share one host name
            "template": {"metadata": {"labels": labels}, "spec": pod},
        }
        return self._object(plan, "Deployment", service.name, spec=spec)

    def _pod(self, plan: Plan, main: Service, sidecars: Sequence[Service]) -> Manifest:
        volumes = {
            mount["name"]: {"name": mount["name"], **source}
            for service in (main, *sidecars)
            for mount, source in _mounts(plan, service)
        }
        pod = {
            "restartPolicy": "Never",
            "hostname": main.name,
            "subdomain": plan.name,
            "terminationGracePeriodSeconds": STOP_GRACE_S,
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,  # a Service named cotick-metrics would set COTICK_METRICS_PORT
            "imagePullSecrets": [{"name": self.pull_secret}] if self.pull_secret else None,
            "securityContext": {
                "runAsNonRoot": True,
                "fsGroup": USER_ID,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "initContainers": [
                _container(plan, sidecar) | {"restartPolicy": "Always"} for sidecar in sidecars
            ],
            "containers": [_container(plan, main)],
            "volumes": list(volumes.values()),
        }
        return without_blanks(pod)


def _labels(plan: Plan, component: str) -> dict[str, str]:
    labels = {
        "app.kubernetes.io/name": "cotick",
        "app.kubernetes.io/instance": plan.name,
        "app.kubernetes.io/component": component,
    }
    return without_blanks(labels)


def _container(plan: Plan, service: Service) -> Manifest:
    cpus, memory_mib = service.limits
    variables: list[Manifest] = [
        {"name": name, "value": escaped(value)} for name, value in service.environment.items()
    ]
    variables += [
        {"name": name, "valueFrom": {"secretKeyRef": {"name": plan.name, "key": name}}}
        for name in service.secret_variables
    ]
    ports = [*service.device_ports, *([Port(service.health.port)] if service.health else [])]
    container = {
        "name": service.name,
        "image": service.image,
        # An image with no tag would always be pulled, though a local one can only have been loaded.
        "imagePullPolicy": "IfNotPresent" if is_local(service.image) else None,
        "command": escaped(list(service.command)),
        "workingDir": service.folder,
        "env": variables,
        "ports": [{"containerPort": port.number, "protocol": port.protocol.upper()} for port in ports],
        "volumeMounts": [mount for mount, _ in _mounts(plan, service)],
        "resources": {
            "requests": {"cpu": f"{min(100, round(cpus * 1000))}m", "memory": f"{min(128, memory_mib)}Mi"},
            "limits": {"cpu": f"{round(cpus * 1000)}m", "memory": f"{memory_mib}Mi"},
        },
        "securityContext": {
            "runAsUser": service.user_id,
            "runAsGroup": service.user_id,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
        },
    }
    return without_blanks(container) | (_probes(service.health) if service.health else {})


def _probes(health: Health) -> Manifest:
    def probe(path: str) -> Manifest:
        ask = (
            {"httpGet": {"path": path, "port": health.port}} if path else {"tcpSocket": {"port": health.port}}
        )
        return {**ask, "periodSeconds": 10, "timeoutSeconds": 5}

    # Ten minutes of silence: a large model is slow to build, and native code can hold the interpreter.
    # A startup probe on a sidecar would hold the coordinator back.
    return {
        "livenessProbe": probe(health.alive) | {"failureThreshold": 60},
        "readinessProbe": probe(health.ready),
    }


def _mounts(plan: Plan, service: Service) -> Iterator[tuple[Manifest, Manifest]]:
    """Each mount, with the source of its volume."""
    for name, path in service.configs:
        mount = {"name": "config", "mountPath": path, "subPath": name, "readOnly": True}
        yield mount, {"configMap": {"name": plan.name}}
    secrets = {service.name: PASSWORD_FILE} if service.has_login else {}
    for key, path in (secrets | {file.key: file.path for file in service.private_files}).items():
        name = f"login-{re.sub('[._]', '-', key)}"
        mount = {"name": name, "mountPath": path, "subPath": key, "readOnly": True}
        yield (
            mount,
            {"secret": {"secretName": plan.name, "items": [{"key": key, "path": key}], "defaultMode": 0o440}},
        )
    if service.storage == RESULTS:
        yield {"name": "results", "mountPath": _DATA}, {"persistentVolumeClaim": {"claimName": plan.name}}
    elif service.storage:
        yield {"name": f"data-{service.name}", "mountPath": service.storage}, {"emptyDir": {}}


def _text(content: bytes | Path) -> str:
    return (content.read_bytes() if isinstance(content, Path) else content).decode()
