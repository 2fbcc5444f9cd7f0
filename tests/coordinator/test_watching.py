"""Looks, steps and changes of pace, on a coordinator with no hosts and a clock that the test moves."""

import json
import logging
import time

import pytest

import cotick
from cotick.coordinator.machine import Coordinator
from cotick.coordinator.membership import Policy
from cotick.coordinator.run_controller import RunController
from cotick.launch.hosting import Hosting
from cotick.launch.manifests import new_manifest
from cotick.monitor.page.view import looks
from cotick.runs.folder import RunFolder
from cotick.runs.record import read_records
from cotick.scenario import scenario_of
from cotick.scene import Drawable, Line
from cotick.simulation.commands import Pause
from cotick_protocol.envelope import MAX_PACKET_BYTES
from cotick_protocol.frames import Dismissal
from tests.monitor.page.farm import MARKUP, ODD_NAME, Farm, Tank, Tap


class Rig:
    """A paused run. `turn` lets it do all that it may at the present time."""

    def __init__(self, model, folder, until_s=20, **settings):
        scenario = scenario_of(model, ())
        manifest = new_manifest(scenario, Hosting(in_process=True), "run", until_s * 10**9, **settings)
        self.now, self.tick_s, self.said = 100.0, 0.0, []
        self.controller = RunController(scenario, manifest, self.clock, None)
        self.controller.open(RunFolder(folder))
        self.controller.simulation.submit(Pause())
        self.machine = Coordinator(
            self.controller, {}, Policy(), incarnation="c" * 16, publish=self.hear, clock=self.clock
        )
        self.turn()

    def clock(self):
        self.now += self.tick_s
        return self.now

    def hear(self, topic, payload):
        self.said.append((topic.removeprefix("cotick/v1/run/"), payload))

    def turn(self, after_s=0.0):
        self.now += after_s
        for _ in range(3):
            self.machine.tick(connected=True)
        return self.controller.simulation.time

    def command(self, command, **fields):
        self.machine.receive("cotick/v1/run/control", json.dumps({"command": command, **fields}).encode())
        return self.turn()

    def look(self, since=""):
        self.said.clear()
        self.machine.receive("cotick/v1/run/look", json.dumps({"id": "w", "since": since}).encode())
        return self.view()

    def view(self):
        text = b"".join(payload for topic, payload in self.said if topic.startswith("view/w/"))
        heading, status, *entries = map(json.loads, text.split(b"\n")) if text else (None, None)
        return heading, status, entries


@pytest.fixture
def rig(tmp_path):
    rigs = []
    yield lambda model, **settings: rigs.append(Rig(model, tmp_path, **settings)) or rigs[-1]
    for each in rigs:
        each.controller.close()


def of_kind(entries, kind):
    return [entry for entry in entries if entry["kind"] == kind]


@pytest.mark.parametrize("pace", [0, 0.001])
def test_a_step_goes_to_the_next_instant_at_least(rig, pace):
    run = rig(Farm())
    assert run.command("pace", pace=pace) == 0
    assert [run.command("step"), run.turn(1), run.command("step", seconds=0.1)] == [1, 1, 2]
    assert run.command("step", seconds=3.5) == 5.5
    assert json.loads(run.machine.status())["state"] == "paused"


def test_steps_add_up_and_input_comes_where_the_last_has_ended(rig):
    run = rig(Farm())
    assert [run.command("step", seconds=1.5) for _ in range(3)] == [1.5, 3, 4.5]
    assert json.loads(run.machine.status())["time"] == run.command("pause") == 4.5
    run.command("switch", entity="tank0", mode=["fine"])
    assert [entry["time"] for entry in of_kind(run.look()[2], "resolution")] == [4.5]


def test_the_pace_can_be_set_changed_and_lifted(rig):
    run = rig(Farm())
    run.command("pace", pace=2)
    assert [run.command("continue"), run.turn(1.1)] == [0, 2]
    assert [run.command("pace", pace=0.5), run.turn(1.5), run.turn(0.2)] == [2, 2, 3]
    assert json.loads(run.machine.status())["pace"] == 0.5
    assert [run.command("pause"), run.command("pace", pace=0), run.turn(50)] == [3, 3, 3]
    assert not run.controller.pacer.binds
    assert [run.command("pace", pace=0.5), run.command("continue"), run.turn(2)] == [3, 3, 4]
    assert run.command("pace", pace=0) == 20


@pytest.mark.parametrize("fields", [{}, {"pace": -1}, {"pace": 1e-300}, {"pace": "fast"}])
def test_a_pace_that_is_none_is_refused(rig, fields):
    run = rig(Farm())
    run.command("pace", **fields)
    assert (run.machine.control_api.refused.total(), json.loads(run.machine.status())["pace"]) == (1, 0)


