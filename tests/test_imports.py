import ast
import graphlib
import re
from collections import defaultdict
from pathlib import Path

import grimp
import pytest

import cotick
import cotick_protocol

NAMED_TUPLE_API = ("_asdict", "_field_defaults", "_fields", "_make", "_replace")


def test_no_module_imports_itself_by_way_of_others():
    """import-linter compares siblings, and so misses a circle through a package's own `__init__`."""
    graph = grimp.build_graph("cotick", "cotick_protocol", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert set(graphlib.TopologicalSorter(imports).static_order()) == graph.modules  # or CycleError names one


def is_private(name):
    return re.fullmatch(r"_[A-Za-z]\w*", name) and name not in NAMED_TUPLE_API


def private_names(tree):
    """The private names that a module defines, and those that it imports or reads from another object."""
    defined, used = set(), set()
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name) | ast.Name(id=name, ctx=ast.Store()):
                defined.add(name)
            case ast.Attribute(attr=name, ctx=ast.Store()):
                defined.add(name)
            case ast.Attribute(value=ast.Name(id="self" | "cls") | ast.Call(func=ast.Name(id="super"))):
                pass  # a subclass may use what it inherits
            case ast.Attribute(attr=name) | ast.alias(name=name):
                used.add(name)
            case ast.Call(args=[_, ast.Constant(value=str(name)), *_]):  # such as `getattr`
                used.add(name)
    return set(filter(is_private, defined)), set(filter(is_private, used))


def trespasses(sources):
    """`sources` has each file's text by its path. The library's subpackages count as packages."""
    owners, uses = defaultdict(set), []
    for file, text in sources.items():
        package = file.parts[: 3 if "library" in file.parts else 2]
        defined, used = private_names(ast.parse(text))
        for name in defined:
            owners[name].add(package)
        uses += [(file, package, name) for name in sorted(used)]
    return [f"{file}: {name}" for file, package, name in uses if owners[name] and package not in owners[name]]


def test_no_package_uses_the_private_names_of_another():
    folders = [Path(package.__path__[0]) for package in (cotick, cotick_protocol)]
    files = {file.relative_to(folder.parent): file for folder in folders for file in folder.rglob("*.py")}
    assert trespasses({name: file.read_text(encoding="utf-8") for name, file in files.items()}) == []


@pytest.mark.parametrize("use", ["from top.a.x import _hidden", "x._hidden", "getattr(x, '_hidden')"])
def test_a_use_of_a_private_name_is_found(use):
    sources = {Path("top/a/x.py"): "_hidden = 1", Path("top/a/y.py"): use, Path("top/b/z.py"): use}
    assert trespasses(sources) == ["top/b/z.py: _hidden"]
