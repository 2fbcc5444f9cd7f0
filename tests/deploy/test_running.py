"""The written services, each with its own command, environment, user and files, on a network of their own."""

import json
import os
import shutil
import signal
import stat
import subprocess
from urllib.parse import quote

import pytest
import trustme

import cotick
from cotick.bus.private import password_line
from cotick.scenario import examples
from tests.commands import MODELS
from tests.deploy.engines import Compose, Kubernetes
from tests.deploy.machines import ROOT, Container, Machines
from tests.deploy.projects import BENCH, MOTTO, deploy, write_files
from tests.system import require

EXPERIMENT = ("--until", "80", "--seed", "7", "--set", f"no.{MOTTO}")
UNWATCHED = ("--prometheus", "none")


@pytest.fixture
def machines(tmp_path):
    with Machines(tmp_path / "machines") as machines:
        yield machines


@pytest.fixture
def gate(machines):
    return machines.folder / "gate"


@pytest.fixture
def digest(plant):
    return cotick.run(plant, until=80, seed=7, overrides=[f"no.{MOTTO}"]).digest


def composed(machines, scenario, *flags):
    deploy("compose", scenario, "--out", out := machines.folder.with_name("out"), *flags)
    for config in (out / "config").iterdir():
        config.chmod(0o600)  # as in a checkout made with umask 077
    engine = Compose(machines, out)
    engine.up()
    return engine


def applied(machines, scenario, *flags):
    deploy("kubernetes", scenario, "--out", out := machines.folder.with_name("out"), *flags)
    engine = Kubernetes(machines, out, json.loads(deploy("secret", out)))
    engine.apply()
    return engine


def summary_in(engine):
    return json.loads((engine.results / "summary.json").read_text())


def test_compose_restarts_a_crashed_host_and_everything_ends_with_the_run(machines, gate, plant, digest):
    engine = composed(machines, plant, *EXPERIMENT, *UNWATCHED)
    engine.until((gate / "reached").exists)
    assert all(map(engine.is_healthy, ("coordinator", "no", "broker")))
    assert engine.execute("no", "ls", "/run/login", "/logins").stdout.split() == ["/run/login:", "password"]
    engine.containers["no"].send(signal.SIGKILL)
    (gate / "open").touch()

    statuses = engine.finish()
    assert statuses.pop("no") == [137, 0]
    assert list(statuses.values()) == [[0]] * 5
    assert summary_in(engine)["digest"] == digest
    assert not engine.is_healthy("no")
    written = (engine.results / "record.jsonl").stat()
    assert (written.st_uid, written.st_gid) == (10001, engine.folder.stat().st_gid)
    assert written.st_mode & stat.S_IWGRP


@pytest.mark.slow
def test_kubernetes_moves_the_coordinator_and_its_broker_while_the_hosts_wait(machines, gate, plant, digest):
    engine = applied(machines, plant, *EXPERIMENT, *UNWATCHED, "--hosts", "1")
    engine.until((gate / "reached").exists)
    engine.containers["coordinator"].send(signal.SIGTERM)
    (gate / "open").touch()

    assert engine.finish() == {"broker": [0, 0], "coordinator": [143, 0], "host0": [0]}
    assert summary_in(engine)["digest"] == digest


@pytest.mark.soak
def test_kubernetes_replaces_a_host_whose_pod_is_removed(machines, gate, plant, digest):
    engine = applied(machines, plant, *EXPERIMENT, *UNWATCHED, "--hosts", "1")
    engine.until((gate / "reached").exists)
    engine.containers["host0"].send(signal.SIGTERM)
    (gate / "open").touch()

    assert engine.finish() == {"broker": [0], "coordinator": [0], "host0": [130, 0]}
    assert summary_in(engine)["digest"] == digest


