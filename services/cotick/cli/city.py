"""The commands for cities: from SUMO's files to a scenario, and from a run to its trips."""

import contextlib
import csv
import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from cotick.cli import options as o
from cotick.errors import InputError

app = typer.Typer(help="Write a scenario for another tool's files.", no_args_is_help=True)


@app.command()
def sumo(
    file: Annotated[Path, typer.Argument(metavar="FILE.sumocfg", help="A SUMO configuration.")],
    districts: Annotated[int, typer.Option("--districts", metavar="N", help="How many to cut it into.")] = 4,
    out: Annotated[Path, typer.Option("--out", metavar="FILE", help="The scenario.")] = Path("city.yaml"),
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier import there.")] = False,
) -> None:
    """Cut a SUMO city into districts, each of which runs as queues or in SUMO."""
    from cotick.library.city.importing import import_sumo

    if not os.path.isfile(file):  # noqa: PTH113 (`is_file` may raise)
        from cotick.scenario.source import Where, existing_file  # slow, and the teaching waits for it

        existing_file(file, Where("FILE", None))
    imported = import_sumo(file, districts, out, may_replace=force)
    for note in imported.notes:
        print(f"note: {note}", file=sys.stderr)
    print(*imported.report, sep="\n")
    print(f"wrote {out}; run it with: cotick run {out} --in-process")


class TripFormat(StrEnum):
    csv = "csv"
    tripinfo = "tripinfo"


def trips(
    folder: o.Folder,
    form: Annotated[
        TripFormat, typer.Option("--format", help="CSV, or SUMO's tripinfo XML.")
    ] = TripFormat.csv,
) -> None:
    """Print the trips of a city's run, in the order of arrival."""
    from dataclasses import fields

    from cotick.library.city.trips import Trip, tripinfo
    from cotick.runs.damage import check_files
    from cotick.runs.folder import RunFolder
    from cotick.runs.record import csv_cell, read_records

    stored = RunFolder.existing(folder)
    if not stored.read_manifest().record:
        raise InputError(f"the run in {folder} kept no record (--record none), and so no trips")
    check_files(stored)
    names = [field.name for field in fields(Trip)]
    columns = names[: names.index("duration_s") + 1]
    values = (record["value"] for record in read_records(stored.record_file) if record.get("port") == "trips")
    rows = [value for value in values if isinstance(value, dict) and list(value) in (columns, names)]
    rows.sort(key=lambda row: row["arrival_s"])
    if not rows:
        print(f"no trip has ended in {folder}; is it the run of a city?", file=sys.stderr)
    elif form is TripFormat.tripinfo and list(rows[0]) != names:
        raise InputError(
            f"the record in {folder} is from cotick 0.1, and lacks what tripinfo needs; run it again"
        )
    with (
        contextlib.suppress(BrokenPipeError),
        open(sys.stdout.fileno(), "w", encoding="utf-8", newline="", closefd=False) as out,
    ):
        if form is TripFormat.tripinfo:
            out.writelines(tripinfo(Trip(**row) for row in rows))
        else:
            csv.writer(out).writerows([columns, *([csv_cell(row[name]) for name in columns] for row in rows)])
