"""`cotick device doctor`, against brokers and ports on loopback."""

import asyncio
import contextlib
import errno
import json
import socket
import subprocess
import threading

import pytest
import trustme
from amqtt.broker import Broker as AmqttBroker
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from typer.testing import CliRunner

from cotick.bus.children import spawn, stop
from cotick.cli.commands import application
from cotick.errors import InputError
from cotick.gateway.dialects import Frame
from cotick.gateway.dialects.registry import find_dialect
from cotick.gateway.doctor import Examination, Traffic
from cotick.gateway.doctor.findings import Fault
from cotick.library.v2x import VehicleState
from tests.bus.peers import closed_port, free_port, in_loop
from tests.commands import PATIENCE_S, eventually
from tests.system import require

CAR = VehicleState(4242, 48.265, 11.671, 12.5, 60.0)
LOGIN = ("--username=lab", "--password-file=password")
TLS = ("--ca-file=ca", "--cert-file=client")


def frame_of(dialect, **options):
    return find_dialect(dialect)(**options).device_encode(CAR, 0, own=True)[0]


def doctor(*flags, for_s=0.05):
    command = ["device", "doctor", *flags, f"--for={for_s}"]
    return CliRunner().invoke(application(only=["device"]), command, catch_exceptions=False)


def report(*flags):
    done = doctor(*flags, "--json")
    found = json.loads(done.stdout)
    assert done.exit_code == bool(found["fault"])
    return found


def verdict(*flags):
    found = report(*flags)
    return found["fault"], found["findings"][-1]["text"]


def once_heard(*flags):
    return eventually(lambda: (found := report(*flags))["sources"] and found)


