"""Real processes and real Mosquitto. A model holds the run at a known step, so nothing is a race."""

import json
import os
import re
import resource
import signal

import pytest

from tests.commands import eventually
from tests.end_to_end.mishaps import OwnBroker, children

EARLY_CHECKPOINT = ("--checkpoint-every", "1ns")  # one before 1 s, and more if there is time


def switch_at_10(lab, mode):
    """Leaves the run paused."""
    lab.reach("step10")
    lab.ask("pause")
    lab.release("step10")
    assert lab.ask("switch", entity="victim", mode=[mode]) == {"time": 10, "error": None}


def switches(folder):
    records = map(json.loads, (folder / "record.jsonl").read_text().splitlines())
    return [(record["time"], *record["new"]) for record in records if record["kind"] == "resolution"]


def test_a_host_is_killed_in_every_phase(lab):
    places = ("start", "save", "output5", "restore", "step9", "settle13", "finish")
    run = lab.run(" ".join(f"kill:{place}" for place in places), *EARLY_CHECKPOINT).wait()
    lab.assert_undisturbed()
    assert all((lab.marks / f"kill:{place}").exists() for place in places)
    assert run.stderr.count("host victim died of signal 9") == len(places)
    assert lab.restarts() == {"victim": len(places), "witness": 0}
    assert lab.visits("start") == 3, "after the checkpoint, nothing is done from the start"


def test_a_host_that_keeps_dying_ends_the_run(lab):
    run = lab.run("crash:step5", "--hosts", 1).wait(status=1)
    assert re.search(
        r"host0 \(with victim, witness\) died of signal 9.*at 5 s; it has died 3 times", run.stderr
    )
    assert (lab.summary["status"], lab.visits("step5")) == ("failed", 3)


def test_abort_ends_the_run_at_the_first_death(lab):
    lab.run("kill:step5", "--hosts", 1, "--on-failure", "abort").wait(status=1)
    assert re.fullmatch(r"host host0 .* died of signal 9 .*, at 5 s", lab.summary["error"])
    assert lab.visits("start") == 1


def test_an_exception_is_not_retried_and_a_replay_repeats_it(lab):
    run = lab.run("wait:step10 raise:step15", "--hosts", 1)
    switch_at_10(lab, "native")
    lab.ask("continue")
    error = "victim/core failed at 15 s: ValueError: a mishap"
    assert error in run.wait(status=1).stderr
    assert lab.visits("step15") == 1
    replay = lab.call("replay", "out", "--out", "again", status=1)
    assert error in replay.stderr and "the digest is that of out" in replay.stderr
    assert switches(lab.folder / "again") == [(10, "native")]


@pytest.mark.slow
def test_a_long_step_is_busy_and_a_frozen_host_is_unreachable_then_dead(lab):
    run = lab.run("wait:step10", "--host-timeout", 5)
    lab.reach("step10")
    eventually(lambda: lab.ask("status")["waiting_for"][0]["for_s"] > 6)
    assert re.search(
        r"at 10 s of 20 s\nwaiting for victim: busy, for \d+\.\d s", lab.call("status", "out").stdout
    )
    assert lab.visits("start") == 1
    os.kill(lab.host("victim")["pid"], signal.SIGSTOP)
    run.wait()
    assert re.search(r"(?s)host victim is unreachable.*host victim has been silent for", run.stderr)
    lab.assert_undisturbed()


def test_the_private_broker_is_killed(lab):
    run = lab.run("wait:step10", "--hosts", 1)
    lab.reach("step10")
    (broker,) = (pid for pid, name in children(run.process.pid).items() if name == "mosquitto")
    os.kill(broker, signal.SIGKILL)
    lab.release("step10")
    assert "the broker died of signal 9" in run.wait().stderr
    lab.assert_undisturbed()
    assert lab.restarts() == {"host0": 0}


def test_services_that_others_restart_survive_each_kind_of_kill(lab):
    def coordinator():
        return lab.start("coordinator", lab.scenario, "--until", 20, "--out", "out", *bus)

    def host(*flags):
        return lab.start("entity", lab.scenario, "victim", "witness", *bus, *flags)

    broker = OwnBroker(lab)
    bus = ("--broker", broker.url, "--run", "pair")
    lab.mishaps = "wait:step4 wait:step8 wait:step12 wait:step16"
    first_host, first = host(), coordinator()

    lab.reach("step4")
    broker.kill()
    lab.release("step4")
    broker.start()

    lab.reach("step8")
    first.process.kill()
    first.wait(status=-signal.SIGKILL)
    lab.release("step8")
    second = coordinator()

    lab.reach("step12")
    assert (lab.visits("start"), lab.visits("step8")) == (1, 1), "the host went on where it stood"
    first_host.process.kill()
    eventually(lambda: "host victim has lost its connection or died" in second.stderr)
    second_host = host()

    lab.reach("step16")
    assert "is claimed already" in host("--name", "latecomer").wait(status=2).stderr
    lab.release("step16")
    second.wait()
    second_host.wait()
    lab.assert_undisturbed()
    assert lab.restarts() == {"victim": 1}


