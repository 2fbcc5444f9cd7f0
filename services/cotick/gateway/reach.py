"""A device's addresses, which its gateway, its emulator and the doctor all work from."""

from typing import NamedTuple

from cotick.bus.address import Broker
from cotick.scenario.devices import Endpoint


class Reach(NamedTuple):
    """Where a device is: on a broker, or at UDP ports."""

    broker: Broker | None = None
    send_to: Endpoint | None = None
    listen: Endpoint | None = None
