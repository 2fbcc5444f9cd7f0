"""Basic models that a file describes, such as a DYNAMO listing. Each instance has its own ports.

Invariant: `file` stays as it was written, so no digest, checkpoint or frame depends on where the project is
stored. Each process finds the file for itself.
"""

import inspect
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final

from cotick.errors import ModelError, suggestion
from cotick.kernel.node import Node
from cotick.model.atomic import Atomic
from cotick.model.entity import Resolution
from cotick.model.ports import Port
from cotick.scenario.source import files_like, is_file
from cotick.values.files import DataFile, Project, current_project
from cotick_protocol.names import name_fault

_SERIES: Final = "cotick.scenario.series.model:TimeSeries"

# By suffix, the class that runs such a file. It is imported when a scenario names one.
KINDS: Final = {
    ".dyn": "cotick.library.dynamo:Dynamo",
    ".dynamo": "cotick.library.dynamo:Dynamo",
    ".fmu": "cotick.library.fmi:Fmu",
    ".csv": _SERIES,
    ".tsv": _SERIES,
}

_CORE: Final = ("cotick.kernel.", "cotick.scenario.")


def kind_of(file: str | Path) -> str | None:
    return KINDS.get(Path(file).suffix.lower())


def is_series(file: str | Path) -> bool:
    """A model may write a CSV file, so mentioning one does not make it part of the scenario."""
    return kind_of(file) == _SERIES


class _PortsOfTheInstance:
    def __init__(self, declared: dict[str, Port[Any]]) -> None:
        self.declared = declared

    def __get__(self, model: "FileModel | None", owner: type) -> dict[str, Port[Any]]:
        if model is None:
            return self.declared
        ports = dict(model.ports())
        for name, port in ports.items():
            if fault := name_fault(name) or ("it is taken" if name[0] == "_" or hasattr(owner, name) else ""):
                raise ModelError(
                    f"{model.file} cannot have a port called {name!r}: {fault}; give it an alias"
                )
            port.__set_name__(owner, name)
        vars(model)["_ports"] = ports = self.declared | ports
        return ports


class FileModel(Atomic, Resolution[Any], hooks="ports", derived="_ports _callers_folder location"):
    """The base of models that a file describes: `Dynamo`, `Fmu` and `TimeSeries`.

    A subclass reads the file at `location`, and defines `ports`.
    """

    file: Final[str]  # relative to the Python file that makes the model, or to the scenario
    mapping: Final[dict[str, str]] = {}  # as a resolution: the file's variable for each public field

    _callers_folder = None

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        cls._ports = _PortsOfTheInstance(cls._ports)  # type: ignore[assignment]

    if not TYPE_CHECKING:

        def __init__(self, file=None, **values):
            # Only the call shows which Python file `file` is relative to.
            caller = inspect.currentframe().f_back.f_globals
            if isinstance(file, DataFile):
                file = file.name
            elif not caller.get("__name__", "").startswith(_CORE):
                self._callers_folder = Path(caller.get("__file__", "prompt")).absolute().parent
            super().__init__(**values, **{} if file is None else {"file": str(file)})

    def _take_origin(self, original: "FileModel") -> None:
        self._callers_folder = original._callers_folder

    def _prepare(self) -> None:
        self._ports  # noqa: B018  # report a mistake in the file where the model is made

    def ports(self) -> Mapping[str, Port[Any]]:
        """Returns the file's ports by name, such as `{"speed": Output[float]()}`.

        It may read the file and `Final` fields. It runs when the model is made, so check the fields' values
        here too.
        """
        return {}

    def check_file(self, until_ns: int | None) -> None:
        """Override this for checks that are too slow for `ports`. It runs once, before the run.

        `until_ns` is the run's end time in nanoseconds, or None.
        """

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and not hasattr(type(self), name) and name in self._ports:
            return self._ports[name].__get__(self)
        return object.__getattribute__(self, name)

    @cached_property
    def location(self) -> Path:
        """The file's path: beside the Python file that made this model, or else in the scenario's folders."""
        if not kind_of(self.file):
            raise ModelError(
                f"the name of a model file ends in {' or '.join(KINDS)}; {self.file!r:.80} does not"
            )
        name = self.file.replace("\\", "/")
        if self._callers_folder and is_file(self._callers_folder / name):
            return (self._callers_folder / name).resolve()
        project = current_project() or Project(Path())
        home = project.folders[0]
        folders = {home.resolve(), *(file.parent for file in project.files)}
        found = {path.resolve() for folder in folders if is_file(path := folder / name)}
        # The name may have come from the bus, so it must not reach a file outside the project.
        found = {path for path in found if path in project.files or any(map(path.is_relative_to, folders))}
        # Prefer the folders of the scenario and its code to those of other model files.
        naming = {home, *(file.parent for file in project.files if not kind_of(file))}
        found = found & {(folder / name).resolve() for folder in naming} or found
        if len(found) > 1:
            raise ModelError(f"{name} may mean {' or '.join(sorted(map(str, found)))}; rename one")
        if not found:
            path = (self._callers_folder or home) / name
            alike = files_like(path)
            raise ModelError(
                f"there is no file {path}" + (f"; {suggestion(path.name, alike)}" if alike else "")
            )
        return found.pop()


def file_models(root: Node) -> list[FileModel]:
    """The file models that have been built. An entity's resolutions are built only when they start."""
    return [node.model for node in root.walk() if isinstance(node.model, FileModel)]
