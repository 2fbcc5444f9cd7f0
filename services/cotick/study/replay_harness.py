"""Runs one subject alone on its recorded input. It keeps its path, and so its random streams.

The subject's `select` still runs, but only the harness changes the mode.
"""

import json
import math
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

from cotick.audit.interception import Intercepted, Method
from cotick.kernel import outside, tree
from cotick.kernel.atomic_node import step_all
from cotick.kernel.counters import Scope
from cotick.kernel.entity_node import EntityNode
from cotick.kernel.failure import MODEL_EXCEPTIONS, blame
from cotick.kernel.node import Node
from cotick.kernel.partition import Partition
from cotick.kernel.state import Entry, PendingStep
from cotick.model.base import Model, fields_of
from cotick.model.checks import Path, leaves
from cotick.model.description import describe
from cotick.model.entity import Entity
from cotick.model.network import Network
from cotick.model.ports import NO_INPUTS, Bag, Inputs, led_by
from cotick.simulation.observers import Observer
from cotick.simulation.simulation import Simulation
from cotick.study.recording import Subject
from cotick.values import copied
from cotick_protocol.frames import Record, Settings
from cotick_protocol.messages import Switch
from cotick_protocol.time import Tag

_NEVER_NS = 2**200


class Emission(NamedTuple):
    time: float
    channel: Path  # a port's name, or "messages" and a type
    value: Any


class _Feed(Entry):
    """Recorded input. It reschedules itself until its original microstep has come."""

    def __init__(self, node: Node, tag: Tag, bag: Bag) -> None:
        self.node, self.tag, self.bag = node, tag, bag

    def culprit(self) -> str:
        return self.node.path

    def fire(self, step: PendingStep) -> None:
        if step.tag < self.tag:
            step.on_commit(partial(step.state.schedule, self.tag[0], self))
            return
        for item in self.bag:
            step.put(self.node, item)


class _Emitted(Observer):
    kinds = frozenset({"event", "undeliverable"})

    def __init__(self) -> None:
        self.records: list[Record] = []

    def on_records(self, records: list[Record]) -> None:
        self.records += records


