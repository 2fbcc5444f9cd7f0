"""Writes the generated parts of the reference from the code: `python docs/generate.py`."""

import ast
import inspect
import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from enum import Enum
from functools import cache
from importlib import import_module
from itertools import takewhile
from pathlib import Path
from typing import Any

import typer

from cotick.cli import control, deploy, device_flags, groups
from cotick.cli.commands import application
from cotick.model.base import Model

REFERENCE = Path(__file__).parent / "reference"
MARK = "<!-- docs/generate.py writes the rest of this page. -->\n"

# Each section of commands lasts until the next one's first command, in the order of `cotick --help`.
FIRST_COMMANDS = {
    "cotick run": "Running",
    "cotick status": "Steering a run",
    "cotick ui": "Reading results",
    "cotick verify": "Studies",
    "cotick dynamo": "Scenarios and files",
    "cotick device decode": "Devices",
    "cotick deploy compose": "Deploying",
    "cotick import sumo": "Importing",
}
FLAG_GROUPS = {
    "Run settings": [groups.Experiment],
    "Recovery": [groups.Recovery],
    "Logs and metrics": [groups.Monitoring],
    "Finding a run": [control.Target],
    "Login": [groups.Login],
    "Device connection": [device_flags.Subject],
    "Deployment": [deploy.Layout, deploy.Image, deploy.DeployedRecovery],
}
ARGUMENTS_DESCRIBED_BY_HAND = ("SCENARIO", "DIR", "[DIR]")

