"""What a condition such as `message(type == "warning")` assumes about the records of a run."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

Names: TypeAlias = tuple[str, ...]


class Text(NamedTuple):
    """A text that a field of the record is compared with."""

    field: str
    text: str
    is_part: bool = False  # as in `"warn" in type`

    def matches(self, value: object) -> bool:
        return isinstance(value, str) and (self.text in value if self.is_part else self.text == value)


@dataclass
class Query:
    kind: str
    texts: list[Text]
    required: dict[str, set[str]]  # by field, the only texts with which a record can fit
    keys: list[Names] = field(default_factory=list)  # what it reads within a field, such as content.speed

    def allows(self, name: str, text: str) -> bool:
        return name not in self.required or text in self.required[name]

    def is_about(self, record: Mapping[str, Any]) -> bool:
        return all(self.allows(name, record[name]) for name in ("source", "port", "type") if name in record)


def query_of(kind: str, arguments: list[ast.expr]) -> Query:
    query = Query(kind, [], {})
    for node in (node for argument in arguments for node in ast.walk(argument)):
        for name, _, texts, is_part in _comparisons(node):
            query.texts += [Text(name, text, is_part) for text in texts]
    for node in _conjuncts(arguments):
        for name, sign, texts, is_part in _comparisons(node):
            if isinstance(sign, ast.Eq | ast.In) and texts and not is_part:
                query.required[name] = set(texts)
    return query


def _conjuncts(nodes: list[ast.expr]) -> Iterator[ast.expr]:
    for node in nodes:
        if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And):
            yield from _conjuncts(node.values)
        else:
            yield node


def _comparisons(node: ast.AST) -> Iterator[tuple[str, ast.cmpop, list[str], bool]]:
    """For each comparison: the name, the operator, the texts, and whether it is a substring test."""
    if not isinstance(node, ast.Compare):
        return
    for left, sign, right in zip([node.left, *node.comparators], node.ops, node.comparators, strict=False):
        if isinstance(sign, ast.Eq | ast.NotEq | ast.In | ast.NotIn):
            if isinstance(left, ast.Name):
                yield left.id, sign, texts_in(right), False
            if isinstance(right, ast.Name):
                yield right.id, sign, texts_in(left), isinstance(sign, ast.In | ast.NotIn)


def texts_in(node: ast.expr) -> list[str]:
    if isinstance(node, ast.List | ast.Tuple):
        return [text for item in node.elts for text in texts_in(item)]
    return [node.value] if isinstance(node, ast.Constant) and isinstance(node.value, str) else []
