"""Where a run's entities run, and who starts their processes."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from cotick.bus.address import Broker
from cotick.coordinator.membership import Policy

if TYPE_CHECKING:
    from cotick.bus.forks import ForkServer


@dataclass(frozen=True)
class Hosting:
    """Where the entities run."""

    in_process: bool = False
    hosts: int | Literal["each"] | None = None
    start_hosts: bool = True  # False: someone else starts them
    restartable: bool = False  # someone starts the coordinator again after a signal
    with_devices: bool = True
    broker: Broker | None = None  # None: a private one
    private_broker: Literal["auto", "mosquitto", "amqtt"] = "auto"
    policy: Policy = field(default_factory=Policy)
    forks: "ForkServer | None" = None  # one that has been started early

    @property
    def broker_url(self) -> str | None:
        return self.broker.url if self.broker else None
