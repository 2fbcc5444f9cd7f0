"""Whatever reaches the coordinator and is not right is counted and set aside, and changes nothing."""

import json
import logging
import random
import shutil

import pytest

from cotick.coordinator.control_api import MAX_INPUTS_PER_S, MAX_WAITING_BYTES, MAX_WAITING_INPUTS
from cotick.errors import BusError, RunError
from cotick.scenario import load_scenario
from cotick_protocol.codec import pack, to_json
from cotick_protocol.envelope import (
    CHUNK_BYTES,
    MAX_FRAME_BYTES,
    Kind,
    OversizedError,
    decode,
    open_envelope,
    packets,
)
from cotick_protocol.frames import Dismissal, Presence, Report
from cotick_protocol.outside import MAX_INPUT_BYTES, MAX_INPUT_DEPTH
from tests.guards.bad import MALFORMED, OVERSIZED, TOO_LONG_TO_PRINT, WRONG_INPUT, envelope, nested, noise
from tests.guards.bench import DEPOT, TOPICS, Bench, bytes_left_by, undisturbed

INBOX = TOPICS.entity("yard/clerk", "inbox")
LETTER = b'{"type": "note"}'
HEARD = [
    *(TOPICS.from_host("mill"), TOPICS.from_host("stranger"), "cotick/v2/depot/host/mill/up"),
    *(TOPICS.beacon, TOPICS.control, INBOX, TOPICS.entity("store", "x_res"), TOPICS.entity("/", "x_nres")),
]


def letters(bench):
    return bench.controller.results()["state"]["yard/clerk"]["letters"]


def last_dismissal(bench):
    topic, packet = bench.published[-1]
    return topic, decode(Dismissal, open_envelope(packet).body)


@pytest.mark.parametrize("topic", HEARD)
def test_malformed_and_oversized_packets(bench, digest, topic):
    for payload in (*MALFORMED, OVERSIZED):
        bench.coordinator.receive(topic, payload)
    assert bench.digest() == digest
    assert bench.refused == {"malformed": len(MALFORMED), "oversized": 1}


@pytest.mark.parametrize("seed", range(5))
def test_packets_of_this_run_and_of_another_sent_again_at_any_moment(tmp_path, digest, seed):
    source, sent = random.Random(seed), []
    foreign = [packet for packet in undisturbed(tmp_path / "other", "other")[1] if is_report(*packet)]
    with Bench(tmp_path / "run") as bench:

        def meddle():
            delivered = bench.published[: len(bench.published) - len(bench.queue)]
            if stale := [packet for packet in delivered if is_report(*packet)]:
                sent.append(source.choice(stale))
                bench.coordinator.receive(*sent[-1])
                bench.coordinator.receive(*source.choice(foreign))

        assert bench.digest(meddle) == digest
        assert bench.refused == {"stale": len(sent), "foreign run": len(sent)}


def test_a_packet_between_two_outages_starts_the_wait_for_the_broker_anew(bench):
    bench.now = 50
    bench.coordinator.tick(connected=False)
    bench.step()
    bench.now = 100
    bench.coordinator.tick(connected=False)
    bench.now = 111
    with pytest.raises(BusError, match="out of reach for 61 s"):
        bench.coordinator.tick(connected=False)


def is_report(topic, packet):
    return topic.endswith("/up") and open_envelope(packet).kind == Kind.REPORT


def test_the_awaited_report_with_any_one_field_wrong(bench, digest):
    while not is_report(*bench.queue[0]):
        bench.step()
    topic, packet = bench.queue[0]
    right = open_envelope(packet)
    wrong = [
        ("wrong version", {"version": 2}),
        ("foreign run", {"run": "another"}),
        ("stale", {"sender": "another"}),
        ("stale", {"addressee": "another"}),
        ("stale", {"sequence": right.sequence + 1}),
        ("malformed", {"kind": Kind.ORDERS}),
        ("malformed", {"body": b"\x91" * 5000}),
        ("malformed", {"body": pack(["no tag"])}),
    ]
    for reason, change in wrong:
        bench.refused.clear()
        bench.coordinator.receive(topic, pack(right._replace(**change)))
        assert bench.refused == {reason: 1}, change
    assert bench.digest() == digest


