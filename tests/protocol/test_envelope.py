from itertools import permutations
from random import Random
from typing import Any, NamedTuple

import msgspec
import pytest

from cotick_protocol.codec import CodecError, pack, pack_frame
from cotick_protocol.envelope import (
    CHUNK_BYTES,
    MAX_FRAME_BYTES,
    MAX_PACKET_BYTES,
    MAX_PARTS,
    Assembler,
    Kind,
    OversizedError,
    decode,
    open_envelope,
    packets,
    share_of,
)


def parts_of(body, sequence=1):
    return [open_envelope(packet) for packet in packets(Kind.REPORT, "r", "s", "a", sequence, body)]


def test_the_layout_that_no_version_may_change():
    assert packets(Kind.DISMISSAL, "r", "s", "a", 7, b"\xff") == [
        b"\x99\x01\x04\xa1r\xa1s\xa1a\x07\x00\x01\xc4\x01\xff"
    ]


@pytest.mark.parametrize(("size", "count"), [(0, 1), (CHUNK_BYTES, 1), (CHUNK_BYTES + 1, 2)])
def test_a_body_is_cut_into_as_few_parts_as_it_needs(size, count):
    assert len(parts_of(bytes(size))) == count


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_parts_come_in_any_order_and_twice(order):
    body = Random(0).randbytes(2 * CHUNK_BYTES + 5)
    parts, assembler = parts_of(body), Assembler()
    assert [assembler.add(parts[index]) for index in (order[0], *order)] == [None, None, None, body]


def test_parts_of_two_frames_are_never_mixed():
    old, new = (parts_of(bytes([number]) * (CHUNK_BYTES + 1), number) for number in (1, 2))
    assembler = Assembler()
    assert (assembler.add(old[0]), assembler.add(new[1])) == (None, None)
    assert set(assembler.add(new[0])) == {2}


def test_the_limits():
    with pytest.raises(OversizedError, match="limit of 56 MiB"):
        packets(Kind.REPORT, "r", "s", body=bytes(MAX_FRAME_BYTES + 1))
    with pytest.raises(OversizedError):
        open_envelope(bytes(MAX_PACKET_BYTES + 1))


@pytest.mark.parametrize(("part", "parts"), [(1, 1), (-1, 1), (0, 0), (0, MAX_PARTS + 1), ("0", 1)])
def test_a_part_that_cannot_be_is_refused(part, parts):
    with pytest.raises(CodecError):
        open_envelope(pack((1, Kind.REPORT, "r", "s", "a", 1, part, parts, b"")))


class Line(msgspec.Struct, array_like=True):
    key: tuple[int | str, ...]
    detail: Any = None


class Inner(NamedTuple):
    tag: tuple[int, int]
    lines: tuple[Line, ...] = ()
    by_name: dict[str, Any] | None = None


class Outer(NamedTuple):
    inner: Inner
    share: float = 0.5
    padding: bytes = b""


@pytest.mark.parametrize("padding", [b"", bytes(5000)], ids=["small", "large"])
@pytest.mark.parametrize(
    "inner",
    [
        Inner((1, 0)),
        Inner((2**70, -1)),
        Inner((1, 0), (Line((1, "a"), ("port", (1.0, (2,)))),)),
        Inner((1, 0), (Line((2**70,), -(2**70)),)),
        Inner((1, 0), by_name={"a": {(1, 2): (3, b"4")}}),
    ],
)
def test_a_frame_arrives_as_it_was_sent(inner, padding):
    frame = Outer(inner, 1.0, padding)
    assert pack_frame(frame) == pack(frame)
    assert repr(decode(Outer, pack_frame(frame))) == repr(frame)


def test_javascript_may_leave_out_fields_and_mix_up_whole_numbers():
    assert repr(decode(Outer, pack([[[1e18, 0]], 2]))) == repr(Outer(Inner((10**18, 0)), 2.0))


@pytest.mark.parametrize("inner", [[], [[1.5, 0]], [["1", 0]], [[1, 0], [[1]]], [[1, 0], (), None, 4], {}])
def test_a_frame_of_another_shape_is_refused(inner):
    with pytest.raises(CodecError, match="not a Outer"):
        decode(Outer, pack([inner]))


def test_each_host_takes_its_own_share_of_a_bundle():
    bundle = pack({"a": b"1", "b": b"2"})
    assert [share_of(bundle, host) for host in "abc"] == [b"1", b"2", b""]
    for bad in (pack([b"1"]), pack({"a": 1}), bundle[:-1], b"\x81\xa1b" + b"\x91" * 10_000):
        with pytest.raises(CodecError):
            share_of(bad, "a")
