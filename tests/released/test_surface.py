from importlib import import_module

import pytest

from tests.released.surface import breaks, listed, present, promised


def test_what_was_promised_is_kept_and_what_is_new_is_promised():
    surface = present()
    assert list(breaks(promised(), surface)) == []
    assert surface == promised(), "if it is meant to be public, run `python -m tests.released.surface`"


@pytest.mark.parametrize(
    ("now", "broken"),
    [
        ({"f": ["0:a", "1:b", "c"], "g": []}, []),
        ({"g": []}, ["f is gone"]),
        ({"f": ["0:a!", "b"]}, ["f has lost 1:b"]),
        ({"f": ["0:a!", "1:b", "c!"]}, ["f now needs c!"]),
    ],
)
def test_a_break_is_told_from_an_addition(now, broken):
    assert list(breaks({"f": ["0:a!", "1:b"]}, now)) == broken


def test_the_reference_lists_all_that_a_package_exports():
    for module, (names, _) in listed().items():
        assert names == set(getattr(import_module(module), "__all__", names))
