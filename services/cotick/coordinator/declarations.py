"""Compares what a foreign host says of its model with what the scenario declares."""

from collections.abc import Iterable

from cotick.errors import listing
from cotick.values.shapes import fits, spelled
from cotick_protocol.frames import Declaration


def disagreement(declared: Declaration, found: Declaration) -> str:
    """How a host's own declaration differs from the scenario's, in words; empty if it fits."""
    for key in ("inputs", "outputs", "public"):
        ours, theirs = getattr(declared, key), getattr(found, key)
        if ours.keys() != theirs.keys():
            return f"under `{key}` it has {_named(theirs)}, and the scenario declares {_named(ours)}"
        for name, shape in ours.items():
            if not (fits(shape, theirs[name]) if key == "inputs" else fits(theirs[name], shape)):
                return f"its {name!r} is {spelled(theirs[name])}, and the scenario declares {spelled(shape)}"
    for key in ("units", "resolutions", "listens"):
        if (theirs := getattr(found, key)) != (ours := getattr(declared, key)):
            return f"under `{key}` it has {theirs!r:.200}, and the scenario declares {ours!r:.200}"
    return ""


def _named(names: Iterable[str]) -> str:
    return listing(list(names)) or "none"