def test_a_late_watcher_is_given_the_whole_run_and_then_only_what_is_new(rig):
    run = rig(Farm(grows_at=5))
    run.command("switch", entity="tank0", mode=["fine"])
    run.command("step", seconds=3)
    assert not [topic for topic, _ in run.said if topic.startswith("view")]

    heading, status, entries = run.look()
    [layout], (*_, state), (*_, scene) = (of_kind(entries, kind) for kind in ("layout", "state", "scene"))
    assert [member["path"] for member in layout["members"]] == ["/", "tap0", "tank0", ODD_NAME]
    assert layout["connections"] == [{"from": ["tap0", "poured"], "to": ["tank0", "inflow"], "delay": 0}]
    assert (status["time"], state["public"]["litres"], state["rules"][0]["litres"]) == (3, 6, 900)
    assert scene["shapes"] == [
        ["box", [0, 5], 4, 4, 0, "#ff0000", "."],
        ["label", [0, 15], "6 at 3", "dimgray", ""],
    ]
    assert [entry["value"] for entry in of_kind(entries, "property")[::3]] == [0, 2, 4, 6]
    assert [len(of_kind(entries, kind)) for kind in ("resolution", "message", "state")] == [1, 3, 5]
    assert run.look(heading["cursor"])[2] == []

    run.command("step", seconds=2)
    _, _, entries = run.look(heading["cursor"])
    assert [(entry["time"], entry["content"]) for entry in of_kind(entries, "message")] == [
        (4, MARKUP),
        (5, MARKUP),
    ]
    assert of_kind(entries, "layout")[0]["connections"][1]["to"] == ["late", "inflow"]
    assert [entry["source"] for entry in of_kind(entries, "scenery")] == ["late"]
    assert run.look("another-7")[0]["since"] == ""


def test_the_layout_follows_a_run_that_keeps_no_record(rig):
    run = rig(Farm(grows_at=2), record=False)
    assert of_kind(read_records(run.controller.folder.view_file), "layout")  # while it runs
    run.command("step", seconds=3)
    assert of_kind(run.look()[2], "layout")[-1]["members"][-1]["path"] == "late"


def test_a_watcher_that_is_behind_catches_up_and_is_told_the_end_unasked(rig, monkeypatch):
    monkeypatch.setattr(looks, "_ANSWER_BYTES", 20_000)
    run = rig(Farm(), until_s=450)
    run.command("step", seconds=400)
    heading, _, entries = run.look()
    assert 0 < heading["behind"] < 400
    while heading["behind"] is not None:
        heading, _, more = run.look(heading["cursor"])
        entries += more
    run.said.clear()
    run.command("continue")
    run.machine.dismiss_hosts(Dismissal("failed", "a reason"))
    last, status, more = run.view()
    assert (last["since"], status["state"], status["error"]) == (heading["cursor"], "failed", "a reason")
    recorded = [entry for entry in entries + more if "microstep" in entry]
    assert recorded == list(read_records(run.controller.folder.record_file))


def test_looks_get_only_their_share_of_the_time_and_a_watcher_that_has_gone_is_forgotten(rig):
    run = rig(Farm())
    began_at, run.tick_s = run.now, 0.01  # for each reading of the clock: an answer takes two
    answers = sum(run.look()[0] is not None for _ in range(3000))
    assert 0.02 * answers / (run.now - began_at) == pytest.approx(0.03, abs=0.002)
    run.turn(60)
    run.said.clear()
    run.machine._looks.say_last()
    assert run.view()[0] is None
    assert run.look()[0]


class City(cotick.Network, Drawable):
    def build(self):
        for i in range(2100):
            self.add(f"tap{i}", Tap())

    def scenery(self):
        return (Line([(i, 1 / 3), (i, 1)], name=f"link{i}") for i in range(8000))


def test_a_large_view_comes_in_packets_that_a_broker_takes(rig):
    run = rig(City())
    entries = run.look()[2]
    assert [topic for topic, _ in run.said] == ["view/w/0/3", "view/w/1/3", "view/w/2/3"]
    assert max(len(payload) for _, payload in run.said) < MAX_PACKET_BYTES
    [layout], [scenery] = of_kind(entries, "layout"), of_kind(entries, "scenery")
    assert (len(layout["members"]), layout["complete"]) == (2000, False)
    assert scenery["shapes"][-1] == ["line", [[7999, 0.333], [7999, 1]], 0, "gray", "link7999", False]


def test_looking_and_stepping_leave_the_digest_alone(rig):
    run = rig(Farm(grows_at=3.0, switches=1), until_s=8)
    while run.command("step") < 8:
        assert run.look()[2]
    run.command("continue")
    assert run.controller.results()["digest"] == cotick.run(Farm(grows_at=3.0, switches=1), until=8).digest


@pytest.mark.parametrize(
    ("drawing", "complaint"),
    [
        (lambda tank: [1 / 0], "ZeroDivisionError"),
        (lambda tank: ["box"], "'box' is not one of the shapes"),
        (lambda tank: [Line([(time, 0)])], "TypeError"),
        (lambda tank: setattr(tank, "rules", ()), "live state"),
        (lambda tank: tank.send("tap0", "ping", tank.random.random()), "live state"),
    ],
)
def test_a_drawing_can_neither_fail_a_run_nor_change_it(drawing, complaint, monkeypatch, caplog):
    digest = cotick.run(Farm(), until=3).digest
    monkeypatch.setattr(Tank, "scene", drawing)
    monkeypatch.setattr(logging.getLogger("cotick"), "propagate", True)
    with caplog.at_level(logging.WARNING, "cotick"):
        assert cotick.run(Farm(), until=3).digest == digest
    [warning] = caplog.messages
    assert "the scene of tank0 is left out" in warning
    assert complaint in warning


def test_stored_frames_grow_apart_and_include_the_last(tmp_path):
    cotick.run(Farm(), until=2000, out=tmp_path)
    entries = list(read_records(tmp_path / "view.jsonl"))
    times = [entry["time"] for entry in of_kind(entries, "scene")]
    assert times[:600] == list(range(600))
    assert (len(times) < 1300, times[-1]) == (True, 2000)
    assert [len(of_kind(entries, kind)) for kind in ("layout", "scenery")] == [1, 1]
