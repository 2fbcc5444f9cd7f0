"""Whether two processes, or a run and its resumption, have the same code."""

import hashlib
from collections.abc import Mapping
from typing import Final

from cotick.scenario.scenario import Scenario
from cotick.version import __version__

RELEASE: Final = {"cotick": __version__}  # a part of every fingerprint


def fingerprint(scenario: Scenario) -> dict[str, str]:
    """A hash of each file, by a name that does not depend on where the project lies."""
    hashes = dict(RELEASE)
    for file in scenario.files:
        name = file.name if file.name not in hashes else f"{file.parent.name}/{file.name}"
        # A checkout on Windows is the same code.
        hashes[name] = hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]
    return hashes


def differences(known: Mapping[str, str], found: Mapping[str, str], *, partial: bool = False) -> str:
    """What is not as it was, in words; empty if nothing. A `partial` finding may lack files."""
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
