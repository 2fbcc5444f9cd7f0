"""What asks an entity for a mode while it runs: its `switching` policy, and a user's hold.

Invariant: both only add a `Switch` to what `select` sees, so `select` has the last word. The policy's comes
first and yields to any other. A hold's comes last, at every call, until it is released or refused.
"""

import re
import sys
from operator import itemgetter
from typing import Any, Final

from cotick.errors import ModelError, suggestion
from cotick.kernel.node import ROOT, Node
from cotick.kernel.routing import Inbox
from cotick.kernel.state import CAUSE, OUTSIDE, Entry, PendingStep
from cotick.kernel.structure import ParentNode
from cotick.model.checks import spelled
from cotick.model.ports import Bag, Inputs, NotedInputs, bag_of, led_by
from cotick.model.switching import Follow, Mode, Switching, resolutions_in
from cotick.values import value_type
from cotick_protocol.frames import OrderKey
from cotick_protocol.messages import Switch, Switched
from cotick_protocol.time import BEFORE_START, successor, to_nanoseconds

HOLD: Final = "!"  # the port for outside input that holds a mode, spelled `a+b`, or with "" releases it

_AFTER_ALL: Final = (sys.maxsize,)  # the order key of a hold's `Switch`
_RESOLUTION_IN_RANK: Final = re.compile("\0[^\1]*")


class SwitchController(Entry):
    """Its entity steps it like a part, so a hold takes effect at the same tag in every placement."""

    def __init__(self, entity: Node) -> None:
        assert isinstance(entity.parent, ParentNode)
        self.requested_mode: Mode | None = None  # it waits out the dwell time, or a hold
        self.held_mode: tuple[str, ...] = ()
        self.entity, self._network = entity, entity.parent
        self._is_hold_changed = False

    def culprit(self) -> str:
        return str(self.entity.path)

    def inbox(self) -> Inbox:
        return Inbox(self.entity.host, self, HOLD, value_type(str))

    def step(self, step: PendingStep, bag: Bag | None) -> None:
        _, _, order = max(bag or (), key=itemgetter(0))
        model = self.entity.model
        if order and model.switching and not self.held_mode:
            self.requested_mode = self.requested_mode or model.mode  # to which a release goes back
        self.held_mode = self.entity.description.checked_mode(resolutions_in(order)) if order else ()
        self._is_hold_changed = True
        self.entity.select_again(successor(step.tag))

    def meet_leader(self, policy: Switching) -> None:
        """Only before the start: then every partition knows the leader's mode, wherever it will run."""
        network = self._network
        if not policy.leader or network.state.tag != BEFORE_START:
            return
        name = policy.leader.partition("/")[0]
        if (leader := network.children.get(name)) is None or leader is self.entity:
            if not network.network.kinds and len(network.network_names) < 2:
                others = [other for other in network.children if other != self.entity.name]
                raise ModelError(f"there is no member {name!r} to follow; {suggestion(name, others)}")
            return
        if name != policy.leader:
            return
        if leader.notice_ports[0] != "x_res":
            raise ModelError(f"{name} is no entity, so it has no mode to follow")
        if isinstance(policy, Follow):
            for theirs in policy.modes:
                leader.check_switch(resolutions_in(theirs))
            for theirs in () if policy.modes else leader.resolutions():
                self.entity.check_switch((theirs,))
        self.requested_mode = policy.on_leader(leader.mode())

    def consult(self, inputs: Inputs) -> Inputs:
        """The inputs, with any `Switch` that is due."""
        entity, model = self.entity, self.entity.model
        policy, notices = model.switching, Inputs(bag_of(inputs))[model.x_res]
        if policy:
            self._ask(policy, notices)
        if self.held_mode:
            asked = [notice.mode for notice in notices if isinstance(notice, Switch)]
            self.requested_mode = asked[-1] if asked else self.requested_mode
            bag = [*bag_of(inputs), (_AFTER_ALL, "x_res", Switch.held(self.held_mode))]
            return NotedInputs(bag, looked_for=getattr(inputs, "looked_for", set()))
        if self.requested_mode is None:
            return inputs
        mode = entity.description.checked_mode(resolutions_in(self.requested_mode))
        if policy and entity.switched_at and mode != model.mode:
            free_at = entity.switched_at[0] + to_nanoseconds(policy.least_dwell_s)
            if free_at > entity.state.tag[0]:
                entity.select_again((free_at, 0))
                return inputs
        self.requested_mode = None
        return inputs if mode == model.mode else led_by("x_res", Switch(mode), inputs)

    def _ask(self, policy: Switching, notices: tuple[Switch | Switched, ...]) -> None:
        leader = f"{self._network.channel.prefix}{policy.leader}"
        for notice in notices:
            if isinstance(notice, Switched) and notice.entity == leader:
                self.requested_mode = policy.on_leader(notice.new) or self.requested_mode
        self.requested_mode = policy.on_public(self.entity.model.public) or self.requested_mode

    def note_selection(self, mode: tuple[str, ...]) -> bool:
        """Ends a hold that `select` has refused. True if the hold has changed since the last selection."""
        is_changed, self._is_hold_changed = self._is_hold_changed, False
        if self.held_mode and mode != self.held_mode:
            self.held_mode, is_changed = (), True
        return is_changed


def record_cause(step: PendingStep, entity: Any, inputs: Inputs, mode: tuple[str, ...]) -> None:
    """Says who has caused a switch to this mode, or why one that a user asked for was refused."""
    controller = entity.controller
    is_news = (controller and controller.note_selection(mode)) or mode != entity.model.mode
    commands = [item for item in bag_of(inputs) if item[1] == "x_res" and isinstance(item[2], Switch)]
    fields: dict[str, Any] = {"by": "select"}
    if commands:
        key, _, command = max(commands, key=itemgetter(0))
        if set(command.mode) == set(mode):
            fields["by"] = _sender(key)
        elif _sender(key) in ("hand", "outside"):
            fields |= {
                "refused": command.mode,
                "asked_by": _sender(key),
                "reason": _refusal(entity, inputs, mode),
            }
    if is_news or "refused" in fields:
        fields |= {"mode": mode, "held": bool(controller and controller.held_mode)}
        step.record((*step.tag, entity.rank), CAUSE, entity.path, entity.path, fields)


def _sender(key: OrderKey) -> str:
    """A model's is its path, from `/`."""
    if not key or key == _AFTER_ALL:
        return "hand" if key else "controller"
    if (rank := str(key[2])) == OUTSIDE:
        return "outside"
    return _RESOLUTION_IN_RANK.sub("", rank).replace("\1", "/") or ROOT


def _refusal(entity: Node, inputs: Inputs, mode: tuple[str, ...]) -> str:
    verb = "keeps" if mode == entity.model.mode else "chooses"
    is_deaf = isinstance(inputs, NotedInputs) and "x_res" not in inputs.looked_for
    reason = f"{type(entity.model).__name__}.select {verb} {spelled(mode)}"
    return f"{reason}, without reading the Switch on x_res" if is_deaf else reason
