"""What `verify` finds, as data."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from cotick.kernel.failure import ModelFailedError
from cotick.model.checks import ABSENT, NotConservedError, Tolerance, spelled
from cotick.study.declarations import NeededLimits
from cotick.values import SCALARS
from cotick_protocol.time import to_seconds

Check: TypeAlias = Literal[
    "runs", "invariant", "conservation", "drift", "consistency", "private state",
    "purity", "hidden state", "outside influence", "repeatability", "restoring", "hash seed",
]  # fmt: skip


@dataclass(frozen=True)
class Fault:
    check: Check
    entity: str
    modes: tuple[str, ...]  # each spelled `coarse+fine`; none for a bare atomic or a network
    field: str
    time: float
    values: tuple[Any, ...]  # the expected value and the actual one; empty if nothing was compared
    reason: str
    traceback: str = ""

    def __post_init__(self) -> None:
        shown = [value if type(value) in SCALARS else f"{value!r:.200}" for value in self.values]
        object.__setattr__(self, "values", tuple(shown))

    def __str__(self) -> str:
        modes = f" in {' -> '.join(self.modes)}" if self.modes else ""
        return f"{self.entity}{modes} at {self.time:.12g} s: {self.reason}"


def shown(value: Any) -> str:
    return f"{value:.12g}" if type(value) is float else "absent" if value is ABSENT else f"{value!r:.80}"


@dataclass(frozen=True)
class FieldStray:
    """One field's error against a reference run, as a fraction of the field's largest value."""

    field: str
    mean: float
    most: float
    time: float  # when the error is largest
    values: tuple[Any, Any]  # at that time: the reference's value, and this run's


@dataclass(frozen=True)
class Stray:
    mean: float  # over the fields and the samples
    over_time: tuple[float, ...]  # the mean over the fields, at each sample
    fields: tuple[FieldStray, ...]  # the largest error first


@dataclass
class ModeReport:
    mode: str
    processor_s: float
    public: Stray | None = None  # the error against the finest mode
    outputs: Stray | None = None
    switched: Stray | None = None  # the error that switching away and back causes


@dataclass
class Switches:
    pairs: int = 0  # ordered pairs of modes
    states: int = 0  # how many states of the real run each pair was tried on
    blank: bool = False  # the public state was never more than zero or empty
    drift: int = 0  # the fewest switches back and forth that any pair was given


@dataclass
class EntityReport:
    path: str
    model: str
    times: tuple[float, ...] = ()  # of the samples
    invariants: tuple[str, ...] = ()
    finest: str = ""
    modes: list[ModeReport] = field(default_factory=list)  # a bare atomic has one, with no name
    chance: ModeReport | None = None  # the finest mode with other random draws, if it makes any
    switches: Switches = field(default_factory=Switches)


@dataclass
class Report:
    scenario: str
    seed: int
    end_time: float = 0.0
    faults: list[Fault] = field(default_factory=list)
    entities: list[EntityReport] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # on how it was checked
    left_out: list[str] = field(default_factory=list)  # anything here makes the verdict "incomplete"
    # By class, the `stray_limits` that would accept the errors that were reported as faults.
    accepting: dict[str, dict[str, Tolerance | float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._known: set[object] = set()
        self.needed_limits: dict[type, NeededLimits] = defaultdict(NeededLimits)

    @property
    def verdict(self) -> Literal["passed", "failed", "incomplete"]:
        return "failed" if self.faults else "incomplete" if self.left_out else "passed"

    def add(self, fault: Fault, about: object = None) -> None:
        """Keeps only the first fault of each check `about` one thing, such as a class with many instances."""
        key = (fault.check, about)
        if key not in self._known:
            self._known.add(key)
            self.faults.append(fault)

    def add_failure(self, failed: ModelFailedError, modes: tuple[str, ...]) -> None:
        (path, tag, error, traceback), cause = failed.failure, failed.__cause__
        time = to_seconds(tag[0])
        if isinstance(cause, NotConservedError):
            name, before, after = cause.difference
            reason = f"the switch changes {name} from {shown(before)} to {shown(after)}"
            modes = (spelled(cause.old), spelled(cause.new))
            self.add(
                Fault("conservation", path, modes, name, time, (before, after), reason), about=(path, modes)
            )
        else:
            self.add(Fault("runs", path, modes, "", time, (), error, traceback), about=error)

    def leave_out(self, text: str) -> None:
        if text not in self.left_out:
            self.left_out.append(text)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
