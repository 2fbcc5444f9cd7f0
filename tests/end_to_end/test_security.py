"""The configuration in deploy/mosquitto, with TLS turned on, under real Mosquitto."""

import contextlib
import dataclasses
import json
import re
import subprocess
import sys
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
import trustme

from cotick.bus.access import BROKER_PACKET_BYTES, Permit, Role, access_list
from cotick.bus.address import Broker
from cotick.bus.children import spawn, stop
from cotick.errors import BusError
from cotick_protocol.envelope import MAX_PACKET_BYTES
from cotick_protocol.outside import MAX_TOPIC_LENGTH
from tests.bus.peers import PATIENCE_S, Peer, closed_port, in_loop, until
from tests.commands import cotick, started
from tests.guards.bench import DEPOT, undisturbed
from tests.system import require

DEPLOYED = Path(__file__).parents[2] / "deploy" / "mosquitto"
HOSTS = ("mill", "store", "yard")

# Added to the deployed list. Every one of these users, and every password, has the word `hush` in it.
PERMITS = [
    Permit("hush-lead", Role.COORDINATOR),
    *(Permit(f"hush-{name}", Role.HOST, name) for name in HOSTS),
    Permit("hush-desk", Role.OPERATOR),
    Permit("hush-eye", Role.OBSERVER),
    Permit("hush-alone", Role.COORDINATOR),
    Permit("hush-alone", Role.HOST, "host0"),
]
WITNESS = "user witness\ntopic readwrite #\n"
DEPLOYED_USERS = ("coordinator", "vehicles", "roadside", "obu", "operator", "observer")


def password_of(user):
    return f"hush-{user[::-1]}"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("mosquitto"), trustme.CA()
    for name, subject in (("server", "127.0.0.1"), ("client", "client.example")):
        certificate = authority.issue_cert(subject)
        certificate.cert_chain_pems[0].write_to_path(folder / f"{name}.pem")
        certificate.private_key_pem.write_to_path(folder / f"{name}.key")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    users = {*DEPLOYED_USERS, *(permit.user for permit in PERMITS), "witness", "unlisted"}
    (folder / "passwords").write_text("".join(f"{user}:{password_of(user)}\n" for user in users))
    subprocess.run([require("mosquitto_passwd"), "-U", folder / "passwords"], check=True)
    lists = ((DEPLOYED / "acl").read_text(), access_list(PERMITS, "depot"), WITNESS)
    (folder / "acl").write_text("\n".join(lists))
    return folder


@pytest.fixture(scope="module")
def login(folder):
    """Gives the broker as a user would reach it."""
    with closed_port() as plain_port, closed_port() as port:
        pass
    config = (DEPLOYED / "mosquitto.conf").read_text().replace("\n#tls ", "\n")
    config = config.replace(" 1883 ", f" {plain_port} ").replace(" 8883\n", f" {port} 127.0.0.1\n")
    (folder / "mosquitto.conf").write_text(config + "user root\nconnection_messages false\n")
    files = (folder / "ca.pem", folder / "client.pem", folder / "client.key")

    def login(user, *, tls=True):
        if tls:
            return Broker("127.0.0.1", port, True, user, password_of(user), *files)
        return Broker("127.0.0.1", plain_port, False, user, password_of(user))

    with spawn([require("mosquitto"), "-c", "mosquitto.conf"], cwd=folder, stderr=subprocess.PIPE) as process:
        try:
            assert any(b" running" in line for line in process.stderr)
            yield login
        finally:
            stop([process], 2)


