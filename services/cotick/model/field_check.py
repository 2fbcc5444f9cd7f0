"""Refuses a field's value that could not be kept, at the transition that stores it.

It runs after every transition, so it must cost little. A field that still holds the same immutable value is
not looked at. A large one is looked at only so often that it costs no more than a small one.
"""

import marshal
from collections.abc import Callable, Iterable, Mapping
from math import inf
from typing import Any, Final, TypeAlias, get_args, get_origin

from cotick.errors import ModelError
from cotick.values import SCALARS, immutable_size, weight

# By field: the immutable value that it last had, or else the number of transitions until its next check.
Checked: TypeAlias = dict[str, Any]

_SMALL_ITEMS: Final = 100
_SMALL_BYTES: Final = 1000
_CONTAINERS: Final = frozenset({tuple, list, dict, set})
_SCALAR_ANNOTATIONS: Final = (bool, int, float, str, bytes)


def check_fields(model: object, names: Iterable[str], checked: Checked) -> None:
    for name in names:
        value = getattr(model, name)
        if type(value) in SCALARS or (last := checked.get(name)) is value:
            continue
        if type(last) is int and last:
            checked[name] = last - 1
            continue
        try:
            items = immutable_size(value)
            checked[name] = (
                value
                if items <= _SMALL_ITEMS
                else int(items if items < inf else weight(value)) // _SMALL_ITEMS
            )
        except ModelError as error:
            raise ModelError(f"field {name!r}: {error}") from None


def quick_check(annotations: Mapping[str, Any]) -> Callable[[Any], bool]:
    """Whether all these fields are small and of built-in types, so that they need no other check.

    It is written out for the class, as a dataclass's methods are. marshal takes only built-in types, and
    walks them four times as fast as Python can.
    """
    if not all(name.isidentifier() and _is_built_in(annotation) for name, annotation in annotations.items()):
        return never_simple
    tests = (
        f"type(model.{name}) in SCALARS"
        if annotation in _SCALAR_ANNOTATIONS
        else f"type(value := model.{name}) in CONTAINERS and len(dumps(value)) <= {_SMALL_BYTES}"
        for name, annotation in annotations.items()
    )
    scope: dict[str, Any] = {"SCALARS": SCALARS, "CONTAINERS": _CONTAINERS, "dumps": marshal.dumps}
    exec(
        f"def check(model):\n try: return {' and '.join(tests) or True}\n except ValueError: return False",
        scope,
    )
    return scope["check"]  # type: ignore[no-any-return]


def never_simple(model: object) -> bool:
    return False


def _is_built_in(annotation: Any) -> bool:
    if get_origin(annotation) in _CONTAINERS:
        return all(map(_is_built_in, get_args(annotation)))
    return annotation is ... or annotation in _SCALAR_ANNOTATIONS
