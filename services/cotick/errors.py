"""The errors, classed by who must act, and helpers for their messages."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Final

_LISTED: Final = 12


class CotickError(Exception):
    """The root of every error that cotick raises on purpose."""


class InputError(CotickError):
    """A scenario, flag or folder is wrong, and nothing has run. Commands exit with status 2."""


class ModelError(CotickError):
    """A model breaks a rule of the formalism. Raised at the model's own line where there is one."""


class RunError(CotickError):
    """A run cannot go on. Commands exit with status 1."""


class BusError(RunError):
    """The broker cannot be started, reached or logged in to."""


def suggestion(wrong: str, valid: Iterable[str]) -> str:
    """The end of a sentence about an unknown name: the nearest valid name, or else a few of them."""
    names = list(valid)
    by_lower_case = {name.lower(): name for name in names}
    if nearest := get_close_matches(wrong.lower(), by_lower_case, n=1, cutoff=0.5):
        return f"did you mean {by_lower_case[nearest[0]]!r}?"
    if not names:
        return "there are none"
    return f"choose from {listing(names)}"


def listing(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(names[:_LISTED]) + (f" and {len(names) - _LISTED} more" if len(names) > _LISTED else "")


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count} {noun if count == 1 else plural or noun + 's'}"


def printable(text: str) -> str:
    """Escapes control characters, so that outside text cannot fake a log line or control a terminal."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)
