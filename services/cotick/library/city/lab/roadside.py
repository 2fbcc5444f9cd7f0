"""A junction's roadside unit, whose signals a real controller may take over."""

from collections.abc import Iterator

from cotick.library.city.lab.scene import unit_name
from cotick.library.city.lab.settings import Lab
from cotick.library.city.lab.site import Intersection
from cotick.library.city.lab.state import Lights
from cotick.library.city.lab.stations import Running, Station
from cotick.library.city.reading.signals import Program
from cotick.library.v2x import Broadcast, RealController, SignalGroup, SignalStates


class RoadsideUnit(Station):
    def __init__(
        self, intersection: Intersection, program: Program, lab: Lab, running: list[Running]
    ) -> None:
        value, groups = intersection.map, intersection.groups
        super().__init__(unit_name(intersection.signal), value.station_id or 0, running, intersection.centre)
        self.intersection, self.groups = intersection, tuple[SignalGroup, ...]()
        self.controller = RealController(
            *(value.intersection_id, tuple(groups.members), *groups.rules(program.states)),
            on_conflict=lab.on_conflict,
            silence_s=lab.silence_s,
        )

    def hear(self, spat: SignalStates, now: float) -> None:
        if self.controller.hear(spat, now):
            self.groups = tuple(SignalGroup(*pair) for pair in self.controller.states.items())

    def broadcasts(self, now: float, *, with_map: bool) -> Iterator[Broadcast]:
        """A real controller broadcasts its own SPaT."""
        if with_map:
            yield self.intersection.map
        if self.groups and not self.controller.is_in_control(now):
            yield SignalStates(self.station_id, self.controller.intersection_id, self.groups)

    def lights(self, now: float) -> Lights:
        shown = tuple((group.group_id, group.state) for group in self.groups)
        return Lights(self.controller.intersection_id, self.controller.is_in_control(now), shown)
