"""Orderings that are too rare to leave to the simulation's dice."""

import pytest

from cotick.errors import RunError
from cotick_protocol.codec import pack
from cotick_protocol.envelope import Kind, open_envelope, packets
from cotick_protocol.frames import Dismissal, Grant, Order, Phase, as_history, position_after
from tests.guards.bench import TOPICS, Bench


@pytest.fixture
def bench(tmp_path):
    with Bench(tmp_path / "run") as bench:
        bench.steps(30)
        yield bench


@pytest.fixture
def undisturbed(tmp_path):
    with Bench(tmp_path / "calm") as bench:
        return digest_at_the_end(bench)


def digest_at_the_end(bench):
    while bench.queue:
        bench.step()
    assert bench.controller.completed
    return bench.controller.results()["digest"]


def join(bench, name, incarnation):
    bench.hosts[name] = bench.new_host(name, incarnation)
    bench.coordinator.receive(*bench.hosts[name].heartbeat())


def test_late_packets_do_not_bring_a_killed_host_back(bench, undisturbed):
    membership, killed, restarted = bench.coordinator.membership, bench.hosts["mill"], []
    membership.restart = restarted.append
    while not (bench.queue[0][0] == killed.topic and membership.handles["mill"].order):
        bench.step()
    membership.exited("mill", "was killed")
    for packet in (bench.queue.popleft(), killed.heartbeat(), killed.farewell()):
        bench.coordinator.receive(*packet)
        assert membership.condition(membership.handles["mill"]) == "dead"
    assert (bench.refused["stale"], bench.refused["refused host"]) == (1, 1)
    join(bench, "mill", "successor")
    assert digest_at_the_end(bench) == undisturbed
    assert restarted == ["mill"]


def test_a_process_that_a_restart_has_ended_cannot_take_the_handle_it_waited_for(bench, undisturbed):
    membership, waiting = bench.coordinator.membership, bench.new_host("mill", "waiting")
    membership.restart = lambda name: None
    bench.coordinator.receive(*waiting.heartbeat())
    membership.exited("mill", "was killed")
    bench.coordinator.receive(*waiting.heartbeat())
    assert membership.condition(membership.handles["mill"]) == "dead"
    join(bench, "mill", "successor")
    assert digest_at_the_end(bench) == undisturbed


def test_a_name_is_free_after_a_will_and_the_old_process_is_refused(bench, undisturbed):
    old = bench.hosts["mill"]
    bench.coordinator.receive(*old.farewell())
    join(bench, "mill", "successor")
    bench.coordinator.receive(*old.heartbeat())
    old.receive(*bench.published[-1])
    assert old.dismissal == Dismissal("refused", "another process has taken over as host mill")
    assert digest_at_the_end(bench) == undisturbed


def test_a_late_joiner_is_sent_away_and_not_waited_for(bench):
    digest_at_the_end(bench)
    bench.coordinator.dismiss_hosts(Dismissal("completed"))
    for host in bench.hosts.values():
        assert not bench.coordinator.hosts_gone
        bench.coordinator.receive(*host.farewell())
    join(bench, "mill", "latecomer")
    digest_at_the_end(bench)
    assert bench.hosts["mill"].dismissal == Dismissal("completed")
    assert bench.coordinator.hosts_gone


def test_another_history_of_the_same_length_is_out_of_step(bench):
    """After a power loss, a dead coordinator's late packet can hold a history that was never kept."""
    host = bench.new_host("mill", "other")

    def answer(sequence, *orders):
        (packet,) = packets(Kind.ORDERS, "run", "lead", host.incarnation, sequence, pack(orders))
        host.receive(TOPICS.to_host("mill"), packet)
        return open_envelope(bench.published[-1][1]).kind

    def after(order, time):
        return pack(Order(position_after(as_history(order, 0)), Grant(Phase.SETTLE, (time, 0))))

    start = pack(Order(0, Grant(Phase.START, (0, -1), setup=bench.controller.setup)))
    lost, kept = after(start, 1), after(start, 2)
    assert answer(1, start, lost) == Kind.REPORT
    assert answer(2, after(kept, 3)) == Kind.OUT_OF_STEP
    assert answer(3, start, kept, after(kept, 3)) == Kind.REPORT


def test_a_host_that_comes_back_differently_ends_the_run(bench):
    hosts = bench.controller.simulation.time_manager.hosts
    while not bench.coordinator.membership.handles["mill"].order:
        bench.step()
    hosts["mill"] = hosts["mill"]._replace(next_tag=(1, 2))
    bench.coordinator.receive(*bench.hosts["mill"].farewell())
    join(bench, "mill", "successor")
    with pytest.raises(
        RunError, match="host mill did not come back as it was; does a model use the wall clock"
    ):
        digest_at_the_end(bench)


def test_the_process_that_shows_a_death_too_many_is_told_that_the_run_has_failed(bench):
    while not bench.coordinator.membership.handles["mill"].order:
        bench.step()
    with pytest.raises(RunError, match="has died 3 times"):
        for successor in ("second", "third", "fourth"):
            bench.coordinator.receive(*bench.hosts["mill"].farewell())
            join(bench, "mill", successor)
    bench.hosts["mill"].receive(*bench.published[-1])
    assert bench.hosts["mill"].dismissal.status == "failed"
