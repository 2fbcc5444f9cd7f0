import asyncio
import dataclasses
import decimal
import random
import signal
import socket
import subprocess
import sys
import threading
import time

import aiomqtt
import pytest
from amqtt.broker import Broker as AmqttBroker

from cotick.bus import connection
from cotick.bus.address import Broker
from cotick.bus.children import spawn, stop
from cotick.bus.private import private_broker
from cotick.bus.request import request
from cotick.errors import BusError
from tests.bus.peers import PATIENCE_S, Peer, closed_port, free_port, in_loop, unique, until

KIB = 1024


def chunks(count):
    return [random.Random(seed).randbytes(256 * KIB) for seed in range(count)]


@in_loop
async def test_round_trip(broker):
    ask, answer = unique(), f"{unique()}/车辆"
    echo = Peer(broker.broker, ask, on_packet=lambda _, payload: echo.publish(answer, payload * 2))
    heard = []
    async with echo, Peer(broker.broker, answer, on_packet=lambda *packet: heard.append(packet)) as asker:
        assert asker.link.connected
        assert asker.connects == 1
        asker.publish(ask, b"ho")
        await until(lambda: heard)
    assert heard == [(answer, b"hoho")]
    assert type(heard[0][1]) is bytes
    assert not asker.link.connected


@in_loop
async def test_a_callback_has_the_context_variables_of_whoever_opened_the_link(broker):
    topic, digits = unique(), []
    with decimal.localcontext(prec=4):
        async with Peer(
            broker.broker, topic, on_packet=lambda *_: digits.append(decimal.getcontext().prec)
        ) as peer:
            peer.publish(topic, b"")
            await until(lambda: digits)
    assert digits == [4]


@in_loop
async def test_packets_keep_their_order(broker):
    topic, sent = unique(), [b"%d" % number for number in range(1500)]
    async with Peer(broker.broker, topic) as peer:
        for payload in sent:
            peer.publish(topic, payload)
        assert await peer.hears(len(sent)) == sent


@in_loop
async def test_a_link_that_always_expects_a_packet_still_gives_the_loop_its_turns(broker):
    topic = unique()

    def echo(_topic, payload):
        peer.heard.append(payload)
        peer.publish(topic, payload)

    async with Peer(broker.broker, topic, on_packet=echo, expects_packet=lambda: True) as peer:
        peer.publish(topic, b"again")
        assert set(await peer.hears(200)) == {b"again"}


@pytest.mark.parametrize("topic", ["", "a/+", "a/#"])
@in_loop
async def test_a_topic_that_would_end_the_connection_is_refused(broker, topic):
    async with Peer(broker.broker) as peer:
        with pytest.raises(ValueError, match="topic"):
            peer.publish(topic, b"")


@in_loop
async def test_a_big_burst_arrives_whole_though_the_sender_closes_at_once(broker):
    topic, sent = unique(), chunks(100)
    async with Peer(broker.broker, topic) as listener:
        async with Peer(broker.broker) as sender:
            for payload in sent:
                sender.publish(topic, payload)
        assert await listener.hears(len(sent)) == sent


@in_loop
async def test_close_delivers_the_last_packets_and_no_will(broker):
    topic, sent = unique(), [b"%d" % number for number in range(300)]
    async with Peer(broker.broker, topic) as listener:
        # With no keepalive to time, amqtt reads ahead to the DISCONNECT before it delivers.
        async with Peer(broker.broker, topic, will=(topic, b"will"), keepalive_s=0) as sender:
            for payload in sent:
                sender.publish(topic, payload)
        await listener.hears(len(sent))
        listener.publish(topic, b"end")
        assert await listener.hears(len(sent) + 1) == [*sent, b"end"]


@in_loop
async def test_a_killed_process_leaves_its_will(broker):
    topic = unique()
    program = f"""
import asyncio, os
from cotick.bus.address import Broker
from cotick.bus.link import Link
broker = Broker.parse(os.environ["COTICK_BROKER"], username="cotick", password=os.environ["COTICK_PASSWORD"])
link = Link(broker, client_id="{topic}", subscriptions=[], on_packet=print, heartbeat=tuple,
            on_connect=lambda: link.publish("{topic}", b"here"), will=("{topic}", b"will"))
async def main():
    await link.open(30)
    await link.failure()
asyncio.run(main())
"""
    async with Peer(broker.broker, topic) as listener:
        child = spawn([sys.executable, "-c", program], env=broker.broker.environment())
        try:
            await listener.hears(1)
            child.kill()
            assert await listener.hears(2) == [b"here", b"will"]
        finally:
            stop([child], 0)


