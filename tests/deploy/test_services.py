"""The services in the Compose file and in the manifests for Kubernetes."""

import json
import os
import re
import sys
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from cotick.errors import InputError, RunError
from cotick.launch.deploy.output import to_yaml
from cotick.launch.deploy.service import legal_name
from tests.commands import MODELS, output_of
from tests.deploy.engines import read_yaml
from tests.deploy.projects import BENCH, MOTTO, deploy, write_files
from tests.deploy.written import TANK, files_in, objects_in, services_in
from tests.system import require

pytestmark = pytest.mark.usefixtures("empty_wheel")


def test_compose_reads_the_file_and_takes_nothing_in_it_for_a_variable(plant, out):
    deploy("compose", plant, "--out", out, "--set", f"no.{MOTTO}")
    compose, file = require("docker-compose"), out / "compose.yaml"
    if output_of(compose, "version", "--short").startswith("1."):  # Debian's, which knows no `name`
        file.write_text(re.sub("(?m)^name: .*\n", "", file.read_text()))
    printed = output_of(compose, "config", cwd=out)
    services = YAML(typ="safe").load(printed)["services"]
    assert f"--set=no.{MOTTO}".replace("$", "$$") in services["no"]["command"]  # it prints a Compose file
    assert {"coordinator", "no", "broker", "prometheus", "grafana"} < services.keys()


def test_each_folder_is_a_compose_project_of_its_own(tmp_path):
    def name_in(folder):
        deploy("compose", TANK, "--out", tmp_path / folder, "--prometheus", "none", "--force")
        return read_yaml(tmp_path / folder / "compose.yaml")[0]["name"]

    first, *others, again = map(name_in, ["a/site", "b/site", "部署", "a/site"])
    assert first == again and len({first, *others}) == 3
    assert all(re.fullmatch("cotick-tank-[0-9a-f]{8}", name) for name in others)


def test_the_manifests_fit_the_schemas_of_kubernetes(tmp_path, out, monkeypatch):
    monkeypatch.setenv("COTICK_DEVICE_PASSWORD", "1234")
    scenario = write_files(tmp_path / "project", BENCH)
    rig = "devices.probe.username=me"
    flags = ("--namespace", "no", "--pull-secret", "key", "--storage-class", "fast", "--storage", "2Gi")
    deploy("kubernetes", scenario, "--out", out, "--image", "example.org/bench:1", "--set", rig, *flags)
    (tmp_path / "secret.yaml").write_text(deploy("secret", out))
    files = [*out.glob("*.yaml"), out / "fetch/pod.yaml", tmp_path / "secret.yaml"]
    report = output_of(Path(sys.executable).with_name("kubernetes-validate"), "--strict", *files)
    manifests = [each for file in files for each in read_yaml(file)]
    assert report.count("passed for resource") == len(manifests) == 12
    assert {each["metadata"]["namespace"] for each in manifests} == {"no"}

    claim = objects_in(out, "PersistentVolumeClaim")["cotick-bench"]["spec"]
    assert (claim["storageClassName"], claim["resources"]["requests"]["storage"]) == ("fast", "2048Mi")
    pod = objects_in(out, "Job")["cotick-bench-tally"]["spec"]["template"]["spec"]
    assert (pod["imagePullSecrets"], pod["containers"][0]["image"]) == (
        [{"name": "key"}],
        "example.org/bench:1",
    )
    port = objects_in(out, "Service")["cotick-bench-gateway-probe"]["spec"]
    assert (port["type"], port["ports"]) == (
        "NodePort",
        [{"name": "udp-7001", "port": 7001, "protocol": "UDP"}],
    )
    secret = manifests[-1]["stringData"]
    assert secret.keys() == {
        "coordinator",
        "tally",
        "gateway-probe",
        "broker",
        "COTICK_DEVICE_PASSWORD_PROBE",
    }
    assert secret["tally"] != json.loads(deploy("secret", out))["stringData"]["tally"]

    monkeypatch.delenv("COTICK_DEVICE_PASSWORD")
    with pytest.raises(InputError, match="set COTICK_DEVICE_PASSWORD"):
        deploy("secret", out)


@pytest.mark.parametrize(
    ("flags", "hosts"),
    [
        (("--set", "size=10"), [f"n{index}" for index in range(20)]),
        (("--set", "size=10", "--hosts", "2"), ["host0", "host1"]),
    ],
)
def test_each_entity_has_a_container_unless_they_are_packed(flags, hosts, out):
    deploy("compose", f"{MODELS}/ring.py:Ring", "--out", out, "--prometheus", "none", *flags)
    services = services_in(out)
    assert list(services) == ["setup", "coordinator", *hosts, "broker", "outcome"]
    assert services[hosts[1]]["command"][-2:] == ["/scenario/ring.py:Ring", hosts[1]]


def test_a_group_shares_a_container_and_no_name_takes_another(tmp_path, out):
    names = ["broker", "Tap", "tap", "车辆", "路侧", "7", "-a", "x" * 200, "x" * 199]
    entities = dict.fromkeys([*names, "one", "two"], f"../{os.path.relpath(MODELS, tmp_path)}/tank.py:Tap")
    text = json.dumps({"entities": entities, "placement": {"both": ["one", "two"]}})
    deploy("compose", write_files(tmp_path / "project", {"s.yaml": text}), "--out", out)
    services = services_in(out)
    assert [each["command"][-1] for each in services.values() if "entity" in each.get("command", ())] == [
        *names,
        "both",
    ]
    assert services["broker"]["command"][0] == "mosquitto"


