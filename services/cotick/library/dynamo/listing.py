"""A listing and its runs."""

import logging
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from random import Random
from typing import Self

from cotick import InputError
from cotick.errors import suggestion
from cotick.library.dynamo import functions
from cotick.library.dynamo.builder import Builder, NoStepError
from cotick.library.dynamo.cards import Card, lone_card, read_cards
from cotick.library.dynamo.faults import MAX_BYTES, ListingError, Place
from cotick.library.dynamo.program import Program
from cotick.library.dynamo.runs import Run, sort_cards
from cotick.library.dynamo.simulation import Simulation
from cotick.library.dynamo.terms import SYSTEM_VARIABLES, TIME

Constants = Mapping[str, float | Sequence[float] | str]

log = logging.getLogger("cotick.dynamo")


def read_text(path: Path, encoding: str) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise Place(str(path)).error(f"a listing may have {MAX_BYTES // 2**20} MiB")
        text = data.decode(encoding)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise _not_text(path, data[: error.start].decode(encoding, "replace"), encoding) from None
    except (LookupError, ValueError):
        raise InputError(f"{encoding!r:.80} is not a text encoding; try gbk, utf-16 or cp1252") from None
    if "\0" in text:  # UTF-16 without a byte-order mark decodes, but to nonsense
        raise _not_text(path, text.partition("\0")[0], encoding)
    return text.removeprefix("\ufeff")


def _not_text(path: Path, before: str, encoding: str) -> ListingError:
    place = Place(str(path), before.count("\n") + 1, len(before) - before.rfind("\n"))
    return place.error(f"this is not {encoding} text; name its encoding, as in --encoding gbk or utf-16")


class Listing:
    """A DYNAMO listing and its runs, for use without a cotick run.

    The constructor raises `ListingError` for a fault that affects all runs. A fault in one run is reported
    when that run is built. With `strict`, the textbook's rules are enforced.
    """

    def __init__(self, text: str, file: str = "listing", *, strict: bool = False) -> None:
        if len(text) > MAX_BYTES:
            raise Place(file).error(f"a listing may have {MAX_BYTES // 2**20} MiB")
        deck = sort_cards(read_cards(text, file, functions.NAMES), file)
        if not any(deck.runs[0].layers[0]):
            raise Place(file, 1, 1).error("there are no equations")
        self.file, self.title, self.runs = file, deck.title, deck.runs
        self._builder = Builder(deck, strict=strict)

    @classmethod
    def read(cls, path: str | os.PathLike[str], encoding: str = "utf-8", *, strict: bool = False) -> Self:
        """Reads a listing from a file."""
        return cls(read_text(Path(path), encoding), os.fspath(path), strict=strict)

    def runs_called(self, name: str | None) -> list[Run]:
        """The runs with this name, or all runs if it is None."""
        runs = [run for run in self.runs if name is None or run.is_called(name)]
        if not runs:
            hint = suggestion(name or "", [run.name for run in self.runs])
            raise Place(self.file).error(f"there is no run {name!r:.80}; {hint}")
        return [run for run in runs if run.name == name] or runs

    def programs(
        self, name: str | None = None, constants: Constants | None = None, origin: str = "constants:"
    ) -> Iterable[tuple[Run, Program | ListingError]]:
        """Each chosen run, with its compiled program or its error.

        A constant is set in the runs that have it.
        """
        runs = self.runs_called(name)
        settings = [_setting(constant, value, origin) for constant, value in (constants or {}).items()]
        elsewhere = {setting: [run for run in runs if _has(run, setting)] for setting in settings}
        for run in runs:
            try:
                own = [setting for setting, having in elsewhere.items() if run in having or not having]
                yield run, self._builder.build(run, own)
            except ListingError as error:
                if not (isinstance(error, NoStepError) and run is runs[0] and runs[1:]):
                    yield run, error

    def program(self, name: str | None = None, constants: Constants | None = None) -> Program:
        """The compiled program of the run with this name, or of the first run."""
        _, program = next(iter(self.programs(name, constants)))
        if isinstance(program, ListingError):
            raise program
        return program

    def simulate(self, run: str | None = None, constants: Constants | None = None) -> dict[str, list[float]]:
        """Runs the listing. Returns the values of TIME and of every variable at each DT, by name."""
        return every_step(self.program(run, constants))


def simulation_of(program: Program, warn: Callable[[str], None] = log.warning) -> Simulation:
    """Each run draws the same random numbers, so that two of them differ only by their changes."""
    random = Random(program.seed)
    return Simulation(program, lambda: random, warn)


def every_step(program: Program) -> dict[str, list[float]]:
    simulation, keys = simulation_of(program), [TIME, *program.variables()]
    slots = [simulation.slots[key] for key in keys]
    rows = [[simulation.values[slot] for slot in slots] for _ in simulation.to_the_end()]
    return dict(zip(map(program.label, keys), map(list, zip(*rows, strict=True)), strict=True))


def _setting(name: str, value: float | Sequence[float] | str, origin: str) -> Card:
    if not isinstance(value, str):
        value = "/".join(map(repr, map(float, value))) if isinstance(value, Iterable) else repr(float(value))
    origin = f"{origin} {name}={value}"[:120]
    card = lone_card("T" if "/" in value else "C", f"{name.strip()}={value}", origin)
    number = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:E[-+]?[0-9]+)?"
    if not re.fullmatch(rf"METHOD=\w+|[^=]+= *{number}(?: */ *{number})* *", card.text):
        raise card.head.error("the value is a number, or a table such as 0/1/4")
    return card


def _has(run: Run, setting: Card) -> bool:
    name = re.split(r"[=(* ]", setting.text)[0]
    word = re.compile(rf"(?:^|[/,;] *){re.escape(name)}[ *]*(?:\([^()]*\))? *=")
    return name in SYSTEM_VARIABLES or any(word.search(card.text) for layer in run.layers for card in layer)
