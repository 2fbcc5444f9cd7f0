"""The code that a class of model can reach, and how that code uses a name.

The code is read, never run. If a function's source cannot be found, it is assumed to read all that it names.
"""

import ast
import inspect
import linecache
import random
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property
from importlib import import_module
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, MethodWrapperType, ModuleType
from typing import Any, Final, NamedTuple

from cotick.audit.ambient import is_installed
from cotick.audit.state_snapshot import is_data
from cotick.values import SCALARS

_LOGGING: Final = ("print", "debug", "info", "warning", "warn", "error", "exception", "log", "write")
_BOUND: Final = (MethodType, BuiltinMethodType, MethodWrapperType)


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
        tree = ast.parse(_text_of(function))
    except SyntaxError:
        return None
    if not tree.body:
        return None
    parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
    return Source(function, tree, parents)


def _text_of(function: FunctionType) -> str:
    """The function's source, found by indentation. `inspect.getsource` would be slower than the parsing."""
    code = function.__code__
    linecache.checkcache(code.co_filename)
    lines = linecache.getlines(code.co_filename, function.__globals__)
    first, end = code.co_firstlineno - 1, max(line or 0 for _, line, _, _ in code.co_positions())
    if not lines[first:]:
        return ""
    margin = lines[first].removesuffix(lines[first].lstrip())
    end = max(end, first + 1)
    while end < len(lines) and re.match(rf"\s*(#|$)|{margin}[\s)\]}}]", lines[end]):
        end += 1
    return "".join(line.removeprefix(margin) for line in lines[first:end])


