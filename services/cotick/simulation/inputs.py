"""Outside input that waits for the end of a move.

Invariant: the input of an earlier run comes first. New input waits until all of that has been given.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator

from cotick.errors import ModelError
from cotick.kernel import messages
from cotick.kernel.failure import MODEL_EXCEPTIONS
from cotick.kernel.node import ROOT, Node
from cotick.kernel.outside import OutsideEvent, OutsideInput, OutsideMessage, find
from cotick.kernel.partition import Partition
from cotick.kernel.structure import ParentNode
from cotick.kernel.time_manager import Move
from cotick.model.declaration import naming
from cotick.simulation.commands import Admission, Input
from cotick_protocol.names import name_fault
from cotick_protocol.time import Tag


class InputQueue:
    def __init__(self, partition: Partition, admit: Callable[[OutsideInput, int], None]) -> None:
        self.waiting: deque[Input] = deque()
        self.next_earlier: Admission | None = None
        self._earlier: Iterator[Admission] = iter(())
        self._partition = partition
        self._admit = admit

    def repeat(self, earlier: Iterable[Admission]) -> None:
        """Each comes after the same tag as it did; or, in a run that has been changed, at the same time."""
        self._earlier = iter(earlier)
        self.next_earlier = next(self._earlier, None)

    def admit_earlier(self, tag: Tag, move: Move | None, goal_ns: int | None) -> bool:
        """Whether an earlier run's input was due between this tag and this move, and by a driver's goal."""
        past = self.next_earlier
        if past is None or (past.after > tag and move and move.tag[0] <= past.after[0]):
            return False
        if goal_ns is not None and past.after[0] > goal_ns:
            return False
        # Those that came together stay together, although a changed run may have other microsteps.
        while (one := self.next_earlier) and one.after == past.after:
            self._admit(one.outside, max(one.at_ns, one.after[0]))
            self.next_earlier = next(self._earlier, None)
        return True

    def admit_waiting(self) -> None:
        while self.waiting and not self.next_earlier:
            given, refusal = self.waiting.popleft(), None
            try:
                several = bool(given.together)
                checked = [self._checked(one, is_named=several) for one in (given.outside, *given.together)]
            except MODEL_EXCEPTIONS as error:  # a declared type's own checks may raise anything
                refusal = str(error) if isinstance(error, ModelError) else f"{type(error).__name__}: {error}"
            else:
                for outside in checked:
                    self._admit(outside, given.at_ns)
            if given.answer:
                given.answer(refusal)

    def refuse_waiting(self) -> None:
        """While a driver holds the run, whoever awaits an answer would wait for ever."""
        for _ in range(len(self.waiting)):
            if (given := self.waiting.popleft()).answer:
                given.answer("this run takes no new input until it has repeated all that its parent had")
            else:
                self.waiting.append(given)

    def _checked(self, outside: OutsideInput, *, is_named: bool) -> OutsideInput:
        if is_named and isinstance(outside, OutsideEvent):
            with naming(f"{outside.path}.{outside.port}"):
                return self._partition.check(outside)
        if isinstance(outside, OutsideMessage):
            check_receiver(self._partition.root, outside.receiver)
        return self._partition.check(outside)


def check_receiver(root: Node, path: str) -> None:
    """Refuses a path that nobody could ever answer to. Entities and changing networks may, later."""
    names = () if path == ROOT else tuple(path.removeprefix("/").split("/"))
    names = names[:-1] if names[-1:] == messages.EVERYONE else names
    if fault := next(filter(None, map(name_fault, names)), None):
        raise ModelError(f"{path!r:.80} is not a path: {fault}")
    node = root
    for name in names:
        if not isinstance(node, ParentNode) or node.placed:
            return
        if not (member := node.member(name)) and (node.network.kinds or len(node.network_names) > 1):
            return
        node = member or find(node, name)
