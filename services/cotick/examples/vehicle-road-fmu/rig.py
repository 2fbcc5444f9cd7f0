"""The vehicle-road system, in which an FMU of a chassis moves one of the cars."""

import atexit
import subprocess
import sys
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Final

from cotick import DataFile, Input, InputError, Inputs, Output, Outputs
from cotick.extras import require_extra
from cotick.library.fmi import Fmu
from cotick.library.traffic import Car, VehicleRoad, Vehicles
from cotick.native import scratch_folder


class VehiclesOnRig(Vehicles):
    """At each step of the chassis, the car takes its acceleration, and sends back its speed and demand."""

    achieved = Input[float]()
    wanted = Output[float]()
    speed = Output[float]()

    rigged: Final[str]
    last: Car | None = None  # that car at the last step, while it is on the road

    def perceive(self, inputs: Inputs) -> None:
        super().perceive(inputs)
        if self.achieved in inputs:
            cars = {car.name: car for car in self.public.cars}
            car = cars.get(self.rigged)
            self.last = car and self.moved(car, inputs[self.achieved][-1])
            if self.last:
                self.public = self.public.with_cars([*(cars | {self.rigged: self.last}).values()])

    def moved(self, car: Car, acceleration_mps2: float) -> Car:
        """The car's own `acceleration_mps2` remains what its driver demands."""
        there = (replace(self.last, acceleration_mps2=acceleration_mps2) if self.last else car).at(self.now)
        return replace(car, position_m=there.position_m, speed_mps=there.speed_mps, time_s=self.now)

    def choose(self, view: None) -> bool:
        return True

    def act(self, action: bool, view: None) -> Outputs:
        if super().choose(view):  # the survey of the road, once a second
            yield from super().act(action, view)
        if self.last and self.last.time_s == self.now:
            yield self.wanted(self.last.acceleration_mps2)
            yield self.speed(self.last.speed_mps)


class RoadWithRig(VehicleRoad):
    rigged: str = "car25"

    def make_vehicles(self, **fields: Any) -> Vehicles:
        return VehiclesOnRig(rigged=self.rigged, **fields)


class FmuFromSource(Fmu):
    """Builds its FMU first, since no binary runs on every platform. A ready-made FMU needs no class."""

    file: Final[str] = "chassis.fmu"  # type: ignore[misc]
    source: Final[DataFile]

    @cached_property
    def location(self) -> Path:
        return built(self.source.path, self.file)


@cache
def built(source: Path, name: str) -> Path:
    require_extra("pythonfmu")
    folder = scratch_folder("cotick-build-")
    atexit.register(folder.cleanup)
    fmu = Path(folder.name, name)
    command = ["pythonfmu", "build", "--file", source, "--dest", fmu, "--handle-state", "--serialize-state"]
    if subprocess.run([sys.executable, "-B", "-P", "-m", *map(str, command)], stdout=2).returncode:
        raise InputError(f"pythonfmu cannot build an FMU from {source}")
    return fmu
