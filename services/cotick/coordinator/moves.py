"""`cotick move`: from the request until the entities are on their new host.

Invariant: no entity moves before its target is there, so a host that never comes holds nothing up.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Final, NamedTuple

from cotick.coordinator.membership import Membership
from cotick.coordinator.run_controller import RunController
from cotick.errors import ModelError
from cotick.kernel.outside import find
from cotick.kernel.time_manager import Exchange
from cotick.scenario.blueprint import member_path
from cotick.simulation.commands import Request
from cotick.simulation.moving import Relocation
from cotick.simulation.simulation import Simulation
from cotick_protocol.names import host_name_fault

_SPARE_PATIENCE_S: Final = 3.0  # for a spare host that someone else has just started
_MOST_WAITING: Final = 32


class MoveRequest(NamedTuple):
    what: str  # an entity, or a network for all its entities; or else a host, for all that it has
    target: str
    answer: Callable[[str | None], None]  # told the reason for a refusal, or None


class Moves:
    def __init__(
        self,
        controller: RunController,
        membership: Membership,
        clock: Callable[[], float],
        patience_s: float | None,
    ) -> None:
        """`patience_s` is for a target that the coordinator starts itself."""
        self._controller, self._simulation = controller, controller.simulation
        self._membership = membership
        self._clock = clock
        self._patience_s = patience_s or math.inf
        self._waiting: list[tuple[MoveRequest, float]] = []  # for their targets, each since when
        self._unanswered: list[MoveRequest] = []

    def request(self, move: MoveRequest) -> None:
        """Raises ModelError if it can be refused at once."""
        if not self._controller.knows_its_hosts:
            raise ModelError("the run has not begun, or is recovering; try again")
        if len(self._unanswered) >= _MOST_WAITING:
            raise ModelError("too many moves are waiting; try again")
        if not self._relocations(move):
            move.answer(None)
            return
        self._unanswered.append(move)
        self._waiting.append((move, self._clock()))
        self._membership.targets.append(move.target)
        if self._membership.restart:
            self._membership.enlist(move.target)
        self.tick()

    def tick(self) -> None:
        membership = self._membership
        while self._waiting:
            move, since = self._waiting[0]
            handle = membership.handles.get(move.target)
            if handle and membership.condition(handle) in ("idle", "busy", "catching up"):
                self._simulation.submit(Request(partial(self._carry_out, move)))
            elif membership.restart and not handle:
                self._answer(move, f"host {move.target} could not be started; the run's log says why")
            elif self._clock() - since > (self._patience_s if membership.restart else _SPARE_PATIENCE_S):
                advice = f"start it with `cotick entity SCENARIO --name {move.target}`"
                self._answer(move, f"host {move.target} is not there; {advice}")
            else:
                return
            del self._waiting[0]

    def refuse_all(self, reason: str) -> None:
        for move in list(self._unanswered):
            self._answer(move, reason)

    def _answer(self, move: MoveRequest, refusal: str | None) -> None:
        self._unanswered.remove(move)
        self._membership.targets.remove(move.target)
        move.answer(refusal)

    def _carry_out(self, move: MoveRequest) -> Exchange:
        try:
            for relocation in self._relocations(move):
                if refusal := (yield from self._controller.recovery.relocate(relocation)):
                    raise ModelError(f"nothing has moved from host {relocation.source}: {refusal}")
                self._controller.view.renew_layout()
        except ModelError as error:
            self._answer(move, str(error))
        else:
            self._answer(move, None)

    def _relocations(self, move: MoveRequest) -> list[Relocation]:
        """In the placement of the moment, one for each host that gives something up."""
        state, hosted = self._simulation.partition.state, self._simulation.census.by_host()
        what, target, _ = move
        if not state.placement.load:
            raise ModelError("this run has no hosts to move entities between")
        if fault := host_name_fault(target):
            raise ModelError(f"{target!r:.80} cannot name a host: {fault}")
        if target in state.foreign or self._membership.is_joiner(target):
            raise ModelError(f"host {target} has only the code of its own entity")
        named = _entities(self._simulation, what, hosted)
        if not (chosen := set(named) - state.foreign.keys()):
            raise ModelError(f"only its own host has the code of {named[0]}")
        return [
            Relocation(moving, host, target, drains=len(moving) == len(paths))
            for host, paths in hosted.items()
            if host != target and (moving := tuple(filter(chosen.__contains__, paths)))
        ]


def _entities(simulation: Simulation, what: str, hosted: dict[str, list[str]]) -> list[str]:
    try:
        node = find(simulation.partition.root, member_path(what))
    except ModelError:
        if what in hosted:
            return hosted[what]
        raise
    paths = [one.path for one in node.walk(into_placed=False) if one.placed]
    if not paths:
        raise ModelError(f"{node.path} is no entity and holds none; a part moves only with its entity")
    return paths
