"""The files of one scenario, and a file of data that a model reads."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final

from pydantic_core import core_schema

from cotick.values.registries import Scope, current_scope

if TYPE_CHECKING:
    from cotick.dates import Calendar


class Project(Scope):
    """The context of a run: what its models' names for files, Variants and message types refer to.

    Whatever runs a model's code enters the project first. Each thread and each task is in its own.
    """

    files: frozenset[Path]
    calendar: "Calendar | None" = None  # if the scenario has a `start`

    def __init__(self, *folders: Path) -> None:
        """A relative name is looked for in each folder in turn."""
        self.folders = tuple(folder.absolute() for folder in folders)
        self.files = frozenset()

    def include(self, files: Iterable[Path]) -> None:
        self.files = _interned(self.files.union(files))

    def path_of(self, name: str) -> Path:
        """If no folder has the file, where the first would have it."""
        paths = [folder / name.replace("\\", "/") for folder in self.folders]
        return next(filter(Path.exists, paths), paths[0]) if paths[1:] else paths[0]

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Not to be held across a generator's `yield`, since the generator's driver would be in it too."""
        token = current_scope.set(self)
        _entered.append(self)
        try:
            yield
        finally:
            _entered.remove(self)
            current_scope.reset(token)


_entered: Final[list[Project]] = []  # by any thread


@cache
def _interned(files: frozenset[Path]) -> frozenset[Path]:
    """Each message's type is looked up by this set. Two equal sets would be compared path by path."""
    return files


def current_project() -> Project | None:
    scope = current_scope.get()
    return scope if isinstance(scope, Project) else None


def _project_of_this_thread() -> Project:
    """A thread that a model has started inherits no context. It belongs to the run, if there is only one."""
    if project := current_project():
        return project
    running = set(_entered)
    return running.pop() if len(running) == 1 else Project(Path())


@dataclass(frozen=True)
class DataFile:
    """The type of a field that names a file. The file counts among the scenario's, as its code does.

    Only the name is state, so a run's digest does not depend on where its project lies.
    """

    name: str

    @property
    def path(self) -> Path:
        return _project_of_this_thread().path_of(self.name)

    def companions(self) -> Iterable[Path]:
        """A subclass gives here the files that this one names in turn."""
        return ()

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_before_validator_function(
            lambda given: {"name": str(given)} if isinstance(given, str | Path) else given, handler(source)
        )
