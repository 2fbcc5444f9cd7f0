"""The frames between the coordinator and a gateway. Like radio, they arrive at most once.

All their times of day are on the run's one clock, which a gateway takes from each `DeviceOrder`.
"""

from typing import Any, NamedTuple


class DeviceFrame(NamedTuple):
    """Bytes that went to a device or came from it, and what they mean."""

    inbound: bool
    utc: float  # Unix seconds
    topic: str | None
    payload: bytes
    values: tuple[Any, ...]  # plain data
    unread: bool = False  # it came from the device, and could not be read


class PlugIn(NamedTuple):
    """The request to join, of a unit that the scenario has not declared."""

    entry: str  # the scenario's device that admits it
    station_id: int | None = None


class DeviceReport(NamedTuple):
    """A gateway's report on one device. With no frames, it is the gateway's heartbeat."""

    connected: bool | None  # None until the first attempt has ended
    problem: str = ""
    frames: tuple[DeviceFrame, ...] = ()
    bad: int = 0  # frames that could not be read or written, since the gateway started
    dropped: int = 0  # frames over the limit of rate or size, likewise
    reached_ns: int | None = None  # a device in lockstep has finished the step to this time
    obeyed_utc: float = 0.0  # the `utc` of the last order whose frames are all reported
    plug_in: PlugIn | None = None


class DeviceOrder(NamedTuple):
    """Committed output for one device. With none, it only sets the gateway's clock."""

    utc: float
    due_utc: float  # when the values were meant to hold; earlier than `utc` if the run is late
    values: tuple[Any, ...] = ()
    positions: tuple[Any, ...] = ()  # for the device's NMEA feed
    step_to_ns: int | None = None  # for a device in lockstep
    time_s: float | None = None  # the simulated time that is due at `utc`, while the run keeps a pace
    pace: float = 0.0