@in_loop
async def test_a_broker_may_start_late_and_restart(broker):
    topic, port = unique(), free_port()
    peer = Peer(Broker("127.0.0.1", port, username="cotick", password="secret"), topic)
    opening = asyncio.create_task(peer.link.open(PATIENCE_S))
    await asyncio.sleep(0.1)
    assert not opening.done()
    for life in (1, 2):
        peer.publish(topic, b"lost")
        with private_broker(broker.kind, port=port, password="secret"):
            await opening
            await until(lambda life=life: peer.connects == life)
            peer.publish(topic, b"%d" % life)
            await peer.hears(life)
        await until(lambda: not peer.link.connected)
    await peer.link.close()
    assert peer.heard == [b"1", b"2"]


@in_loop
async def test_heartbeats_resume_after_a_restart_in_the_middle_of_a_step(broker):
    port, beat = free_port(), threading.Event()
    with private_broker(broker.kind, port=port, password="secret") as first:
        peer = Peer(first.broker, heartbeat=lambda: beat.set() or (), heartbeat_s=0.02)
        await peer.link.open(PATIENCE_S)
    while peer.link.connected:  # nothing is awaited from here to the heartbeat: the loop is blocked
        time.sleep(0.005)
    with private_broker(broker.kind, port=port, password="secret"):
        beat.clear()
        assert beat.wait(PATIENCE_S)
        await until(lambda: peer.connects == 2)
        await peer.link.close()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step_s", "keepalive_s"), [(5, 2), pytest.param(65, 15, marks=pytest.mark.soak)], ids=["short", "minute"]
)
@in_loop
async def test_a_long_step_is_busy_not_dead(broker, step_s, keepalive_s):
    """The step outlasts the broker's keepalive (1.5 periods) and paho's wait for a ping (2 periods)."""
    work, watch, stepping, heard = unique(), unique(), threading.Event(), []

    def step(_topic, payload):
        heard.append(payload)
        if payload == b"long":
            stepping.set()
            time.sleep(step_s)
            stepping.clear()
            beating.publish(watch, b"done")

    def heartbeat():
        return [(watch, b"busy"), (work, b"meanwhile")] if stepping.is_set() else []

    options = {"will": (watch, b"will"), "keepalive_s": keepalive_s, "heartbeat_s": 0.1}
    beating = Peer(broker.broker, work, on_packet=step, heartbeat=heartbeat, **options)
    async with beating, Peer(broker.broker, watch, **options) as silent:
        silent.publish(work, b"long")
        await until(lambda: heard)
        await until(lambda: b"done" in silent.heard)
        await until(lambda: heard.count(b"meanwhile") == silent.heard.count(b"busy"))
        assert beating.connects == silent.connects == 1
    assert silent.heard.index(b"done") >= 3
    assert b"will" not in silent.heard


@in_loop
async def test_a_frozen_broker_fills_the_queue_only_to_its_limit_and_is_given_up(broker, monkeypatch):
    monkeypatch.setattr(connection, "QUEUE_LIMIT_BYTES", 1024 * KIB)
    with private_broker(broker.kind) as private:
        async with Peer(private.broker, keepalive_s=1) as peer:
            private.process.send_signal(signal.SIGSTOP)
            for _ in range(200):
                peer.publish("flood", bytes(256 * KIB))
            assert 0 < peer.link.dropped < 200
            await until(lambda: not peer.link.connected)
            private.process.send_signal(signal.SIGCONT)
            await until(lambda: peer.connects >= 2)


@in_loop
async def test_input_during_a_step_is_held_only_to_its_limit(broker, monkeypatch):
    monkeypatch.setattr(connection, "QUEUE_LIMIT_BYTES", 10 * KIB)
    topic, deadline = unique(), time.monotonic() + PATIENCE_S
    async with Peer(broker.broker, topic, heartbeat_s=0.02) as peer:
        for _ in range(5):
            peer.publish(topic, bytes(4 * KIB))
        while peer.link.dropped < 3 and time.monotonic() < deadline:
            time.sleep(0.005)
        assert (len(await peer.hears(2)), peer.link.dropped) == (2, 3)


@in_loop
async def test_long_topics_fill_the_queue_too(broker, monkeypatch):
    monkeypatch.setattr(connection, "QUEUE_LIMIT_BYTES", 10 * KIB)
    topic, deadline = unique().ljust(4 * KIB, "x"), time.monotonic() + PATIENCE_S
    async with Peer(broker.broker, topic, heartbeat_s=0.02) as peer:
        for _ in range(5):
            peer.publish(topic, b"")
        while peer.link.dropped < 3 and time.monotonic() < deadline:
            time.sleep(0.005)
        assert (len(await peer.hears(2)), peer.link.dropped) == (2, 3)