@pytest.mark.soak
@pytest.mark.parametrize("start", [composed, applied])
def test_the_page_is_served_with_the_coordinators_login(start, machines, plant):
    engine = start(machines, plant, "--until", "10h", "--pace", "1", *UNWATCHED, "--hosts", "1")
    (machines.folder / "gate/open").touch()
    script = """
        export COTICK_UI_TOKEN=sixteen-characters
        cotick ui --ui-port 8080 &
        get() { busybox wget -qO- --header "Authorization: Bearer $COTICK_UI_TOKEN" "$@"; }
        until get http://127.0.0.1:8080/news | grep -q '"layout"'; do sleep 0.2; done
        get --header 'Content-Type: application/json' --post-data '{"command": "stop"}' http://127.0.0.1:8080/command
    """
    engine.execute("coordinator", "sh", "-c", script)
    engine.finish()
    assert summary_in(engine)["status"] == "interrupted"


@pytest.mark.soak
def test_prometheus_sees_the_silence_of_a_dead_coordinator_in_kubernetes(machines, plant):
    require("prometheus")
    engine = applied(machines, plant, "--until", "10h", "--pace", "0.01", "--hosts", "1")

    def found(query):
        url = f"http://127.0.0.1:9090/api/v1/query?query={quote(query)}"
        answer = engine.execute("prometheus", "wget", "-qO-", url).stdout
        return answer and json.loads(answer)["data"]["result"]

    engine.until(lambda: found("cotick_host_up == 1"))
    engine.jobs["coordinator"]["backoffLimit"] = 0
    engine.containers["coordinator"].send(signal.SIGKILL)
    engine.until(lambda: found("min by (run) (cotick_coordinator_silence_seconds) > 10"))
    assert engine.outcomes == {"coordinator": "Failed"}


@pytest.mark.soak
def test_the_shipped_deployment_gives_the_digest_of_one_process(machines, tmp_path):
    require("prometheus")
    engine = Compose(
        machines, shutil.copytree(ROOT / "deploy", tmp_path / "deploy", ignore=lambda *_: ["results"])
    )
    engine.up()
    assert list(engine.finish().values()) == [[0]] * 7
    assert summary_in(engine)["digest"] == cotick.run("vehicle-road").digest


@pytest.mark.soak
@pytest.mark.parametrize("start", [composed, applied])
def test_prometheus_finds_every_service_and_an_operator_is_answered(start, machines, gate, plant, digest):
    require("prometheus")
    engine = start(machines, plant, *EXPERIMENT)

    def up():
        answer = engine.execute("prometheus", "wget", "-qO-", "http://127.0.0.1:9090/api/v1/query?query=up")
        series = json.loads(answer.stdout)["data"]["result"] if answer.stdout else []
        return {one["metric"]["service"] for one in series if one["value"][1] == "1"}

    engine.until(lambda: len(up()) == 3 and (gate / "reached").exists())
    assert up() > {"coordinator", "no"}
    assert start is applied or engine.is_healthy("prometheus")
    assert "waiting for no: busy" in engine.execute("coordinator", "cotick", "status").stdout
    (gate / "open").touch()
    assert {tuple(statuses) for statuses in engine.finish().values()} == {(0,)}
    assert summary_in(engine)["digest"] == digest


@pytest.mark.soak
@pytest.mark.parametrize("victim", ["coordinator", "broker"])
def test_compose_restarts_whatever_is_killed(victim, machines, gate, plant, digest):
    engine = composed(machines, plant, *EXPERIMENT, *UNWATCHED)
    engine.until((gate / "reached").exists)
    engine.containers[victim].send(signal.SIGKILL)
    (gate / "open").touch()
    statuses = engine.finish()
    assert (statuses[victim], statuses["no"], statuses["outcome"]) == ([137, 0], [0], [0])
    assert summary_in(engine)["digest"] == digest


