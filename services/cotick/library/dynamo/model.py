"""A listing as a cotick model, alone or as a resolution."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, Final

from cotick import FileModel, Input, Inputs, ModelError, Output, Outputs
from cotick.library.dynamo.listing import Listing, log, read_text
from cotick.library.dynamo.program import Program
from cotick.library.dynamo.simulation import Simulation
from cotick.library.dynamo.terms import DT, NOUNS, SYSTEM_VARIABLES, Key

Ports = tuple[str, ...] | dict[str, str]  # variables, or else the variable for each port's name


class Dynamo(FileModel):
    """A DYNAMO listing as a model. It steps every DT until LENGTH.

    It sends its outputs one microstep after each step. TIME is the listing's first TIME plus the simulated
    time, even if the model starts late.
    """

    time_unit_s: Final[float] = 1.0  # seconds in one unit of TIME
    inputs: Final[Ports] = ()  # the constants that become input ports
    outputs: Final[Ports | None] = None  # by default, the variables of the PRINT cards
    constants: Final[dict[str, float | tuple[float, ...]]] = {}  # new values for constants and tables
    run: Final[str | None] = None  # the name of a RUN card; by default, the first
    encoding: Final[str] = "utf-8"  # of the file
    strict: Final[bool] = False  # refuse what the textbook's rules forbid

    time: float = 0.0  # TIME at the last step
    levels: dict[str, float] = {}  # at the last step
    waiting: dict[str, float] = {}  # inputs that came within the present DT, by variable
    began_s: float = 0.0
    stepped_s: float = 0.0
    is_fresh: bool = False  # the outputs of the last step have not been sent yet

    def ports(self) -> Mapping[str, Any]:
        if not 0 < self.time_unit_s < math.inf:
            raise ModelError(f"time_unit_s must be above 0, not {self.time_unit_s}")
        wiring = self._wire()
        for port in wiring.inputs.keys() & wiring.outputs.keys():
            raise ModelError(f"{port!r} cannot be both an input and an output; give one an alias")
        ports: dict[str, Any] = {port: Input[float]() for port in wiring.inputs}
        return ports | {port: Output[float]() for port in wiring.outputs}

    def _wire(self) -> "_Wiring":
        constants = tuple((name, _hashable(value)) for name, value in self.constants.items())
        text = read_text(self.location, self.encoding)
        program = _program(text, str(self.location), self.strict, self.run, constants)
        return _Wiring(program, self.inputs, self.outputs, self.mapping)

    def _load(self) -> None:
        self._wiring = self._wire()
        self._simulation = Simulation(self._wiring.program, lambda: self.random, log.warning)

    def start(self) -> None:
        adopted = vars(self).pop("_adopted", {})
        self._load()
        self.began_s = self.now
        given = {key: adopted[field] for field, key in self._wiring.adopted.items() if field in adopted}
        self._simulation.start(given, late=self.now / self.time_unit_s)
        if self._step_s < 1e-9:
            raise ModelError("DT is shorter than a nanosecond; choose a longer time_unit_s")
        self._stepped()

    def saved_state(self) -> Any:
        return self._simulation.saved()

    def restore_state(self, state: Any) -> None:
        self._load()
        self._simulation.restore(state)

    def output(self) -> Outputs:
        for port, key in self._wiring.outputs.items() if self.is_fresh else ():
            yield getattr(self, port)(self._simulation[key])

    def internal(self) -> None:
        if self.is_fresh:
            self.is_fresh = False
            self._wait_for_step()
        else:
            self._simulation.advance()
            self._take_waiting()
            self._stepped()

    def external(self, elapsed: float, inputs: Inputs) -> None:
        for port in inputs:
            if port in self._wiring.inputs:
                self._change(self._wiring.inputs[port], inputs[getattr(self, port)][-1])
        if not self._fraction():
            self._take_waiting()

    def publish(self, public: Any) -> Any:
        return dataclasses.replace(public, **self._shared())

    def adopt(self, public: Any) -> None:
        types = {field.name: field.type for field in dataclasses.fields(public)}
        for field in self.mapping:
            if types.get(field, int) in (int, "int", bool, "bool", str, "str"):
                raise ModelError(f"`mapping` needs {type(public).__name__} to have a float called {field!r}")
        if "_simulation" not in vars(self):
            self._adopted = {field: getattr(public, field) for field in self.mapping}
            return
        simulation, shared = self._simulation, self._shared()
        for field, key in self._wiring.adopted.items():
            if (value := getattr(public, field)) == shared[field]:
                continue
            if self._wiring.is_constant(key):
                self._change(key, value)
            else:
                simulation[key] = value - (shared[field] - simulation[key])  # less what this DT has brought
        if not self._fraction():
            self._take_waiting()
            simulation.compute()
        self._show()

    def _shared(self) -> dict[str, float]:
        """The mapped variables now. Within a DT a level lies on a straight line, which keeps any total."""
        simulation, label = self._simulation, self._wiring.program.label
        changes = simulation.part_way(fraction) if (fraction := self._fraction()) else {}
        return {
            field: self.waiting.get(label(key), simulation[key] + changes.get(simulation.slots[key], 0.0))
            for field, key in self._wiring.mapped.items()
        }

    def _change(self, constant: Key, value: float) -> None:
        if not math.isfinite(value):
            raise ModelError(f"{self._wiring.program.label(constant)} cannot be {value}")
        self.waiting[self._wiring.program.label(constant)] = value

    def _take_waiting(self) -> None:
        """Rates are constant over a DT, so a constant changes only at a step."""
        if self.waiting:
            for label, value in self.waiting.items():
                self._simulation[self._wiring.changeable[label]] = value
            self.waiting = {}
            self._simulation.compute()

    def _stepped(self) -> None:
        self._show()
        self.stepped_s = self.now
        self.is_fresh = bool(self._wiring.outputs)
        if self.is_fresh:
            self.hold(0)
        else:
            self._wait_for_step()

    def _show(self) -> None:
        self.time = self._simulation.time
        self.levels = {label: self._simulation[key] for label, key in self._wiring.levels.items()}

    @property
    def _step_s(self) -> float:
        return self._simulation[DT] * self.time_unit_s

    def _wait_for_step(self) -> None:
        if not self._simulation.is_over:
            # Counted from the start, so that rounding to nanoseconds does not add up.
            self.hold(max(self.began_s + (self._simulation.steps + 1) * self._step_s - self.now, 1e-9))

    def _fraction(self) -> float:
        """How much of the present DT has passed."""
        return 0.0 if self._simulation.is_over else (self.now - self.stepped_s) / self._step_s


class _Wiring:
    """The variables that a model's fields name."""

    def __init__(
        self, program: Program, inputs: Ports, outputs: Ports | None, mapping: dict[str, str]
    ) -> None:
        self.program = program
        self.inputs = self._keys("inputs", inputs)
        printed = {program.label(key): key for key in program.prints if key not in self.inputs.values()}
        self.outputs = printed if outputs is None else self._keys("outputs", outputs)
        self.mapped = self._keys("mapping", mapping)
        kinds = {key: variable.kind for key, variable in program.system.variables.items()}
        for key in self.inputs.values():
            if not self.is_constant(key):
                kind = "a system variable" if key.name in SYSTEM_VARIABLES else NOUNS[kinds[key]]
                raise ModelError(f"inputs: {program.label(key)} is {kind}; only a constant can be an input")
        self.levels = {program.label(key): key for key in program.variables() if kinds[key] == "L"}
        self.adopted = {
            field: key
            for field, key in self.mapped.items()
            if self.is_constant(key) or key in self.levels.values()
        }
        self.changeable = {program.label(key): key for key in (*self.inputs.values(), *self.adopted.values())}
        if len(set(self.adopted.values())) < len(self.adopted):
            raise ModelError("mapping: two public fields cannot both set one variable")

    def is_constant(self, key: Key) -> bool:
        return self.program.system.variables[key].kind == "C" and key.name not in SYSTEM_VARIABLES

    def _keys(self, field: str, names: Ports) -> dict[str, Key]:
        if isinstance(names, str):
            raise ModelError(f"{field} is a list of names, as in [{names!r}]")
        keys = {}
        for port, name in names.items() if isinstance(names, dict) else zip(names, names, strict=True):
            keys[port], *others = self.program.find(name, field)
            if others:
                example = self.program.label(keys[port])
                raise ModelError(f"{field}: {name} is an array; name one element, such as {example}")
        return keys


def _hashable(value: Any) -> Any:
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else value


@lru_cache(maxsize=64)
def _program(text: str, file: str, strict: bool, run: str | None, constants: tuple[Any, ...]) -> Program:
    program = Listing(text, file, strict=strict).program(run, dict(constants))
    for warning in program.warnings:
        log.warning(warning)
    return program
