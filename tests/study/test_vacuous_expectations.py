"""No expectation holds because of a NaN, or because it names something that cannot occur."""

import pytest

import cotick as library
from cotick import InputError
from tests.study.expecting import scenario, verdicts

MODELS = """
import math
from dataclasses import dataclass

from cotick import Atomic, Entity, Network, Output, Resolution, message_type, resolution

FLOOD = "flood"

@message_type("leak")
@dataclass(frozen=True)
class Leak:
    litres: float = 0.0

@dataclass(frozen=True)
class Reading:
    bar: float = 1.0
    history: tuple[float, ...] = (1.0, 1.0)
    leak: Leak | None = None

class Needle(Atomic, Resolution[Reading]):
    def start(self):
        self.hold(2)

    def publish(self, public):
        return Reading(math.nan, (1.0, math.nan)) if self.now >= 2 else public

class Gauge(Entity[Reading]):
    @resolution
    def needle(self):
        return Needle()

class Pump(Atomic):
    flow = Output[float]()
    noise = Output[float]()
    burst = Output[Leak]()

    def start(self):
        self.hold(1)

    def output(self):
        yield self.flow(3.0)
        yield self.noise(math.nan)
        yield self.send("drain", "stro" + "ke", {"rate": 4})
        if self.now > 99:
            yield self.send("drain", FLOOD, {"depth": 1})

class Drain(Atomic):
    gurgle = Output[int]()

    def external(self, elapsed, inputs):
        pass

class Yard(Network):
    kinds = (Drain,)

    def operate(self, inputs):
        if not self.members:
            self.add("late", Drain())

    def measure(self):
        return {"drains": len(self.members)}
"""
FIXED = "until: 4\nentities: {gauge: m.py:Gauge, pump: m.py:Pump, drain: m.py:Drain}"
GROWING = FIXED.replace("}", ", yard: m.py:Yard}")


def judged(folder, base, cases):
    (folder / "m.py").write_text(MODELS)
    found = verdicts(scenario(folder, *(written for written, _ in cases), base=base))
    for (written, reason), (held, _, detail) in zip(cases, found, strict=True):
        assert held == (reason is None) and (reason or "") in detail, (written, detail)


def test_a_nan_is_a_miss(tmp_path):
    nan = "it meets a NaN"
    cases = [
        ({"never": "gauge.bar > 9"}, f"{nan}, where gauge.bar is nan"),
        ({"always": "gauge.bar"}, nan),
        ({"always": "max(gauge.history) < 9"}, nan),
        ({"eventually": "gauge.bar != 1"}, nan),
        ({"at_end": "not gauge.bar > 9"}, nan),
        ({"never": "1e999 - 1e999 > 0"}, nan),
        ({"never": "event(value > 9)"}, nan),
        ({"after": "event(port == 'flow')", "then": "gauge.bar != 1", "within": 2}, nan),
        ({"never": "event(value > 9 and port == 'flow')"}, None),
        ({"always": "len(gauge.history) == 2"}, None),
        ({"always": "time >= 2 or gauge.bar == 1"}, None),
    ]
    judged(tmp_path, FIXED, cases)


def test_what_is_neither_declared_nor_seen_is_a_miss(tmp_path):
    cases = {
        "message(type == 'strike')": "did you mean 'stroke'",
        "message(type in ['leak', 'flod'])": "did you mean 'flood'",
        "message('strik' in type)": "the type 'strik'",
        "undeliverable(type == 'strike')": "the type 'strike'",
        "message(content.rat > 9)": "did you mean 'rate'",
        "message(type == 'leak' and content.rate > 9)": "content.rate",
        "message(type == 'stroke' and 'rat' in content)": "did you mean 'rate'",
        "message(sender == 'pomp')": "did you mean 'pump'",
        "message(receiver == 'drain/trap')": "the receiver 'drain/trap'",
        "event(port == 'burst' and value.liters > 0)": "value.liters",
        "event(source == 'yard/lat')": "did you mean 'yard/late'",
        "event(port == 'gargle')": "did you mean 'gurgle'",
        "structure(member == 'early')": "the member 'early'",
        "device(source == 'rsu')": "the source 'rsu'",
        "yard.drans > 9 and time < 0": "did you mean 'yard.drains'",
        "gauge.leak != null and gauge.leak.liters > 0": "gauge.leak.liters has no value",
    }
    judged(tmp_path, GROWING, [({"never": text}, reason) for text, reason in cases.items()])


def test_what_is_declared_or_seen_may_hold(tmp_path):
    cases = [
        "message(type == 'leak' and content.litres > 0)",
        "message(type == 'flood' and content.depth > 0)",
        "message(type == 'stroke' and content.rate > 9)",
        "message(type == 'leak' and 'litres' in content)",
        "undeliverable(type == 'stroke')",
        "message(sender == 'drain')",
        "event(port == 'burst' and value.litres > 0)",
        "event(source == 'yard/late' and port == 'gurgle')",
        "structure(change == 'remove' and member == 'late' and model == 'Drain')",
        "resolution(source == 'gauge' and 'needle' in new)",
        "gauge.leak != null and gauge.leak.litres > 0",
    ]
    judged(tmp_path, GROWING, [({"never": text}, None) for text in cases])


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("event(source == 'pomp')", "did you mean 'pump'"),
        ("event(port in ['flow', 'nois'])", "did you mean 'noise'"),
        ("event(source == 'drain' and port == 'flow')", "the port 'flow'"),
        ("resolution(source == 'pump')", "the source 'pump'"),
        ("resolution(new == 'needel')", "did you mean 'needle'"),
        ("structure(change == 'removed')", "did you mean 'remove'"),
        ("device(direction == 'input')", "the direction 'input'"),
        ("gauge.mode in ['needel']", "did you mean 'needle'"),
    ],
)
def test_what_cannot_occur_is_refused(text, reason, tmp_path):
    (tmp_path / "m.py").write_text(MODELS)
    with pytest.raises(InputError, match=rf"s\.yaml:\d+: .*{reason}"):
        library.run(scenario(tmp_path, {"never": text}, base=FIXED))
