"""A subject's states and outputs over one run, and the difference between two such runs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from statistics import fmean
from typing import Any, NamedTuple, TypeAlias

from cotick.model.checks import (
    ABSENT,
    Difference,
    Path,
    Tolerance,
    Tolerances,
    by_identity,
    first_difference,
    is_finite_number,
    leaves,
    parts_of,
    tolerance_at,
)
from cotick.study.findings import FieldStray, Stray
from cotick.study.replay_harness import Emission
from cotick.values import plain, recorded
from cotick.values.arrays import LARGEST_RECORDED, is_array, is_recorded_array, numpy
from cotick_protocol.codec import number_restored

Series: TypeAlias = dict[Path, list[Any]]  # a value for each sample

_EXACTLY = {"*": Tolerance(0, 0)}
_BLOCKS = 16
_LARGEST_KEPT = 10_000  # elements


@dataclass
class Trace:
    times: list[float] = field(default_factory=list)
    states: list[dict[Path, Any]] = field(default_factory=list)
    summaries: list[dict[Path, Any]] = field(default_factory=list)
    emissions: list[Emission] = field(default_factory=list)
    final: dict[Path, Any] = field(default_factory=dict)
    processor_s: float = 0.0
    has_drawn: bool = False  # its resolutions have used a random stream

    def ending(self) -> "Trace":
        """The trace with only its last sample, which is small enough to keep for every mode and subject."""
        return replace(self, times=self.times[-1:], states=self.states[-1:], summaries=[])

    def nans(self) -> Iterator[tuple[float, Path]]:
        """The time and path of each NaN in the sampled states and the emissions."""
        for time, state, summarised in zip(self.times, self.states, self.summaries, strict=True):
            yield from ((time, path) for path, leaf in (state | summarised).items() if _has_nan(leaf))
        for time, channel, value in self.emissions:
            for path, leaf in leaves(value).items():
                if _has_nan(number_restored(leaf)):
                    yield time, (*channel, *path)

    def public(self) -> Series:
        return _series(self.summaries)

    def outputs(self) -> Series:
        """For each port and message type: the last value, and the `total` of numbers or `count` of others."""
        seen: dict[Path, dict[Path, Any]] = {}
        samples, emissions = [], self.emissions[::-1]
        for time in self.times:
            last = {}
            while emissions and emissions[-1].time <= time:
                _, channel, last[channel] = emission = emissions.pop()
                key, amount = ("total", emission.value) if is_finite_number(emission.value) else ("count", 1)
                sums = seen.setdefault((*channel, key), {(): 0})
                sums[()] += amount
            seen |= {channel: summary(value) for channel, value in last.items()}
            samples.append({(*at, *path): value for at, held in seen.items() for path, value in held.items()})
        return _series(samples)


def _has_nan(leaf: Any) -> bool:
    return bool((leaf != leaf).any() if is_array(leaf) else leaf != leaf)


def summary(value: Any) -> dict[Path, Any]:
    """The value's leaves. A collection of named records is reduced to its count and its means.

    Two correct runs of a road soon disagree about any single car.
    """
    if is_recorded_array(value):  # an emission, which is read from the record
        measures = {name: value[name] for name in ("min", "max", "mean") if name in value}
        return summary(value.get("values", measures or value))
    if (parts := parts_of(value)) is None:
        return _array_summary(value) if is_array(value) else leaves(value)
    if isinstance(value, tuple | list) and not hasattr(value, "_fields") and by_identity(value) is not None:
        numbers: dict[Path, list[float]] = defaultdict(list)
        for record in value:
            for path, leaf in summary(record).items():
                if is_finite_number(leaf) and path != ("id",):
                    numbers[path].append(leaf)
        return {("count",): len(value), **{(*path, "mean"): fmean(all_) for path, all_ in numbers.items()}}
    return {(name, *path): leaf for name, part in parts.items() for path, leaf in summary(part).items()}


def _array_summary(array: Any) -> dict[Path, Any]:
    """A large array is reduced to its minimum, maximum and mean, and the means of equal blocks."""
    if array.size <= LARGEST_RECORDED:
        return leaves(plain(array))
    found = summary(recorded(array))
    if ("mean",) in found:
        blocks = enumerate(numpy().array_split(array.ravel(), _BLOCKS))
        found |= {(f"block{number}", "mean"): float(block.mean(dtype=float)) for number, block in blocks}
    return found


def compact_leaves(value: Any) -> dict[Path, Any]:
    """The leaves, with large arrays as hashes. They are kept for every sample, and compared exactly."""
    return {
        path: _hash_of(leaf) if is_array(leaf) and leaf.size > _LARGEST_KEPT else leaf
        for path, leaf in leaves(value).items()
    }


def _hash_of(array: Any) -> str:
    return "" if is_blank(array) else str(recorded(array)["hash"])


def is_blank(leaf: Any) -> bool:
    return not (leaf.any() if is_array(leaf) else leaf)


def _series(samples: Sequence[dict[Path, Any]]) -> Series:
    paths = dict.fromkeys(path for sample in samples for path in sample)
    return {path: [sample.get(path, ABSENT) for sample in samples] for path in paths}


def first_departure(one: Trace, other: Trace) -> tuple[float, Difference] | None:
    """The first difference between two runs that should be identical."""
    found = []
    for time, *states in zip(one.times, one.states, other.states, strict=True):
        if difference := first_difference(states[0], states[1], _EXACTLY):
            found.append((time, difference))
            break
    for pair in zip_longest(one.emissions, other.emissions):
        if pair[0] != pair[1]:
            both = [leaves({".".join(e.channel): {"": e.value, "time": e.time}}) if e else {} for e in pair]
            if difference := first_difference(both[0], both[1], _EXACTLY):
                name = difference.field.replace("..", ".").rstrip(".")
                found.append((min(e.time for e in pair if e), difference._replace(field=name)))
                break
    if difference := first_difference(one.final, other.final, _EXACTLY):
        found.append((one.times[-1], difference._replace(field=difference.field.removeprefix("self."))))
    return min(found, key=lambda departure: departure[0], default=None)


@dataclass(frozen=True)
class _Gap:
    path: Path
    pairs: list[tuple[Any, Any]]  # (the reference's value, this run's) at each sample
    scale: float  # the largest absolute value in either run
    shares: list[float]


class Comparison:
    """Compares a run's series with those of a reference run."""

    def __init__(self, reference: Series, own: Series, times: Sequence[float]) -> None:
        self._times = times
        nothing = [ABSENT] * len(times)
        gaps = {
            path: _gap(path, reference.get(path, nothing), own.get(path, nothing))
            for path in {**reference, **own}
        }
        self._largest = {path: max(gap.shares) for path, gap in gaps.items()}
        # Modes may emit at different rates, and a number may be a level or a flow. So compare both the last
        # value and the total, and keep whichever agrees better.
        for path in [path for path in gaps if (*path, "total") in gaps]:
            del gaps[max(path, (*path, "total"), key=lambda reading: sum(gaps[reading].shares))]
        self._gaps = list(gaps.values())

    def joined(self, other: "Comparison") -> "Comparison":
        """Adds the other's series to this one's."""
        self._gaps += other._gaps
        for path, share in other._largest.items():
            self._largest[path] = max(share, self._largest.get(path, 0.0))
        return self

    def stray(self) -> Stray | None:
        if not self._gaps:
            return None
        over_time = tuple(map(fmean, zip(*(gap.shares for gap in self._gaps), strict=True)))
        fields = sorted(map(self._field_stray, self._gaps), key=lambda stray: -stray.mean)
        return Stray(fmean(over_time), over_time, tuple(fields))

    def _field_stray(self, gap: _Gap) -> FieldStray:
        worst = gap.shares.index(most := max(gap.shares))
        one, other = (None if value is ABSENT else value for value in gap.pairs[worst])
        return FieldStray(".".join(gap.path), fmean(gap.shares), most, self._times[worst], (one, other))

    def largest_shares(self) -> dict[Path, float]:
        """The largest error of every series, including both the last value and the total of an output."""
        return dict(self._largest)

    def judged_shares(self) -> Iterator[tuple[Path, float]]:
        """The largest error of each series that is checked against a limit."""
        return ((gap.path, max(gap.shares)) for gap in self._gaps)

    def breaches(
        self, limits: Tolerances, default: float, chance: Mapping[Path, float]
    ) -> Iterator["Breach"]:
        """A field without a limit may differ by `default` plus twice its random variation, `chance`."""
        for gap in self._gaps:
            limit = tolerance_at(gap.path, limits) or Tolerance(default + 2 * chance.get(gap.path, 0.0))
            for time, pair, share in zip(self._times, gap.pairs, gap.shares, strict=True):
                if share > limit.relative and not limit.allows(*pair, scale=gap.scale):
                    yield Breach(gap.path, time, Difference(".".join(gap.path), *pair))
                    break


class Breach(NamedTuple):
    path: Path
    time: float  # the first at which the field is beyond its limit
    difference: Difference


def _gap(path: Path, reference: list[Any], own: list[Any]) -> _Gap:
    if path[-1] in ("count", "total"):
        reference, own = ([0 if value is ABSENT else value for value in side] for side in (reference, own))
    scale = max((abs(value) for value in (*reference, *own) if is_finite_number(value)), default=0.0)
    pairs = list(zip(reference, own, strict=True))
    return _Gap(path, pairs, scale, [_share(*pair, scale, path) for pair in pairs])


def _share(one: Any, other: Any, scale: float, path: Path) -> float:
    if Tolerance().allows(one, other) or (path[-1] == "mean" and ABSENT in (one, other)):
        return 0.0  # a missing mean is not an error, because the count shows that there are no records
    return abs(one - other) / scale if is_finite_number(one) and is_finite_number(other) else 1.0
