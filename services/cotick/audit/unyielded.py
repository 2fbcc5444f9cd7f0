"""Finds, in a model's source, an event or a message that is made and cannot leave."""

import ast
import inspect
from typing import Final

from cotick.audit.model_code import Source, functions_of, names_in, source_of
from cotick.errors import ModelError
from cotick.model.base import Model, overrides, ports_of
from cotick.model.ports import Output

_RESULT_IGNORED: Final = ("start", "internal", "external", "confluent", "adopt", "stop")


def refuse_unyielded(model: Model) -> None:
    kind = type(model)
    makers = {name for name, port in ports_of(model).items() if isinstance(port, Output)}
    makers |= set() if overrides(model, Model, "send") else {"send"}
    bases = [base for base in kind.__mro__ if not base.__module__.startswith("cotick.model.")]
    methods = [
        function
        for base in bases
        for function in functions_of(base)
        if not isinstance(vars(base).get(function.__name__), staticmethod)
    ]
    # A generator that is called and not read makes nothing at all.
    makers |= {
        method.__name__
        for method in methods
        if inspect.isgeneratorfunction(getattr(kind, method.__name__, None))
    }
    for method in methods:
        if makers & names_in(method.__code__) and (source := source_of(method)):
            for call in _calls_on_self(source, makers):
                if _is_lost(source, call):
                    raise ModelError(
                        f"`{ast.unparse(call):.80}` ({source.place_of(call)}) is never yielded, so nothing "
                        "leaves; yield it from `output` or `act`. From a transition, keep the value in a "
                        "field and call self.hold(0)"
                    )


def _calls_on_self(source: Source, names: set[str]) -> list[ast.Call]:
    code = source.function.__code__
    selves, calls = code.co_varnames[: min(code.co_argcount, 1)], []
    for node in source.parents:
        match node:
            case ast.Call(func=ast.Attribute(value=ast.Name(id=holder), attr=name)):
                calls += [node] if holder in selves and name in names else []
    return sorted(calls, key=lambda call: call.lineno)


def _is_lost(source: Source, node: ast.AST) -> bool:
    match parent := source.parents[node]:
        case ast.Expr():
            return True
        case ast.List() | ast.Tuple() | ast.ListComp() | ast.IfExp() | ast.BoolOp():
            return _is_lost(source, parent)
        case ast.Return():
            while not isinstance(parent, ast.FunctionDef):
                parent = source.parents[parent]
            return parent.name in _RESULT_IGNORED
        case ast.Assign(targets=[ast.Name(id=name)]) if name in source.function.__code__.co_varnames:
            uses = (use for use in ast.walk(source.tree) if isinstance(use, ast.Name) and use.id == name)
            return not any(isinstance(use.ctx, ast.Load) for use in uses)
    return False
