import csv
import hashlib
import io

import pytest

import cotick
from cotick.errors import InputError
from cotick.runs.record import RecordWriter, read_records, write_csv
from cotick_protocol.frames import FinalState, Record
from tests.kernel.random_models import Jumble


def written(path, length, *lines):
    writer = RecordWriter(path, length)
    writer.on_records([Record((), line, "event", "a") for line in lines])
    writer.close()
    return writer


def as_rows(records):
    out = io.StringIO(newline="")
    write_csv(records, out)
    out.seek(0)
    return list(csv.DictReader(out))


def test_the_digest_is_the_hash_of_the_record_and_the_final_state(tmp_path):
    final = [FinalState("a", b'{"n":1}', "a"), FinalState("b", b'{"n":2}', "b", in_digest=False)]
    digest = written(tmp_path / "record", 0, b"{}", b"[]").digest(final)
    assert digest == hashlib.sha256(b'{}\n[]\na\n{"n":1}\n').hexdigest()


def test_large_and_small_tags_are_written_at_once_and_hashed_in_order(tmp_path):
    path, expected = tmp_path / "record", b""
    writer = RecordWriter(path, 0)
    for count in (5000, 300, 2100, 4000):
        lines = [b"%400d" % number for number in range(count)]
        writer.on_records([Record((), line, "event", "a") for line in lines])
        expected += b"\n".join([*lines, b""])
        assert path.stat().st_size == len(expected)
    assert writer.checksum().sha256 == writer.digest([]) == hashlib.sha256(expected).hexdigest()
    writer.close()
    assert path.read_bytes() == expected


def test_a_record_that_is_taken_up_again_forgets_what_follows_its_checkpoint(tmp_path):
    written(tmp_path / "resumed", 0, b"1", b"9")
    resumed, whole = written(tmp_path / "resumed", 2, b"2"), written(tmp_path / "whole", 0, b"1", b"2")
    assert resumed.digest([]) == whole.digest([])
    assert (tmp_path / "resumed").read_bytes() == b"1\n2\n"
    with pytest.raises(InputError, match="shorter than at the last checkpoint"):
        RecordWriter(tmp_path / "resumed", 5)


def test_a_line_cut_short_is_not_in_the_record_and_a_damaged_one_is_named(tmp_path):
    path, line = tmp_path / "record", b'{"time":1,"kind":"event","source":"a"}\n'
    path.write_bytes(line + b'{"ti')
    assert list(read_records(path)) == [{"time": 1, "kind": "event", "source": "a"}]
    path.write_bytes(line + b'{"ti\n')
    with pytest.raises(InputError, match="record:2"):
        list(read_records(path))


def test_csv_has_a_column_for_every_field_of_every_kind():
    records = [entry for recipe in range(2) for entry in cotick.run(Jumble(recipe=recipe), until=4).trace()]
    kinds = {"event", "message", "undeliverable", "resolution", "structure", "property", "state"}
    assert {row["kind"] for row in as_rows(records)} == kinds


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        ("=1+1", "'=1+1"),
        (-1.5, "-1.5"),
        ('a,"b"\nc', 'a,"b"\nc'),
        ({"é": [True]}, '{"é": [true]}'),
        (None, ""),
    ],
)
def test_csv_cells(value, cell):
    assert as_rows([{"value": value}])[0]["value"] == cell
