import json

import pytest

import cotick as library
from cotick import InputError
from cotick.launch.verdicts import judge
from cotick.scenario import load_scenario
from tests.commands import MODELS, cotick, started
from tests.study.expecting import response, scenario, verdicts

CASES = [
    ({"always": "50 <= tank.litres <= 250"}, (True, None, "throughout")),
    ({"always": "tank.litres < 100"}, (False, 25, "tank.litres is 100")),
    ({"never": "tank.mode == 'row+lumped'"}, (False, 40.5, "tank.mode is lumped+row")),
    ({"never": "event(value > 2)"}, (True, None, "throughout")),
    ({"eventually": "'row' in tank.mode and time > 0"}, (True, 20, "tank.mode is row, time is 20")),
    ({"eventually": "tank.litres > 250"}, (False, 100, "it has not happened, and tank.litres is 250")),
    (
        {"at_end": "abs(tank.public.litres / tap.litres - 125) < 1e-9"},
        (True, 100, "tank.public.litres is 250, tap.litres is 2"),
    ),
    ({"at_end": "tank.cells in [1, 2]"}, (False, 100, "tank.cells is 4")),
    (
        response("resolution()", "event(source == 'tap')", "500ms"),
        (True, None, "3 times, after at most 0.5 s"),
    ),
    (response("resolution()", "event()", "499ms"), (False, 40.999, "no response to what happened at 40.5 s")),
    (response("tank.litres > 99", "tank.litres > 103", 2), (True, None, "once, after at most 2 s")),
    (response("message()", "event()", 1), (False, None, "message() never happened")),
    (response("tank.litres > 245", "message()", 2), (False, 100, "no response to what happened at 98 s")),
    (
        response("tank.litres > 245", "message()", 3),
        (False, None, "tank.litres > 245 happened too near the end to tell"),
    ),
    (
        {"always": "tank.litres.cold > 0"},
        (False, None, "tank.litres.cold has no value; did you mean 'tank.litres'?"),
    ),
]


def test_verdicts_are_the_same_on_hosts_and_leave_the_digest_alone(tmp_path):
    file = scenario(tmp_path, *(written for written, _ in CASES))
    assert verdicts(file) == [expected for _, expected in CASES]
    assert verdicts(file, hosts="each", out=tmp_path / "run") == [expected for _, expected in CASES]
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert (summary["status"], summary["digest"]) == ("completed", library.run(MODELS / "tank.yaml").digest)


def test_properties_records_and_messages(tmp_path):
    base = "model: cotick.library.traffic:VehicleRoad\nuntil: 4\nparams:\n  incident: {car: a, at_s: 3}\n"
    base += "  booked: [{name: a, at_s: 0}]\n  cars_at_start: 3\n"
    found = verdicts(
        scenario(
            tmp_path,
            {"always": "0 < traffic_efficiency < 2 and max(vehicles.connected.speed_mps) < 20"},
            {"eventually": "vehicles.connected.a.alarm != null"},
            {"always": "trafic_efficiency > 0"},
            {"always": "vehicles.lights > 0"},
            base=base,
        )
    )
    assert [verdict[:2] for verdict in found] == [(True, None), (True, 3), (False, None), (False, 0)]
    assert "did you mean 'traffic_efficiency'" in found[2][2] and "cannot be worked out" in found[3][2]


def test_device_frames_and_a_run_that_did_not_complete(tmp_path):
    frames = [(1.0, "in", {"speed": 3}), (1.08, "out", {}), (2.0, "in", {"speed": 9}), (2.2, "out", {})]
    entries = [
        {"time": time, "microstep": 0, "kind": "device", "source": "obu", "direction": way, "value": value}
        for time, way, value in frames
    ]
    (tmp_path / "record").write_text("".join(json.dumps(one, separators=",:") + "\n" for one in entries))
    file = scenario(
        tmp_path,
        response("device(direction == 'in')", "device(direction == 'out')", "100ms"),
        {"eventually": "device(value.speed > 5)"},
        {"never": "device(value.speed > 10)"},
    )
    found = judge(load_scenario(str(file)).expectations, tmp_path / "record", {"status": "failed"})
    assert [(one["held"], one["time"]) for one in found] == [(False, 2.1), (True, 2.0), (False, None)]


@pytest.mark.parametrize(
    ("written", "reason"),
    [
        ({"allways": "1"}, "did you mean 'always'"),
        ({"always": "1", "never": "1"}, "exactly one of"),
        ({"after": "event()", "then": "event()"}, "needs `within`"),
        ({"always": "tank.liters > 0"}, "did you mean 'litres'"),
        ({"always": "tnak.litres > 0"}, "did you mean 'tank'"),
        ({"always": "tap.litres > 0"}, "only `at_end` can read it"),
        ({"always": "tank > 0"}, "is a model, not a value"),
        ({"always": "tank.mode == row"}, "text goes in quotes"),
        ({"always": "tank.mode != 'rows'"}, "did you mean 'row'"),
        ({"always": "tank.litres = 3"}, "compare with =="),
        ({"never": "message(type='a')"}, "compare with ==, not ="),
        ({"never": "message(tpye == 'a')"}, "did you mean 'type'"),
        ({"never": "event(port == 'pored')"}, "did you mean 'poured'"),
        ({"never": "mesage()"}, "did you mean 'message'"),
        ({"at_end": "event()"}, "use `eventually`"),
        ({"always": "__import__('os')"}, "no function"),
        ({"always": "9 ** 9 ** 9"}, "cannot contain"),
        ({"always": "-" * 499 + "1"}, "cannot read"),
        ({"always": "1 + " * 200 + "1"}, "at most 500"),
    ],
)
def test_a_wrong_expectation_is_refused_with_its_line(written, reason, tmp_path):
    with pytest.raises(InputError, match=rf"s\.yaml:\d+: .*{reason}"):
        library.run(scenario(tmp_path, written))


def test_they_need_the_record(tmp_path):
    with pytest.raises(InputError, match="--record none"):
        library.run(scenario(tmp_path, {"always": "true"}), record=False)


def test_a_miss_from_before_a_resume_ends_it_with_status_1(tmp_path):
    file = scenario(tmp_path, {"name": "low", "always": "tank.litres > 50"}, {"at_end": "tank.litres == 54"})
    out = tmp_path / "run"
    with started(
        tmp_path / "logs", "run", file, "--in-process", "--until=2", "--pace=1", "--out", out
    ) as run:
        run.reaches(lambda: (out / "record.jsonl").exists() and (out / "record.jsonl").stat().st_size)
        run.process.kill()
    done = cotick("resume", out, status=1)
    assert done.stdout.startswith("Expectations\n  MISSED  low: at 0 s, tank.litres is 50\n  held  ")


def test_a_response_that_has_no_value_is_named(tmp_path):
    file = scenario(tmp_path, response("tank.litres > 99", "tank.litres.depth > 0", 2))
    ((held, _, detail),) = verdicts(file)
    assert not held and detail.endswith("; tank.litres.depth has no value")