@pytest.mark.parametrize(
    "report",
    [
        Report(next_tag=(1, 0), promise={"": b"\xc1"}),
        Report(next_tag=(1, 0), promise={"no such host": b"\x90"}),
        Report(records=(((0,), b"{", "resolution", "store"),)),
        Report(next_tag=(-1, 0)),
        Report(settle_at=-1),
    ],
)
def test_a_seated_host_that_reports_nonsense_fails_the_run_in_words(tmp_path, report):
    with Bench(tmp_path) as bench:

        def forge():
            if bench.queue and is_report(*bench.queue[0]):
                topic, packet = bench.queue[0]
                bench.queue[0] = topic, pack(open_envelope(packet)._replace(body=pack(report)))

        with pytest.raises(RunError, match="report"):
            bench.digest(forge)


def spoil_reports(bench, spoilt, seconds):
    """Time passes, and every report of the mill's is replaced."""
    for _ in range(seconds):
        while bench.queue:
            topic, packet = bench.queue[0]
            if topic == HEARD[0] and is_report(topic, packet):
                bench.queue[0] = topic, spoilt(open_envelope(packet))
            bench.step()
        bench.now += 1
        for host in bench.hosts.values():
            bench.publish(*host.heartbeat())
        bench.coordinator.tick(connected=True)


def test_a_host_whose_report_stays_malformed_fails_the_run_by_name(bench):
    with pytest.raises(RunError, match="host mill has answered 3 times with a report that cannot be read"):
        spoil_reports(bench, lambda right: pack(right._replace(body=pack(["no tag"]))), seconds=5)


def test_a_host_whose_replies_are_not_even_frames_is_named_and_waited_for(bench, digest, caplog):
    spoil_reports(bench, lambda _: b"{}", seconds=20)
    assert "by mill, which is alive but gives no answer that can be used" in caplog.text
    bench.coordinator.membership.handles["mill"].resend(now=True)
    assert bench.digest() == digest


@pytest.mark.parametrize(
    "name", ["x" * 65_500, "a+b", "#", "bell\a", "", " ", "$SYS", "a..b"], ids=lambda name: ascii(name[:9])
)
@pytest.mark.parametrize("version", [1, 2])
def test_a_host_with_an_odd_name(bench, digest, name, version):
    topic = f"cotick/v{version}/depot/host/{name}".ljust(65_532 if len(name) > 9 else 0, "x") + "/up"
    presence = pack(Presence(1, ("mill",), {}))
    bench.coordinator.receive(topic, envelope(version=version, kind=Kind.PRESENCE, body=presence))
    assert bench.refused.total() == 1
    assert bench.digest() == digest


def test_the_late_packets_of_a_killed_host_are_no_further_death(bench, digest):
    membership = bench.coordinator.membership
    membership.restart = lambda name: None
    short_lived, bench.hosts["mill"] = bench.new_host("mill", "second"), bench.new_host("mill", "third")
    bench.queue.clear()
    for _ in range(2):
        membership.exited("mill", "was killed")
    for packet in short_lived.heartbeat(), short_lived.farewell(), bench.hosts["mill"].heartbeat():
        bench.coordinator.receive(*packet)
    membership.handles["store"].resend(now=True)
    assert bench.digest() == digest


def test_a_heartbeat_cannot_spoil_the_summary(bench):
    body = pack(Presence(TOO_LONG_TO_PRINT, ("mill",), {}))
    bench.coordinator.receive(HEARD[0], envelope(kind=Kind.PRESENCE, sender="this-mill", body=body))
    assert json.loads(json.dumps(bench.coordinator.hosts()))[0]["pid"] == 1


@pytest.mark.parametrize("case", WRONG_INPUT)
def test_wrong_input(bench, digest, case):
    leaf, payload, reason = WRONG_INPUT[case]
    bench.coordinator.receive(TOPICS.base + leaf, payload)
    assert bench.digest() == digest
    assert bench.refused == {reason: 1}


@pytest.mark.parametrize(
    "payload",
    [
        to_json({"type": "depot-delivery", "content": {"crates": 100}}),
        pack({"type": "note", "content": {"raw": b"\xff", "most": 2**64 - 1}}),
        to_json({"type": "note", "receiver": "/yard/*"}),
        to_json({"type": "note", "content": nested(MAX_INPUT_DEPTH - 1)}),
        LETTER.ljust(MAX_INPUT_BYTES),
    ],
    ids=["declared", "msgpack", "to all", "deepest", "largest"],
)
def test_input_just_within_the_limits_arrives(bench, payload):
    bench.coordinator.receive(INBOX, payload)
    bench.digest()
    assert (letters(bench), bench.refused) == (8, {})


def test_a_refusal_is_answered_briefly(bench):
    command = {"command": "switch", "id": "7", "entity": "store", "mode": ["\x80" * 4000] * 30}
    bench.coordinator.receive(TOPICS.control, pack(command))
    bench.digest()
    reply = dict(bench.published)[TOPICS.reply("7")]
    assert json.loads(reply)["error"]
    assert len(reply) < 10_000