INPUT = {"control", "x_nres", "inbox", "entity/road/x_res", "entity/a/b/x_nres", "entity/a/b/c/d/inbox"}
OUTPUT = {"y_nres", "messages", "entity/road/y_res", "entity/a/b/y_nres", "entity/a/b/c/d/messages"}
UP = {f"host/{name}/up" for name in ("vehicles", "roadside", "observer")}
UP |= {f"device/{name}/up" for name in ("obu", "rsu", "observer")}
DOWN = {topic.replace("/up", "/down") for topic in UP}
OTHERS = {"coordinator", "status", "reply/1", "look", "view/1/0/1", "device/obu/a/b", "entity/road/state"}
EVERY_TOPIC = sorted(INPUT | OUTPUT | UP | DOWN | OTHERS)
ENTITY = {topic for topic in EVERY_TOPIC if topic.startswith("entity/")}
RIGHTS = {  # what a user may write, and read
    "coordinator": (
        DOWN | OUTPUT | ENTITY | {"coordinator", "status", "reply/1", "view/1/0/1"},
        UP | INPUT | {"coordinator", "look"},
    ),
    "vehicles": ({"host/vehicles/up"}, {"host/vehicles/down", "coordinator"}),
    "obu": ({"device/obu/up"}, {"device/obu/down"}),
    "operator": (INPUT | {"look"}, {"status", "reply/1", "view/1/0/1"}),
    # Nothing of the host or the device called `observer`.
    "observer": ({"look"}, OUTPUT | {"status", "view/1/0/1"}),
    "unlisted": (set(), set()),
    "hush-lead": (set(), set()),  # the coordinator of another run
}


@pytest.mark.parametrize("user", RIGHTS)
@in_loop
async def test_each_role_is_refused_all_but_its_own(login, user):
    """Mosquitto refuses in silence, so the proof is what has arrived once nothing more can."""
    base, written, read = f"cotick/v1/of-{user}/", set(), set()

    def note_in(topics, payload_wanted):
        return lambda topic, payload: payload == payload_wanted and topics.add(topic.removeprefix(base))

    async with Peer(login("witness"), base + "#", on_packet=note_in(written, b"by the user")) as witness:
        # A link closes only after the broker has dealt with what it sent. Each packet has its own, since
        # some builds of Mosquitto hang up at a refusal, and what follows would be lost for that reason.
        for topic in EVERY_TOPIC:
            async with Peer(login(user, tls=False)) as writer:
                writer.publish(base + topic, b"by the user")
        witness.publish(base + "end", b"by the user")
        await until(lambda: "end" in written)
    async with Peer(login(user), "#", on_packet=note_in(read, base.encode())) as reader:
        async with Peer(login("witness")) as witness:
            for topic in EVERY_TOPIC:
                witness.publish(base + topic, base.encode())
        # The broker ends a connection that sends too much, but only after what it had for it already.
        reader.publish("too much", bytes(BROKER_PACKET_BYTES))
        await until(lambda: reader.connects > 1)
    assert (written - {"end"}, read) == RIGHTS[user]


@in_loop
async def test_our_largest_packet_passes(login):
    topic = "\U0001f697" * MAX_TOPIC_LENGTH
    async with Peer(login("witness"), topic) as peer:
        peer.publish(topic, bytes(MAX_PACKET_BYTES))
        assert await peer.hears(1) == [bytes(MAX_PACKET_BYTES)]


@pytest.mark.parametrize(
    "change",
    [{"username": None, "password": None}, {"password": "guess"}, {"cert_file": None, "key_file": None}],
    ids=["anonymous", "wrong password", "no certificate"],
)
@in_loop
async def test_nobody_else_gets_in(login, change):
    with pytest.raises(BusError, match=r"refused|TLS"):
        await Peer(dataclasses.replace(login("observer"), **change)).link.open(PATIENCE_S)


def settings(broker, **more):
    return broker.environment() | {"COTICK_RUN": "depot", "COTICK_LOG_LEVEL": "debug"} | more


def files_with_a_secret(*folders):
    files = [file for folder in folders for file in folder.rglob("*") if file.is_file()]
    assert {"run.json", "summary.json", "stderr"} <= {file.name for file in files}
    return [file for file in files if b"hush" in file.read_bytes()]


