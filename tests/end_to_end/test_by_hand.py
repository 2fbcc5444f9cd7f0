"""The services, started one by one against a broker that is not theirs."""

import contextlib
import json
import socket

import pytest

import cotick as library
from cotick.bus.private import private_broker
from tests.commands import MODELS, cotick, started, summary_of
from tests.end_to_end.scenarios import TANK, broker_flags, write_scenario


def test_the_broker_may_come_last_and_variables_do_for_flags(tmp_path):
    with private_broker("auto") as first:
        address = first.broker
    shared = {**address.environment(), "COTICK_RUN": "variables", "COTICK_SCENARIO": str(TANK)}
    own = {"COTICK_OUT": str(tmp_path / "out"), "COTICK_JSON": "1", "COTICK_SET": "tank.cells=2 tap.litres=3"}
    with (
        started(tmp_path / "host", "entity", env={**shared, "COTICK_ENTITIES": "tap tank"}) as host,
        started(tmp_path / "main", "coordinator", env={**shared, **own, "COTICK_UNTIL": "30s"}) as main,
    ):
        main.reaches(lambda: address.url in host.stderr and address.url in main.stderr)
        with private_broker(first.kind, port=address.port, password=address.password):
            summary = json.loads(main.wait().stdout)
            host.wait()
    alone = library.run(TANK, until=30, overrides=["tank.cells=2", "tap.litres=3"])
    assert summary["digest"] == alone.digest
    assert [host["entities"] for host in summary["hosts"]] == [["tap", "tank"]]


def test_hosts_claim_by_entity_network_and_group_and_nobody_claims_twice(amqtt, tmp_path):
    text = f"""
        until: 3
        entities:
          tap: tank.py:Tap
          spare: tank.py:Tap
          tank: tank.py:Tank
          ring: {MODELS}/ring.py:Ring
        connections: [{{from: tap.poured, to: tank.inflow}}]
        placement: {{taps: [tap, spare]}}
    """
    scenario, out = write_scenario(tmp_path, text), tmp_path / "out"
    flags, env = broker_flags(amqtt, "claims"), amqtt.broker.environment()

    def waited_for():
        return {wait["host"] for wait in summary_of("status", *flags, env=env)["waiting_for"]}

    with contextlib.ExitStack() as stack:

        def start(name, command, *arguments):
            return stack.enter_context(
                started(tmp_path / name, command, scenario, *arguments, *flags, env=env)
            )

        hosts = [start(claim, "entity", claim) for claim in ("taps", "ring")]
        main = start("main", "coordinator", "--out", out, "--json")
        main.reaches(lambda: "waiting for tank to join" in main.stderr)
        assert waited_for() == {"tank"}

        second = start("second", "entity", "ring/n1")
        mistyped = start("mistyped", "entity", "tnak")
        rival = start("rival", "coordinator", "--out", tmp_path / "rival-out")
        assert "entity ring/n1 is claimed already, by host ring" in second.wait(2).stderr
        assert "did you mean 'tank'?" in mistyped.wait(2).stderr
        assert "run 'claims' has a coordinator already" in rival.wait(1).stderr

        hosts.append(start("tank", "entity", "tank"))
        summary = json.loads(main.wait().stdout)
        for host in hosts:
            host.wait()
    assert summary["digest"] == library.run(scenario).digest
    assert {host["name"]: host["entities"] for host in summary["hosts"]} == {
        "taps": ["tap", "spare"],
        "ring": ["ring/n0", "ring/n1"],
        "tank": ["tank"],
    }


def test_an_entity_that_never_joins_is_named(amqtt, tmp_path):
    flags = (*broker_flags(amqtt, "lonely"), "--join-timeout", "500ms", "--out", tmp_path)
    done = cotick("coordinator", TANK, *flags, "--json", env=amqtt.broker.environment(), status=1)
    assert "error: tap, tank did not join" in done.stderr
    assert json.loads(done.stdout)["status"] == "failed"


@pytest.mark.slow
@pytest.mark.parametrize("command", ["run", "status"])
def test_an_unreachable_broker_is_named(command, tmp_path):
    with socket.socket() as deaf:  # bound, so that nobody else has the port, but not listening
        deaf.bind(("127.0.0.1", 0))
        url = f"mqtt://127.0.0.1:{deaf.getsockname()[1]}"
        what = [TANK, "--hosts", 1] if command == "run" else []
        done = cotick(command, *what, "--broker", url, "--run", "r", cwd=tmp_path, status=1)
    assert url in done.stderr.splitlines()[-1] and "Traceback" not in done.stderr
