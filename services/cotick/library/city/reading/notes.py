"""What the user is told about their files: what is left out, and what only SUMO can simulate."""

from collections import Counter
from collections.abc import Iterable

from cotick.library.city.reading.elements import Element


class Notes:
    """Each remark is kept once, with its first place and how often it applies."""

    def __init__(self) -> None:
        self.needs_whole_sumo = False  # one SUMO must run the files as they are
        self.sumo_areas: list[list[str]] = []  # junctions that stay together, and in SUMO
        self._places: dict[str, str] = {}
        self._counts: Counter[str] = Counter()

    def add(self, element: Element, remark: str) -> None:
        self._places.setdefault(remark, f"{element.file.name}:{element.line}")
        self._counts[remark] += 1

    def keep_city_in_sumo(self, element: Element, cause: str) -> None:
        self.needs_whole_sumo = True
        self.add(element, f"{cause} keeps the whole city in SUMO, as one district")

    def keep_district_in_sumo(self, element: Element, cause: str, junctions: Iterable[str]) -> None:
        self.sumo_areas.append(list(junctions))
        self.add(element, f"{cause} keeps its district in SUMO")

    def lines(self) -> list[str]:
        return [
            f"{self._places[remark]}: {remark}" + (f" ({count} times)" if count > 1 else "")
            for remark, count in self._counts.items()
        ]
