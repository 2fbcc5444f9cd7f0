"""`cotick verify`: one real run, then the trials of each entity in it."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Final

from cotick.errors import InputError, suggestion
from cotick.model.checks import EVERY_FIELD
from cotick.scenario import Scenario
from cotick.scenario.blueprint import member_path
from cotick.study.findings import Report
from cotick.study.recording import Recording, Subject
from cotick.study.second_hash_seed import Endings, Request, try_second_hash_seed
from cotick.study.trials import DRIFT_SWITCHES, OutOfTimeError, Trials
from cotick_protocol.frames import Settings

log = logging.getLogger(__name__)

_THOROUGHLY: Final = 3  # entities of a class; the drift of the others is tried with fewer switches
_FEWER_DRIFT_SWITCHES: Final = 20


def verify(
    scenario: Scenario,
    *,
    until_ns: int | None = None,
    seed: int | None = None,
    entities: Sequence[str] = (),
    max_stray: float | None = None,
    budget_s: float = math.inf,
) -> Report:
    """`budget_s` limits the processor time of the real run, and again of each class of entity."""
    settings = scenario.settings if seed is None else scenario.settings._replace(seed=seed)
    if until_ns is not None:
        settings = settings._replace(until_ns=until_ns)
    report = Report(scenario.name, settings.seed)
    if scenario.devices:
        report.note(f"No device was contacted: the run did without {', '.join(scenario.devices)}.")
    wanted = list(map(member_path, entities))
    recording = Recording(scenario.without_devices(), settings, report, wanted)
    log.info("running %s", scenario.name)
    until_ns = settings.until_ns
    if until_ns is None:
        log.info("it has no end time, so it is cut short if it does not come to rest; --until gives one")
    recording.run(until_ns, budget_s)
    for path in () if report.faults else wanted:
        if not any(f"{known}/".startswith(f"{path}/") for known in recording.paths):
            raise InputError(f"the run has no entity {path!r}; {suggestion(path, recording.paths)}")
    if recording.contract_checks.sampled:
        report.note("Conduct was inspected in the first calls of each method, and then in a sample of them.")
    by_class = defaultdict(list)
    for subject in recording.subjects:
        by_class[subject.kind].append(subject)
    endings: Endings = {}
    with scenario.project.entered():
        for subjects in by_class.values():
            endings |= _try_class(subjects, settings, report, budget_s, max_stray)
    if not scenario.reference:
        report.note("A model that is given as an instance cannot be built again with a second hash seed.")
    elif report.verdict == "passed":
        log.info("repeating with a second hash seed")
        request = Request(settings, until_ns, wanted, {key: list(modes) for key, modes in endings.items()})
        try_second_hash_seed(scenario, request, endings, report)
    return report


def _try_class(
    subjects: list[Subject], settings: Settings, report: Report, budget_s: float, max_stray: float | None
) -> Endings:
    """Those that were given the most input come first."""
    limits = {} if max_stray is None else {EVERY_FIELD: max_stray}
    deadline = time.process_time() + budget_s
    endings: Endings = {}
    for tried, subject in enumerate(sorted(subjects, key=lambda subject: -len(subject.inputs))):
        log.log(logging.INFO if tried < _THOROUGHLY else logging.DEBUG, "trying %s", subject.path)
        trials = Trials(subject, settings, report, deadline, limits)
        try:
            trials.run(DRIFT_SWITCHES if tried < _THOROUGHLY else _FEWER_DRIFT_SWITCHES)
        except OutOfTimeError:
            report.leave_out(
                f"{tried} of the {len(subjects)} of class {subject.kind.__name__} were tried in full; "
                "raise --budget."
            )
            break
        report.entities.append(trials.result)
        endings[subject.path, subject.born] = trials.endings
    return endings
