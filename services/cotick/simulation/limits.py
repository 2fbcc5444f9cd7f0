"""What may hold the next move back: the wall clock or the end of a replay."""

import math
from abc import ABC, abstractmethod
from typing import Final

from cotick.kernel.time_manager import Move
from cotick_protocol.time import Tag

FOR_GOOD: Final = math.inf


class Limit(ABC):
    @property
    def binds(self) -> bool:
        """While any limit binds, each move is one tag, and the limit is asked before it."""
        return True

    @property
    def has_slack(self) -> bool:
        """Whether it expects to hold time soon, so that work which can wait should wait for that."""
        return False

    @abstractmethod
    def hold(self, move: Move | None) -> float | None:
        """None lets the move be made, or with no move the advance end. Otherwise, when to ask again.

        FOR_GOOD ends the advance where it is.
        """


class LastTag(Limit):
    def __init__(self, tag: Tag) -> None:
        self._tag = tag

    def hold(self, move: Move | None) -> float | None:
        return FOR_GOOD if move is None or move.tag > self._tag else None
