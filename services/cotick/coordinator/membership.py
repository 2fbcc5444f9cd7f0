"""Who hosts what, and whether they are alive.

Silence only makes a host unreachable. It is dead when its process has exited, when a new process
claims its handle after its will, or when the silence has outlasted the host timeout.

The time manager says which hosts the run needs, since entities move and leave. Any other is dismissed,
unless it is a spare. `Joiners` looks after the handles of joiners.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Final, Literal

from cotick.coordinator.declarations import disagreement
from cotick.coordinator.host_handle import HostHandle, Transport
from cotick.coordinator.run_controller import RunController
from cotick.errors import ModelError, RunError, listing, suggestion
from cotick.kernel.outside import find
from cotick.model.foreign import foreign_class
from cotick.scenario.fingerprint import differences
from cotick_protocol.frames import Declaration, Dismissal, Presence

log = logging.getLogger(__name__)

UNREACHABLE_AFTER_S: Final = 3.0
_MAX_DEATHS_IN_A_ROW: Final = 3
_FIRST_REMINDER_S: Final = 3.0
_REMINDER_S: Final = 15.0
_MOST_SPARES: Final = 200
_REMEMBERED_DISMISSALS: Final = 1000


@dataclass(frozen=True)
class Policy:
    on_failure: Literal["restart", "abort"] = "restart"
    host_timeout_s: float | None = 60.0
    join_timeout_s: float | None = 60.0
    checkpoint_every_s: float | None = 30.0


class RefusedError(Exception):
    """Why a process may not join."""


class Membership:
    def __init__(
        self, controller: RunController, plan: Mapping[str, str], line: Transport, policy: Policy
    ) -> None:
        self.handles: dict[str, HostHandle] = {}
        self.restart: Callable[[str], None] | None = None  # set by whoever can start a host's process
        self.retired: set[str] = set()  # incarnations that no late packet can bring back
        self.targets: list[str] = []  # of the moves that are not done yet
        self._sent_away: dict[str, Dismissal] = {}  # by incarnation
        self._controller = controller
        self._hosts = controller.simulation.time_manager.hosts
        self._line = line
        self._policy = policy
        self._plan = controller.manifest.placement if controller.manifest.placement is not None else plan
        self._planned: dict[str, list[str]] = {}
        for entity, host in self._plan.items():
            self._planned.setdefault(host, []).append(entity)
        self._claimed: dict[str, str] = {}  # entity -> host
        self._contenders: dict[str, tuple[str, float]] = {}  # by handle: who else wants it, and since when
        self._opened_at = line.clock()
        self._remind_at = self._opened_at + _FIRST_REMINDER_S
        self._silent: set[str] = set()
        for entity, host in (controller.manifest.placement or {}).items():
            self._claimed[entity] = host
            self.handle(host).entities.append(entity)

    @property
    def placement(self) -> dict[str, str] | None:
        """Each entity's host, once all have been claimed."""
        if len(self._claimed) < len(self._plan):
            return None
        return {entity: self._claimed[entity] for entity in self._plan}

    def time_taken_by(self, entity: str) -> float:
        """How long the run has waited, in all, for the host of an entity."""
        try:
            return self.handles[find(self._controller.simulation.partition.root, entity).host].waited_s
        except (ModelError, KeyError):
            return 0.0

    def unclaimed(self) -> list[str]:
        return [entity for entity in self._plan if entity not in self._claimed]

    def handle(self, name: str) -> HostHandle:
        if name not in self.handles:
            recovery = self._controller.recovery
            self.handles[name] = HostHandle(name, self._line, recovery.history, recovery.check_return)
        return self.handles[name]

    def is_joiner(self, name: str) -> bool:
        node = self._controller.simulation.partition.state.foreign.get(name)
        return bool(node and node.known.is_joiner) or (name in self.handles and self.handles[name].is_joiner)

    def enlist(self, name: str) -> None:
        """Gives a handle to a host that the run has come to need, and starts its process if it can."""
        if name not in self.handles:
            handle = self.handle(name)
            handle.is_joiner = self.is_joiner(name)
            if self.restart and not handle.is_joiner:
                self.restart(name)

    # Joining

    def greet(self, name: str, incarnation: str, presence: Presence) -> None:
        handle = self.handles.get(name)
        if incarnation in self.retired:
            raise RefusedError(f"another process has taken over as host {name}")
        if handle and handle.incarnation == incarnation:
            handle.hear(presence)
            return
        if changed := differences(self._controller.manifest.fingerprint, presence.fingerprint, partial=True):
            raise RefusedError(f"its code is not the coordinator's: {changed}")
        if self.is_joiner(name):
            raise RefusedError(f"{name} is the name of a joiner")
        if not (presence.claims or self._controller.knows_its_hosts):
            return  # its next heartbeat will do
        if (
            not (handle or presence.claims)
            and sum(one.is_spare for one in self.handles.values()) >= _MOST_SPARES
        ):
            raise RefusedError(f"a run takes {_MOST_SPARES} spare hosts")
        entities = self._entities(name, presence.claims)
        if presence.declaration:
            self._check_declaration(name, presence.declaration)
        if handle and handle.incarnation and not self._may_replace(handle, incarnation):
            return
        is_spare = handle.is_spare if handle else not presence.claims
        handle = self.handle(name)
        handle.is_spare = is_spare
        handle.entities += [entity for entity in dict.fromkeys(entities) if entity not in self._claimed]
        self._claimed.update(dict.fromkeys(entities, name))
        if handle.incarnation:
            self.retired.add(handle.incarnation)
            handle.restarts, handle.refused_earlier = handle.restarts + 1, handle.refused
            log.info("host %s is back, as process %d", name, presence.pid)
        handle.hear(presence)
        handle.fill(incarnation)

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
        return entities

    def _check_declaration(self, name: str, found: Declaration) -> None:
        if not (node := self._controller.simulation.partition.state.foreign.get(name)):
            raise RefusedError(f"the scenario has a model for {name}, in place of its `inputs` and `outputs`")
        try:
            foreign_class(found)
        except ModelError as error:
            raise RefusedError(str(error)) from None
        if difference := disagreement(node.description.declaration, found):
            raise RefusedError(f"{difference}; `cotick supply --describe` prints what the scenario needs")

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

    def _may_replace(self, handle: HostHandle, incarnation: str) -> bool:
        if handle.left and not handle.dead:
            if handle.has_exited:  # its launcher reports each death, and this one must not count twice
                return True
            self._bury(handle, "has been started anew", replaced=True)
        if handle.dead or handle.name not in self.handles:
            return True
        # The incumbent's last heartbeat, or its will, may still be on the way.
        contender, since = self._contenders.get(handle.name, ("", 0.0))
        if contender != incarnation:
            self._contenders[handle.name] = (incarnation, self._line.clock())
        elif handle.heard_at > since + UNREACHABLE_AFTER_S / 2 and handle.presence:
            raise RefusedError(
                f"{handle.name} is claimed already, by process {handle.presence.pid}, which is alive"
            )
        return False

    # Leaving

    def send_away(self, name: str, dismissal: Dismissal) -> None:
        """The run goes on without this host. A power cut must not bring back the need for it."""
        if dismissal.status != "refused":
            self._controller.recovery.sync_inputs()
        self._silent.discard(name)
        self.dismiss(self.handles.pop(name), dismissal)

    def dismiss(self, handle: HostHandle, dismissal: Dismissal) -> None:
        if handle.incarnation:
            self._sent_away.setdefault(handle.incarnation, dismissal)
            self.repeat_dismissal(handle.name, handle.incarnation)
        if len(self._sent_away) > _REMEMBERED_DISMISSALS:
            del self._sent_away[next(iter(self._sent_away))]

    def repeat_dismissal(self, name: str, incarnation: str) -> bool:
        """True if this process has been sent away, and has not heard it."""
        if dismissal := self._sent_away.get(incarnation):
            self._line.dismiss(name, incarnation, dismissal)
        return bool(dismissal)

    def _is_needed(self, name: str) -> bool:
        if self._controller.knows_its_hosts:
            return name in self._hosts or name in self.targets
        return name in self.handles or name in self._planned

    def _follow_placement(self) -> None:
        for name in self._hosts:
            self.enlist(name)
            self.handles[name].is_spare = False
        for name, handle in list(self.handles.items()):
            if handle.is_joiner or self._is_needed(name):
                continue
            if handle.is_spare and self.condition(handle) == "unreachable":
                del self.handles[name]
            elif not handle.is_spare:
                log.info("host %s has no entity left, and is dismissed", name)
                self.send_away(name, Dismissal("completed", "it has no entity left"))

    def farewell(self, handle: HostHandle) -> None:
        if handle.is_joiner or not self._is_needed(handle.name):
            handle.leave()
        elif not (handle.left or handle.dead):
            handle.leave()
            self._silent.add(handle.name)
            log.warning(
                "host %s has lost its connection or died, at %.12g s",
                handle.name,
                self._controller.simulation.time,
            )

    def exited(self, name: str, how: str) -> None:
        """Its launcher has seen the process end."""
        if self._is_needed(name):
            self.handle(name).has_exited = True
            self._bury(self.handles[name], how)

    def _bury(self, handle: HostHandle, how: str, *, replaced: bool = False) -> None:
        if self._controller.knows_its_hosts and handle.name not in self._hosts:
            log.warning("host %s %s, before any entity had moved to it", handle.name, how)
            del self.handles[handle.name]
            return
        handle.dead = True
        handle.deaths_in_a_row += 1
        hosting = "" if handle.entities in ([], [handle.name]) else f" (with {listing(handle.entities)})"
        news = f"host {handle.name}{hosting} {how}, at {self._controller.simulation.time:.12g} s"
        if self._policy.on_failure == "abort":
            raise RunError(news)
        if handle.deaths_in_a_row >= _MAX_DEATHS_IN_A_ROW:
            raise RunError(f"{news}; it has died {handle.deaths_in_a_row} times without getting any further")
        if replaced:
            return
        log.warning("%s; %s", news, "starting it again" if self.restart else "waiting for it to come back")
        if self.restart:
            # Restarting ends a process that is still waiting for the handle, too.
            contender, _ = self._contenders.pop(handle.name, ("", 0.0))
            self.retired.update(filter(None, (handle.incarnation, contender)))
            self.restart(handle.name)

    def forgive_silence(self) -> None:
        """The coordinator could not listen, so the hosts' silence says nothing about them."""
        self._opened_at = now = self._line.clock()
        for handle in self.handles.values():
            handle.heard_at = handle.requested_at = now

    def tick(self) -> None:
        now, timeout_s = self._line.clock(), self._policy.host_timeout_s
        if self._controller.knows_its_hosts:
            self._follow_placement()
        for handle in list(self.handles.values()):
            if handle.dead or handle.incarnation is None or handle.is_joiner or handle.is_spare:
                continue
            handle.check_connection()
            handle.resend()
            silence_s = now - handle.heard_at
            if timeout_s and silence_s > timeout_s:
                self._bury(handle, f"has been silent for {silence_s:.0f} s")
            elif silence_s > UNREACHABLE_AFTER_S and handle.name not in self._silent:
                self._silent.add(handle.name)
                log.warning("host %s is unreachable: silent for %.0f s", handle.name, silence_s)
            elif silence_s <= UNREACHABLE_AFTER_S and not handle.left:
                self._silent.discard(handle.name)
        self._watch_joins(now)

    def _watch_joins(self, now: float) -> None:
        missing = [] if len(self._claimed) == len(self._plan) else self.unclaimed()
        absent = {
            name: handle.heard_at
            for name, handle in self.handles.items()
            if handle.incarnation is None and not handle.is_joiner
            if name in self._hosts or not self._controller.knows_its_hosts
        }
        since = self._opened_at if missing else min(absent.values(), default=now)
        missing += [name for name in absent if name not in missing]
        timeout_s = self._policy.join_timeout_s
        if timeout_s and now - since > timeout_s:
            raise RunError(f"{listing(missing)} did not join within {timeout_s:g} s")
        if now >= self._remind_at:
            self._remind_at = now + _REMINDER_S
            if missing:
                log.warning("waiting for %s to join", listing(missing))
            awaited = [handle for handle in self.handles.values() if handle.order]
            if lost := [handle.name for handle in awaited if handle.dead or handle.name in self._silent]:
                log.warning(
                    "time is held at %.12g s by %s, which cannot be reached",
                    self._controller.simulation.time,
                    listing(lost),
                )
            elif mute := [handle.name for handle in awaited if handle.ignores_request]:
                log.warning(
                    "time is held at %.12g s by %s, which is alive but gives no answer that can be used",
                    self._controller.simulation.time,
                    listing(mute),
                )

    def condition(self, handle: HostHandle) -> str:
        if handle.incarnation is None:
            return "not joined"
        if handle.dead:
            return "dead"
        if handle.left or self._line.clock() - handle.heard_at > UNREACHABLE_AFTER_S:
            return "unreachable"
        if handle.order is None:
            return "idle"
        return "catching up" if handle.catching_up else "busy"