@in_loop
async def test_a_topic_that_is_not_text_is_counted():
    async def careless_broker(reader, writer):
        await reader.read(1)
        writer.write(b"\x20\x02\x00\x00")  # CONNACK
        writer.write(b"\x30\x04\x00\x01\xff1" + b"\x30\x04\x00\x01a2")  # PUBLISH, twice
        await reader.readuntil(b"\xe0\x00")  # DISCONNECT
        writer.close()

    async with await asyncio.start_server(careless_broker, "127.0.0.1", 0) as server:
        address = Broker(*server.sockets[0].getsockname())
        async with Peer(address) as peer:
            assert (await peer.hears(1), peer.link.dropped) == ([b"2"], 1)


@in_loop
async def test_retained_packets_are_counted_and_never_passed_on(broker):
    topic, address = unique(), broker.broker
    login = {"username": address.username, "password": address.password}
    async with aiomqtt.Client(address.host, address.port, **login) as client:
        await client.subscribe(topic)
        await client.publish(topic, b"old command", retain=True)
        await anext(client.messages)
        async with Peer(address, topic) as peer:
            peer.publish(topic, b"new")
            assert await peer.hears(1) == [b"new"]
            assert peer.link.retained >= 1
        await client.publish(topic, b"", qos=1, retain=True)


@pytest.mark.parametrize("callback", ["on_packet", "on_connect", "heartbeat"])
@in_loop
async def test_failure_raises_what_a_callback_raised(broker, callback):
    topic, calls = unique(), []

    def broken(*arguments):
        calls.append(arguments)
        raise ZeroDivisionError(callback)

    async with Peer(broker.broker, topic, heartbeat_s=0.01, **{callback: broken}) as peer:
        peer.publish(topic, b"1")
        peer.publish(topic, b"2")
        with pytest.raises(ZeroDivisionError, match=callback):
            await peer.link.failure()
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("login", "complaint"),
    [
        ({"password": "wrong-guess"}, "refused the login"),
        ({"username": "wrong-guess"}, "refused the login"),
        ({"username": None, "password": None}, "refused a login without a user"),
    ],
)
@in_loop
async def test_a_refused_login_is_not_retried(broker, login, complaint):
    with pytest.raises(BusError, match=complaint) as raised:
        await Peer(dataclasses.replace(broker.broker, **login)).link.open(patience_s=None)
    assert broker.broker.url in str(raised.value)
    assert "wrong-guess" not in str(raised.value)


@in_loop
async def test_a_refusal_after_a_restart_is_a_failure(broker):
    with private_broker(broker.kind) as first:
        peer = await Peer(first.broker).__aenter__()
    with (
        private_broker(broker.kind, port=first.broker.port),
        pytest.raises(BusError, match="refused the login"),
    ):
        await peer.link.failure()
    await peer.link.close()


@in_loop
async def test_a_refused_subscription_is_named():
    address = Broker("127.0.0.1", free_port())
    listeners = {"default": {"type": "tcp", "bind": f"{address.host}:{address.port}"}}
    plugins = {
        "amqtt.plugins.authentication.AnonymousAuthPlugin": {},
        "amqtt.plugins.topic_checking.TopicTabooPlugin": {},  # refuses the topic "prohibited"
    }
    strict = AmqttBroker({"listeners": listeners, "plugins": plugins})
    await strict.start()
    try:
        with pytest.raises(BusError, match="refused the subscription to 'prohibited'"):
            await Peer(address, "fine", "prohibited").link.open(patience_s=None)
        with pytest.raises(BusError, match="refused the subscription to 'prohibited'"):
            await request(address, "fine", b"", "prohibited", PATIENCE_S)
    finally:
        await strict.shutdown()


@in_loop
async def test_an_unreachable_broker_is_named_with_the_cause():
    with closed_port() as port, pytest.raises(BusError, match=f"mqtt://127.0.0.1:{port} .*refused"):
        await Peer(Broker("127.0.0.1", port)).link.open(patience_s=0.5)


@in_loop
async def test_a_mute_server_does_not_block_the_loop():
    with socket.create_server(("127.0.0.1", 0)) as mute:
        opening = asyncio.create_task(Peer(Broker(*mute.getsockname(), tls=True)).link.open(patience_s=0.3))
        await asyncio.sleep(0)
        assert not opening.done()
        with pytest.raises(BusError, match="no answer"):
            await opening


def test_a_host_imports_neither_aiomqtt_nor_amqtt():
    program = "import sys, cotick.bus.link, cotick.bus.private; print({'aiomqtt', 'amqtt'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


@in_loop
async def test_a_packet_over_the_brokers_limit_is_named_and_not_sent(mosquitto, caplog):
    topic = unique()
    async with Peer(mosquitto.broker, topic) as peer:
        peer.link.payload_limit_bytes = KIB
        for size in (KIB + 1, KIB + 1, KIB):
            peer.publish(topic, bytes(size))
        assert await peer.hears(1) == [bytes(KIB)]
        assert (peer.link.dropped, caplog.text.count(topic)) == (2, 1)