def test_a_killed_run_is_resumed_but_not_with_other_code(lab):
    run = lab.run("wait:step10", "--hosts", 1, *EARLY_CHECKPOINT)
    lab.reach("step10")
    run.process.kill()
    run.wait(status=-signal.SIGKILL)
    model = lab.folder / "mishaps.py"
    model.write_text((source := model.read_text()).replace("3 * self.total", "4 * self.total"))
    assert "mishaps.py has changed" in lab.call("resume", "out", status=2).stderr
    model.write_text(source)
    other = ("--until", 30, "--seed", 5, "--out", "out", "--broker", OwnBroker(lab).url, "--run", "pair")
    assert "seed was 0, and is 5" in lab.call("coordinator", lab.scenario, *other, status=2).stderr
    lab.call("resume", "out")
    lab.assert_undisturbed()
    assert (lab.visits("start"), lab.visits("restore")) == (1, 1)
    assert not (lab.out / "recovery").exists()


def test_outside_input_outlives_a_stop_and_a_kill_and_is_replayed(lab):
    def replay(name):
        said = lab.call("replay", "out", "--out", name).stderr
        assert switches(lab.folder / name) == [(10, "native")]
        return said

    run = lab.run("wait:step10 wait:step15 kill:step18", "--hosts", 1, *EARLY_CHECKPOINT)
    switch_at_10(lab, "native")
    eventually(lambda: switches(lab.out))
    lab.call("stop", "out")
    run.wait(status=130)
    assert (lab.summary["status"], lab.summary["end_time"]) == ("interrupted", 10)
    assert "is that of out" in replay("stopped")

    run = lab.start("resume", "out", *EARLY_CHECKPOINT)
    lab.reach("step15")
    run.process.kill()
    run.wait(status=-signal.SIGKILL)
    lab.mishaps = ""
    assert "the record is that of out, as far as that goes" in replay("killed")

    lab.mishaps = "kill:step18"  # by then the host cannot be saved
    lab.call("resume", "out", *EARLY_CHECKPOINT)
    assert lab.restarts() == {"host0": 1}
    assert "the digest is that of out" in replay("completed")
    assert lab.call("diff", "out", "killed").stdout == "the runs are the same\n"
    parting = lab.call("diff", "out", "calm", status=1).stdout
    assert re.match(
        r'the runs first differ at line \d+ of the record\nout: {"time":10.*"kind":"resolution"', parting
    )


@pytest.mark.parametrize("where", [["--in-process"], ["--hosts", 1]], ids=["in one process", "with hosts"])
def test_ctrl_c_then_resume(lab, where):
    run = lab.run("wait:step10", *where)
    lab.reach("step10")
    run.process.send_signal(signal.SIGINT)
    lab.release("step10")
    run.wait(status=130)
    assert lab.summary["status"] == "interrupted"
    lab.call("resume", "out")
    lab.assert_undisturbed()


def test_a_full_disk_is_a_clear_error_and_leaves_a_resumable_folder(lab):
    run = lab.run("wait:step10", "--hosts", 1, *EARLY_CHECKPOINT)
    lab.reach("step10")
    room = (lab.folder / "calm/record.jsonl").stat().st_size * 3 // 4
    resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE, (room, room))
    lab.release("step10")
    run.wait(status=1)
    assert re.search(r"error: cannot write to \S+out: File too large; .* `cotick resume \S+out`", run.stderr)
    assert "Traceback" not in run.stderr and lab.summary["status"] == "failed"
    lab.call("resume", "out")
    lab.assert_undisturbed()


@pytest.mark.soak
def test_a_broker_that_stalls_is_named_once(lab):
    broker = OwnBroker(lab, nodelay=False)

    def warnings_of(name):
        lone = lab.start("coordinator", lab.scenario, "--broker", broker.url, "--run", name, "--out", name)
        lone.reaches(lambda: "waiting for victim, witness to join" in lone.stderr)
        lone.process.kill()
        return lone.wait(status=None).stderr.count("the broker holds packets back")

    # The probe times packets, and a busy moment can hide the stall from it.
    assert next(filter(None, (warnings_of(f"try{attempt}") for attempt in range(20)))) == 1
