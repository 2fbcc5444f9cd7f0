"""The random systems notice a value that is shared or retyped, wherever that happens."""

from dataclasses import replace

import numpy as np
import pytest

from cotick import RunError
from cotick.kernel import messages, public_state, routing
from cotick.values import codecs, copied, equal
from tests.kernel.harness import assert_same, simulate
from tests.kernel.random_models import Jumble
from tests.kernel.random_values import COUNT, MAKERS, Close, Crate, Open, number_of, numbers, spoil, value_of


def test_each_value_is_told_from_all_others_and_from_its_spoilt_self():
    assert len(numbers()) == COUNT
    for number in range(COUNT):
        value = value_of(number)
        twin = copied(value)
        assert number_of(twin) == number
        spoil(value)
        if twin is not value:
            assert not equal(twin, value)
            with pytest.raises(AssertionError, match="nobody has made"):
                number_of(value)


def uncopied(module):
    return lambda patch: patch.setattr(module, "copied", lambda value: value)


def joined(kind, change):
    def plant(patch):
        codec = codecs.codecs[kind]
        patch.setitem(codecs.codecs, kind, replace(codec, join=lambda *data: change(codec.join(*data))))

    return plant


BUGS = {
    "receivers share an event": uncopied(routing),
    "receivers share a message": uncopied(messages),
    "a resolution shares the public state": uncopied(public_state),
    "a union's member arrives as another": joined(Close, lambda close: Open(close.number)),
    "a constructor runs again": joined(Crate, lambda crate: Crate(crate.number, crate.items)),
    "an array loses its shape": joined(np.ndarray, np.ravel),
    "an array loses its dtype": joined(np.ndarray, lambda array: np.array(array.tolist())),
    "a numpy scalar becomes Python's": joined(np.float32, float),
}


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_noticed(bug, monkeypatch):
    def run(recipe, hosts):
        return simulate(lambda: Jumble(recipe=recipe, depth=1), 3, hosts=hosts)

    copied([value_of(number) for number in range(len(MAKERS))])  # or a copier would keep the faulty codec
    BUGS[bug](monkeypatch)
    with pytest.raises(RunError, match="nobody has made"):
        for recipe in range(20):
            assert_same(run(recipe, [0, 1]), run(recipe, None))
