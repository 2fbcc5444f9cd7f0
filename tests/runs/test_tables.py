"""`cotick.load`, and the filters that it shares with `cotick trace`."""

import csv
import math
import sys

import pytest

import cotick
from cotick.runs.selection import Selection
from tests import commands
from tests.end_to_end.scenarios import TANK


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    out = tmp_path_factory.mktemp("tank")
    cotick.run(TANK, out=out)
    return out


def test_tables_are_flat_rows(out):
    run = cotick.load(out)
    assert run.summary["status"] == "completed"
    assert run.events[0] == {"time": 1, "microstep": 0, "source": "tap", "port": "poured", "value": 2}
    assert [(row["time"], row["new"]) for row in run.resolutions][1] == (40.5, "lumped+row")
    assert (run.states[-1]["mode"], run.states[-1]["public.litres"], run.messages) == ("lumped", 250, [])
    assert [row["time"] for row in run.table("state", source="tank", start=3, end=5)] == [3, 4, 5]


class Gauge(cotick.Network):
    def measure(self):
        return {"NaN": math.nan, "gap": {"ahead": math.inf, "behind": -math.inf}}


def test_numbers_that_are_not_finite_stay_numbers_and_pandas_is_not_asked_for(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", object())  # any use of it would raise
    cotick.run(Gauge(), until=0, out=tmp_path)
    rows = {row["name"]: row for row in cotick.load(tmp_path).properties}
    assert math.isnan(rows["NaN"]["value"])
    assert (rows["gap"]["value.ahead"], rows["gap"]["value.behind"]) == (math.inf, -math.inf)


def test_a_source_stands_for_its_parts_and_not_for_longer_names(tmp_path):
    record = tmp_path / "record.jsonl"
    sources = ["/", "a", "a/b", "ab"]
    record.write_text("".join(f'{{"time":0,"kind":"event","source":"{name}"}}\n' for name in sources))

    def found(*wanted):
        return [entry["source"] for _, entry in Selection([], wanted, 0, math.inf).of(record)]

    assert (found(), found("a"), found("/a/b", "ab"), found("/")) == (
        sources,
        ["a", "a/b"],
        ["a/b", "ab"],
        ["/"],
    )


def test_mistakes_are_named(out, tmp_path):
    with pytest.raises(cotick.InputError, match="did you mean 'message'"):
        cotick.load(out).table("messages")
    with pytest.raises(cotick.InputError, match="after the end"):
        cotick.load(out).table("event", start=2, end=1)
    with pytest.raises(cotick.InputError, match="not a run folder"):
        cotick.load(tmp_path)
    selection = Selection([], ["tnak"], 0, 5)
    assert list(selection.of(out / "record.jsonl")) == []
    assert "did you mean 'tank'?" in selection.hint()


def test_the_trace_is_filtered(out):
    flags = ("--kind", "resolution,event", "--source", "tank", "--from", "40.5", "--to", "1min")
    rows = csv.DictReader(commands.cotick("trace", out, *flags, "--format", "csv").stdout.splitlines())
    assert [(row["time"], row["kind"]) for row in rows] == [("40.5", "resolution"), ("60.0", "resolution")]


MIXED = """
import numpy
from cotick import Atomic, Output

class Mixed(Atomic):
    out = Output()
    left: list = [1, 2.5, "=x", True, [1, 2], numpy.array([0.5]), {"a": 3}, 2**60]

    def start(self):
        self.hold(3600)

    def output(self):
        yield self.out(self.left[0])

    def internal(self):
        del self.left[0]
        if self.left:
            self.hold(3600)
"""


def test_the_table_of_fields_exports_to_parquet(tmp_path):
    from pyarrow import parquet

    cotick.run(TANK, until=3, record="fields", out=tmp_path / "run")
    run = cotick.load(tmp_path / "run")
    run.to_parquet(tmp_path / "fields.parquet", "fields", source="tank")
    rows = parquet.read_table(tmp_path / "fields.parquet").to_pylist()
    assert rows and rows == run.table("fields", source="tank")


def test_results_have_timestamps_and_export_to_parquet(tmp_path, out):
    from pyarrow import parquet

    (tmp_path / "m.py").write_text(MIXED)
    (tmp_path / "s.yaml").write_text("start: 2024-10-27 Europe/Berlin\nmodel: m.py:Mixed")
    cotick.run(tmp_path / "s.yaml", out=tmp_path / "run")
    run = cotick.load(tmp_path / "run")
    clocks = ["01:00:00+02:00", "02:00:00+02:00", "02:00:00+01:00"]
    assert [str(row["timestamp"])[11:] for row in run.events[:3]] == clocks
    run.to_parquet(tmp_path / "events.parquet", "event")
    table = parquet.read_table(tmp_path / "events.parquet").to_pydict()
    assert [str(stamp)[11:] for stamp in table["timestamp"][:3]] == clocks
    values = {
        name: [one for one in cells if one is not None] for name, cells in table.items() if "value" in name
    }
    assert values == {
        "value": [1, 2.5],
        "value (numbers)": [[1, 2], [0.5]],
        "value (truth)": [True],
        "value (text)": ["=x"],
        "value (json)": [str(2**60)],
        "value.a": [3],
    }
    cotick.load(out).to_parquet(tmp_path / "states.parquet", "state")
    assert parquet.read_table(tmp_path / "states.parquet").to_pylist() == cotick.load(out).states
    assert cotick.load(out).start is None
