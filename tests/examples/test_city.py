import json

import pytest

import cotick
from cotick.runs.folder import RunFolder


@pytest.fixture(scope="module")
def opening(tmp_path_factory):
    folder = tmp_path_factory.mktemp("city") / "run"
    result = cotick.run("city", overrides=["self_taught=false"], until=70, out=folder)
    return result, [json.loads(line) for line in RunFolder(folder).view_file.read_bytes().splitlines()]


def test_detail_follows_a_bus_whose_route_leaves_a_district_and_comes_back_to_a_stop(opening):
    result, _ = opening
    assert [one["source"] for one in result.trace("resolution") if one["new"] == ["sumo"]][:2] == ["d0", "d2"]
