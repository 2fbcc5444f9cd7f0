"""Which applications run in which station."""

from random import Random

from cotick import InputError
from cotick.errors import suggestion
from cotick.library.applications import Application, AskForPriority, RoadsideApplication, VehicleApplication
from cotick.library.city.lab.exchange import VehicleInfo
from cotick.library.city.lab.settings import Lab
from cotick.library.city.lab.site import Site
from cotick.library.city.lab.stations import Running
from cotick.library.city.plan import Plan
from cotick.library.city.reading.vehicle_types import CLASSES


class Equipment:
    def __init__(self, lab: Lab, seed: int) -> None:
        self._lab, self._seed, self._applications = lab, seed, dict(lab.applications)
        if not any(isinstance(one, AskForPriority) for one in lab.applications.values()):
            self._applications[""] = AskForPriority()

    def of_vehicle(self, vehicle: VehicleInfo) -> list[Running]:
        """The draw depends on the seed and the names alone, and not on who has been observed before."""
        return [
            self._running(one)
            for name, one in self._applications.items()
            if isinstance(one, VehicleApplication)
            and (not one.types or vehicle.type in one.types or vehicle.vehicle_class in one.types)
            and (not one.vehicles or vehicle.id in one.vehicles)
            and Random(f"{self._seed}/{name}/{vehicle.id}").random() < one.share
        ]

    def of_junction(self, signal: str) -> list[Running]:
        return [
            self._running(one)
            for one in self._applications.values()
            if isinstance(one, RoadsideApplication) and (not one.junctions or signal in one.junctions)
        ]

    def _running(self, application: Application) -> Running:
        return Running(application, max(round(application.period_s / self._lab.step_s), 1))


def check_applications(lab: Lab, plan: Plan, site: Site) -> None:
    """An application that is given to a name which the city lacks would never run."""
    for name, one in lab.applications.items():
        named = []
        if isinstance(one, RoadsideApplication):
            signals = [intersection.signal for intersection in site.intersections.values()]
            if not signals:
                raise InputError(f"application {name!r} runs in roadside units, and the lab has no junctions")
            named = [("junction in the lab", one.junctions, signals)]
        elif isinstance(one, VehicleApplication) and not plan.is_whole_sumo:
            types = {kind.id for order in plan.files.orders for kind in order.types.options}
            named = [("vehicle type or class", one.types, [*sorted(types), *CLASSES])]
            named += [("vehicle", one.vehicles, list(plan.numbers))] if one.vehicles else []
        for noun, given, known in named:
            for word in set(given).difference(known):
                raise InputError(
                    f"application {name!r}: there is no {noun} {word!r}; {suggestion(word, known)}"
                )
