"""Writes the generated parts of the reference from the code: `python docs/generate.py`."""

import ast
import inspect
import re
from collections import Counter
from collections.abc import Iterator
from enum import Enum
from importlib import import_module
from itertools import takewhile
from pathlib import Path
from typing import Any

import typer

from cotick.cli.commands import application
from cotick.model.base import Model

REFERENCE = Path(__file__).parent / "reference"
MARK = "<!-- docs/generate.py writes the rest of this page. -->\n"
LEAST_COMMANDS_OF_A_COMMON_FLAG = 3

# By page and module, the public names. None stands for the module's `__all__`.
PUBLIC: dict[str, dict[str, str | None]] = {
    "python.md": {
        "cotick": None,
        "cotick.testing": "Bench Timed",
        "cotick.gym": None,
        "cotick.scene": "Drawable Shape Line Area Outline Box Circle Label Tint Legend Focus",
        "cotick.native": "caller scratch_folder",
        "cotick.gateway.dialects": "Dialect Frame FrameError",
        "cotick.bus.access": "access_list Permit Role",
    },
    "library.md": {
        "cotick.library.continuous": "Continuous crossing",
        "cotick.library.simulators": "SimPyModel MesaModel",
        "cotick.library.fmi": None,
        "cotick.library.dynamo": None,
        "cotick.library.city": None,
        "cotick.library.applications": None,
        "cotick.library.v2x": None,
        "cotick.library.traffic": None,
    },
}
# Classes that a program meets without importing them, after the name that leads to them.
IMPLIED = {
    "cotick.Agent": "cotick.model.agent:Deliberating",
    "cotick.Message": "cotick.model.base:Model",
    "cotick.run": "cotick.launch.result:Result",
    "cotick.Simulation": "cotick.drive.driver:Driver",
    "cotick.load": "cotick.runs.tables:StoredRun",
}
# A user subclasses the models of these modules. Any other is complete, so its methods are left out.
OF_BASE_CLASSES = ("cotick.model.", "cotick.library.continuous", "cotick.library.simulators")
OF_NO_USE_TO_A_READER = re.compile(
    r', (hooks|derived)="[^"]*"| *# (type: ignore|noqa).*|@start_folder_kept.*\n'
)


def commands(name: str, command: Any) -> Iterator[tuple[str, Any]]:
    if below := getattr(command, "commands", None):
        for word, each in below.items():
            yield from commands(f"{name} {word}", each)
    else:
        yield name, command


def is_flag(parameter: Any) -> bool:
    return bool(parameter.opts[0].startswith("--"))


def written(parameter: Any) -> str:
    """As it is typed."""
    in_help = parameter.get_help_record(typer.Context(typer.core.TyperCommand("cotick")))[0]
    value = parameter.metavar or "".join(re.findall(r"[\w-]+(?:\|[\w-]+)+", in_help))
    if is_flag(parameter):
        return f"{parameter.opts[0]} {value}".strip()
    value = (value or parameter.name.upper()).strip("[].")
    value += "..." if parameter.nargs == -1 else ""
    return value if parameter.required else f"[{value}]"


def row(parameter: Any) -> str:
    default = parameter.default.value if isinstance(parameter.default, Enum) else parameter.default
    meaning = [parameter.help, "Repeatable." * parameter.multiple]
    cells = (
        f"`{written(parameter)}`",
        "required" if parameter.required else f"`{default}`" if default else "",
        " ".join(filter(None, meaning)),
        f"`{parameter.envvar}`" if parameter.envvar else "",
    )
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def table(rows: list[str]) -> str:
    return "\n".join(["| Argument or flag | Default | Meaning | Variable |", "|---|---|---|---|", *rows])