# By page and section, the names in the order of reading. A name in a module's `__all__` that is not listed
# goes at the end of that module's last section. `module:Name` is a class that is used but never imported.
SECTIONS: dict[str, list[tuple[str, str, str]]] = {
    "python.md": [
        ("Basic models", "cotick", "cotick.model.base:Model Atomic Stepped invariant date_at"),
        ("Ports", "cotick", "cotick.model.ports:Port Input Signal Output Inputs Outputs DefinedUnit"),
        ("Messages and values", "cotick", "Message message_type register_type Variant"),
        ("Agents", "cotick", "Agent cotick.model.agent:Deliberating Rule"),
        ("Entities", "cotick", "Entity Resolution resolution Switch Switched Tolerance"),
        ("Resolution controllers", "cotick", "Switching Threshold Follow"),
        ("Networks", "cotick", "Network Coupled network cotick.model.network:Composite"),
        ("Files", "cotick", "DataFile FileModel TimeSeries"),
        ("Errors", "cotick", "CotickError InputError RunError ModelError"),
        ("Results", "cotick", "run cotick.launch.result:Result load cotick.runs.tables:StoredRun"),
        ("Driving a run", "cotick", "Simulation cotick.drive.driver:Driver attach"),
        ("", "cotick.testing", "Bench Timed"),
        ("", "cotick.gym", "Environment"),
        ("", "cotick.scene", "Drawable Line Area Outline Box Circle Label Tint Legend Focus Shape"),
        ("", "cotick.native", "caller scratch_folder"),
        ("", "cotick.gateway.dialects", "Dialect Frame FrameError"),
        ("", "cotick.bus.access", "access_list Permit Role"),
    ],
    "library.md": [
        ("", "cotick.library.continuous", "Continuous crossing"),
        ("", "cotick.library.simulators", "SimPyModel MesaModel"),
        ("", "cotick.library.fmi", ""),
        ("", "cotick.library.dynamo", ""),
        ("", "cotick.library.city", "City Lab Junction Origin BenchUnit District DistrictState Trip"),
        ("", "cotick.library.applications", "Application VehicleApplication RoadsideApplication View"),
        ("", "cotick.library.v2x", "Broadcast VehicleState PersonState Hazard SignalStates IntersectionMap"),
        ("", "cotick.library.traffic", "VehicleRoad Vehicles Traffic Car Roadside Driver Controller"),
    ],
}
WHOLE_MODULES = re.compile(r"cotick(\.gym|\.library\.\w+)?")
# Members that only cotick itself uses.
LEFT_OUT = {
    "Port": "value_type scalars compiled_route",
    "DefinedUnit": "meaning",
    "Switch": "held",
    "Tolerance": "allows first_beyond",
    "Result": "__init__",
    "StoredRun": "__init__ write_parquet entries",
    "Continuous": "crossing_signs crossing_gaps",
    "Listing": "runs_called programs program",
    "District": "border_in border_out measured followed sample_period_s longest_step_s",
    "Junction": "unit_station_id",
    "Lab": "steps_a_second",
    "Lessons": "among and_also",
    "SumoConfiguration": "lessons_file",
    "RealController": "heard_s ignored",
    "Sender": "last sent whole_s interval_s repeats corners",
    "Track": "velocity_mps speed_mark measured_mps2 doubted former_id changed_s",
    "Tracker": "names misses_m",
    "Arrival": "of at_entry",
    "Car": "steered warned",
    "Demand": "draw under_way",
    "Green": "of",
    "Lights": "following",
    "Radio": "warning_from audience",
    "Road": "lanes_of entry_m",
    "Site": "real_controller",
    "Traffic": "with_cars",
}
# A user subclasses the models of these modules. Any other is complete, so its methods are left out.
OF_BASE_CLASSES = (
    "cotick.model.",
    "cotick.scenario.file_model",
    "cotick.library.continuous",
    "cotick.library.simulators",
)
OF_NO_USE_TO_A_READER = re.compile(
    r', (hooks|derived|kind)="[^"]*"| *# (type: ignore|noqa).*|@start_folder_kept.*\n'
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


def row(parameter: Any) -> tuple[str, ...]:
    default = parameter.default.value if isinstance(parameter.default, Enum) else parameter.default
    remarks = [
        parameter.help,
        "Repeatable." * parameter.multiple,
        f"Default: `{default}`." if default else "",
    ]
    variable = f"`{parameter.envvar}`" if parameter.envvar else ""
    # No escape of | within a table's code works both in the repository and on the site.
    forms = " or ".join(f"`{form}`" for form in written(parameter).strip("[]").split("|"))
    return forms.replace(" or ", ", ", forms.count(" or ") - 1), " ".join(filter(None, remarks)), variable


def table(parameters: list[Any]) -> str:
    width = 3 if any(each.envvar for each in parameters) else 2
    rows = [("Option", "Meaning", "Variable"), *map(row, parameters)]
    lines = ["| " + " | ".join(cells[:width]) + " |" for cells in rows]
    return "\n".join([lines[0], "|---" * width + "|", *lines[1:]])


def flags_of(classes: list[Any]) -> list[Any]:
    flags = []
    for group in classes:
        app = typer.Typer(add_completion=False)
        app.command()(group)
        flags += filter(is_flag, typer.main.get_command(app).params)
    return flags


def command_line() -> Iterator[str]:
    found = dict(commands("cotick", typer.main.get_command(application())))
    shared = {title: flags_of(classes) for title, classes in FLAG_GROUPS.items()}
    groups_of, others_of = {}, {}
    for name, command in found.items():
        rows = set(map(row, command.params))
        groups_of[name] = [title for title, flags in shared.items() if rows >= set(map(row, flags))]
        covered = {row(each) for title in groups_of[name] for each in shared[title]}
        others_of[name] = [each for each in command.params if row(each) not in covered]

    # A flag outside the groups is described once too, if three commands have it with one meaning.
    loose = {row(each): each for others in others_of.values() for each in others if is_flag(each)}
    uses = Counter(row(each) for others in others_of.values() for each in others)
    grouped = {row(each): each for title in reversed(shared) for each in shared[title]}
    usual = {each.opts[0]: key for key, each in grouped.items() if each.envvar}
    frequent = [each for key, each in loose.items() if uses[key] >= 3 and key not in usual.values()]
    described = {*usual.values(), *map(row, frequent)}

    for name, command in found.items():
        if name in FIRST_COMMANDS:
            yield f"## {FIRST_COMMANDS[name]}"
        yield f"### {name}"
        arguments = [
            written(each)
            for each in sorted(command.params, key=is_flag)
            if each.required or not is_flag(each)
        ]
        yield f"`{' '.join([name, *arguments])}`: {inspect.cleandoc(command.help)}"
        others = [each for each in others_of[name] if written(each) not in ARGUMENTS_DESCRIBED_BY_HAND]
        if own := [each for each in others if row(each) not in described]:
            yield table(own)
        names = [f"[{title.lower()}](#{title.lower().replace(' ', '-')})" for title in groups_of[name]]
        names += [f"`{each.opts[0]}`" for each in others if row(each) in described]
        if names:
            yield f"Common flags: {', '.join(names)}."
    yield "## Common flags"
    yield table(frequent)
    for title, flags in shared.items():
        yield f"### {title}"
        yield table(flags)


def name_of(node: ast.stmt) -> str:
    target = getattr(node, "target", None) or getattr(node, "targets", [None])[0]
    return str(getattr(node, "name", None) or getattr(target, "id", "_"))


def is_shown(member: ast.stmt, owner: type) -> bool:
    name = name_of(member)
    if name.startswith("_") and name not in ("__init__", "__call__"):
        return False
    if name in LEFT_OUT.get(owner.__name__, "").split():
        return False
    is_complete_model = issubclass(owner, Model) and not owner.__module__.startswith(OF_BASE_CLASSES)
    if isinstance(member, ast.FunctionDef):
        overrides = any(name in vars(base) for base in owner.__mro__[1:-1] if name != "__init__")
        return not is_complete_model and not overrides
    if is_complete_model and has_parameters(owner):  # then its other fields are its state
        return bool(re.search(r"\b(Final|Input|Output|Signal)\[", ast.unparse(member)))
    return True


@cache
def has_parameters(model: type) -> bool:
    return "Final[" in inspect.getsource(model)


def declaration(node: ast.stmt, lines: list[str], thing: Any) -> Iterator[str]:
    """Its source, without the bodies of functions."""
    if not isinstance(node, ast.FunctionDef | ast.ClassDef):
        yield from reversed(list(takewhile(is_comment, reversed(lines[: node.lineno - 1]))))
        if docstring := re.fullmatch(r'( *)"""(.*)"""', "".join(lines[node.end_lineno :][:1])):
            yield f"{docstring[1]}# {docstring[2]}"
        yield from assignment(node, lines, thing)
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


def assignment(node: ast.stmt, lines: list[str], owner: Any) -> list[str]:
    value = ast.unparse(getattr(node, "value", None) or ast.Constant(None))
    if node.col_offset and re.match(
        r"_\w+\(", value
    ):  # a private descriptor, whose call tells a user nothing
        summary = vars(vars(owner)[name_of(node)]).get("__doc__")
        return [f"    {name_of(node)} = ..." + f"  # {summary}" * bool(summary)]
    if value.startswith("Literal["):
        return textwrap.wrap(ast.unparse(node).replace("'", '"'), 110, subsequent_indent="    ")
    return lines[node.lineno - 1 : node.end_lineno]


def is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")


def first_line(node: ast.stmt) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


@cache
def parsed(module: Any) -> tuple[ast.Module, list[str]]:
    source = inspect.getsource(module)
    return ast.parse(source), source.splitlines()


def definition(module: Any, name: str) -> tuple[ast.stmt, list[str]]:
    """Of a name in a module, following its imports. It comes with the lines of its file."""
    tree, lines = parsed(module)
    if own := [node for node in tree.body if name_of(node) == name]:
        return own[-1], lines  # any before the last are overloads
    imports = (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
    home = next(node.module for node in imports if name in (alias.name for alias in node.names))
    return definition(import_module(home or ""), name)


def source(module_name: str, name: str) -> str:
    module = import_module(module_name)
    code = "\n".join(declaration(*definition(module, name), getattr(module, name))).strip()
    return OF_NO_USE_TO_A_READER.sub("", code)


def section(module: str, names: list[str]) -> Iterator[str]:
    constants = []
    for each in names:
        home, _, name = each.rpartition(":")
        code = source(home or module, name)
        if re.search(r"^(class|def) ", code, re.MULTILINE):
            yield from (f"### {name}", f"```pyi\n{code}\n```")
        else:
            constants.append(code)
    if constants:
        yield from ("### Type aliases and constants", "```pyi\n" + "\n".join(constants) + "\n```")


def python(sections: list[tuple[str, str, str]]) -> Iterator[str]:
    last_titles = {module: title for title, module, _ in sections}
    for title, module, names in sections:
        listed = " ".join(others for _, home, others in sections if home == module).split()
        is_last = WHOLE_MODULES.fullmatch(module) and title == last_titles[module]
        exported = getattr(import_module(module), "__all__", ()) if is_last else ()
        yield f"## {title or module}"
        yield from section(module, [*names.split(), *(name for name in exported if name not in listed)])


def pages() -> dict[Path, str]:
    generated = {"command-line.md": command_line()} | {page: python(SECTIONS[page]) for page in SECTIONS}
    texts = {}
    for name, blocks in generated.items():
        by_hand = (REFERENCE / name).read_text(encoding="utf-8").partition(MARK)[0]
        texts[REFERENCE / name] = by_hand + MARK + "\n" + "\n\n".join(blocks) + "\n"
    return texts


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
