"""`cotick verify`: one real run, then the trials of each entity in it."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Final

from cotick.errors import InputError, listing, suggestion
from cotick.model.base import Model
from cotick.model.checks import EVERY_FIELD, Tolerances
from cotick.model.description import describe
from cotick.model.entity import Entity
from cotick.model.ports import Input
from cotick.scenario import Scenario
from cotick.scenario.blueprint import member_path
from cotick.study.declarations import declaration, limits_for
from cotick.study.findings import Report
from cotick.study.recording import Recording, Subject
from cotick.study.second_hash_seed import Endings, Request, try_second_hash_seed
from cotick.study.trials import DRIFT_SWITCHES, FEWEST_DRIFT_SWITCHES, OutOfTimeError, Trials
from cotick_protocol.frames import Settings

log = logging.getLogger(__name__)

_TRIED_IN_FULL: Final = 3  # entities of each class get the full drift test; the others get fewer switches


def verify(
    scenario: Scenario,
    *,
    until_ns: int | None = None,
    seed: int | None = None,
    entities: Sequence[str] = (),
    max_stray: float | None = None,
    budget_s: float = math.inf,
) -> Report:
    """Runs the scenario, and then checks each entity on its own.

    `budget_s` limits the processor time of the real run, and separately that of each class of entity.
    """
    settings = scenario.settings if seed is None else scenario.settings._replace(seed=seed)
    if until_ns is not None:
        settings = settings._replace(until_ns=until_ns)
    report = Report(scenario.name, settings.seed)
    if scenario.devices:
        report.note(f"No device was contacted; these stayed silent: {', '.join(scenario.devices)}.")
    wanted = list(map(member_path, entities))
    recording = Recording(scenario.without_devices(), settings, report, wanted)
    log.info("running %s", scenario.name)
    until_ns = settings.until_ns
    if until_ns is None:
        log.info("it has no end time, so it is cut short unless it ends by itself; give --until")
    recording.run(until_ns, budget_s)
    for path in () if report.faults else wanted:
        if not any(f"{known}/".startswith(f"{path}/") for known in recording.paths):
            raise InputError(f"the run has no entity {path!r}; {suggestion(path, recording.paths)}")
    if recording.contract_checks.sampled:
        report.note("The first calls of each method were inspected, and then a sample of the later ones.")
    by_class = defaultdict(list)
    for subject in recording.subjects:
        by_class[subject.kind].append(subject)
    endings: Endings = {}
    with scenario.project.entered():
        for subjects in by_class.values():
            limits = {} if max_stray is None else {EVERY_FIELD: max_stray}
            of_scenario = scenario.stray_limits.get(subjects[0].kind.__name__, {})
            for subject in subjects if issubclass(subjects[0].kind, Entity) else ():
                declared = subject.fields["stray_limits"]
                subject.fields["stray_limits"] = limits_for(subject.kind, declared, of_scenario)
            endings |= _try_class(subjects, settings, report, budget_s, limits)
    if not scenario.reference:
        report.note("A model that is given as an instance cannot be built again with a second hash seed.")
    elif report.verdict == "passed":
        log.info("repeating with a second hash seed")
        request = Request(settings, until_ns, wanted, {key: list(modes) for key, modes in endings.items()})
        try_second_hash_seed(scenario, request, endings, report)
    return report


def _try_class(
    subjects: list[Subject], settings: Settings, report: Report, budget_s: float, limits: Tolerances
) -> Endings:
    """Tries the subjects of one class, starting with those that got the most input."""
    deadline = time.process_time() + budget_s
    endings: Endings = {}
    is_idle = True  # all of them
    for tried, subject in enumerate(sorted(subjects, key=lambda subject: -len(subject.inputs))):
        log.log(logging.INFO if tried < _TRIED_IN_FULL else logging.DEBUG, "trying %s", subject.path)
        trials = Trials(subject, settings, report, deadline, limits)
        try:
            trials.run(DRIFT_SWITCHES if tried < _TRIED_IN_FULL else FEWEST_DRIFT_SWITCHES)
        except OutOfTimeError:
            report.leave_out(
                f"{tried} of the {len(subjects)} of class {subject.kind.__name__} were tried in full; "
                "raise --budget."
            )
            return endings
        report.entities.append(trials.result)
        if declared := subject.fields.get("stray_limits"):
            report.note(f"{subject.kind.__name__} was held to its {declaration(declared)}")
        endings[subject.path, subject.born] = trials.endings
        is_idle &= trials.result.switches.blank and not subject.inputs
    if is_idle and (ports := _own_inputs(subjects[0].kind)):
        report.leave_out(
            f"{subjects[0].path} was given nothing on {listing(ports)}, and its public state stayed zero or "
            "empty, so its modes could not be compared; give it input, or a first state with --set."
        )
    return endings


def _own_inputs(kind: type[Model]) -> list[str]:
    return [
        name for name, port in describe(kind).ports.items() if isinstance(port, Input) and name != "x_res"
    ]