@pytest.mark.soak
def test_a_second_up_goes_on_after_a_stop_and_leaves_a_complete_run_alone(machines, gate, plant, digest):
    engine = composed(machines, plant, *EXPERIMENT, *UNWATCHED)
    engine.until((gate / "reached").exists)
    password = engine.execute("no", "cat", "/run/login/password").stdout
    stopped = engine.stop()
    assert (stopped["coordinator"], stopped["no"], stopped["broker"]) == ([143], [130], [0])
    assert summary_in(engine)["status"] == "interrupted"

    (gate / "open").touch()
    engine.up()
    assert engine.finish()["outcome"] == [0]
    summary = summary_in(engine)
    assert summary["digest"] == digest
    assert engine.execute("no", "cat", "/run/login/password").stdout == password != ""

    engine.up()
    assert list(engine.finish().values()) == [[0]] * 6
    assert summary_in(engine) == summary
    assert "is complete; for another, move or delete" in engine.logs()

    engine.containers["coordinator"].command.insert(4, "--record=none")
    engine.up()
    assert engine.finish()["outcome"] == [2]
    assert summary_in(engine) == summary


@pytest.mark.soak
@pytest.mark.parametrize("start", [composed, applied])
@pytest.mark.parametrize("ending", ["raise", "crash", "stop"])
def test_a_run_that_cannot_complete_is_not_restarted_for_ever(start, ending, machines, gate, plant):
    engine = start(machines, plant, *UNWATCHED)
    engine.until((gate / "reached").exists)
    if ending == "stop":
        assert engine.execute("coordinator", "cotick", "stop").returncode == 0
    (gate / ending).touch()
    (gate / "open").touch()

    statuses = engine.finish()
    assert (len(statuses["no"]) > 1) == (ending == "crash")
    assert len(statuses["coordinator"]) == 1
    assert statuses["outcome" if start is composed else "coordinator"] == [130 if ending == "stop" else 1]
    reason = {"raise": "the pump is dry", "crash": "without getting any further", "stop": "interrupted"}
    assert reason[ending] in json.dumps(summary_in(engine))


@pytest.mark.soak
def test_a_coordinator_that_always_crashes_ends_the_others_in_the_end(machines, tmp_path):
    model = """
        import os
        from cotick import Atomic, Network

        class Top(Network):
            def build(self):
                if os.environ.get("SERVICE") == "coordinator":
                    os.abort()
                self.add("part", Atomic())
    """
    engine = composed(machines, f"{write_files(tmp_path / 'project', {'top.py': model})}:Top", *UNWATCHED)
    statuses = engine.finish()
    assert (statuses["coordinator"], statuses["outcome"]) == ([134] * 10 + [0], [1])


@pytest.mark.soak
@pytest.mark.parametrize("start", [composed, applied])
def test_an_existing_broker_takes_the_written_access_list(start, machines, gate, plant, digest, monkeypatch):
    monkeypatch.setenv("COTICK_PASSWORD", "pa$$ word")
    flags = ("--broker", "mqtt://theirs", "--username", "lab", *UNWATCHED, *EXPERIMENT)
    engine = start(machines, plant, *flags)
    settings = "listener 1883\npassword_file /theirs/passwords\nacl_file /acl\nset_tcp_nodelay true\n"
    folder = machines.folder / "theirs"
    write_files(folder, {"mosquitto.conf": settings, "passwords": password_line("lab", "pa$$ word")})
    (engine.folder / "config/mosquitto.acl").chmod(0o644)  # no container of the deployment reads it
    mounts = [(folder, "/theirs", True), (engine.folder / "config/mosquitto.acl", "/acl", True)]
    machines.add("theirs", ["theirs"])
    command = ["mosquitto", "-c", "/theirs/mosquitto.conf"]
    machines.start(Container("theirs", "theirs", command, "1883:1883", mounts, {}, is_cotick=False))
    (gate / "open").touch()
    assert "broker" not in engine.finish()
    assert summary_in(engine)["digest"] == digest


