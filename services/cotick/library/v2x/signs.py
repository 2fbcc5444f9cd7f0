"""Road signs that are sent to vehicles."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from cotick.library.v2x.broadcasts import Broadcast

SignCategory = Literal["warning", "regulatory", "informative", "facility", "ambient", "road_condition"]
Zone: TypeAlias = tuple[tuple[float, float], ...]
"""A line along the road: latitudes and longitudes."""


@dataclass(frozen=True)
class Sign:
    category: SignCategory | None = None
    code: int | None = None
    """Its pictogram in ISO 14823, such as the regulatory 557, a speed limit. None in another catalogue."""
    speed_limit_mps: float | None = None
    text: str | None = None
    zones: tuple[Zone, ...] = ()
    """Where it holds."""
    detection_zones: tuple[Zone, ...] = ()
    """Where a vehicle that approaches should show it."""
    lanes: tuple[int, ...] = ()
    """ETSI's lane positions; none for every lane."""


@dataclass(frozen=True)
class RoadSigns(Broadcast, kind="RoadSigns"):
    """An IVIM. The position is the one from which its zones are measured."""

    latitude: float | None = None
    longitude: float | None = None
    signs: tuple[Sign, ...] = ()
    message_id: int = 1
    """With the provider and its country, names the message through its updates and its end."""
    provider_id: int = 0
    country_code: int = 0
    """The ten bits of ISO 14816."""
    valid_s: float | None = None
    ended: bool = False
