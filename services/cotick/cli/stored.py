"""The commands that read run folders."""

import contextlib
import math
import sys
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from cotick.cli import options as o
from cotick.errors import InputError


class Format(StrEnum):
    JSONL = "jsonl"
    PARQUET = "parquet"
    CSV = "csv"
    PCAP = "pcap"


# A filter has no variable: one that was set and forgotten would hide entries unseen.
Kinds = Annotated[
    list[str] | None, typer.Option("--kind", metavar="KIND", help="Only these kinds: message,resolution.")
]
Sources = Annotated[
    list[str] | None, typer.Option("--source", metavar="PATH", help="Only from this model or its parts.")
]
Start = Annotated[str, typer.Option("--from", metavar="TIME", help="Only from this time on.")]
End = Annotated[
    str | None, typer.Option("--to", metavar="TIME", help="Only up to this time, which is included.")
]


def trace(
    folder: o.Folder,
    format: Annotated[Format, o.option("--format", "How to print it.")] = Format.JSONL,
    kinds: Kinds = None,
    sources: Sources = None,
    start: Start = "0",
    end: End = None,
) -> None:
    """Print a run's record, or a part of it, in tag order."""
    from cotick.runs.damage import check_files
    from cotick.runs.folder import RunFolder
    from cotick.runs.record import read_lines, write_csv
    from cotick.runs.selection import Selection
    from cotick.runs.tables import StoredRun

    stored = RunFolder(folder)
    run = StoredRun(stored)
    if not stored.read_manifest().record:
        print(f"the run in {folder} kept no record (--record none)", file=sys.stderr)
    selection = Selection(
        ",".join(kinds or ()).replace(",", " ").split(),
        sources or (),
        o.seconds("--from", start, run.calendar),
        math.inf if end is None else o.seconds("--to", end, run.calendar),
    )
    if format is Format.PARQUET and sys.stdout.isatty():
        raise InputError("Parquet is binary; send it to a file, as in `> states.parquet`")
    check_files(stored)
    with contextlib.suppress(BrokenPipeError):
        if format is Format.PCAP:
            _write_capture(entry for _, entry in selection.of(stored.record_file))
        elif format is Format.CSV:
            with open(sys.stdout.fileno(), "w", encoding="utf-8", newline="", closefd=False) as out:
                write_csv(run.entries(selection), out, has_dates=bool(run.start), has_units=bool(run.units))
        elif format is Format.PARQUET:
            run.write_parquet(selection, sys.stdout.buffer)
        elif kinds or sources or start != "0" or end:
            sys.stdout.buffer.writelines(line for line, _ in selection.of(stored.record_file))
        else:
            sys.stdout.buffer.writelines(read_lines(stored.record_file))
    if hint := selection.hint():
        print(hint, file=sys.stderr)


def _write_capture(entries: Iterable[dict[str, Any]]) -> None:
    from cotick.gateway.recordings.export import write_capture

    if sys.stdout.isatty():
        raise InputError(
            "a capture is binary; send it to a file, as in `> run.pcap`, or to `wireshark -k -i -`"
        )
    if not write_capture(entries, sys.stdout.buffer):
        print("the capture is empty: it holds the frames of devices, and there are none", file=sys.stderr)


def diff(
    first: Annotated[Path, typer.Argument(metavar="A", help="A run folder.")],
    second: Annotated[
        Path | None, typer.Argument(metavar="B", help="Another; by default, A's parent.")
    ] = None,
) -> None:
    """Show where two runs first differ, and exit with 1 if they do. For a branch, also compare the ends."""
    from cotick.cli.report import print_against_parent
    from cotick.runs.compare import first_difference, parent_of
    from cotick.runs.folder import RunFolder

    one = RunFolder.existing(first)
    if second:
        other = RunFolder.existing(second)
    elif parent := parent_of(one):
        one, other = parent, one
    else:
        origin = one.read_manifest().parent
        lack = f"its parent is no longer in {origin.folder}" if origin else "it is not a branch"
        raise InputError(f"give a run to compare {first} with: {lack}")
    difference = first_difference(one, other)
    if difference is None:
        print("the runs are the same")
        return
    print(f"the runs first differ at {difference.where}")
    print(f"{one.path}: {difference.first}\n{other.path}: {difference.second}")
    for parent, branch in ((one, other), (other, one)):
        if (origin := branch.read_manifest().parent) and origin.id == parent.read_manifest().id:
            print_against_parent(parent, branch, origin)
    raise typer.Exit(1)
