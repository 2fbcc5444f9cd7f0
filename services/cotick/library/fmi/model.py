"""An FMU as a cotick model, alone or as a resolution.

The FMU follows the clock: it takes a step when the end of that step has come. So all input up to the start of
the step is known, and `output` only reads a field. An FMU that may return early is also run ahead, one
nanosecond into each step, to find when that step will end.
"""

import contextlib
import dataclasses
import math
from collections.abc import Mapping
from functools import cache
from typing import Any, Final, NamedTuple

from cotick import FileModel, Input, Inputs, ModelError, Output, Outputs, Signal
from cotick.library.fmi.description import describe
from cotick.library.fmi.instance import SAME_TIME_S, Experiment, Instance, log
from cotick.library.fmi.wiring import Ports, Wiring

_USUAL_STEP_S: Final = 0.1


class _Stepping(NamedTuple):
    """How an FMU is stepped."""

    step_s: float
    varies_step: bool
    rolls_back: bool
    looks_ahead: bool

    @property
    def stays_ahead(self) -> bool:
        return self.looks_ahead and not self.rolls_back

    @property
    def cuts_steps(self) -> bool:
        return self.varies_step and not self.stays_ahead


class Fmu(FileModel, derived="_wiring _stepping"):
    """A co-simulation FMU, of FMI 2 or 3. It sends its outputs one microstep after each step.

    The FMU's time is the simulated time.
    """

    step_s: Final[float | None] = None  # the communication step; by default, the FMU's own
    inputs: Final[Ports | None] = None  # by default, all of the FMU's; tunable parameters can be too
    outputs: Final[Ports | None] = None  # by default, all of the FMU's; any variable can be
    parameters: Final[dict[str, Any]] = {}  # start values by variable, for parameters and states
    set_through: Final[dict[str, str | None]] = {}  # public field -> variable to set, if not the mapped one
    tolerance: Final[float | None] = None  # of its solver; by default, the FMU's own
    use_events: Final[bool] = True  # FMI 3: early return and event mode
    use_state: Final[bool] = True  # False if the FMU's saving and restoring of its state is faulty

    values: dict[str, Any] = {}  # of the output and mapped variables, at the last step
    given: dict[str, Any] = {}  # the last value that input or the public state has set, by variable
    waiting: dict[str, Any] = {}  # input that arrived within a step that cannot be shortened
    began_s: float = 0.0
    steps: int = 0  # the number of whole steps since `began_s`
    stepped_s: float = 0.0
    due_s: float | None = None  # the end of the present step; None until the FMU has been run ahead
    is_fresh: bool = False  # the outputs of the last step have not been sent yet
    has_ended: bool = False  # the FMU has asked to terminate

    def ports(self) -> Mapping[str, Any]:
        self._wire()
        ports: dict[str, Any] = {}
        for port, variable in self._wiring.inputs.items():
            values: Any = variable.annotation
            # An FMU's input holds its value, so a new resolution needs the last one. That takes a Signal,
            # unless the public state supplies the value.
            if variable in self._wiring.adopted.values():
                ports[port] = Input[values](unit=variable.unit)
            else:
                ports[port] = Signal[values](variable.start, unit=variable.unit)
        for port, variable in self._wiring.outputs.items():
            values = variable.annotation
            ports[port] = Output[values](unit=variable.unit)
        return ports

    def _wire(self) -> None:
        description = describe(self.location)
        step_s = (description.step_s or _USUAL_STEP_S) if self.step_s is None else self.step_s
        if not SAME_TIME_S <= step_s < math.inf:
            raise ModelError(f"step_s must be a nanosecond or more, not {step_s}")
        if self.tolerance is not None and not 0 < self.tolerance < math.inf:
            raise ModelError(f"tolerance must be above 0, not {self.tolerance}")
        self._wiring = Wiring(
            description,
            type(self),
            parameters=self.parameters,
            inputs=self.inputs,
            outputs=self.outputs,
            mapping=self.mapping,
            set_through=self.set_through,
        )
        self._stepping = _Stepping(
            step_s,
            varies_step=description.varies_step,
            rolls_back=self.use_state and description.rolls_back,
            looks_ahead=self.use_events and description.returns_early,
        )

    # Starting and stopping

    def start(self) -> None:
        if not (self.step_s or self._wiring.description.step_s):
            _warn_of_no_step(self.location.name)
        self.began_s = self.now
        self._open(self.now)
        self._stepped()

    def stop(self) -> None:
        if instance := vars(self).pop("_instance", None):
            instance.close()

    @property
    def replay_only(self) -> bool:  # type: ignore[override]
        return not (self.has_ended or (self.use_state and self._wiring.description.serialises))

    def saved_state(self) -> Any:
        return None if self.has_ended else self._instance.saved()

    def restore_state(self, state: Any) -> None:
        self._wire()
        if state:
            self._open(self.began_s)
            self._instance.restore(state)

    def _open(self, time_s: float) -> None:
        self.stop()
        values = self._wiring.by_variable(self._wiring.parameters | self.given)
        self._instance = Instance(self._wiring.description, self.path, with_events=self.use_events)
        tolerance = self.tolerance or self._wiring.description.tolerance
        self._instance.start(Experiment(time_s, self._stop_s(), tolerance), values)

    def _stop_s(self) -> float | None:
        """The run's end, or the end of the last step if rounding or running ahead takes the FMU further."""
        if (end_s := self.run_end_s) is None:
            return None
        step_s = self._stepping.step_s
        point_s = self.began_s + math.ceil((end_s - SAME_TIME_S - self.began_s) / step_s) * step_s
        is_reached = self._stepping.looks_ahead or point_s < end_s + SAME_TIME_S
        return max(end_s, point_s) if is_reached else end_s

    # Stepping

    def output(self) -> Outputs:
        for port, variable in self._wiring.outputs.items() if self.is_fresh else ():
            yield getattr(self, port)(self.values[variable.name])

    def internal(self) -> None:
        if self.is_fresh:
            self.is_fresh = False
            self._wait_for_step()
        elif self.due_s is None:
            with self._instance.trial() if self._stepping.rolls_back else contextlib.nullcontext():
                self._instance.step(self._goal_s())
                self.due_s = self._instance.time_s
            self.hold(max(self.due_s - self.now, 0.0))
        else:
            if not self._stepping.stays_ahead:
                self._instance.step(self._goal_s())
                self._reach(self.due_s)
            self.steps += self._instance.time_s >= self._next_point_s() - SAME_TIME_S
            self._stepped()

    def external(self, elapsed: float, inputs: Inputs) -> None:
        ports = self._wiring.inputs
        came = {ports[port]: inputs[getattr(self, port)][-1] for port in inputs if port in ports}
        if came and not self.has_ended:
            self._change({variable.name: variable.fitted(value) for variable, value in came.items()})

    def _change(self, values: dict[str, Any]) -> None:
        self.waiting = self.waiting | values
        if self.now != self.stepped_s:
            if not self._stepping.cuts_steps:
                return
            self._reach(self.now)
            self._read()
        self._take_waiting()
        if self._instance.has_ended:
            self._stepped()
        elif not self.is_fresh:
            self._wait_for_step()

    def _reach(self, time_s: float) -> None:
        while self._instance.time_s < time_s - SAME_TIME_S / 2 and not self._instance.has_ended:
            self._instance.step(time_s)

    def _stepped(self) -> None:
        self._read()
        self._take_waiting()
        if self._instance.has_ended:
            log.info("%s ended its simulation at %.12g s", self.location.name, self._instance.time_s)
            self.has_ended = True
            self.stop()
        self.is_fresh = bool(self._wiring.outputs)
        if self.is_fresh:
            self.hold(0)
        else:
            self._wait_for_step()

    def _read(self) -> None:
        self.values = self._instance.read(self._wiring.watched)
        self.stepped_s = self.now

    def _take_waiting(self) -> None:
        """Call this after `_read`: FMI allows no reading between a change and the next step."""
        if self.waiting and not self._instance.has_ended:
            self._instance.change(self._wiring.by_variable(self.waiting))
            self.values |= {name: value for name, value in self.waiting.items() if name in self.values}
            self.given, self.waiting = self.given | self.waiting, {}

    def _wait_for_step(self) -> None:
        if self.has_ended:
            self.passivate()
        else:
            self.due_s = None if self._stepping.looks_ahead else self._goal_s()
            self.hold(max((self.due_s or 0.0) - self.now, SAME_TIME_S))

    def _next_point_s(self) -> float:
        """Counted from the start, so that rounding does not add up."""
        return self.began_s + (self.steps + 1) * self._stepping.step_s

    def _goal_s(self) -> float:
        point_s, event_s = self._next_point_s(), self._instance.next_event_s
        return event_s if self._stepping.varies_step and event_s < point_s - SAME_TIME_S else point_s

    # As a resolution

    def publish(self, public: Any) -> Any:
        shared = {
            field: float(value) if type(value) is int and type(getattr(public, field)) is float else value
            for field, value in self._shared().items()
        }
        return dataclasses.replace(public, **shared)

    def adopt(self, public: Any) -> None:
        for field in self.mapping:
            if not hasattr(public, field):
                raise ModelError(f"`mapping` needs {type(public).__name__} to have a field called {field!r}")
        adopted = self._wiring.adopted
        wanted = {field: variable.fitted(getattr(public, field)) for field, variable in adopted.items()}
        by_variable = {adopted[field].name: value for field, value in wanted.items()}
        if "_instance" not in vars(self) and not self.has_ended:
            self.given = by_variable
            return
        shared = self._shared()
        changed = {field: value for field, value in wanted.items() if value != shared[field]}
        if self.has_ended:
            self.values |= {self._wiring.mapped[field].name: value for field, value in changed.items()}
        elif not all(map(self._wiring.follows_while_running, changed)):
            self._start_anew(by_variable)
        elif changed:
            self._change({adopted[field].name: value for field, value in changed.items()})

    def _start_anew(self, values: dict[str, Any]) -> None:
        """FMI lets a state be set only before the first step."""
        self.given, self.waiting = self.given | self.waiting | values, {}
        if not self._stepping.varies_step and self.now != self.stepped_s:
            self.began_s, self.steps = self.now, 0
        self._open(self.now)
        self._read()
        if not self.is_fresh:
            self._wait_for_step()

    def _shared(self) -> dict[str, Any]:
        """The mapped variables' present values. If the FMU cannot roll back, those of its last step."""
        values = self.values
        if self._wiring.mapped and self.now != self.stepped_s and self._can_try_part_of_a_step():
            with self._instance.trial():
                self._reach(self.now)
                values = self._instance.read(self._wiring.mapped.values())
        values = values | self.waiting
        return {field: values[variable.name] for field, variable in self._wiring.mapped.items()}

    def _can_try_part_of_a_step(self) -> bool:
        return self._stepping.cuts_steps and self._stepping.rolls_back and not self.has_ended


@cache
def _warn_of_no_step(name: str) -> None:
    log.warning("%s suggests no step size, so it gets %g s; `step_s` sets another", name, _USUAL_STEP_S)
