"""The simulated vehicles that the districts observe, each with its station."""

from collections.abc import Iterator, Sequence

import numpy as np

from cotick.library.city.lab.equipment import Equipment
from cotick.library.city.lab.exchange import Observation, VehicleInfo
from cotick.library.city.lab.projection import Projection
from cotick.library.city.lab.settings import Lab
from cotick.library.city.lab.stations import VehicleStation, address_of
from cotick.scene import Point


class ConnectedVehicles:
    def __init__(self, lab: Lab, projection: Projection, equipment: Equipment) -> None:
        self.recent: dict[int, VehicleStation] = {}  # by number: those observed in the last two seconds
        self.equipped: dict[str, VehicleStation] = {}  # by name: those with applications, until they arrive
        self.bench: VehicleStation | None = None  # while it is among the recent
        self._lab, self._projection, self._equipment = lab, projection, equipment

    def moved(
        self, observations: Sequence[Observation], step: int, centres: Sequence[Point]
    ) -> Iterator[tuple[VehicleStation, bool]]:
        """Each that was observed, and whether it is near enough to a centre for the devices to hear it."""
        for vehicle in (one for observation in observations for one in observation.new_vehicles):
            if vehicle.number not in self.recent:
                self.recent[vehicle.number] = self._station_of(vehicle)
        motions = np.concatenate([observation.motions for observation in observations])
        x, y, bearing_deg = motions[:, 1:4].T
        is_heard = np.zeros(len(motions), bool)
        for centre_x, centre_y in centres:
            is_heard |= np.hypot(x - centre_x, y - centre_y) <= self._lab.radius_m
        latitude, longitude, heading_deg = self._projection.poses(x, y, bearing_deg)
        poses = np.column_stack([latitude, longitude, heading_deg.round(1) % 360]).round(7)
        for row, pose, heard in zip(motions.tolist(), poses.tolist(), is_heard.tolist(), strict=True):
            station = self.recent[int(row[0])]
            station.point, station.observed_step = (row[1], row[2]), step
            station.move(pose, row[4], row[5], int(row[6]))
            yield station, heard and station is not self.bench  # the unit sends its vehicle's CAMs

    def forget(self, step: int) -> None:
        oldest = step - 2 * self._lab.steps_a_second
        self.recent = {number: one for number, one in self.recent.items() if one.observed_step > oldest}
        if self.bench and self.bench.observed_step <= oldest:
            self.bench = None

    def _station_of(self, vehicle: VehicleInfo) -> VehicleStation:
        lab = self._lab
        bench = lab.bench if lab.bench and lab.bench.vehicle == vehicle.id else None
        if not (station := self.equipped.get(address_of(vehicle.id))):
            station_id = bench.station_id if bench else lab.first_station_id + vehicle.number
            station = VehicleStation(vehicle, station_id, self._equipment.of_vehicle(vehicle), bsm=lab.bsm)
            if station.running and lab.applications:
                self.equipped[station.name] = station
        if bench:
            self.bench = station
        return station
