"""A driver reads an array that is too large for the record."""

from pathlib import Path

import numpy as np
import pytest

import cotick
from cotick import InputError, Simulation
from tests.commands import started
from tests.drive.plate import SHAPE
from tests.drive.test_simulation import replayed

PLATE = f"{Path(__file__).with_name('plate.py')}:Plate"
PULSE = np.arange(900.0).reshape(SHAPE)


def read_back(sim):
    sim.feed("plate.pulse", PULSE)
    sim.advance(1.5)
    np.testing.assert_array_equal(sim.read("plate.heat"), PULSE + 1.5, strict=True)
    np.testing.assert_array_equal(sim.read("plate.heat[2]"), PULSE[2] + 1.5, strict=True)
    assert sim.read("plate.heat[1, 7]", "plate.heat.sum") == [308.5, (PULSE + 1.5).sum()]
    assert (sim.wait_for("plate.heat[0, 0] >= 3"), sim.now) == (True, 3)
    assert "values" not in sim.state["plate"]["public"]["heat"]


def test_a_large_array_is_read_whole_and_the_run_is_unchanged(hosts, tmp_path):
    with Simulation(PLATE, until=5, hosts=hosts, out=tmp_path / "run") as sim:
        read_back(sim)
        assert sim.finish().digest == replayed(tmp_path / "run")["digest"]
        with pytest.raises(InputError, match="the record keeps only"):
            sim.read("plate.heat")


def test_an_attached_program_reads_a_large_array(tmp_path):
    arguments = ("run", PLATE, "--until", 5, "--hosts", 1, "--paused", "--out", tmp_path / "run")
    with started(tmp_path / "logs", *arguments) as command:
        command.reaches((tmp_path / "run/broker.json").exists)
        with cotick.attach(tmp_path / "run") as sim:
            read_back(sim)
            sim.finish()
        command.wait()
