"""Arrays, and other values that are not plain, in checks, scenarios, expectations and tables."""

import json
import math
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from numpy.typing import NDArray

from cotick import Atomic, Entity, InputError, ModelError, Resolution, Threshold, Tolerance, resolution
from cotick.launch.verdicts import judge
from cotick.model.checks import first_difference, first_loss, leaves
from cotick.runs.tables import _row
from cotick.scenario import load_scenario
from cotick.scenario.conditions import Condition
from cotick.scenario.encoded import as_override
from cotick.scenario.expectations import Expectation
from cotick.scenario.source import Where
from cotick.study.traces import summary
from cotick.study.verify import verify
from cotick.values import recorded, value_type
from cotick.values.copying import identical
from cotick_protocol.codec import to_json
from tests.scenario.helpers import build, model_at
from tests.values.test_declared import Go, Stop


@dataclass
class Patch:
    cells: NDArray[np.float32]
    since: datetime


class Plate(Atomic):
    heat: NDArray[np.int8] = None
    patch: Patch | None = None
    pause: timedelta = timedelta()
    price: Decimal = Decimal(0)
    key: bytes = b""
    note: str | None = None
    anything: object = None


def plate(*overrides):
    return model_at(build(f"{__file__}:Plate", *overrides), "plate")


def difference(one, other, **tolerances):
    return first_difference(leaves({"a": one}), leaves({"a": other}), tolerances)


@pytest.mark.parametrize(
    ("one", "other", "tolerances", "expected"),
    [
        (np.eye(2), np.eye(2) * (1 + 1e-12), {}, None),
        (np.eye(2), np.array([[1, 0], [0.5, 2]]), {}, ("a.1.0", 0, 0.5)),
        (np.ones(2), np.array([1.05, 1.2]), {"a": 0.1}, ("a.1", 1, 1.2)),
        (np.array([np.nan, np.inf]), np.array([np.nan, np.inf]), {}, None),
        (np.array([np.inf]), np.array([1.0]), {"a": 0.1}, ("a.0", math.inf, 1)),
        (np.array([0], "u1"), np.array([1], "u1"), {"a": Tolerance(absolute=1)}, None),
        (np.array([-128], "i1"), np.array([127], "i1"), {"a": Tolerance(absolute=9)}, ("a.0", -128, 127)),
        (np.array([2**60]), np.array([2**60 + 1]), {"a": Tolerance(0, 0)}, ("a.0", 2**60, 2**60 + 1)),
        (np.array([True]), np.array([False]), {}, ("a.0", True, False)),
        (np.ones(2), np.ones((2, 1)), {}, ("a.shape", (2,), (2, 1))),
        (np.ones(2, "f8,i1"), np.array([(1, 1), (1, 2)], "f8,i1"), {}, ("a.f1.1", 1, 2)),
        (np.array(["x", "y"]), np.array(["x", "z"]), {}, ("a.1", "y", "z")),
        (Decimal("1.10"), Decimal("1.1"), {}, None),
        (np.timedelta64(5, "m"), np.timedelta64(5, "s"), {}, ("a", 300, 5)),
        (np.timedelta64(1, "m"), np.timedelta64(60, "s"), {}, None),
    ],
)
def test_states_are_compared_element_by_element(one, other, tolerances, expected):
    assert difference(one, other, **tolerances) == expected


def test_a_switch_must_keep_the_class_of_a_record():
    assert first_loss({"orders": [Go(7)]}, {"orders": [Stop(7)]}, {}) == ("orders.0", "Go", "Stop")
    assert not first_loss(
        {"orders": [Go(7)]}, {"orders": [Stop(7)]}, {"orders": Tolerance(absolute=math.inf)}
    )


def test_leaves_keep_an_array_as_it_was():
    before = leaves({"a": (array := np.zeros(1))})
    array += 1
    assert first_difference(before, leaves({"a": array}), {}) == ("a.0", 0, 1)


def test_a_threshold_reads_an_element_or_a_measure():
    def wanted(field):
        rule = Threshold(field=field, above=2.5, high="fine", low="coarse")
        return rule.on_public({"heat": np.array([[1, 2], [3, 0]])})

    assert [*map(wanted, ("heat.max", "heat.1.0", "heat.0.sum"))] == ["fine"] * 3
    assert [*map(wanted, ("heat.mean", "heat.1.1", "heat"))] == ["coarse"] * 3
    with pytest.raises(ModelError, match="did you mean 'max'"):
        wanted("heat.maxi")


