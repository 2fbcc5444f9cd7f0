"""The descriptions on the page: a scenario's opening comment, and its models' docstrings."""

import inspect
import platform
from functools import cache
from itertools import takewhile
from pathlib import Path
from types import FunctionType
from typing import Any, Final

from cotick.model.base import Model
from cotick.model.description import describe
from cotick.runs.folder import Manifest
from cotick.scenario import Scenario
from cotick.version import __version__
from cotick_protocol.time import to_seconds
from cotick_protocol.topics import VERSION

_LONGEST: Final = 600
_FRAMEWORK: Final = ("cotick.model.", "cotick.scene", "cotick.scenario.", "builtins", "typing")


def about(scenario: Scenario, manifest: Manifest) -> dict[str, Any]:
    """The fields of the `about` entry."""
    return {
        "versions": {"cotick": __version__, "protocol": VERSION, "Python": platform.python_version()},
        "description": _opening_comment(Path(manifest.scenario)),
        "until": None if manifest.until_ns is None else to_seconds(manifest.until_ns),
        "start": manifest.start,
        "zone": manifest.zone,
        "record": manifest.record,
        "fields": manifest.fields,
        "expectations": len(scenario.expectations),
    }


def _opening_comment(path: Path) -> str:
    if path.suffix.lower() not in (".yaml", ".yml") or not path.is_file():
        return ""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = [line.lstrip("#").strip() for line in takewhile(lambda line: line.startswith("#"), file)]
    return _first_paragraph("\n".join(line for line in lines if not line.startswith("yaml-language-server")))


@cache
def described(kind: type) -> dict[str, Any]:
    """One class's entry in the `models` of a `layout` entry. Empty parts are left out."""
    names = describe(kind).builders
    found = {
        "doc": _class_doc(kind),
        "resolutions": {name: doc for name in names if (doc := _resolution_doc(kind, name))},
        "select": _method_doc(kind, "select"),
    }
    return {key: value for key, value in found.items() if value}


def _own_classes(kind: type) -> list[type]:
    return [base for base in kind.__mro__ if not base.__module__.startswith(_FRAMEWORK)]


def _class_doc(kind: type) -> str:
    return _first_paragraph(next(filter(None, (base.__doc__ for base in _own_classes(kind))), ""))


def _method_doc(kind: type, name: str) -> str:
    methods = (vars(base)[name] for base in _own_classes(kind) if name in vars(base))
    return _first_paragraph(next(filter(None, (method.__doc__ for method in methods)), ""))


def _resolution_doc(kind: type, name: str) -> str:
    """Its method's docstring, or else that of the one model class which the method names."""
    if doc := _method_doc(kind, name):
        return doc
    method = inspect.unwrap(getattr(kind, name, kind))  # a foreign entity's resolutions have no methods
    if not inspect.isfunction(method):
        return ""
    models = _models_among(_named_by(method)) or _models_among([method.__annotations__.get("return")])
    return _first_paragraph(models.pop().__doc__ or "") if len(models) == 1 else ""


def _named_by(method: FunctionType) -> list[object]:
    """The globals and enclosing variables that it uses, and what it takes from modules."""
    names = method.__code__.co_names
    named = [*map(method.__globals__.get, names), *inspect.getclosurevars(method).nonlocals.values()]
    return named + [vars(one).get(name) for one in named if inspect.ismodule(one) for name in names]


def _models_among(values: list[object]) -> set[type]:
    return {one for one in values if isinstance(one, type) and issubclass(one, Model)}


def _first_paragraph(text: str) -> str:
    paragraph = " ".join(inspect.cleandoc(text).partition("\n\n")[0].split())
    return paragraph if len(paragraph) <= _LONGEST else f"{paragraph[:_LONGEST]}…"
