"""One instance of an FMU, with one interface for FMI 2 and FMI 3.

Invariants: every native call goes through `_call`, so that a crash can be reported by name. Between methods
the FMU is ready for a step at `time_s`, unless it has ended or failed.
"""

import contextlib
import ctypes
import logging
import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, Final, NamedTuple

from cotick import ModelError
from cotick.extras import import_extra
from cotick.library.fmi.description import Description
from cotick.library.fmi.variables import Variable
from cotick.native import caller

log = logging.getLogger("cotick.fmi")

SAME_TIME_S: Final = 1e-9

_OK, _WARNING, _DISCARD, _ERROR, _FATAL = range(5)
_LEVELS: Final = {_OK: logging.INFO, _WARNING: logging.WARNING, _DISCARD: logging.WARNING}
_TROUBLE_CATEGORIES: Final = ("logStatusWarning", "logStatusDiscard", "logStatusError", "logStatusFatal")
_MOST_ROUNDS: Final = 1000  # of events at one time

_said: deque[tuple[int, str]] = deque(maxlen=1000)  # status and text, during the call under way


class Experiment(NamedTuple):
    start_s: float
    stop_s: float | None  # no step may go past it
    tolerance: float | None


class Instance:
    def __init__(self, description: Description, owner: str, *, with_events: bool) -> None:
        self.time_s = 0.0
        self.next_event_s = math.inf
        self.has_ended = False  # the FMU has asked to terminate
        self._description = description
        self._with_events = with_events
        self._uses_event_mode = with_events and description.has_event_mode
        self._guarded = caller(f"{owner} was in {description.name}")
        self._owner = owner
        self._status = _OK  # the worst so far
        self._is_running = self._is_trial = False
        self._stalls = 0
        self._fmu: Any = None
        self._files = description.archive.unpack(private=description.is_once_per_process)

    def start(self, experiment: Experiment, values: Mapping[Variable, Any]) -> None:
        """Initialises the FMU. Raises if the FMU does not keep a start value."""
        self.time_s = experiment.start_s
        self._initialise(experiment, values, [each for each in values if each.causality == "input"])
        if self._lost(values):
            # Some FMUs load their defaults on entering initialisation mode, and others refuse values in it.
            self._free()
            again = [each for each in values if each.takes_start_value and not each.is_structural]
            self._initialise(experiment, values, again)
            for variable, found in self._lost(values).items():
                raise self._not_kept(variable, values[variable], found)
        if self._uses_event_mode:
            self._finish_event()

    def _initialise(
        self, experiment: Experiment, values: Mapping[Variable, Any], late: list[Variable]
    ) -> None:
        """The order is FMPy's, which exporters test against. `late` are set again in initialisation mode."""
        self._instantiate()
        fmu, is_fmi3 = self._fmu, self._description.is_fmi3
        start_s, stop_s, tolerance = experiment
        setup = {"tolerance": tolerance, "startTime": start_s, "stopTime": stop_s}
        if not is_fmi3:
            self._call(fmu.setupExperiment, **setup)
        if structural := {each: value for each, value in values.items() if each.is_structural}:
            self._call(fmu.enterConfigurationMode)
            self._write(structural)
            self._call(fmu.exitConfigurationMode)
        self._write({each: value for each, value in values.items() if not each.is_structural})
        self._call(fmu.enterInitializationMode, **(setup if is_fmi3 else {}))
        self._write({each: values[each] for each in late})
        self._call(fmu.exitInitializationMode)
        self._is_running = True

    def _lost(self, values: Mapping[Variable, Any]) -> dict[Variable, Any]:
        """The start values that the FMU has not kept, each with the value that it has instead."""
        found = self.read(each for each in values if each.takes_start_value)
        return {
            each: found[each.name]
            for each, given in values.items()
            if each.takes_start_value and each.has_lost(given, found[each.name])
        }

    def _not_kept(self, variable: Variable, given: Any, found: Any) -> ModelError:
        remedy = "send it as an input at the start" if variable.is_changeable else "export the FMU with it"
        return ModelError(
            f"{self._description.name} does not keep the start value of {variable.name}: it was given "
            f"{given!r:.80}, and has {found!r:.80} after initialisation; leave the value out, or {remedy}"
        )

    def close(self) -> None:
        try:
            self._free()
        finally:
            self._files.release()

    def _free(self) -> None:
        """After an error FMI allows only freeing, and after a fatal one nothing at all."""
        fmu, was_running = self._fmu, self._is_running
        self._fmu, self._is_running = None, False
        if fmu and fmu.component and self._status < _FATAL:
            try:
                if was_running and self._status < _ERROR:
                    self._call(fmu.terminate)
            finally:
                self._call(fmu.freeInstance)

    def read(self, variables: Iterable[Variable]) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for kind, group in _by_type(variables).items():
            count = [sum(variable.size for variable in group)] if self._description.is_fmi3 else []
            references = [variable.reference for variable in group]
            flat = iter(self._call(getattr(self._fmu, f"get{kind}"), references, *count))
            values |= {variable.name: variable.taken_from(flat) for variable in group}
        return values

    def change(self, values: Mapping[Variable, Any]) -> None:
        is_event = self._uses_event_mode and any(variable.variability != "continuous" for variable in values)
        if is_event:
            self._call(self._fmu.enterEventMode)
        self._write(values)
        if is_event:
            self._finish_event()

    def step(self, goal_s: float) -> None:
        """One communication step. It may end early, at an event or because the FMU terminates."""
        began_s = self.time_s
        try:
            (self._step_fmi3 if self._description.is_fmi3 else self._step_fmi2)(goal_s)
        except _DiscardedError as error:
            raise ModelError(
                f"{error}; it cannot step from {began_s:.12g} to {goal_s:.12g} s, so try a shorter step_s"
            ) from None
        self._stalls = 0 if self.time_s > began_s else self._stalls + 1
        if self._stalls > _MOST_ROUNDS:
            raise self._stuck()

    @contextlib.contextmanager
    def trial(self) -> Iterator[None]:
        """Rolls the FMU back when the block ends, and logs nothing within it."""
        before = self.time_s, self.next_event_s, self.has_ended, self._stalls
        state = self._call(self._fmu.getFMUState)
        self._is_trial = True
        yield
        self._is_trial = False
        self._call(self._fmu.setFMUState, state)
        self._call(self._fmu.freeFMUState, state)
        self.time_s, self.next_event_s, self.has_ended, self._stalls = before

    def saved(self) -> tuple[bytes, float, float]:
        state = self._call(self._fmu.getFMUState)
        serialised = self._call(self._fmu.serializeFMUState, state)
        self._call(self._fmu.freeFMUState, state)
        return serialised, self.time_s, self.next_event_s

    def restore(self, saved: tuple[bytes, float, float]) -> None:
        serialised, self.time_s, self.next_event_s = saved
        state = self._call(self._fmu.deserializeFMUState, serialised)
        self._call(self._fmu.setFMUState, state)
        self._call(self._fmu.freeFMUState, state)

    def _instantiate(self) -> None:
        description = self._description
        wants_all = description.is_from_pythonfmu or log.isEnabledFor(logging.DEBUG)
        self._files.forget_others_modules()
        fmpy = import_extra("fmpy")
        with contextlib.chdir(Path.cwd()):  # FMPy stays in the library's folder if that fails to load
            self._fmu = self._call(
                fmpy.fmi3.FMU3Slave if description.is_fmi3 else fmpy.fmi2.FMU2Slave,
                guid=description.token,
                modelIdentifier=description.identifier,
                unzipDirectory=str(self._files.path),
                instanceName=self._owner,
            )
        if description.is_fmi3:
            events = {"eventModeUsed": self._uses_event_mode, "earlyReturnAllowed": self._with_events}
            self._call(self._fmu.instantiate, loggingOn=wants_all, logMessage=_hear_fmi3, **events)
        else:
            self._call(self._fmu.instantiate, loggingOn=wants_all, callbacks=_fmi2_callbacks())
        trouble = [category for category in _TROUBLE_CATEGORIES if category in description.log_categories]
        if trouble and not wants_all:
            self._call(self._fmu.setDebugLogging, True, trouble)

    def _write(self, values: Mapping[Variable, Any]) -> None:
        for kind, group in _by_type(values).items():
            flat = [item for variable in group for item in variable.flat(values[variable])]
            self._call(getattr(self._fmu, f"set{kind}"), [variable.reference for variable in group], flat)

    def _do_step(self, goal_s: float) -> Any:
        # FMPy would promise never to restore an earlier state, but a trial of several steps does so.
        may_forget = not self._is_trial
        return self._call(self._fmu.doStep, self.time_s, goal_s - self.time_s, may_forget)

    def _step_fmi2(self, goal_s: float) -> None:
        try:
            self._do_step(goal_s)
            self.time_s = goal_s
        except _DiscardedError:
            fmi2 = import_extra("fmpy").fmi2
            with contextlib.suppress(_DiscardedError):  # an FMU discards the call if it has no such status
                self.has_ended = self._call(self._fmu.getBooleanStatus, fmi2.fmi2Terminated)
                self.time_s = self._call(self._fmu.getRealStatus, fmi2.fmi2LastSuccessfulTime)
            if not self.has_ended:
                raise

    def _step_fmi3(self, goal_s: float) -> None:
        has_event, self.has_ended, is_early, reached_s = self._do_step(goal_s)
        self.time_s = max(self.time_s, reached_s) if is_early and reached_s < goal_s - SAME_TIME_S else goal_s
        is_due = self.next_event_s <= self.time_s + SAME_TIME_S
        if self._uses_event_mode and (has_event or is_due) and not self.has_ended:
            self._call(self._fmu.enterEventMode)
            self._finish_event()

    def _finish_event(self) -> None:
        for _ in range(_MOST_ROUNDS):
            again, self.has_ended, _, _, has_next, next_s = self._call(self._fmu.updateDiscreteStates)
            self.next_event_s = next_s if has_next and next_s > self.time_s + SAME_TIME_S else math.inf
            if self.has_ended:
                return
            if not again:
                self._call(self._fmu.enterStepMode)
                return
        raise self._stuck()

    def _stuck(self) -> ModelError:
        return ModelError(f"{self._description.name} has had {_MOST_ROUNDS:,} events at {self.time_s:.12g} s")

    def _call(self, function: Any, *arguments: Any, **keywords: Any) -> Any:
        try:
            return self._guarded(function, *arguments, **keywords)
        except Exception as error:  # FMPy has no narrower class for a library that will not load
            status = getattr(error, "status", _ERROR)
            self._status = max(self._status, status)
            reasons = [text for said, text in _said if said > _OK][-3:]
            cause = str(error).replace(f"{self._files.path}/", "").rstrip(".")
            kind = _DiscardedError if status == _DISCARD else ModelError
            raise kind(": ".join([self._description.name, cause, *reasons])) from None
        finally:
            while _said:
                status, text = _said.popleft()
                if not self._is_trial:
                    log.log(_LEVELS.get(status, logging.ERROR), "%s: %s", self._description.name, text)


class _DiscardedError(ModelError):
    """The FMU has discarded a call, and is still usable."""


def _by_type(variables: Iterable[Variable]) -> dict[str, list[Variable]]:
    groups: dict[str, list[Variable]] = {}
    for variable in variables:
        groups.setdefault(variable.type, []).append(variable)
    return groups


def _hear_fmi3(environment: Any, status: int, category: bytes | None, message: bytes | None) -> None:
    _said.append((status, (message or b"").decode(errors="replace").strip()))


@cache
def _fmi2_logger() -> Any:
    """One logger for all instances, because FMPy's proxy, which formats the messages, supports only one."""
    return import_extra("fmpy").fmi2.fmi2CallbackLoggerTYPE(
        lambda environment, name, *said: _hear_fmi3(environment, *said)
    )


def _fmi2_callbacks() -> Any:
    fmi2 = import_extra("fmpy").fmi2
    defaults = fmi2.defaultCallbacks
    callbacks = fmi2.fmi2CallbackFunctions(_fmi2_logger(), defaults.allocateMemory, defaults.freeMemory)
    with contextlib.suppress(OSError):  # with no proxy for this processor, messages are not formatted
        import_extra("fmpy.logging").addLoggerProxy(ctypes.byref(callbacks))
    return callbacks
