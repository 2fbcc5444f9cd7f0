"""How a model's code uses its fields, which decides what a new value in a running model must do.

This goes by the names in the compiled code of the model's class.
"""

import dis
import inspect
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from types import CodeType, FunctionType
from typing import Final

from cotick.model.base import Model, overrides

ANY_NAME: Final = "*"

_STARTING: Final = ("start", "restore_state", "adopt")
_RUNNING: Final = ("output", "internal", "external", "confluent", "step", "next_step", "publish")
_RUN_IN_PLACE: Final = ("<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>")
_ASSIGNING_ANY: Final = frozenset({"setattr", "__setattr__", "vars", "__dict__"})
_GENERATED: Final = "<string>"  # the file name of the methods that `dataclass` writes
_NO_HELPERS: Final = sys.stdlib_module_names | {"cotick", "cotick_protocol", "numpy"}


def start_values(model: Model) -> frozenset[str]:
    """The fields that it reads only when it starts, so that a new value would change nothing.

    A model that wraps something has handed its Final fields to that.
    """
    wraps = overrides(model, Model, "saved_state") or type(model).replay_only is True
    constants = (name for name, field in model._fields.items() if wraps and field.final)
    return _named_only_at_start(type(model)).union(constants)  # type: ignore[arg-type]


def assigned_names(model: Model) -> frozenset[str]:
    """The attributes that its methods and their helpers assign to. `setattr` or `vars` adds `ANY_NAME`."""
    return _assigned_by(type(model))  # type: ignore[arg-type]


@cache
def _assigned_by(kind: type[Model]) -> frozenset[str]:
    bases = (base for base in kind.__mro__ if not base.__module__.startswith(("cotick.model.", "typing")))
    unread: list[object] = list(bases)
    seen, assigned = {id(base) for base in kind.__mro__}, set[str]()
    while unread:
        named: list[object] = []
        if isinstance(item := unread.pop(), type):
            named += vars(item).values()
        elif isinstance(item, property):
            named += (item.fget, item.fset)
        elif isinstance(item, FunctionType) and item.__code__.co_filename != _GENERATED:
            for code in _with_nested(item.__code__):
                assigned |= {ANY_NAME for name in code.co_names if name in _ASSIGNING_ANY}
                assigned |= {one.argval for one in dis.get_instructions(code) if one.opname == "STORE_ATTR"}
                named += _own_globals(item, code)
        named += [getattr(item, "__wrapped__", None)] if not isinstance(item, type) else []
        unread += [one for one in named if id(one) not in seen]
        seen.update(map(id, named))
    return frozenset(assigned)


def _own_globals(function: FunctionType, code: CodeType) -> Iterator[object]:
    """The helpers that it may hand a model to. The standard library, numpy and cotick assign to no field."""
    for name in code.co_names:
        found = function.__globals__.get(name)
        for one in [vars(found).get(part) for part in code.co_names] if inspect.ismodule(found) else [found]:
            is_helper = isinstance(one, FunctionType | type) and Model not in getattr(one, "__mro__", ())
            if is_helper and one.__module__.partition(".")[0] not in _NO_HELPERS:
                yield one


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

    at_start = named_by(code for name in _STARTING for code in methods.get(name, ())).union(_STARTING)
    later = (
        code
        for name, codes in methods.items()
        for method in codes
        for code in _with_nested(method)
        if name in _RUNNING or name not in at_start or _outlives_its_call(code, method)
        if name != "build"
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
