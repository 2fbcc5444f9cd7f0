"""`cotick.attach`, and the commands with which any MQTT client drives a run."""

import contextlib
import json

import pytest

import cotick
from cotick import InputError, RunError
from cotick.bus.address import Broker
from cotick.bus.conversation import Conversation
from cotick_protocol.topics import Topics
from tests.commands import PATIENCE_S, started
from tests.drive.test_simulation import replayed


@pytest.fixture
def paused(tank, tmp_path):
    arguments = ("run", tank, "--hosts", 1, "--paused", "--out", tmp_path / "run")
    with started(tmp_path / "logs", *arguments) as command:
        command.reaches((tmp_path / "run/broker.json").exists)
        yield command, tmp_path / "run"


def test_a_program_drives_a_run_of_another_process(paused):
    command, folder = paused
    with cotick.attach(folder) as sim:
        assert (type(sim), sim.now, sim.until) == (cotick.Simulation, 0, 100)
        sim.advance("10.5s")
        sim.feed("tank.inflow", 5.0)
        sim.switch("tank", "row", hold=True)
        sim.send("tank/cell1", "hello", {"a": 1})
        assert (sim.now, sim.state["tank"]["public"], sim.read("tank.mode")) == (10.5, {"litres": 75}, "row")
        with pytest.raises(InputError, match="did you mean 'inflow'"):
            sim.feed("tank.inflo", 1)
        assert (sim.wait_for("tank.litres > 78"), sim.now, sim.properties) == (True, 12, {})
        assert sim.outputs("tap.poured") == [2] * 12
        with sim.fork(overrides={"tap.litres": 0}) as dry:
            assert dry.finish().state["tank"]["public"] == {"litres": 79}
        sim.release("tank")
        result = sim.finish()
        assert (sim.now, sim.read("tank.litres")) == (100, 255)
        assert sim.outputs("tap.poured") == [2] * 100
        with pytest.raises(InputError, match="recorded no event from tap"):
            sim.outputs("tap.pour")
        with pytest.raises(RunError, match="cannot be driven any more: completed"):
            sim.feed("tank.inflow", 1)
    command.wait()
    assert replayed(folder)["digest"] == result.digest
    with pytest.raises(InputError, match="is over"):
        cotick.attach(folder)


def test_any_client_feeds_a_port_and_a_repeat_counts_once(paused):
    contact = json.loads((paused[1] / "broker.json").read_text())
    login, topics = {key: contact[key] for key in ("username", "password")}, Topics(contact["run"])
    with cotick.attach(paused[1]):  # waits until the run listens, and leaves it paused
        pass
    with contextlib.closing(Conversation(Broker.parse(contact["url"], **login), [topics.reply("+")])) as bus:

        def ask(**command):
            bus.say(topics.control, json.dumps(command).encode())
            return json.loads(bus.hear(PATIENCE_S)[1])

        assert ask(command="advance", seconds=2.5, id="a")["time"] == 2.5
        answers = [ask(command="feed", values={"tank.inflow": 7}, id="b") for _ in range(2)]
        expected = {"time": 2.5, "error": None, "time_ns": 25 * 10**8, "next_ns": 3 * 10**9, "paused": True}
        assert answers == [expected | {"until_ns": 10**11}] * 2
        assert ask(command="read", names=["tank"], id="c")["state"]["tank"]["public"] == {"litres": 61}
        misspelt = ask(command="read", names=["tap", "tnak"], id="j")
        assert "no member 'tnak'; did you mean 'tank'" in misspelt["error"] and "tap" in misspelt["state"]
        assert "needs `values`" in ask(command="feed", id="d")["error"]
        assert "no output" in ask(command="outputs", port="tank.inflow", id="e")["error"]
        assert "not a port" in ask(command="feed", values={"tank.!": {}}, id="f")["error"]
        assert "'seconds'" in ask(command="advance", seconds="1s", id="g")["error"]
        assert "'command'" in ask(command="fed", id="h")["error"]
        assert not ask(command="send", message={"receiver": "tank.cell1", "type": "x"}, id="i")["error"]
        for cursor in (3, 2**62):
            assert (
                "not the cursor"
                in ask(command="outputs", port="tap.poured", cursor=cursor, id=str(cursor))["error"]
            )
    with cotick.attach(broker=contact["url"], run=contact["run"], **login) as sim:
        assert sim.now == 2.5
        with pytest.raises(InputError, match="needs the run's folder"):
            sim.finish()


@pytest.mark.soak
def test_a_run_stands_still_only_while_it_is_held(tank, tmp_path):
    arguments = ("run", tank, "--hosts", 1, "--until", "1000d", "--out", tmp_path / "run")
    with started(tmp_path / "logs", *arguments) as command:
        command.reaches((tmp_path / "run/broker.json").exists)
        with cotick.attach(tmp_path / "run") as sim:
            held_at = sim.now
            sim.feed("tank.inflow", 0.5)
            assert sim.read("tank.litres") == 50.5 + 2 * int(held_at)
        with cotick.attach(tmp_path / "run", hold=False) as sim:
            command.reaches(lambda: sim.now > held_at)
            sim.feed("tank.inflow", 0.25)
            assert sim.read("tank.litres") % 1 == 0.75
            command.process.terminate()
            command.wait(None)
            with pytest.raises(RunError, match="cannot be driven any more"):
                sim.advance(1)
