"""The files of a scenario, and the data files that its models read."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final

from pydantic_core import core_schema

from cotick.values.registries import Scope, current_scope

if TYPE_CHECKING:
    from cotick.dates import Calendar


class Project(Scope):
    """The scope in which a run's names of files, Variants and message types are looked up.

    Enter the project before running a model's code. Each thread and each task has its own current project.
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
        """The path in the first folder that has the file. If none has it, the path in the first folder."""
        paths = _paths_in(self.folders, name)
        return next(filter(Path.exists, paths), paths[0]) if paths[1:] else paths[0]

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Do not `yield` within this block: the generator's caller would be in the project too."""
        token = current_scope.set(self)
        _entered.append(self)
        try:
            yield
        finally:
            _entered.remove(self)
            current_scope.reset(token)


_entered: Final[list[Project]] = []  # by any thread


@lru_cache(maxsize=256)
def _paths_in(folders: tuple[Path, ...], name: str) -> tuple[Path, ...]:
    """A model may ask for its file's path at every step, and making one is slow."""
    return tuple(folder / name.replace("\\", "/") for folder in folders)


@cache
def _interned(files: frozenset[Path]) -> frozenset[Path]:
    """Each message's type is looked up by this set, and identical sets compare faster than equal ones."""
    return files


def current_project() -> Project | None:
    scope = current_scope.get()
    return scope if isinstance(scope, Project) else None


def _project_of_this_thread() -> Project:
    """A thread that a model starts inherits no context. If only one run is going on, use its project."""
    if project := current_project():
        return project
    running = set(_entered)
    return running.pop() if len(running) == 1 else Project(Path())


@dataclass(frozen=True)
class DataFile:
    """The type of a field that names a data file. Read the file through `path`.

    cotick treats the file as part of the scenario, like its code. Only the name is state, so the digest does
    not depend on where the project is stored.
    """

    name: str  # relative to the scenario's folder

    @property
    def path(self) -> Path:
        """Where the file is on this machine."""
        return _project_of_this_thread().path_of(self.name)

    def companions(self) -> Iterable[Path]:
        """Override this to return the other files that this file refers to."""
        return ()

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_before_validator_function(
            lambda given: {"name": str(given)} if isinstance(given, str | Path) else given, handler(source)
        )