def test_a_supplier_gets_its_own_image_and_login_and_nothing_of_the_scenario(tmp_path, out):
    entities = {
        "pump": {"image": "example.org/acme/pump:3", "outputs": {"flow": "float"}},
        "valve": {"image": "valve", "command": ["./valve", "$fast"], "inputs": {"flow": "float"}},
    }
    scenario = write_files(tmp_path / "project", {"s.yaml": json.dumps({"entities": entities})})
    deploy("compose", scenario, "--out", out)
    pump, valve = (services_in(out)[name] for name in entities)
    assert (pump["image"], valve["image"]) == ("example.org/acme/pump:3", "docker.io/library/valve")
    assert not pump.keys() & {"entrypoint", "command", "working_dir", "pull_policy"}
    assert valve["command"][-2:] == ["./valve", "$$fast"]
    assert (pump["environment"]["COTICK_NAME"], pump["environment"]["COTICK_USERNAME"]) == ("pump", "pump")
    deploy("kubernetes", scenario, "--out", cluster := tmp_path / "cluster")
    [container] = objects_in(cluster, "Job")["cotick-s-pump"]["spec"]["template"]["spec"]["containers"]
    assert container["image"] == pump["image"] and not container.keys() & {"command", "workingDir"}


@pytest.mark.slow
@given(st.text())
@example("Ünï.cödé")
@example("a" + "-" * 20 + "b" * 40)
def test_any_text_becomes_a_legal_name(text):
    name = legal_name(text)
    assert re.fullmatch(r"[a-z]([a-z0-9-]{0,28}[a-z0-9])?", name)
    assert legal_name(text, {name}) != name or len(name.rpartition("-")[2]) == 8


@given(
    st.text(st.characters(codec="utf-8"))
    | st.text("a #:-\n'\"0")
    | st.sampled_from(["no", "ON", "1:30", "0o7", "~"])
)
def test_text_stays_text_in_either_version_of_yaml(text):
    for version in ((1, 1), (1, 2)):
        yaml = YAML(typ="safe", pure=True)
        yaml.version = version
        assert yaml.load(to_yaml({"list": [text]})) == {"list": [text]}


def test_a_gateway_listens_in_its_container_and_compose_publishes_the_port(tmp_path, out):
    deploy("compose", write_files(tmp_path / "project", BENCH), "--out", out)
    gateway = services_in(out)["gateway-probe"]
    assert gateway["ports"] == ["198.51.100.7:7001:7001/udp"]
    assert "--set=devices.probe.listen=udp://0.0.0.0:7001" in gateway["command"]


def test_a_chosen_hash_seed_reaches_every_service_that_runs_models(out, monkeypatch):
    monkeypatch.setenv("COTICK_HASH_SEED", "7")
    deploy("compose", TANK, "--out", out)
    services = services_in(out)
    seeds = [services[name]["environment"]["COTICK_HASH_SEED"] for name in ("coordinator", "tap", "tank")]
    assert seeds == ["7"] * 3


def test_an_existing_broker_and_prometheus_replace_ours(out, monkeypatch):
    monkeypatch.setenv("COTICK_PASSWORD", "sesame-77")
    theirs = ("--broker", "mqtts://lab@broker.example", "--prometheus", "http://watch.example:9090")
    deploy("compose", TANK, "--out", out, "--publish-on", "198.51.100.7", *theirs)
    services = services_in(out)
    assert list(services) == ["setup", "coordinator", "tap", "tank", "grafana", "outcome"]
    assert services["tap"]["environment"]["COTICK_BROKER"] == "mqtts://broker.example:8883"
    assert services["tap"]["environment"]["COTICK_PASSWORD"] is None
    assert services["tap"]["ports"] == ["198.51.100.7:9465:9464/tcp"]
    written = files_in(out)
    assert b"198.51.100.7:9465" in written["config/prometheus.yaml"]
    assert b"watch.example" in written["config/datasources.yaml"]
    assert not any(b"sesame" in content for content in written.values())


@pytest.mark.parametrize("copying", ['mkdir "$4" && touch "$4/run.json"', "exit 1"])
def test_fetching_removes_its_pod_whatever_happens(copying, tmp_path, out, monkeypatch):
    script = f'#!/bin/sh\necho "$@" >> {tmp_path}/calls\nif [ "$1" = cp ]; then {copying}; fi\n'
    write_files(tmp_path, {"bin/kubectl": script}).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    deploy("kubernetes", TANK, "--out", out, "--namespace", "lab")
    if copying == "exit 1":
        with pytest.raises(RunError, match="`kubectl cp` has failed"):
            deploy("fetch", out, "--out", tmp_path / "results")
    else:
        deploy("fetch", out, "--out", tmp_path / "results")
        with pytest.raises(InputError, match="not empty"):
            deploy("fetch", out, "--out", tmp_path / "results")
    calls = [line.split() for line in (tmp_path / "calls").read_text().splitlines()]
    assert [call[0] for call in calls] == ["apply", "wait", "cp", "delete"]
    assert calls[2][2] == "lab/cotick-tank-fetch:/data/results"
