import pytest

import cotick
from cotick.testing import Bench
from tests.examples.helpers import assert_one_digest_with_a_killed_host, module_of


def test_detail_follows_the_heat_and_the_management_cuts_the_power():
    result = cotick.run("battery-pack")
    assert [switch["new"][0] for switch in result.trace("resolution")] == [
        "modules",
        "cells",
        "modules",
        "lumped",
    ]
    limits = [event["value"] for event in result.trace("event") if event["port"] == "limit"]
    assert limits[:3] == [100, 20, 100]


def test_a_demand_sent_once_drains_the_same_charge_through_any_switches():
    pack = module_of("battery-pack", "pack")
    steady, switched = Bench(pack.Pack(switching=None)), Bench(pack.Pack(switching=None))
    for bench in (steady, switched):
        bench.feed(demand=40_000)
    for mode in ("cells", "modules", "lumped"):
        switched.advance(17.5)
        switched.switch(mode)
    steady.advance(3 * 17.5)
    assert switched.public.charge == pytest.approx(steady.public.charge, rel=1e-8)
    # 40 kW at a little under 96 times 4.1 V
    assert (0.9 - steady.public.charge) * 60 * 3600 / 52.5 == pytest.approx(106, abs=1)
    assert switched.public.degrees.argmax() == 70 != steady.public.degrees.argmax()


@pytest.mark.soak
def test_one_digest_across_placements_and_a_killed_host(tmp_path):
    assert_one_digest_with_a_killed_host("battery-pack", "pack", 1800, tmp_path)
