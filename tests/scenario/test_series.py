"""Time series: what they send, how their files are read, and what is refused."""

import json
import tracemalloc
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

import cotick
from cotick import InputError, TimeSeries
from cotick.runs.folder import RunFolder
from cotick.scenario import load_scenario
from cotick.scenario.fingerprint import fingerprint
from cotick.scenario.series import sampling
from cotick.testing import Bench
from tests.scenario.helpers import build, refusal, write

HOUR = 3600
JUNE = "2024-06-01 00:00 Europe/Berlin"


@pytest.fixture
def series(folder):
    """Writes a file and a scenario that runs it."""

    def save(text, until=None, start=None, **params):
        (folder / "in.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        keys = {"until": until, "start": start, "entities": {"s": {"model": "in.csv", "params": params}}}
        return write(folder, "s.yaml", json.dumps({key: one for key, one in keys.items() if one is not None}))

    return save


def sent(scenario):
    by_port = {}
    for event in cotick.run(scenario).trace("event"):
        by_port.setdefault(event["port"], []).append((event["time"], event["value"]))
    return by_port


def why(scenario):
    with pytest.raises(InputError) as caught:
        cotick.run(scenario)
    return str(caught.value).rpartition("in.csv")[2]


@pytest.mark.parametrize(
    "text",
    [
        "time,load\n0,0.5\n1800,1234.5\n",
        "\ufeffMeter 7\r\nSite;Berlin\r\n\r\nTime;load\r\nmin;kW\r\n0;0,5\r\n30;1.234,5\r\n;\r\n",
        "Test Time, hours\tload [kW]\tnote\r0\t.5\tcold, dry\r0.5\t1 234.5\r",
        "# t_ms|load\n0|5e-1\n# later\n1.8e6|+1234.5\n",
        ',time,load,\n0,0,0.5,\n,time,load,\n1,30 min,"1,234.5",\n',
        ",load\n2024-06-01 00:00:00,0.5\n2024-06-01 00:30:00,1234.5\n",
        "load,time (UTC)\n0.5,31 May 2024 22:00\n1234.5,31 May 2024 22:30\n",
        "Date,Time,load\n5/31/2024,11:30 PM,0.5\n6/1/2024,12:30 AM,1234.5\n",
        "when,load\n2024-05-31T22:00Z,0.5\n2024-05-31T18:30-04:00,1234.5\n",
        "time,load\n00:00,0.5\n00:30,1234.5\n",
        "time (mm:ss),load\n00:00,0.5\n30:00,1234.5\n",
        "minutes of the day\tload, kW\n0\t0.5\n30\t1234.5\n",
        "时间,load in kW\n0,0.5\n1800,1234.5\n",
        'TOA5,site\nTIMESTAMP,load\nTS,kW\n"",Avg\n"2024-06-01 00:00",0.5\n"2024-06-01 00:30",1234.5\n',
        "hour,load\n0,0.5\n0.5,1234.5\n",
    ],
)
def test_a_file_as_people_save_it(series, text):
    columns = {"columns": {"load": "LOAD"}} if text.startswith(",time") else {}
    assert sent(series(text, start=JUNE, **columns)) == {"load": [(0, 0.5), (1800, 1234.5)]}


def test_a_late_number_or_date_settles_the_earlier_ones(series):
    assert sent(series("t;a\n0;1,234\n1;0,5\n"))["a"] == [(0, 1.234), (1, 0.5)]
    assert sent(series("t;a\n0;1.234\n1;0,5\n"))["a"] == [(0, 1234), (1, 0.5)]
    text = "date,a\n01/06/2024,1\n02/06/2024,2\n"
    assert sent(series(text + "13/06/2024,3\n", "1d", JUNE))["a"] == [(0, 1), (24 * HOUR, 2)]
    assert sent(series(text, "1d", JUNE, date_order="dmy"))["a"] == [(0, 1), (24 * HOUR, 2)]


def test_other_forms_of_time(series):
    expected = {"a": [(0, 1), (60, 2)]}
    assert sent(series("time,a\n1717192800,1\n1717192860,2\n", start=JUNE, time_format="unix")) == expected
    assert sent(series("step,a\n0,1\n4,2\n", time_unit="15s")) == expected
    parts = {"time_column": ["Y", "M", "D", "Min"], "time_format": "%Y %m %d %M", "origin": "2019-01-01 UTC"}
    assert sent(series("Y,M,D,Min,a\n2019,1,1,0,1\n2019,1,1,1,2\n", **parts)) == expected


def test_columns_have_names_and_types(series):
    text = "t,Target speed (km/h),on,gear,state\n0,1.5,TRUE,1,idle\n1,,false,2.0,007\n2,-999,,,go\n"
    assert sent(series(text, types={"gear": "int"}, missing=[-999])) == {
        "Target_speed": [(0, 1.5)],
        "on": [(0, True), (1, False)],
        "gear": [(0, 1), (1, 2)],
        "state": [(0, "idle"), (1, "007"), (2, "go")],
    }


GAPS = "t,a,b,word\n-10,0,0,x\n10,20,,\n20,20,,y\n20,50,,\n30,60,40,\n"


def test_values_are_held_or_interpolated(series):
    assert sent(series(GAPS))["a"] == [(0, 0), (10, 20), (20, 50), (30, 60)]
    assert sent(series(GAPS, 45, period=15))["b"] == [(0, 0), (15, 0), (30, 40), (45, 40)]
    linear = sent(series(GAPS, period=5, interpolation="linear"))
    assert [value for _, value in linear["a"]] == [10, 15, 20, 20, 50, 55, 60]
    assert [value for _, value in linear["b"]] == pytest.approx([10, 15, 20, 25, 30, 35, 40])
    assert "".join(value for _, value in linear["word"]) == "xxxxyyy"


def test_the_ends_are_held_or_repeated_on_request(series):
    text = "t,a\n100,1\n110,2\n120,1\n"
    assert sent(series(text, 999, hold_ends=True))["a"] == [(0, 1), (100, 1), (110, 2), (120, 1)]
    assert sent(series(text, 30, repeat_s=20))["a"] == [(0, 1), (10, 2), (20, 1), (30, 2)]


def local_rows(start, hours, step_min):
    first = datetime.fromisoformat(start).replace(tzinfo=ZoneInfo("Europe/Berlin")).astimezone(UTC)
    moments = (first + timedelta(minutes=minute) for minute in range(0, hours * 60, step_min))
    walls = (moment.astimezone(ZoneInfo("Europe/Berlin")) for moment in moments)
    return "time,a\n" + "".join(f"{wall:%d.%m.%Y %H:%M},{row}\n" for row, wall in enumerate(walls))


@pytest.mark.parametrize("day", ["2024-03-31", "2024-10-27"])
@pytest.mark.parametrize("step_min", [15, 60])
def test_rows_stay_evenly_spaced_when_the_clocks_change(series, day, step_min):
    events = sent(series(local_rows(day, 6, step_min), start=f"{day} Europe/Berlin"))["a"]
    assert events == [(row * step_min * 60, row) for row in range(360 // step_min)]


def test_a_logger_on_standard_time_is_refused_until_it_says_so(series):
    for day, reason in (("2024-03-31", ":4: there is no 2024-03-31 02:00"), ("2024-10-27", "that hour once")):
        text = "time,a\n" + "".join(f"{day} {hour:02}:00,{hour}\n" for hour in range(5))
        start = f"{day}T01:00+01:00 Europe/Berlin"
        assert reason in (message := why(series(text, start=start)))
        assert '`zone: "+01:00"`' in message
        assert sent(series(text, start=start, zone="+01:00"))["a"][-1] == (3 * HOUR, 4)


def test_times_of_day_follow_the_local_clock(series):
    scenario = series("time,a\n06:00,1\n22:00,0\n", "30h", "2024-03-30 Europe/Berlin", repeat_s="1d")
    assert sent(scenario)["a"] == [(0, 0), (6 * HOUR, 1), (22 * HOUR, 0), (29 * HOUR, 1)]


@pytest.mark.parametrize(
    ("text", "keys", "expected"),
    [
        ("", {}, ":1: a time series needs a header"),
        ("0,1\n1,2\n2,3\n", {}, ":1: a time series needs a header"),
        ("t,a\n0,1\n".encode("utf-16"), {}, ":1: this is not UTF-8"),
        ("t,a,a\n0,1,2\n", {}, ":1: the column 'a' is repeated"),
        ("t,output\n0,1\n", {}, ":1: 'output' cannot name an output"),
        ("t,speed\n0,1\n", {"columns": {"v": "sped"}}, ":1: there is no column 'sped'; did you mean 'speed'"),
        ("t,a\n0,1\n1,2,5\n", {}, ":3: '5' is in column 3"),
        ("t,a\n0,1\n1,NaN\n", {}, ":3: a: 'NaN' is not a number; if it marks a missing value"),
        ("t,a\n0,5%\n", {}, ":2: a: '5%' is not a number"),
        ("t,a\n0,1.5\n", {"types": {"a": "int"}}, ":2: a: '1.5' is not a whole number"),
        ("t;a\n0;1,234\n", {}, ":2: a: 1,234 depends on the decimal mark"),
        ("t;a\n0;0,5\n1;1.5\n", {}, ":3: a: '1.5' does not have the file's decimal mark"),
        ("t,a\n0,1\noops,2\n2,3\n3,4\n", {}, ":3: 'oops' is not a duration"),
        ("t,a\n0,1\n2,1\n1,1\n", {}, ":4: 1 is earlier than the row above"),
        ("t (weeks),a\n0,1\n", {}, ":2: the times are numbers, and their heading 't (weeks)' gives no"),
        ("date,a\n1,1\n", {}, "their heading 'date' gives no unit"),
        ("load,hour\n1,0\n2,1\n", {}, "their heading 'load' gives no unit"),
        ("x (m),a\n1,0\n2,1\n", {}, "their heading 'x (m)' gives no unit"),
        (
            "timestamp,a\n45444.5,1\n45445,1\n",
            {"hold_ends": True},
            ":2: the first time, 45444.5, may be a date",
        ),
        ("t,a\n,0.5\n1,2\n2,2\n", {}, ":2: this row has no time"),
        ("t,a\nn/a,0.5\n1,2\n2,2\n", {}, ":2: 'n/a' is not a duration"),
        ("t,a\n00:00,1\n", {}, ":2: 00:00 may be hours or minutes"),
        ("t,a\n1717192800,1\n1717192860,2\n", {}, "`time_format: unix`"),
        ("t,a\n0,1\n10,2\n", {"until": 21}, ":3: the rows end at 10 s, but are needed until 21 s"),
        ("t,a\n2024-06-01,1\n", {}, ":2: the times are dates, so the scenario needs"),
        ("t,a\n01/06/2024,1\n02/06/2024,1\n", {"start": JUNE}, ":2: 01/06/2024 may mean 1 June 2024 or 6 J"),
        ("t,a\n2024-06-01 01:00,1\n", {"start": JUNE}, ":2: the rows begin at 2024-06-01 01:00:00+02:00"),
        ("t,a\n2023-06-01,1\n2023-06-02,1\n", {"start": JUNE}, ":3: the rows end at 2023-06-02"),
        ("t,a\n2024-06-01,1\n2024-06-01,1\n", {"start": JUNE}, ":3: 2024-06-01 is repeated"),
        ("time (CET),a\n2024-06-01,1\n", {"start": JUNE}, ":2: the times are in CET"),
        ("t,a\n0,1\n", {"interpolation": "linear"}, "needs a `period`"),
    ],
)
def test_what_cannot_be_read_rightly_is_refused_before_the_run(series, text, keys, expected):
    assert expected in why(series(text, **keys))


def test_a_gap_has_a_limit(series, monkeypatch):
    monkeypatch.setattr(sampling, "MOST_ROWS_IN_A_GAP", 2)
    assert ":2: b has no value in the next 2 rows" in why(series(GAPS, period=1, interpolation="linear"))


def test_a_file_that_changes_under_a_run_fails_it(folder):
    file = write(folder, "in.csv", "t,a\n" + "".join(f"{row},1\n" for row in range(9000)))
    bench = Bench(TimeSeries(file, period=1000))
    file.write_text("t,a\n0,2\n")
    with pytest.raises(cotick.RunError, match="has changed while the run was reading it"):
        bench.advance(9000)


@pytest.mark.parametrize("params", [{}, {"period": 4, "interpolation": "linear"}, {"repeat_s": 25}])
def test_a_restored_series_goes_on_as_it_would_have(folder, params):
    file = write(folder, "in.csv", GAPS)
    whole = Bench(TimeSeries(file, **params))
    whole.advance(60)
    for stop in (0, 9, 10, 20, 29, 45):
        bench = Bench(TimeSeries(file, **params))
        bench.advance(stop)
        state = bench.model.saved_state()
        del bench.model._samples
        bench.model.restore_state(state)
        bench.advance(60 - stop)
        assert [bench.timeline(port) for port in "ab"] == [whole.timeline(port) for port in "ab"]


@pytest.mark.slow
def test_memory_does_not_grow_with_the_file(series):
    def peak_bytes(rows):
        lines = (f"{row * 60}" + f",{row:030}.25" * 20 + "\n" for row in range(rows))
        text = "t," + ",".join(f"c{at}" for at in range(20)) + "\n" + "".join(lines)
        scenario = series(text, period="1d", interpolation="linear")
        tracemalloc.start()
        try:
            cotick.run(scenario, record=False)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak_bytes(10)  # for the imports
    assert peak_bytes(3000) < peak_bytes(700) + 200_000  # the longer file has 1.5 MB more


PYTHON = """
from typing import Final
from cotick import Network, TimeSeries

class Street(Network):
    house: Final[str] = "b"

    def build(self):
        self.add("computed", TimeSeries(self.house + ".csv"))

    def later(self):
        return TimeSeries("a.csv"), open("written.csv", "w")
"""


def test_its_file_is_the_scenarios_and_one_that_a_model_writes_is_not(folder):
    for name in ("a", "b", "written"):
        write(folder, f"{name}.csv", "t,x\n0,1\n")
    scenario = load_scenario(f"{write(folder, 'm.py', PYTHON)}:Street")
    scenario.build(scenario.settings)
    assert fingerprint(scenario).keys() == {"cotick", "m.py", "a.csv", "b.csv"}


def test_a_series_as_a_resolution_joins_in_at_the_present(folder, scenario):
    write(folder, "in.csv", "t,a\n0,1\n10,2\n20,3\n")
    text = """
        until: 25
        entities:
          site:
            public: {load: 0}
            resolutions:
              one: {model: in.csv, params: {mapping: {load: a}}}
              other: {model: in.csv, params: {mapping: {load: a}}}
        switches: [{at: 15, entity: site, mode: other}]
    """
    states = cotick.run(scenario(text)).trace("state")
    assert [(one["time"], one["public"]["load"]) for one in states] == [(0, 1), (10, 2), (15, 2), (20, 3)]


def test_a_scenario_has_dates(folder, scenario):
    write(folder, "in.csv", "timestamp,value\n01/04/2024 00:00,2\n13/04/2024 00:00,3\n")
    text = """
        model: zoo.py:Site
        until: 2024-04-01
        inputs: [{at: 2024-03-31 03:00, to: yard.box.number, value: 1}, {csv: in.csv, to: yard.box.number}]
        start: 2024-03-31 Europe/Berlin
    """
    assert [at // 10**9 // HOUR for at, _ in build(scenario(text)).script] == [2, 23, 23 + 12 * 24]
    assert cotick.run("s.yaml", out=folder / "run").end_time == 23 * HOUR
    manifest = RunFolder(folder / "run").read_manifest()
    assert (manifest.start, manifest.zone) == ("2024-03-31T00:00:00+01:00", "Europe/Berlin")
    assert "s.yaml:2: until: 2024-04-01 is a date, so" in refusal(scenario(text.rpartition("start")[0]))
    assert "is before the run's start" in refusal(scenario(text.replace("-31 03", "-30 03")))
    assert "s.yaml:4: start: a date needs its time zone" in refusal(
        scenario(text.replace(" Europe/Berlin", ""))
    )


def test_outputs_have_the_units_of_the_file(folder):
    file = write(folder, "in.csv", "t,a,b [m/s],c,word\ns,kW,,-,text\n0,1,2,3,x\n")
    series = TimeSeries(file, units={"c": "degC"})
    assert [port.unit for port in (series.a, series.b, series.c, series.word)] == ["kW", "m/s", "degC", ""]
    series = TimeSeries(write(folder, "other.csv", "t,v in km/h,load (north),load (south)\n0,1,2,3\n"))
    assert [port.unit for port in (series.v, series.load_north)] == ["km/h", ""]
