"""Cuts a city into districts of about equal traffic.

An edge belongs to the district of the junction at its end, so a queue and its signal are never
apart. Junctions stay together if they share a signal, a roundabout, a railway, or an edge too short for
a border.
"""

from collections import defaultdict
from itertools import accumulate, pairwise
from statistics import fmean
from typing import Final, NamedTuple

from cotick import InputError
from cotick.library.city.engine import HORIZON_M
from cotick.library.city.reading.files import Files
from cotick.library.city.reading.roads import Edge, Roads
from cotick.scene import Point

_USUAL_DISTRICTS: Final = 4
_MOST_LAB_DISTRICTS: Final = 64
_LAB_DISTRICT_M: Final = 45_000  # of lanes; SUMO moves their traffic by 0.1 s in a few milliseconds


class _Block(NamedTuple):
    centre: Point
    traffic: float
    junctions: list[str]


def cut(files: Files, districts: int) -> list[int]:
    """The district of each edge, by its number. It does not depend on the seed.

    There are fewer districts than were asked for if what must stay together in SUMO leaves no more.
    """
    roads = files.roads
    if files.is_whole_sumo and districts >= 1:
        return [0] * len(roads.edges)
    blocks = _blocks(files)
    if districts < 1 or (districts > len(blocks) and not files.sumo_areas):
        raise InputError(f"this network can be cut into 1 to {len(blocks)} districts, not {districts}")
    district_of = {
        junction: district
        for district, part in enumerate(_bisect(blocks, min(districts, len(blocks))))
        for block in part
        for junction in block.junctions
    }
    return [district_of[edge.end] for edge in roads.edges]


def default_districts(files: Files, *, has_lab: bool) -> int:
    """A lab's districts are so small that SUMO keeps those around a real car on the clock."""
    count = _USUAL_DISTRICTS
    if has_lab:
        by_size = round(sum(lane.length_m for lane in files.roads.lanes) / _LAB_DISTRICT_M)
        count = min(max(count, by_size), _MOST_LAB_DISTRICTS)
    return 1 if files.is_whole_sumo else min(count, len(_blocks(files)))


def _blocks(files: Files) -> list[_Block]:
    roads, edges = files.roads, files.roads.edges
    groups = {junction: [junction] for edge in edges for junction in (edge.start, edge.end)}
    pairs = [(edge.start, edge.end) for edge in edges if not _can_be_border(edge)]
    for together in (*files.index.signals.values(), *files.sumo_areas):
        pairs += pairwise(junction for junction in together if junction in groups)
    for pair in pairs:
        smaller, larger = sorted((groups[junction] for junction in pair), key=len)
        if smaller is not larger:
            larger += smaller
            groups |= dict.fromkeys(smaller, larger)
    loads: dict[str, float] = defaultdict(float)
    for edge in edges:
        loads[groups[edge.end][0]] += files.traffic[edge.number] + 1  # empty roads count a little
    return [_Block(_centre(roads, groups[first]), load, groups[first]) for first, load in loads.items()]


def _can_be_border(edge: Edge) -> bool:
    return not edge.circulates and all(lane.length_m >= HORIZON_M for lane in edge.lanes)


def _centre(roads: Roads, junctions: list[str]) -> Point:
    xs, ys = zip(*(roads.places[junction] for junction in junctions), strict=True)
    return fmean(xs), fmean(ys)


def _bisect(blocks: list[_Block], parts: int) -> list[list[_Block]]:
    if parts == 1:
        return [blocks]
    xs, ys = zip(*(block.centre for block in blocks), strict=True)
    axis = int(max(ys) - min(ys) > max(xs) - min(xs))
    blocks = sorted(blocks, key=lambda block: (block.centre[axis], block.centre))
    before = [0.0, *accumulate(block.traffic for block in blocks)]
    first, second = parts // 2, parts - parts // 2
    fair = before[-1] * first / parts
    split = min(range(first, len(blocks) - second + 1), key=lambda count: abs(before[count] - fair))
    return _bisect(blocks[:split], first) + _bisect(blocks[split:], second)
