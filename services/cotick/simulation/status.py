"""What a run says of itself at one moment.

Invariant: a status is made on the run's own thread, and nothing in it changes afterwards. Other threads
read the latest status, and never the tree. They may read the simulation's tag, which is one immutable value.
"""

from collections.abc import Mapping
from enum import Enum, auto
from types import MappingProxyType
from typing import Any, Final, NamedTuple

from cotick_protocol.frames import Counts
from cotick_protocol.time import BEFORE_START, Tag, to_seconds

_EMPTY: Final[Mapping[str, Any]] = MappingProxyType({})
_THIS_PROCESS: Final = "the coordinator"


class State(Enum):
    NEW = auto()  # built, and not started
    RUNNING = auto()
    PAUSED = auto()
    STOPPING = auto()  # it has been told to stop, and makes no more moves
    COMPLETED = auto()
    INTERRUPTED = auto()  # by a stop or a failure

    @property
    def has_ended(self) -> bool:
        return self in (State.COMPLETED, State.INTERRUPTED)


class Obstacle(NamedTuple):
    """Someone for whom time waits."""

    party: str
    reason: str
    since: float


class HostStatus(NamedTuple):
    name: str
    pid: int | None
    state: str
    entities: tuple[str, ...]
    restarts: int
    resends: int
    refused: int
    waited_s: float
    metrics: tuple[tuple[str, str, float], ...]  # its models' own: name, entity and value
    whereabouts: str = ""  # the model and the line that it is on, in a long step


class BusStatus(NamedTuple):
    connected: bool
    hosts: tuple[HostStatus, ...]
    refused: Mapping[str, int]  # packets, by reason
    dismissal: str | None  # how the run has ended, once the hosts are told


class RealTimeStatus(NamedTuple):
    figures: Mapping[str, Any] = _EMPTY  # `real_time` and `devices`, as in the summary
    lateness_s: float | None = None  # of the last step, while the run is paced
    max_lag_s: float = 0.0
    devices_up: Mapping[str, bool] = _EMPTY


class Status(NamedTuple):
    taken_at: float
    state: State = State.NEW
    has_begun: bool = False  # the models have started, and the devices have joined
    recovering: bool = False
    tag: Tag = BEFORE_START
    until_ns: int | None = None
    pace: float = 0.0
    counts: Counts = Counts()
    modes: Mapping[str, tuple[str, ...]] = _EMPTY  # of the first entities
    obstacles: tuple[Obstacle, ...] = ()
    real_time: RealTimeStatus = RealTimeStatus()
    bus: BusStatus | None = None
    stepped_to_ns: int = 0  # a paused run may stand later than its last tag
    whereabouts: str = ""  # the model and the line that this process is on, in a long step

    @property
    def time(self) -> float:
        return to_seconds(max(self.tag[0], self.stepped_to_ns))

    def whereabouts_of(self, party: str) -> str:
        hosts = self.bus.hosts if self.bus else ()
        own = self.whereabouts if party == _THIS_PROCESS else ""
        return next((host.whereabouts for host in hosts if host.name == party), own)

    def obstacles_at(self, now: float, patience_s: float) -> tuple[Obstacle, ...]:
        """A run that has not renewed its status for `patience_s` is held up in its own process."""
        if self.state.has_ended:
            return ()
        if self.whereabouts or (self.state is not State.NEW and now - self.taken_at > patience_s):
            return (Obstacle(_THIS_PROCESS, "busy", self.taken_at),)
        return self.obstacles
