import json
import logging

import pytest

import cotick
from cotick.monitor import logs
from tests.library import wrapped
from tests.monitor.scraping import WORKS

ours, theirs = logging.getLogger("cotick.test"), logging.getLogger("library")


@pytest.fixture
def start(monkeypatch):
    """Starts logging as a service does, until the test ends."""
    root = logging.getLogger()
    levels = {logger: logger.level for logger in (root, *map(logging.getLogger, ("cotick", "MESA")))}

    def start(format, level="info"):
        monkeypatch.setattr(root, "handlers", [])
        monkeypatch.setattr(logs, "situation", logs.Situation(time=lambda: 7.5))
        logs.start("coordinator", "trial", level, format)

    yield start
    for logger, level in levels.items():
        logger.setLevel(level)


def test_plain_lines_say_where_and_when(start, capsys):
    start("plain")
    cotick.run(WORKS, until=3)
    ours.info("paused")
    assert capsys.readouterr().err.splitlines() == [
        "[trial, 2 s, pump] primed after 2 strokes",
        "[trial, 3 s, basin/first] wet",
        "[trial, 7.5 s] paused",
    ]


def test_json_is_one_object_a_line_to_the_last(start, capsys):
    start("json", "warning")
    cotick.run(WORKS, until=3)
    ours.error("two\nlines", exc_info=ValueError("why"))
    logs.write_final_error("it has failed", "")
    wet, error, last = map(json.loads, capsys.readouterr().err.splitlines())
    assert wet.pop("timestamp").endswith("+00:00")
    assert wet == {
        "level": "warning",
        "role": "coordinator",
        "run": "trial",
        "logger": "works",
        "entity": "basin",
        "model": "basin/first",
        "time": 3,
        "message": "wet",
    }
    assert (error["message"], error["traceback"], error["entity"]) == ("two\nlines", "ValueError: why", None)
    assert (last["level"], last["message"]) == ("error", "it has failed")


def test_other_libraries_are_heard_only_when_they_warn(start, capsys):
    start("plain", "debug")
    theirs.info("small talk")
    theirs.warning("trouble")
    assert capsys.readouterr().err == "[trial, 7.5 s] trouble\n"


def test_a_mesa_model_does_not_log_each_step(start, capsys):
    start("plain")
    cotick.run(wrapped.Economy(), until=3)
    assert capsys.readouterr().err == ""


def test_a_supervised_host_passes_on_its_models_lines_alone(start, capsys, monkeypatch):
    start("plain")
    for name, value in logs.child_environment().items():
        monkeypatch.setenv(name, value)
    ours.warning("waiting for the coordinator")
    cotick.run(WORKS, until=2)
    assert capsys.readouterr().err == "[trial, 2 s, pump] primed after 2 strokes\n"


def test_a_faulty_line_does_not_end_the_run(start, capsys):
    start("json")
    ours.warning("%d", "no number")
    assert "Logging error" in capsys.readouterr().err
