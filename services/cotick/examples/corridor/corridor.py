"""Whole vehicle-road systems as the entities of a larger one, which can take another shape."""

from itertools import pairwise

from cotick import Coupled, Network, network
from cotick.library.traffic import VehicleRoad


class Roads(Network):
    def measure(self) -> dict[str, float]:
        """Each road is a coupled model used as an entity, so its public state is its `properties`."""
        roads = {name: road.properties for name, road in self.members.items()}
        return {
            **{f"{name}_throughput_vph": road["throughput_vph"] for name, road in roads.items()},
            "accident_risk_s2": sum(road["accident_risk_s2"] for road in roads.values()),
        }


class Corridor(Coupled):
    """Cars drive from the west road to the east one: through the town, or round it."""

    demand_vph: float = 900.0
    connected_share: float = 0.8

    @network
    def through_town(self) -> Roads:
        return self._roads(route=["west", "town", "east"])

    @network
    def round_town(self) -> Roads:
        # A member of both networks keeps its state, so the cars that are in town drive on.
        roads = self._roads(route=["west", "bypass", "east"])
        self._join(roads, roads.add("town", self._road("town")), roads.members["east"])
        return roads

    def _roads(self, route: list[str]) -> Roads:
        roads = Roads()
        for upstream, downstream in pairwise([roads.add(name, self._road(name)) for name in route]):
            self._join(roads, upstream, downstream)
        return roads

    def _road(self, name: str) -> VehicleRoad:
        return VehicleRoad(
            approach_m=200,
            demand_vph=self.demand_vph if name == "west" else 0,
            cross_demand_vph=0 if name == "bypass" else 200,
            connected_share=self.connected_share,
            name_prefix=name,
        ).as_entity()

    def _join(self, roads: Roads, upstream: VehicleRoad, downstream: VehicleRoad) -> None:
        roads.connect(upstream.leaving, downstream.arriving)
        # A roadside that hears of single cars upstream disaggregates before they come.
        roads.connect(upstream.y_nres, downstream.x_nres)