def command_line() -> Iterator[str]:
    found = dict(commands("cotick", typer.main.get_command(application())))
    flags = [each for command in found.values() for each in command.params if is_flag(each)]
    uses = Counter(map(row, flags))
    by_name = {each.opts[0]: each for each in sorted(flags, key=lambda each: uses[row(each)])}
    often = {row(each) for each in by_name.values() if uses[row(each)] >= LEAST_COMMANDS_OF_A_COMMON_FLAG}
    common = [line for line in uses if line in often]
    yield "## Common flags"
    yield table(common)
    yield "## Commands"
    for name, command in found.items():
        arguments = [written(each) for each in command.params if not is_flag(each)]
        yield f"### {name}"
        yield f"`{' '.join([name, *arguments])}`"
        yield inspect.cleandoc(command.help)
        if own := [row(each) for each in command.params if row(each) not in common]:
            yield table(own)
        if names := [f"`{each.opts[0]}`" for each in command.params if row(each) in common]:
            yield f"[Common flags](#common-flags): {', '.join(names)}."


def name_of(node: ast.stmt) -> str:
    target = getattr(node, "target", None) or getattr(node, "targets", [None])[0]
    return str(getattr(node, "name", None) or getattr(target, "id", "_"))


def is_shown(member: ast.stmt, owner: type) -> bool:
    name = name_of(member)
    if name.startswith("_") and name not in ("__init__", "__call__"):
        return False
    is_complete_model = issubclass(owner, Model) and not owner.__module__.startswith(OF_BASE_CLASSES)
    if isinstance(member, ast.FunctionDef):
        overrides = any(name in vars(base) for base in owner.__mro__[1:-1] if name != "__init__")
        return not is_complete_model and bool(ast.get_docstring(member) or not overrides)
    if is_complete_model and "Final[" in inspect.getsource(owner):  # then its other fields are its state
        return bool(re.search(r"\b(Final|Input|Output|Signal)\[", ast.unparse(member)))
    return True


def declaration(node: ast.stmt, lines: list[str], thing: Any) -> Iterator[str]:
    """Its source, without the bodies of functions."""
    if not isinstance(node, ast.FunctionDef | ast.ClassDef):
        comments = takewhile(is_comment, reversed(lines[: node.lineno - 1]))
        yield from [*reversed(list(comments)), *lines[node.lineno - 1 : node.end_lineno]]
        return
    body = node.body[0]
    head = lines[first_line(node) - 1 : max(first_line(body) - 1, node.lineno)]
    head = [line for line in head if line.strip() and not is_comment(line)]
    rest = lines[body.lineno - 1 : body.end_lineno] if ast.get_docstring(node) else []
    for member in node.body if isinstance(node, ast.ClassDef) else ():
        if is_shown(member, thing):
            rest += declaration(member, lines, thing)
    if not rest and head[-1].endswith(":"):
        head[-1] += " ..."
    yield from ["", *head, *rest]


def is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")


def first_line(node: ast.stmt) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


def definition(module: Any, name: str) -> tuple[ast.stmt, list[str]]:
    """Of a name in a module, following its imports. It comes with the lines of its file."""
    source = inspect.getsource(module)
    tree = ast.parse(source)
    if own := [node for node in tree.body if name_of(node) == name]:
        return own[-1], source.splitlines()  # any before the last are overloads
    imports = (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
    home = next(node.module for node in imports if name in (alias.name for alias in node.names))
    return definition(import_module(home or ""), name)


def entry(module_name: str, name: str) -> Iterator[str]:
    module = import_module(module_name)
    code = "\n".join(declaration(*definition(module, name), getattr(module, name))).strip()
    yield f"### {name}"
    yield f"```pyi\n{OF_NO_USE_TO_A_READER.sub('', code)}\n```"


def python(modules: dict[str, str | None]) -> Iterator[str]:
    for module, names in modules.items():
        yield f"## {module}"
        for name in names.split() if names else import_module(module).__all__:
            yield from entry(module, name)
            if implied := IMPLIED.get(f"{module}.{name}"):
                yield from entry(*implied.split(":"))


def pages() -> dict[Path, str]:
    generated = {"command-line.md": command_line()} | {page: python(PUBLIC[page]) for page in PUBLIC}
    texts = {}
    for name, blocks in generated.items():
        by_hand = (REFERENCE / name).read_text(encoding="utf-8").partition(MARK)[0]
        texts[REFERENCE / name] = by_hand + MARK + "\n" + "\n\n".join(blocks) + "\n"
    return texts


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
