"""The public surface as lines of text. `python -m tests.released.surface` adds new ones to surface.txt.

A line is never taken out of that file: a program may rely on it.
"""

import inspect
import re
from enum import Enum
from importlib import import_module
from pathlib import Path

import typer

from cotick.cli.commands import application
from cotick.launch.api import Result
from cotick.model.base import Model
from cotick.monitor.catalogue import CATALOGUE
from cotick.runs.tables import StoredRun

PROMISED = Path(__file__).with_name("surface.txt")
DOCS = Path(__file__).parents[2] / "docs"


def listed():
    """By module, the names in the reference's table, and the pages that describe them."""
    modules = {}
    text = (DOCS / "reference.md").read_text(encoding="utf-8")
    for module, names, links in re.findall(r"^\| `(cotick\S*)` \| (.*?) \| (.*)", text, re.MULTILINE):
        known, pages = modules.setdefault(module, (set(), set()))
        known.update(re.findall(r"`(\w+)`", names))
        pages.update(DOCS / page for page in re.findall(r"\]\((.+?)\)", links))
    return modules


def words_in_code(pages):
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    return set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL))))


def parameters(function):
    """Each has its place unless it is a keyword alone, and is marked if it is required."""
    given = (each for each in inspect.signature(function).parameters.values() if each.name != "self")
    for place, each in enumerate(given):
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            where = "" if each.kind is each.KEYWORD_ONLY else f"{place}:"
            yield f"{where}{each.name}{'!' if each.default is each.empty else ''}"


def constructor(kind, documented):
    if issubclass(kind, Enum):
        return [f"{member.name}={member.value}" for member in kind]
    if issubclass(kind, Model):
        named = (field for field in kind._fields.values() if field.required or field.name in documented)
        return [field.name + "!" * field.required for field in named]
    if kind in (Result, StoredRun):
        return []
    return list(parameters(kind if issubclass(kind, tuple) else kind.__init__))


def own_members(kind, public):
    """Those that neither its constructor nor a public base class accounts for."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith("cotick")]
    members = {name for base in ours for name in (*vars(base), *inspect.get_annotations(base))}
    inherited = {name for base in ours[1:] if base in public for name in dir(base)}
    given = getattr(kind, "_fields", ()) or getattr(kind, "__dataclass_fields__", ())
    return set() if issubclass(kind, Enum) else members - inherited - set(given)


def describe(name, thing, documented, public):
    if not inspect.isclass(thing):
        yield name, list(parameters(thing)) if inspect.isfunction(thing) else []
        return
    yield name, constructor(thing, documented)
    for member in own_members(thing, public) & documented:
        if not member.startswith("_"):
            method = getattr(thing, member, None)
            is_method = inspect.isfunction(method) or inspect.ismethod(method)
            yield f"{name}.{member}", list(parameters(method)) if is_method else []


def commands(name, command):
    if below := getattr(command, "commands", None):
        for word, each in below.items():
            yield from commands(f"{name} {word}", each)
    else:
        names = [(flag, each.required) for each in command.params for flag in each.opts if flag[0] == "-"]
        yield name, sorted(flag + "!" * required for flag, required in names)


def present():
    """By name, its parameters, fields or flags."""
    manual = words_in_code(DOCS.glob("*.md"))
    things = [("any model", Model, manual), ("run()", Result, manual), ("load()", StoredRun, manual)]
    for module, (names, pages) in listed().items():
        documented = manual if module == "cotick" else words_in_code(pages)
        things += [(f"{module}.{name}", getattr(import_module(module), name), documented) for name in names]
    public = [thing for _, thing, _ in things]
    found = dict(line for each in things for line in describe(*each, public))
    found |= commands("$ cotick", typer.main.get_command(application()))
    return found | {f"metric cotick_{name}": [family.kind] for name, family in CATALOGUE.items()}


def promised():
    lines = (line.partition(" = ") for line in PROMISED.read_text(encoding="utf-8").splitlines())
    return {name: parts.split() for name, _, parts in lines}


def breaks(before, now):
    """What a program that was written against `before` would stumble over."""
    for name, parts in before.items():
        if name not in now:
            yield f"{name} is gone"
            continue
        for part in parts:
            if not {part, part.removesuffix("!")} & set(now[name]):
                yield f"{name} has lost {part}"
        yield from (f"{name} now needs {part}" for part in now[name] if part[-1] == "!" and part not in parts)


if __name__ == "__main__":
    surface = present()
    if broken := list(breaks(promised(), surface)):
        raise SystemExit("\n".join(broken))
    lines = (f"{name} = {' '.join(parts)}" if parts else name for name, parts in sorted(surface.items()))
    PROMISED.write_text("\n".join(lines) + "\n", encoding="utf-8")
