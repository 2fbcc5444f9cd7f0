"""Road signs that are sent to vehicles."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from cotick.library.v2x.broadcasts import Broadcast

SignCategory = Literal["warning", "regulatory", "informative", "facility", "ambient", "road_condition"]
Zone: TypeAlias = tuple[tuple[float, float], ...]
"""A line along the road: latitudes and longitudes."""


@dataclass(frozen=True)
class Sign:
    """One road sign, and where it applies."""

    category: SignCategory | None = None
    code: int | None = None  # its pictogram in ISO 14823, such as regulatory 557 for a speed limit; else None
    speed_limit_mps: float | None = None
    text: str | None = None
    zones: tuple[Zone, ...] = ()  # where it applies
    detection_zones: tuple[Zone, ...] = ()  # where an approaching vehicle should show it
    lanes: tuple[int, ...] = ()  # ETSI's lane positions; empty means every lane


@dataclass(frozen=True)
class RoadSigns(Broadcast, kind="RoadSigns"):
    """Road signs for display in a vehicle: an ETSI IVIM. Its zones are measured from its position."""

    latitude: float | None = None
    longitude: float | None = None
    signs: tuple[Sign, ...] = ()
    message_id: int = 1  # with the provider and country, identifies it through its updates and its end
    provider_id: int = 0  # the organisation that provides the signs
    country_code: int = 0  # the provider's country, as the ten bits of ISO 14816
    valid_s: float | None = None  # seconds from now until the signs expire
    ended: bool = False  # True in the message that cancels the signs
