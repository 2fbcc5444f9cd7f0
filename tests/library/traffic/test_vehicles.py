from dataclasses import dataclass
from itertools import cycle, pairwise

import pytest

from cotick import ModelError, RunError, Switch
from cotick.library.traffic import (
    Arrival,
    Car,
    Channel,
    Demand,
    Incident,
    Lights,
    ModeRule,
    Radio,
    Road,
    Traffic,
)
from tests.library.traffic.rig import MODES, drive, gaps

BUSY = Demand(demand_vph=2000, cross_demand_vph=400)
CYCLE = [(20, Lights("main", "amber")), (23, Lights("main", "red")), (25, Lights("cross"))]
PAIRS = [(old, new) for old in MODES for new in MODES if old != new]


def convoy():
    """Connected but for `deaf`; `far` is out of the warning's range."""
    places = {"first": -200, "second": -224, "deaf": -248, "fourth": -272, "far": -320}
    return [Car(name, position_m=at, speed_mps=13.9, connected=name != "deaf") for name, at in places.items()]


def warned(traffic):
    return {car.name for car in traffic.cars if car.alarm == "warned"}


@pytest.mark.parametrize("mode", MODES)
def test_no_car_hits_another_or_runs_a_red_light(mode):
    samples = drive(mode, 50, script=CYCLE, demand=BUSY, road=Road(lanes=3, approach_m=200))
    assert min(gap for sample in samples for gap in gaps(sample)) > 1
    crossed = [
        (car.street, car.time_s)
        for before, after in pairwise(samples)
        for car in after.cars
        if (earlier := before.car(car.name)) and earlier.position_m < 0 <= car.position_m
    ]
    assert {street for street, _ in crossed} == {"main", "cross"}
    assert all(time_s <= 24 if street == "main" else time_s > 25 for street, time_s in crossed)


def test_every_mode_meets_the_same_demand():
    ends = [drive(mode, 12, demand=BUSY)[-1] for mode in MODES]
    arrivals = [sorted((car.name, car.arrived_s) for car in end.cars + end.waiting) for end in ends]
    assert arrivals[0] and arrivals[0] == arrivals[1] == arrivals[2]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("keeps_lane", [False, True])
def test_a_platoon_overtakes_together_unless_one_of_it_keeps_its_lane(mode, keeps_lane):
    cars = [
        Car("slow", position_m=-300, speed_mps=5, desired_speed_mps=5, keeps_lane=True),
        Car("head", position_m=-360, speed_mps=13.9, connected=True),
        Car("tail", position_m=-384, speed_mps=13.9, connected=True, keeps_lane=keeps_lane),
    ]
    end = drive(mode, 20, cars)[-1]
    passed = {car.name for car in end.cars if car.position_m > end.car("slow").position_m}
    assert passed == ({"head", "tail"} if not keeps_lane else {"head"} if mode == ("v",) else set())


@pytest.mark.parametrize("mode", MODES)
def test_a_platoon_splits_at_the_stop_line(mode):
    cars = [Car(f"car{n}", position_m=-20 - 24 * n, speed_mps=13.9, connected=True) for n in range(4)]
    script = [(1, Lights("main", "amber")), (4, Lights("cross"))]
    end = drive(mode, 20, cars, script, road=Road(lanes=1, exit_m=500))[-1]
    assert [car.position_m > 0 for car in end.cars] == [True, True, False, False]


@pytest.mark.parametrize(("old", "new"), PAIRS)
def test_a_switch_there_and_back_between_two_steps_changes_nothing(old, new):
    plain = drive(old, 12, demand=BUSY)
    assert drive(old, 12, script=[(10.02, Switch(new)), (10.07, Switch(old))], demand=BUSY) == plain


@pytest.mark.slow
def test_a_thousand_switches_do_not_drift():
    script = [(0.013 + n * 0.037, Switch(mode)) for n, mode in zip(range(1000), cycle(MODES), strict=False)]
    steady, switched = (
        drive(("v",), 38, convoy(), steps, road=Road(lanes=1, exit_m=500))[-1] for steps in ((), script)
    )
    assert [car.name for car in switched.cars] == [car.name for car in steady.cars]
    assert [car.position_m for car in switched.cars] == pytest.approx([car.position_m for car in steady.cars])


