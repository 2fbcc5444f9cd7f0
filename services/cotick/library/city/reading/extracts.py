"""A part of a network file, for a district's SUMO.

The kept junctions are copied byte for byte, with all their edges, so SUMO drives them exactly as in
the whole network. The far ends of those edges become dead ends.
"""

from collections.abc import Set
from itertools import pairwise

from cotick.library.city.reading.elements import Element, quoted, read_bytes
from cotick.library.city.reading.roads import Roads


class NetworkIndex:
    """Where each element lies in the file, and which junctions need it."""

    def __init__(self, root: Element, roads: Roads) -> None:
        self._file, self._head = root.file, root.children[0].offset
        self.can_extract = b"\0" not in read_bytes(root.file)[:4]  # it cuts bytes, so not those of UTF-16
        self._offsets = [element.offset for element in root.children]
        self.signals: dict[str, list[str]] = {}  # the junctions of each
        for connection in root.all("connection"):
            if "tl" in connection:
                self.signals.setdefault(connection["tl"], []).append(
                    _junction_after(connection["from"], roads)
                )
        self.signals = {name: list(dict.fromkeys(junctions)) for name, junctions in self.signals.items()}
        self._users: dict[str | None, list[int]] = {}  # None: all need it
        for index, element in enumerate(root.children):
            for junction in self._needed_by(element, roads):
                self._users.setdefault(junction, []).append(index)

    def extract(self, junctions: Set[str], roads: Roads) -> bytes:
        """`junctions` must hold all or none of a signal's, and of a roundabout's."""
        content = read_bytes(self._file)
        spans = list(pairwise([*self._offsets, content.rindex(b"</")]))
        kept = sorted({index for name in (None, *junctions) for index in self._users.get(name, ())})
        pieces = [content[slice(*spans[index])] for index in kept]
        # SUMO wants the junctions after the edges, and before the connections.
        first = next(rank for rank, piece in enumerate(pieces) if piece.startswith(b"<junction"))
        pieces.insert(first, _dead_ends(junctions, roads).encode("ascii", "xmlcharrefreplace"))
        return b"".join([content[: self._head], *pieces, b"</net>"])

    def _needed_by(self, element: Element, roads: Roads) -> list[str] | list[None]:
        match element.tag:
            case "edge" if "from" in element and element["id"] in roads.edge_by_id:
                return [element["from"], element["to"]]
            case "edge":
                return [_junction_after(element["id"], roads)]
            case "connection":
                return [_junction_after(element["from"], roads)]
            case "junction" if element.get("type") == "internal":
                return [element["id"][1:].rsplit("_", 2)[0]]
            case "junction":
                return [element["id"]]
            case "tlLogic":
                return self.signals.get(element["id"], [])
            case "roundabout":
                return element["nodes"].split()
            case "taz" | "prohibition":
                return []
        return [None]


def _junction_after(edge: str, roads: Roads) -> str:
    """SUMO names an internal edge :JUNCTION_NUMBER."""
    return roads.edge_by_id[edge].end if edge in roads.edge_by_id else edge[1:].rpartition("_")[0]


def _dead_ends(junctions: Set[str], roads: Roads) -> str:
    incoming: dict[str, list[str]] = {}
    for edge in roads.edges:
        if edge.start in junctions and edge.end not in junctions:
            incoming.setdefault(edge.end, []).extend(lane.id for lane in edge.lanes)
        elif edge.end in junctions and edge.start not in junctions:
            incoming.setdefault(edge.start, [])
    return "".join(
        f'<junction id={quoted(name)} type="dead_end" intLanes="" shape=""'
        f' x="{roads.places[name][0]}" y="{roads.places[name][1]}" incLanes={quoted(" ".join(lanes))}/>\n'
        for name, lanes in incoming.items()
    )
