"""A city teaches itself, keeps its lessons, and is read once."""

import json
import shutil
from statistics import fmean

import pytest

from cotick.library.city import store
from cotick.library.city.plan import plan_of
from cotick.library.city.reading.routing import Router
from cotick.library.city.teaching import cache, checked, teach
from cotick.library.city.teaching.fitting import Fitter
from cotick.library.city.teaching.stretch import choose_stretch
from tests.commands import cotick
from tests.library.city import towns
from tests.library.city.towns import avenue, program, run, write

SLOW = """<vType id="DEFAULT_VEHTYPE" tau="2.2" accel="1.2"/>
    <flow id="f" from="AB" to="DE" period="4" number="80"/>"""


def slow_town(folder):
    return write(folder, avenue(), SLOW, program((30, "G"), (3, "y"), (27, "r")))


def as_in_a_new_process():
    store._read.clear()
    cache._known.clear()


def test_the_default_run_is_taught_once_and_is_near_sumo(tmp_path, own_cache, monkeypatch):
    file = slow_town(tmp_path)
    wanted_s = fmean(float(trip["duration"]) for trip in towns.plain_sumo(file).values())
    taught = run(file, self_taught=True, seed=1)
    assert taught.state["d0"]["mode"] == ["queues"]
    assert taught.properties["mean_duration_s"] == pytest.approx(wanted_s, rel=0.1)
    assert run(file, seed=1).properties["mean_duration_s"] < 0.8 * wanted_s

    # From beside the scenario; and from the cache, if somebody has edited those.
    monkeypatch.setattr(teach, "teach", lambda *_: pytest.fail("it was taught again"))
    stored = (lessons := tmp_path / "town.lessons.json").read_text()
    lessons.write_text(stored.replace("headway,CD_0,DE,", "headway,CD_0,DE,1"))
    for _ in range(2):
        as_in_a_new_process()
        assert run(file, self_taught=True, seed=1).digest == taught.digest and lessons.read_text() == stored
        shutil.rmtree(own_cache)


@pytest.mark.soak
def test_lessons_made_afresh_give_the_same_digest_and_other_files_get_others(tmp_path, own_cache):
    first = run(file := slow_town(tmp_path), self_taught=True, seed=1)
    stored = json.loads((lessons := tmp_path / "town.lessons.json").read_text())
    lessons.unlink()
    shutil.rmtree(own_cache)
    as_in_a_new_process()
    assert run(file, self_taught=True, seed=1).digest == first.digest
    (tmp_path / "town.rou.xml").write_text(f"<routes>{SLOW.replace('2.2', '1.25')}</routes>")
    run(file, self_taught=True)
    assert json.loads(lessons.read_text())["lessons"] != stored["lessons"]


