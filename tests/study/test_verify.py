"""Each check fails on an entity that has its fault, and on no other."""

import json
import re
from pathlib import Path

import pytest
from pytest import approx

from cotick import InputError
from cotick.dates import Calendar
from cotick.scenario import examples, load_scenario, scenario_of
from cotick.study.page import page_of
from cotick.study.verify import verify
from cotick_protocol.time import SECOND
from tests.commands import MODELS, cotick
from tests.models.tank import Tank, Tap, Water
from tests.study import faulty


@pytest.fixture(autouse=True)
def short_drift(monkeypatch):
    monkeypatch.setattr("cotick.study.verify.DRIFT_SWITCHES", 40)


def report_on(*tanks, tap=Tap, **options):
    plant = faulty.Plant().join(tap(), *(tank() for tank in tanks))
    return verify(scenario_of(plant), until_ns=10 * SECOND, **options)


def facts(fault):
    return fault.check, fault.entity, fault.modes, fault.field, fault.time, fault.values


@pytest.mark.parametrize(
    ("tank", "expected"),
    [
        (
            faulty.Leaky,
            ("conservation", "tank", ("coarse", "fine"), "litres", 10, approx((59.5, 58.905))),
        ),
        (
            faulty.Stubborn,
            ("conservation", "tank", ("coarse", "fine"), "litres", 10, approx((59.5, 58.905))),
        ),
        (faulty.LeakyAtFirst, ("conservation", "tank", ("coarse", "fine"), "litres", 0, (50, 49.5))),
        (faulty.Drifty, ("drift", "tank", ("coarse", "fine"), "litres", 8.541, approx((58, 58)))),
        (faulty.Limited, ("consistency", "tank", ("fine", "coarse"), "litres", 7, (53.5, 57))),
        (faulty.Forgetful, ("private state", "tank", ("fine", "coarse", "fine"), "litres", 4, (53, 51))),
        (faulty.Overdrawn, ("invariant", "tank", ("fine",), "never_below_empty", 6, (True, False))),
        (faulty.Crashing, ("runs", "tank", ("fine",), "", 3, ())),
        (faulty.HalfSaved, ("restoring", "tank", ("fine",), "litres", 2, (51, 50))),
        (faulty.Cheat, ("outside influence", "tank", ("fine",), "random", 1, ())),
        (
            faulty.ImpurePublish,
            ("purity", "tank", ("fine",), "cell1.litres", 0, approx((25, 25))),
        ),
    ],
)
def test_a_faulty_entity_is_named_with_modes_field_time_and_values(tank, expected):
    found = [facts(fault) for fault in report_on(tank, max_stray=2.0).faults]
    assert expected in found
    assert {fault[0] for fault in found} - {"repeatability"} == {expected[0]}


def test_a_record_that_a_switch_changes_is_named():
    found = {(fault.field, fault.values) for fault in report_on(faulty.Pond, max_stray=2.0).faults}
    assert found == {("fish.bob.depth_m", (3.0, 2.0))}


@pytest.mark.parametrize(
    ("tap", "check", "field"),
    [
        (faulty.CountsInOutput, "purity", "pours"),
        (faulty.DiffersInOutput, "purity", "poured"),
        (faulty.KeepsAnAttribute, "hidden state", "history.0"),
        (faulty.CountsOnItsClass, "hidden state", "CountsOnItsClass.pours"),
        (faulty.KeepsAGlobal, "hidden state", "faulty.LOG.0"),
        (faulty.ChangesAFinal, "hidden state", "bore"),
        (faulty.TakesTickets, "repeatability", "litres"),
        (faulty.ReadsTheClock, "outside influence", "time"),
        (faulty.ReadsTheHour, "outside influence", "strftime"),
        (faulty.ReadsTheDate, "outside influence", "datetime.now"),
    ],
)
def test_a_bare_atomic_is_held_to_its_conduct(tap, check, field):
    first, *others = report_on(tap=tap).faults
    assert (first.check, first.entity, first.field) == (check, "tap", field)
    assert {fault.check for fault in others} <= {"repeatability"}


@pytest.mark.slow
def test_unusual_but_sound_models_pass_and_are_all_stopped():
    tanks = faulty.Rounder, faulty.Saved, faulty.Replayed, faulty.Stochastic, faulty.Nested, faulty.Shapeless
    open_before = faulty.Handle.open
    report = report_on(*tanks, tap=faulty.KeepsATable, max_stray=0.2)
    assert report.faults == []
    assert faulty.Handle.open == open_before
    assert any("replay_only" in note for note in report.notes)
    by_model = {entity.model: entity for entity in report.entities}
    assert [name for name, entity in by_model.items() if entity.chance] == ["Stochastic"]
    assert by_model["Stochastic"].chance.public.mean > 0
    trickle = by_model["Shapeless"].modes[0]
    assert trickle.public is None and trickle.outputs.fields[0].most == 0.5


