"""What `cotick deploy` writes, and what it refuses."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import trustme
from hypothesis import example, given
from hypothesis import strategies as st
from ruamel.yaml import YAML

import cotick
from cotick.bus.private import password_line
from cotick.errors import InputError, RunError
from cotick.launch.deploy import image, project
from cotick.launch.deploy.output import to_yaml
from cotick.launch.deploy.service import legal_name
from tests.commands import MODELS, PATIENCE_S
from tests.deploy.engines import read_yaml
from tests.deploy.machines import ROOT
from tests.deploy.projects import BENCH, MOTTO, deploy, write_files, write_plant
from tests.system import require

TANK = MODELS / "tank.yaml"


@pytest.fixture(autouse=True)
def quick_wheel(monkeypatch, request):
    """Zipping cotick is most of the work, and is tested once."""
    if "wheel" not in request.node.name:
        monkeypatch.setattr(image, "_wheel", bytes)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def plant(tmp_path):
    return write_plant(tmp_path / "project")


def services_in(out):
    return read_yaml(out / "compose.yaml")[0]["services"]


def objects_in(out, kind):
    manifests = [each for file in out.glob("*.yaml") for each in read_yaml(file)]
    return {each["metadata"]["name"]: each for each in manifests if each["kind"] == kind}


def files_in(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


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


@pytest.mark.parametrize(
    ("name", "full"),
    [
        ("tank:1", "docker.io/library/tank:1"),
        ("lab/tank", "docker.io/lab/tank"),
        *((name, name) for name in ("localhost/tank", "hub:5000/tank", "example.org/lab/tank:1")),
    ],
)
def test_an_image_has_its_full_name(name, full):
    assert image.full_name("--image", name) == full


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


def pem(kind, headers=""):
    return f"-----BEGIN {kind}-----\n{headers}{'Ab0+' * 16}\n-----END {kind}-----\n"


def test_no_key_or_password_gets_into_the_image(tmp_path, out, monkeypatch):
    monkeypatch.setenv("COTICK_DEVICE_PASSWORD", "sesame-77")
    secrets = {
        "old.pem": pem("RSA PRIVATE KEY", "Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A\n\n"),
        "deep/id": pem("OPENSSH PRIVATE KEY").replace("\n", "\r\n"),
        "account.json": json.dumps({"key": pem("EC PRIVATE KEY")}),
        "users": password_line("lab", "sesame"),
        "obu.txt": "sesame-77\n",
        "obu_Password.txt": "another",
    }
    harmless = {
        "ca.pem": pem("CERTIFICATE"),
        "passes.txt": "hunter2",
        "factor.txt": "3",
        "secret.py": "'-----BEGIN PRIVATE KEY-----'",
    }
    folder = write_files(tmp_path / "project", BENCH | secrets | harmless).parent
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=lab -keyout - -out -"
    (folder / "client.pem").write_text(output_of(require("openssl"), *request.split()))
    (folder / "client.der").write_bytes(bytes.fromhex("308204bd020100300d06092a"))
    (folder / "client.p12").write_bytes(bytes.fromhex("308209c10201033082"))
    arguments = ("compose", folder / "bench.yaml", "--out", out, "--force")
    deploy(*arguments)
    assert files_in(out / "image/scenario").keys() == {*BENCH, *harmless}

    login = ("--set", "devices.probe.username=me")  # its password could be in any file of one line
    deploy(*arguments, *login)
    assert files_in(out / "image/scenario").keys() == {*BENCH, *harmless} - {"passes.txt"}
    deploy(*arguments, *login, "--include", folder / "passes.txt")
    assert (out / "image/scenario/passes.txt").exists()
    for flags in (["--include"], ["--broker", "mqtts://broker.example", "--ca-file"]):
        with pytest.raises(InputError, match=r"client\.pem holds a private key"):
            deploy(*arguments, *flags, folder / "client.pem")


@pytest.mark.parametrize("name", ["compose.yaml", "config/prometheus.yaml", "image/Dockerfile"])
def test_force_replaces_no_file_of_the_users(name, out):
    write_files(out, {name: "mine"})
    with pytest.raises(InputError, match="is no deployment's"):
        deploy("compose", TANK, "--out", out, "--force")
    assert files_in(out) == {name: b"mine"}


@pytest.mark.parametrize("has_its_list", [True, False])
def test_force_keeps_what_the_user_has_added(has_its_list, out):
    deploy("compose", TANK, "--out", out)
    written = files_in(out)
    mine = ["image/notes.txt", "config/mine.conf", *["image/scenario/more.txt"] * has_its_list]
    write_files(out, dict.fromkeys(mine, "mine"))
    if not has_its_list:
        (out / "cotick-files.txt").unlink()
    deploy("compose", TANK, "--out", out, "--force")
    assert files_in(out) == written | dict.fromkeys(mine, b"mine")


def test_prometheus_reads_its_configuration():
    assert "rules found" in output_of(
        require("promtool"), "check", "config", ROOT / "deploy/config/prometheus.yaml"
    )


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


LOGINS = """
    until: 1
    entities: {tally: tally.py:Tally}
    devices:
      filed: {dialect: vanetza, address: "mqtt://a", username: one, password_file: keys/a, to: tally.heard}
      given: {dialect: vanetza, address: "mqtt://two@b", to: tally.heard}
      keyed: {dialect: vanetza, address: "mqtts://c", cert_file: keys/c, key_file: keys/d, to: tally.heard}
      probe: {dialect: j2735, listen: "udp://0.0.0.0:7001", to: tally.heard}
