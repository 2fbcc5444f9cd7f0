"""A host obeys its coordinator's next order and nothing else, and loads no code that the bus names."""

import logging
import random
import sys

import pytest

from cotick_protocol.codec import pack
from cotick_protocol.envelope import CHUNK_BYTES, Kind, decode, open_envelope
from cotick_protocol.frames import Grant, Phase, Presence, Report, Settings, Setup
from tests.guards.bad import MALFORMED, OVERSIZED, envelope, noise
from tests.guards.bench import PLAN, TOPICS, bytes_left_by, chained, undisturbed

DOWN = TOPICS.to_host("mill")


@pytest.fixture
def host(bench):
    return bench.hosts["mill"]


def refused(host):
    return decode(Presence, open_envelope(host.heartbeat()[1]).body).refused


def orders(body, **fields):
    right = {"run": "this-run", "sender": "this-lead", "addressee": "this-mill", "sequence": 1000}
    return envelope(**{"kind": Kind.ORDERS, "body": body} | right | fields)


def report_on(bench, host, *grants):
    host.receive(DOWN, orders(chained(*grants)))
    return decode(Report, open_envelope(bench.published[-1][1]).body)


def start(*overrides):
    return Grant(Phase.START, (0, -1), setup=Setup(Settings(), overrides, PLAN))


@pytest.mark.parametrize("topic", [DOWN, TOPICS.beacon])
def test_malformed_and_oversized_packets(bench, host, digest, topic):
    for payload in (*MALFORMED, OVERSIZED):
        host.receive(topic, payload)
    assert refused(host) == len(MALFORMED) + 1
    assert bench.digest() == digest


def test_orders_to_start_again_that_are_wrong_in_one_way(bench, host, digest):
    body, said = chained(start()), len(bench.published)
    wrong = [
        orders(body, version=2),
        orders(body, addressee="another"),
        orders(body, addressee=""),
        orders(body, sequence=0),
        orders(body, kind=Kind.REPORT),
        orders(body, kind=Kind.DISMISSAL),
        orders(pack(["failed", ""]), kind=Kind.DISMISSAL, addressee="another"),
        *(orders(payload) for payload in MALFORMED),
        *(orders(pack([payload])) for payload in MALFORMED),
    ]
    for packet in wrong:
        host.receive(DOWN, packet)
    assert (refused(host), len(bench.published), host.dismissal) == (len(wrong), said, None)
    assert bench.digest() == digest


@pytest.mark.parametrize(("chunk_bytes", "replies"), [(CHUNK_BYTES, [1, 2, 3]), (16, [1, 1, 2])])
def test_a_large_reply_is_sent_again_only_from_the_second_repeat(
    bench, host, monkeypatch, chunk_bytes, replies
):
    monkeypatch.setattr("cotick_protocol.envelope.CHUNK_BYTES", chunk_bytes)
    bench.published.clear()
    for count in replies:
        host.receive(DOWN, orders(chained(start())))
        assert len(bench.published) == count * open_envelope(bench.published[0][1]).parts


def test_only_a_beacon_is_a_sign_of_life(host):
    heard = host.heard
    host.receive(TOPICS.beacon, envelope(kind=Kind.BEACON, body=pack([0.0]), version=2))
    host.receive(TOPICS.beacon, envelope(kind=Kind.BEACON, body=b"\xc1"))
    host.receive(TOPICS.beacon, envelope(kind=Kind.REPORT))
    assert (host.heard, refused(host)) == (heard, 3)
    host.receive(TOPICS.beacon, envelope(kind=Kind.BEACON, body=pack([0.0])))
    assert (host.heard, refused(host)) == (heard + 1, 3)


@pytest.mark.parametrize("seed", range(5))
def test_orders_of_this_run_and_of_another_sent_again_at_any_moment(bench, host, digest, tmp_path, seed):
    source, sent = random.Random(seed), []
    foreign = [packet for topic, packet in undisturbed(tmp_path / "other", "other")[1] if topic == DOWN]

    def meddle():
        given = [packet for topic, packet in bench.published if topic == DOWN]
        # The last may be on its way, and a repeat of the one before is answered.
        for packet in source.choices(given[:-2], k=len(given) > 2) + source.choices(foreign):
            sent.append(packet)
            host.receive(DOWN, packet)

    assert bench.digest(meddle) == digest
    assert (refused(host), bench.refused) == (len(sent), {})


def test_a_flood_fills_neither_memory_nor_the_log_and_makes_it_forget_nothing(bench, host, digest, caplog):
    caplog.set_level(logging.DEBUG, "cotick")
    first_order = next(packet for topic, packet in bench.published if topic == DOWN)

    def flood(numbers):
        for number in numbers:
            host.receive(DOWN, orders(bytes(CHUNK_BYTES), sender=str(number), parts=2))
            host.receive(DOWN, *noise(number, 1))
            host.receive(TOPICS.beacon, envelope(kind=Kind.BEACON, sender=str(number), body=pack([0.0])))
            bench.queue.pop(), bench.published.pop()

    flood(range(100))
    lines = len(caplog.messages)
    grown_bytes = bytes_left_by(lambda: flood(range(100, 400)))
    assert grown_bytes < 2 * CHUNK_BYTES
    assert len(caplog.messages) == lines
    host.receive(DOWN, first_order)
    assert refused(host) == 401
    assert bench.digest() == digest


@pytest.mark.parametrize(
    "grant",
    [
        Grant(Phase.STEP, (1, 0), posts=(b"\xc1",)),
        Grant(Phase.STEP, (1, 0), posts=(pack([[1, 2]]),)),
        Grant(Phase.RESTRUCTURE, (1, 0), changes=(("mill", "add", {}),)),
        start()._replace(phase=Phase.RESTORE, checkpoint=b"\x07"),
    ],
)
def test_an_order_with_nonsense_inside_is_answered_with_a_failure(bench, host, grant):
    assert report_on(bench, host, start(), grant).failure.model == "host mill"


@pytest.mark.parametrize("reference", ["{file}:Night", "{{kind: '{file}:Night'}}", "night_shift:Night"])
def test_an_override_off_the_bus_loads_no_code(bench, host, tmp_path, monkeypatch, reference):
    file, witness = tmp_path / "night_shift.py", tmp_path / "was imported"
    file.write_text(f"open({str(witness)!r}, 'w').close()\n")
    monkeypatch.syspath_prepend(tmp_path)
    failure = report_on(bench, host, start("mill.shift=" + reference.format(file=file))).failure
    assert "is not part of the scenario" in failure.error
    assert not witness.exists()
    assert "night_shift" not in sys.modules


def test_an_override_off_the_bus_may_name_the_code_that_is_there(bench, host):
    report = report_on(bench, host, start("mill.shift={kind: 'depot.py:Shift', crates: 3}"))
    assert (report.failure, report.next_tag) == (None, (10**9, 0))
