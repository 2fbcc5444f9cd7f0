"""Runs on brokers that are set up by others: aedes, and Mosquitto with a limit on packets."""

import asyncio
import json
from pathlib import Path

import pytest

import cotick as library
from cotick.coordinator.packet_size import largest_part
from cotick.errors import BusError
from cotick_protocol.topics import Topics
from tests.brokers import aedes, mosquitto_with
from tests.commands import PATIENCE_S, cotick
from tests.end_to_end.scenarios import stored_summary

FREIGHT = f"{Path(__file__).with_name('freight.py')}:Freight"


@pytest.mark.parametrize(
    "started", [aedes, lambda: mosquitto_with("max_packet_size 131072")], ids=["aedes", "128-KiB"]
)
def test_nested_entities_exchange_large_values(started, tmp_path):
    library.run(FREIGHT, until=3, out=tmp_path / "alone")
    with started() as broker:
        flags = ("--until", 3, "--broker", broker.url, "--out", tmp_path / "apart", "--json")
        done = cotick("run", FREIGHT, *flags, env=broker.environment())
    summary = json.loads(done.stdout)
    assert {"north.sender", "south.receiver"} <= {host["name"] for host in summary["hosts"]}
    assert summary["state"]["south/receiver"]["checksum"] > 0
    assert summary["digest"] == stored_summary(tmp_path / "alone")["digest"]
    assert "lost its connection" not in done.stderr


def measured(setting):
    with mosquitto_with(setting) as broker:
        return asyncio.run(largest_part(broker, Topics("sizes"), PATIENCE_S))


@pytest.mark.parametrize(
    ("setting", "kib"),
    [
        ("", 256),
        ("max_packet_size 279568", 256),
        ("max_packet_size 262144", 120),
        ("max_packet_size 128000", 120),
        ("message_size_limit 65536", 60),  # which drops the packet and keeps the connection
        ("max_packet_size 32768", 30),
    ],
)
def test_parts_are_the_largest_that_the_broker_takes(setting, kib):
    assert measured(setting) == kib * 1024


def test_a_broker_that_takes_too_little_is_named():
    with pytest.raises(BusError, match=r"broker at mqtt://127.0.0.1:\d+ refuses a packet of 31 KiB"):
        measured("max_packet_size 10000")
