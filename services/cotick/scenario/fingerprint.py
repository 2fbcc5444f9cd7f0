"""Whether two processes, or a run and its resumption, have the same code."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Final

from cotick.scenario.scenario import Scenario
from cotick.version import __version__

RELEASE: Final = {"cotick": __version__}  # a part of every fingerprint

_BLOCK_BYTES: Final = 2**18


def fingerprint(scenario: Scenario) -> dict[str, str]:
    """A hash of each file, under a name that does not depend on where the project is stored."""
    hashes = dict(RELEASE)
    for file in scenario.files:
        name = file.name if file.name not in hashes else f"{file.parent.name}/{file.name}"
        hashes[name] = _hash_of(file)
    return hashes


def _hash_of(path: Path) -> str:
    """Reads in blocks, since a time series may be huge. Windows line endings give the same hash."""
    whole = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            if block.endswith(b"\r") and file.peek(1).startswith(b"\n"):
                block += file.read(1)
            whole.update(block.replace(b"\r\n", b"\n"))
    return whole.hexdigest()[:16]


def differences(known: Mapping[str, str], found: Mapping[str, str], *, partial: bool = False) -> str:
    """The differences in words, or empty. With `partial`, missing files are not a difference."""
    faults = []
    for name in {**known, **found}:
        if name not in known:
            faults.append(f"{name} is new")
        elif name not in found:
            faults += [] if partial else [f"{name} is gone"]
        elif known[name] != found[name]:
            faults.append(
                f"cotick is {found[name]}, not {known[name]}" if name == "cotick" else f"{name} has changed"
            )
    return "; ".join(faults)
