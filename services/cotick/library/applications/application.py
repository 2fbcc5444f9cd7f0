"""The agents that a user writes. The fields are parameters; the state is in the view's `memory`."""

from dataclasses import dataclass
from typing import ClassVar

from cotick import Variant
from cotick.library.applications.actions import Actions
from cotick.library.applications.views import RoadsideView, VehicleView


@dataclass(frozen=True, kw_only=True)
class Application(Variant):
    hears: ClassVar[tuple[type, ...]] = (object,)
    """The classes of content that it is given. The fewer, the faster the run."""

    period_s: float = 1.0
    """The time between its cycles. It is rounded to whole steps of the lab."""

    def __post_init__(self) -> None:
        if not 0 < self.period_s <= 3600:
            raise ValueError(f"period_s must be over 0 and at most 3600, not {self.period_s}")
        if getattr(type(self), "act", None) in (None, VehicleApplication.act, RoadsideApplication.act):
            raise ValueError(
                "give the `kind` of a VehicleApplication or a RoadsideApplication that has `act`"
            )


@dataclass(frozen=True, kw_only=True)
class VehicleApplication(Application):
    """It runs in a share of the vehicles, while they are in a district that is in SUMO."""

    share: float = 1.0
    """The share of the vehicles that run it. With one seed, a larger share includes a smaller one."""
    types: tuple[str, ...] = ()
    """The vehicle types or classes that run it. If empty, all do."""
    vehicles: tuple[str, ...] = ()
    """The ids of the vehicles that run it. If empty, all do."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.share <= 1:
            raise ValueError(f"share must be from 0 to 1, not {self.share}")

    def act(self, view: VehicleView) -> Actions:
        """Yields `Send`, `Speed`, `ChangeLane` and `Avoid`."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class RoadsideApplication(Application):
    """It runs in the roadside units of the lab's junctions."""

    junctions: tuple[str, ...] = ()
    """The junctions whose units run it. If empty, all do."""

    def act(self, view: RoadsideView) -> Actions:
        """Yields `Send` and `Favour`."""
        raise NotImplementedError
