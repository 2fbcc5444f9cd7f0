"""mqtts:// against a Mosquitto that demands client certificates."""

import dataclasses
import subprocess

import pytest
import trustme

from cotick.bus.address import Broker
from cotick.bus.children import spawn, stop
from cotick.bus.request import request
from cotick.errors import BusError
from tests.bus.peers import PATIENCE_S, Peer, free_port, in_loop, unique
from tests.system import require


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, ours, theirs = tmp_path_factory.mktemp("tls"), trustme.CA(), trustme.CA()
    client = ours.issue_cert("host.example")
    files = {
        "ca": ours.cert_pem,
        "server": ours.issue_cert("127.0.0.1").private_key_and_cert_chain_pem,
        "client": client.cert_chain_pems[0],
        "key": client.private_key_pem,
        "other_ca": theirs.cert_pem,
        "other_client": theirs.issue_cert("host.example").private_key_and_cert_chain_pem,
    }
    for name, pem in files.items():
        pem.write_to_path(folder / name)
    return folder


@pytest.fixture(scope="module")
def secure(folder):
    port = free_port()
    (folder / "conf").write_text(
        f"listener {port} 127.0.0.1\ncafile ca\ncertfile server\nkeyfile server\nrequire_certificate true\n"
        "allow_anonymous true\nuser root\nconnection_messages false\n"
    )
    with spawn([require("mosquitto"), "-c", "conf"], cwd=folder, stderr=subprocess.PIPE) as process:
        try:
            assert any(b" running" in line for line in process.stderr)
            files = {"ca_file": folder / "ca", "cert_file": folder / "client", "key_file": folder / "key"}
            yield Broker.parse(f"mqtts://127.0.0.1:{port}", **files)
        finally:
            stop([process], 2)


@in_loop
async def test_small_and_large_packets_arrive_whole(secure):
    topic = unique()
    sent = [bytes([number % 256]) * size for number, size in enumerate([3] * 600 + [256 * 1024] * 100 + [1])]
    async with Peer(secure, topic) as listener:
        async with Peer(secure) as sender:
            for payload in sent:
                sender.publish(topic, payload)
        assert await listener.hears(len(sent)) == sent


@in_loop
async def test_request(secure):
    topic = unique()
    assert await request(secure, topic, b"echo", topic, PATIENCE_S) == b"echo"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"ca_file": "other_ca"}, "certificate verify failed"),
        ({"host": "localhost"}, "Hostname mismatch"),
        ({"cert_file": None, "key_file": None}, "alert"),
        ({"cert_file": "other_client", "key_file": None}, "alert"),
    ],
)
@in_loop
async def test_a_wrong_certificate_is_not_retried(secure, folder, monkeypatch, change, cause):
    monkeypatch.chdir(folder)
    with pytest.raises(BusError, match=f"TLS with the broker at mqtts://.*{cause}"):
        await Peer(dataclasses.replace(secure, **change)).link.open(PATIENCE_S)


@in_loop
async def test_plain_mqtt_on_the_tls_port_gets_a_hint(secure):
    with pytest.raises(BusError, match="mqtt:// and mqtts:// are mixed up"):
        await Peer(Broker(secure.host, secure.port)).link.open(patience_s=1)
