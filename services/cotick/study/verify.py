"""`cotick verify`: one real run, then the trials of each entity in it."""

import logging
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
from cotick.study.trials import DRIFT_SWITCHES, Trials
from cotick_protocol.frames import Settings

log = logging.getLogger(__name__)

BUDGET_S: Final = 60.0
_SHARE_WITHOUT_AN_END: Final = 1 / 6  # of the budget, for a real run that may go on for ever
_THOROUGHLY: Final = 3  # entities of a class; the drift of the others is tried with fewer switches
_FEWER_DRIFT_SWITCHES: Final = 20


def verify(
    scenario: Scenario,
    *,
    until_ns: int | None = None,
    seed: int | None = None,
    entities: Sequence[str] = (),
    max_stray: float | None = None,
    budget_s: float = BUDGET_S,
) -> Report:
    """`budget_s` is roughly the processor time for the real run, and again for each class of entity."""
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
    recording.run(until_ns, budget_s * (_SHARE_WITHOUT_AN_END if until_ns is None else 1))
    for path in () if report.faults else wanted:
        if not any(f"{known}/".startswith(f"{path}/") for known in recording.paths):
            raise InputError(f"the run has no entity {path!r}; {suggestion(path, recording.paths)}")
    if recording.contract_checks.sampled:
        report.note("Conduct was inspected in the first calls of each method, and then in a sample of them.")
    by_class = defaultdict(list)
    for subject in recording.subjects:
        by_class[subject.kind].append(subject)
    for kind, subjects in by_class.items():
        with scenario.project.entered():
            tried = _try_class(subjects, settings, report, budget_s, max_stray)
        if tried < (count := recording.met[kind]):
            report.note(f"{tried} of the {count} of class {kind.__name__} were tried; --entity picks others.")
    return report


def _try_class(
    subjects: list[Subject], settings: Settings, report: Report, budget_s: float, max_stray: float | None
) -> int:
    """How many of them there was time for. Those that were given the most input come first."""
    limits = {} if max_stray is None else {EVERY_FIELD: max_stray}
    deadline = time.process_time() + budget_s / 3
    for tried, subject in enumerate(sorted(subjects, key=lambda subject: -len(subject.inputs))):
        if tried and time.process_time() > deadline:
            return tried
        log.log(logging.INFO if tried < _THOROUGHLY else logging.DEBUG, "trying %s", subject.path)
        trials = Trials(subject, settings, report, budget_s, limits)
        trials.run(DRIFT_SWITCHES if tried < _THOROUGHLY else _FEWER_DRIFT_SWITCHES)
        report.entities.append(trials.result)
    return len(subjects)
