"""Loads a Scenario from the file, class or example that the user names."""

import inspect
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from cotick.errors import InputError, suggestion
from cotick.model.base import Model, is_taken
from cotick.model.network import unbuilt_copy
from cotick.scenario.blueprint import Blueprint, Recipe
from cotick.scenario.classes import RUNNABLE, Classes, is_model_file, split_reference
from cotick.scenario.dependencies import with_imports
from cotick.scenario.file_model import FileModel, kind_of
from cotick.scenario.items import Scalar, Table
from cotick.scenario.scenario import Scenario
from cotick.scenario.sections import read_file
from cotick.scenario.shipped import SCENARIO_FILE, examples
from cotick.scenario.source import Where, files_like, is_file
from cotick.values.files import Project
from cotick.working_folder import anchored, reachable


def load_scenario(reference: str, overrides: Sequence[str] = ()) -> Scenario:
    """Reads a YAML file, `file.py:Class`, `package.module:Class` or the example of that name."""
    source, class_name = split_reference(reference)
    is_file_name = is_file(anchored(Path(reference)))
    is_class = is_model_file(source) or (class_name.isidentifier() and not is_file_name)
    name, absolute, blueprint = _of_class(reference) if is_class else _of_file(_scenario_file(reference))
    return Scenario(name, absolute, blueprint, overrides)


def scenario_of(model: Model, overrides: Sequence[str] = (), *, repeatable: bool = False) -> Scenario:
    """The scenario of a model made in Python. It can be built once, or if `repeatable` again from a copy."""
    if not isinstance(model, RUNNABLE):
        raise InputError(f"{model!r:.80} is not an instance of an Atomic, Entity, Network or Coupled")
    kind: type = type(model)
    classes = Classes(Path(), project=project_of(model))
    where = None if kind in RUNNABLE else _definition(kind)
    if where:
        classes.files[Path(where.file).resolve()] = None
    if isinstance(model, FileModel):
        classes.files[model.location] = None
    where = where or Where(kind.__name__, None)
    spare = unbuilt_copy(model) if repeatable and not is_taken(model) else None
    blueprint = Blueprint(classes, Recipe(where, kind, instance=model, spare=spare))
    return Scenario(kind.__name__.lower(), "", blueprint, overrides)


def project_of(model: Model) -> Project:
    """For a model made in Python, a file is in the working folder, or else beside the model's class."""
    kind = type(model)
    origin = None if kind in RUNNABLE else getattr(inspect.getmodule(kind), "__file__", None)
    sources = [Path(origin).resolve()] if origin else []
    project = Project(Path(), *(source.parent for source in sources))
    project.include(with_imports(sources))
    return project


def _scenario_file(reference: str) -> Path:
    path = reachable(Path(reference))
    if is_file(path):
        return path
    # Check this before the examples, or a shipped example would silently run in place of the user's copy.
    if reference and is_file(path / SCENARIO_FILE):
        raise Where(reference).error(f"this is a folder; did you mean {str(path / SCENARIO_FILE)!r}?")
    shipped = examples()
    if reference in shipped:
        return shipped[reference].folder / SCENARIO_FILE
    if path.suffix or path.name != reference or os.path.lexists(path):
        return path  # reading it will report the error
    nearby = [*shipped, *files_like(Path("any.yaml")), *files_like(Path("any.yml"))]
    raise InputError(f"there is no file or example {reference!r:.80}; {suggestion(reference, nearby)}")


def _of_file(path: Path) -> tuple[str, str, Blueprint]:
    """(name, absolute reference, blueprint)"""
    file = path.parent.resolve() / path.name  # a link's paths are relative to the link
    blueprint = read_file(path)
    return file.parent.name if file.name == SCENARIO_FILE else file.stem, str(file), blueprint


def _of_class(reference: str) -> tuple[str, str, Blueprint]:
    source, class_name = split_reference(reference)
    file = reachable(Path(source))
    if is_model_file(source):
        where, classes = Where(source), Classes(file.parent)
        suffix = f":{class_name}" if class_name else ""
        reference = f"{file.parent.resolve() / file.name}{suffix}"
        kind = classes.model(file.name + suffix, where)
    else:
        where, classes = Where(reference, None), Classes(Path(), travels=False)
        kind = classes.model(reference, where)
    if kind_of(source):
        params = Table.of(where, {"file": Scalar(where, file.name, file.name)})
        return file.stem, reference, Blueprint(classes, Recipe(where, kind, params))
    blueprint = Blueprint(classes, Recipe(_definition(kind) or where, kind))
    return kind.__name__.lower(), reference, blueprint


@lru_cache  # finding a class's line parses its whole file
def _definition(kind: type) -> Where | None:
    with suppress(OSError, TypeError):  # a class made at a prompt, or by a call
        return Where(inspect.getfile(kind), inspect.getsourcelines(kind)[1])
    return None
