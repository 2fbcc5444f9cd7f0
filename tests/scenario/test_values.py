import math

import pytest

from cotick.errors import InputError
from cotick.model.base import conformed_fields
from cotick.scenario import load_scenario
from cotick.values import plain
from cotick_protocol.codec import to_json
from cotick_protocol.frames import Settings
from tests.scenario.helpers import build, model_at, refusal, write

MINE = """
    from dataclasses import dataclass
    from zoo import Driver
    @dataclass(frozen=True)
    class Calm(Driver):
        patience: int = 1
    """

GOOD = [
    ("count", "1_000", 1000),
    ("count", "0x10", 16),
    ("speed", "1e3", 1000.0),
    ("speed", ".inf", math.inf),
    ("wait_s", "500ms", 0.5),
    ("wait_s", "2 min", 120.0),
    ("label", "007", "007"),
    ("label", "1.10", "1.10"),
    ("label", "true", "true"),
    ("note", "null", None),
    ("on", "true", True),
    ("shape", "square", "square"),
    ("light", "GREEN", "green"),
    ("light", "green", "green"),
    ("lanes", "[{width: 2}]", ({"width": 2.0},)),
    ("origin", "[1, 2]", (1.0, 2.0)),
    ("origin", "{x: 1, y: 2}", (1.0, 2.0)),
    ("demand", "{1: 2}", {"1": 2.0}),
    ("anything", "{1: [no, 2024-05-01, '3', 3]}", {1: ("no", "2024-05-01", "3", 3)}),
    ("driver", "mine.py:Calm", {"kind": "mine.Calm", "gap_s": 1.0, "patience": 1}),
    ("driver", "{kind: mine.py:Calm, gap_s: 250ms}", {"kind": "mine.Calm", "gap_s": 0.25, "patience": 1}),
]

BAD = [
    ("count", "true", "must be a number"),
    ("count", "[1]", "cannot be a list"),
    ("speed", "5min", "must be a bare number"),
    ("speed", "", "cannot be empty"),
    ("wait_s", "5 sek", "did you mean 's'"),
    ("shape", "squar", "did you mean 'square'"),
    ("light", "gren", "did you mean 'green'"),
    ("lane", "{widht: 1}", "did you mean 'width'"),
    ("lanes", "[{}, {widht: 1}]", "did you mean 'width'"),
    ("lanes", "[{width: 0}]", "lanes.0: a lane needs a width"),
    ("origin", "{x: 1}", "needs a value for 'y'"),
    ("driver", "mine.py:Clam", "did you mean 'Calm'"),
    ("driver", "mien.py:Calm", "did you mean 'mine.py'"),
    ("driver", "tank.py:Water", "not a subclass of Driver"),
    ("driver", "{kind: mine.py:Calm, patiense: 1}", "did you mean 'patience'"),
    ("driver", "{kind: mine.py:Calm, patience: [1]}", "driver.patience cannot be a list"),
]


def box_file(scenario, field, text):
    return scenario(f"model: zoo.py:Box\nparams:\n  {field}: {text}\n")


@pytest.mark.parametrize(("field", "text", "expected"), GOOD)
def test_a_value_takes_its_fields_type(folder, scenario, field, text, expected):
    write(folder, "mine.py", MINE)
    for built in (build(box_file(scenario, field, text)), build("zoo.py:Box", f"{field}={text}")):
        assert repr(plain(getattr(model_at(built, "box"), field))) == repr(expected)


@pytest.mark.parametrize(("field", "text", "reason"), BAD)
def test_a_wrong_value_is_refused(folder, scenario, field, text, reason):
    write(folder, "mine.py", MINE)
    in_file, in_flag = refusal(box_file(scenario, field, text)), refusal("zoo.py:Box", f"{field}={text}")
    assert in_file.startswith("s.yaml:3: ") and reason in in_file
    assert in_flag.startswith(f"--set {field}={text}: ") and reason in in_flag


def test_a_fault_deep_in_a_value_has_its_own_line(scenario):
    name = box_file(scenario, "lanes", "\n    - width: 1\n    - width: [2]")
    assert refusal(name).startswith("s.yaml:5: lanes.1.width cannot be a list")


@pytest.mark.parametrize("text", ["a: b # c", "[x", '"quoted"', "", "null", "a=b"])
def test_an_override_stays_text_for_a_text_field(folder, text):
    assert model_at(build("zoo.py:Box", f"label={text}"), "box").label == text


