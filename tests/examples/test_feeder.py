import csv
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

import cotick
from cotick.scenario import examples
from tests.examples.helpers import assert_one_digest_with_a_killed_host

SIZES = np.array([1.0, 0.6, 1.4, 0.8, 1.2, 1.0, 0.5, 1.5])
SPAN_OHMS = 0.022 + 0.015j


def profiles_at(times_s):
    """(kW, W/m²), read here without cotick."""
    lines = (examples()["feeder"].folder / "profiles.csv").read_text(encoding="utf-8").splitlines()
    rows = list(csv.reader(lines[3:]))
    dates = [
        datetime.fromisoformat(row[0]).replace(tzinfo=ZoneInfo("Europe/Berlin")).astimezone(UTC)
        for row in rows
    ]
    seconds = [(date - dates[0]).total_seconds() for date in dates]
    return zip(*(np.interp(times_s, seconds, [float(row[at]) for row in rows]) for at in (1, 2)), strict=True)


def kvar_at(volts):
    return np.clip((volts - 406) / 12, 0, 1) * 4.4


def voltages(result):
    events = [event for event in result.trace("event") if event["port"] == "volts"]
    return {event["time"]: np.array(event["value"]["values"]) for event in events}, len(events)


def test_each_step_ends_where_the_line_and_the_controller_agree():
    found, count = voltages(cotick.run("feeder"))
    assert count == len(found) == 189
    for (load_kw, sun), volts in zip(profiles_at(list(found)), found.values(), strict=True):
        # From the far end, whose phase may be taken as zero, Ohm's law must lead back to 400 V.
        powers = 1000 * (SIZES * load_kw - 10 * sun / 1000 + 1j * kvar_at(volts))
        voltage, amperes = complex(volts[-1]), 0j
        for power in powers[::-1]:
            amperes += (power / voltage).conjugate()
            voltage += SPAN_OHMS * amperes
        assert abs(voltage) == pytest.approx(400, abs=1e-3)
    assert max(kvar_at(volts).max() for volts in found.values()) > 2


@pytest.mark.soak
def test_it_agrees_with_pandapower_run_directly():
    import pandapower
    from pandapower.control.basic_controller import Controller

    class VoltVar(Controller):
        def wanted(self, net):
            return -kvar_at(400 * net.res_bus.vm_pu.to_numpy()[1:]) / 1000

        def is_converged(self, net):
            return np.allclose(net.sgen.q_mvar, self.wanted(net), rtol=0, atol=1e-8)

        def control_step(self, net):
            net.sgen["q_mvar"] = self.wanted(net)

    net = pandapower.create_empty_network()
    pandapower.create_ext_grid(net, bus := pandapower.create_bus(net, 0.4))
    for _ in SIZES:
        before, bus = bus, pandapower.create_bus(net, 0.4)
        pandapower.create_line_from_parameters(net, before, bus, 0.05, 0.44, 0.3, 0, 1)
        pandapower.create_load(net, bus, 0)
        pandapower.create_sgen(net, bus, 0)
    VoltVar(net)
    found, _ = voltages(cotick.run("feeder"))
    for (load_kw, sun), volts in zip(profiles_at(list(found)), found.values(), strict=True):
        net.load["p_mw"], net.sgen["p_mw"] = SIZES * load_kw / 1000, 0.01 * sun / 1000
        pandapower.runpp(net, run_control=True, numba=False)
        assert volts == pytest.approx(400 * net.res_bus.vm_pu.to_numpy()[1:], abs=2e-4)


@pytest.mark.soak
def test_one_digest_across_placements_and_a_killed_host(tmp_path):
    assert_one_digest_with_a_killed_host("feeder", "line", 12 * 3600, tmp_path)