def test_the_rate_of_input(bench):
    for _ in range(MAX_INPUTS_PER_S + 7):
        bench.coordinator.receive(INBOX, b"{")
    assert bench.refused == {"malformed": MAX_INPUTS_PER_S, "too fast": 7}
    bench.now += 0.01
    for _ in range(MAX_INPUTS_PER_S):
        bench.coordinator.receive(INBOX, b"{")
    assert bench.refused["malformed"] == MAX_INPUTS_PER_S * 1.01


@pytest.mark.parametrize(
    ("payload", "room"),
    [(LETTER, MAX_WAITING_INPUTS), (LETTER.ljust(MAX_INPUT_BYTES), MAX_WAITING_BYTES // MAX_INPUT_BYTES)],
    ids=["number", "bytes"],
)
def test_the_queue_of_input_while_a_host_is_busy(bench, payload, room):
    for _ in range(room + 3):
        bench.now += 0.001
        bench.coordinator.receive(INBOX, payload)
    assert bench.refused == {"too fast": 3}
    bench.coordinator.receive(TOPICS.control, b'{"command": "status"}')
    assert json.loads(bench.published[-1][1])["refused"] == {"too fast": 3}
    while bench.controller.simulation.backlog:
        bench.step()
    bench.coordinator.receive(INBOX, payload)
    bench.digest()
    assert letters(bench) == 7 + room + 1


def test_a_frame_over_the_limit_is_not_sent():
    with pytest.raises(OversizedError, match="over the limit of 56 MiB"):
        packets(Kind.REPORT, "", "", body=bytes(MAX_FRAME_BYTES + 1))


def test_a_flood_fills_neither_memory_nor_the_log(bench, digest, caplog):
    caplog.set_level(logging.DEBUG, "cotick")

    def flood(numbers):
        for number in numbers:
            bench.now += 0.01
            presence = pack(Presence(1, ("mill",), {f"\n{number}" + "x" * 2000: ""}))
            joining = envelope(kind=Kind.PRESENCE, sender=str(number), body=presence)
            bench.coordinator.receive(TOPICS.from_host(f"host{number}"), joining)
            bench.coordinator.receive(HEARD[0], envelope(sequence=number, parts=2, body=bytes(CHUNK_BYTES)))
            bench.coordinator.receive(HEARD[number % len(HEARD)], *noise(number, 1))
            bench.coordinator.receive(TOPICS.control, b'{"command": "continue"}')
            bench.queue.pop(), bench.published.pop()

    flood(range(250))
    lines = len(caplog.messages)
    grown_bytes = bytes_left_by(lambda: flood(range(250, 500)))
    assert grown_bytes < 120_000  # of the 65 MB that were sent
    assert len(caplog.messages) == lines
    assert all(line.isprintable() and len(line) < 1000 for line in caplog.messages)
    assert bench.refused == {"refused host": 500, "stale": 500, "malformed": 500}
    assert bench.digest() == digest


def test_a_host_with_other_model_code_is_refused_by_name(tmp_path, digest, caplog):
    shutil.copy(DEPOT, tmp_path)
    (tmp_path / "depot.py").write_text(DEPOT.with_suffix(".py").read_text() + "# edited\n")
    edited = load_scenario(str(tmp_path / DEPOT.name))
    with Bench(tmp_path / "run") as bench:
        for name in ("mill", "store"):
            host = bench.new_host(name, "edited", edited)
            bench.coordinator.receive(*host.heartbeat())
            host.receive(*bench.published[-1])
            assert host.dismissal == ("refused", "its code is not the coordinator's: depot.py has changed")
            assert f"refused host '{name}': its code" in caplog.text
        assert bench.digest() == digest
        assert bench.refused == {"refused host": 2}


def test_a_host_of_another_version_is_refused_by_name_on_its_own_topic(tmp_path, digest, caplog):
    with Bench(tmp_path) as bench:
        joining = envelope(version=2, kind=Kind.PRESENCE, body=b"whatever version 2 says")
        bench.coordinator.receive("cotick/v2/depot/host/mill/up", joining)
        reason = "it speaks version 2 of the protocol, and the coordinator 1"
        assert last_dismissal(bench) == ("cotick/v2/depot/host/mill/down", ("refused", reason))
        assert f"refused host 'mill': {reason}" in caplog.text
        assert bench.digest() == digest
        assert bench.refused == {"wrong version": 1}
