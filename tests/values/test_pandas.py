"""pandas's times keep their zones and nanoseconds, and a table needs one registration."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from cotick import Network, Output, register_type
from cotick.values import recorded, value_type
from tests.kernel.harness import Run, everywhere
from tests.kernel.parts import Clock, Probe
from tests.values.test_codecs import WAYS

BEFORE_SUMMER = pd.Timestamp("2024-03-31 01:30:00.000000123", tz="Europe/Berlin")

register_type(pd.DataFrame, lambda frame: {name: frame[name].to_numpy() for name in frame}, pd.DataFrame)


@pytest.mark.parametrize("way", [*WAYS, value_type(datetime | timedelta).conform])
def test_times_arrive_as_they_were_sent(way):
    for value in BEFORE_SUMMER, pd.Timestamp("2024-01-01"), pd.Timedelta(1500, "ns"), pd.NaT:
        assert (type(again := way(value)), repr(again)) == (type(value), repr(value))
    assert (way(BEFORE_SUMMER) + pd.Timedelta(hours=1)).hour == 3


def test_the_record_and_a_scenario_spell_them_in_full():
    times = [BEFORE_SUMMER, pd.Timedelta(1500, "ns"), pd.NaT]
    assert recorded(times) == ("2024-03-31T01:30:00.000000123+01:00", "P0DT0H0M0.0000015S", None)
    assert value_type(pd.Timestamp).load(recorded(BEFORE_SUMMER)) == BEFORE_SUMMER
    assert value_type(pd.Timedelta).load(90) == value_type(pd.Timedelta).load("90s") == timedelta(seconds=90)


class Logger(Clock):
    out = Output[datetime]()

    taken: datetime = BEFORE_SUMMER
    table: pd.DataFrame = pd.DataFrame({"heat": [1.0, np.nan]})

    def output(self):
        yield self.out(self.taken)

    def internal(self):
        super().internal()
        self.taken += pd.Timedelta(hours=1)
        self.table.loc[0, "heat"] *= 2


class Station(Network):
    def build(self):
        self.add("b", Logger())
        self.connect(self.add("a", Logger()).out, self.add("probe", Probe()).into)


def test_they_go_through_every_placement_and_a_checkpoint():
    outcome = everywhere(Station, 3)
    assert outcome.state["probe"]["events"][1] == [2, "2024-03-31T03:30:00.000000123+02:00"]
    assert outcome.state["b"]["table"]["heat"]["values"][0] == 8
    assert Run(Station, 3).advance(before=2).move_to([0, 1]).finish() == outcome
