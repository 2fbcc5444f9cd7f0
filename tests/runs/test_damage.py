import json
import shutil
import signal
from pathlib import Path

import pytest

from cotick import InputError, load
from cotick.runs.files import framed, read_entries
from cotick_protocol.codec import pack, unpack
from tests.commands import cotick, summary_of

RELEASED = Path(__file__).parents[1] / "released/format-1"
WALK = """
import json, os, signal, time
from pathlib import Path
from cotick import Atomic, Output

class Walk(Atomic):
    step = Output[int]()
    total: int = 0

    def start(self):
        self.hold(1)

    def output(self):
        yield self.step(7)

    def internal(self):
        if Path("kill").exists():
            time.sleep(0.02)
            checksums = Path("out/recovery/checksums")
            if checksums.exists() and json.loads(checksums.read_bytes())["record.jsonl"]["length"]:
                os.kill(os.getpid(), signal.SIGKILL)
        self.total += 2 if Path("other").exists() else 1
        self.hold(1)
"""
DAMAGE = {
    "changed": lambda data: data[:-3] + bytes([data[-3] ^ 1]) + data[-2:],
    "cut": lambda data: data[:-3],
    "emptied": lambda data: b"",
    "doubled": lambda data: data + data,
}


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED, tmp_path / "project"))
    Path("walk.py").write_text(WALK)


@pytest.fixture(scope="module")
def with_checksums(tmp_path_factory):
    project = shutil.copytree(RELEASED, tmp_path_factory.mktemp("replayed") / "project")
    cotick("replay", "completed", "--out", "new", cwd=project)
    return project / "new"


def change(name, how):
    Path(name).write_bytes(how(Path(name).read_bytes()))


def walk(*flags, **expected):
    return cotick("run", "walk.py:Walk", "--until", 3000, "--in-process", "--out", "out", *flags, **expected)


@pytest.mark.parametrize("name", ["record.jsonl", "inputs.bin"])
@pytest.mark.parametrize("how", DAMAGE)
def test_any_change_to_a_finished_run_is_named(name, how, with_checksums):
    load(shutil.copytree(with_checksums, "new"))
    change(f"new/{name}", DAMAGE[how])
    with pytest.raises(InputError, match=f"new/{name}.* damaged"):
        load("new")


@pytest.mark.parametrize("command", ["trace new", "report new", "diff completed new", "replay new"])
def test_each_command_refuses_a_record_that_lacks_a_line(command, with_checksums):
    shutil.copytree(with_checksums, "new")
    change("new/record.jsonl", lambda data: data.partition(b"\n")[2])
    done = cotick(*command.split(), status=2)
    assert "new/record.jsonl is damaged" in done.stderr and not done.stdout


@pytest.mark.parametrize("name", ["record.jsonl", "inputs.bin"])
def test_a_completed_run_with_no_checksums_has_no_torn_end(name):
    change(f"completed/{name}", DAMAGE["cut"])
    with pytest.raises(InputError, match=f"{name} is damaged"):
        load("completed")


def test_a_replay_finds_a_lost_line_without_checksums_and_makes_a_deleted_record_again():
    change("completed/record.jsonl", lambda data: data.partition(b"\n")[2])
    assert "completed/record.jsonl is damaged" in cotick("replay", "completed", status=2).stderr
    Path("completed/record.jsonl").unlink()
    cotick("replay", "completed", "--out", "again")
    assert Path("again/record.jsonl").read_bytes() == (RELEASED / "completed/record.jsonl").read_bytes()


@pytest.mark.parametrize("how", ["changed", "cut"])
def test_a_run_does_not_start_over_with_damaged_input(how):
    change("stopped/inputs.bin", DAMAGE[how])
    manifest = json.loads(Path("stopped/run.json").read_bytes())
    manifest["fingerprint"]["cotick"] = "0.0.9"
    Path("stopped/run.json").write_text(json.dumps(manifest))
    assert "stopped/inputs.bin is damaged" in cotick("resume", "stopped", status=2).stderr


def test_a_killed_run_resumes_with_a_torn_line_but_not_with_a_changed_one():
    walk()
    calm = Path("out").rename("calm")
    Path("kill").touch()
    walk("--checkpoint-every", "0.000001", status=-signal.SIGKILL)
    Path("kill").unlink()
    change("out/record.jsonl", lambda data: data + b'{"time":4')
    shutil.copytree("out", "changed")
    change("changed/record.jsonl", lambda data: data.replace(b":7", b":8", 1))
    assert "changed/record.jsonl is damaged" in cotick("resume", "changed", status=2).stderr
    Path("changed/recovery/checksums").unlink()
    change("changed/record.jsonl", lambda data: data.replace(b":8", b":", 1))
    assert "changed/record.jsonl:1:" in cotick("resume", "changed", status=2).stderr
    assert "as far as that goes" in cotick("replay", "out").stderr
    assert summary_of("resume", "out")["digest"] == json.loads((calm / "summary.json").read_bytes())["digest"]
    load("out")


def test_a_checkpoint_in_another_form_is_named():
    Path("kill").touch()
    walk("--checkpoint-every", "0.000001", status=-signal.SIGKILL)
    Path("kill").unlink()
    file = Path("out/recovery/checkpoint")
    [(checkpoints, _)] = read_entries(file)
    [(party, (segment, state))] = checkpoints.items()
    time_manager, partition, census = state[3]
    class_names, kinds, saved, attributes = unpack(partition)
    snapshot = time_manager, pack((class_names, kinds, saved[:-1], attributes)), census
    for other, status in (((*state, 0), 2), ((*state[:3], snapshot, state[4]), 1)):
        file.write_bytes(framed({party: (segment, other)}))
        said = cotick("resume", "out", status=status).stderr
        assert "cannot read the checkpoint in" in said and "`cotick replay`" in said
        assert "Traceback" not in said
    cotick("replay", "out", "--until", 5)


def test_a_replay_that_differs_fails_unless_the_code_has_changed():
    walk()
    cotick("replay", "out")
    Path("other").touch()
    for flags in ((), ("--until", 3000)):
        assert "unchanged, but the digest differs" in cotick("replay", "out", *flags, status=1).stderr
    Path("walk.py").write_text(WALK + "# mended\n")
    assert "the digest differs" in cotick("replay", "out").stderr


def test_entries_may_be_torn_anywhere_and_changed_nowhere():
    file, first = Path("entries"), framed(("first", 1))
    whole = first + framed(("second", {"bytes": b"\0\1", "n": 2}))
    for length in range(len(first), len(whole)):
        for zeros in (0, 3, 100):
            file.write_bytes(whole[:length] + bytes(zeros))
            assert [end for _, end in read_entries(file)] == [len(first)]
    for place in range(len(whole)):
        file.write_bytes(whole[:place] + bytes([whole[place] ^ 0x40]) + whole[place + 1 :])
        with pytest.raises(InputError, match="entries is damaged"):
            list(read_entries(file))
