from dataclasses import dataclass

import pytest

import cotick
from cotick import Atomic, Entity, Network, Resolution, resolution


@dataclass(frozen=True)
class Damage:
    crashes: int = 0


class Driving(Atomic, Resolution[Damage]):
    crashes: int = 0

    def start(self):
        self.hold(12)

    def internal(self):
        self.crashes += 1

    def publish(self, public):
        return Damage(self.crashes)


class Car(Entity[Damage]):
    @resolution
    def driving(self):
        return Driving()


class Road(Network):
    period = 10

    def build(self):
        self.add("car", Car())

    def measure(self):
        return {"crashes": self.members["car"].public.crashes}


class Town(Network):
    period = 10

    def build(self):
        self.add("road", Road())

    def measure(self):
        return {"crashes": self.members["road"].properties["crashes"]}


@pytest.mark.parametrize("hosts", [None, 1])
def test_at_end_sees_what_happened_after_the_last_periodic_measurement(hosts, tmp_path):
    scenario = tmp_path / "town.yaml"
    scenario.write_text(f"model: {__file__}:Town\nexpect: [at_end: crashes == road.crashes == 1]\n")
    result = cotick.run(scenario, until=15, hosts=hosts)
    assert result.properties == {"crashes": 1}
    assert {entry["time"] for entry in result.trace("property")} == {0, 10}
