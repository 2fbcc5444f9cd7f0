from random import Random

import pytest
import simpy

import cotick
from cotick.testing import Bench
from tests.commands import summary_of
from tests.library import wrapped


def test_a_simpy_model_does_what_it_does_alone():
    env, alone = simpy.Environment(), []
    env.process(wrapped.car_wash(env, Random(4), lambda number: alone.append((env.now * 60, number))))
    env.run()
    bench = Bench(wrapped.Wash())
    bench.advance("2h")
    assert len(alone) == 30
    assert bench.timeline("washed") == [(pytest.approx(time, abs=1e-9), number) for time, number in alone]


def test_a_simpy_resolution_takes_input_between_its_events_and_keeps_its_signals():
    bench = Bench(wrapped.Shop())
    bench.feed(pace=2, orders=1)
    bench.advance(0.5)
    bench.feed(orders=2)
    bench.advance(9.75)
    bench.switch("night")
    bench.feed(orders=3)
    bench.advance(5)
    assert (bench.timeline("finished"), bench.public.jobs) == ([(2, 1), (4, 2), (12.25, 3)], 3)


def test_a_mesa_model_does_what_it_does_alone():
    bench = Bench(wrapped.Economy(period=2))
    bench.advance(11)
    alone = wrapped.wealth(bench.model.seed)
    expected = [alone.compute_gini()] + [alone.step() or alone.compute_gini() for _ in range(5)]
    assert bench.outputs("gini") == expected and expected[-1] > 0
    bench.model.model.running = False
    bench.advance(10)
    assert bench.model.model.steps == 5


@pytest.mark.parametrize("top", ["Washing", pytest.param("Both", marks=pytest.mark.soak)])
def test_they_survive_a_killed_host(top, tmp_path):
    (tmp_path / "fuse").touch()
    scenario = f"{wrapped.__file__}:{top}"
    flags = "--until", 2000, "--hosts", 1, "--checkpoint-every", "1ns"
    summary = summary_of("run", scenario, *flags, cwd=tmp_path)
    assert [host["restarts"] for host in summary["hosts"]] == [1]
    assert summary["digest"] == cotick.run(scenario, until=2000).digest


@pytest.mark.soak
def test_they_pass_verify(tmp_path):
    assert (
        summary_of("verify", f"{wrapped.__file__}:Both", "--until", 900, cwd=tmp_path)["verdict"] == "passed"
    )
