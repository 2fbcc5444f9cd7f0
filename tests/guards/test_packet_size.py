"""A packet or a frame that is too large is cut smaller, or ends the run with its cause."""

from itertools import pairwise
from pathlib import Path

import pytest

from cotick.bus.oversize import largest_in_grant, largest_in_report
from cotick.errors import CotickError, RunError
from cotick.kernel.failure import ModelFailedError
from cotick.kernel.state import Parcel
from cotick.scenario import load_scenario
from cotick_protocol.codec import pack
from cotick_protocol.envelope import (
    CHUNK_BYTES,
    PART_SIZES,
    Assembler,
    Kind,
    OversizedError,
    open_envelope,
    packets,
)
from cotick_protocol.frames import FinalState, Grant, Phase, Record, Report
from tests.guards.bad import envelope
from tests.guards.bench import TOPICS, Bench

FREIGHT = Path(__file__).parents[1] / "end_to_end" / "freight.py"
PLAN = {"north/sender": "north.sender", "south/receiver": "south.receiver"}
LARGE = bytes(2**20)


@pytest.fixture
def freight(tmp_path):
    (tmp_path / "freight.py").write_text(FREIGHT.read_text())
    (tmp_path / "freight.yaml").write_text("until: 2s\nmodel: freight.py:Freight\n")
    with Bench(tmp_path / "out", scenario=load_scenario(str(tmp_path / "freight.yaml")), plan=PLAN) as bench:
        yield bench


def test_a_host_that_learns_the_size_late_cuts_its_reply_anew(freight):
    host, topic = freight.hosts["north.sender"], TOPICS.to_host("north.sender")
    while not (large := [packet for _, packet in freight.queue if len(packet) > CHUNK_BYTES]):
        freight.step()
    assert open_envelope(large[0]).sender == host.incarnation
    request = [packet for to, packet in freight.published if to == topic][-1]
    freight.queue.clear()
    host.receive(topic, envelope(kind=Kind.PART_SIZE, addressee=host.incarnation, body=pack(PART_SIZES[-1])))
    for _ in range(2):
        host.receive(topic, request)
    assert len(freight.queue) == 14 and all(len(packet) < 31 * 1024 for _, packet in freight.queue)


@pytest.mark.parametrize("size", [0, 1, -1, CHUNK_BYTES + 1, "30720"])
def test_a_host_takes_no_other_size(bench, digest, size):
    packet = envelope(kind=Kind.PART_SIZE, addressee="this-mill", body=pack(size))
    bench.hosts["mill"].receive(TOPICS.to_host("mill"), packet)
    assert bench.digest() == digest
    assert {open_envelope(packet).parts for topic, packet in bench.published if "/host/" in topic} == {1}


def test_two_cuts_of_a_frame_never_have_as_many_parts():
    assert all(2 * smaller <= larger for larger, smaller in pairwise(PART_SIZES))


def test_parts_that_add_up_to_more_than_a_frame_are_refused(monkeypatch):
    parts = [open_envelope(packet) for packet in packets(Kind.REPORT, "", "", body=LARGE)]
    monkeypatch.setattr("cotick_protocol.envelope.MAX_FRAME_BYTES", CHUNK_BYTES)
    assembler = Assembler()
    assert [assembler.add(parts[0]) for _ in range(3)] == [None] * 3
    with pytest.raises(OversizedError):
        assembler.add(parts[1])


def test_a_host_that_is_cut_off_on_every_reply_ends_the_run(freight):
    coordinator, host = freight.coordinator, freight.hosts["north.sender"]
    freight.steps(2)
    for _ in range(8):
        coordinator.tick(connected=True)
        coordinator.receive(*host.heartbeat())
        coordinator.receive(*host.farewell())
    with pytest.raises(RunError, match=r"hung up 8 times .* host north\.sender.* too large"):
        coordinator.tick(connected=True)


def test_a_coordinator_that_is_cut_off_ends_the_run_only_over_a_large_request(freight):
    coordinator = freight.coordinator
    freight.steps(2)
    for _ in range(8):
        coordinator.connected()
    coordinator.tick(connected=True)
    down = TOPICS.to_host("south.receiver")
    while not any(topic == down and len(packet) > CHUNK_BYTES for topic, packet in freight.queue):
        freight.step() if freight.queue else coordinator.advance()
    for _ in range(8):
        coordinator.connected()
    with pytest.raises(RunError, match=r"hung up 8 times .* host south\.receiver"):
        coordinator.tick(connected=True)


def test_an_output_that_is_too_large_names_its_port(freight, monkeypatch):
    monkeypatch.setattr("cotick_protocol.envelope.MAX_FRAME_BYTES", CHUNK_BYTES)
    with pytest.raises(
        (CotickError, ModelFailedError), match=r"output: .* for port 'dock' of south/receiver"
    ):
        freight.digest()


def test_an_input_that_is_too_large_names_its_port(freight, monkeypatch):
    def refusing(*arguments):
        if len(arguments[5]) > CHUNK_BYTES:
            raise OversizedError("too large")
        return packets(*arguments)

    monkeypatch.setattr("cotick.coordinator.machine.packets", refusing)
    with pytest.raises(RunError, match=r"input for one tag: .* for port 'dock' of south/receiver"):
        freight.digest()


@pytest.mark.parametrize(
    ("parcel", "what"),
    [
        ((Parcel.TRANSLATE, (), "/", (("a", "out"), ("b", "in"), 1, None), LARGE), "for port 'in' of b"),
        ((Parcel.EVENT_IN_FLIGHT, (), "yard", (1, ("b", "in")), LARGE), "for port 'in' of yard/b"),
        (
            (Parcel.MESSAGE, (), "b", (), ("1", "a", "b", "map", LARGE)),
            "in messages of type 'map' from a to b",
        ),
    ],
)
def test_each_kind_of_parcel_is_named(parcel, what):
    small = pack([(Parcel.EVENT, (), "c", "other", 1)])
    grant = Grant(Phase.STEP, (0, 0), posts=(small,), handed_over=(pack([pack(parcel)]),))
    assert f"1 MiB of it is {what}." in largest_in_grant(grant)


def test_what_is_not_a_parcel_is_named_too():
    record = Record((), b'{"port": "out"}'.ljust(2**20), "event", "a")
    assert "the record of port 'out' of a" in largest_in_report(Report(records=(record,)))
    assert "the final state of a" in largest_in_report(Report(final=(FinalState("", LARGE, "a"),)))
    assert largest_in_report(Report(promise={"a": b"\xc1"})) == ""
