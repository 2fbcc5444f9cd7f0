"""Records the real run for `verify`: each entity's initial fields, its input, and its switches."""

import math
import time
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Final, NamedTuple

from cotick.audit.interception import Intercepted, Method
from cotick.errors import RunError
from cotick.kernel.atomic_node import AtomicNode
from cotick.kernel.entity_node import EntityNode
from cotick.kernel.failure import ModelFailedError
from cotick.kernel.foreign_node import ForeignNode
from cotick.kernel.node import Node
from cotick.model.base import Model, fields_of
from cotick.model.ports import Bag, Inputs, bag_of
from cotick.scenario import Scenario
from cotick.simulation.observers import Observer
from cotick.simulation.simulation import Outcome, Simulation, run_alone
from cotick.study.contract_checks import ContractChecks, modes_of
from cotick.study.findings import Fault, Report
from cotick.values import copied
from cotick_protocol.frames import Record, Settings
from cotick_protocol.time import Tag, to_seconds

MOST_INSTANTS: Final = 10_000  # for a run with no end time, which may never stop by itself


class Given(NamedTuple):
    tag: Tag
    after_settling: bool
    bag: Bag


@dataclass
class Subject:
    """A model under test: an entity at any depth, or a basic model outside any entity."""

    path: str
    kind: type[Model]
    fields: dict[str, Any]  # as it was about to start
    born: Tag
    end_ns: int | None = None
    inputs: list[Given] = field(default_factory=list)
    switches: list[tuple[int, tuple[str, ...]]] = field(default_factory=list)


class Recording(Observer):
    kinds = frozenset({"resolution"})

    def __init__(self, scenario: Scenario, settings: Settings, report: Report, wanted: list[str]) -> None:
        """`wanted` has the paths of the subjects, or of networks that contain them. Empty means all."""
        partition, self._script = scenario.build(settings._replace(record=False))
        self.subjects: list[Subject] = []
        self._instants_left = math.inf
        self._counted_ns = -1
        self.paths: dict[str, None] = {}  # of all that could be a subject
        self._report = report
        self._wanted = wanted
        self._simulation = Simulation(partition, self._clock, scenario.project)
        self.contract_checks = ContractChecks(self._simulation, report)
        self._subject_of: dict[Node, Subject] = {}
        self._latest: dict[str, Subject] = {}  # by path
        self._simulation.observers.add(self)
        partition.intercept(self._intercept)

    def run(self, until_ns: int | None, budget_s: float) -> None:
        simulation, report = self._simulation, self._report
        if until_ns is None:
            self._instants_left = MOST_INSTANTS
        try:
            run_alone(simulation.start(self._script))
            if not simulation.run_to(until_ns, time.process_time() + budget_s):
                advice = "raise --budget" if self._instants_left > 0 else "it has no end, so give --until"
                report.leave_out(f"The run was stopped at {to_seconds(simulation.now_ns):.12g} s; {advice}.")
            run_alone(simulation.finish(Outcome.LIMITED))
        except ModelFailedError as failed:
            blamed = (node for node in simulation.partition.root.walk() if node.path == failed.failure.model)
            report.add_failure(failed, next(map(modes_of, blamed), ()))
        except RunError as error:
            report.add(Fault("runs", "/", (), "", to_seconds(simulation.now_ns), (), str(error)))
        finally:
            simulation.close()
        report.end_time = to_seconds(simulation.now_ns)
        for subject in self.subjects:
            if subject.end_ns is None:
                subject.end_ns = simulation.now_ns

    def _clock(self) -> float:
        """Returns infinity once the instants are used up, so that the deadline stops the run."""
        return time.process_time() if self._instants_left > 0 else math.inf

    def on_instant(self) -> None:
        if self._counted_ns != self._simulation.now_ns:
            self._counted_ns = self._simulation.now_ns
            self._instants_left -= 1

    def on_records(self, records: list[Record]) -> None:
        for record in records:
            if subject := self._latest.get(record.entity):
                subject.switches.append((self._simulation.now_ns, record.detail[1]))

    def _intercept(self, node: Node, model: Model, hooks: object) -> object:
        is_wanted = not self._wanted or any(f"{node.path}/".startswith(f"{path}/") for path in self._wanted)
        if isinstance(node, ForeignNode):
            say = self._report.leave_out if is_wanted else self._report.note
            say(f"{node.path} was not run, since only its own host has its code; --entity picks the others.")
        elif isinstance(node, EntityNode) or (isinstance(node, AtomicNode) and not node.entity):
            self.paths[node.path] = None
            if is_wanted:
                return Intercepted(hooks, partial(self._noting, node))
        return hooks

    def _noting(self, node: Node, name: str, method: Method) -> Method:
        def noted(*arguments: Any) -> Any:
            if name == "start":
                subject = Subject(node.path, type(node.model), copied(fields_of(node.model)), node.state.tag)
                self.subjects.append(subject)
                self._latest[node.path] = self._subject_of[node] = subject
            elif name == "stop" and (ended := self._subject_of.pop(node, None)):
                ended.end_ns = node.state.tag[0]
            elif name != "stop":
                self._note_inputs(self._subject_of[node], node.state.tag, arguments[-1])
            return method(*arguments)

        return noted if name in ("start", "stop", "external", "confluent", "select") else method

    def _note_inputs(self, subject: Subject, tag: Tag, inputs: Inputs) -> None:
        # An item with no order key is the command of the entity's own controller.
        items = [item for item in bag_of(inputs) if item[0] and not _is_from_within(*item[1:], subject.path)]
        if items:
            subject.inputs.append(Given(tag, self._simulation.settled_ns == tag[0], copied(items)))


def _is_from_within(port: object, value: Any, path: str) -> bool:
    """A message that the subject sends to itself is not input: the replay will send it again."""
    return not isinstance(port, str) and f"{value.sender}/".startswith(f"{path}/")
