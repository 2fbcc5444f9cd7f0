"""surface.txt has every name that the released manual shows, with its parameters, fields or flags.

A parameter has its place before a colon unless it is a keyword alone, and `!` if it is required.
"""

import inspect
import pkgutil
import re
from enum import Enum
from pathlib import Path

import pytest
import typer

from cotick.cli.commands import application
from cotick.model.base import Model
from cotick.monitor.catalogue import CATALOGUE

# The classes that a program meets without naming them.
UNNAMED = {
    "any model": "cotick.model.base.Model",
    "run()": "cotick.launch.result.Result",
    "load()": "cotick.runs.tables.StoredRun",
}


def promised():
    text = Path(__file__).with_name("surface.txt").read_text(encoding="utf-8")
    lines = (line.partition(" = ") for line in text.splitlines())
    return {name: parts.split() for name, _, parts in lines}


def parameters(function):
    given = (each for each in inspect.signature(function).parameters.values() if each.name != "self")
    for place, each in enumerate(given):
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            where = "" if each.kind is each.KEYWORD_ONLY else f"{place}:"
            yield f"{where}{each.name}{'!' if each.default is each.empty else ''}"


def parts_of(thing):
    if not inspect.isclass(thing):
        return list(parameters(thing)) if inspect.isfunction(thing) or inspect.ismethod(thing) else []
    if issubclass(thing, Enum):
        return [f"{member.name}={member.value}" for member in thing]
    if issubclass(thing, Model):
        return [field.name + "!" * field.required for field in thing._fields.values()]
    return list(parameters(thing if issubclass(thing, tuple) else thing.__init__))


def in_python(name):
    """The parts of a name, or None if it is gone."""
    if name in UNNAMED:
        return []
    path, _, last = name.rpartition(".")
    owner = pkgutil.resolve_name(UNNAMED.get(path, path))
    if hasattr(owner, last):
        return parts_of(getattr(owner, last))
    annotated = any(last in inspect.get_annotations(base) for base in getattr(owner, "__mro__", ()))
    return [] if annotated else None


def commands(name, command):
    if below := getattr(command, "commands", None):
        for word, each in below.items():
            yield from commands(f"{name} {word}", each)
    else:
        names = [(flag, each.required) for each in command.params for flag in each.opts if flag[0] == "-"]
        yield name, [flag + "!" * required for flag, required in names]


def breaks(before, now):
    """What a program that was written against `before` would stumble over."""
    for name, parts in before.items():
        if now.get(name) is None:
            yield f"{name} is gone"
            continue
        for part in parts:
            if not {part, part.removesuffix("!")} & set(now[name]):
                yield f"{name} has lost {part}"
        yield from (f"{name} now needs {part}" for part in now[name] if part[-1] == "!" and part not in parts)


def test_what_was_promised_is_kept():
    now = {name: in_python(name) for name in promised() if not name.startswith(("$ ", "metric "))}
    now |= commands("$ cotick", typer.main.get_command(application()))
    now |= {f"metric cotick_{name}": [family.kind] for name, family in CATALOGUE.items()}
    assert list(breaks(promised(), now)) == []


@pytest.mark.parametrize(
    ("now", "broken"),
    [
        ({"f": ["0:a", "1:b", "c"], "g": []}, []),
        ({"g": []}, ["f is gone"]),
        ({"f": ["0:a!", "b"]}, ["f has lost 1:b"]),
        ({"f": ["0:a!", "1:b", "c!"]}, ["f now needs c!"]),
    ],
)
def test_a_break_is_told_from_an_addition(now, broken):
    assert list(breaks({"f": ["0:a!", "1:b"]}, now)) == broken


def test_a_name_that_is_gone_is_noticed():
    assert in_python("cotick.Atomic.hold") and in_python("cotick.Atomic.held") is None


def test_what_was_promised_is_still_in_the_manual():
    pages = (Path(__file__).parents[2] / "docs").glob("**/*.md")
    words = set(re.findall(r"[\w-]+", " ".join(page.read_text(encoding="utf-8") for page in pages)))
    names = {name: parts for name, parts in promised().items() if not name.startswith("cotick_protocol.")}
    wanted = re.findall(r"-*[A-Za-z_][\w-]*", " ".join([*names, *map(" ".join, names.values())]))
    assert set(wanted) - words == set()