@pytest.mark.soak
def test_members_that_are_added_later_join_the_hosts_that_there_are(machines, tmp_path):
    model = """
        from cotick import Atomic, Network

        class Cell(Atomic):
            age: int = 0

            def start(self):
                self.hold(1)

            def internal(self):
                self.age += self.random.randrange(9)
                self.hold(1)

        class Colony(Network):
            period = 1.0
            kinds = (Cell,)

            def build(self):
                self.add("first", Cell())
                self.add("second", Cell())

            def operate(self, *_):
                self.add(f"cell{len(self.members)}", Cell())
    """
    scenario = f"{write_files(tmp_path / 'project', {'colony.py': model})}:Colony"
    engine = composed(machines, scenario, "--until", "6", *UNWATCHED)
    assert engine.finish()["outcome"] == [0]
    assert len(summary_in(engine)["state"]) > 4
    assert summary_in(engine)["digest"] == cotick.run(scenario, until=6).digest


@pytest.mark.soak
def test_a_host_in_another_language_gets_its_password_and_its_packages(machines, tmp_path):
    require("node")
    folder = shutil.copytree(examples()["javascript"].folder, tmp_path / "project")
    subprocess.run([require("npm"), "install", "--silent"], cwd=folder, check=True, timeout=300)
    engine = composed(
        machines, folder / "scenario.yaml", "--until", "40min", "--package", "nodejs", *UNWATCHED
    )
    assert engine.finish()["outcome"] == [0]
    assert summary_in(engine)["digest"] == cotick.run(folder / "scenario.yaml", until="40min", hosts=1).digest


@pytest.mark.soak
def test_suppliers_run_in_their_own_images(machines, tmp_path):
    declared = {"image": "example.org/cotick-tap", "outputs": {"poured": "float"}}
    command = ["cotick", "supply", "/scenario/tank.py:Tap", "--set", "litres=2"]
    scenario = {
        "until": 10,
        "entities": {"tank": "tank.py:Tank", "one": declared, "two": declared | {"command": command}},
        "connections": [{"from": f"{tap}.poured", "to": "tank.inflow"} for tap in ("one", "two")],
    }
    files = {"s.yaml": json.dumps(scenario), "tank.py": (MODELS / "tank.py").read_text()}
    engine = composed(machines, write_files(tmp_path / "project", files), *UNWATCHED)
    assert engine.finish()["outcome"] == [0]
    assert summary_in(engine)["state"]["tank"]["public"] == {"litres": 30}


@pytest.mark.soak
def test_emulated_devices_hear_each_other(machines):
    engine = composed(machines, "vehicle-road-lab", "--until", "3", *UNWATCHED)
    assert engine.finish()["outcome"] == [0]
    assert summary_in(engine)["devices"]["obu"]["receipts"] > 0


@pytest.mark.soak
def test_a_gateway_hears_datagrams_from_another_machine(machines, tmp_path):
    engine = applied(machines, write_files(tmp_path / "project", BENCH), *UNWATCHED)
    machines.add("car", ["car"])
    ports = ["udp://car:7002", "--listen=udp://cotick-bench-gateway-probe:7001"]
    command = ["cotick", "device", "emulate", "--dialect=j2735", "--role=obu", *ports]
    machines.start(Container("car", "car", command, "1:1", [], {}))
    engine.finish()
    assert set(engine.outcomes.values()) == {"Complete"}
    assert summary_in(engine)["state"]["tally"]["count"] > 0


@pytest.mark.soak
@pytest.mark.parametrize("start", [composed, applied])
def test_a_gateway_can_read_its_devices_key_and_no_other_service_needs_it(start, machines, tmp_path):
    """Time 0 waits for the gateway, which loads the key before it joins."""
    login = 'dialect: vanetza, address: "mqtts://127.0.0.1:1", cert_file: own.pem, required: false'
    bench = BENCH["bench.yaml"].replace('dialect: j2735, listen: "udp://198.51.100.7:7001"', login)
    scenario = write_files(tmp_path / "project", BENCH | {"bench.yaml": bench})
    trustme.CA().issue_cert("probe").private_key_and_cert_chain_pem.write_to_path(
        key := scenario.with_name("own.pem")
    )
    key.chmod(0o600)
    os.chown(key, 1234, 1234)
    engine = start(machines, scenario, *UNWATCHED)
    engine.finish()
    assert summary_in(engine)["status"] == "completed"