@pytest.mark.soak
def test_a_city_that_fails_its_check_runs_in_sumo_unless_told_otherwise(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(checked, "TOLERANCE", 0)
    file = slow_town(tmp_path)
    result = run(file, self_taught=True, districts=2)
    assert {name: state["mode"] for name, state in result.state.items()} == {"d0": ["sumo"]}
    assert "so the city runs in one SUMO" in caplog.text
    result = run(file, self_taught=True, districts=2, resolution="queues")
    assert [state["mode"] for state in result.state.values()] == [["queues"]] * 2


@pytest.mark.soak
def test_a_gridlock_that_builds_up_slowly_is_found_and_left_to_sumo(tmp_path):
    """Cars from all sides go round a block, until each side waits for room on the next."""
    places = {"A": (0, 0), "B": (70, 0), "C": (70, 70), "D": (0, 70)}
    places |= {"P": (-900, 0), "Q": (70, -900), "R": (970, 70), "S": (0, 970)}
    net = towns.network(
        places,
        [*("AB", "BC", "CD", "DA"), *(f'{name} priority="2"' for name in ("PA", "QB", "RC", "SD"))],
    )
    ring = ["AB", "BC", "CD", "DA"] * 2
    flows = "".join(
        f'<flow id="{way}" end="1800" period="exp(0.17)">'
        f'<route edges="{way} {" ".join(ring[side : side + 3])}"/></flow>'
        for side, way in enumerate(("PA", "QB", "RC", "SD"))
    )
    file = write(tmp_path, net, flows)
    assert (
        "the city runs in one SUMO" in cotick("import", "sumo", file, "--districts", 2, cwd=tmp_path).stdout
    )


@pytest.mark.soak
def test_a_gridlock_fails_the_check_even_if_the_queues_lock_too(tmp_path):
    """Those who enter this ring have the right of way, so it fills up."""
    places = {"A": (0, 20), "B": (-20, 0), "C": (0, -20), "D": (20, 0)}
    places |= {"N": (0, 300), "W": (-300, 0), "S": (0, -300), "E": (300, 0)}
    net = towns.network(places, ["AB", "BC", "CD", "DA", "NA", "AN", "WB", "BW", "SC", "CS", "ED", "DE"])
    ways = ("NA", "CS", 11), ("WB", "DE", 9), ("SC", "BW", 13), ("ED", "AN", 8)
    flows = "".join(f'<flow id="{a}" from="{a}" to="{b}" end="500" period="{s}"/>' for a, b, s in ways)
    files = store.files_of(write(tmp_path, net, flows))
    assert cache.lessons_of(files, tmp_path / "town.lessons.json").gridlocks


@pytest.mark.soak
def test_a_city_that_gridlocks_has_exactly_sumos_trips_by_default(tmp_path):
    """Nothing here is random, so the seed cannot explain a difference. SUMO routes the trips."""
    steady = '<vType id="DEFAULT_VEHTYPE" sigma="0" speedDev="0"/>'
    options = '<time-to-teleport value="30"/><junction-taz value="true"/>'
    signal = program((45, "r" * 12), (9, "g" * 12), signal="B1")
    file = write(tmp_path, towns.grid(), towns.crossing_flows(900, 100), steady + signal, options)
    result = run(file, self_taught=True, districts=4)
    assert result.properties["teleports"] > 10
    assert {name: (trip["depart_s"], trip["arrival_s"]) for name, trip in towns.trips(result).items()} == {
        name: (float(trip["depart"]), float(trip["arrival"])) for name, trip in towns.plain_sumo(file).items()
    }


def test_the_sign_of_a_jam_counts_the_time_after_the_last_departure(tmp_path):
    """The signal passes half of this demand. Most of the waiting is done when the last car has departed."""
    demand = '<flow id="f" end="200" period="2"><route edges="AB BC CD DE"/></flow>'
    part = towns.plan(tmp_path, avenue(), demand, program((30, "G"), (30, "r"))).parts[0]
    fitter = Fitter(part, 0, range(100))
    early = fitter.trial({}).run_until(200).progress
    assert teach._is_near_capacity(fitter, {}, early, 200)


def test_a_trial_can_give_the_trips_the_ways_that_they_took_in_another(tmp_path, monkeypatch):
    part = towns.plan(tmp_path, towns.grid(), towns.crossing_flows(700, 200)).parts[0]
    fitter = Fitter(part, 0, range(len(part.departures)))
    routed = fitter.trial({}).run_until(300)
    monkeypatch.setattr(Router, "route", lambda *_: pytest.fail("a trip was routed again"))
    assert any(routed.detours.values())
    assert fitter.trial({}, routed.detours).run_until(300).progress == routed.progress


def test_the_rush_hour_teaches_and_not_the_night(tmp_path):
    demand = """<route id="r" edges="AB BC CD DE"/><flow id="night" route="r" end="25000" period="20"/>
        <flow id="rush" route="r" begin="25000" end="35000" period="2"/>
        <flow id="day" route="r" begin="35000" end="60000" period="10"/>"""
    begin_s, check_s, end_s = choose_stretch(towns.plan(tmp_path, avenue(), demand))
    assert 24_000 < begin_s < check_s < end_s < 35_000


def test_the_files_are_read_once_until_they_change(tmp_path, own_cache, monkeypatch):
    demand = "".join(
        f'<vehicle id="v{n}" depart="{n}"><route edges="AB BC CD"/></vehicle>' for n in range(2000)
    )
    file = write(tmp_path, avenue(), demand)
    first = plan_of(file, 2, 1)
    as_in_a_new_process()
    with monkeypatch.context() as patched:
        patched.setattr(store.Files, "__init__", lambda *_: pytest.fail("they were read again"))
        second = plan_of(file, 2, 1)
    assert second is not first and second.owners == first.owners
    assert [one.speed_factor for one in second.vehicles] == [one.speed_factor for one in first.vehicles]
    assert second.vehicles[0].itinerary.edges[0] is second.roads.edge_by_id["AB"]

    write(tmp_path, avenue(), demand.replace('"v7"', '"w7"'))
    as_in_a_new_process()
    assert plan_of(file, 2, 1).vehicles[7].id == "w7"


def test_a_cache_that_others_can_write_to_is_not_used(own_cache):
    own_cache.mkdir(parents=True)
    own_cache.chmod(0o777)
    with store.cache_entry("files") as entry:
        assert entry is None
