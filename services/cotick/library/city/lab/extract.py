"""What the network says of a traffic light: its connections, who gives way to whom, and its lanes' shapes.

The objects here are sumolib's, which has no types.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Final
from xml import sax

from cotick.extras import import_extra
from cotick.library.city.lab.groups import Link
from cotick.library.city.reading.files import Files
from cotick.library.city.reading.roads import Lane
from cotick.library.v2x.geography import turn_deg
from cotick.scene import Point

INGRESS_M: Final = 200.0
EGRESS_M: Final = 50.0


class NetworkExtract:
    """It reads only the part of the network around these signals."""

    def __init__(self, files: Files, signals: Iterable[str]) -> None:
        self._roads, wanted = files.roads, set(signals)
        junctions = {junction for signal in wanted for junction in files.index.signals[signal]}
        for movement in files.roads.movements:
            if movement.signal in wanted:
                junctions.update(lane.edge.end for lane in _upstream(movement.lane))
        reader = import_extra("sumolib").net.NetReader(withInternal=True, withPedestrianConnections=True)
        sax.parseString(files.index.extract(junctions, files.roads), reader)
        self._net = reader.getNet()

    def connections(self, signal: str) -> list[Any]:
        """By link index."""
        lanes = dict.fromkeys(lane for lane, _, _ in self._net.getTLS(signal).getConnections())
        found = [link for lane in lanes for link in lane.getOutgoing() if link.getTLSID() == signal]
        return sorted(
            (one for one in found if one.getTLLinkIndex() >= 0), key=lambda one: one.getTLLinkIndex()
        )

    def links(self, signal: str) -> dict[int, Link]:
        connections = self.connections(signal)
        # A second signal within a junction has no place in its table of right of way.
        ranks = {
            one: one.getJunctionIndex() for one in connections if starts_at_stop_line(one) or crosses(one)
        }
        links: dict[int, Link] = {}
        for one in connections:
            node, index = one.getJunction(), one.getTLLinkIndex()
            others = [other for other in ranks if other.getJunction() is node and ranks[other] >= 0]
            foes = [
                other
                for other in others
                if one in others and node.hasFoes() and node.areFoes(ranks[one], ranks[other])
            ]
            approach = (one.getTo() if crosses(one) else one.getFrom()).getID()
            known = links.get(index, Link(approach, frozenset(), frozenset(), frozenset()))
            links[index] = Link(
                known.approach,
                known.foes | {other.getTLLinkIndex() for other in foes},
                known.conflicts | {other.getTLLinkIndex() for other in foes if not _can_give_way(one, other)},
                known.yields_to | {other.getTLLinkIndex() for other in foes if node.forbids(other, one)},
            )
        return links

    def ingress_lanes(self, lane_id: str) -> list[Lane]:
        """The lane, and those that lead straight into it."""
        return list(_upstream(self._roads.lane_by_id[lane_id]))

    def ingress_shape(self, lane_id: str) -> list[Point]:
        """From the stop line outwards."""
        lanes, points = self.ingress_lanes(lane_id), []
        for lane, after in zip(lanes, [None, *lanes], strict=False):
            if after:
                points += self._way_between(lane.id, after.id)[::-1]
            points += lane.shape[::-1]
        return shortened(points, INGRESS_M)

    def _way_between(self, lane_id: str, next_id: str) -> list[Point]:
        lane, points = self._net.getLane(lane_id), []
        while via := next(
            one for one in lane.getOutgoing() if one.getToLane().getID() == next_id
        ).getViaLaneID():
            lane = self._net.getLane(via)
            points += lane.getShape()
        return points


def starts_at_stop_line(connection: Any) -> bool:
    return not connection.getFrom().getID().startswith(":")


def crosses(connection: Any) -> bool:
    """Whether it leads onto a pedestrian crossing."""
    return bool(connection.getTo().getFunction() == "crossing")


def outward_deg(shape: Sequence[Point]) -> float:
    """The bearing of a line's start."""
    (x, y), *_, (far_x, far_y) = shortened(shape, 20)
    return math.degrees(math.atan2(far_x - x, far_y - y)) % 360


def _can_give_way(*pair: Any) -> bool:
    """One of the two must turn: over a crossing, into the other's road, or across oncoming traffic."""
    if all(one.getDirection() == "s" for one in pair):
        return False
    if any(map(crosses, pair)) or pair[0].getTo() is pair[1].getTo():
        return True
    return not 45 < turn_deg(*(outward_deg(one.getFromLane().getShape()[::-1]) for one in pair)) < 120


def _upstream(lane: Lane) -> Iterator[Lane]:
    """As far as the signal before, or as an ingress lane is long."""
    length_m, seen = 0.0, set()
    while lane not in seen:
        yield lane
        seen.add(lane)
        straight = [one for one in lane.feeders if one.direction == "s" or len(lane.feeders) == 1]
        straight = [one for one in straight if not one.signal and one.direction not in "tT"]
        if (length_m := length_m + lane.length_m) >= INGRESS_M or not straight:
            return
        lane = min(straight, key=lambda one: abs(one.lane.index - lane.index)).lane


def shortened(points: Iterable[Point], length_m: float) -> list[Point]:
    """The start of a line, without points that repeat."""
    kept: list[Point] = []
    for x, y in points:
        if not kept:
            kept.append((x, y))
        elif (step_m := math.dist(kept[-1], (x, y))) >= length_m:
            (last_x, last_y), share = kept[-1], length_m / step_m
            return [*kept, (last_x + (x - last_x) * share, last_y + (y - last_y) * share)]
        elif step_m > 0.02:
            kept.append((x, y))
            length_m -= step_m
    return kept if kept[1:] else kept * 2
