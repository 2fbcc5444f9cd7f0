"""One reading of a service's metrics, with a bounded number of series.

Invariants: in the life of a process, a metric has its first MAX_SERIES series, and one more for all the
others. A counter of the run never falls. Otherwise, when a host replays its past, Prometheus would see a
reset and count everything twice.
"""

import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable
from typing import Final, NamedTuple, Protocol, TypeAlias

from cotick.model.metrics import METRIC_NAME, OTHERS
from cotick.monitor.catalogue import CATALOGUE, MODEL_PREFIX, Family, counter, gauge

MAX_SERIES: Final = 1000
MAX_MODEL_METRICS: Final = 50
BOUNDS_S: Final = (1e-5, 3e-5, 1e-4, 3e-4, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, math.inf)
_LONGEST_LABEL: Final = 200
_BATCH: Final = 500

Labels: TypeAlias = tuple[tuple[str, str], ...]


class Histogram(NamedTuple):
    at_most: tuple[int, ...] = (0,) * len(BOUNDS_S)  # how many durations are within each bound
    sum_s: float = 0.0

    def plus(self, durations_s: Iterable[float]) -> "Histogram":
        ordered = sorted(durations_s)
        counts = (count + bisect(ordered, bound) for count, bound in zip(self.at_most, BOUNDS_S, strict=True))
        return Histogram(tuple(counts), self.sum_s + sum(ordered))


class Durations:
    """A histogram for one writer, without a lock.

    Durations are sorted in batches, which is cheaper per step.
    """

    def __init__(self) -> None:
        self._state: tuple[Histogram, list[float]] = Histogram(), []

    def extend(self, durations_s: Iterable[float]) -> None:
        counted, batch = self._state
        batch += durations_s
        if len(batch) >= _BATCH:
            self._state = counted.plus(batch), []

    def histogram(self) -> Histogram:
        counted, batch = self._state
        return counted.plus(batch)


class History:
    """What earlier scrapes have exported."""

    def __init__(self) -> None:
        self.families = dict(CATALOGUE)
        self.series: defaultdict[str, dict[Labels, float]] = defaultdict(dict)


class Scrape:
    def __init__(self, history: History) -> None:
        self.steps: Histogram | None = None
        self.processes: list[tuple[str, str, int]] = []  # role, name and id of this process's children
        self.over_limit = 0
        self._history = history
        self._values: defaultdict[str, dict[Labels, float]] = defaultdict(dict)

    def add(self, name: str, value: float, /, **labels: str) -> None:
        fold, known = self._history.families[name].fold, self._history.series[name]
        series = tuple((label, _label_value(text)) for label, text in labels.items())
        if series not in known and len(known) >= MAX_SERIES:
            self.over_limit += 1
            if not fold:
                return
            series = tuple((label, OTHERS) for label in labels)
        known.setdefault(series, 0.0)
        values = self._values[name]
        values[series] = fold(values[series], value) if fold and series in values else value

    def add_from_model(self, name: str, entity: str, value: float) -> None:
        """The name may have come over the bus."""
        families, exported = self._history.families, MODEL_PREFIX + name
        if exported not in families:
            if len(families) >= len(CATALOGUE) + MAX_MODEL_METRICS or not METRIC_NAME.fullmatch(name):
                self.over_limit += 1
                return
            families[exported] = (counter if name.endswith("_total") else gauge)("A model's own metric.")
        self.add(exported, value, entity=entity)

    def finish(self) -> list[tuple[str, Family, dict[Labels, float]]]:
        self.add("series_over_limit", self.over_limit)
        finished = []
        for name, values in self._values.items():
            family, known = self._history.families[name], self._history.series[name]
            if family.kind == "counter" and not family.may_reset:
                known.update({series: max(known[series], value) for series, value in values.items()})
                values = known
            finished.append((name, family, values))
        return finished


class Source(Protocol):
    """A service, as the thread that answers a scrape sees it."""

    @property
    def ready(self) -> bool: ...

    def read(self, scrape: Scrape) -> None: ...


def _label_value(text: str) -> str:
    return text[-_LONGEST_LABEL:].encode(errors="replace").decode()