def test_a_scenario_writes_arrays_dates_durations_and_decimals():
    model = plate(
        "heat=[[1, 2], [3, 4]]",
        "heat.1.0=9",
        "patch={cells: [1], since: 2024-01-02T00:00:00Z}",
        "pause=5min",
        "price=0.12345678901234567890",
    )
    assert identical(model.heat, np.array([[1, 2], [9, 4]], "i1"))
    assert (model.patch.cells.dtype, model.patch.since) == ("f4", datetime(2024, 1, 2, tzinfo=UTC))
    assert (model.pause, model.price) == (timedelta(minutes=5), Decimal("0.12345678901234567890"))
    for wrong, reason in [("heat.2=1", "no element 2"), ("heat.0=0.5", "would lose values")]:
        with pytest.raises(InputError, match=reason):
            plate("heat=[1, 2]", wrong)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("key", b"\x01\xff"),
        ("heat", np.ones((400, 400), "i1")),
        *(("note", text) for text in ("plain", "007", "null", "", " a\0", "!encoded:", "[a]", None)),
        *(("anything", value) for value in (1, 1.0, True, math.inf, 2**70, "1", [{1: Decimal(2)}])),
    ],
)
def test_a_value_from_python_survives_as_an_override(name, value):
    text = as_override(name, value, value_type(Plate.__annotations__[name]))
    (override,) = load_scenario(f"{__file__}:Plate", [text]).overrides
    assert identical(getattr(plate(override), name), value)


PUBLIC = {"small": np.array([[1.0, 2], [3, math.inf]]), "large": np.arange(1000)}
NUMERALS = {"cost": Decimal("0.30"), "fees": [Decimal(9), Decimal(10)], "share": Fraction(1, 4)}
NUMERALS |= {"name": "12", "loads": {"12": 1}}


@pytest.mark.parametrize(
    ("text", "held", "detail"),
    [
        ("p.small[1, 0] == 3 and p.small[0][-1] == 2 and p.small[0] == [1, 2]", True, "throughout"),
        ("p.small.max > 1e300 and min(p.small) == 1 and sum(p.small[0]) == 3", True, "throughout"),
        ("p.large.mean == 499.5 and max(p.large) == 999 and p.large.shape == [1000]", True, "throughout"),
        ("len(p.large) == p.large.size and p.large == p.public.large and 2 in p.small", True, "throughout"),
        ("p.cost == 0.3 and p.fees[0] < p.fees[1] and sum(p.fees) * p.share == 4.75", True, "throughout"),
        (
            "p.name == '12' and p.name in ['12'] and len(p.name) == 2 and p.name in p.loads",
            True,
            "throughout",
        ),
        ("p.cost != 0.3", False, "p.cost is"),
        ("p.small[0, 0] > 1", False, "p.small.0.0 is 1"),
        ("p.small[2, 0] > 1", False, "p.small.2.0 has no value"),
        ("p.small != 0", False, "an array is compared with a list"),
        ("p.small", False, "neither true nor false"),
        *(
            (text, False, "the record keeps only the shape, min, max and mean")
            for text in ("p.large[3] >= 0", "p.large != [1]", "-1 not in p.large", "sum(p.large) > 0")
        ),
    ],
)
def test_expectations_read_what_the_record_has(text, held, detail, tmp_path):
    state = {
        "time": 0,
        "microstep": 0,
        "kind": "state",
        "source": "p",
        "mode": ["a"],
        "public": PUBLIC | NUMERALS,
    }
    (tmp_path / "record").write_bytes(to_json(recorded(state)) + b"\n")
    expectation = Expectation(text, "always", Condition(text, Where("s.yaml")))
    end = {"status": "completed", "end_time": 1, "properties": {}, "state": {}}
    (verdict,) = judge([expectation], tmp_path / "record", end)
    assert verdict["held"] == held and detail in verdict["detail"]


def test_tables_have_small_arrays_as_arrays_and_large_ones_as_columns():
    others = [np.array([b"\xff"]), np.array([1j]), np.array(["2024-01"], "M8"), np.array([1], "m8[s]")]
    entry = json.loads(to_json(recorded({"kind": "state", "public": PUBLIC | {"others": others}})))
    row = _row(entry, with_kind=False)
    assert identical(row["public.small"], PUBLIC["small"]) and identical(row["public.others"], others)
    assert (row["public.large.shape"], row["public.large.max"]) == ([1000], 999)


def test_verify_follows_small_arrays_by_element_and_large_ones_by_block():
    followed = summary(PUBLIC)
    assert (followed["small", "1", "0"], followed["large", "max"]) == (3, 999)
    assert followed["large", "block0", "mean"] == 31
    assert summary(recorded(PUBLIC)).items() <= followed.items()


@dataclass(frozen=True)
class Heat:
    cells: np.ndarray = field(default_factory=lambda: np.zeros((20, 20)))


class Warming(Atomic, Resolution[Heat]):
    cells: np.ndarray = np.zeros((20, 20))

    def start(self):
        self.hold(1)

    def internal(self):
        self.cells += 1
        self.hold(1)

    def publish(self, public):
        return Heat(self.cells.copy())

    def adopt(self, public):
        self.cells = public.cells.copy()


class Leaking(Warming):
    def adopt(self, public):
        super().adopt(public)
        self.cells[3, 4] = 0


class Slab(Entity[Heat]):
    @resolution
    def whole(self):
        return Warming()

    @resolution
    def leaking(self):
        return Leaking()


def test_verify_names_the_element_that_a_switch_loses():
    report = verify(load_scenario(f"{__file__}:Slab"), until_ns=2 * 10**9)
    assert {fault.field for fault in report.faults if fault.check == "conservation"} == {"cells.3.4"}
