"""The commands that study a scenario through many runs."""

import contextlib
import dataclasses
import json
import os
import signal
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Final

import typer

from cotick.cli import options as o
from cotick.cli.columns import aligned
from cotick.errors import InputError, RunError, printable
from cotick.working_folder import anchored

_SHOWN_FAILURES: Final = 10

Only = Annotated[
    list[str] | None, o.option("--entity", "Try only this entity, or those of this network.", "PATH")
]
MaxStray = Annotated[
    str | None,
    o.option("--max-stray", "The error limit for fields that declare none, such as 10%.", "SHARE"),
]
Budget = Annotated[str, o.option("--budget", "Give up after this much processor time; 0: never.", "TIME")]
Html = Annotated[Path | None, o.option("--html", "Also write a page, with plots.", "FILE")]
VerdictFile = Annotated[Path | None, o.option("--junit", "Also write the verdict as JUnit XML.", "FILE")]
Seeds = Annotated[
    str, o.option("--seeds", "The number of seeds, from 1 up; or a list such as 5-9,12.", "N|LIST")
]
Varied = Annotated[
    list[str] | None, o.option("--vary", "Run with each value; several give every combination.", "PATH=A,B")
]
Measures = Annotated[
    list[str] | None, o.option("--measure", "A value at the end; by default, the properties.", "EXPRESSION")
]
Jobs = Annotated[int | None, o.option("--jobs", "Runs at a time; by default, one for each core.", "N")]
WarmUp = Annotated[
    str | None,
    o.option("--warm-up", "Run to this time once; seeds and values take effect from there.", "TIME"),
]
Scheduler = Annotated[str | None, o.option("--scheduler", "Make the runs on this Dask cluster.", "ADDRESS")]
SweepFolder = Annotated[Path | None, o.option("--out", "Its folder; by default, one under ./runs.", "DIR")]
DiscardRuns = Annotated[bool, o.option("--force", "Discard the runs that the folder has.")]


def verify(
    scenario: o.Scenario,
    *,
    until: o.Until = None,
    seed: o.Seed = None,
    overrides: o.Overrides = None,
    rules: o.Rules = None,
    entities: Only = None,
    max_stray: MaxStray = None,
    budget: Budget = "0",
    html: Html = None,
    junit: VerdictFile = None,
    as_json: o.Json = False,
    log_level: o.Logging = o.LogLevel.INFO,
) -> None:
    """Check that each entity's resolutions agree, and say what each costs."""
    from cotick.runs.junit import junit_report
    from cotick.scenario import load_scenario
    from cotick.study import tables
    from cotick.study.junit_cases import cases_of
    from cotick.study.page import page_of
    from cotick.study.verify import verify

    o.start_logging(log_level)
    if html and (html.is_dir() or not html.parent.is_dir()):
        raise InputError(f"--html needs a file in a folder that exists, not {html}")
    with junit_report(junit, scenario) as cases, _models_printing_to_stderr():
        loaded = load_scenario(scenario, o.with_rules(rules, overrides))
        report = verify(
            loaded,
            until_ns=None if until is None else o.nanoseconds("--until", until, loaded.project.calendar),
            seed=seed,
            entities=entities or (),
            max_stray=None if max_stray is None else _share(max_stray),
            budget_s=o.limit_s("--budget", budget) or float("inf"),
        )
        cases += cases_of(report)
    if as_json:
        verdict = {"passed": report.verdict == "passed", "verdict": report.verdict}
        _print_json(verdict | dataclasses.asdict(report))
    else:
        _print_table(tables.HEADINGS, tables.rows(report))
        _print_lines("", tables.LEGEND if any(entity.finest for entity in report.entities) else ())
        _print_lines("Checked", [*tables.tried(report), *report.notes])
        _print_lines("Left out", report.left_out)
        faults = (f"{fault.check}: {fault}\n{fault.traceback}" for fault in report.faults)
        _print_lines("Faults", [line for fault in faults for line in fault.splitlines()])
        _print_lines(tables.REMEDIES, tables.remedies(report))
        print(f"\n{tables.verdict(report)}")
    if html:
        try:
            anchored(html).write_text(page_of(report, loaded.project.calendar), encoding="utf-8")
        except OSError as error:
            raise InputError(f"cannot write {html}: {error.strerror}") from None
    if report.verdict != "passed":
        sys.stdout.flush()
        causes = [f"{fault.check}: {fault}" for fault in report.faults]
        cause = causes[0] if causes else f"incomplete: {report.left_out[0]}"
        print(f"error: {printable(cause)}", file=sys.stderr)
        raise typer.Exit(1)


def sweep(
    scenario: o.Scenario,
    *,
    seeds: Seeds = "10",
    varied: Varied = None,
    measures: Measures = None,
    until: o.Until = None,
    overrides: o.Overrides = None,
    rules: o.Rules = None,
    warm_up: WarmUp = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    out: SweepFolder = None,
    force: DiscardRuns = False,
    as_json: o.Json = False,
    log_level: o.Logging = o.LogLevel.INFO,
) -> None:
    """Run a scenario over seeds and values, on all cores. Repeat the command to resume."""
    from cotick.scenario.placement import cores
    from cotick.study import plans, tables
    from cotick.study.sweep import Sweep

    o.start_logging(log_level)
    if jobs is not None and jobs < 1:
        raise InputError("--jobs is a number from 1 up")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with _models_printing_to_stderr():
        plan = Sweep(
            scenario,
            plans.seeds_in(seeds),
            plans.variations(varied or ()),
            o.with_rules(rules, overrides),
            measures or (),
            until,
            warm_up,
        )
        try:
            outcome = plan.run(out, jobs or cores(), overwrite=force, scheduler=scheduler)
        except KeyboardInterrupt:
            print("interrupted; run the same command to continue", file=sys.stderr)
            raise typer.Exit(130) from None
    if as_json:
        rows = [row.as_data() for row in outcome.rows]
        _print_json({"out": str(outcome.folder), "table": rows, "failures": outcome.failures})
    else:
        _print_table(*tables.of_sweep(outcome.rows))
        _print_lines(
            "", ["± is the 95% confidence interval. Differences are from the first row, paired by seed."]
        )
        _print_lines(f"Failed ({len(outcome.failures)})", outcome.failures[:_SHOWN_FAILURES])
        print(f"\nResults  {outcome.folder / 'table.csv'}")
    if outcome.failures:
        sys.stdout.flush()
        raise RunError(printable(outcome.failures[0]))


def rules(folder: o.Folder) -> None:
    """Print the rules that a run ended with, for --rules."""
    from cotick.runs.folder import RunFolder
    from cotick.runs.rules import rules_of

    _print_json(rules_of(RunFolder.existing(folder)))


def _share(text: str) -> float:
    with contextlib.suppress(ValueError):
        share = float(text.strip().removesuffix("%")) / (100 if "%" in text else 1)
        if 0 <= share <= 1:
            return share
    raise InputError(f"--max-stray is a share from 0 to 1, such as 0.05 or 5%; not {text!r}")


@contextlib.contextmanager
def _models_printing_to_stderr() -> Iterator[None]:
    """Redirects the file descriptor too, because a native library writes to that."""
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)


def _print_json(data: Any) -> None:
    from cotick_protocol.codec import to_json

    print(json.dumps(json.loads(to_json(data)), indent=2))


def _print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(*aligned([headings, *([printable(cell) for cell in row] for row in rows)]), sep="\n")


def _print_lines(title: str, lines: Sequence[str]) -> None:
    if lines:
        print(f"\n{title}".rstrip(), *map(printable, lines), sep="\n  ")
