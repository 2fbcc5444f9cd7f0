"""Packets of version 1, as release 0.1.0 sent them. Unlike protocol/vectors, they are never written again."""

import json
from pathlib import Path

from cotick.host.machine import Host
from cotick.scenario import load_scenario
from cotick_protocol.envelope import open_envelope
from cotick_protocol.frames import Presence
from cotick_protocol.topics import Topics
from tests.commands import MODELS

HERE = Path(__file__).parent
PACKETS = json.loads((HERE / "protocol-1.json").read_bytes())


def test_the_published_vectors_are_those_of_the_release():
    files = (HERE.parents[1] / "protocol/vectors").glob("*.json")
    published = {file.stem: json.loads(file.read_bytes())["packet"] for file in files}
    assert PACKETS.items() <= published.items()


def test_a_host_answers_byte_for_byte_on_the_same_topics():
    def build(setup):
        return load_scenario(str(MODELS / "tank.yaml"), setup.overrides).build(setup.settings).partition

    def packet(name):
        return bytes.fromhex(PACKETS[name])

    said = []
    host = Host(
        "tap",
        Presence(4242, ("tap",), {}),
        build,
        topics=Topics("lab"),
        incarnation=open_envelope(packet("orders-start")).addressee,
        publish=lambda *packet: said.append(packet),
        clock=lambda: 0.0,
    )
    for name in ("orders-start", "orders-step", "dismissal"):
        host.receive("cotick/v1/lab/host/tap/down", packet(name))
    assert said == [("cotick/v1/lab/host/tap/up", packet(name)) for name in ("report-start", "report-step")]
    assert host.dismissal == ("failed", "tap failed at 2 s")