"""


@pytest.fixture
def logins(tmp_path):
    pair = trustme.CA().issue_cert("keyed")
    files = {
        "a": "sesame 1\nand more",
        "c": pair.cert_chain_pems[0].bytes().decode(),
        "d": pair.private_key_pem.bytes().decode(),
    }
    scenario = write_files(
        tmp_path / "project",
        BENCH | {"bench.yaml": LOGINS} | {f"keys/{name}": text for name, text in files.items()},
    )
    (scenario.parent / "keys/d").chmod(0o600)
    return scenario


def test_in_compose_only_its_gateway_has_a_devices_login(logins, out):
    deploy("compose", logins, "--out", out)
    services, keys = services_in(out), logins.parent / "keys"

    def holders(text):
        return [name for name, service in services.items() if text in json.dumps(service)]

    assert files_in(out / "image/scenario").keys() == BENCH.keys()
    assert [holders(f"{keys / name}:") for name in "acd"] == [["gateway-filed"], *[["gateway-keyed"]] * 2]
    assert holders("COTICK_DEVICE_PASSWORD_GIVEN") == holders("COTICK_DEVICE_PASSWORD") == ["gateway-given"]
    assert services["gateway-keyed"]["user"] == f"{os.getuid()}:10001"
    assert (
        "--set=devices.keyed.key_file=/run/device-login/gateway-keyed.key_file"
        in services["gateway-keyed"]["command"]
    )


def test_in_kubernetes_too_and_a_port_can_be_fixed(logins, out, tmp_path, monkeypatch):
    monkeypatch.setenv("COTICK_DEVICE_PASSWORD_GIVEN", "sesame 2")
    deploy("kubernetes", logins, "--out", out, "--node-port", "probe=30400")
    secret = json.loads(deploy("secret", out))["stringData"]
    assert secret["gateway-keyed.key_file"] == (logins.parent / "keys/d").read_text()
    assert (secret["gateway-filed.password_file"][:8], secret["COTICK_DEVICE_PASSWORD_GIVEN"]) == (
        "sesame 1",
        "sesame 2",
    )
    jobs = objects_in(out, "Job")
    for key in secret.keys() - {"broker", "coordinator", "tally"}:
        [holder] = (name for name, job in jobs.items() if f'"key": "{key}"' in json.dumps(job))
        assert holder.removeprefix("cotick-bench-gateway-") in key.lower()
    assert objects_in(out, "Service")["cotick-bench-gateway-probe"]["spec"]["ports"][0]["nodePort"] == 30400
    assert not any(b"sesame" in content for content in files_in(out).values())
    for flag, cause in (
        ("prob=30400", "did you mean 'probe'"),
        ("probe", "DEVICE=PORT"),
        ("probe=70000", "DEVICE=PORT"),
    ):
        with pytest.raises(InputError, match=cause):
            deploy("kubernetes", logins, "--out", out, "--force", "--node-port", flag)


def test_an_image_that_was_loaded_into_the_cluster_is_not_pulled():
    written = ROOT / "deploy/kubernetes"
    pods = [job["spec"]["template"] for job in objects_in(written, "Job").values()]
    pods += read_yaml(written / "fetch/pod.yaml")
    images = {
        (each["image"], each.get("imagePullPolicy")) for pod in pods for each in pod["spec"]["containers"]
    }
    assert images == {("localhost/cotick-vehicle-road", "IfNotPresent")}


def test_a_broker_with_no_login_needs_no_secret(out):
    assert "secret" not in deploy("kubernetes", TANK, "--out", out, "--broker", "mqtt://theirs").split()
    with pytest.raises(InputError, match="takes no password"):
        deploy("secret", out)
    (out / "run.yaml").write_text("metadata: {}")
    with pytest.raises(InputError, match="is damaged"):
        deploy("secret", out)


def test_the_image_gets_the_scenarios_folder_and_what_it_names(plant, monkeypatch):
    folder = plant.parent
    clutter = ["runs/one/record.jsonl", "env/pyvenv.cfg", "tls.key", "old/image/cotick-0.whl", "big/a.bin"]
    write_files(folder, dict.fromkeys([*clutter, "requirements.txt", "../maps/city.osm"], ""))
    (folder / "loop").symlink_to(folder.parent)
    monkeypatch.chdir(folder)
    arguments = ("compose", plant.name, "--out", "out", "--exclude", "big", "--include", "../maps")
    deploy(*arguments)
    own = ("plant.yaml", "models.py", "data/rain.csv", "data/factor.txt", "requirements.txt")
    expected = {"common/vessel.py", "maps/city.osm", *(f"my $lab/{name}" for name in own)}
    assert files_in(folder / "out/image/scenario").keys() == expected
    assert '-r requirements.txt", "/scenario/my $lab"]' in (folder / "out/image/Dockerfile").read_text()

    with pytest.raises(InputError, match="--force"):
        deploy(*arguments)
    (folder / "data/factor.txt").unlink()
    write_files(folder, {"out/results/summary.json": "kept"})
    deploy(*arguments, "--force")
    assert files_in(folder / "out/image/scenario").keys() == expected - {"my $lab/data/factor.txt"}
    assert (folder / "out/results/summary.json").read_text() == "kept"


def test_a_class_that_a_flag_names_goes_along_with_a_shipped_example(tmp_path, out, monkeypatch):
    calm = "from cotick.library.traffic import Driver\nclass Calm(Driver): pass\n"
    monkeypatch.chdir(write_files(tmp_path / "project", {"mine.py": calm, "other.txt": ""}).parent)
    deploy("compose", "vehicle-road", "--out", out, "--set", "driver=mine.py:Calm")
    assert files_in(out / "image/scenario").keys() == {"mine.py"}
    ending = ["--set=driver=/scenario/mine.py:Calm", "--", "vehicle-road", "vehicles"]
    assert services_in(out)["vehicles"]["command"][-4:] == ending


def test_the_wheel_is_this_very_cotick_with_the_extras_that_the_scenario_needs(out, tmp_path):
    deploy("compose", "vehicle-road-lab", "--out", out, "--extra", "plot", "--package", "libgl1")
    [wheel] = (out / "image").glob("*.whl")
    recipe = (out / "image/Dockerfile").read_text()
    assert f'ARG COTICK="{wheel.name}"' in recipe and 'ARG PACKAGES="libgl1"' in recipe
    assert 'ARG EXTRAS="plot,v2x"' in recipe
    with zipfile.ZipFile(wheel) as archive:
        assert archive.read("cotick/__init__.py") == Path(cotick.__file__).read_bytes()
        assert {"cotick_protocol/frames.py", "cotick/launch/deploy/supervise.sh"} < set(archive.namelist())
        assert not [name for name in archive.namelist() if "__pycache__" in name]


@pytest.mark.parametrize(
    ("scenario", "extras"),
    [
        (["vehicle-road"], ""),
        (["vehicle-road", "--set", "site={latitude: 48, longitude: 11, bearing_deg: 0}"], "v2x"),
        (["tally.py:Tally"], "v2x"),
    ],
)
def test_extras_follow_from_the_models_that_are_used(scenario, extras, tmp_path, out, monkeypatch):
    monkeypatch.chdir(write_files(tmp_path / "project", BENCH).parent)
    deploy("compose", *scenario, "--out", out)
    assert f'ARG EXTRAS="{extras}"' in (out / "image/Dockerfile").read_text()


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


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("compose --set tap.liters=2", "did you mean 'litres'"),
        ("compose --until soon", "--until"),
        ("compose --memory 512", "--memory is a size"),
        ("compose --memory much", "--memory is a size"),
        ("compose --cpus 0", "--cpus"),
        ("compose --image Tank", "not an image's name"),
        ('compose --base-image a"b', "not an image's name"),
        ("compose --package a;b", "not the name of a Debian package"),
        ("compose --extra v2y", "did you mean 'v2x'"),
        ("compose --include nowhere", "there is no nowhere"),
        ("compose --publish-on here", "is an IP address"),
        ("compose --username me", "are for a --broker"),
        ("compose --broker mqtt://me:secret@there", "holds a password"),
        ("compose --prometheus http://me:secret@there", "must not include a login"),
        ("compose --prometheus there:9090", "http://HOST:PORT"),
        ("kubernetes --namespace My_Lab", "not a name in Kubernetes"),
    ],
)
def test_a_bad_flag_is_refused_before_anything_is_written(flags, reason, out):
    with pytest.raises(InputError, match=reason):
        deploy(*flags.split(), TANK, "--out", out)
    assert not out.exists()


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("entities: {js: {inputs: {a: int}}}", "js has no `command`"),
        (f"entities:\n  tap: {MODELS}/tank.py:Tap", r"s.yaml:2: .* write it as \.\./"),
        (BENCH["bench.yaml"].replace("silence: 0", "password_file: p"), "s.yaml:5: there is no file"),
    ],
)
def test_a_scenario_that_cannot_work_in_containers_is_refused(text, reason, tmp_path, out):
    with pytest.raises(InputError, match=reason):
        deploy("compose", write_files(tmp_path / "project", {"s.yaml": text, **BENCH}), "--out", out)


def test_limits_and_a_folder_that_holds_the_scenario_are_refused(plant, out, monkeypatch):
    with pytest.raises(InputError, match="folder of its own"):
        deploy("compose", plant, "--out", plant.parent)
    with pytest.raises(InputError, match="--hosts N"):
        deploy("compose", f"{MODELS}/ring.py:Ring", "--set", "size=251", "--out", out)
    with pytest.raises(InputError, match="too long for `kubectl apply`"):
        deploy("kubernetes", f"{MODELS}/ring.py:Ring", "--set", "size=250", "--run", "r" * 60, "--out", out)
    monkeypatch.setattr(project, "MOST_BYTES", 100)
    with pytest.raises(InputError, match="too much for an image"):
        deploy("compose", plant, "--out", out)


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
