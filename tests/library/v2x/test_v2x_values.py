import random
import subprocess
import sys

import pytest

from cotick import InputError
from cotick.extras import import_extra
from cotick.library.v2x import Broadcast, RoadFrame, SignalGroup, SignalStates, VehicleState
from cotick.values import value_type
from tests.gateway.dialects.values import MAKERS


@pytest.mark.parametrize("make", MAKERS)
def test_one_port_carries_every_broadcast(make):
    value = make(random.Random(1))
    assert value_type(Broadcast).conform(value) == value


def test_a_degree_along_the_equator_has_its_known_length():
    along, left, heading = RoadFrame(0, 0, bearing_deg=90).to_road(0, 1, heading_deg=80)
    assert (along, left, heading) == pytest.approx((111_319.491, 0, 10), abs=1e-3)


def test_west_is_to_the_left_of_a_road_that_runs_north():
    assert RoadFrame(50, 8).to_road(50, 7.9999).left_m == pytest.approx(7.17, abs=0.01)


def test_a_straight_road_changes_its_bearing_as_meridians_converge():
    there = RoadFrame(60, 10, bearing_deg=90).to_earth(10_000)
    assert there.heading_deg - 90 == pytest.approx((there.longitude - 10) * 3**0.5 / 2, rel=1e-3)


def test_poses_go_there_and_back():
    draw = random.Random(2).uniform
    for _ in range(300):
        road = RoadFrame(draw(-80, 80), draw(-180, 180), draw(0, 360))
        for pose in ((draw(-2e4, 2e4), draw(-50, 50), draw(-179, 179)), (0, 0, 5)):
            assert road.to_road(*road.to_earth(*pose)) == pytest.approx(pose, abs=1e-6)


def test_a_missing_heading_stays_missing():
    road = RoadFrame(50, 8, 30)
    assert road.to_road(*road.to_earth(10, 0, None)).heading_deg is None


def test_an_origin_off_the_earth_is_refused():
    with pytest.raises(ValueError, match="latitude from -90 to 90"):
        RoadFrame(118.8, 31.9)


def test_the_front_is_half_a_length_ahead_of_the_centre():
    centre = VehicleState(1, 50, 8, heading_deg=30, length_m=5, reference="centre")
    front = centre.measured_at("front")
    assert front.reference == "front"
    assert RoadFrame(50, 8, 30).to_road(front.latitude, front.longitude)[:2] == pytest.approx(
        (2.5, 0), abs=1e-6
    )
    assert VehicleState(1, 50, 8, length_m=5).measured_at("centre").reference == "front"


def test_a_group_is_found_by_its_id():
    signals = SignalStates(1, 7, (SignalGroup(2, "red"), SignalGroup(4, "permissive_green")))
    assert (signals.group(2).green, signals.group(4).green, signals.group(3)) == (False, True, None)


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyproj", None)
    with pytest.raises(InputError, match=r"pip install .*\[v2x\]"):
        import_extra("pyproj")


def test_the_extra_is_not_loaded_before_it_is_needed():
    code = (
        "import sys; from cotick.gateway.dialects.registry import *;"
        "[find_dialect(name)().subscriptions() for name in dialect_names()];"
        "print([name for name in sys.modules if name.startswith(('pycrate', 'pyproj'))])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
