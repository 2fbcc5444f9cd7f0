"""The processes that join a run from outside, each with one foreign model, and their leaving.

Invariant: a joiner holds the run for no longer than its timeout. One that is gone, is too slow or sends a
report that cannot be used is taken out. Until that has taken effect, the coordinator answers for it as a
model that does nothing. Those answers are journalled like any other.
"""

import logging
from collections.abc import Callable
from fnmatch import fnmatchcase
from glob import escape
from typing import Final

from cotick.coordinator.host_handle import HostHandle
from cotick.coordinator.journalling import Answer
from cotick.coordinator.membership import Membership, RefusedError
from cotick.coordinator.run_controller import RunController
from cotick.coordinator.vetting import vetted
from cotick.errors import listing, printable
from cotick.kernel.failure import MODEL_EXCEPTIONS
from cotick.kernel.foreign_node import ForeignNode
from cotick.kernel.joining import Join, Leave
from cotick.simulation.commands import Input
from cotick_protocol.codec import pack_frame
from cotick_protocol.envelope import Envelope, decode
from cotick_protocol.frames import Counts, Dismissal, Order, Presence, Report, Sample

log = logging.getLogger(__name__)

MOST_JOINERS: Final = 200  # at a time

_ASKED: Final = "it has asked to leave"
_LONGEST_REASON: Final = 500