def test_overrides_reach_inside_values_in_their_order(folder):
    write(folder, "mine.py", MINE)
    overrides = "driver=mine.py:Calm driver.patience=4 driver.gap_s=2 lane.width=2 lanes.1.width=9 origin.y=3"
    box = model_at(build("zoo.py:Box", *overrides.split(), "demand.south=2", "count=1", "count=2"), "box")
    assert plain(box.driver) == {"kind": "mine.Calm", "gap_s": 2.0, "patience": 4}
    assert [lane.width for lane in (box.lane, *box.lanes)] == [2, 3.5, 9]
    assert (box.origin, box.demand, box.count) == ((0, 3), {"north": 1, "south": 2}, 2)
    assert model_at(build("zoo.py:Box"), "box").demand == {"north": 1}


def test_saved_fields_can_be_given_as_json(folder):
    saved = conformed_fields(model_at(build("zoo.py:Box", 'anything={"é😀": [1e-7, -2, "\\n"]}'), "box"))
    texts = {
        name: value if isinstance(value, str) else to_json(value).decode() for name, value in saved.items()
    }
    again = build("zoo.py:Box", *(f"{name}={text}" for name, text in texts.items()))
    assert conformed_fields(model_at(again, "box")) == saved


def test_overrides_reach_members_before_they_are_built(folder):
    built = build("zoo.py:Site", "yard.taps=3", "yard/tap2.litres=5", "yard.tank.public.litres=3")
    assert model_at(built, "yard/tap2").litres == 5
    assert model_at(built, "yard/tank").public.litres == 3


def test_an_override_can_give_a_required_field(scenario):
    assert model_at(build(scenario("entities: {a: zoo.py:Sized}"), "a.size=3"), "a").size == 3


def test_a_field_and_a_member_may_share_a_name(folder):
    built = build("zoo.py:Yard", "box.width=2", "box.count=3", "box/speed=4")
    assert (model_at(built).box.width, model_at(built, "box").count, model_at(built, "box").speed) == (
        2,
        3,
        4,
    )


@pytest.mark.parametrize(
    ("override", "reason"),
    [
        ("yard.taps", "write PATH=VALUE"),
        ("yard..taps=1", "write PATH=VALUE"),
        ("yrad.taps=1", "did you mean 'yard'"),
        ("yard.tapps=1", "did you mean 'taps'"),
        ("yard.tank.cels=1", "did you mean 'cells'"),
        ("yard.tank=1", "is a member"),
        ("yard.taps.x=1", "has no part 'x'"),
        ("yard.tank.row.cells=1", "through its own fields"),
        ("yard.tank.public.litrs=1", "did you mean 'litres'"),
        ("yard.tank.mode=rwo", "did you mean 'row'"),
        ("yard.box.lanes.2.width=1", "has 2 items"),
        ("yard.box.lanes.0.width=0", "a lane needs a width"),
        ("yard.box.lanes=[{", "not valid YAML"),
        ("yard.period=0", "must be positive"),
        ("seed=1", "use --seed"),
    ],
)
def test_an_override_that_cannot_be_applied_is_refused(folder, override, reason):
    message = refusal("zoo.py:Site", override)
    assert message.startswith(f"--set {override}: ")
    assert reason in message


@pytest.mark.parametrize("value", ["mine.py:Calm", "{kind: mine.py:Calm, gap_s: 2}"])
def test_a_class_in_the_working_folder_is_found_from_any_other(folder, monkeypatch, value):
    mine = write(
        folder, "my, work/mine.py", MINE.replace("from zoo import Driver", "from cotick import Rule")
    )
    mine.write_text(mine.read_text().replace("(Driver)", "(Rule)").replace("patience", "gap_s"))
    monkeypatch.chdir(mine.parent)
    first = load_scenario("../tank.yaml", [f"tank.rules=[{value}]"])
    monkeypatch.chdir("/")
    second = load_scenario(first.reference, first.overrides)
    assert (second.overrides, second.files) == (first.overrides, first.files)
    assert mine in first.files
    assert model_at(second.build(Settings()), "tank").rules[0].kind == "mine.Calm"


@pytest.mark.parametrize("reference", ["mine.py:Calm", "this:Calm"])
def test_overrides_off_the_bus_load_no_code(folder, reference):
    write(folder, "mine.py", "open('ran', 'w').close()")
    untrusted = load_scenario("zoo.py:Box").with_overrides_off_the_bus([f"driver={reference}"])
    with pytest.raises(InputError, match="not part of the scenario"):
        untrusted.build(Settings())
    assert not (folder / "ran").exists()
    known = load_scenario("zoo.py:Box").with_overrides_off_the_bus(["driver={kind: zoo.py:Driver, gap_s: 3}"])
    assert model_at(known.build(Settings()), "box").driver.gap_s == 3
