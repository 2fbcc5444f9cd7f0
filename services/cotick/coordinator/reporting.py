"""The status of a run: made on the run's thread, and written as JSON on any."""

from collections.abc import Callable
from itertools import islice
from typing import Any, Final

from cotick.coordinator.membership import Membership
from cotick.coordinator.run_controller import RunController
from cotick.errors import printable
from cotick.kernel.node import Node
from cotick.simulation.census import Census, Mode
from cotick.simulation.status import BusStatus, HostStatus, Obstacle, State, Status
from cotick.simulation.throttle import Throttle
from cotick_protocol.codec import to_json
from cotick_protocol.time import to_seconds

LISTED: Final = 200  # entities of a host, or modes, in the status
HELD_UP_AFTER_S: Final = 2.0  # a gap between ticks this long means that this process was held up itself
RECOUNT_SHARE: Final = 0.003  # of the wall time
_LONGEST_WHEREABOUTS: Final = 500
_NO_BUS: Final = BusStatus(connected=False, hosts=(), refused={}, dismissal=None)
_STATES: Final = {State.NEW: "joining", State.PAUSED: "paused"}


class ListedEntities:
    """The entities whose modes a status has."""

    def __init__(self, census: Census) -> None:
        self._census = census
        self._entities: list[Node] = []

    def recount(self) -> None:
        """With few entities among many basic models, this walks the whole tree."""
        self._entities = list(islice(self._census.entities(), LISTED))

    def modes(self) -> dict[str, Mode]:
        return {entity.path: self._census.mode(entity) for entity in self._entities}


class StatusReporter:
    def __init__(self, controller: RunController, membership: Membership, clock: Callable[[], float]) -> None:
        self._controller = controller
        self._membership = membership
        self._born_at = clock()
        self._listed = ListedEntities(controller.simulation.census)
        self.recounts = Throttle(self._recount, RECOUNT_SHARE, clock)
        self._recount()

    def _recount(self) -> None:
        """Networks add and remove members, and only a walk of the tree finds who is there now."""
        simulation = self._controller.simulation
        self._listed.recount()
        if simulation.time_manager.hosts:  # until then, a host has the entities that it has claimed
            living = simulation.census.by_host()
            for name, handle in self._membership.handles.items():
                handle.entities = living.get(name, [])

    def renew(self, now: float, connected: bool, refused: dict[str, int], dismissal: str | None) -> None:
        self._controller.renew_status(
            now,
            modes=self._listed.modes(),
            obstacles=self._obstacles(),
            bus=BusStatus(connected, self._hosts(LISTED), refused, dismissal),
        )

    def summary_of_hosts(self) -> list[dict[str, Any]]:
        self._recount()
        return [
            _described(one) | ({"state": "dead"} if one.state == "dead" else {}) for one in self._hosts(None)
        ]

    def _obstacles(self) -> tuple[Obstacle, ...]:
        membership = self._membership
        if self._controller.simulation.state is State.NEW:
            return tuple(
                Obstacle(entity, "not joined", self._born_at) for entity in membership.unclaimed()[:LISTED]
            )
        hosts = [
            Obstacle(handle.name, membership.condition(handle), handle.asked_at)
            for handle in membership.handles.values()
            if handle.order is not None
        ]
        devices = self._controller.pacer.obstacles()
        return (*hosts, *(one._replace(party=f"device {one.party}") for one in devices))

    def _hosts(self, most_entities: int | None) -> tuple[HostStatus, ...]:
        return tuple(
            HostStatus(
                handle.name,
                handle.presence.pid if handle.presence else None,
                self._membership.condition(handle),
                tuple(handle.entities[:most_entities]),
                handle.restarts,
                handle.resends,
                handle.refused,
                handle.waited_s,
                handle.presence.metrics if handle.presence else (),
                printable(handle.presence.whereabouts[:_LONGEST_WHEREABOUTS])
                if handle.presence and handle.busy
                else "",
            )
            for handle in self._membership.handles.values()
        )


def status_json(run: str, status: Status, now: float, **findings: Any) -> bytes:
    """Findings that are empty are left out."""
    bus = status.bus or _NO_BUS
    return to_json(
        {
            "run": run,
            "state": bus.dismissal or _STATES.get(status.state, "running"),
            "time": status.time,
            "microstep": max(0, status.tag[1]),
            "until": None if status.until_ns is None else to_seconds(status.until_ns),
            "pace": status.pace,
            "waiting_for": [
                {"host": party, "reason": reason, "for_s": round(max(0.0, now - since), 3)}
                | ({"whereabouts": found} if (found := status.whereabouts_of(party)) else {})
                for party, reason, since in status.obstacles_at(now, HELD_UP_AFTER_S)
            ],
            "hosts": [{**_described(host), "state": host.state} for host in bus.hosts],
            "modes": status.modes,
            "refused": bus.refused,
            **status.real_time.figures,
            **{name: finding for name, finding in findings.items() if finding},
        }
    )


def _described(host: HostStatus) -> dict[str, Any]:
    return {
        "name": host.name,
        "pid": host.pid,
        "entities": list(host.entities),
        "restarts": host.restarts,
        "resends": host.resends,
        "refused": host.refused,
    }