def test_restless_switching_in_busy_traffic_loses_no_car_and_keeps_the_order():
    script = [(0.2 + n * 0.37, Switch(mode)) for n, mode in zip(range(130), cycle(MODES), strict=False)]
    script = sorted(script + CYCLE, key=lambda step: step[0])
    road = Road(lanes=1, approach_m=200)
    steady, switched = (drive(("c",), 50, script=steps, demand=BUSY, road=road) for steps in (CYCLE, script))
    for expected, sample in zip(steady, switched, strict=True):
        counts = [len(s.cars) + len(s.waiting) + s.finished.cars for s in (expected, sample)]
        assert counts[0] == counts[1]
        main = sorted((car for car in sample.cars if car.street == "main"), key=lambda car: car.arrived_s)
        assert all(car.gap_to(ahead) > 1 for ahead, car in pairwise(main))


@pytest.mark.parametrize("mode", MODES)
def test_the_warning_reaches_the_connected_cars_in_range_and_nobody_crashes(mode):
    samples = drive(mode, 10, convoy(), incident=Incident("first", 2), radio=Radio(3), road=Road(lanes=1))
    assert (warned(samples[4]), warned(samples[5])) == (set(), {"second", "fourth"})
    assert min(gap for sample in samples for gap in gaps(sample)) > 1


@pytest.mark.parametrize(("old", "new"), PAIRS)
@pytest.mark.parametrize("at_s", [2, 3.55, 5])
def test_a_warning_outlives_a_switch(old, new, at_s):
    samples = drive(
        old,
        5,
        convoy(),
        [(at_s, Switch(new))],
        incident=Incident("first", 2),
        radio=Radio(3),
        road=Road(lanes=1),
    )
    assert warned(samples[5]) == {"second", "fourth"}


@dataclass(frozen=True)
class ShortRange(Channel):
    def carry(self, message, distance_m, random):
        if distance_m < 50:
            yield message


@pytest.mark.parametrize("mode", [("c",), ("v",)])
@pytest.mark.parametrize(
    ("channel", "hearers"),
    [(ShortRange(), {"second"}), (Channel(loss=1), set()), (Channel(latency_s=5), set())],
)
def test_the_channel_decides_who_hears(mode, channel, hearers):
    samples = drive(mode, 4, convoy(), incident=Incident("first", 2), radio=Radio(channel=channel))
    assert warned(samples[4]) == hearers


@pytest.mark.parametrize(
    ("share", "mode", "held_s", "wanted"),
    [
        (0.0, ("c", "v"), 5, ("v",)),
        (0.2, ("v",), 5, ("c", "v")),
        (0.2, ("v",), 4, ("v",)),
        (0.5, ("c", "v"), 5, ("c", "v")),
        (0.5, ("c",), 5, ("c",)),
        (0.6, ("c", "v"), 5, ("c",)),
    ],
)
def test_links_choose_the_mode(share, mode, held_s, wanted):
    assert ModeRule()(Traffic(linked_share=share).with_cars(convoy()), mode, held_s) == wanted


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda: Road(lanes=0), "lanes must be positive"),
        (lambda: Demand(connected_share=70), "connected_share must be between 0 and 1"),
        (lambda: Demand(booked=(Arrival("a", 1), Arrival("a", 2))), "same name"),
        (lambda: Arrival("a", 1, pace=0), "pace of a"),
        (lambda: Radio(warning_transit_s=-1), "warning_transit_s"),
    ],
)
def test_impossible_parameters_are_refused(make, complaint):
    with pytest.raises(ModelError, match=complaint):
        make()


def test_a_second_car_of_the_same_name_ends_the_run():
    with pytest.raises(RunError, match="car1 is on this road already"):
        drive(("c",), 5, [Car("car1", position_m=-300)], demand=BUSY)
