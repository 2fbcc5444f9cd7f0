"""Refuses a field's value that no checkpoint could hold, at the transition that stores it.

The check runs after every transition, so it must be cheap. It skips a field that still holds the same
immutable value. In a large value it checks the newest items each time, and all items at intervals that grow
with the size.
"""

from collections.abc import Callable, Iterable
from keyword import iskeyword
from math import inf
from typing import Any, Final, TypeAlias

from cotick.errors import ModelError
from cotick.values.codec import SCALARS, too_deep
from cotick.values.copying import check_newest, immutable_size, weight

# By field: the immutable value that it last had, or else the number of transitions until it is checked whole.
Checked: TypeAlias = dict[str, Any]

_SMALL_ITEMS: Final = 100
_NEWEST_ITEMS: Final = 4
_CONTAINERS: Final = frozenset({tuple, list, dict, set})


def check_fields(model: object, names: Iterable[str], checked: Checked) -> None:
    for name in names:
        value = getattr(model, name)
        if type(value) in SCALARS or (last := checked.get(name)) is value:
            continue
        try:
            if type(last) is int and last:
                checked[name] = last - 1
                check_newest(value, _NEWEST_ITEMS)
            elif (items := immutable_size(value)) <= _SMALL_ITEMS:
                checked[name] = value
            else:
                checked[name] = int(items if items < inf else weight(value)) // _SMALL_ITEMS
        except (ModelError, RecursionError) as error:
            reason = error if isinstance(error, ModelError) else too_deep(value)
            raise ModelError(f"field {name!r}: {reason}") from None


def quick_check(names: tuple[str, ...]) -> Callable[[Any], bool]:
    """Makes a test of whether these fields are all small and of built-in types, which need no more checks.

    The test is generated as source code, for speed.
    """
    if not all(name.isidentifier() and not iskeyword(name) for name in names):
        return never_simple
    tests = " and ".join(f"(type(model.{name}) in SCALARS or room(model.{name}) >= 0)" for name in names)
    return eval(f"lambda model: {tests or True}", {"SCALARS": SCALARS, "room": _room_left})  # type: ignore[no-any-return]


def _room_left(value: Any, room: int = _SMALL_ITEMS) -> int:
    """For more items. It is negative if the value is too large, or holds what is not built in."""
    if type(value) not in _CONTAINERS or (room := room - len(value)) < 0:
        return -1
    for item in (*value, *value.values()) if type(value) is dict else value:
        if type(item) not in SCALARS and (room := _room_left(item, room)) < 0:
            break
    return room


def never_simple(model: object) -> bool:
    return False