def test_an_entity_within_a_resolution_is_tried_too():
    report = report_on(lambda: faulty.Nested(mode=("fine",)), entities=["tank.inner"])
    assert [(entity.path, entity.switches.pairs) for entity in report.entities] == [("tank/inner", 6)]
    with pytest.raises(InputError, match="did you mean 'tank'"):
        report_on(Tank, entities=["tanks"])


def test_a_stray_is_measured_and_fails_only_beyond_a_limit():
    report = report_on(faulty.Straying, max_stray=0.09)
    litres = report.entities[1].modes[0].public.fields[0]
    assert report.faults == []
    assert (litres.most, litres.time, litres.values) == (approx(5 / 60), 10, (55, 60))
    assert [fault.check for fault in report_on(faulty.Straying, max_stray=0.08).faults] == ["consistency"]


def test_the_page_has_the_declaration_that_would_accept_a_stray():
    assert "in class Straying: stray_limits = {&quot;litres&quot;: 0.084}" in page_of(
        report_on(faulty.Straying)
    )


def test_it_is_said_that_an_empty_tank_cannot_leak():
    reports = (verify(scenario_of(faulty.Leaky(public=Water(litres)))) for litres in (0.0, 1.0))
    said = [("a leak would not show" in page_of(report), bool(report.faults)) for report in reports]
    assert said == [(True, False), (False, True)]


def test_a_traceback_has_the_modellers_frames_alone():
    (fault,) = report_on(faulty.Crashing).faults
    assert {Path(file).name for file in re.findall(r'File "(.*)"', fault.traceback)} == {"faulty.py"}


def test_what_there_is_no_time_for_is_said():
    report = report_on(Tank, Tank, Tank, budget_s=0.0)
    assert report.verdict == "incomplete"
    assert any(text.startswith("0 of the 3 of class Tank") for text in report.left_out)
    assert any(text.startswith("The run was stopped") for text in report.left_out)


@pytest.mark.slow
def test_the_command_passes_the_tank(tmp_path):
    done = cotick("verify", MODELS / "tank.yaml", "--html", tmp_path / "v.html")
    assert "6 kinds of switch on each of 5 states, drift over 1000 switches" in done.stdout
    assert re.search(r"tank +lumped +[\d.]+ s +[\d.]+ +0% ", done.stdout)
    assert (tmp_path / "v.html").read_text(encoding="utf-8").count("<circle") == 3


def test_the_command_fails_a_leak(tmp_path):
    model = (MODELS / "tank.py").read_text().replace("public.litres / self.cells", "public.litres / 4.04")
    (tmp_path / "tank.py").write_text(model + "\nprint('noise')\n")
    (tmp_path / "tank.yaml").write_text((MODELS / "tank.yaml").read_text())
    done = cotick("verify", tmp_path / "tank.yaml", "--json", status=1)
    assert (
        "conservation: tank in lumped -> row at 20 s: the switch changes litres from 88 to 87.1"
        in done.stderr
    )
    assert json.loads(done.stdout)["faults"][0]["values"] == [88, approx(88 / 1.01)]


def test_the_page_gives_times_as_the_live_page_does():
    report = report_on(faulty.Leaky)
    report.end_time = 18_000
    assert "over 5 h." in page_of(report) and "<td>10 s</td>" in page_of(report)
    dated = page_of(report, Calendar.parse("2026-03-29 01:59:55 Europe/Berlin"))
    assert "<td>2026-03-29 03:00:05</td>" in dated


def test_text_stays_text_on_the_page():
    report = report_on(faulty.Limited)
    report.scenario = report.entities[1].path = report.entities[1].modes[0].mode = "<script>"
    assert "<script>" not in page_of(report)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "note"),
    [
        ("javascript", "only its own host has its code"),
        ("vehicle-road-lab", "No device was contacted"),
    ],
)
def test_the_opening_of_an_example_passes(name, note):
    report = verify(load_scenario(name), until_ns=SECOND)
    assert report.entities and report.faults == [] and note in " ".join(report.notes + report.left_out)


@pytest.mark.soak
@pytest.mark.parametrize("name", examples())
def test_each_example_passes(name):
    only = ["--entity", "room"] if name == "javascript" else []
    cotick("verify", name, *only, patience_s=3600)
