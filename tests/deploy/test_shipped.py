"""The deployments in `deploy/`."""

import re
import shutil

import pytest

from cotick.launch.deploy import image
from tests.commands import output_of
from tests.deploy.engines import read_yaml
from tests.deploy.machines import ROOT
from tests.deploy.projects import deploy
from tests.deploy.written import files_in, objects_in, services_in
from tests.system import require

pytestmark = pytest.mark.usefixtures("empty_wheel")


def test_the_shipped_deployments_are_what_the_commands_write(tmp_path, monkeypatch):
    """If not, `make deploy` writes them again."""
    shutil.copytree(ROOT / "docker", tmp_path / "docker")
    monkeypatch.setattr(image, "_CHECKOUT", tmp_path)
    deploy("compose", "vehicle-road", "--out", tmp_path / "deploy")
    deploy("kubernetes", "vehicle-road", "--out", tmp_path / "deploy/kubernetes")
    shipped = files_in(ROOT / "deploy")
    written = {
        name: shipped[name] for name in shipped if not name.startswith(("mosquitto/", "results/", "."))
    }
    assert files_in(tmp_path / "deploy") == written
    assert (ROOT / "docker/Dockerfile").read_text() == image.DOCKERFILE.read_text()
    assert services_in(ROOT / "deploy")["setup"]["build"] == {
        "context": "..",
        "dockerfile": "docker/Dockerfile",
    }


def test_no_shipped_image_has_a_short_name_and_the_broker_is_its_images_user():
    text = b"".join(files_in(ROOT / "deploy").values()).decode() + image.DOCKERFILE.read_text()
    names = set(re.findall(r'(?:image: |BASE=)"?([^\s"]+)', text))
    assert len(names) == 5 and all(name.startswith(("docker.io/", "localhost/")) for name in names)
    assert services_in(ROOT / "deploy")["broker"]["user"] == "1883:1883"


def test_prometheus_does_not_die_with_the_coordinator():
    written = ROOT / "deploy/kubernetes"
    pod = objects_in(written, "Job")["cotick-vehicle-road-coordinator"]["spec"]["template"]["spec"]
    assert [sidecar["name"] for sidecar in pod["initContainers"]] == ["broker"]
    assert "cotick-vehicle-road-prometheus" in objects_in(written, "Deployment")
    assert "http://prometheus.cotick-vehicle-road:9090" in (written / "config/datasources.yaml").read_text()


def test_prometheus_reads_its_configuration():
    assert "rules found" in output_of(
        require("promtool"), "check", "config", ROOT / "deploy/config/prometheus.yaml"
    )


def test_an_image_that_was_loaded_into_the_cluster_is_not_pulled():
    written = ROOT / "deploy/kubernetes"
    pods = [job["spec"]["template"] for job in objects_in(written, "Job").values()]
    pods += read_yaml(written / "fetch/pod.yaml")
    images = {
        (each["image"], each.get("imagePullPolicy")) for pod in pods for each in pod["spec"]["containers"]
    }
    assert images == {("localhost/cotick-vehicle-road", "IfNotPresent")}
