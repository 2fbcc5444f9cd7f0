"""An entity while it runs: one tag of it, and the switch.

Invariants: all input passes the gate, so `select` sees it first and the resolution entered gets it.
A switch happens only when every active resolution has finished the tag and published, and at most
once a tag.
"""

from collections.abc import Collection
from operator import attrgetter
from typing import Any, Final

from cotick.errors import ModelError
from cotick.kernel import tree
from cotick.kernel.atomic_node import step_all
from cotick.kernel.gate import GateNode
from cotick.kernel.network_node import NetworkNode
from cotick.kernel.node import Node
from cotick.kernel.routing import RouteParts
from cotick.kernel.state import CHANGE, Entry, PartitionState, PendingStep
from cotick.kernel.switch_controller import HOLD, SwitchController, record_cause
from cotick.model.agent import Deliberating, run_cycle
from cotick.model.base import Model, check_ports_join, is_taken, ports_of
from cotick.model.checks import NotConservedError, first_loss
from cotick.model.description import LIMITS
from cotick.model.entity import Entity, Resolution
from cotick.model.field_check import check_fields
from cotick.model.ports import NO_INPUTS, Bag, Inputs, NotedInputs
from cotick.values import copied, equal, recorded
from cotick_protocol.messages import Switched
from cotick_protocol.time import Tag, successor

_limits_of: Final = attrgetter(*LIMITS)


