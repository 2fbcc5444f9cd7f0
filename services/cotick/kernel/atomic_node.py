"""A basic model while it runs, and the transitions of one tag."""

from types import GeneratorType
from typing import Any

from cotick.kernel import messages
from cotick.kernel.failure import MODEL_EXCEPTIONS, blame
from cotick.kernel.node import Node, listed
from cotick.kernel.state import PendingStep
from cotick.model.agent import Agent
from cotick.model.ports import Bag, Inputs
from cotick_protocol.frames import OrderKey
from cotick_protocol.messages import Message
from cotick_protocol.time import SECOND


class AtomicNode(Node):
    @property
    def broadcast_address(self) -> str:
        return self.path

    def start(self) -> None:
        if isinstance(self.model, Agent) and self.model.period is not None and self.deadline is None:
            self.hold(self.model.period)
        self.hooks.start()

    def fire(self, step: PendingStep) -> None:
        if outputs := self.hooks.output():
            self.send_out(step, outputs if type(outputs) is GeneratorType else listed(outputs), 0)

    def step(self, step: PendingStep, bag: Bag | None) -> None:
        time = step.tag[0]
        if self.deadline is step.due:
            self.deadline = None
            if bag:
                self.hooks.confluent(Inputs(bag))
            else:
                self.hooks.internal()
        else:
            self.hooks.external((time - self.last_ns) / SECOND, Inputs(bag or []))
        self.last_ns = time
        step.transitions += 1
        if self.checked_fields or not self.fields_are_simple(self.model):
            self.check_fields()

    def receive(self, step: PendingStep, key: OrderKey, rest: tuple[str, ...], message: Message) -> None:
        if rest == messages.EVERYONE:
            if self.path == message.sender:
                return
            message = messages.copy_for(self.path, message)
        elif rest and not self.entity:  # only inside an entity can a model stand for parts aggregated away
            messages.note_undeliverable(step, key, self, message)
            return
        messages.note_delivery(step, key, self, message)
        step.put(self, (key, rest, message))


def step_all(step: PendingStep, scope: Node | None) -> None:
    """Steps the nodes directly within an entity, or within none. An entity steps its own parts."""
    bags, step.bags = step.bags, {}
    if step.state.has_entities:
        _sort_into_entities(step, bags, scope)
    if step.transitions >= step.audit_at and step.state.auditor:
        step.state.auditor.stepping(bags)
    for node, bag in bags.items():
        try:
            node.step(step, bag)
        except MODEL_EXCEPTIONS as error:
            raise blame(node.culprit(), step.tag, error)  # noqa: B904


def _sort_into_entities(step: PendingStep, bags: dict[Any, Bag | None], scope: Node | None) -> None:
    for node, bag in step.waiting.pop(scope, {}).items():
        _merge(bags, node, bag)
    for node in [node for node in bags if node.entity is not scope]:
        bag = bags.pop(node)
        while node.entity and node.entity is not scope:
            _merge(step.waiting.setdefault(node.entity, {}), node, bag)
            node, bag = node.entity, None
        bags.setdefault(node, None)


def _merge(bags: dict[Any, Bag | None], node: Node, bag: Bag | None) -> None:
    earlier = bags.get(node)
    bags[node] = earlier + bag if earlier and bag else earlier or bag
