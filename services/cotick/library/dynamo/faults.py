"""Places in a listing, what can go wrong there, and the limits."""

from typing import Final, NamedTuple

from cotick import InputError, ModelError, RunError

MAX_BYTES: Final = 2**20
MAX_RUNS: Final = 1_000
MAX_PARENTHESES: Final = 40  # within one another
MAX_OPERATORS: Final = 250  # in one equation
MAX_MACRO_DEPTH: Final = 20
MAX_VARIABLES: Final = 50_000  # with each element of an array or table, and each variable of a macro's call
MAX_TERMS: Final = 300_000  # of all equations, after expansion
MAX_STEPS: Final = 10_000_000


class ListingError(InputError):
    """A listing is wrong."""


class _RequestError(ListingError, ModelError):
    """A `--set` or a parameter is wrong. In a scenario, the error names the line that gives it."""


class SimulationError(RunError):
    """A run cannot go on, as after a division by zero."""


class Place(NamedTuple):
    file: str
    line: int = 0  # 0 for what has no lines, such as a `--set`
    column: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}" if self.line else self.file

    def error(self, cause: str) -> ListingError:
        return (ListingError if self.line else _RequestError)(f"{self}: {cause}")

    def failure(self, cause: str, time: float) -> SimulationError:
        return SimulationError(f"{self}: {cause} at TIME={time:.12g}")
