"""The accuracy that the docs promise, on the real cities, against SUMO's own results."""

import json

import pytest

import cotick
from tests.library.city import towns


@pytest.mark.soak
@pytest.mark.skipif(not towns.REAL_CITIES.exists(), reason="the real cities are not here")
@pytest.mark.parametrize("configuration", [towns.COLOGNE, towns.BOLOGNA], ids=["cologne", "bologna"])
def test_each_mix_of_resolutions_is_near_sumo(configuration, tmp_path):
    sumo = json.loads(configuration.with_name("reference.json").read_text())["runs"]["krauss"]

    def check(within, switches=(), **options):
        file = towns.scenario(tmp_path / "city.yaml", configuration, switches, districts=4, self_taught=True)
        ours = cotick.run(file, record=False, **options).properties
        assert (ours["arrived"], ours["collisions"]) == (sumo["arrived"], 0)
        assert ours["mean_duration_s"] == pytest.approx(sumo["mean_duration_s"], rel=within)
        return ours["mean_duration_s"] + ours["mean_depart_delay_s"]

    check(0.05, seed=2, overrides=["resolution=sumo"])
    total_s = check(0.1, seed=1)
    assert total_s == pytest.approx(sumo["mean_duration_s"] + sumo["mean_depart_delay_s"], rel=0.1)
    switches = [(120 * turn, 0, ("queues", "sumo")[turn % 2]) for turn in range(1, 46)]
    check(0.1, switches, seed=1)
