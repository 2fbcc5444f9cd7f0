"""How often each entity has switched, in memory that does not grow as entities come and go."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Final

from cotick.model.metrics import OTHERS
from cotick.monitor.scrape import MAX_SERIES

_NAMED: Final = MAX_SERIES - 1  # the last series is for the others


class SwitchCounts(dict[str, int]):
    def __init__(self, entities: Iterable[str], so_far: Mapping[str, int]) -> None:
        super().__init__((entity, 0) for entity in islice(entities, _NAMED))
        for entity, times in so_far.items():
            self.note(entity, times)

    def note(self, entity: str, times: int = 1) -> None:
        name = entity if entity in self or len(self) < _NAMED else OTHERS
        self[name] = self.get(name, 0) + times
