"""Runs model files as modules.

Invariants: a file is executed once in a process, however it is reached, until `forget_edited` finds an edit.
`sys.path` is never changed, and no module gets a file's bare name unless the user's program imports it. So a
model called `queue.py` hides nothing, and two folders can each have a `helper.py`.

Each folder is a package with a generated name. A model file has its own `__import__`, which resolves `import
helper` in that package if the file is there. An importlib finder cannot do that: it is not told who imports,
and it is skipped once `sys.modules` has any `helper`.
"""

import builtins
import hashlib
import importlib
import importlib.util
import os
import sys
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any, Final

from cotick.errors import InputError
from cotick.values.files import current_project
from cotick.values.registries import MODEL_PACKAGE_PREFIX

NEVER_BESIDE: Final = sys.stdlib_module_names | {"cotick", "cotick_protocol", "__main__"}

# Like `sys.modules`, these belong to the process. Their keys are paths, so scenarios cannot collide in them.
_folders: Final[dict[str, Path]] = {}  # by the name of the package
_modules: Final[dict[Path, ModuleType]] = {}
_sources: Final[dict[Path, tuple[ModuleSpec | None, bytes]]] = {}  # a reload gives a module a new spec
_stems: Final[set[str]] = set()  # of the files that have been executed here
_run_with: Final[dict[Path, list[Path]]] = {}  # by file: the files that it imported for the first time
_moves_to: Final[dict[Path, Path]] = {}  # by file: the working folder that it changes to, if any
_lock: Final = threading.RLock()  # so that no thread gets a module that is still being executed
_real_path: Final = cache(os.path.realpath)  # of a module that has been imported


def import_file(file: Path) -> ModuleType:
    """The module of a Python file, given by its resolved path."""
    with _lock:
        before = _working_folder()
        module = _executed(file) or _execute(file)
        if (after := _working_folder()) != before:
            _moves_to[file] = after
        elif file in _moves_to:  # the file does not run again, but its models expect that folder
            os.chdir(_moves_to[file])
    _add_to_project(_run_with.get(file, []))
    return module


def forget_edited() -> None:
    """An edited file will be executed again. So will its folder's others, which may hold its classes."""
    with _lock:
        own = {file: package for file, module in _modules.items() if (package := _own_package(module))}
        stale = {package for file, package in own.items() if _is_edited(file)}
        for file in (file for file, package in own.items() if package in stale):
            module = _modules.pop(file)
            _moves_to.pop(file, None)
            for name in [name for name, one in list(sys.modules.items()) if one is module]:
                del sys.modules[name]
        for name in [name for name in list(sys.modules) if name.partition(".")[0] in stale] if stale else ():
            del sys.modules[name]


def check_reloaded(files: Iterable[Path]) -> None:
    """Raises InputError for an edited file whose module is the user's program's, and has the old code."""
    files = [file for file in files if file.suffix == ".py"]
    _find_imported(files)
    for file in files:
        module = _modules.get(file)
        if not module or _own_package(module) or module.__name__ == "__main__":
            continue
        if file not in _sources or _sources[file][0] is not module.__spec__:
            _sources[file] = module.__spec__, file.read_bytes()
        elif _is_edited(file):
            raise InputError(
                f"{file.name} has changed since your program imported it; "
                f"call `importlib.reload` on the module {module.__name__}, or restart Python"
            )


def executions_of(files: Iterable[Path]) -> dict[Path, object]:
    """For each file that has been executed, an object that is replaced if it is executed again."""
    return {file: _modules[file].__spec__ for file in files if file in _modules}


def _own_package(module: ModuleType) -> str | None:
    return module.__name__.partition(".")[0] if module.__name__.startswith(MODEL_PACKAGE_PREFIX) else None


def _is_edited(file: Path) -> bool:
    with suppress(OSError):  # a file that is gone has no newer code
        return file.read_bytes() != _sources[file][1]
    return False


def _working_folder() -> Path:
    with suppress(FileNotFoundError):  # it has been deleted
        return Path.cwd()
    return Path()


def _add_to_project(files: list[Path]) -> None:
    """Adds files that were imported by a computed name, so that their declarations are visible too."""
    if project := current_project():
        project.include(files)


