"""The fields that a basic model reads only when it starts. A new value for one would change nothing.

This goes by the names in the code of the model's class. A field that no method names is not counted.
"""

import inspect
from collections.abc import Iterable, Iterator
from functools import cache
from types import CodeType
from typing import Final

from cotick.model.base import Model, overrides

_STARTING: Final = ("start", "restore_state")
_RUNNING: Final = ("output", "internal", "external", "confluent", "step", "next_step", "publish", "adopt")
_RUN_IN_PLACE: Final = ("<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>")


def start_values(model: Model) -> frozenset[str]:
    """A model that wraps something has handed its Final fields to that."""
    wraps = overrides(model, Model, "saved_state") or type(model).replay_only is True
    constants = (name for name, field in model._fields.items() if wraps and field.final)
    return _named_only_at_start(type(model)).union(constants)  # type: ignore[arg-type]


@cache
def _named_only_at_start(kind: type[Model]) -> frozenset[str]:
    methods: dict[str, list[CodeType]] = {}
    for base in kind.__mro__:
        for name, member in vars(base).items():
            if code := getattr(getattr(member, "fget", member), "__code__", None):
                methods.setdefault(name, []).append(code)

    def named_by(codes: Iterable[CodeType]) -> set[str]:
        names, unread = set[str](), list(codes)
        while unread:
            for name in {name for code in _with_nested(unread.pop()) for name in code.co_names} - names:
                names.add(name)
                unread += methods.get(name, ())
        return names

    at_start = named_by(code for name in _STARTING for code in methods[name]).union(_STARTING)
    later = (
        code
        for name, codes in methods.items()
        for method in codes
        for code in _with_nested(method)
        if name in _RUNNING or name not in at_start or _outlives_its_call(code, method)
    )
    kernels_own = {"period", "rules"}
    return frozenset(kind._fields.keys() & at_start - named_by(later) - kernels_own)


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)


def _outlives_its_call(code: CodeType, method: CodeType) -> bool:
    """A generator, such as a SimPy process, or an inner function, which may be kept as a callback."""
    return bool(code.co_flags & inspect.CO_GENERATOR) if code is method else code.co_name not in _RUN_IN_PLACE
