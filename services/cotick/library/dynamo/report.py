"""Runs a listing's runs, and prints and plots them. A fault in one run does not stop the others."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

from cotick import CotickError
from cotick.library.dynamo import plotting
from cotick.library.dynamo.faults import ListingError, SimulationError
from cotick.library.dynamo.listing import Listing, simulation_of
from cotick.library.dynamo.plotting import Panel
from cotick.library.dynamo.printing import Csv, Rows, Table
from cotick.library.dynamo.program import Curves, Program
from cotick.library.dynamo.simulation import Schedule
from cotick.library.dynamo.terms import TIME, Key


@dataclass(frozen=True)
class Request:
    run: str | None = None
    variables: str | None = None  # separated by commas
    constants: Mapping[str, str] = field(default_factory=dict)
    every_step: bool = False
    csv: bool = False
    plot: Path | None = None


class Report:
    def __init__(self, listing: Listing, request: Request, tell: Callable[[str], None]) -> None:
        """`tell` takes each warning and error, once."""
        self.listing, self.request, self.tell = listing, request, tell
        self.faults: list[CotickError] = []
        self._told: set[str] = set()

    def write(self, out: TextIO) -> None:
        request, programs = self.request, []
        for run, built in self.listing.programs(request.run, request.constants, "--set"):
            if isinstance(built, ListingError):
                self._fail(built, run.name)
            else:
                programs.append(built)
        if not programs:
            return
        chosen = self._chosen(programs)
        panels = [self._panels(program, keys) for program, keys in zip(programs, chosen, strict=True)]
        if request.plot:
            plotting.check_possible(request.plot, sum(map(len, panels)))
        labels = [list(map(program.label, keys)) for program, keys in zip(programs, chosen, strict=True)]
        columns = list(dict.fromkeys(label for some in labels for label in some))
        printer = Csv(out, columns) if request.csv else Table(out, self.listing.title)
        for program, keys, own_labels, own_panels in zip(programs, chosen, labels, panels, strict=True):
            for warning in program.warnings:
                self._warn(warning)
            is_printed = not request.plot or request.csv or program.prints
            try:
                self._run(
                    program, keys, printer.begin(program.name, own_labels) if is_printed else None, own_panels
                )
            except (ListingError, SimulationError) as error:
                self._fail(error, program.name)
        if request.plot and (drawn := [panel for some in panels for panel in some if panel.series[TIME]]):
            plotting.draw(drawn, request.plot)

    def _chosen(self, programs: list[Program]) -> list[list[Key]]:
        """Each run's variables. A variable that is asked for must be in some run."""
        if self.request.variables is None:
            return [program.prints or program.variables() for program in programs]
        chosen: list[list[Key]] = [[] for _ in programs]
        for name in re.split(r"[,，](?![^(]*\))", self.request.variables):
            refusals = []
            for program, keys in zip(programs, chosen, strict=True):
                try:
                    keys += [key for key in program.find(name, "--vars") if key != TIME and key not in keys]
                except ListingError as refusal:
                    refusals.append(refusal)
            if len(refusals) == len(programs):
                raise refusals[0]
        return chosen

    def _panels(self, program: Program, chosen: list[Key]) -> list[Panel]:
        if not self.request.plot:
            return []
        if self.request.variables is None:
            return [Panel(program, scales) for scales in program.plots]
        return [Panel(program, [Curves([key]) for key in chosen])] if chosen else []

    def _run(self, program: Program, keys: list[Key], rows: Rows | None, panels: list[Panel]) -> None:
        simulation, every_step = simulation_of(program, self._warn), self.request.every_step
        slots = [simulation.slots[key] for key in (TIME, *keys)]
        printing, drawing = Schedule(simulation, "PRTPER"), Schedule(simulation, "PLTPER")
        has_printed = False
        for _ in simulation.to_the_end():
            if rows and (every_step or printing.is_due()):
                rows([simulation.values[slot] for slot in slots])
                has_printed = True
            for panel in panels if panels and (every_step or drawing.is_due()) else ():
                panel.note(simulation)
        if rows and not has_printed:
            self._warn("nothing is printed while PRTPER is 0; use --every-step, or --set PRTPER=...")
        if panels and not panels[0].series[TIME]:
            self._warn("nothing is drawn while PLTPER is 0; use --every-step, or --set PLTPER=...")

    def _warn(self, text: str) -> None:
        self._once(text, f"warning: {text}")

    def _fail(self, error: CotickError, run: str) -> None:
        self.faults.append(error)
        self._once(str(error), f"error: {error}" + (f" (run {run!r})" if self.listing.runs[1:] else ""))

    def _once(self, gist: str, text: str) -> None:
        if gist not in self._told:
            self._told.add(gist)
            self.tell(text)
