"""Whatever a joiner does or says, the run goes on to its end, and can be replayed."""

import json
from itertools import count

import pytest

from cotick.coordinator.vetting import MOST_PROMISED_BYTES
from cotick.errors import RunError
from cotick.host.service import supplying
from cotick.kernel.state import Parcel
from cotick.launch.replay import Replayer
from cotick.runs.record import read_records
from cotick.scenario import load_scenario
from cotick.simulation.commands import Continue, Step
from cotick_protocol.codec import pack, to_json
from cotick_protocol.frames import FinalState, Phase, Report, Sample
from tests.commands import MODELS
from tests.guards.bad import nested
from tests.guards.bench import TOPICS, Bench

MODEL = """
from cotick import Atomic, Input, Network
from pydantic import PositiveFloat


class Meter(Atomic):
    inflow = Input[PositiveFloat]()

    litres: float = 0.0
    ticks: int = 0

    def start(self):
        self.hold(1)

    def internal(self):
        self.ticks += 1
        if self.ticks < 5:
            self.hold(1)

    def external(self, elapsed, inputs):
        self.litres += sum(inputs[self.inflow])
        assert self.litres < 1000, "the meter has burst"


class Crier(Atomic):
    def start(self):
        self.hold(1)

    def output(self):
        yield self.send("tap", "news", "x" * 20_000)


class Site(Network):
    min_transit_time = 0.5

    def measure(self):
        return {"litres": [one.public.litres for name, one in self.members.items() if name == "tank"]}
"""
SCENARIO = """
model: site.py:Site
max_microsteps: 40
open_to: ["ta*", meter]
entities: {meter: "site.py:Meter"}
"""
WIRE = ("tap.poured", "meter.inflow")


class Site(Bench):
    """A run that is paused at its start, for joiners to come."""

    def __init__(self, folder, text=SCENARIO + "until: 5", plan=None):
        (folder / "site.py").write_text(MODEL)
        (folder / "site.yaml").write_text(text)
        self.numbers = count()
        plan = {"meter": "host"} if plan is None else plan
        super().__init__(
            folder / "out", scenario=load_scenario(str(folder / "site.yaml")), plan=plan, paused=True
        )
        self.controller.folder.write_manifest(self.controller.manifest)

    def join(self, name="tap", kind="Tap", connections=(WIRE,), overrides=(), says=None):
        """`says` is given each of its grants and reports, and returns the report to send."""
        self.pass_time(0)
        work = supplying(load_scenario(f"{MODELS}/tank.py:{kind}", overrides), name, connections)
        options = {"topics": TOPICS, "publish": self.publish, "clock": self.clock}
        host = work.host_class(
            name, work.presence, work.build, incarnation=f"j{next(self.numbers)}", **options
        )
        if says:
            honest = host._answer
            host._answer = lambda grant, patience: says(grant, honest(grant, patience))
        self.hosts[name] = host
        self.pass_time(0)
        return host

    def pass_time(self, seconds):
        self.now += seconds
        for host in self.hosts.values():
            self.publish(*host.heartbeat())
        self.coordinator.tick(connected=True)
        while self.queue or self.coordinator.has_work:
            self.step() if self.queue else self.coordinator.advance()

    def finish(self):
        """Returns the results, once a replay has given the same."""
        self.controller.simulation.submit(Continue())
        while not self.coordinator.over:
            assert self.now < 60, "the run hangs"
            self.pass_time(1)
        assert self.controller.completed
        results = self.controller.results()
        assert self.replay().items() >= results.items()
        return results

    def replay(self):
        self.controller.close()
        folder = self.controller.folder
        folder.write_summary(
            {"status": "completed" if self.controller.completed else "failed", **self.ending()}
        )
        return Replayer(folder, None, (), None, 0.0).run(folder.path.with_name("again"))

    def ending(self):
        return {**self.controller.results(), "checksums": self.controller.recovery.checksums()}

    def reasons_for_leaving(self):
        records = read_records(self.controller.folder.record_file)
        return [one["content"] for one in records if one.get("type") == "left"]


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as site:
        yield site


