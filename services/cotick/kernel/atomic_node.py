"""A basic model while it runs, and the outputs and transitions of one tag.

Most of a run is spent in the two loops here, so each has a basic model's part written out.
That includes `Inbox.accept` for a scalar, which needs no copy.
"""

from types import GeneratorType
from typing import Any

from cotick.kernel import messages
from cotick.kernel.failure import MODEL_EXCEPTIONS, blame
from cotick.kernel.node import Node, listed
from cotick.kernel.routing import Inbox
from cotick.kernel.state import PendingStep
from cotick.model.agent import Agent
from cotick.model.ports import Bag, Event, Inputs
from cotick_protocol.frames import OrderKey
from cotick_protocol.messages import Message
from cotick_protocol.time import SECOND, Tag


class AtomicNode(Node):
    # What every transition reads is kept side by side, since a large model is bound by its cache misses.
    __slots__ = (
        *("alive", "channel", "clock", "counters", "deadline", "fields_are_simple", "hooks"),
        *("last_ns", "model", "parent", "path", "rank", "state", "streams"),
    )

    @property
    def broadcast_address(self) -> str:
        return self.path

    def start(self) -> None:
        if isinstance(self.model, Agent) and self.model.period is not None and self.deadline is None:
            self.hold(self.model.period)
        self.hooks.start()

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


def fire_all(step: PendingStep, tag: Tag) -> None:
    """Begins a tag with the outputs of all that is due. A failure is kept until the step is committed."""
    state = step.state
    time, microstep = state.tag = step.tag = tag
    state.now = time / SECOND
    step.due = due = state.events.due_at(tag)
    bags: dict[Any, Any] = due.copy()
    step.bags, step.is_committed, state.pure = bags, False, True
    events = 0
    try:
        for entry in due:
            if type(entry) is not AtomicNode:
                entry.fire(step)
            elif type(outputs := entry.hooks.output()) is not GeneratorType:
                entry.send_out(step, listed(outputs or ()), 0)
            else:
                order = 0  # most models yield once, so making an `enumerate` would not pay
                for emission in outputs:
                    if (
                        type(emission) is Event
                        and (port := emission.port).model is entry.model
                        and (route := port.compiled_route) is not None
                    ):
                        events += 1
                        value = emission.value
                        for target in route:
                            key = (time, microstep, entry.rank, order, target.index)
                            if type(target) is not Inbox or type(value) not in target.scalars:
                                target.accept(step, key, value, port.value_type)
                            elif (bag := bags.get(target.node)) is None:
                                bags[target.node] = [(key, target.port, value)]
                            else:
                                bag.append((key, target.port, value))
                    elif type(emission) is Message:
                        entry.channel.send(step, entry, (time, microstep, entry.rank, order), emission)
                    else:
                        entry.send_out(step, (emission,), order)
                    order += 1  # noqa: SIM113
    except MODEL_EXCEPTIONS as error:
        step.failure, step.posts = blame(entry.culprit(), tag, error), {}
    finally:
        state.pure = False
        step.events += events


def step_all(step: PendingStep, scope: Node | None) -> None:
    """Steps the nodes directly within an entity, or within none. An entity steps its own parts."""
    bags, step.bags = step.bags, {}
    state = step.state
    if state.has_entities:
        _sort_into_entities(step, bags, scope)
    if step.transitions >= step.audit_at and state.auditor:
        state.auditor.stepping(bags)
    if (tracer := state.tracer) and not scope:
        tracer.before(bags)
    time, due, transitions = step.tag[0], step.due, 0
    try:
        for node, bag in bags.items():
            if type(node) is not AtomicNode:
                node.step(step, bag)
                continue
            if node.deadline is not due:
                node.hooks.external((time - node.last_ns) / SECOND, Inputs(bag or []))
            elif bag:
                node.deadline = None
                node.hooks.confluent(Inputs(bag))
            else:
                node.deadline = None
                node.hooks.internal()
            node.last_ns = time
            transitions += 1
            are_simple = node.fields_are_simple
            if not are_simple(node.model):
                node.check_fields()
    except MODEL_EXCEPTIONS as error:
        raise blame(node.culprit(), step.tag, error)  # noqa: B904
    finally:
        step.transitions += transitions
    if tracer and not scope:
        tracer.after(step, bags)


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
