"""The packets that the private amqtt broker passes on by itself."""

import asyncio
import contextlib

import aiomqtt
import pytest

from cotick.bus.private import private_broker
from tests.bus.peers import PATIENCE_S, Peer, in_loop, unique


@pytest.fixture(scope="module")
def address():
    with private_broker("amqtt", wait=False) as private:  # so the first test connects while it starts
        yield private.broker


def text(value):
    return len(value).to_bytes(2) + value.encode()


def packet(first_byte, body):
    assert len(body) < 128
    return bytes([first_byte, len(body)]) + body


def login(address, password):
    return packet(
        0x10, text("MQTT") + b"\x04\xc2\0\0" + text(unique()) + text(address.username) + text(password)
    )


def publication(topic, payload):
    return packet(0x30, text(topic) + payload)


@contextlib.asynccontextmanager
async def raw_client(address, password=None):
    reader, writer = await asyncio.open_connection(address.host, address.port)
    with contextlib.closing(writer):
        if password:
            writer.write(login(address, password))
            await reader.readexactly(4)
        yield reader, writer


async def hung_up(reader):
    with contextlib.suppress(ConnectionError):
        await asyncio.wait_for(reader.read(), PATIENCE_S)


@in_loop
async def test_only_a_client_that_has_logged_in_is_passed_on(address):
    topic = unique()
    async with Peer(address, topic) as listener:
        for before in (b"", login(address, "wrong")):
            async with raw_client(address) as (reader, writer):
                writer.write(before + publication(topic, b"forged"))
                writer.write_eof()
                await hung_up(reader)
        listener.publish(topic, b"end")
        assert await listener.hears(1) == [b"end"]


@in_loop
async def test_packets_may_come_in_any_pieces(address):
    topic = unique()
    stream = publication(topic, b"one") + publication(topic, b"") + publication(topic, b"three")
    async with Peer(address, topic) as listener, raw_client(address, address.password) as (_, writer):
        for at in range(len(stream)):
            writer.write(stream[at : at + 1])
            await asyncio.sleep(0.001)
        writer.write(stream)
        assert await listener.hears(6) == [b"one", b"", b"three"] * 2


@pytest.mark.parametrize(
    "bad",
    [
        publication("a/+", b"x"),
        publication("a/#", b"x"),
        packet(0x30, b"\0\x09a/b"),
        b"\x30\xff\xff\xff\xff\x01",
    ],
)
@in_loop
async def test_a_malformed_publication_reaches_nobody_and_ends_the_connection(address, bad):
    async with Peer(address, "a/#") as listener:
        async with raw_client(address, address.password) as (reader, writer):
            writer.write(bad)
            await hung_up(reader)
        listener.publish("a/b", b"end")
        assert await listener.hears(1) == [b"end"]


@in_loop
async def test_a_topic_follows_its_subscriptions_as_they_change(address):
    topic, other = unique(), unique()
    credentials = {"username": address.username, "password": address.password}
    async with aiomqtt.Client(address.host, address.port, **credentials) as client:
        await client.subscribe(other)
        await client.publish(f"{topic}/a", b"before")
        await client.subscribe([(f"{topic}/+", 0), (f"{topic}/#", 0)])
        await client.publish(f"{topic}/a", b"during")
        await client.unsubscribe([f"{topic}/+", f"{topic}/#"])
        await client.publish(f"{topic}/a", b"after")
        await client.publish(other, b"end")
        assert [(await anext(client.messages)).payload for _ in range(2)] == [b"during", b"end"]
