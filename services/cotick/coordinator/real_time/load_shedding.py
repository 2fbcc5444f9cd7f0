"""The `aggregate` policy: coarsens entities when the run lags, and restores them when it keeps up again.

It coarsens one entity at a time, and only while lateness is not already falling. An entity may refuse, as one
with a real device does. The policy then skips it for a while.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Final, NamedTuple

from cotick.coordinator.real_time.paced_clock import PacedClock

log = logging.getLogger(__name__)

_EFFECT_S: Final = 0.5  # how long to wait for a switch to take effect
_FIRST_CALM_S: Final = 5.0  # doubled whenever restoring causes lag again, to limit flapping
_PASSED_OVER_S: Final = 10.0

Mode = tuple[str, ...]


class _DegradedEntity(NamedTuple):
    entity: str
    mode: Mode  # its mode before
    coarser: Mode


class LoadShedding:
    def __init__(
        self,
        paced_clock: PacedClock,
        resolutions: Mapping[str, Sequence[str]],
        mode_of: Callable[[str], Mode],  # empty for an entity that has left the run
        cost: Callable[[str], float],
        switch: Callable[[str, Mode], None],
    ) -> None:
        self.switches: list[dict[str, Any]] = []
        self._paced_clock = paced_clock
        self._resolutions = resolutions  # coarse to fine, by entity
        self._mode_of = mode_of
        self._cost = cost
        self._switch = switch
        self._degraded: list[_DegradedEntity] = []
        self._asked: dict[str, tuple[Mode, float]] = {}  # the mode that each was asked to leave, and when
        self._look_at = self._calm_since = 0.0
        self._lateness_s = 0.0
        self._calm_s = _FIRST_CALM_S
        self._restored = False

    def consider(self, now: float, time: float) -> None:
        paced_clock = self._paced_clock
        if paced_clock.lateness_s > paced_clock.pacing.max_lag_s / 2:
            self._calm_since = now
        if now < self._look_at:
            return
        if paced_clock.behind:
            if paced_clock.lateness_s >= self._lateness_s:
                self._coarsen(now, time)
            self._look_at = now + _EFFECT_S
        elif self._degraded and now - self._calm_since > self._calm_s:
            self._calm_since = now
            self._restore(time)
        self._lateness_s = paced_clock.lateness_s

    def _coarsen(self, now: float, time: float) -> None:
        modes = {entity: self._mode_of(entity) for entity in self._resolutions}

        def has_refused(entity: str) -> bool:
            mode, asked_at = self._asked.get(entity, ((), 0.0))
            return mode == modes[entity] and now - asked_at < _PASSED_OVER_S

        willing = [
            entity
            for entity, names in self._resolutions.items()
            if modes[entity] not in ((), (names[0],)) and not has_refused(entity)
        ]
        if not willing:
            return
        entity = max(willing, key=self._cost)
        mode, names = modes[entity], self._resolutions[entity]
        coarser = mode[:-1] or (names[names.index(mode[0]) - 1],)
        if self._restored:
            self._calm_s, self._restored = 2 * self._calm_s, False
        self._asked[entity] = (mode, now)
        self._degraded = [made for made in self._degraded if made[:2] != (entity, mode)]
        self._degraded.append(_DegradedEntity(entity, mode, coarser))
        self._ask(entity, coarser, time, "to keep up with the clock")

    def _restore(self, time: float) -> None:
        entity, mode, coarser = self._degraded.pop()
        self._asked.pop(entity, None)
        if self._mode_of(entity) == coarser:  # otherwise it has refused, or has chosen for itself since
            self._restored = True
            self._ask(entity, mode, time, "now that the run keeps up")

    def _ask(self, entity: str, mode: Mode, time: float, reason: str) -> None:
        log.info("switching %s to %s %s", entity, "+".join(mode), reason)
        self.switches.append({"time": time, "entity": entity, "mode": list(mode)})
        self._switch(entity, mode)
