from collections import Counter

import pytest

from cotick.errors import InputError
from cotick.scenario import load_scenario, plan_placement
from tests.scenario.helpers import refusal


def test_each_entity_can_have_a_host():
    assert plan_placement(["a", "b/c"], {"g": ["a"]}, "each") == {"a": "a", "b/c": "b.c"}


def test_entities_are_packed_in_order_and_evenly():
    assert list(plan_placement("abcde", {}, 2).values()) == ["host0"] * 3 + ["host1"] * 2
    assert plan_placement("ab", {}, 5) == {"a": "host0", "b": "host1"}
    assert plan_placement([], {}, 5) == {}
    with pytest.raises(InputError):
        plan_placement("ab", {}, 0)


def test_past_sixteen_the_rest_are_packed():
    entities = [f"net/e{n}" for n in range(100_000)]
    assert len(set(plan_placement(entities[:16], {}, None).values()) - {"host0"}) == 16
    sizes = Counter(plan_placement(entities, {"big": entities[:50_000]}, None).values())
    assert sizes == {"big": 50_000, **{f"host{n}": 3125 for n in range(16)}}


def test_in_real_time_they_share_no_more_hosts_than_there_are_cores(monkeypatch):
    monkeypatch.setattr("cotick.scenario.placement.cores", lambda: 3)
    entities = [f"e{n}" for n in range(17)]
    assert len(set(plan_placement(entities, {}, None, real_time=True).values())) == 3
    assert len(set(plan_placement(entities[:16], {}, None, real_time=True).values())) == 16


def test_a_group_takes_what_it_names_and_nothing_else():
    plan = plan_placement(["net/a", "net/in/b", "network", "c"], {"c": ["net"]}, None)
    assert plan == {"net/a": "c", "net/in/b": "c", "network": "network", "c": "c_"}


@pytest.fixture
def placed(scenario):
    entities = "entities: {site: zoo.py:Site, whole: {model: zoo.py:Shifts, as_entity: true}}"
    return lambda *groups: scenario("\n  ".join([f"{entities}\nplacement:", *groups]))


def test_the_file_names_groups(placed):
    loaded = load_scenario(placed("1: [site.yard.box, whole]", "two: site/yard/tank"))
    entities = loaded.build(loaded.settings).partition.entities()
    assert list(plan_placement(entities, loaded.groups, None).values()) == ["1", "two", "site.yard.tap0", "1"]


@pytest.mark.parametrize(
    ("group", "reason"),
    [
        ("b: [hole]", "did you mean 'whole'"),
        ("b: [site/yard/box]", "site/yard/box is placed twice; line 3 puts it on 'a'"),
        ("b: [whole/tank]", "a part of the entity whole"),
        ("b: []", "has no entities"),
        ("b+: [whole]", "cannot contain '+'"),
    ],
)
def test_a_wrong_group_is_refused(placed, group, reason):
    message = refusal(placed("a: [site]", group))
    assert message.startswith("s.yaml:4: ")
    assert reason in message
