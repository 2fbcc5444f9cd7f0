"""One subject alone: at its own path, so with its own random streams, and given its recorded input.

Its `select` still runs, but only the harness changes its mode.
"""

import json
import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from cotick.kernel import outside, tree
from cotick.kernel.entity_node import EntityNode
from cotick.kernel.failure import MODEL_EXCEPTIONS, blame
from cotick.kernel.node import Node, step_all
from cotick.kernel.partition import Partition
from cotick.kernel.state import PendingStep
from cotick.model.base import Model
from cotick.model.checks import Path, leaves
from cotick.model.entity import Entity
from cotick.model.network import Network
from cotick.model.ports import NO_INPUTS, Bag, Inputs, led_by
from cotick.simulation.observers import Observer
from cotick.simulation.simulation import Simulation
from cotick.study.recording import Subject, private
from cotick_protocol.frames import Record, Settings
from cotick_protocol.messages import Switch
from cotick_protocol.time import successor

_NEVER_NS = 2**200


class Emission(NamedTuple):
    time: float
    channel: Path  # a port's name, or "messages" and a type
    value: Any


@dataclass(eq=False)
class _Feed:
    node: Node
    bag: Bag

    @property
    def path(self) -> str:
        return self.node.path

    def fire(self, pending: PendingStep) -> None:
        for item in self.bag:
            pending.put(self.node, item)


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
        self._inputs = deque(given._replace(bag=list(map(private, given.bag))) for given in subject.inputs)
        self._emitted = _Emitted()
        self.simulation = self._simulation_of(self._top())
        self.node = outside.find(self.simulation.partition.root, subject.path)
        self._pin()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.simulation.close()

    def _simulation_of(self, top: Network) -> Simulation:
        simulation = Simulation(Partition(top, self._settings), time.process_time)
        simulation.observers.add(self._emitted)
        return simulation

    def _top(self) -> Network:
        fields = {name: private(value) for name, value in self._subject.fields.items()}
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

    def _pin(self) -> None:
        if isinstance(model := self.node.model, Entity):
            select = model.select

            def unheeded(inputs: Inputs) -> None:
                select(inputs)  # it may keep note of what it sees

            vars(model)["select"] = unheeded

    def start(self) -> None:
        partition, born = self.simulation.partition, self._subject.born
        self.simulation.time_manager.tag = partition.state.tag = born
        self.node.last_ns = born[0]
        tree.start(partition.root)
        self.switch(self._mode)  # its `start` may have chosen another

    def run_to(self, until_ns: int, deadline: float = math.inf) -> bool:
        simulation, inputs = self.simulation, self._inputs
        while inputs and inputs[0].tag[0] <= until_ns:
            tag, after_settling, bag = inputs.popleft()
            if after_settling and not simulation.run_to(tag[0], deadline):
                return False
            simulation.partition.state.event_list.add(
                max(tag, successor(simulation.time_manager.tag)), _Feed(self.node, bag)
            )
        return simulation.run_to(until_ns, deadline)

    def switch(self, mode: tuple[str, ...]) -> None:
        """At once, between two tags: nothing else can have changed the public state."""
        node, state = self.node, self.simulation.partition.state
        if isinstance(node, EntityNode) and node.mode() != mode:
            pending = PendingStep(state, state.tag)
            pending.committed = True
            try:
                node.switch(pending, mode)
                step_all(pending, None)
            except MODEL_EXCEPTIONS as error:
                raise blame(node.path, state.tag, error)  # noqa: B904

    def would_obey(self, mode: tuple[str, ...]) -> bool:
        """Whether its own `select` takes a `Switch` to this mode. Asking may change it."""
        model = self.node.model
        assert isinstance(model, Entity)
        try:
            wanted = type(model).select(model, led_by("x_res", Switch(mode), NO_INPUTS))
            return wanted is not None and model._checked_mode(wanted) == mode
        except MODEL_EXCEPTIONS:
            return False

    def state(self, flatten: Callable[[Any], dict[Path, Any]] = leaves) -> dict[Path, Any]:
        """An entity's public state as of now, or a bare atomic's fields."""
        node = self.node
        try:
            if not isinstance(node, EntityNode):
                return flatten({name: getattr(node.model, name) for name in node.model._fields})
            return {} if (public := node._published()) is None else flatten(public)
        except MODEL_EXCEPTIONS as error:
            raise blame(node.path, node.state.tag, error)  # noqa: B904

    def reload(self) -> None:
        """Goes on from a checkpoint, with new models. Raises UnsavableError, having changed nothing."""
        old = self.simulation
        vars(self.node.model).pop("select", None)
        try:
            snapshot = old.snapshot()
        finally:
            self._pin()
        old.close()
        self.simulation = self._simulation_of(Network())
        self.simulation.restore(snapshot)
        self.node = outside.find(self.simulation.partition.root, self._subject.path)
        self._pin()

    def finish(self) -> dict[Path, Any]:
        """Stops it, and gives the fields of all its parts."""
        finals = self.simulation.partition.finish(self.simulation.time_manager.tag)
        own = [final for final in finals if final.rank.startswith(self.node.rank)]
        names = (final.rank[len(self.node.rank) + 1 :].replace("\0", "/").replace("\1", "/") for final in own)
        return leaves({name or "self": json.loads(one.fields) for name, one in zip(names, own, strict=True)})

    def emissions(self) -> list[Emission]:
        """Its events, and its messages to anyone outside it, of whom there is nobody here."""
        inside, emissions = f"{self._subject.path}/", []
        for record in self._emitted.records:
            entry = json.loads(record.line)
            if record.kind == "event":
                emissions.append(Emission(entry["time"], (entry["port"],), entry["value"]))
            elif not f"{entry['receiver']}/".startswith(inside):
                emissions.append(Emission(entry["time"], ("messages", entry["type"]), entry["content"]))
        return emissions
