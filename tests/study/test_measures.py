"""Measures over time, against values that are worked out by hand."""

import math

import pytest

import cotick
from cotick import InputError
from cotick.probes import tracing
from cotick.study.sweep import Sweep
from tests.study.expecting import scenario, stopped_and_resumed, verdicts
from tests.study.test_every_change import MODELS as BATTERY

MODELS = (
    BATTERY
    + """
import math
from cotick import Output

@dataclass(frozen=True)
class Water:
    litres: float = 0.0

class Filling(Atomic, Resolution[Water]):
    # It fills at a steady rate, and is emptied every 1.5 s.
    def start(self):
        self.hold(1.5)

    def internal(self):
        self.hold(1.5)

    def publish(self, public):
        return Water(2 * self.elapsed)

class Cistern(Entity[Water]):
    @resolution
    def filling(self):
        return Filling()

class Swinging(Atomic, Resolution[Water]):
    def publish(self, public):
        return Water(math.sin(2 * math.pi * self.now))

class Wave(Entity[Water]):
    @resolution
    def one(self):
        return Swinging()

    @resolution
    def other(self):
        return Swinging()

class Pulse(Atomic):
    sent = Output[float]()

    height: float = 8.0
    level: float = 0.0

    def start(self):
        self.hold(0.25)

    def output(self):
        yield self.sent(self.height - self.level)

    def internal(self):
        self.level = self.height - self.level
        if self.level:
            self.hold(0.001)

class Shelf(Network):
    kinds = (Pulse,)

    def measure(self):
        return {"count": len(self.members)}

    def operate(self, inputs):
        if self.now == 1:
            self.add("guest", Pulse())
        if self.now == 3:
            self.remove("guest")
"""
)
BASE = """
until: 4
entities: {main: m.py:Battery, cistern: m.py:Cistern, wave: m.py:Wave, pulse: m.py:Pulse, shelf: m.py:Shelf}
switches: [{at: 0.5, entity: wave, mode: other}, {at: 0.6, entity: wave, mode: one}]
"""
EXACT = {
    "peak(main.volts)": 40,  # for one microstep
    "least(main.public.volts)": 2,
    "integral(main.volts)": 12 * 3.9 + 2 * 0.1,
    "mean(main.volts)": 47 / 4,
    "mean(main.volts, 0.2 < time < 0.4)": 7,
    "time_in(main.volts < 5)": 0.1,
    "time_in(wave.mode == 'other')": 0.1,
    "integral(pulse.level)": 0.008,
    "peak(pulse.sent)": 8,
    "mean(pulse.sent)": 0.008 / 3.75,  # from its first event on
    "integral(shelf.count)": 2,
    "mean(shelf.guest.level)": 0.008 / 2,  # while it is a member
    "peak(cistern.litres)": 3,  # just before it is emptied
    "integral(cistern.litres)": 2.25 + 2.25 + 1,
    "time_in(cistern.litres > 1)": 2.5,
    "integral(cistern.litres * main.volts)": 12 * 5.5 - 10 * (0.4**2 - 0.3**2),
    "time_in(abs(cistern.litres - 0.3) < 0.01)": 0.03,
    "integral(time)": 8,
}
CURVED = {
    "peak(wave.litres)": 1,
    "mean(wave.litres * wave.litres)": 0.5,
    "integral(max(wave.litres, 0))": 4 / math.pi,
    "time_in(wave.litres > 0.5)": 4 / 3,
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "m.py").write_text(MODELS)
    return tmp_path


def measures(folder, texts, base=BASE, **options):
    file = scenario(folder, *({"at_end": f"{text} > -1"} for text in texts), base=base)
    return cotick.run(file, **options)


@pytest.mark.slow
def test_they_are_exact_and_the_same_in_every_placement(folder):
    alone = measures(folder, EXACT | CURVED)
    found = alone.summary["measures"]
    assert {text: found[text] for text in EXACT} == pytest.approx(EXACT, rel=1e-12)
    assert {text: found[text] for text in CURVED} == pytest.approx(CURVED, rel=1e-6)
    assert measures(folder, EXACT | CURVED, hosts=3).summary["measures"] == found
    (folder / "plain.yaml").write_text(BASE)
    assert cotick.run(folder / "plain.yaml").digest == alone.digest


def test_they_do_not_depend_on_the_state_period(folder):
    assert measures(folder, EXACT, BASE + "state_period: 1h").summary["measures"] == pytest.approx(EXACT)


