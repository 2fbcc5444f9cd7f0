"""The detectors of the lab's junctions. They see real road users as they see simulated ones."""

from collections.abc import Iterable

import libsumo
from libsumo import vehicle as sumo

from cotick.library.city.lab.exchange import Detection, Detector


class Detectors:
    def __init__(self, detectors: Iterable[Detector]) -> None:
        self._occupants: dict[Detector, set[str] | None] = dict.fromkeys(detectors)
        self._counts = dict.fromkeys(self._occupants, 0)

    def changes(self) -> tuple[Detection, ...]:
        changes = []
        for detector, before in self._occupants.items():
            now = self._occupants[detector] = {
                name
                for name in libsumo.lane.getLastStepVehicleIDs(detector.lane)
                if detector.from_m <= sumo.getLanePosition(name) <= detector.to_m + sumo.getLength(name)
            }
            self._counts[detector] += (come := len(now - (before or set())))
            if before is None or come or bool(now) != bool(before):
                changes.append(Detection(*detector[:2], bool(now), self._counts[detector]))
        return tuple(changes)
