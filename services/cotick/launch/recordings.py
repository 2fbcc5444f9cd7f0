"""The foreign models of a stored run, which a replay or a branch can repeat from their recording."""

import logging
from collections.abc import Collection
from typing import NamedTuple, Self

from cotick.coordinator.input_log import recorded_entities
from cotick.errors import listing
from cotick.runs.folder import RunFolder
from cotick.scenario import Scenario

log = logging.getLogger(__name__)


class Recordings(NamedTuple):
    joiners: tuple[str, ...]
    suppliers: tuple[str, ...]
    startable: tuple[str, ...]  # the suppliers with a `command`, which could be asked again

    @classmethod
    def of(cls, folder: RunFolder, scenario: Scenario) -> Self:
        names, commands = sorted(recorded_entities(folder.inputs_file)), scenario.commands
        return cls(
            joiners=tuple(name for name in names if name not in commands),
            suppliers=tuple(name for name in names if name in commands),
            startable=tuple(name for name in names if commands.get(name)),
        )


def warn_of_recordings(paths: Collection[str]) -> None:
    if paths:
        log.warning(
            "the output of %s is repeated from the recording: it answers no change, and ends where that does",
            listing(sorted(paths)),
        )
