import json
from itertools import combinations

import numpy as np
import pytest

import cotick
from cotick.runs.folder import RunFolder


@pytest.fixture(scope="module")
def opening(tmp_path_factory, forked_sumo):
    folder = tmp_path_factory.mktemp("city") / "run"
    result = cotick.run("city", overrides=["self_taught=false"], until=70, out=folder)
    return result, [json.loads(line) for line in RunFolder(folder).view_file.read_bytes().splitlines()]


@pytest.mark.slow
def test_detail_follows_a_bus_whose_route_leaves_a_district_and_comes_back_to_a_stop(opening):
    result, _ = opening
    assert [one["source"] for one in result.trace("resolution") if one["new"] == ["sumo"]][:2] == ["d0", "d2"]


def test_the_page_is_told_what_the_resolutions_mean_and_has_outlines_that_do_not_overlap(opening):
    _, entries = opening
    layout = next(entry for entry in entries if entry["kind"] == "layout")
    assert list(layout["models"]["District"]["resolutions"]) == ["queues", "sumo"]
    shapes = [shape for entry in entries if entry["kind"] == "scenery" for shape in entry["shapes"]]
    outlines = [np.array(points) for kind, points, *_ in shapes if kind == "outline"]
    assert len(outlines) == 4
    for one, other in combinations(outlines, 2):
        shared_m = np.minimum(one.max(0), other.max(0)) - np.maximum(one.min(0), other.min(0))
        assert shared_m.min() < 1
