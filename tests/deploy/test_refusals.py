"""What `cotick deploy` refuses, and what `--force` keeps."""

import pytest

from cotick.errors import InputError
from cotick.launch.deploy import project
from tests.commands import MODELS
from tests.deploy.projects import BENCH, deploy, write_files
from tests.deploy.written import TANK, files_in

pytestmark = pytest.mark.usefixtures("empty_wheel")


@pytest.mark.parametrize("name", ["compose.yaml", "config/prometheus.yaml", "image/Dockerfile"])
def test_force_replaces_no_file_of_the_users(name, out):
    write_files(out, {name: "mine"})
    with pytest.raises(InputError, match="did not write it"):
        deploy("compose", TANK, "--out", out, "--force")
    assert files_in(out) == {name: b"mine"}


@pytest.mark.parametrize("has_its_list", [True, False])
def test_force_keeps_what_the_user_has_added(has_its_list, out):
    deploy("compose", TANK, "--out", out)
    written = files_in(out)
    mine = ["image/notes.txt", "config/mine.conf", *["image/scenario/more.txt"] * has_its_list]
    write_files(out, dict.fromkeys(mine, "mine"))
    if not has_its_list:
        (out / "cotick-files.txt").unlink()
    deploy("compose", TANK, "--out", out, "--force")
    assert files_in(out) == written | dict.fromkeys(mine, b"mine")


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("compose --set tap.liters=2", "did you mean 'litres'"),
        ("compose --until soon", "--until"),
        ("compose --memory 512", "--memory is a size"),
        ("compose --memory much", "--memory is a size"),
        ("compose --cpus 0", "--cpus"),
        ("compose --image Tank", "not an image's name"),
        ('compose --base-image a"b', "not an image's name"),
        ("compose --package a;b", "not the name of a Debian package"),
        ("compose --extra v2y", "did you mean 'v2x'"),
        ("compose --include nowhere", "there is no nowhere"),
        ("compose --publish-on here", "is an IP address"),
        ("compose --username me", "are for a --broker"),
        ("compose --broker mqtt://me:secret@there", "holds a password"),
        ("compose --prometheus http://me:secret@there", "must not include a login"),
        ("compose --prometheus there:9090", "http://HOST:PORT"),
        ("kubernetes --namespace My_Lab", "not a name in Kubernetes"),
    ],
)
def test_a_bad_flag_is_refused_before_anything_is_written(flags, reason, out):
    with pytest.raises(InputError, match=reason):
        deploy(*flags.split(), TANK, "--out", out)
    assert not out.exists()


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("entities: {js: {inputs: {a: int}}}", "js has no `command`"),
        (f"entities:\n  tap: {MODELS}/tank.py:Tap", r"s.yaml:2: .* write it as \.\./"),
        (BENCH["bench.yaml"].replace("silence: 0", "password_file: p"), "s.yaml:5: there is no file"),
    ],
)
def test_a_scenario_that_cannot_work_in_containers_is_refused(text, reason, tmp_path, out):
    with pytest.raises(InputError, match=reason):
        deploy("compose", write_files(tmp_path / "project", {"s.yaml": text, **BENCH}), "--out", out)


def test_limits_and_a_folder_that_holds_the_scenario_are_refused(plant, out, monkeypatch):
    with pytest.raises(InputError, match="folder of its own"):
        deploy("compose", plant, "--out", plant.parent)
    with pytest.raises(InputError, match="--hosts N"):
        deploy("compose", f"{MODELS}/ring.py:Ring", "--set", "size=251", "--out", out)
    with pytest.raises(InputError, match="too long for `kubectl apply`"):
        deploy("kubernetes", f"{MODELS}/ring.py:Ring", "--set", "size=250", "--run", "r" * 60, "--out", out)
    monkeypatch.setattr(project, "MOST_BYTES", 100)
    with pytest.raises(InputError, match="too much for an image"):
        deploy("compose", plant, "--out", out)
