"""Whatever watches a run.

Invariants: an observer is called on the run's own thread, and changes nothing that a model can see. It is
shown a record only when the record's tag is committed, and only if it has asked for that kind.
"""

from collections.abc import Callable, Sequence, Set
from typing import TypeAlias

from cotick.kernel.state import UNRECORDED
from cotick.simulation.status import Status
from cotick_protocol.frames import Record

_Receiver: TypeAlias = Callable[[list[Record]], None]


class Observer:
    """Override what is wanted. The run does no work for the rest."""

    kinds: Set[str] | None = frozenset()  # of the records that it wants; None for those of the record
    skips_replay = False  # True if it acts on the world, which must not hear of a replayed tag again

    def on_start(self) -> None:
        """The models have started, or have been restored."""

    def on_records(self, records: list[Record]) -> None:
        """Records of the simulation's present tag, in order. There is at least one."""

    def on_steps(self, durations_s: Sequence[float]) -> None:
        """The wall time of each of the last moves, if the simulation has a clock."""

    def on_instant(self) -> None:
        """An instant is over. It may be said twice. For this, each move is one tag."""

    def on_idle(self) -> None:
        """There is time to spare: a limit holds the next move, or the hosts are at work on this one."""

    def on_status(self, status: Status) -> None:
        """The status has been renewed."""

    def on_end(self) -> None:
        """The run is over, however it has ended. Nothing follows."""


class Observers:
    """Passes each call on to those that want it."""

    def __init__(self) -> None:
        self.all: list[Observer] = []
        self.replaying = False
        self.update()

    def add(self, observer: Observer) -> None:
        self.all.append(observer)
        self.update()

    def set_replaying(self, replaying: bool) -> None:
        self.replaying = replaying
        self.update()

    def update(self) -> None:
        """An observer that changes its `kinds` calls this."""
        listening = [one for one in self.all if not (self.replaying and one.skips_replay)]
        self.of_steps = [one for one in listening if type(one).on_steps is not Observer.on_steps]
        self.of_instants = [one for one in listening if type(one).on_instant is not Observer.on_instant]
        self._of_idling = [one.on_idle for one in listening if type(one).on_idle is not Observer.on_idle]
        self._of_all_kinds: list[_Receiver] = [one.on_records for one in listening if one.kinds is None]
        self._of_some_kinds = [(one.kinds, one.on_records) for one in listening if one.kinds]
        self._some_kinds = UNRECORDED.union(*(kinds for kinds, _ in self._of_some_kinds))

    def idle(self) -> None:
        for use in self._of_idling:
            use()

    def commit(self, records: list[Record]) -> None:
        some_kinds = self._some_kinds
        for record in records:  # most tags have nothing that anyone has asked for, and cost no more than this
            if record.kind in some_kinds:
                self._deal_out(records)
                return
        for receive in self._of_all_kinds:
            receive(records)

    def _deal_out(self, records: list[Record]) -> None:
        if recorded := [record for record in records if record.kind not in UNRECORDED]:
            for receive in self._of_all_kinds:
                receive(recorded)
        for kinds, receive in self._of_some_kinds:
            if wanted := [record for record in records if record.kind in kinds]:
                receive(wanted)
