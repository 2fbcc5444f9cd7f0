"""What a scenario's models declare, and so which names can occur in a run."""

import ast
import dataclasses
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints, is_typeddict

from pydantic import BaseModel

from cotick.kernel.network_node import NetworkNode
from cotick.kernel.node import Node
from cotick.model.base import Model, ports_of
from cotick.model.description import describe
from cotick.model.entity import Entity
from cotick.model.foreign import Foreign
from cotick.model.ports import Output, Port
from cotick.scenario.queries import Names, Query
from cotick.values.registries import VariantBase, content_types


def may_grow(node: NetworkNode) -> bool:
    return bool(node.network.kinds) or len(node.network_names) > 1 or (node.state.is_open and not node.parent)


class Declared:
    """Made before the run starts, within the scenario's project."""

    def __init__(self, root: Node, files: Iterable[Path] = ()) -> None:
        self.nodes = {node.path: node for node in root.walk()}
        networks = [node for node in self.nodes.values() if isinstance(node, NetworkNode)]
        self.is_fixed = not any(map(may_grow, networks))
        self.kinds = [kind for node in networks for kind in node.network.kinds]
        self._files = files

    def sources(self, kind: str) -> list[str]:
        """The paths of the models that can give records of this kind."""
        return [path for path, node in self.nodes.items() if _is_source(node, kind)]

    def outputs(self, query: Query) -> list[Port[Any]]:
        ports = [
            *(ports_of(self.nodes[path].model) for path in self._sources_of(query)),
            *(describe(kind).ports for kind in self._later_kinds(query)),
        ]
        return [
            port
            for own in ports
            for name, port in own.items()
            if isinstance(port, Output) and name != "y_res"
        ]

    def resolutions(self, query: Query) -> list[str]:
        kinds = [
            *(type(self.nodes[path].model) for path in self._sources_of(query)),
            *self._later_kinds(query),
        ]
        return [
            name
            for kind in kinds
            if issubclass(kind, Entity | Foreign)
            for name in describe(kind).resolutions
        ]

    def message_types(self) -> list[str]:
        return [*content_types.visible(), *self._sent]

    def has_key(self, query: Query, key: Names) -> bool:
        if query.kind == "event" and key[0] == "value":
            ports = (port for port in self.outputs(query) if query.allows("port", port.name))
            return any(type_has(port.value_type.annotation, key[1:]) for port in ports)
        if key[0] == "content":
            typed = (one for name, one in content_types.visible().items() if query.allows("type", name))
            return any(type_has(one.annotation, key[1:]) for one in typed) or any(
                key[1:] in keys for name, keys in self._sent.items() if query.allows("type", name)
            )
        return False

    def _sources_of(self, query: Query) -> list[str]:
        return [path for path in self.sources(query.kind) if query.allows("source", path)]

    def _later_kinds(self, query: Query) -> list[type[Model]]:
        named = query.required.get("source")
        return [] if named and named <= self.nodes.keys() else self.kinds

    @cached_property
    def _sent(self) -> dict[str, set[Names]]:
        """Most messages have no declared type, so a `send` in the models' source counts as one."""
        kinds = {*(type(node.model) for node in self.nodes.values()), *self.kinds}
        modules = {sys.modules.get(base.__module__) for kind in kinds for base in kind.__mro__}
        files = {*self._files, *(Path(getattr(module, "__file__", None) or "") for module in modules)}
        nodes: list[ast.AST] = []
        for file in sorted(file for file in files if file.suffix == ".py"):
            with suppress(OSError, SyntaxError, ValueError):
                nodes += ast.walk(ast.parse(file.read_bytes()))
        sent: dict[str, set[Names]] = {}
        for name, content in _sends(nodes):
            sent.setdefault(name, set()).update(_written_keys(content))
        return sent


def _is_source(node: Node, kind: str) -> bool:
    if kind == "resolution":
        return node.notice_ports[0] == "x_res"
    return kind not in ("event", "structure") or isinstance(node, NetworkNode) == (kind == "structure")


def _sends(nodes: list[ast.AST]) -> Iterator[tuple[str, ast.expr | None]]:
    """The type and the content of each call of `send` whose type is a text, or a constant for one."""
    constants: dict[str, str] = {}
    for node in nodes:
        match node:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant(value=str() as text))
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.Constant(value=str() as text))
            ):
                constants[name] = text
    for node in nodes:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "send":
            given: dict[str | None, ast.expr] = {one.arg: one.value for one in node.keywords}
            given.update(zip(("receiver", "type", "content"), node.args, strict=False))
            for text in _texts(given.get("type"), constants):
                yield text, given.get("content")


def _texts(node: ast.expr | None, constants: Mapping[str, str]) -> list[str]:
    match node:
        case ast.Constant(value=str() as text):
            return [text]
        case ast.Name(id=name) | ast.Attribute(attr=name) if name in constants:
            return [constants[name]]
        case ast.IfExp(body=one, orelse=other):
            return _texts(one, constants) + _texts(other, constants)
    return []


def _written_keys(content: ast.expr | None) -> Iterator[Names]:
    if isinstance(content, ast.Dict):
        for key, value in zip(content.keys, content.values, strict=True):
            if isinstance(key, ast.Constant):
                yield from ((str(key.value), *inner) for inner in [(), *_written_keys(value)])


def type_has(annotation: Any, names: Names) -> bool:
    """Whether the annotation declares this path. The keys of a mapping are not declared."""
    if not names:
        return True
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType, Annotated):
        return any(type_has(one, names) for one in arguments)
    kind = origin or annotation
    if not isinstance(kind, type):
        return False
    if arguments and issubclass(kind, Sequence | Set):
        rest = names[1:] if names[0].removeprefix("-").isdecimal() else names
        return any(type_has(one, rest) for one in arguments)
    fields = _fields_of(kind)
    if names[0] in fields:
        return type_has(fields[names[0]], names[1:])
    subclasses: list[type] = kind.__subclasses__() if fields else []
    return any(type_has(one, names) for one in subclasses)


def _fields_of(kind: type) -> Mapping[str, Any]:
    if issubclass(kind, BaseModel):
        return {name: field.annotation for name, field in kind.model_fields.items()}
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind)] + ["kind"] * issubclass(kind, VariantBase)
    elif is_typeddict(kind):
        names = list(kind.__annotations__)
    else:
        return {}
    try:
        hints = get_type_hints(kind)
    except NameError:  # one that only a type checker can resolve
        hints = {}
    return {name: hints.get(name) for name in names}
