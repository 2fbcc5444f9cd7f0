import json
import random

from cotick.monitor.page import series
from cotick.monitor.page.history import History


def history_of(entries):
    history = History()
    for entry in entries:
        history.add(json.dumps(entry).encode(), entry)
    return history


def message(time, type, size=500):
    return {"time": time, "kind": "message", "source": "a", "type": type, "content": "x" * size}


def test_a_long_history_is_thinned_evenly_and_keeps_what_is_rare_or_recent():
    text = history_of(message(time, "rare" if time == 77 else "usual") for time in range(20_000)).as_json(0)
    shown = json.loads(text)
    times, interval = [entry["time"] for entry in shown["entries"]], shown["thinned"]["message"]
    assert 2**19 < len(text) < 1.1 * 2**20
    assert times == sorted({*range(0, 20_000, int(interval)), 77, *range(19_900, 20_000)})


def test_series_without_end_do_not_make_it_grow():
    text = history_of(message(0, f"type {number}") for number in range(6000)).as_json(0)
    assert len(text) < 1.1 * 2**20
    assert json.loads(text)["entries"][-1]["type"] == "type 5999"


def test_a_long_value_is_abridged_and_a_reader_gets_what_is_new():
    history = history_of([message(1, "a"), message(2, "b", size=10**6)])
    [entry] = json.loads(history.as_json(1))["entries"]
    assert entry["content"].endswith("xx… (1000002 bytes in the record)")
    assert json.loads(history.as_json(history.last, run="r")) == {
        "run": "r",
        "thinned": {},
        "has_every_series": True,
        "series": [],
        "entries": [],
    }


def series_of(history, since=0):
    found = json.loads(history.as_json(since))["series"]
    return {one["name"]: list(zip(one["times"], one["values"], strict=True)) for one in found}


def test_thinned_numbers_keep_every_peak_and_gap_and_make_up_no_point(monkeypatch):
    monkeypatch.setattr(series, "MOST_POINTS", 2000)
    noise = random.Random(1)
    values = [{7: 90 + time, 300: -90, 450: None}.get(time % 500, noise.random()) for time in range(20_000)]
    entries = [
        {"time": time, "kind": "property", "source": "/", "name": "p", "value": value}
        for time, value in enumerate(values)
    ]
    points = series_of(history_of(entries))["p"]
    assert len(points) <= 2000
    assert points == sorted(points, key=lambda point: point[0])
    assert (
        {point for point in enumerate(values) if point[0] % 500 in (7, 300, 450)}
        < set(points)
        < set(enumerate(values))
    )


def test_numbers_are_found_at_any_depth_and_end_when_they_go():
    cars = [{"name": "bus", "speed": 2.5}, {"name": "van", "speed": "NaN"}]
    publics = [{"cars": cars, "at": [1, 2], "on": True, "row": list(range(11))}, {"cars": [], "at": [1, 3]}]
    history = history_of(
        {"time": time, "kind": "state", "source": "a", "public": public}
        for time, public in enumerate(publics)
    )
    found = series_of(history)
    assert (found["cars[bus].speed"], found["on"]) == ([(0, 2.5), (1, None)], [(0, 1), (1, None)])
    assert (found["cars.count"], found["at[0]"], found["row.mean"][0]) == ([(0, 2), (1, 0)], [(0, 1)], (0, 5))
    assert "cars[van].speed" not in found
    assert series_of(history, history.last - 1)["at[1]"] == [(1, 3)]
