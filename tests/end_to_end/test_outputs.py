"""What a run prints and leaves behind."""

import csv
import hashlib
import io
import json
import subprocess

import pytest

from tests.commands import COTICK, cotick, summary_of
from tests.end_to_end.plant import bulk
from tests.end_to_end.scenarios import PLANT, TANK, record_of, stored_summary, write_scenario
from tests.processes import living


def test_summary_folder_and_trace(tmp_path):
    summary = summary_of("run", TANK, cwd=tmp_path)
    [out] = (tmp_path / "runs").iterdir()
    assert summary == stored_summary(out)
    files = {"run.json", "record.jsonl", "view.jsonl", "inputs.bin", "summary.json"}
    assert {file.name for file in out.iterdir()} == files
    assert (summary["status"], summary["end_time"], summary["properties"]) == ("completed", 100, {})
    assert summary["state"]["tank"] == {"mode": ["lumped"], "public": {"litres": 250}, "cells": 4}
    assert summary["transitions"] >= 200 and summary["setup_s"] > 0 and summary["wall_s"] > 0
    assert {host["name"]: host["entities"] for host in summary["hosts"]} == {"tap": ["tap"], "tank": ["tank"]}
    assert not living(host["pid"] for host in summary["hosts"])

    entries = [json.loads(line) for line in cotick("trace", out).stdout.splitlines()]
    tags = [(entry["time"], entry["microstep"]) for entry in entries]
    assert tags == sorted(tags)
    assert [(entry["time"], entry["new"]) for entry in entries if entry["kind"] == "resolution"] == [
        (20, ["row"]),
        (40.5, ["lumped", "row"]),
        (60, ["lumped"]),
    ]
    assert sum(entry["value"] for entry in entries if entry.get("port") == "poured") == 200

    rows = list(csv.DictReader(io.StringIO(cotick("trace", out, "--format", "csv").stdout)))
    assert [(float(row["time"]), row["kind"]) for row in rows] == [(e["time"], e["kind"]) for e in entries]


def test_an_earlier_run_is_replaced_only_when_asked(tmp_path):
    run = ("run", TANK, "--in-process", "--out", tmp_path)
    report = cotick(*run).stdout
    assert "tank: lumped -> row" in report and stored_summary(tmp_path)["digest"] in report
    (tmp_path / "notes.txt").write_text("mine")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}

    assert "--force" in cotick(*run, "--until", 5, status=2).stderr
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before

    assert summary_of(*run, "--until", 5, "--force", "--record", "none")["end_time"] == 5
    assert (tmp_path / "notes.txt").read_text() == "mine"
    traced = cotick("trace", tmp_path)
    assert traced.stdout == "" and "kept no record" in traced.stderr


@pytest.mark.parametrize("placement", [["--in-process"], []], ids=["in-process", "hosts"])
def test_what_a_model_prints_stays_out_of_the_json(placement, tmp_path):
    (tmp_path / "noisy.py").write_text("from plant import Loud\nprint('said on import')\n")
    scenario = write_scenario(tmp_path, "entities: {loud: noisy.py:Loud}")
    done = cotick("run", scenario, "--json", *placement, cwd=tmp_path)
    assert json.loads(done.stdout)["status"] == "completed"
    for words in ("on import", "by print", "by a library", "by a child"):
        assert f"said {words}" in done.stderr


@pytest.mark.slow
def test_names_in_any_script_under_the_c_locale(tmp_path):
    text = """
        until: 3
        entities: {кран: "tank.py:Tap", 水 槽: "tank.py:Tank"}
        connections: [{from: кран.poured, to: 水 槽.inflow}]
        switches: [{at: 1, entity: 水 槽, mode: row}]
    """
    scenario, out = write_scenario(tmp_path, text), tmp_path / "نتائج"
    summary = summary_of("run", scenario, "--run", "δοκιμή", "--out", out, env={"LC_ALL": "C"})
    assert summary["state"]["水 槽"]["public"] == {"litres": 3}
    assert {host["name"] for host in summary["hosts"]} == {"кран", "水 槽"}

    ascii_terminal = {"LC_ALL": "C", "PYTHONIOENCODING": "ascii"}
    assert "水 槽" in cotick("trace", out, "--format", "csv", env=ascii_terminal).stdout
    report = cotick("run", scenario, "--in-process", cwd=tmp_path, env=ascii_terminal).stdout
    assert summary["digest"] in report and r"\u6c34 \u69fd: lumped -> row" in report


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["auto", pytest.param("amqtt", marks=pytest.mark.soak)])
def test_twenty_megabytes_arrive_whole(kind, tmp_path):
    summary = summary_of("run", f"{PLANT}:Freight", "--private-broker", kind, "--out", tmp_path)
    sent = bulk(20)
    assert len(summary["hosts"]) == 2 and len(sent) == 20_000_000
    assert summary["state"]["sink"]["sha256"] == hashlib.sha256(sent.encode()).hexdigest()
    assert [event["value"] == sent for event in record_of(tmp_path, "event")] == [True]


def test_a_reader_that_leaves_early_causes_no_error(tmp_path):
    command = [*COTICK, "run", TANK, "--in-process", "--log-level", "warning", "--out", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