@cache
def names_in(code: CodeType) -> frozenset[str]:
    inner = (names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return frozenset(code.co_names).union(code.co_freevars, *inner)


def functions_of(kind: type) -> Iterator[FunctionType]:
    for member in vars(kind).values():
        if isinstance(member, staticmethod | classmethod):
            member = member.__func__
        elif isinstance(member, property | cached_property):
            member = member.fget if isinstance(member, property) else member.func
        if callable(member) and isinstance(function := inspect.unwrap(member), FunctionType):
            yield function


@cache
def _is_the_modellers(module: str | None, package: str) -> bool:
    """`package` is that of the model, which may be installed."""
    name = module or "builtins"
    if name.startswith(("cotick.", "cotick_protocol")) or name == "cotick":
        return name.startswith(("cotick.library.", "cotick.examples."))
    is_own = name.partition(".")[0] == package
    return is_own or not is_installed(getattr(sys.modules.get(name), "__file__", None) or "<built in>")


class ModelCode:
    def __init__(self, kind: type) -> None:
        self._package = kind.__module__.partition(".")[0]
        self._names: dict[FunctionType, frozenset[str]] = {}
        self._namespaces: dict[int, tuple[str, Mapping[str, Any]]] = {}
        self._classes: set[type] = set()
        self._unvisited: list[Any] = [kind]
        while self._unvisited:
            self._visit(self._unvisited.pop())
        self.named: set[str] = set().union(*self._names.values())
        self._keepers = [one for one in self._names if any(map(self._is_state, _kept_by(one).values()))]
        self._sizes: list[int] = []  # of the namespaces, when their data was last listed
        self._data: list[tuple[str, str, Mapping[str, Any]]] = []

    def streams(self) -> set[str]:
        """The global random streams that the code may draw from."""
        return {
            stream for function, names in self._names.items() for stream in _streams_named(function, names)
        }

    def shared(self) -> dict[tuple[str, str], Any]:
        """The data in classes, modules and functions that the code names, by (holder, name)."""
        if (sizes := [len(namespace) for _, namespace in self._namespaces.values()]) != self._sizes:
            self._sizes, self._data = sizes, self._data_in(self._namespaces.values())
        kept = self._data_in((one.__qualname__, _kept_by(one)) for one in self._keepers)
        return {(label, name): _owner_of(namespace.get(name)) for label, name, namespace in self._data + kept}

    def _data_in(
        self, holders: Iterable[tuple[str, Mapping[str, Any]]]
    ) -> list[tuple[str, str, Mapping[str, Any]]]:
        return [
            (label, name, namespace)
            for label, namespace in holders
            for name in sorted(self.named.intersection(namespace))
            if not name.startswith("__") and self._is_state(namespace[name])
        ]

    def _is_state(self, value: Any) -> bool:
        value = _owner_of(value)
        if isinstance(value, type | FunctionType | ModuleType) or _stream_of(value):
            return False
        return is_data(value) or (
            callable(value) and _is_the_modellers(type(value).__module__, self._package)
        )

    def _visit(self, thing: Any) -> None:
        if isinstance(thing, FunctionType):
            if thing not in self._names and _is_the_modellers(thing.__module__, self._package):
                self._visit_function(thing)
        elif isinstance(thing, type):
            if thing in self._classes:
                return
            self._classes.add(thing)
            for base in thing.__mro__:
                if id(base) not in self._namespaces and _is_the_modellers(base.__module__, self._package):
                    self._namespaces[id(base)] = base.__name__, vars(base)
                    self._unvisited += functions_of(base)
        elif not (type(thing) in SCALARS or isinstance(thing, ModuleType)):
            self._unvisited.append(type(_owner_of(thing)))

    def _visit_function(self, function: FunctionType) -> None:
        self._names[function] = names = names_in(function.__code__).union(kept := _kept_by(function))
        self._unvisited += kept.values()
        if vars(function):
            self._namespaces[id(function)] = function.__qualname__, vars(function)
        scopes = [function.__globals__]
        modules = (one for name in sorted(names) if isinstance(one := scopes[0].get(name), ModuleType))
        scopes += [vars(module) for module in modules if _is_the_modellers(module.__name__, self._package)]
        for scope in scopes:
            self._namespaces[id(scope)] = scope.get("__name__", "").rpartition(".")[2], scope
            self._unvisited += [scope[name] for name in sorted(names & scope.keys())]

    def is_only_written(self, name: str) -> bool:
        """Whether the name is like a log, or a count that is only printed. No result can depend on it."""
        uses = self._uses(name)
        return bool(uses) and not any(_is_read(*use, name) for use in uses or ())

    def is_memo(self, name: str) -> bool:
        """Whether the name is a cache: it is read only by key, and only by the functions that fill it."""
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


def _owner_of(value: Any) -> Any:
    """The object of a bound method. With `next_id = count().__next__`, the counter holds the state."""
    return value.__self__ if isinstance(value, _BOUND) and value.__self__ is not None else value


def _kept_by(function: FunctionType) -> dict[str, Any]:
    """The function's default arguments and closure variables, which persist between calls."""
    if not (function.__closure__ or function.__defaults__ or function.__kwdefaults__):
        return {}
    code = function.__code__
    parameters = code.co_varnames[: code.co_argcount]
    defaults = dict(zip(parameters[::-1], (function.__defaults__ or ())[::-1], strict=False))
    defaults |= function.__kwdefaults__ or {}
    kept = {name: value for name, value in defaults.items() if type(value) not in SCALARS}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it has no value yet
            kept[name] = cell.cell_contents
    return kept


def _stream_of(value: Any) -> str | None:
    """The name of the global random stream, if `value` is one."""
    if value is _owner_of(random.random):
        return "random"
    numpy_random = sys.modules.get("numpy.random")
    return "numpy.random" if numpy_random and value is _owner_of(numpy_random.rand) else None


def _streams_named(function: FunctionType, names: frozenset[str]) -> set[str]:
    """The global streams whose functions this function names, directly or through their module."""
    values = [function.__globals__[name] for name in names & function.__globals__.keys()]
    modules = {value.__name__ for value in values if isinstance(value, ModuleType)}
    modules |= {"numpy.random"} if "numpy" in modules and "random" in names else set()
    for module in modules & {"random", "numpy.random"}:
        values += [vars(import_module(module)).get(name) for name in names]
    return {stream for value in values if (stream := _stream_of(_owner_of(value)))}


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
