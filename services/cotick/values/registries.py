"""The names by which outside data may choose a class: those of Variants, and of message types.

Two scenarios in one process may use one name for different classes. So a name is looked up in a scope, which
is the code of one scenario. Invariant: a scope never sees what another scenario's model files declare.
"""

import sys
from collections.abc import Iterable
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Final, NamedTuple, TypeAlias

MODEL_PACKAGE_PREFIX: Final = "cotick_models_"  # of the modules that a scenario has run from files

_Files: TypeAlias = frozenset[Path] | None


class Scope:
    """The files of one scenario. Outside any scenario, `files` is None and every declaration is visible."""

    files: _Files = None


_WHOLE_PROGRAM: Final = Scope()

current_scope: Final = ContextVar("scope", default=_WHOLE_PROGRAM)


class _Declaration(NamedTuple):
    value: Any
    file: Path | None
    is_shared: bool  # its module was imported in the ordinary way, so any scenario may be using it


class Meanings(dict[_Files, Any]):
    """What one name means in each scope, keyed by the scope's files.

    The value is None where it is unknown.
    """

    def __init__(self, newest_first: Iterable[_Declaration]) -> None:
        self.declarations = tuple(newest_first)

    def __missing__(self, files: _Files) -> Any:
        own = [one for one in self.declarations if files is None or one.file in files]
        visible = own or [one for one in self.declarations if one.is_shared]
        return self.setdefault(files, visible[0].value if visible else None)


class Registry:
    def __init__(self) -> None:
        self.meanings: dict[str, Meanings] = {}

    def declare(self, name: str, value: Any, module: str) -> None:
        """A new declaration replaces the same file's earlier one of this name."""
        origin = getattr(sys.modules.get(module), "__file__", None)
        file = Path(origin).resolve() if origin else None
        new = _Declaration(value, file, not module.startswith(MODEL_PACKAGE_PREFIX))
        earlier = self.meanings[name].declarations if name in self.meanings else ()
        kept = (one for one in earlier if (one.file, one.is_shared) != (new.file, new.is_shared))
        self.meanings[name] = Meanings((new, *kept))

    def find(self, name: str) -> Any:
        meanings = self.meanings.get(name)
        return None if meanings is None else meanings[current_scope.get().files]

    def visible(self) -> dict[str, Any]:
        return {name: value for name in list(self.meanings) if (value := self.find(name)) is not None}


variants: Final = Registry()  # subclasses of Variant, by their `kind`
content_types: Final = Registry()  # the ValueType of a message's content, by the message's type


class VariantBase:
    """The base of Variant. The modules that Variant imports use it to recognise variants."""