def test_they_and_a_time_series_go_on_from_a_checkpoint(folder):
    (folder / "in.csv").write_text("t,a\n0,0\n1,\n2,4\n4,0\n")
    series = "{model: in.csv, params: {interpolation: linear, period: 0.5}}"
    whole = measures(folder, [*EXACT, "integral(data.a)"], BASE.replace("{main:", f"{{data: {series}, main:"))
    assert whole.summary["measures"]["integral(data.a)"] == 8
    resumed = stopped_and_resumed(folder / "s.yaml", folder / "run", after_s=1.2)
    assert (resumed["digest"], resumed["measures"]) == (whole.digest, whole.summary["measures"])


def test_a_miss_gives_the_number_or_the_reason(folder, monkeypatch):
    monkeypatch.setattr(tracing, "MOST_PIECES", 20)
    cases = {
        "peak(main.volts) < 20": "peak(main.volts) is 40",
        "peak(shelf.cuont) < 20": "shelf.cuont never has a value",
        "mean(main.volts, time > 9) < 20": "there is no time to take it over",
        "time_in(main.volts) < 20": "main.volts is neither true nor false",
        "mean([main.volts, 1]) < 20": "not one number",
        "peak(main.volts * (1e999 - 1e999)) < 20": "meets a NaN",
        "peak(wave.litres) < 20": "wave changes too often between two of its steps",
    }
    found = verdicts(scenario(folder, *({"at_end": text} for text in cases), base=BASE))
    for (held, _, detail), expected in zip(found, cases.values(), strict=True):
        assert not held and expected in detail


@pytest.mark.parametrize(
    ("written", "reason"),
    [
        ({"always": "peak(main.volts) < 20"}, "belongs in `at_end`"),
        ({"at_end": "peak(main.vlots) < 20"}, "did you mean 'volts'"),
        ({"at_end": "time_in(wave.mode == 'othre') < 1"}, "did you mean 'other'"),
        ({"at_end": "peak(mean(main.volts)) < 20"}, "not records or other measures"),
        ({"at_end": "time_in(event()) < 20"}, "not records or other measures"),
    ],
)
def test_a_mistake_is_refused(folder, written, reason):
    with pytest.raises(InputError, match=reason):
        cotick.run(scenario(folder, written, base=BASE))


def test_a_sweep_takes_them(folder):
    texts = ["peak(pulse.level)", "1000 * integral(pulse.level) / pulse.height"]
    sweep = Sweep(f"{folder}/m.py:Pulse", [1], {"height": ["2", "5"]}, measures=texts, until="1s")
    rows = sweep.run(folder / "out", 1).rows
    assert [row.as_data()["mean"] for row in rows if row.measure in texts] == pytest.approx([2, 5, 1, 1])


STEPPED = """
import numpy
from cotick import Stepped, date_at

class Cells(Stepped):
    few: numpy.ndarray = numpy.array([0.0, 4.0])
    many: numpy.ndarray = numpy.zeros(500)

    def step(self, dt):
        self.few = self.few + [dt, -dt]
        self.many = self.many + numpy.linspace(0, dt, 500)

class Ramp(Stepped):
    level: float = 0.0
    hour: int = 0

    def step(self, dt):
        self.level += 2 * dt
        self.hour = date_at(self.now).hour

class Noise(Stepped):
    level: float = 0.0
    highest: float = 0.0

    def step(self, dt):
        self.level = self.random.random()
        self.highest = max(self.highest, self.level)
"""


def test_a_stepped_model_is_followed_within_its_steps_unless_they_are_random(folder):
    (folder / "m.py").write_text(STEPPED)
    base = "start: 2024-06-01 06:59:57.5 UTC\nuntil: 4.5\nentities: {ramp: m.py:Ramp, noise: m.py:Noise}"
    result = measures(folder, ["integral(ramp.level)", "time_in(ramp.hour == 7)", "peak(noise.level)"], base)
    expected = [4.5**2, 2, result.state["noise"]["highest"]]
    assert list(result.summary["measures"].values()) == pytest.approx(
        expected, abs=1e-6
    )  # as exact as a date


def test_arrays_are_followed_too(folder):
    (folder / "m.py").write_text(STEPPED)
    expected = {"least(max(cells.few))": 2, "integral(max(cells.few))": 12, "integral(cells.many.mean)": 4}
    result = measures(
        folder, expected, "until: 4\nentities: {cells: {model: 'm.py:Cells', params: {period: 3}}}"
    )
    assert result.summary["measures"] == pytest.approx(expected)
