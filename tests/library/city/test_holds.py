"""A program sets a city's signals, with no lab."""

import pytest

from cotick import CotickError
from cotick.library.city.holds import Hold, changes, state_at
from cotick.library.city.reading.signals import Program
from tests.library.city import towns

GREEN_FIRST = towns.program((40, "G"), (3, "y"), (17, "r"))
CARS = '<vType id="DEFAULT_VEHTYPE" sigma="0" speedDev="0"/>' + "".join(
    f'<trip id="at{time_s}" depart="{time_s}" from="CD" to="DE" departSpeed="max"/>'
    for time_s in (0, 15, 145, 175)
)


def orders(*pairs):
    return [{"at": at_s, "to": "signals", "value": {"D": phase}} for at_s, phase in pairs]


@pytest.mark.parametrize(
    "modes",
    [["queues"], pytest.param(["sumo"], marks=pytest.mark.soak), ["queues", "sumo", "queues"]],
    ids="-".join,
)
def test_a_phase_is_held_until_the_next_order_and_the_program_then_goes_on(tmp_path, modes):
    """Each car needs 11 s to the signal, and 11 s more. Its own green begins each minute."""
    town = towns.write(tmp_path, towns.avenue(), CARS, GREEN_FIRST)
    switches = [(40 * index, 0, mode) for index, mode in enumerate(modes)][1:]
    inputs = orders((14, 2), (100, 0), (142, None))
    trips = towns.trips(towns.run(town, resolution=modes[0], switches=switches, inputs=inputs))
    arrivals_s = [trips[f"at{time_s}"]["arrival_s"] for time_s in (0, 15, 145, 175)]
    assert arrivals_s == pytest.approx([22, 101 + 13, 145 + 22, 145 + 60 + 13], abs=3)


def test_the_first_order_takes_effect_within_a_second_of_a_long_step(tmp_path):
    """The car reaches the signal at 11 s."""
    town = towns.write(tmp_path, towns.avenue(), CARS, GREEN_FIRST)
    trips = towns.trips(towns.run(town, period=30, inputs=orders((5.5, 2), (100, 0))))
    assert trips["at0"]["arrival_s"] == pytest.approx(101 + 13, abs=3)


def test_a_change_goes_through_amber_and_all_red_and_is_finished_before_the_next():
    programs = {"s": Program(0, (9, 2, 1, 9, 2), ("GGr", "Gyr", "rrr", "GrG", "Gry"), True)}
    holds, shown = {"s": Hold(0, -5, "GGr")}, ["GGr"]
    for time_s, phase in enumerate([3, 0, 0, 0, 0, 0, 0, 0]):
        list(changes(holds, {"s": phase}, programs, time_s, lambda signal: shown[-1]))
        shown.append(state_at(holds["s"].as_program(programs["s"]), time_s))
    assert shown[1:] == ["Gyr", "Gyr", "Grr", "GrG", "Gry", "Gry", "Grr", "GGr"]


@pytest.mark.parametrize(
    ("value", "reason"), [({"E": 0}, "no running traffic light 'E'"), ({"D": 3}, "0 to 2, not 3")]
)
def test_an_order_that_does_not_fit_fails_the_run(tmp_path, value, reason):
    with pytest.raises(CotickError, match=reason):
        towns.run(
            towns.write(tmp_path, towns.avenue(), CARS, GREEN_FIRST),
            inputs=[{"at": 1, "to": "signals", "value": value}],
        )