@in_loop
async def test_a_run_with_each_party_in_its_own_role(login, tmp_path):
    logs, out, heard = tmp_path / "logs", tmp_path / "out", {}
    (tmp_path / "password").write_text(password_of("hush-lead") + "\n")
    from_file = {"COTICK_PASSWORD": "", "COTICK_PASSWORD_FILE": str(tmp_path / "password")}
    async with Peer(login("hush-eye"), "cotick/v1/depot/#", on_packet=heard.__setitem__):
        with contextlib.ExitStack() as stack:

            def start(name, *arguments, **more):
                env = settings(login(f"hush-{name}"), **more)
                return stack.enter_context(started(logs / name, *arguments, env=env))

            parties = [start("lead", "coordinator", DEPOT, "--out", out, "--json", **from_file)]
            parties += [start(name, "entity", DEPOT, name) for name in HOSTS[:-1]]
            await until(lambda: heard)
            status = json.loads(start("desk", "status", "--json").wait().stdout)
            assert status["state"] == "joining"
            parties.append(start(HOSTS[-1], "entity", DEPOT, HOSTS[-1]))
            for party in parties:
                party.wait()
        await until(lambda: b"completed" in heard["cotick/v1/depot/status"])
    assert json.loads(parties[0].stdout)["digest"] == undisturbed(tmp_path / "undisturbed")[0]
    topics = {topic.removeprefix("cotick/v1/depot/") for topic in heard}
    assert topics == {"status", "y_nres", "entity/store/y_res", "entity/yard/clerk/messages"}
    assert files_with_a_secret(logs, out) == []


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@in_loop
async def test_the_hosts_that_a_run_starts_get_its_login_out_of_sight(login, tmp_path):
    arguments = ("run", DEPOT, "--hosts", 1, "--until", "1000h", "--out", tmp_path / "out")
    async with Peer(login("hush-desk"), "cotick/v1/depot/status") as operator:
        with started(tmp_path / "logs", *arguments, env=settings(login("hush-alone"))) as run:
            await until(lambda: operator.heard and json.loads(operator.heard[-1])["state"] == "running")
            [host] = json.loads(operator.heard[-1])["hosts"]
            lines = [Path(f"/proc/{pid}/cmdline").read_bytes() for pid in (run.process.pid, host["pid"])]
            assert password_of("hush-alone") not in (tmp_path / "out" / "broker.json").read_text()
            operator.publish("cotick/v1/depot/control", b'{"command": "stop"}')
            run.wait(130)
    assert all(b"depot.yaml" in line and b"hush" not in line for line in lines)
    assert files_with_a_secret(tmp_path) == []


@pytest.mark.soak
def test_an_observer_sees_the_page_and_cannot_steer(login, tmp_path):
    arguments = ("run", DEPOT, "--hosts", 1, "--paused", "--out", tmp_path / "out")
    with (
        started(tmp_path / "run", *arguments, env=settings(login("hush-alone"))) as run,
        started(tmp_path / "ui", "ui", env=settings(login("hush-eye"))) as ui,
    ):
        url, query = ui.reaches(lambda: re.search(r"page is at (\S+)(\?\S+)\n", ui.stderr)).groups()

        def news():
            with urlopen(f"{url}news{query}") as response:
                return json.load(response)

        run.reaches(lambda: "layout" in {entry["kind"] for entry in news()["entries"]})
        with pytest.raises(HTTPError) as refusal:
            urlopen(
                Request(f"{url}command{query}", b'{"command": "stop"}', {"Content-Type": "application/json"})
            )
        assert b"this login may only watch" in refusal.value.read()
        assert run.reaches(lambda: news()["silent_s"] < 2) and news()["status"]["state"] == "paused"


def test_a_refused_login_is_told_without_the_login(login, tmp_path):
    env = settings(login("hush-lead"), COTICK_PASSWORD="hush-wrong")
    done = cotick("coordinator", DEPOT, "--out", tmp_path, "--json", env=env, status=1)
    assert "refused the login" in json.loads(done.stdout)["error"]
    assert "hush" not in done.stdout + done.stderr
