"""The code that a class of model can reach, and what that code does with a name.

It is read, never run. A function whose source cannot be found is assumed to depend on whatever it names.
"""

import ast
import inspect
import textwrap
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from tokenize import TokenError
from types import CodeType, FunctionType, ModuleType
from typing import Any, Final, NamedTuple

from cotick.audit.ambient import is_installed

_LOGGING: Final = ("print", "debug", "info", "warning", "warn", "error", "exception", "log", "write")


class Source(NamedTuple):
    function: FunctionType
    tree: ast.AST
    parents: Mapping[ast.AST, ast.AST]

    def place_of(self, node: ast.expr) -> str:
        code = self.function.__code__
        return f"{code.co_filename.rpartition('/')[2]}:{code.co_firstlineno + node.lineno - 1}"


@cache
def source_of(function: FunctionType) -> Source | None:
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(function.__code__)))
    except (OSError, SyntaxError, TokenError):
        return None
    parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
    return Source(function, tree, parents)


def names_in(code: CodeType) -> set[str]:
    inner = (names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)


def functions_of(kind: type) -> Iterator[FunctionType]:
    for member in vars(kind).values():
        if isinstance(member, staticmethod | classmethod):
            member = member.__func__
        elif isinstance(member, property | cached_property):
            member = member.fget if isinstance(member, property) else member.func
        if callable(member) and isinstance(function := inspect.unwrap(member), FunctionType):
            yield function


class ModelCode:
    def __init__(self, kind: type) -> None:
        self._package = kind.__module__.partition(".")[0]
        self._names: dict[FunctionType, set[str]] = {}
        self._namespaces: dict[int, tuple[str, Mapping[str, Any]]] = {}
        self._unvisited: list[Any] = [kind]
        while self._unvisited:
            self._visit(self._unvisited.pop())
        self._named = set().union(*self._names.values())

    def shared(self) -> dict[tuple[str, str], Any]:
        """What it names in classes and modules, by the holder's name and its own."""
        return {
            (label, name): namespace[name]
            for label, namespace in self._namespaces.values()
            for name in sorted(self._named & namespace.keys())
            if not name.startswith("__")
        }

    def _is_the_modellers(self, module: ModuleType | None) -> bool:
        name = getattr(module, "__name__", "builtins")
        if name.startswith(("cotick.", "cotick_protocol")) or name == "cotick":
            return name.startswith(("cotick.library.", "cotick.examples."))
        is_own = name.partition(".")[0] == self._package
        return is_own or not is_installed(getattr(module, "__file__", None) or "<built in>")

    def _visit(self, thing: Any) -> None:
        if isinstance(thing, FunctionType):
            if thing not in self._names and self._is_the_modellers(inspect.getmodule(thing)):
                self._visit_function(thing)
        elif isinstance(thing, type):
            for base in thing.__mro__:
                if id(base) not in self._namespaces and self._is_the_modellers(inspect.getmodule(base)):
                    self._namespaces[id(base)] = base.__name__, vars(base)
                    self._unvisited += functions_of(base)
        elif not isinstance(thing, ModuleType):
            self._unvisited.append(type(thing))

    def _visit_function(self, function: FunctionType) -> None:
        self._names[function] = names = names_in(function.__code__)
        scopes = [function.__globals__]
        modules = (one for name in sorted(names) if isinstance(one := scopes[0].get(name), ModuleType))
        scopes += [vars(module) for module in modules if self._is_the_modellers(module)]
        for scope in scopes:
            self._namespaces[id(scope)] = scope.get("__name__", "").rpartition(".")[2], scope
            self._unvisited += [scope[name] for name in sorted(names & scope.keys())]

    def is_only_written(self, name: str) -> bool:
        """Like a log, or a tally that is only printed: no result can depend on it."""
        uses = self._uses(name)
        return bool(uses) and not any(_is_read(*use, name) for use in uses or ())

    def is_memo(self, name: str) -> bool:
        """It is read only by key, and only by the functions that fill it."""
        uses = self._uses(name) or []
        fillers = {source.function for source, node in uses if _fills(source.parents[node])}
        reads = [(source, node) for source, node in uses if _is_read(source, node, name)]
        return bool(fillers) and all(
            source.function in fillers and _is_keyed(source.parents[node]) for source, node in reads
        )

    def _uses(self, name: str) -> list[tuple[Source, ast.AST]] | None:
        uses: list[tuple[Source, ast.AST]] = []
        for function in (function for function, names in self._names.items() if name in names):
            if (source := source_of(function)) is None:
                return None
            uses += [(source, node) for node in ast.walk(source.tree) if last_name(node) == name]
        return uses


code_of: Final = cache(ModelCode)


def last_name(node: ast.AST) -> str | None:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else None


def _is_read(source: Source, node: ast.AST, name: str) -> bool:
    while not isinstance(node, ast.stmt):
        node = source.parents[node]
    return not _only_notes(node, name)


def _only_notes(statement: ast.stmt, name: str) -> bool:
    """Whether all that a statement does is to log, or to store into the thing of that name."""
    match statement:
        case ast.Assign(targets=[target]) | ast.AugAssign(target=target) | ast.AnnAssign(target=target):
            return _lies_in(target, name)
        case ast.Expr(value=ast.Call(func=function)):
            return last_name(function) in _LOGGING or _lies_in(function, name)
        case ast.If(body=body, orelse=otherwise):
            return all(_only_notes(inner, name) for inner in (*body, *otherwise))
    return False


def _lies_in(node: ast.expr, name: str) -> bool:
    return last_name(node) == name or (
        isinstance(node, ast.Attribute | ast.Subscript) and _lies_in(node.value, name)
    )


def _fills(parent: ast.AST) -> bool:
    is_store = isinstance(parent, ast.Subscript) and isinstance(parent.ctx, ast.Store)
    return is_store or last_name(parent) == "setdefault"


def _is_keyed(parent: ast.AST) -> bool:
    return isinstance(parent, ast.Subscript | ast.Compare) or last_name(parent) in ("get", "setdefault")