@contextlib.contextmanager
def repeating(action):
    done = threading.Event()

    def repeat():
        while not done.wait(0.005):
            action()

    (thread := threading.Thread(target=repeat)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@pytest.fixture(scope="module")
def unit(tmp_path_factory):
    """A unit's broker, with a plain port and one that demands TLS with a client certificate."""
    folder, ours, theirs = tmp_path_factory.mktemp("unit"), trustme.CA(), trustme.CA()
    files = {
        "ca": ours.cert_pem,
        "server": ours.issue_cert("127.0.0.1").private_key_and_cert_chain_pem,
        "client": ours.issue_cert("lab.example").private_key_and_cert_chain_pem,
        "other_ca": theirs.cert_pem,
        "other_client": theirs.issue_cert("lab.example").private_key_and_cert_chain_pem,
    }
    for name, pem in files.items():
        pem.write_to_path(folder / name)
    (folder / "password").write_text("right\r\n")
    (folder / "other_password").write_text("wrong")
    subprocess.run([require("mosquitto_passwd"), "-b", "-c", "users", "lab", "right"], cwd=folder, check=True)
    ports = {"plain": free_port(), "secure": free_port()}
    (folder / "conf").write_text(
        "user root\npassword_file users\nconnection_messages false\nlog_type information\n"
        "listener {plain} 127.0.0.1\nlistener {secure} 127.0.0.1\n"
        "cafile ca\ncertfile server\nkeyfile server\nrequire_certificate true\n".format(**ports)
    )
    with spawn([require("mosquitto"), "-c", "conf"], cwd=folder, stderr=subprocess.PIPE) as process:
        try:
            assert any(b" running" in line for line in process.stderr)
            with contextlib.chdir(folder):
                yield ports
        finally:
            stop([process], 2)


@contextlib.contextmanager
def publishing(unit, *frames):
    client = Client(CallbackAPIVersion.VERSION2)
    client.username_pw_set("lab", "right")
    client.connect("127.0.0.1", unit["plain"])
    with repeating(lambda: [client.publish(frame.topic, frame.payload) for frame in frames]):
        yield
    client.disconnect()


@pytest.mark.parametrize("scheme", ["mqtt", "udp"])
def test_a_name_that_is_not_known(monkeypatch, scheme):
    def resolver(*_, **__):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", resolver)
    fault, text = verdict(f"{scheme}://rsu.invalid:1883")
    assert fault == "address" and "rsu.invalid is not known" in text


@pytest.mark.parametrize(
    "error", [TimeoutError("timed out"), OSError(errno.EHOSTUNREACH, "No route to host")]
)
def test_a_machine_that_does_not_answer(monkeypatch, error):
    def connect(*_):
        raise error

    monkeypatch.setattr(
        socket, "getaddrinfo", lambda *_, **__: [(socket.AF_INET, 0, 0, "", ("rsu.invalid", 1))]
    )
    monkeypatch.setattr(socket, "create_connection", connect)
    fault, text = verdict("rsu.invalid")
    assert fault == "address" and "does not answer" in text


def test_a_closed_port():
    with closed_port() as port:
        fault, text = verdict(f"mqtt://127.0.0.1:{port}")
    assert fault == "port" and "nothing listens" in text


def test_the_port_of_a_web_server():
    def answer():
        with contextlib.suppress(OSError), server.accept()[0] as client:
            client.recv(999)
            client.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(0.01)
        with repeating(answer):
            fault, text = verdict(f"mqtt://127.0.0.1:{server.getsockname()[1]}")
    assert fault == "port" and "no MQTT" in text


@pytest.mark.parametrize(
    ("url", "flags", "fault", "cause"),
    [
        ("mqtt://127.0.0.1:{secure}", LOGIN, "port", "try mqtts://"),
        ("mqtts://127.0.0.1:{plain}", (*LOGIN, *TLS), "port", "try mqtt://"),
        ("mqtts://127.0.0.1:{secure}", (*LOGIN, *TLS, "--ca-file=other_ca"), "certificate", "not accepted"),
        ("mqtts://localhost:{secure}", (*LOGIN, *TLS), "certificate", "mismatch"),
        ("mqtts://127.0.0.1:{secure}", (*LOGIN, "--ca-file=ca"), "certificate", "wants a client"),
        (
            "mqtts://127.0.0.1:{secure}",
            (*LOGIN, *TLS, "--cert-file=other_client"),
            "certificate",
            "refuses our",
        ),
        (
            "mqtts://127.0.0.1:{secure}",
            (*LOGIN, *TLS, "--password-file=other_password"),
            "password",
            "this user",
        ),
        ("mqtt://127.0.0.1:{plain}", (), "password", "no password"),
        ("mqtts://127.0.0.1:{secure}", (*LOGIN, *TLS), "traffic", "nothing came"),
    ],
)
def test_each_layer_is_told_from_the_others(unit, url, flags, fault, cause):
    found, text = verdict(url.format(**unit), *flags)
    assert found == fault and cause in text


def test_the_bus_login_is_not_offered_to_a_device(unit, monkeypatch):
    url = "mqtt://127.0.0.1:{plain}".format(**unit)
    monkeypatch.setenv("COTICK_PASSWORD", "right")
    assert verdict(url, "--username=lab")[0] == "password"
    monkeypatch.setenv("COTICK_DEVICE_PASSWORD", "right")
    assert verdict(url, "--username=lab")[0] == "traffic"


@pytest.mark.parametrize(("topic", "fault"), [("rig/level", "traffic"), ("rig/secret", "access")])
@pytest.mark.filterwarnings("ignore:The 'acl' option")  # the plugin does not load with its new name
@in_loop
async def test_a_broker_that_refuses_subscriptions(topic, fault):
    """Mosquitto's access lists never refuse one."""
    address = f"127.0.0.1:{free_port()}"
    plugins = {
        "amqtt.plugins.authentication.AnonymousAuthPlugin": {},
        "amqtt.plugins.topic_checking.TopicAccessControlListPlugin": {"acl": {"anonymous": ["rig/level"]}},
    }
    strict = AmqttBroker({"listeners": {"default": {"type": "tcp", "bind": address}}, "plugins": plugins})
    await strict.start()
    try:
        flags = (f"mqtt://{address}", "--dialect=json", f"--option=read_topic={topic}")
        found = await asyncio.to_thread(report, *flags)
    finally:
        await strict.shutdown()
    *_, narrowed, last = found["findings"]
    assert narrowed["verdict"] == "unsure" and "refuses #" in narrowed["text"]
    assert found["fault"] == fault and ("subscription to 'rig/secret'" in last["text"]) == (fault == "access")


def test_a_broker_that_hangs_up_after_the_subscription():
    def answer():
        with contextlib.suppress(OSError), server.accept()[0] as client:
            if client.recv(999):  # the first connection only knocks
                client.sendall(b"\x20\x02\x00\x00")  # CONNACK
                client.sendall(b"\x90\x03" + client.recv(999)[2:4] + b"\x00")  # SUBACK, with its packet's id

    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(0.01)
        with repeating(answer):
            done = doctor(f"mqtt://127.0.0.1:{server.getsockname()[1]}", for_s=PATIENCE_S)
    assert done.exit_code == 1 and "access      the broker hung up" in done.stdout


def test_it_shows_what_is_sent_on_which_topics(unit):
    flags = ("mqtt://127.0.0.1:{plain}".format(**unit), *LOGIN, "--dialect=vanetza")
    with publishing(unit, frame_of("vanetza"), Frame("status/\u202e", b"\x1b[2Jup")):
        shown = eventually(lambda: (text := doctor(*flags).stdout).count("a second") == 2 and text)
    assert "FAULT" not in shown and "\x1b" not in shown
    assert "vanetza/own/cam: " in shown and "x VehicleState of station 4242" in shown
    assert "status/\\u202e: " in shown and "a run does not subscribe" in shown and "1b5b324a7570" in shown


def test_a_device_of_a_scenario(unit, tmp_path):
    device = {"dialect": "vanetza", "address": "emulator", "station_id": 4242, "to": "vehicles.heard"}
    model = {
        "model": "cotick.library.traffic:VehicleRoad",
        "params": {"site": {"latitude": 48, "longitude": 11}},
    }
    (file := tmp_path / "lab.yaml").write_text(json.dumps({**model, "devices": {"obu": device}}))
    (tmp_path / "password").write_text("right")
    with pytest.raises(InputError, match="obu has no address of its own"):
        doctor(str(file))
    with pytest.raises(InputError, match="did you mean 'obu'"):
        doctor(str(file), "ob")
    keys = {
        "address": "mqtt://127.0.0.1:{plain}".format(**unit),
        "username": "lab",
        "password_file": "password",
    }
    flags = (str(file), "obu", *(f"--set=devices.obu.{key}={value}" for key, value in keys.items()))
    with publishing(unit, frame_of("vanetza")):
        assert once_heard(*flags)["fault"] is None
        assert once_heard(*flags, "--set=devices.obu.station_id=7")["fault"] == "station"


def judged(dialect, *frames):
    traffic = Traffic(find_dialect(dialect)(), None, 1, must_speak=True)
    for frame in frames:
        traffic.add(frame.topic, frame)
    traffic.judge(Examination(lambda _: None))
    return traffic


@pytest.mark.parametrize(
    ("frame", "check", "cause"),
    [
        (frame_of("vanetza", prefix="obu229"), "topic", "speaks on obu229/vanetza/own/cam"),
        (frame_of("etsi-uper"), "dialect", "try the dialect etsi-uper"),
        (Frame("vanetza/out/cam", b" " * 70_000), "dialect", "over the limit"),
    ],
    ids=["prefix", "dialect", "size"],
)
def test_frames_that_a_run_would_miss(frame, check, cause):
    with pytest.raises(Fault, match=cause) as raised:
        judged("vanetza", frame)
    assert raised.value.check == check


def test_a_crowded_broker_does_not_hide_the_device():
    sources = judged(
        "vanetza", *(Frame(f"other/{n}", b"1") for n in range(999)), frame_of("vanetza")
    ).sources()
    assert len(sources) == 201 and sources[-1]["value"]["station_id"] == 4242


@pytest.fixture
def udp():
    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        sock.bind(("127.0.0.1", 0))
        yield sock, "udp://{}:{}".format(*sock.getsockname())


def test_udp_ports(udp):
    sock, url = udp
    assert verdict(f"--listen={url}") == (
        "port",
        f"cannot listen on port {url.rpartition(':')[2]}: Address already in use; is a run going on?",
    )
    assert [found["verdict"] for found in report(url)["findings"]] == ["unsure"]
    assert sock.recv(9) == b""
    sock.close()
    fault, text = verdict(url)
    assert fault == "port" and "nothing takes datagrams" in text


def test_listening_at_an_address_that_is_not_this_machines(monkeypatch):
    def bind(*_):
        raise OSError(errno.EADDRNOTAVAIL, "Cannot assign requested address")

    monkeypatch.setattr(socket.socket, "bind", bind)
    fault, text = verdict("--listen=udp://127.0.0.1:46800")
    assert fault == "address" and "127.0.0.1 is not this machine's" in text


def test_datagrams_are_shown_with_the_offset_that_they_need(udp):
    sock, url = udp
    at, payload = sock.getsockname(), frame_of("etsi-uper", offset=78).payload
    sock.close()
    flags = (f"--listen={url}", "--dialect=etsi-uper")
    with socket.socket(type=socket.SOCK_DGRAM) as sender, repeating(lambda: sender.sendto(payload, at)):
        wrong, right = once_heard(*flags), once_heard(*flags, "--option=offset=78")
    assert wrong["fault"] == "dialect" and "try offset: 78" in wrong["sources"][0]["cause"]
    assert right["fault"] is None and right["sources"][0]["value"]["speed_mps"] == 12.5
