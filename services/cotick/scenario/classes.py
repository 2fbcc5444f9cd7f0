"""Finds the class that `file.py:Class` or `package.module:Class` names."""

import copy
import importlib
import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Final, TypeVar

from cotick.errors import InputError, ModelError, suggestion
from cotick.kernel.failure import MODEL_EXCEPTIONS
from cotick.model.atomic import Atomic
from cotick.model.coupled import Coupled
from cotick.model.entity import Entity
from cotick.model.network import Network
from cotick.scenario.dependencies import with_imports
from cotick.scenario.file_model import is_series, kind_of
from cotick.scenario.importing import NEVER_BESIDE, import_file, without_made_up_names
from cotick.scenario.source import Where, existing_file, files_like, is_file, modellers_line
from cotick.values.files import DataFile, Project

T = TypeVar("T")

RUNNABLE: Final = (Atomic, Entity, Network, Coupled)

_NO_NEW_CODE: Final = (
    "{} is not part of the scenario; name it in the scenario file, or in this process's --set"
)


class Classes:
    """One scenario's classes, and the files that they came from."""

    def __init__(self, folder: Path, *, travels: bool = True, project: Project | None = None) -> None:
        self.folder = folder
        self.travels = travels  # whether other processes that load the scenario have the same folder
        self.files: dict[Path, None] = {}
        self.data_files: dict[Path, None] = {}
        self.project = project or Project(folder)
        self._absolute_folder = folder.absolute()
        self._found: dict[str, type] = {}
        self._may_import = True

    def all_files(self) -> list[Path]:
        return with_imports(self.files)

    def without_new_code(self) -> "Classes":
        """A view for names that come from data. It can reach only files that the scenario already has."""
        limited = copy.copy(self)
        limited.files, limited._found = dict.fromkeys(self.all_files()), dict(self._found)
        limited._may_import = False
        return limited

    def note_file(self, text: str) -> bool:
        """Adds a file to the scenario, if the text has the form `file.py:Class` and the file exists."""
        source, name = split_reference(text)
        if not (self._may_import and name and source.endswith(".py")):
            return False
        if exists := is_file(self.path_of(source)):
            self.files[self.path_of(source).resolve()] = None
        return exists

    def note_described_model(self, text: str, where: Where) -> None:
        """Adds a file to the scenario, if the text names one that a `FileModel` can run."""
        if kind_of(text) and not is_series(text) and is_file(self.path_of(text)):
            self.project.include([self._own(text, where)])

    def _own(self, name: str, where: Where) -> Path:
        file = existing_file(self.path_of(name), where)
        if not (self._may_import or file in self.files):
            raise where.error(_NO_NEW_CODE.format(name))
        self.files[file] = None
        return file

    def note_data(self, file: DataFile, where: Where) -> None:
        found = existing_file(file.path if is_file(file.path) else self.path_of(file.name), where)
        self.data_files |= dict.fromkeys([found, *(other.resolve() for other in file.companions())])

    def model(self, reference: str, where: Where) -> type:
        found = self.find(reference, where, RUNNABLE)
        if not issubclass(found, RUNNABLE):
            raise where.error(f"{reference} is not an Atomic, Entity, Network or Coupled")
        return found

    def find(self, reference: str, where: Where, bases: tuple[type, ...] = (object,)) -> type:
        """Finds the class. `bases` only filters the names that an error suggests."""
        if reference not in self._found:
            self._found[reference] = self._look_up(reference, where, bases)
            self.project.include(self.all_files())
        return self._found[reference]

    def path_of(self, name: str) -> Path:
        """A file that the scenario names, as the user would write it if the working folder is the same."""
        name = name.replace("\\", "/")
        moved = self.folder.absolute() != self._absolute_folder
        return (self._absolute_folder if moved else self.folder) / name

    def _look_up(self, reference: str, where: Where, bases: tuple[type, ...]) -> type:
        source, name = split_reference(reference)
        if source.endswith(".py"):
            file = self._own(source, where)
            with self.project.entered():
                return _class_in(_importing(lambda: import_file(file), where), file.name, name, where, bases)
        if kind := kind_of(source):
            if name:
                raise where.error(f"{source} is one model; leave out `:{name:.80}`")
            self._own(source, where)
            found: type = _importing(lambda: pkgutil.resolve_name(kind), where)
            return found
        if not name:
            raise where.error(
                f"{reference!r:.80} names no model; write file.py:Class or package.module:Class"
            )
        if not (self._may_import or source in sys.modules):
            raise where.error(_NO_NEW_CODE.format(source))
        module = self._installed(source, where)
        if file_name := getattr(module, "__file__", None):
            self.files[Path(file_name).resolve()] = None
        return _class_in(module, source, name, where, bases)

    def _installed(self, source: str, where: Where) -> ModuleType:
        def load() -> ModuleType | None:
            try:
                return importlib.import_module(source)
            except ModuleNotFoundError as error:
                if f"{source}.".startswith(f"{error.name}."):
                    return None
                raise

        is_module_name = all(part.isidentifier() for part in source.split("."))
        if module := is_module_name and _importing(load, where):
            return module
        beside = [name for name in files_like(self.path_of("any.py")) if name.endswith(".py")]
        hint = f"; {suggestion(source, beside)}" if beside else ""
        raise where.error(f"{source!r:.80} is neither a .py file nor an installed module{hint}")


def split_reference(reference: str) -> tuple[str, str]:
    """Returns (file or module, class). A colon in a folder's name or after a drive letter is not split at."""
    source, colon, name = reference.rpartition(":")
    if not colon or "/" in name or "\\" in name:
        return reference.strip(), ""
    return source.strip(), name.strip()


def is_model_file(name: str) -> bool:
    return name.endswith(".py") or bool(kind_of(name))


def _class_in(module: ModuleType, source: str, name: str, where: Where, bases: tuple[type, ...]) -> type:
    found = _importing(lambda: getattr(module, name, None), where)
    if isinstance(found, type):
        return found
    names = [
        known
        for known, value in vars(module).items()
        if isinstance(value, type)
        and issubclass(value, bases)
        and not value.__module__.startswith(("cotick.model.", "cotick.values."))
    ]
    if not name:
        raise where.error(f"name a class, as in {source}:Class; {suggestion(Path(source).stem, names)}")
    raise where.error(f"{source} has no class {name!r:.80}; {suggestion(name, names)}")


def _importing(load: Callable[[], T], where: Where) -> T:
    try:
        return load()
    except MODEL_EXCEPTIONS as error:
        raise _import_failure(error, where) from None


def _import_failure(error: BaseException, where: Where) -> InputError:
    if isinstance(error, SyntaxError) and error.filename:
        return Where(error.filename, error.lineno or 1).error(f"{type(error).__name__}: {error.msg}")
    line = modellers_line(error) or where
    reason = str(error) if isinstance(error, ModelError) else f"{type(error).__name__}: {error}"
    hidden = error.name if isinstance(error, ImportError) else None
    if hidden in NEVER_BESIDE and (Path(line.file).parent / f"{hidden}.py").exists():
        reason += f"; for the file beside this one, write `from .{hidden} import ...`"
    return line.error(without_made_up_names(reason))
