"""Who hosts what, and whether they are alive.

Silence only makes a host unreachable. It is dead when its process has exited, when a new process
claims its seat after its will, or when the silence has outlasted the host timeout.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Final, Literal

from cotick.coordinator.course import Course
from cotick.coordinator.seat import Line, Seat
from cotick.errors import RunError, listing, suggestion
from cotick.scenario.fingerprint import differences
from cotick_protocol.frames import Presence

log = logging.getLogger(__name__)

UNREACHABLE_AFTER_S: Final = 3.0
_MAX_DEATHS_IN_A_ROW: Final = 3
_FIRST_REMINDER_S: Final = 3.0
_REMINDER_S: Final = 15.0


@dataclass(frozen=True)
class Policy:
    on_failure: Literal["restart", "abort"] = "restart"
    host_timeout_s: float | None = 60.0
    join_timeout_s: float | None = 60.0
    checkpoint_every_s: float | None = 30.0


class RefusedError(Exception):
    """Why a process may not join."""


class Roster:
    def __init__(self, course: Course, plan: Mapping[str, str], line: Line, policy: Policy) -> None:
        self.seats: dict[str, Seat] = {}
        self.restart: Callable[[str], None] | None = None  # set by whoever can start a host's process
        self.retired: set[str] = set()  # incarnations that no late packet can bring back
        self._course = course
        self._line = line
        self._policy = policy
        self._plan = course.manifest.placement if course.manifest.placement is not None else plan
        self._planned: dict[str, list[str]] = {}
        for entity, host in self._plan.items():
            self._planned.setdefault(host, []).append(entity)
        self._claimed: dict[str, str] = {}  # entity -> host
        self._contenders: dict[str, tuple[str, float]] = {}  # by seat: who else wants it, and since when
        self._opened_at = line.clock()
        self._remind_at = self._opened_at + _FIRST_REMINDER_S
        self._silent: set[str] = set()
        for entity, host in (course.manifest.placement or {}).items():
            self._claimed[entity] = host
            self._seat(host).entities.append(entity)

    @property
    def placement(self) -> dict[str, str] | None:
        """Each entity's host, once all have been claimed."""
        if len(self._claimed) < len(self._plan):
            return None
        return {entity: self._claimed[entity] for entity in self._plan}

    def time_taken_by(self, entity: str) -> float:
        """How long the run has waited, in all, for the host of an entity."""
        return self.seats[self._claimed[entity]].waited_s if entity in self._claimed else 0.0

    def unclaimed(self) -> list[str]:
        return [entity for entity in self._plan if entity not in self._claimed]

    def _seat(self, name: str) -> Seat:
        if name not in self.seats:
            self.seats[name] = Seat(name, self._line, self._course.history, self._course.check_return)
        return self.seats[name]

    # Joining

    def greet(self, name: str, incarnation: str, presence: Presence) -> None:
        seat = self.seats.get(name)
        if incarnation in self.retired:
            raise RefusedError(f"another process has taken over as host {name}")
        if seat and seat.incarnation == incarnation:
            seat.hear(presence)
            return
        if changed := differences(self._course.manifest.fingerprint, presence.fingerprint, partial=True):
            raise RefusedError(f"its code is not the coordinator's: {changed}")
        entities = self._entities(name, presence.claims)
        if seat and seat.incarnation and not self._may_replace(seat, incarnation):
            return
        seat = self._seat(name)
        seat.entities += [entity for entity in dict.fromkeys(entities) if entity not in self._claimed]
        self._claimed.update(dict.fromkeys(entities, name))
        if seat.incarnation:
            self.retired.add(seat.incarnation)
            seat.restarts, seat.refused_earlier = seat.restarts + 1, seat.refused
            log.info("host %s is back, as process %d", name, presence.pid)
        seat.hear(presence)
        seat.fill(incarnation)

    def _entities(self, name: str, claims: Sequence[str]) -> list[str]:
        entities: list[str] = []
        for claim in dict.fromkeys(claims):
            if not (found := self._meaning(claim)):
                known = [*self._plan, *self._planned]
                raise RefusedError(f"the scenario has no entity {claim!r}; {suggestion(claim, known[:2000])}")
            entities += found
        for entity in entities:
            if self._claimed.get(entity, name) != name:
                raise RefusedError(f"entity {entity} is claimed already, by host {self._claimed[entity]}")
        if not entities:
            raise RefusedError("it claims no entity")
        return entities

    def _meaning(self, claim: str) -> list[str]:
        """The entities of a planned host, else one entity, else all those within a network."""
        path = claim.replace(".", "/")
        if claim in self._planned:
            return self._planned[claim]
        return (
            [path]
            if path in self._plan
            else [entity for entity in self._plan if entity.startswith(f"{path}/")]
        )

    def _may_replace(self, seat: Seat, incarnation: str) -> bool:
        if seat.left and not seat.dead:
            self._bury(seat, "has been started anew", replaced=True)
        if seat.dead:
            return True
        # The incumbent's last heartbeat, or its will, may still be on the way.
        contender, since = self._contenders.get(seat.name, ("", 0.0))
        if contender != incarnation:
            self._contenders[seat.name] = (incarnation, self._line.clock())
        elif seat.heard_at > since + UNREACHABLE_AFTER_S / 2 and seat.presence:
            raise RefusedError(
                f"{seat.name} is claimed already, by process {seat.presence.pid}, which is alive"
            )
        return False

    # Leaving

    def farewell(self, seat: Seat) -> None:
        if not (seat.left or seat.dead):
            seat.left = True
            self._silent.add(seat.name)
            log.warning("host %s has lost its connection or died, at %.12g s", seat.name, self._course.time)

    def exited(self, name: str, how: str) -> None:
        """Its launcher has seen the process end."""
        self._bury(self._seat(name), how)

    def _bury(self, seat: Seat, how: str, *, replaced: bool = False) -> None:
        seat.dead = True
        seat.deaths_in_a_row += 1
        hosting = "" if seat.entities in ([], [seat.name]) else f" (with {listing(seat.entities)})"
        news = f"host {seat.name}{hosting} {how}, at {self._course.time:.12g} s"
        if self._policy.on_failure == "abort":
            raise RunError(news)
        if seat.deaths_in_a_row >= _MAX_DEATHS_IN_A_ROW:
            raise RunError(f"{news}; it has died {seat.deaths_in_a_row} times without getting any further")
        if replaced:
            return
        log.warning("%s; %s", news, "starting it again" if self.restart else "waiting for it to come back")
        if self.restart:
            # Restarting ends a process that is still waiting for the seat, too.
            contender, _ = self._contenders.pop(seat.name, ("", 0.0))
            self.retired.update(filter(None, (seat.incarnation, contender)))
            self.restart(seat.name)

    def forgive_silence(self) -> None:
        """The coordinator could not listen, so the hosts' silence says nothing about them."""
        self._opened_at = now = self._line.clock()
        for seat in self.seats.values():
            seat.heard_at = now

    def tick(self) -> None:
        now, timeout_s = self._line.clock(), self._policy.host_timeout_s
        for seat in list(self.seats.values()):
            if seat.dead or seat.incarnation is None:
                continue
            seat.resend()
            silence_s = now - seat.heard_at
            if timeout_s and silence_s > timeout_s:
                self._bury(seat, f"has been silent for {silence_s:.0f} s")
            elif silence_s > UNREACHABLE_AFTER_S and seat.name not in self._silent:
                self._silent.add(seat.name)
                log.warning("host %s is unreachable: silent for %.0f s", seat.name, silence_s)
            elif silence_s <= UNREACHABLE_AFTER_S and not seat.left:
                self._silent.discard(seat.name)
        self._watch_joins(now)

    def _watch_joins(self, now: float) -> None:
        missing = [] if len(self._claimed) == len(self._plan) else self.unclaimed()
        missing += [
            name for name, seat in self.seats.items() if seat.incarnation is None and name not in missing
        ]
        timeout_s = self._policy.join_timeout_s
        if missing and timeout_s and now - self._opened_at > timeout_s:
            raise RunError(f"{listing(missing)} did not join within {timeout_s:g} s")
        if now >= self._remind_at:
            self._remind_at = now + _REMINDER_S
            if missing:
                log.warning("waiting for %s to join", listing(missing))
            awaited = [seat for seat in self.seats.values() if seat.order]
            if lost := [seat.name for seat in awaited if seat.dead or seat.name in self._silent]:
                log.warning(
                    "time is held at %.12g s by %s, which cannot be reached", self._course.time, listing(lost)
                )
            elif mute := [seat.name for seat in awaited if seat.ignores_request]:
                log.warning(
                    "time is held at %.12g s by %s, which is alive but gives no answer that can be used",
                    self._course.time,
                    listing(mute),
                )

    def condition(self, seat: Seat) -> str:
        if seat.incarnation is None:
            return "not joined"
        if seat.dead:
            return "dead"
        if seat.left or self._line.clock() - seat.heard_at > UNREACHABLE_AFTER_S:
            return "unreachable"
        if seat.order is None:
            return "idle"
        return "catching up" if seat.catching_up else "busy"
