"""The files that a model file imports from its own folder, and the model files that it names.

They are found by reading the source, not by running it. So every process finds the same files, including
those imported inside a function.
"""

import ast
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Final

from cotick.scenario.file_model import is_series, kind_of
from cotick.scenario.importing import NEVER_BESIDE
from cotick.scenario.source import is_file

_LIBRARY: Final = Path(__file__).resolve().parents[1] / "library"


def is_of_library(file: Path) -> bool:
    return file.is_relative_to(_LIBRARY)


def with_imports(model_files: Iterable[Path]) -> list[Path]:
    """Each file, followed by those it imports, directly or not."""
    found: dict[Path, None] = {}
    for model_file in model_files:
        if model_file.name == "__init__.py" and is_of_library(model_file):
            found |= dict.fromkeys([model_file, *_files_of_package(model_file.parent)])
            continue
        unread = [model_file]
        while unread:
            file = unread.pop()
            if file not in found:
                found[file] = None
                unread += reversed(_imported_by(file, model_file.parent))
    return list(found)


@cache
def _files_of_package(folder: Path) -> list[Path]:
    """A package of cotick's library counts whole, since reading its source takes longer than importing it."""
    return sorted(folder.rglob("*.py"))


@cache
def _imported_by(file: Path, home: Path) -> list[Path]:
    return list(_candidates(file, home))


def _candidates(file: Path, home: Path) -> Iterator[Path]:
    above_package = next((folder for folder in home.parents if not (folder / "__init__.py").exists()), home)
    yield from (path.resolve() for name in _described_models(file) if is_file(path := file.parent / name))
    for level, names in _imports(file):
        if level:
            yield from _along(file.parents[min(level, len(file.parents)) - 1], names)
            continue
        if names[0] not in NEVER_BESIDE:
            yield from _along(file.parent, names)
            yield from _along(home, names)
        yield from (other for other in _along(above_package, names) if other.is_relative_to(home))


@cache
def _mentions(file: Path) -> list[ast.AST]:
    """The file's imports, and the strings that may name a file for a `FileModel`."""
    try:
        tree = ast.parse(file.read_bytes() if file.suffix == ".py" else "")
    except (OSError, SyntaxError, ValueError):
        return []  # the error is reported when the file is imported
    mentions: list[ast.AST] = []
    for node in ast.walk(tree):
        match node:
            case ast.Import() | ast.ImportFrom():
                mentions.append(node)
            case ast.Constant(value=str() as text) if kind_of(text) and not is_series(text):
                mentions.append(node)
            case ast.Call(func=ast.Name(id="TimeSeries") | ast.Attribute(attr="TimeSeries")):
                texts = (part for part in ast.walk(node) if isinstance(part, ast.Constant))
                mentions += [text for text in texts if is_series(str(text.value))]
    return mentions


def _described_models(file: Path) -> list[str]:
    return [str(node.value).replace("\\", "/") for node in _mentions(file) if isinstance(node, ast.Constant)]


def _imports(file: Path) -> list[tuple[int, list[str]]]:
    """(leading dots, dotted name) of everything that may be a module."""
    imports = []
    for node in _mentions(file):
        if isinstance(node, ast.Import):
            imports += [(0, alias.name.split(".")) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = node.module.split(".") if node.module else []
            imports += [(node.level, [*module, alias.name]) for alias in node.names]
    return imports


def _along(folder: Path, names: list[str]) -> Iterator[Path]:
    for name in names:
        file, folder = _module_in(folder, name)
        if file:
            yield file


@cache
def _module_in(folder: Path, name: str) -> tuple[Path | None, Path]:
    """The module's file, and the folder for its submodules."""
    files = (folder / name / "__init__.py", folder / f"{name}.py")
    return next((file.resolve() for file in files if file.is_file()), None), folder / name
