"""The command that runs a DYNAMO listing by itself."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated

import typer

from cotick.cli.options import flag
from cotick.errors import InputError


def dynamo(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A DYNAMO listing.")],
    csv: Annotated[bool, flag("--csv", "Print CSV, at full precision.")] = False,
    run: Annotated[str | None, flag("--run", "Only the run of this name.", "NAME")] = None,
    variables: Annotated[
        str | None, flag("--vars", "Print these variables instead of those on the cards.", "A,B")
    ] = None,
    every_step: Annotated[
        bool, flag("--every-step", "Print at each DT instead of each PRTPER or PLTPER.")
    ] = False,
    settings: Annotated[list[str] | None, flag("--set", "Change a constant or table.", "NAME=VALUE")] = None,
    plot: Annotated[Path | None, flag("--plot", "Draw the PLOT cards: .png, .svg or .pdf.", "FILE")] = None,
    strict: Annotated[bool, flag("--strict", "Enforce the textbook's rules.")] = False,
    encoding: Annotated[str, flag("--encoding", "The listing's encoding, such as gbk.", "NAME")] = "utf-8",
) -> None:
    """Run a DYNAMO listing, and print its table."""
    from cotick.library.dynamo.listing import Listing
    from cotick.library.dynamo.report import Report, Request

    constants = {}
    for setting in settings or ():
        name, equals, constants[name] = setting.partition("=")
        if not (name.strip() and equals):
            raise InputError(f"--set {setting:.80}: write NAME=VALUE, such as DT=0.5")
    request = Request(run, variables, constants, every_step, csv, plot)
    report = Report(Listing.read(file, encoding, strict=strict), request, _tell)
    with contextlib.suppress(BrokenPipeError):
        report.write(sys.stdout)
    if report.faults:
        raise typer.Exit(2 if any(isinstance(fault, InputError) for fault in report.faults) else 1)


def _tell(text: str) -> None:
    sys.stdout.flush()
    print(text, file=sys.stderr)