def _execute(file: Path) -> ModuleType:
    name = f"{package_of(file.parent)}.{file.stem.replace('.', '-')}"
    spec = importlib.util.spec_from_file_location(name, file, loader=_Loader(name, str(file)))
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _executed(file: Path) -> ModuleType | None:
    """The file's module. It may be one that the user's program has imported, or `__main__`."""
    _find_imported([file])
    return _modules.get(file)


def _find_imported(files: Iterable[Path]) -> None:
    """Notes the modules that the user's program has made of these files. It may have thousands of others."""
    wanted = {str(file) for file in files if file not in _modules}
    names = tuple({Path(file).name for file in wanted})
    for name, module in sys.modules.copy().items() if wanted else ():
        origin = module.__dict__.get("__file__") if type(module) is ModuleType else None
        alike = isinstance(origin, str) and origin.endswith(names)
        if alike and not name.startswith(MODEL_PACKAGE_PREFIX) and _real_path(origin) in wanted:
            _modules.setdefault(Path(_real_path(origin)), module)


def package_of(folder: Path) -> str:
    """The name of the package that stands for a folder."""
    name = MODEL_PACKAGE_PREFIX + hashlib.sha256(os.fsencode(folder)).hexdigest()[:12]
    if name not in sys.modules:
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = [str(folder)]
        sys.modules[name] = importlib.util.module_from_spec(spec)
        _folders[name] = folder
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
    return name


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        """The user's program gets the module of a file that a run has executed, and so the same classes."""
        is_own = name.startswith(MODEL_PACKAGE_PREFIX)
        if not is_own and (name in NEVER_BESIDE or name.rpartition(".")[2] not in _stems):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and isinstance(spec.loader, SourceFileLoader):
            earlier = _modules.get(Path(spec.loader.path).resolve())
            if is_own or (earlier and _own_package(earlier)):
                spec.loader = _Loader(name, spec.loader.path)
                return spec
        return spec if is_own else None


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        file = Path(self.path).resolve()
        if (earlier := _executed(file)) and earlier is not module:  # otherwise it is being reloaded
            sys.modules[self.name] = earlier
            return
        root = _folders[self.name.partition(".")[0]]
        in_package = file.with_name("__init__.py").exists()
        importer = _Importer(file, (root,) if in_package else (file.parent, root))
        vars(module)["__builtins__"] = {**vars(builtins), "__import__": importer}
        first = len(_modules)
        _modules[file] = module
        _sources[file] = module.__spec__, (source := self.get_data(self.path))
        _stems.add(file.stem)
        _add_to_project([file])
        try:
            # Bypass the bytecode cache, which misses an edit of the same size within one second.
            exec(self.source_to_code(source, self.path), vars(module))
        except BaseException:
            del _modules[file]
            raise
        _run_with[file] = list(_modules)[first:]


class _Importer:
    """The `__import__` of one model file."""

    def __init__(self, file: Path, folders: tuple[Path, ...]) -> None:
        self.file = file
        self.folders = folders
        self.packages: dict[str, str | None] = {}  # an import inside a transition must not read the disk

    def __call__(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        first = name.partition(".")[0]
        if not level and first not in self.packages:
            self.packages[first] = self._package_with(first)
        if level or not (package := self.packages[first]):
            return builtins.__import__(name, globals, locals, fromlist or (), level)
        module = builtins.__import__(f"{package}.{name}", globals, locals, fromlist or ())
        return module if fromlist else sys.modules[f"{package}.{first}"]

    def _package_with(self, name: str) -> str | None:
        if name in NEVER_BESIDE:
            return None
        for folder in self.folders:
            module, package = folder / f"{name}.py", folder / name
            # A `sumo.py` that imports sumo means the installed one. So does a mere folder of that name.
            if (module.is_file() and module != self.file) or (package / "__init__.py").is_file():
                return package_of(folder)
            if package.is_dir() and not _is_installed(name):
                return package_of(folder)
        return None


def _is_installed(name: str) -> bool:
    spec = importlib.util.find_spec(name)
    return bool(spec and spec.origin)


def without_made_up_names(text: str) -> str:
    for name in list(_folders):
        text = text.replace(f"{name}.", "").replace(name, ".")
    return text
