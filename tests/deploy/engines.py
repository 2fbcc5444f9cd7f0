"""Stand-ins for Compose and Kubernetes: they start what the files say, and restart it by their rules.

They know nothing of cotick. Grafana cannot be had here, so they pass it by.
"""

import os
import shutil
import signal
import subprocess

from ruamel.yaml import YAML

from tests.commands import eventually
from tests.deploy.machines import Container

ENTRY_POINTS = {"example.org/cotick-tap": ["cotick", "supply", "/scenario/tank.py:Tap"]}  # of other images


def read_yaml(file):
    """As YAML 1.1, like Kubernetes."""
    yaml = YAML(typ="safe", pure=True)
    yaml.version = (1, 1)
    return list(yaml.load_all(file))


def expanded(text):
    assert "$" not in text.replace("$$", ""), f"{text!r} has a variable in it"
    return text.replace("$$", "$")


class Engine:
    def __init__(self, machines, folder, scenario_folder=None):
        self.machines, self.folder = machines, folder
        self.containers = {}
        self.lasting = {}  # those that do not end with the run
        self._scenario = scenario_folder or self._volume("scenario", 0o755)
        if not scenario_folder and (folder / "image/scenario").exists():
            shutil.copytree(folder / "image/scenario", self._scenario, dirs_exist_ok=True)

    def _volume(self, name, mode):
        if not (volume := self.machines.folder / "volumes" / name).exists():
            volume.mkdir(parents=True)
            volume.chmod(mode)
        return volume

    def _keep(self, image, container):
        container.is_cotick = "cotick" in image
        container.mounts += [(self._scenario, "/scenario", False)] if container.is_cotick else []
        if "grafana" not in image:
            self.containers[container.name] = container

    def until(self, condition):
        def tend():
            for container in self.containers.values():
                if container.process and (status := container.process.poll()) is not None:
                    container.process = None
                    container.statuses.append(status)
                    self._ended(container, status)
            return condition() or not self.running

        try:
            eventually(tend)
            assert condition()
        finally:
            print(self.logs())

    @property
    def running(self):
        return [container for container in self.containers.values() if container.process]

    def finish(self):
        """The exit statuses of each container's starts, once all have ended by themselves."""
        self.until(lambda: not self.running)
        return {name: container.statuses for name, container in self.containers.items()}

    def execute(self, name, *command):
        return self.machines.execute((self.containers | self.lasting)[name], *command)

    def logs(self):
        files = sorted((self.machines.folder / "logs").iterdir())
        return "".join(f"{file.name} | {line}\n" for file in files for line in file.read_text().splitlines())


class Compose(Engine):
    def __init__(self, machines, folder, scenario_folder=None):
        super().__init__(machines, folder, scenario_folder)
        self.services = read_yaml(folder / "compose.yaml")[0]["services"]
        self.results = folder / "results"
        for name, service in self.services.items():
            machines.add(name, [name])
            variables = service.get("environment", {})
            entry_point = service.get("entrypoint") or ENTRY_POINTS[service["image"]]
            container = Container(
                name,
                machine=name,
                command=[expanded(word) for word in (*entry_point, *service.get("command", ()))],
                user=service["user"],
                mounts=[self._mount(*volume.split(":")) for volume in service["volumes"]],
                environment={
                    key: expanded(value) if value else os.environ[key] for key, value in variables.items()
                },
                folder=expanded(service.get("working_dir", "/")),
                capabilities=service.get("cap_add", []),
            )
            self._keep(service["image"], container)

    def _mount(self, source, target, options=""):
        if not source.startswith("."):
            # A volume takes the owner of the image's folder, and Prometheus's image has one.
            path = self._volume(source, 0o777 if target == "/prometheus" else 0o755)
        elif not (path := self.folder / source).exists():
            path.mkdir()
        return path, target, "ro" in options.split(",")

    def up(self):
        self._stopping = False
        for container in self.containers.values():
            container.statuses = []
        self.machines.start(self.containers["setup"])
        assert self.finish()["setup"] == [0]
        for name, container in self.containers.items():
            if name != "setup":
                assert (
                    self.services[name]["depends_on"]["setup"]["condition"]
                    == "service_completed_successfully"
                )
                self.machines.start(container)

    def stop(self):
        """Each service before those that it depends on."""
        self._stopping = True
        needed = {name for service in self.services.values() for name in service.get("depends_on", ())}
        for group in ([each for each in self.running if each.name not in needed], self.running):
            for container in filter(lambda container: container.process, group):
                container.send(signal.SIGTERM)
            self.until(lambda group=group: not any(container.process for container in group))
        return self.finish()

    def is_healthy(self, name):
        form, *command = self.services[name]["healthcheck"]["test"]
        assert form == "CMD"
        return self.execute(name, *map(expanded, command)).returncode == 0

    def _ended(self, container, status):
        policy, _, most = self.services[container.name].get("restart", "no").partition(":")
        if status and policy == "on-failure" and len(container.statuses) <= int(most) and not self._stopping:
            self.machines.start(container)


