"""A model can learn when its run ends."""

import pytest

import cotick
from cotick.launch.replay import Replayer
from cotick.runs.folder import RunFolder
from cotick.scenario import load_scenario
from cotick.study.verify import verify
from cotick.testing import Bench

SOURCE = """
import cotick


class Asker(cotick.Atomic):
    needed: float | None = None
    told: float | None = -1.0

    def start(self):
        self.told = self.run_end_s
        assert self.needed in (None, self.told)
"""


@pytest.fixture
def scenario(tmp_path):
    def scenario(until):
        (tmp_path / "asker.py").write_text(SOURCE)
        (file := tmp_path / "s.yaml").write_text(until + "\nentities: {a: {model: 'asker.py:Asker'}}")
        return str(file)

    return scenario


@pytest.mark.parametrize(
    ("written", "options", "told"),
    [("", {}, None), ("until: 3s", {}, 3), ("until: 3s", {"until": 4.5, "hosts": 1}, 4.5)],
)
def test_it_is_the_end_time_in_force(written, options, told, scenario):
    assert cotick.run(scenario(written), **options).state["a"]["told"] == told


@pytest.mark.parametrize(("until_ns", "told"), [(None, 2), (7 * 10**9, 7)])
def test_a_replay_has_the_stored_end_unless_it_is_given_another(until_ns, told, scenario, tmp_path):
    cotick.run(scenario("until: 3s"), until=2, out=tmp_path / "first")
    summary = Replayer(RunFolder(tmp_path / "first"), None, (), until_ns, 0.0).run(tmp_path / "again")
    assert summary["state"]["a"]["told"] == told


def test_verify_tells_its_own_end(scenario):
    loaded = load_scenario(scenario("until: 3s"), ["a.needed=5"])
    assert not verify(loaded, until_ns=5 * 10**9).faults
    assert verify(loaded).faults


def test_a_bench_has_no_end():
    class Idle(cotick.Atomic):
        pass

    model = Idle()
    with pytest.raises(cotick.ModelError, match="not running yet"):
        _ = model.run_end_s
    Bench(model)
    assert model.run_end_s is None
