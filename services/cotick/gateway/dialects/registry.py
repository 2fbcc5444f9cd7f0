"""Dialects by name: the built-in ones, those of other packages, and a class in a file."""

from importlib.metadata import EntryPoint, entry_points
from inspect import isabstract
from typing import Final

from cotick.errors import InputError, suggestion
from cotick.gateway.dialects.base import Dialect
from cotick.scenario.classes import Classes
from cotick.scenario.source import Where

GROUP: Final = "cotick.dialects"

_BUILT_IN: Final = {
    "json": "plain_data:PlainData",
    "vanetza": "vanetza:Vanetza",
    "etsi-uper": "etsi_uper:EtsiUper",
    "j2735": "j2735:J2735",
    "cn-rsu": "cn_rsu:CnRsu",
}


def dialect_names() -> list[str]:
    return list(_entries())


def find_dialect(name: str) -> type[Dialect]:
    entries = _built_in() if name in _BUILT_IN else _entries()  # which reads every installed package
    if name not in entries:
        raise InputError(f"there is no dialect called {name!r}; {suggestion(name, entries)}")
    entry = entries[name]
    try:
        found = entry.load()
    except (ImportError, AttributeError) as error:
        raise InputError(f"dialect {name!r} cannot be loaded from {entry.value}: {error}") from error
    if not (isinstance(found, type) and issubclass(found, Dialect)):
        raise InputError(f"dialect {name!r} is {entry.value}, which is not a subclass of Dialect")
    return found


def named_dialect(name: str, where: Where, classes: Classes) -> type[Dialect]:
    """Finds a dialect by its short name, by `file.py:Class` or by `package.module:Class`."""
    if ":" not in name and not name.endswith(".py"):
        try:
            return find_dialect(name)
        except InputError as error:
            raise where.error(str(error)) from None
    found = classes.find(name, where, (Dialect,))
    if not issubclass(found, Dialect):
        raise where.error(f"{name} is not a subclass of Dialect")
    missing = [part for part in ("transports", "writes") if not hasattr(found, part)]
    if missing or isabstract(found):
        raise where.error(f"the dialect {name} needs `{(missing or sorted(found.__abstractmethods__))[0]}`")
    return found


def _built_in() -> dict[str, EntryPoint]:
    return {name: EntryPoint(name, f"{__package__}.{home}", GROUP) for name, home in _BUILT_IN.items()}


def _entries() -> dict[str, EntryPoint]:
    entries = _built_in()
    for entry in entry_points(group=GROUP):
        entries.setdefault(entry.name, entry)
    return entries