class Kubernetes(Engine):
    def __init__(self, machines, folder, secret):
        super().__init__(machines, folder)
        manifests = [secret, *(each for file in sorted(folder.glob("*.yaml")) for each in read_yaml(file))]
        self._objects = {(each["kind"], each["metadata"]["name"]): each for each in manifests}
        assert len(self._objects) == len(manifests)
        self.jobs, self.outcomes, self._sidecars = {}, {}, {}
        for job in (each["spec"] for each in manifests if each["kind"] == "Job"):
            pod, labels = job["template"]["spec"], job["template"]["metadata"]["labels"]
            machines.add(pod["hostname"], self._names(pod, labels))
            [main], sidecars = pod["containers"], pod.get("initContainers", [])
            assert all(sidecar["restartPolicy"] == "Always" for sidecar in sidecars)
            for spec in (*sidecars, main):
                self._keep(spec["image"], self._container(pod, spec))
            self.jobs[main["name"]] = job
            self._sidecars[main["name"]] = [self.containers.get(sidecar["name"]) for sidecar in sidecars]
        for template in (each["spec"]["template"] for each in manifests if each["kind"] == "Deployment"):
            pod, [spec] = template["spec"], template["spec"]["containers"]
            machines.add(pod["hostname"], self._names(pod, template["metadata"]["labels"]))
            self._keep(spec["image"], self._container(pod, spec))
            if container := self.containers.pop(spec["name"], None):
                self.lasting[container.name] = container

    def _names(self, pod, labels):
        for (kind, name), service in self._objects.items():
            if kind == "Service" and service["spec"]["selector"].items() <= labels.items():
                if service["spec"].get("clusterIP") != "None":
                    yield name
                elif name == pod["subdomain"]:
                    yield f"{pod['hostname']}.{name}"

    def _container(self, pod, spec):
        volumes = {volume["name"]: volume for volume in pod.get("volumes", ())}
        group = pod["securityContext"]["fsGroup"]
        return Container(
            spec["name"],
            machine=pod["hostname"],
            command=[expanded(word) for word in spec["command"]],
            user="{runAsUser}:{runAsGroup}".format(**spec["securityContext"]),
            groups=[str(group)],
            mounts=[
                self._mount(mount, volumes[mount["name"]], group) for mount in spec.get("volumeMounts", ())
            ],
            environment={variable["name"]: self._value(variable) for variable in spec.get("env", ())},
            folder=spec.get("workingDir", "/"),
        )

    def _value(self, variable):
        if source := variable.get("valueFrom", {}).get("secretKeyRef"):
            return self._objects["Secret", source["name"]]["stringData"][source["key"]]
        return expanded(variable["value"])

    def _mount(self, mount, volume, group):
        path = self._volume(volume["name"], 0o2770)
        if claim := volume.get("persistentVolumeClaim"):
            assert ("PersistentVolumeClaim", claim["claimName"]) in self._objects
            self.results = path / "results"
        elif config := volume.get("configMap"):
            path /= mount["subPath"]
            path.write_text(self._objects["ConfigMap", config["name"]]["data"][mount["subPath"]])
        elif secret := volume.get("secret"):
            [key] = [item["key"] for item in secret["items"] if item["path"] == mount["subPath"]]
            path /= key
            path.write_text(self._objects["Secret", secret["secretName"]]["stringData"][key])
            path.chmod(secret["defaultMode"])
        os.chown(path, 0, group)
        return path, mount["mountPath"], mount.get("readOnly", False)

    def apply(self):
        for container in self.lasting.values():
            self.machines.start(container)
        for name in self.jobs:
            self._start_pod(name)

    def _start_pod(self, name):
        for container in (*filter(None, self._sidecars[name]), self.containers[name]):
            self.machines.start(container)

    def _ended(self, container, status):
        name, job = container.name, self.jobs[container.name]
        for sidecar in filter(None, self._sidecars[name]):
            sidecar.send(signal.SIGTERM)
            try:
                sidecar.process.wait(job["template"]["spec"]["terminationGracePeriodSeconds"])
            except subprocess.TimeoutExpired:
                sidecar.send(signal.SIGKILL)
            sidecar.statuses.append(sidecar.process.wait())
            sidecar.process = None
        rules = [
            rule["onExitCodes"] for rule in job["podFailurePolicy"]["rules"] if rule["action"] == "FailJob"
        ]
        final = any(rule["containerName"] == name and status in rule["values"] for rule in rules)
        if status and not final and len(container.statuses) <= job["backoffLimit"]:
            self._start_pod(name)
        else:
            self.outcomes[name] = "Failed" if status else "Complete"
