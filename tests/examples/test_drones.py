"""The drones example: through every merger, split and switch, no drone and no call is lost."""

import runpy
from collections import defaultdict

import pytest

import cotick
from cotick.scenario.shipped import examples
from tests.kernel.harness import everywhere

DRONES, CALLS = 12, 80


@pytest.fixture(scope="module", params=[1, 2, 3])
def result(request):
    return cotick.run("drones", seed=request.param)


def crafts(result):
    return [craft for state in result.state.values() for craft in state.get("public", {}).get("crafts", ())]


def test_squadrons_merge_split_and_change_resolution_both_ways(result):
    heirs = {change["forward_to"] for change in result.trace("structure") if change["change"] == "remove"}
    assert "tower" in heirs and len(heirs) > 3
    assert {tuple(change["new"]) for change in result.trace("resolution")} == {("formation",), ("search",)}


def test_no_drone_is_ever_lost_or_doubled(result):
    assert [entry["value"] for entry in result.trace("property") if entry["name"] == "drones"] == [
        DRONES
    ] * 91
    assert sorted(craft["name"] for craft in crafts(result)) == sorted(f"drone{i}" for i in range(DRONES))


def test_no_drone_jumps(result):
    tracks = defaultdict(dict)
    for entry in result.trace("state"):
        for craft in entry["public"]["crafts"]:
            tracks[craft["name"]][entry["time"]] = complex(*craft["at"])
    steps = [abs(track[time + 1] - track[time]) for track in tracks.values() for time in range(90)]
    assert steps == pytest.approx([15] * DRONES * 90)


def test_every_call_is_heard_or_counted_as_dropped(result):
    messages = result.summary["messages"]
    assert result.properties["calls_made"] == DRONES * CALLS
    assert result.properties["calls_heard"] + messages["dropped"] == DRONES * CALLS
    assert messages["dropped"] > 0 == messages["undeliverable"]
    assert any(message["sender"] == "tower" for message in result.trace("message"))


def test_with_a_perfect_radio_each_drone_hears_all_its_buddys_calls():
    result = cotick.run("drones", overrides=["loss=0", "range_m=1e9"])
    assert [craft["heard"] for craft in crafts(result)] == [CALLS] * DRONES


def test_out_of_range_nothing_is_heard():
    result = cotick.run("drones", until=5, overrides=["loss=0", "range_m=1"])
    assert (result.properties["calls_heard"], result.summary["messages"]["dropped"]) == (0, DRONES * 5)


def test_every_placement_gives_one_result():
    sky = runpy.run_path(str(examples()["drones"].folder / "drones.py"))["Sky"]
    assert len(everywhere(lambda: sky(sizes=(2, 3, 4, 3)), 30, seed=1).trace("structure")) > 9


@pytest.mark.slow
def test_real_hosts_give_the_digest_of_one_process():
    assert cotick.run("drones", until=30, hosts=2).digest == cotick.run("drones", until=30).digest
