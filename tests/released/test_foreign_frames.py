"""A host in another language reads and writes frames by position, so these positions never move."""

import pytest

from cotick.kernel.state import Parcel
from cotick_protocol.frames import Counts, FinalState, Grant, Order, Phase, Report, Settings, Setup

LEADING_FIELDS = {
    Order: "position grant",
    Grant: "phase tag horizon posts sample changes setup",
    Setup: "settings",
    Settings: "seed",
    Report: "next_tag promise settle_at records samples counts looping final failure checkpoint unsaved",
    Counts: "transitions delivered dropped undeliverable",
    FinalState: "rank fields summary_path in_digest",
}


@pytest.mark.parametrize("frame", LEADING_FIELDS, ids=lambda frame: frame.__name__)
def test_a_frame_begins_as_it_was_released(frame):
    released = LEADING_FIELDS[frame].split()
    assert list(frame._fields[: len(released)]) == released


def test_what_such_a_host_leaves_off_its_report_has_a_default():
    assert Report._field_defaults.keys() == set(Report._fields)


def test_the_numbers_are_those_that_were_released():
    assert (Phase.START, Phase.STEP, Phase.FINISH, Phase.SAVE) == (0, 2, 5, 6)
    assert (Parcel.EVENT, Parcel.MESSAGE, Parcel.OUTPUT) == (0, 3, 4)
