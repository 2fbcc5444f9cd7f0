"""Finds, in a model's source, an `output` or `publish` that may change a field on some branch."""

import ast
import dis
from functools import cache
from types import FunctionType
from typing import Final

from cotick.audit.model_code import last_name, names_in, source_of
from cotick.model.base import Model
from cotick.model.description import describe

_MUTATORS: Final = frozenset(
    ("pop", "popleft", "popitem", "append", "appendleft", "extend", "insert", "remove", "discard", "clear")
)
_STORES: Final = frozenset(dis.opmap[name] for name in ("STORE_ATTR", "STORE_SUBSCR", "DELETE_SUBSCR"))


@cache
def is_suspect(kind: type[Model]) -> bool:
    methods = (getattr(kind, name, None) for name in ("output", "publish"))
    return any(isinstance(method, FunctionType) and _may_change_a_field(kind, method) for method in methods)


def _may_change_a_field(kind: type[Model], method: FunctionType) -> bool:
    code = method.__code__
    if _MUTATORS.isdisjoint(names_in(code)) and _STORES.isdisjoint(code.co_code[::2]):
        return False  # most methods need no parsing
    source, fields = source_of(method), describe(kind).fields
    for node in source.parents if source else ():
        is_store = isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load)
        if (is_store or last_name(node) in _MUTATORS) and _field_of(node, code.co_varnames[:1]) in fields:
            return True
    return False


def _field_of(node: ast.AST, selves: tuple[str, ...]) -> str | None:
    """The field that an expression starts from: `queue` for `self.queue[0].pop`."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        if isinstance(node.value, ast.Name):
            return last_name(node) if node.value.id in selves else None
        node = node.value
    return None
