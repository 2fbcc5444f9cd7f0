import pytest

from cotick.errors import InputError
from cotick.runs.journal import Entry, Journal


def contents(journal, party):
    return [content for _, content in journal.since(journal.saved(party).segment)]


def test_a_cut_at_any_byte_keeps_the_whole_entries_and_takes_more(tmp_path):
    journal, file, ends = Journal(tmp_path), tmp_path / "journal-0", []
    for content in ("one", "two"):
        journal.append(Entry.EXCHANGE, content)
        ends.append(file.stat().st_size)
    journal.close()
    whole = file.read_bytes()
    for length in range(len(whole) + 1):
        for padding in (b"", bytes(50)):
            file.write_bytes(whole[:length] + padding)
            journal = Journal(tmp_path)
            journal.append(Entry.EXCHANGE, "more")
            assert contents(journal, "a") == [*["one", "two"][: sum(end <= length for end in ends)], "more"]
            journal.close()


def test_it_keeps_only_what_the_oldest_checkpoint_needs(tmp_path):
    journal = Journal(tmp_path)
    for number in range(20):
        journal.append(Entry.EXCHANGE, number)
        journal.checkpoint({"a": number, "b": None if number in (10, 11, 12) else number})
        if number == 12:
            assert (journal.saved("b").state, contents(journal, "b")) == (9, [10, 11, 12])
        else:
            assert len(list(tmp_path.iterdir())) == {10: 3, 11: 4}.get(number, 2)
        assert (journal.saved("a").state, contents(journal, "a")) == (number, [])
    journal.close()


def test_a_damaged_checkpoint_is_named(tmp_path):
    journal = Journal(tmp_path)
    journal.checkpoint({"a": "state"})
    journal.close()
    file = tmp_path / "checkpoint"
    file.write_bytes(file.read_bytes().replace(b"state", b"stale"))
    with pytest.raises(InputError, match=r"checkpoint is damaged.*; `cotick replay`"):
        Journal(tmp_path)
