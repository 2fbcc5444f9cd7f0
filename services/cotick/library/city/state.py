"""What a district shows, and what it tells others."""

from collections import defaultdict
from dataclasses import dataclass
from operator import methodcaller
from typing import Final, NamedTuple

import msgspec

from cotick.library.city.engine import Place, Step
from cotick.library.city.numerics import Floats
from cotick.library.city.plan import Part

_encode: Final = msgspec.json.Encoder(enc_hook=methodcaller("item")).encode  # for numpy's scalars
_decode: Final = msgspec.json.Decoder(list[Place]).decode
_decode_rooms: Final = msgspec.json.Decoder(tuple[tuple[int, float], ...]).decode


@dataclass(frozen=True)
class DistrictState:
    """Counts, and no list of vehicles: this is published at every step. A switch changes none of it."""

    waiting: int = 0  # to depart
    driving: int = 0
    roll: int = 0  # the sum of the numbers of both, which shows if one is swapped for another
    arrived: int = 0
    durations_s: int | float = 0  # summed over those that have arrived
    depart_delays_s: float = 0.0
    teleports: int = 0
    collisions: int = 0
    followed: int = 0  # of the vehicles that detail follows, how many are here

    # As of the last sample
    queued: int = 0
    loads: tuple[int, ...] = ()  # vehicles on each of its edges
    cars: tuple[tuple[int, float, float, int, bool], ...] = ()  # in SUMO: number, x, y, bearing, standing

    travel_time_s: int = 0  # at every step: what all vehicles together have spent driving here


class Border(NamedTuple):
    """What a district tells the others after a step. Each takes what concerns it."""

    district: int
    is_in_sumo: bool
    # For each district that gets any, their places as JSON. Text is checked, copied and recorded at once.
    vehicles: tuple[tuple[int, str], ...]
    rooms: str  # as JSON too
    slowness: Floats | None  # of its edges, for routing
    ghosts: str = ""  # of its vehicles near a border with SUMO

    @classmethod
    def after(cls, step: Step, part: Part, *, is_in_sumo: bool) -> "Border":
        bound_for: dict[int, list[Place]] = defaultdict(list)
        for place in step.leaving:
            bound_for[part.plan.owner_of(place)].append(place)
        vehicles = tuple([(owner, _encode(places).decode()) for owner, places in bound_for.items()])
        return cls(
            part.number, is_in_sumo, vehicles, _encode(step.rooms).decode(), step.slowness, step.ghosts
        )

    def rooms_by_lane(self) -> tuple[tuple[int, float], ...]:
        """Metres to the end of each lane's queue, where that is near."""
        return _decode_rooms(self.rooms)

    def vehicles_for(self, district: int) -> list[Place]:
        for owner, places in self.vehicles:
            if owner == district:
                return _decode(places)
        return []
