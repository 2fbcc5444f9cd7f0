"""With default settings, `verify` passes nothing that is wrong and nothing that it has not checked."""

import json
import math
from xml.etree import ElementTree

import pytest

from cotick import Atomic, Entity, Resolution, Tolerance, resolution
from cotick.scenario import load_scenario, scenario_of
from cotick.study.declarations import declaration, rounded_up, scenario_entry
from cotick.study.verify import verify
from cotick_protocol.time import SECOND
from tests.commands import MODELS, cotick
from tests.models.tank import Lumped, Tank, Tap, Water
from tests.study import faulty


@pytest.fixture(autouse=True)
def short_drift(monkeypatch):
    monkeypatch.setattr("cotick.study.verify.DRIFT_SWITCHES", 4)


def report_on(tank, until_s=10, **options):
    return verify(scenario_of(faulty.Plant().join(Tap(), tank)), until_ns=until_s * SECOND, **options)


def checks(report):
    return {fault.check for fault in report.faults}


class Gushing(Lumped):
    """It is right until the last sample."""

    def external(self, elapsed, inputs):
        self.litres += 100 if self.now == 10 else 1


class WrongAtLast(faulty.Fifty):
    detail = Gushing


class Undefined(Lumped):
    def external(self, elapsed, inputs):
        self.litres = math.nan


class NotANumber(faulty.Fifty):
    stray_limits = {"*": Tolerance(absolute=math.inf)}

    @resolution
    def coarse(self):
        return Undefined()


class Blinking(Tap):
    def output(self):
        yield self.poured(math.nan if self.now == 3 else 1.0)


class EmitsNan(faulty.Shapeless):
    stray_limits = {"*": 2.0}

    @resolution(ignores="inflow")
    def trickle(self):
        return Blinking()


class Latching(Lumped):
    """It remembers that it has been primed, and tells nobody."""

    primed: bool = False

    def external(self, elapsed, inputs):
        self.litres += 1 if self.primed else 0.9
        self.primed = True


class Latched(faulty.Fifty):
    detail = Latching


class Biased(faulty.Dicing):
    def external(self, elapsed, inputs):
        self.litres += self.random.uniform(20, 22)


class NoisyAndWrong(faulty.Fifty):
    detail = Biased


@pytest.mark.parametrize("tank", [faulty.Straying, WrongAtLast, NoisyAndWrong])
def test_a_stray_fails_by_default_and_the_declaration_that_is_given_accepts_it(tank):
    report = report_on(tank())
    assert checks(report) == {"consistency"}
    declared = {}
    exec(declaration(report.accepting[tank.__name__]), {"Tolerance": Tolerance}, declared)
    assert report_on(tank(**declared)).verdict == "passed"


def test_a_limit_that_is_too_tight_is_widened_under_its_own_name():
    report = report_on(faulty.Straying(stray_limits={"litres": Tolerance(0, 1), "poured": 0.5}))
    assert report.accepting == {"Straying": {"litres": Tolerance(0.084, 1), "poured": 0.5}}


@pytest.mark.parametrize(("share", "limit"), [(0.0833, 0.084), (1.0, 1.0), (0.995, 1.0), (1.001, 1.1)])
def test_a_limit_is_rounded_up(share, limit):
    assert rounded_up(share) == limit


def test_what_chance_explains_is_no_fault():
    report = report_on(faulty.Stochastic(public=Water(0.0)))
    assert report.entities[1].modes[0].public.fields[0].most > 0.05
    assert report.verdict == "passed"


@pytest.mark.parametrize(("tank", "until_s"), [(NotANumber, 10), (EmitsNan, 100)])
def test_no_limit_accepts_a_nan_that_the_finest_lacks(tank, until_s):
    faults = report_on(tank(), until_s).faults
    assert any(fault.check == "consistency" and "is NaN" in fault.reason for fault in faults)


def test_lost_private_state_fails_however_little_it_changes():
    report = report_on(Latched())
    assert checks(report) == {"private state"} and report.accepting["Latched"]["litres"] < 0.01
    assert report_on(Latched(stray_limits={"litres": 0.01})).verdict == "passed"


def test_a_slow_machine_checks_the_same(monkeypatch):
    usual = report_on(Tank())
    hours = iter(range(0, 10**15, 3600))
    monkeypatch.setattr("time.process_time", lambda: next(hours))
    slow = report_on(Tank())
    assert slow.verdict == "passed"
    assert [(e.times, e.switches) for e in slow.entities] == [(e.times, e.switches) for e in usual.entities]


