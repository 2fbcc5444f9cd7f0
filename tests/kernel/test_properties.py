"""One seed, one result, on random systems and random placements."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cotick.kernel import atomic_node as node
from cotick.model.ports import Inputs
from tests.kernel.harness import EACH, assert_same, net, simulate
from tests.kernel.parts import Clock, Probe
from tests.kernel.random_models import Jumble, Twofold
from tests.kernel.random_values import value_of

UNTIL = 3
recipes = st.integers(0, 10**6)
placements = st.lists(st.integers(0, 3), min_size=2, max_size=9) | st.just(EACH)


def run(recipe, seed=0, hosts=None, wrapped=False):
    outcome = simulate(lambda: Jumble(recipe=recipe, wrapped=wrapped), UNTIL, seed=seed, hosts=hosts)
    return without_the_wrapped_field(outcome)


def without_the_wrapped_field(outcome):
    outcome.final = [
        (rank, fields.replace(b'"wrapped":true', b'"wrapped":false')) for rank, fields in outcome.final
    ]
    return outcome


@settings(max_examples=4)
@given(recipes, st.integers(0, 99), placements)
def test_every_placement_gives_the_record_and_final_state_of_one_process(recipe, seed, hosts):
    assert_same(run(recipe, seed, hosts), run(recipe, seed))


@pytest.mark.slow
@settings(max_examples=4)
@given(recipes, placements | st.none())
def test_wrapping_the_coupled_models_of_a_system_changes_nothing(recipe, hosts):
    assert_same(run(recipe, hosts=hosts, wrapped=True), run(recipe))


@pytest.mark.slow
@settings(max_examples=10)
@given(recipes, st.sampled_from(["calm", "wild"]))
def test_a_wrapped_coupled_model_answers_as_the_bare_one(recipe, selected):
    def driven(wrap):
        model = net(
            "clock.out a.into",
            "a.out probe.into",
            "a.y_nres probe.into",
            a=lambda: wrap(Twofold(recipe=recipe, depth=1, selected=selected)),
            clock=lambda: Clock(every=0.5, says=value_of(22)),
            probe=Probe,
        )
        return simulate(model, UNTIL, hosts=EACH)

    wrapped = driven(Twofold.as_entity)
    assert wrapped.hosted["host0"] == ["a"]
    assert_same(wrapped, driven(lambda bare: bare))


@settings(max_examples=3)
@given(recipes, st.integers(0, 99))
def test_another_seed_gives_another_record(recipe, seed):
    one, other = (simulate(lambda: Jumble(recipe=recipe), 1, seed=own) for own in (seed, seed + 1))
    assert one.lines != other.lines


@pytest.mark.soak
@pytest.mark.parametrize("recipe", range(300))
def test_many_more_systems(recipe):
    oracle = run(recipe, recipe)
    assert_same(run(recipe, recipe, [recipe % 3, 1, 0, 2]), oracle)
    assert_same(run(recipe, recipe, EACH, wrapped=True), oracle)


def features(outcome):
    messages, switches = outcome.trace("message"), outcome.trace("resolution")
    fields = [json.loads(fields) for _, fields in outcome.final]
    found = {
        "zero delays": max(outcome.trace(None, "microstep")) > 3,
        "ties": any(model.get("confluences") for model in fields),
        "nested entities": any(rank.count("\0") > 1 for rank, _ in outcome.final),
        "concurrent modes": any(len(change["new"]) > 1 for change in switches),
        "loss": outcome.counts.dropped,
        "undeliverable": outcome.counts.undeliverable,
        "a switch with a message in flight": any(
            f"{message['receiver']}/".startswith(f"{change['source']}/")
            and message["send_time"] < change["time"] < message["time"]
            for message in messages
            for change in switches
        ),
    }
    return {name for name, present in found.items() if present} | set(outcome.trace("structure", "change"))


@pytest.mark.slow
def test_the_random_systems_reach_the_hard_cases():
    reached = [features(run(recipe)) for recipe in range(10)]
    cases = ["zero delays", "ties", "nested entities", "concurrent modes", "loss", "undeliverable"]
    cases += ["a switch with a message in flight", "add", "remove", "connect", "select"]
    assert [case for case in cases if sum(case in found for found in reached) < 3] == []


@pytest.mark.slow
def test_the_random_systems_expose_bags_that_are_left_in_order_of_arrival(monkeypatch):
    in_order = node.Inputs

    def as_they_came(bag) -> Inputs:
        return in_order([((place,), port, value) for place, (_, port, value) in enumerate(bag)])

    monkeypatch.setattr(node, "Inputs", as_they_came)
    assert all(run(recipe, hosts=EACH) != run(recipe) for recipe in range(2))
