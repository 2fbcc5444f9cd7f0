"""A basic model that has signals, while it runs. They take its input before its transition does."""

from cotick.kernel.atomic_node import AtomicNode
from cotick.kernel.node import Node, listed
from cotick.kernel.state import PartitionState, PendingStep
from cotick.model.atomic import Atomic
from cotick.model.base import overrides
from cotick.model.description import describe
from cotick.model.ports import Bag, Inputs, held_by, take_signals


class SignalNode(AtomicNode):
    """Other models do not pay for it, since the kernel's two loops go by a node's class."""

    def __init__(self, state: PartitionState, parent: Node | None, name: str, model: Atomic) -> None:
        super().__init__(state, parent, name, model)
        held_by(model)

    def preset(self, bag: Bag) -> None:
        take_signals(self.model, bag)

    def fire(self, step: PendingStep) -> None:
        self.send_out(step, listed(self.hooks.output() or ()), 0)

    def step(self, step: PendingStep, bag: Bag | None) -> None:
        """`internal` ends the time that has passed, so it sees the signals as they were."""
        is_due = self.deadline is step.due
        is_confluent = is_due and bool(bag) and overrides(self.model, Atomic, "confluent")
        if is_due:
            self.deadline = None
            if not is_confluent:
                self.hooks.internal()
        if bag:
            take_signals(self.model, bag)
            if is_confluent:
                self.hooks.confluent(Inputs(bag))
            else:
                self.hooks.external(0.0 if is_due else self.elapsed(), Inputs(bag))
        self.end_transition(step)

    def end_transition(self, step: PendingStep) -> None:
        self.last_ns = step.tag[0]
        step.transitions += 1
        if not self.fields_are_simple(self.model):
            self.check_fields()


def basic_node(state: PartitionState, parent: Node | None, name: str, model: Atomic) -> AtomicNode:
    return (SignalNode if describe(type(model)).signals else AtomicNode)(state, parent, name, model)
