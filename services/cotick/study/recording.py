"""The real run behind a verification: how each entity began, what it was given, and when it switched."""

import copy
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Final, NamedTuple, TypeVar

from cotick.errors import RunError
from cotick.kernel.entity_node import EntityNode
from cotick.kernel.failure import ModelFailedError
from cotick.kernel.foreign_node import ForeignNode
from cotick.kernel.node import AtomicNode, Node
from cotick.kernel.state import PendingStep
from cotick.model.base import Model
from cotick.model.ports import Bag
from cotick.scenario import Scenario
from cotick.simulation.simulation import Outcome, Simulation, run_alone
from cotick.study.contract_checks import ContractChecks, modes_of
from cotick.study.findings import Fault, Report
from cotick_protocol.frames import Settings
from cotick_protocol.time import Tag, to_seconds

T = TypeVar("T")

MOST_OF_A_CLASS: Final = 100  # whose input is kept


class Given(NamedTuple):
    tag: Tag
    after_settling: bool
    bag: Bag


@dataclass
class Subject:
    """An entity at any depth, or a bare atomic."""

    path: str
    kind: type[Model]
    fields: dict[str, Any]  # as it was about to start
    born: Tag
    end_ns: int | None = None
    inputs: list[Given] = field(default_factory=list)
    switches: list[tuple[int, tuple[str, ...]]] = field(default_factory=list)


def private(value: T) -> T:
    """The value, or a copy if it could be changed."""
    try:
        hash(value)
    except TypeError:
        return copy.deepcopy(value)
    return value


class Recording:
    def __init__(self, scenario: Scenario, settings: Settings, report: Report, wanted: list[str]) -> None:
        """`wanted` has the paths of the subjects, or of networks of them; with none, all are."""
        partition, self._script = scenario.build(settings._replace(record=False))
        self.subjects: list[Subject] = []
        self.met: Counter[type[Model]] = Counter()
        self.paths: dict[str, None] = {}  # of all that could be a subject
        self._report = report
        self._wanted = wanted
        self._simulation = Simulation(partition, time.process_time)
        self.contract_checks = ContractChecks(self._simulation, report)
        for node in partition.root.walk():
            self._tap(node)
        partition.state.on_create = self._on_create

    def run(self, until_ns: int | None, budget_s: float) -> None:
        simulation, report = self._simulation, self._report
        try:
            run_alone(simulation.start(self._script))
            if not simulation.run_to(until_ns, time.process_time() + budget_s):
                report.note(f"The run was stopped at {to_seconds(simulation.now_ns):.12g} s, to save time.")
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

    def _on_create(self, node: Node) -> None:
        self.contract_checks.watch(node)
        self._tap(node)

    def _tap(self, node: Node) -> None:
        if isinstance(node, ForeignNode):
            self._report.note(
                f"{node.path} is written in another language: it was not run, and said nothing."
            )
            vars(node).update(start=lambda: None, step=lambda pending, bag: None)
        elif isinstance(node, EntityNode) or (isinstance(node, AtomicNode) and not node.entity):
            self.paths[node.path] = None
            if not self._wanted or any(f"{node.path}/".startswith(f"{path}/") for path in self._wanted):
                self.met[type(node.model)] += 1
                if self.met[type(node.model)] <= MOST_OF_A_CLASS:
                    start = node.start
                    vars(node)["start"] = lambda: (self._follow(node), start())  # type: ignore[func-returns-value]

    def _follow(self, node: Node) -> None:
        model, step, stop = node.model, node.step, node.stop
        fields = {name: private(getattr(model, name)) for name in model._fields}
        subject = Subject(node.path, type(model), fields, node.state.tag)
        self.subjects.append(subject)

        def recorded_step(pending: PendingStep, bag: Bag) -> None:
            if given := [private(item) for item in bag if not _is_from_within(item[1], item[2], node.path)]:
                subject.inputs.append(
                    Given(pending.tag, self._simulation.settled_ns == pending.tag[0], given)
                )
            mode = node.mode()
            step(pending, bag)
            if node.mode() != mode:
                subject.switches.append((pending.tag[0], node.mode()))

        def recorded_stop() -> None:
            subject.end_ns = node.state.tag[0]
            stop()

        vars(node).update(step=recorded_step, stop=recorded_stop)


def _is_from_within(port: object, value: Any, path: str) -> bool:
    """What it says to itself, it will say again."""
    return not isinstance(port, str) and f"{value.sender}/".startswith(f"{path}/")