def test_a_run_that_never_ends_is_incomplete(monkeypatch):
    monkeypatch.setattr("cotick.study.recording.MOST_INSTANTS", 20)
    report = verify(scenario_of(Tap()))
    assert (report.verdict, report.end_time) == ("incomplete", 20)
    assert "--until" in report.left_out[0]


def test_modes_that_are_left_out_make_it_incomplete():
    levels = {f"level{index}": resolution(lambda self: Lumped()) for index in range(6)}
    many = type("Many", (Entity,), levels | {"__orig_bases__": (Entity[Water],)})
    assert verify(scenario_of(many()), until_ns=SECOND).verdict == "incomplete"


def test_a_model_in_another_language_makes_it_incomplete_unless_others_are_picked():
    scenario = load_scenario("javascript")
    assert verify(scenario, until_ns=SECOND).verdict == "incomplete"
    assert verify(scenario, until_ns=SECOND, entities=["room"]).verdict == "passed"


def test_the_command_does_not_pass_what_it_had_no_time_for(tmp_path):
    junit = tmp_path / "verify.xml"
    done = cotick("verify", MODELS / "tank.yaml", "--budget", "1ns", "--json", "--junit", junit, status=1)
    assert "error: incomplete: " in done.stderr
    assert [json.loads(done.stdout)[key] for key in ("passed", "verdict")] == [False, "incomplete"]
    assert "--budget" in ElementTree.parse(junit).find(".//error").text


RAFFLE = """
from cotick import Atomic

class Raffle(Atomic):
    order: str = ""

    def start(self):
        self.order = "".join({}(set("abcdefghijklmnopqrstuvwxyz")))
"""


@pytest.mark.parametrize(("arrange", "found"), [("list", {"hash seed"}), ("sorted", set())])
def test_a_result_that_depends_on_the_hash_seed_fails(tmp_path, arrange, found):
    (tmp_path / "raffle.py").write_text(RAFFLE.format(arrange))
    report = verify(load_scenario(f"{tmp_path}/raffle.py:Raffle"))
    assert checks(report) == found and not report.left_out


@pytest.mark.slow
@pytest.mark.usefixtures("one_hash_seed")
def test_a_scenario_declares_limits_for_one_class_and_not_for_its_subclasses(tmp_path):
    def report_with(tank, limits=""):
        (tmp_path / "s.yaml").write_text(
            f"until: 10\nentities: {{tap: 'tests.models.tank:Tap', tank: '{__name__}:{tank}'}}\n"
            f"connections: [{{from: tap.poured, to: tank.inflow}}]\n{limits}"
        )
        return verify(load_scenario(str(tmp_path / "s.yaml")))

    needed = report_with("WrongAtLast").accepting["WrongAtLast"]
    limits = scenario_entry("WrongAtLast", needed | {"*": Tolerance(0.05, 1e-12)})
    accepted = report_with("WrongAtLast", limits)
    assert not checks(accepted) and any("was held to its stray_limits" in note for note in accepted.notes)
    assert "consistency" in checks(report_with("Heir", limits))


class Heir(WrongAtLast):
    pass


def test_an_entity_that_was_given_nothing_and_stayed_at_zero_is_incomplete():
    report = verify(scenario_of(Tank()), until_ns=5 * SECOND)
    assert report.verdict == "incomplete" and "was given nothing on inflow" in report.left_out[0]


class Steady(Atomic, Resolution[Water]):
    """It has `spike` too much for a moment that no even sample meets."""

    spike: float = 0.0

    def start(self):
        for at_s in (3.05, 3.06):
            if self.now < at_s:
                return self.hold(at_s - self.now)

    internal = start

    def publish(self, public):
        return Water(1 + (self.spike if 3.05 <= self.now < 3.06 else 0))


class Spiking(Entity[Water]):
    spike: float = 0.0

    @resolution
    def coarse(self):
        return Steady(spike=self.spike)

    @resolution
    def fine(self):
        return Steady()


@pytest.mark.parametrize(("spike", "times"), [(0.0, []), (0.2, [3.05]), (-9.0, [3.05]), (math.nan, [3.05])])
def test_a_stray_between_two_samples_is_found(spike, times):
    report = verify(scenario_of(Spiking(spike=spike, public=Water(1))), until_ns=10 * SECOND)
    assert [fault.time for fault in report.faults] == times


def test_a_subclass_of_the_librarys_inherits_no_limits(monkeypatch):
    class Shipped(WrongAtLast):
        stray_limits = {"*": 1.0}

    class Own(Shipped):
        pass

    assert not checks(report_on(Own()))
    monkeypatch.setattr(Shipped, "__module__", "cotick.library.tanks")
    assert "consistency" in checks(report_on(Own()))
