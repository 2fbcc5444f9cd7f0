"""Recognises the messages of a device's own station, whose id may change at any time for privacy."""

import logging
from typing import Any

from cotick.errors import ModelError
from cotick.library.v2x import Tracker, VehicleState
from cotick.values import value_type

log = logging.getLogger(__name__)


class OwnStation:
    def __init__(self, device: str, first_id: int) -> None:
        self.station_id = first_id
        self._device = device
        self._name = f"station:{first_id}"
        self._tracker = Tracker()

    def says(self, value: dict[str, Any], utc: float) -> bool:
        """Whether `value`, which has a station id, is from this station.

        Other stations are tracked too, so that none of them is mistaken for a new id of this one.
        """
        if value.get("kind", VehicleState.kind) in ("VehicleState", "PersonState"):
            self._track(value, utc)
        return bool(value["station_id"] == self.station_id)

    def _track(self, value: dict[str, Any], utc: float) -> None:
        try:
            state = value_type(VehicleState).load({**value, "path": ()})
        except ModelError:
            return
        if state.station_id not in self._tracker.names:
            self._tracker.forget(utc, keep=(self._name,))
        self._tracker.hear(state, utc)
        own = self._tracker.tracks.get(self._name)
        if own and (station_id := own.state.station_id) not in (None, self.station_id):
            assert station_id is not None
            log.info("device %s: station %d is now station %d", self._device, self.station_id, station_id)
            self.station_id = station_id
