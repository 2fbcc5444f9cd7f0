"""Finds, in a model's source, an event or a message that is made but never sent."""

import ast
import inspect
from typing import Final

from cotick.audit.model_code import Source, functions_of, last_name, names_in, source_of
from cotick.errors import ModelError
from cotick.kernel.node import Node
from cotick.model.base import Model, overrides, ports_of
from cotick.model.description import describe
from cotick.model.network import Network
from cotick.model.ports import Input, Output

_RESULT_IGNORED: Final = ("start", "internal", "external", "confluent", "adopt", "stop")
_CANNOT_EMIT: Final = ("adopt", "perceive", "select", "measure", "publish")


def refuse_unyielded(node: Node, model: Model) -> None:
    kind = type(model)
    makers = {name for name, port in ports_of(model).items() if isinstance(port, Output)}
    makers |= set() if overrides(model, Model, "send") else {"send"}
    inputs: set[str] = set()  # of its members
    if isinstance(model, Network):
        makers |= set() if overrides(model, Network, "switch") else {"switch"}
        for member in {*(type(part.model) for part in node.parts()), *model.kinds}:
            inputs |= {name for name, port in describe(member).ports.items() if isinstance(port, Input)}
    bases = [base for base in kind.__mro__ if not base.__module__.startswith("cotick.model.")]
    methods = [
        function
        for base in bases
        for function in functions_of(base)
        if not isinstance(vars(base).get(function.__name__), staticmethod)
    ]
    # A generator method sends nothing unless its caller reads it.
    makers |= {
        method.__name__
        for method in methods
        if inspect.isgeneratorfunction(getattr(kind, method.__name__, None))
    }
    sources = [
        source
        for method in methods
        if (makers | inputs) & names_in(method.__code__) and (source := source_of(method))
    ]
    # A helper that returns an event sends nothing if its caller drops the result.
    helpers = {
        source.function.__name__
        for source in sources
        if source.function is getattr(kind, source.function.__name__, None)
        and any(isinstance(source.parents[call], ast.Return) for call in _calls_on_self(source, makers))
    }
    callers = (source_of(method) for method in methods if helpers & names_in(method.__code__))
    for source in (*sources, *filter(None, callers)):
        for call in (*_calls_on_self(source, makers | helpers), *_calls_on_members(source, inputs)):
            if _is_lost(source, call):
                raise ModelError(
                    f"`{ast.unparse(call):.80}` ({source.place_of(call)}) is never yielded, so it is "
                    "never sent; yield it from `output` or `act`. From a transition, keep the value in a "
                    "field and call self.hold(0)"
                )


def _calls_on_self(source: Source, names: set[str]) -> list[ast.Call]:
    code = source.function.__code__
    selves, calls = code.co_varnames[: min(code.co_argcount, 1)], []
    aliases: list[str] = []
    for node in source.parents:
        match node:
            case ast.Call(func=ast.Attribute(value=ast.Name(id=holder), attr=name)):
                calls += [node] if holder in selves and name in names else []
            case ast.Assign(
                targets=[ast.Name(id=alias)], value=ast.Attribute(value=ast.Name(id=holder), attr=name)
            ):
                aliases += [alias] if holder in selves and name in names else []
    for node in source.parents if aliases else ():
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in aliases:
            calls.append(node)
    return sorted(calls, key=lambda call: call.lineno)


def _calls_on_members(source: Source, inputs: set[str]) -> list[ast.Call]:
    """The calls of these inputs on `self.members[...]`, or on a variable taken from the members."""
    if not inputs:
        return []
    members = {"members", "members_of"}
    for node in source.parents:
        match node:
            case ast.For(target=target, iter=value) | ast.Assign(targets=[target], value=value):
                if isinstance(target, ast.Name | ast.Tuple) and _names(value) & {"members", "members_of"}:
                    members |= _names(target)
    return [
        node
        for node in source.parents
        if isinstance(node, ast.Call)
        and isinstance(port := node.func, ast.Attribute)
        and port.attr in inputs
        and last_name(port.value.value if isinstance(port.value, ast.Subscript) else port.value) in members
    ]


def _names(tree: ast.AST) -> set[str]:
    return {name for node in ast.walk(tree) if (name := last_name(node))}


def _is_lost(source: Source, node: ast.AST) -> bool:
    match parent := source.parents[node]:
        case ast.Expr():
            return True
        case ast.List() | ast.Tuple() | ast.ListComp() | ast.IfExp() | ast.BoolOp():
            return _is_lost(source, parent)
        case ast.Return():
            return _function_around(source, parent) in _RESULT_IGNORED
        case ast.Yield():
            return _function_around(source, parent) in _CANNOT_EMIT
        case (
            ast.Assign(targets=[ast.Name(id=name)])
            | ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr="append"))
        ):
            return _is_never_read(source, name)
    return False


def _function_around(source: Source, node: ast.AST) -> str | None:
    while node in source.parents and not isinstance(node, ast.FunctionDef | ast.Lambda):
        node = source.parents[node]
    return getattr(node, "name", None)


def _is_never_read(source: Source, name: str) -> bool:
    """Whether the name is a local variable that is only assigned or appended to."""
    code = source.function.__code__
    if name not in code.co_varnames[code.co_argcount + code.co_kwonlyargcount :]:
        return False
    uses = [source.parents[use] for use in source.parents if isinstance(use, ast.Name) and use.id == name]
    stores = [
        use for use in uses if isinstance(use, ast.Assign) and list(map(last_name, use.targets)) == [name]
    ]
    appends = [use for use in uses if last_name(use) == "append"]
    is_own = all(isinstance(store.value, ast.List) for store in stores)
    return len(stores) + len(appends) == len(uses) and (is_own or not appends)