class ReplayHarness:
    def __init__(self, subject: Subject, settings: Settings, mode: tuple[str, ...]) -> None:
        self._subject = subject
        self._mode = mode
        self._settings = settings._replace(record=True, state_period_ns=_NEVER_NS)
        self._inputs = deque(given._replace(bag=copied(given.bag)) for given in subject.inputs)
        self._emitted = _Emitted()
        self.simulation = self._simulation_of(self._top())
        self.node = outside.find(self.simulation.partition.root, subject.path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.simulation.close()

    def _simulation_of(self, top: Network) -> Simulation:
        simulation = Simulation(Partition(top, self._settings), time.process_time)
        simulation.observers.add(self._emitted)
        simulation.partition.intercept(self._pinned)
        return simulation

    def _top(self) -> Network:
        fields = copied(self._subject.fields)
        if self._mode:
            fields |= {"mode": self._mode, "switching": None}
        model = Model.__new__(self._subject.kind)
        try:
            Model.__init__(model, **fields)
        except MODEL_EXCEPTIONS as error:
            raise blame(self._subject.path, self._subject.born, error)  # noqa: B904
        for name in reversed(self._subject.path.split("/")):
            network = Network()
            network.add(name, model)
            model = network
        return network

    def _pinned(self, node: Node, model: Model, hooks: object) -> object:
        is_subject = isinstance(node, EntityNode) and node.entity is None
        return Intercepted(hooks, _with_select_unheeded) if is_subject else hooks

    def vary_streams(self, variant: int) -> None:
        """Gives the resolutions different random streams. Call it before `start`."""
        self.node.counters.scope = Scope(mark=(variant,))

    @property
    def has_drawn(self) -> bool:
        """Whether any of its resolutions has used a random stream."""
        scope = self.node.counters.below()
        return any(counters.streams for counters in (scope.present | scope.departed).values())

    def start(self) -> None:
        partition, born = self.simulation.partition, self._subject.born
        self.simulation.time_manager.pass_time(born)
        self.node.last_ns = born[0]
        tree.start(partition.root)
        self.switch(self._mode)  # its `start` may have chosen another

    def run_to(self, until_ns: int, deadline: float = math.inf) -> bool:
        simulation, inputs = self.simulation, self._inputs
        while inputs and inputs[0].tag[0] <= until_ns:
            tag, after_settling, bag = inputs.popleft()
            if after_settling and not simulation.run_to(tag[0], deadline):
                return False
            simulation.partition.state.schedule(tag[0], _Feed(self.node, tag, bag))
        return simulation.run_to(until_ns, deadline)

    def switch(self, mode: tuple[str, ...]) -> None:
        """Switches at once, between two tags, so that nothing else can change the public state."""
        node, state = self.node, self.simulation.partition.state
        if isinstance(node, EntityNode) and node.mode() != mode:
            pending = self.simulation.partition.pending
            pending.tag, pending.due = state.tag, {}
            try:
                node.switch(pending, mode)
                step_all(pending, None)
                pending.take_records()
            except MODEL_EXCEPTIONS as error:
                raise blame(node.path, state.tag, error)  # noqa: B904

    def would_obey(self, mode: tuple[str, ...]) -> bool:
        """Whether the entity's `select` accepts a `Switch` to this mode. The call may change the entity."""
        model = self.node.model
        assert isinstance(model, Entity)
        try:
            wanted = type(model).select(model, led_by("x_res", Switch(mode), NO_INPUTS))
            return wanted is not None and describe(type(model)).checked_mode(wanted) == mode
        except MODEL_EXCEPTIONS:
            return False

    def state(self, flatten: Callable[[Any], dict[Path, Any]] = leaves) -> dict[Path, Any]:
        """An entity's public state as of now, or a bare atomic's fields."""
        node = self.node
        try:
            if not isinstance(node, EntityNode):
                return flatten(fields_of(node.model))
            return {} if (public := node.sample().public) is None else flatten(public)
        except MODEL_EXCEPTIONS as error:
            raise blame(node.path, node.state.tag, error)  # noqa: B904

    def reload(self) -> None:
        """Continues from a checkpoint, with new models. If it raises UnsavableError, nothing has changed."""
        old = self.simulation
        snapshot = old.snapshot()
        old.close()
        self.simulation = self._simulation_of(Network())
        self.simulation.restore(snapshot)
        self.node = outside.find(self.simulation.partition.root, self._subject.path)

    def finish(self) -> dict[Path, Any]:
        """Stops the subject, and returns the fields of all its parts."""
        finals = self.simulation.partition.final_states(self.simulation.time_manager.tag)
        self.simulation.partition.stop()
        own = [final for final in finals if final.rank.startswith(self.node.rank)]
        names = (final.rank[len(self.node.rank) + 1 :].replace("\0", "/").replace("\1", "/") for final in own)
        return leaves({name or "self": json.loads(one.fields) for name, one in zip(names, own, strict=True)})

    def emissions(self) -> list[Emission]:
        """The subject's events, and its messages to others, which the harness records as undeliverable."""
        inside, emissions = f"{self._subject.path}/", []
        for record in self._emitted.records:
            entry = json.loads(record.line)
            if record.kind == "event":
                emissions.append(Emission(entry["time"], (entry["port"],), entry["value"]))
            elif not f"{entry['receiver']}/".startswith(inside):
                emissions.append(Emission(entry["time"], ("messages", entry["type"]), entry["content"]))
        return emissions


def _with_select_unheeded(name: str, method: Method) -> Method:
    def unheeded(inputs: Inputs) -> None:
        method(inputs)  # it may update the entity's fields

    return unheeded if name == "select" else method
