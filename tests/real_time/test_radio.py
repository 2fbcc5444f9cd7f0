"""Stations and echoes."""

import pytest
from pytest import approx

from cotick.library.v2x import Hazard, SignalGroup, SignalStates, VehicleState
from cotick.monitor.run_metrics import RunSource
from cotick.monitor.scrape import History, Scrape
from tests.real_time.lab import Lab

ADDRESSES = {"vanetza": "mqtt://127.0.0.1:1", "j2735": "udp://127.0.0.1:1", "json": "mqtt://127.0.0.1:1"}


def street(folder, dialect="vanetza", **obu):
    unit = {"dialect": dialect, "address": ADDRESSES[dialect]}
    devices = {"obu": unit | {"to": "street.heard", **obu}, "rsu": unit | {"from": "street.said"}}
    lab = Lab(folder, until=2, entities={"street": "street.py:Street"}, devices=devices)
    lab.after(0.03, lab.units["obu"].broadcast, car(4242))
    return lab, lab.units["obu"], lab.units["rsu"]


def car(station_id):
    return VehicleState(station_id, 48.1, 11.0, 5.0, 0.0)


def air(lab, sender, hearer, delay_s, heard=lambda value: True):
    def carry(frame):
        for value in filter(heard, sender.dialect.device_decode(frame, sender.bridge.utc())):
            lab.after(delay_s, hearer.broadcast, value)

    sender.on_frame = carry


@pytest.mark.parametrize(("bound", "stations"), [({"station_id": 4242}, [4242]), ({}, [4242, 77])])
def test_a_device_is_bound_by_its_station_id(bound, stations, tmp_path):
    lab, obu, _ = street(tmp_path, **bound)
    lab.after(1, obu.broadcast, car(77))
    summary = lab.finish()
    assert summary["state"]["street"]["stations"] == stations
    assert summary["devices"]["obu"]["other_stations"] == len(bound)


@pytest.mark.parametrize("kind", [{"kind": "VehicleState"}, {}])
def test_a_json_device_is_bound_too(kind, tmp_path):
    lab, obu, _ = street(tmp_path, "json", station_id=4242)
    lab.after(1, obu.say, {**kind, "station_id": 77})
    assert lab.finish()["state"]["street"]["stations"] == [4242]


def test_a_json_device_hears_and_echoes_the_documented_kind(tmp_path):
    lab, obu, rsu = street(tmp_path, "json")
    lab.after(1, obu.say, {"kind": "VehicleState", "station_id": 1000, "latitude": 48.0})
    summary = lab.finish()
    kinds = {"VehicleState", "SignalStates"}
    assert {value["kind"] for value in rsu.values()} == kinds
    assert {frame["value"]["kind"] for frame in lab.record("device")} == kinds
    assert summary["state"]["street"]["stations"] == [4242] and summary["devices"]["obu"]["receipts"] == 1


@pytest.mark.parametrize(
    ("fields", "cause"),
    [({"lattitude": 48}, "lattitude"), ({"latitude": "north"}, "north"), ({"kind": "Vehicle"}, "Vehicle")],
)
def test_a_malformed_broadcast_is_bad_but_one_of_another_kind_is_not(fields, cause, tmp_path, caplog):
    lab, obu, _ = street(tmp_path, "json")
    lab.after(0.5, obu.broadcast, Hazard(4242, 48.1, 11.0))
    lab.after(1, obu.say, {"kind": "VehicleState", "station_id": 4242, **fields})
    assert lab.finish()["devices"]["obu"]["bad"] == 1
    [complaint] = caplog.messages
    assert cause in complaint


def test_other_stations_do_not_start_the_run(tmp_path):
    lab, *_ = street(tmp_path, station_id=5)
    assert "is input of station 5" in lab.finish()["error"]


@pytest.mark.parametrize("dialect", ADDRESSES)
def test_echoes_are_receipts_and_never_input(dialect, tmp_path):
    lab, obu, rsu = street(tmp_path, dialect)
    air(lab, rsu, obu, 0.02)
    summary = lab.finish()
    assert summary["state"]["street"]["stations"] == [4242]
    figures = summary["devices"]["obu"]
    assert (figures["receipts"], figures["delivery_ratio"]) == (40, 1)
    assert figures["latency_ms"]["max"] == approx(21, abs=1.5)
    assert sum("receipt" in frame for frame in lab.record("device")) == 38  # the last two come after the end
    assert summary["devices"]["rsu"]["delivery_ratio"] is None


def test_a_late_echo_is_matched_to_its_own_message_and_a_lost_one_lowers_the_ratio(tmp_path):
    lab, obu, rsu = street(tmp_path)
    air(lab, rsu, obu, 0.15, heard=lambda value: isinstance(value, VehicleState))
    figures = lab.finish()["devices"]["obu"]
    assert figures["delivery_ratio"] == 0.5 and figures["latency_ms"]["p50"] == approx(151, abs=1.5)


def test_echoes_do_not_stand_for_a_silent_car(tmp_path):
    lab, obu, rsu = street(tmp_path, silence="1s")
    air(lab, rsu, obu, 0.02)
    assert "device obu has been silent" in lab.finish()["error"]


def test_the_spat_of_the_unit_that_we_feed_is_its_own(tmp_path):
    unit = {"dialect": "j2735", "address": ADDRESSES["j2735"], "to": "street.heard", "from": "street.said"}
    entities = {"street": "street.py:Street"}
    lab = Lab(tmp_path, until=1, entities=entities, devices={"rsu": unit | {"required": False}})
    lab.after(0.5, lab.units["rsu"].broadcast, SignalStates(None, 12, (SignalGroup(1, "red"),)))
    assert lab.finish()["state"]["street"]["stations"] == [None]


def test_the_ratio_and_the_latency_are_metrics(tmp_path):
    lab, obu, rsu = street(tmp_path)
    source = RunSource(lab.controller.simulation, lab.controller.status)
    air(lab, rsu, obu, 0.15, heard=lambda value: isinstance(value, VehicleState))
    lab.finish()
    source.read(scrape := Scrape(History()))
    metrics, own = {name: values for name, _, values in scrape.finish()}, (("device", "obu"),)
    assert [
        metrics[f"device_{name}"][own] for name in ("receipts_total", "offered_total", "delivery_ratio")
    ] == [20, 40, 0.5]
    assert metrics["device_latency_seconds"][*own, ("statistic", "p99")] == approx(0.151, abs=0.002)