class EntityNode(GateNode):
    notice_ports = ("x_res", "y_res")
    unreported_start: dict[str, Any] | None = None  # `start` has no step in which to record it
    _checked_limits: object = None  # a copy

    def __init__(self, state: PartitionState, parent: Node | None, name: str, model: Entity[Any]) -> None:
        super().__init__(state, parent, name, model)
        state.has_entities = True
        self.switched_at: Tag | None = None
        self.select_at: Tag | None = None  # a `select` that had to wait
        self.controller = SwitchController(self) if model.switching else None
        self.selects = "select" in self.description.overridden or bool(self.controller)
        self.reads_input = self.selects or self.description.deliberates
        self.listens = self.description.listens or bool(model.switching and model.switching.leader)

    def check_fields(self) -> None:
        super().check_fields()
        if (limits := _limits_of(self.model)) != self._checked_limits:
            check_fields(self.model, LIMITS, {})
            self._checked_limits = copied(limits)

    def final_fields(self) -> dict[str, Any]:
        fields = {**super().final_fields(), "public": recorded(self._published())}
        del fields["tolerances"], fields["stray_limits"]  # they judge a run, and are no part of its result
        if not self.model.switching:
            del fields["switching"]
        return fields

    def build(self) -> None:
        if self.controller and self.model.switching:
            self.controller.meet_leader(self.model.switching)

    # One tag

    def start(self) -> None:
        self.hooks.start()
        self._activate(self.description.checked_mode(self.model.mode))
        if self.description.deliberates and self.model.period is not None:
            self.hold(self.model.period)
        if self.controller:
            self.select_again(successor(self.state.tag))
        self._ask_for_state_record()
        if self.path in self.state.followed:
            self.unreported_start = self._followed_fields()

    def step(self, step: PendingStep, bag: Bag | None) -> None:
        inputs = NO_INPUTS
        if bag and self.reads_input:  # it has its own copy, like any other receiver
            inputs = NotedInputs([(key, to, copied(value)) for key, to, value in bag])
        elif bag:
            inputs = Inputs(bag)
        if bag and self.description.signals:
            self._take_signals(bag)
        before, is_due = self.model.public, self.deadline is step.due
        if bag or self.select_at == step.tag:
            self._follow_selection(step, inputs)
        untaken = self._pass_in(step, bag) if bag else ()
        self._finish_parts(step)
        if self.description.deliberates and (bag or is_due):
            self._deliberate(inputs, is_due=is_due)
        if untaken:
            self._refuse_dropping(untaken, inputs)
        if self.selects and not equal(self.model.public, before):
            if self.switched_at == step.tag:
                self.select_again(successor(step.tag))
            else:
                self._follow_selection(step, NO_INPUTS)
        self.last_ns = step.tag[0]
        self._ask_for_state_record()
        if self.path in self.state.followed:
            self._record_change(step)
        self.check_fields()

    def _finish_parts(self, step: PendingStep) -> None:
        step_all(step, self)
        before, self.model.public = self.model.public, self._published()
        self.readopt(before, authors=True)

    def _deliberate(self, inputs: Inputs, *, is_due: bool) -> None:
        if is_due and self.model.period is not None:
            self.hold(self.model.period)
        before = self.model.public
        self.model.public = copied(before)  # so that a change in place shows, too
        run_cycle(self.hooks, inputs)
        self._detach_public()
        self._present_mode()
        self.readopt(before, authors=False)

    def _ask_for_state_record(self) -> None:
        if self.state.settings.record and self.entity is None:
            self.state.ask_for_state_record(self)

    def _followed_fields(self) -> dict[str, Any]:
        wanted = self.state.followed[self.path]
        names = [name for name in self.description.public_fields if name in wanted or "public" in wanted]
        public = self._published() if names else None
        return {name: recorded(getattr(public, name)) for name in names}

    def _record_change(self, step: PendingStep) -> None:
        if self.entity is None and (public := self._followed_fields()):
            fields = {"public": public, "before": self.unreported_start}
            step.record((*step.tag, self.rank), CHANGE, self.path, self.path, fields)
        self.unreported_start = None

    def settle(self, step: PendingStep) -> None:
        self.unreported_start = None
        fields = {"mode": self.model.mode, "public": recorded(self._published())}
        holders = [*self.running_models().values(), self.model]  # in the order in which rules are tried
        if rules := [rule for one in holders if isinstance(one, Deliberating) for rule in one.rules]:
            fields["rules"] = recorded(rules)
        step.record((*step.tag, self.rank), "state", self.path, self.path, fields)

    # The switch

    def _present_mode(self) -> tuple[str, ...]:
        if self.model.mode != tuple(self.active):
            raise ModelError("`mode` cannot be assigned while running; return the mode wanted from `select`")
        return self.model.mode

    def route_in(self, port: str) -> RouteParts:
        if port != HOLD:
            return super().route_in(port)
        self.controller = self.controller or SwitchController(self)
        return iter([self.controller.inbox()] if self.alive else [])

    def select_again(self, tag: Tag) -> None:
        if self.select_at != tag:
            self.select_at = tag
            self.state.schedule(tag[0], Reselection(self))

    def _follow_selection(self, step: PendingStep, inputs: Inputs) -> None:
        if self.controller:
            inputs = self.controller.consult(inputs)
        wanted = self.hooks.select(inputs)
        old = self._present_mode()
        new = old if wanted is None else self.description.checked_mode(wanted)
        if new != old or self.selects or self.controller:
            record_cause(step, self, inputs, new)
        if new != old:
            self.switch(step, new)

    def switch(self, step: PendingStep, new: tuple[str, ...], anew: Collection[str] = ()) -> None:
        """The resolutions in `anew` leave and are made again, although they are in the new mode too."""
        old = self.model.mode
        leaving = [part for name, part in self.active.items() if name not in new or name in anew]
        for part in leaving:
            self._end_steps(part)
        self._finish_parts(step)
        self._empty_mailboxes(step, leaving)
        self.switched_at = step.tag
        self.left = {
            part: [port for port in ports_of(self.model) if self._may_emit(part.name, port)]
            for part in leaving
        }
        for part in leaving:
            tree.tear_down(part)
        new_receivers = self._activate(new)
        step.record(
            (*step.tag, self.rank), "resolution", self.path, self.path, {"old": old, "new": new}, (old, new)
        )
        self.emit([self.model.y_res(Switched(self.path, old, new))])
        self._conserve(old, new)
        if self._resend_signals(step, new_receivers):
            self._finish_parts(step)

    def _conserve(self, old: tuple[str, ...], new: tuple[str, ...]) -> None:
        before = self.model.public
        if not (moved := self._changed(self._published(), before)):
            return
        # One that stays may have moved on while the fields that it now takes over stood still.
        for name in old:
            if name in map(self.author_of, moved):
                self._adopt(self.active[name], running=True)
        if lost := first_loss(before, self._published(), self.model.tolerances):
            raise NotConservedError(old, new, lost)

    def _empty_mailboxes(self, step: PendingStep, leaving: list[Node]) -> None:
        """A network reads its messages when the instant settles, which one that leaves will not see."""
        unread = [
            node for part in leaving for node in part.walk() if isinstance(node, NetworkNode) and node.mailbox
        ]
        for network in reversed(unread):
            if network.alive and network.entity:
                network.operate(step)
                if network.entity is not self:
                    step.wake(network.entity)
                self._finish_parts(step)

    def _activate(self, mode: tuple[str, ...]) -> list[tuple[str, Node]]:
        """Returns the resolutions that have not had an input's last value, each after that input."""
        self.model.mode = mode
        staying, served = {name: part for name, part in self.active.items() if part.alive}, self._receivers()
        self.active = {name: staying.get(name) or self._build(name) for name in mode}
        self._detach_public()  # a resolution may have been given a part of it
        receivers = [pair for pair in self._receivers() if pair not in served]
        for name, part in self.active.items():
            self._preset(part, receivers)
            if name not in staying:
                self._adopt(part, running=False)
                if isinstance(part, NetworkNode):  # it may have added members
                    self._preset(part, receivers)
                tree.start(part)
        self._link()
        self.state.forget_routes()
        return receivers

    def _build(self, name: str) -> Node:
        model = getattr(self.hooks, name)()
        if not isinstance(model, Model) or isinstance(model, Entity) or is_taken(model):
            raise ModelError(f"{name!r} must return a new Atomic, Network or Coupled, not {model!r:.80}")
        if (public_type := self.description.public_type) and not isinstance(model, Resolution):
            raise ModelError(f"{type(model).__name__} must also be a Resolution[{public_type.name}]")
        check_ports_join(self.model, model)
        part = tree.create(self, name, model)
        tree.build(part)
        return part


class RemovedEntity(Entry):
    """After a restore, in place of an entity that was removed before its `state` record was due.

    Nothing is recorded, but the instant still settles, as it does in a run that was never restored.
    """

    alive = False


class Reselection(Entry):
    """Wakes an entity for a `select` that had to wait."""

    def __init__(self, selecting: Node | None) -> None:
        self.selecting = selecting

    def fire(self, step: PendingStep) -> None:
        if self.selecting and self.selecting.alive:
            step.wake(self.selecting)