def promising(*emissions, path="tap", to=""):
    return {"promise": {to: pack([(Parcel.OUTPUT, (), path, None, emissions)])}}


FAULTS = {
    "a time that is past": {"next_tag": (0, 0)},
    "cannot come next": {"next_tag": (10**12, 3)},
    "time that is past, or": {"settle_at": 0},
    "no output 'spilt'": promising(("spilt", 1.0)),
    "port 'poured'": promising(("poured", "much")),
    "its output for meter.inflow": promising(("poured", -1.0)),
    "other than its own output": promising(("poured", 1.0), path="meter"),
    "something other than": promising(("poured", 1.0), to="host"),
    "not msgpack": {"promise": {"": b"\xc1"}},
    "min_transit_time": promising({"receiver": "meter", "type": "hello"}),
    "transit time of zero or more": promising({"receiver": "meter", "type": "hello", "transit_time": -1}),
    "one of its parts": promising({"receiver": "meter", "type": "hello", "sender": "meter"}),
    "nested too deeply": promising({"receiver": "meter", "type": "hello", "content": nested(100)}),
    "over the limit": promising(
        {"receiver": "meter", "type": "hello", "content": bytes(MOST_PROMISED_BYTES)}
    ),
    "no `resolutions`": {"samples": {"tap": Sample(("fine",), None)}},
    "final state": {"final": (FinalState("\1meter", b"{}", "meter"),)},
    "one JSON object": {"final": (FinalState("\1tap", b"[", "tap"),)},
}


@pytest.mark.parametrize("reason", FAULTS)
def test_a_report_that_cannot_be_used_takes_the_joiner_out(site, reason):
    tap = site.join(says=lambda grant, report: report._replace(**FAULTS[reason]) if grant.tag[0] else report)
    assert site.finish()["state"] == {"meter": {"litres": 1, "ticks": 5}}
    [given] = site.reasons_for_leaving()
    assert reason in given and tap.dismissal == ("failed", given)


def test_what_a_foreign_host_may_not_say_is_passed_over(site):
    extras = {"records": (((), b"{}", "event", "meter", None),), "ahead": (((10**13, 0), (), ()),)}
    site.join(says=lambda grant, report: report._replace(**extras))
    assert site.finish()["state"]["meter"]["litres"] == 5 and not site.reasons_for_leaving()


def test_one_that_keeps_time_standing_still_is_taken_out(site):
    site.join(says=lambda grant, report: Report((grant.tag[0], grant.tag[1] + 1), {}))
    assert site.finish()["end_time"] == 5
    assert "time stands still" in site.reasons_for_leaving()[0]


@pytest.mark.parametrize(("phase", "litres"), [(Phase.START, 0), (Phase.STEP, 1), (Phase.FINISH, 5)])
def test_one_that_stops_answering_holds_the_run_only_for_its_timeout(site, phase, litres):
    def says(grant, report):
        if grant.phase is phase:
            site.hosts["tap"]._send_reply = lambda: None
        return report

    tap = site.join(says=says)
    assert site.finish()["state"] == {"meter": {"litres": litres, "ticks": 5}}
    assert tap.dismissal == ("failed", "it has not answered in 10 s") and 10 < site.now < 14


@pytest.mark.parametrize(
    ("name", "connection", "reason"),
    [
        ("pipe", ("pipe.poured", "meter.inflow"), "the run is open only to ta*"),
        ("meter", ("meter.poured", "meter.inflow"), "the name 'meter' is taken"),
        ("tap", ("tap.poured", "metre.inflow"), "did you mean 'meter'"),
        ("tap", ("meter.inflow", "tap.poured"), "meter has no output 'inflow'"),
    ],
)
def test_a_refusal_says_why_and_leaves_no_trace(site, name, connection, reason):
    status, given = site.join(name, connections=[connection]).dismissal
    assert status == "refused" and reason in given
    site.finish()
    assert not site.controller.folder.inputs_file.read_bytes()