class Joiners:
    def __init__(
        self,
        controller: RunController,
        membership: Membership,
        clock: Callable[[], float],
        on_answer: Callable[[str, Answer], None],
    ) -> None:
        self._controller, self._simulation = controller, controller.simulation
        self._membership = membership
        self._clock = clock
        self._on_answer = on_answer
        self._arriving: set[str] = set()  # their `Join` has not taken effect yet
        self._leaving: dict[str, str] = {}  # their `Leave` has been submitted, with this reason
        self._gone: set[str] = set()  # they are asked nothing more

    def _node(self, name: str) -> ForeignNode | None:
        node: ForeignNode | None = self._simulation.partition.state.foreign.get(name)
        return node if node and node.known.is_joiner and not node.local else None

    # Arriving

    def greet(self, name: str, envelope: Envelope, presence: Presence) -> None:
        """Raises RefusedError."""
        handle = self._membership.handles.get(name)
        if handle and handle.incarnation == envelope.sender:
            if not handle.left:
                handle.hear(presence)
            if presence.leaving:
                self._take_out(name, _ASKED)
        elif self._controller.knows_its_hosts and name not in self._leaving:  # or at a later heartbeat
            self._admit(name, envelope, presence)

    def _admit(self, name: str, envelope: Envelope, presence: Presence) -> None:
        handles, patterns, node = self._membership.handles, self._controller.open_to, self._node(name)
        if not any(fnmatchcase(name, "*".join(map(escape, one.split("*")))) for one in patterns):
            allowed = (
                f"only to {listing(patterns)}" if patterns else "to nobody; its scenario needs `open_to`"
            )
            raise RefusedError(f"the run is open {allowed}")
        if not presence.declaration:
            raise RefusedError("a joiner must declare its model")
        is_known = name in handles or name in self._simulation.partition.root.children
        if (is_known and not node) or (name in handles and handles[name].incarnation):
            raise RefusedError(f"the name {name!r} is taken")
        if node and pack_frame(node.description.declaration) != pack_frame(presence.declaration):
            raise RefusedError(f"the name {name!r} is taken, by another model")
        if not node and (envelope.run or presence.leaving):
            raise RefusedError("it is no longer in the run")
        if not node and sum(handle.is_joiner for handle in handles.values()) >= MOST_JOINERS:
            raise RefusedError(f"a run takes {MOST_JOINERS} joiners at a time")
        handle = self._membership.handle(name)
        handle.is_joiner = True
        handle.hear(presence)
        handle.fill(envelope.sender)
        if not node:  # otherwise it joined under an earlier coordinator
            self._arriving.add(name)
            join = Join(name, tuple(presence.declaration), presence.connections or ())
            self._submit(join, lambda error: self._checked(handle, error))

    def _checked(self, handle: HostHandle, error: str | None) -> None:
        is_waiting = self._membership.handles.get(handle.name) is handle and not self._node(handle.name)
        if error and is_waiting:
            log.warning("refused joiner %s: %s", handle.name, printable(error[:_LONGEST_REASON]))
            self._send_away(handle.name, Dismissal("refused", error[:2000]))

    def _submit(self, given: Join | Leave, answer: Callable[[str | None], None] | None = None) -> None:
        self._simulation.submit(Input(given, self._controller.pacer.stamp(), answer))

    # Taking part

    def take(self, handle: HostHandle, envelope: Envelope) -> None:
        """A part of the reply that the handle expects."""
        order, node = handle.order, self._node(handle.name)
        assert order and node
        try:
            if not (answer := handle.take(envelope)):
                return
            report = vetted(node, decode(Order, order).grant, answer.report)
        except MODEL_EXCEPTIONS as error:  # a receiver's type may raise anything
            handle.order = order
            self._give_up(handle, str(error))
        else:
            self._on_answer(handle.name, Answer(report, pack_frame(report)))

    def answer_for_the_gone(self) -> None:
        for name in self._gone:
            handle, node = self._membership.handles[name], self._node(name)
            if handle.order and node:
                handle.withdraw_order()
                known = node.known
                samples = {name: Sample(known.mode, known.public)} if known.mode else None
                report = Report(promise={}, samples=samples, counts=Counts(known.transitions))
                self._on_answer(name, Answer(report, pack_frame(report)))

    # Leaving

    def tick(self) -> None:
        for handle in [handle for handle in self._membership.handles.values() if handle.is_joiner]:
            name = handle.name
            is_member = bool(self._node(name)) or name in self._simulation.time_manager.hosts
            if is_member and name in self._arriving:
                self._arriving.remove(name)
                log.info("%s has joined, at %.12g s", name, self._simulation.time)
            if is_member:
                self._watch(handle)
            elif name not in self._arriving or self._is_passed_over(name):
                reason = self._leaving.get(name, "the network has removed it, or has taken its name")
                log.info("%s has left, at %.12g s", name, self._simulation.time)
                self._send_away(name, Dismissal("completed" if reason == _ASKED else "failed", reason))

    def _is_passed_over(self, name: str) -> bool:
        """It has come and gone between two ticks, or its name has gone to a new member of the network."""
        was_started = bool(self._membership.handles[name].asked_at)
        return was_started or name in self._simulation.partition.root.children

    def _watch(self, handle: HostHandle) -> None:
        now, timeout_s = self._clock(), self._controller.joiner_timeout_s
        if handle.left:
            self._give_up(handle, "it has lost its connection, or has died")
        elif now - handle.heard_at > timeout_s:
            self._give_up(handle, f"it has been silent for {timeout_s:g} s")
        elif handle.order and handle.incarnation and now - handle.requested_at > timeout_s:
            self._give_up(handle, f"it has not answered in {timeout_s:g} s")
        else:
            handle.resend()

    def _give_up(self, handle: HostHandle, reason: str) -> None:
        if handle.name not in self._gone:
            reason = printable(reason[:_LONGEST_REASON])
            log.warning("joiner %s is taken out at %.12g s: %s", handle.name, self._simulation.time, reason)
            self._gone.add(handle.name)
            self._take_out(handle.name, reason)
            self._membership.dismiss(handle, Dismissal("failed", reason))
        self.answer_for_the_gone()

    def _take_out(self, name: str, reason: str) -> None:
        if name not in self._leaving:
            self._leaving[name] = reason
            self._submit(Leave(name, reason))

    def _send_away(self, name: str, dismissal: Dismissal) -> None:
        self._arriving.discard(name)
        self._gone.discard(name)
        self._leaving.pop(name, None)
        self._membership.send_away(name, dismissal)