def test_a_taken_name_is_refused_while_a_host_is_busy(tmp_path):
    with Site(tmp_path) as site:
        site.pass_time(0)
        busy = site.hosts.pop("host")
        site.controller.simulation.submit(Continue())
        assert site.join("meter", connections=()).dismissal == ("refused", "the name 'meter' is taken")
        site.hosts["host"] = busy
        assert site.finish()["state"]["meter"]["ticks"] == 5


def test_by_default_nobody_may_join(tmp_path):
    with Site(tmp_path, SCENARIO.replace("open_to", "# open_to")) as site:
        assert "its scenario needs `open_to`" in site.join().dismissal.reason


def test_a_name_is_free_again_once_its_bearer_has_left(site):
    first = site.join()
    assert site.join().dismissal == ("refused", "the name 'tap' is taken")
    site.hosts["tap"], first.presence = first, first.presence._replace(leaving=True)
    for _ in range(3):
        site.pass_time(0)
    assert first.dismissal.status == "completed"
    site.join(overrides=["litres=2"])
    assert site.finish()["state"]["meter"]["litres"] == 10


@pytest.mark.parametrize("plan", [{}, {"meter": "host"}])
def test_an_entity_that_has_joined_is_switched_and_sampled_in_a_run_with_no_end_time(tmp_path, plan):
    with Site(tmp_path, SCENARIO, plan) as site:
        site.join("tank", "Tank", (), ["public={litres: 7}"])
        site.coordinator.receive(
            TOPICS.control, to_json({"command": "hold", "entity": "tank", "mode": ["row"]})
        )
        results = site.finish()
    assert results["state"]["tank"]["mode"] == ["row"] and results["properties"] == {"litres": [7]}


def test_a_failure_that_its_output_has_caused_is_met_again_in_a_replay(site):
    site.join(overrides=["litres=600"])
    with pytest.raises(RunError, match=r"meter failed at 2 s: .* the meter has burst") as failure:
        site.finish()
    assert site.replay()["error"] == str(failure.value)


def test_a_replay_of_a_killed_run_ends_with_the_recording_of_its_joiner(site):
    site.join()
    site.controller.simulation.submit(Step(2 * 10**9))
    site.pass_time(0)
    site.controller.close()
    folder = site.controller.folder
    replayed = Replayer(folder, None, (), None, 0.0).run(folder.path.with_name("again"))
    assert (replayed["end_time"], replayed["state"]["meter"]["litres"]) == (2, 2)


def test_its_history_has_a_large_message_that_was_promised_before_it_joined(tmp_path):
    text = 'until: 5\nopen_to: [tap]\nentities: {crier: "site.py:Crier"}'
    with Site(tmp_path, text, {"crier": "host"}) as site:
        joiner = site.join(connections=())
        site.controller.simulation.submit(Step(2 * 10**9))
        site.pass_time(0)
        joiner.release()  # it now answers OUT_OF_STEP, as it would to a new coordinator
        assert "tap" in site.finish()["state"]


def move(site, entity, host):
    command = {"command": "move", "entity": entity, "host": host, "id": "q"}
    site.coordinator.receive(TOPICS.control, to_json(command))
    for _ in range(5):
        site.pass_time(1)
    return json.loads([payload for topic, payload in site.published if topic == TOPICS.reply("q")][-1])[
        "error"
    ]


def test_a_move_that_cannot_be_made_is_refused_and_holds_nothing_up(site):
    site.join()
    assert move(site, "tap", "host") == "only its own host has the code of tap"
    assert move(site, "meter", "tap") == "host tap has only the code of its own entity"
    assert "host elsewhere is not there" in move(site, "/", "elsewhere")
    membership = site.coordinator.membership
    membership.restart = lambda name: membership.exited(name, "exited with status 2")
    assert "host elsewhere could not be started" in move(site, "meter", "elsewhere")
    assert site.finish()["state"]["meter"]["ticks"] == 5
