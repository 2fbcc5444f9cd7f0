"""What happened in a run, for people."""

import json
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import Any, Final

from cotick.cli.columns import aligned
from cotick.errors import counted, printable
from cotick.launch.verdicts import described, finding
from cotick.runs.compare import final_differences
from cotick.runs.folder import Parentage, RunFolder
from cotick.runs.junit import Case
from cotick.runs.record import read_lines
from cotick_protocol.time import to_seconds

_SHOWN: Final = 12
_SHOWN_DIFFERENCES: Final = 30
_SHOWN_TYPES: Final = 4
_SHOWN_OF_A_TYPE: Final = 4
_DECODED: Final = 100_000  # lines of a long record; the rest is for `cotick trace`
_WIDTH: Final = 150


def print_report(summary: dict[str, Any], folder: RunFolder) -> None:
    verdicts = sorted(summary.get("expectations", ()), key=lambda verdict: verdict["held"])
    _section(
        "Expectations", [f"{'held  ' if one['held'] else 'MISSED'}  {described(one)}" for one in verdicts]
    )
    switches, messages, counts = _highlights(folder.record_file)
    _section("Resolution changes", [_switch(record) for record in switches], counts["resolution"])
    tally = ", ".join(f"{count} {fate}" for fate, count in summary["messages"].items() if count)
    rarest = sorted(messages, key=lambda kind: counts[f"type {kind}"])[:_SHOWN_TYPES]
    shown = sorted(
        (record for kind in rarest for record in messages[kind]), key=lambda record: record["time"]
    )
    _section(f"Messages ({tally}); the first of the rarest types", [_message(record) for record in shown])
    properties = summary["properties"]
    _section("Properties", aligned([(name, _brief(value)) for name, value in properties.items()]))
    if not properties:
        states = [f"{path}: {_state(fields)}" for path, fields in islice(summary["state"].items(), _SHOWN)]
        _section("Final state", states, len(summary["state"]))
    if real_time := summary.get("real_time"):
        _section(f"Real time (pace {real_time['pace']:g}, {real_time['on_lag']})", _lateness(real_time))
    _section("Devices", [line for one in summary.get("devices", {}).items() for line in _device(*one)])
    hosts = len(summary["hosts"])
    where = f"on {counted(hosts, 'host')}" if hosts else "in one process"
    print(
        f"{summary['status'].capitalize()} at {summary['end_time']:.12g} s: "
        f"{counted(summary['transitions'], 'transition')} {where}, "
        f"in {summary['wall_s']:.2f} s after {summary['setup_s']:.2f} s of set-up."
    )
    print(f"Digest   {summary['digest']}")
    hint = "resume" if summary["status"] == "interrupted" else "trace"
    print(f"Results  {folder.path}   (cotick {hint} {folder.path})")


def print_against_parent(parent: RunFolder, branch: RunFolder, origin: Parentage) -> None:
    changes = [f"--set {text}" for text in origin.overrides]
    changes += [] if origin.seed is None else [f"--seed {origin.seed}"]
    print(f"\nForked at {to_seconds(origin.at_ns):.12g} s", *map(printable, changes), end="\n\n")
    differences = final_differences(parent, branch)
    rows = [
        (
            name,
            _brief(theirs, 24),
            _brief(ours, 24),
            f"{ours - theirs:+.6g}" if {type(theirs), type(ours)} <= {int, float} else "",
        )
        for name, theirs, ours in differences[:_SHOWN_DIFFERENCES]
    ]
    lines = aligned([("", "parent", "branch", "difference"), *rows]) if rows else []
    _section("At the end", lines, len(differences) + 1)


def junit_cases(summary: dict[str, Any]) -> list[Case]:
    """A test case for each expectation, and one for the run, so that there is always a result."""
    ending = f"{summary['status']} at {summary['end_time']:.12g} s"
    reasons = [summary[key] for key in ("error", "traceback") if summary.get(key)]
    run = Case(
        "the run completes",
        "passed" if summary["status"] == "completed" else "error",
        "\n".join(reasons) or ending,
        seconds=summary["wall_s"],
    )
    return [run] + [
        Case(one["name"], "passed" if one["held"] else "failure", finding(one))
        for one in summary.get("expectations", ())
    ]


def _highlights(record: Path) -> tuple[list[Any], dict[str, list[Any]], Counter[str]]:
    switches: list[Any] = []
    messages: dict[str, list[Any]] = {}
    counts: Counter[str] = Counter()
    wanted = (
        line for line in read_lines(record) if b'"kind":"message"' in line or b'"kind":"resolution"' in line
    )
    for entry in map(json.loads, islice(wanted, _DECODED)):
        counts[entry["kind"]] += 1
        if entry["kind"] == "resolution" and len(switches) < _SHOWN:
            switches.append(entry)
        elif entry["kind"] == "message":
            counts[f"type {entry['type']}"] += 1
            if len(of_type := messages.setdefault(entry["type"], [])) < _SHOWN_OF_A_TYPE:
                of_type.append(entry)
    return switches, messages, counts


def _section(title: str, lines: list[str], total: int = 0) -> None:
    if lines:
        more = [f"... and {total - len(lines)} more"] if total > len(lines) else []
        print(title, *(printable(_shortened(line, _WIDTH)) for line in lines + more), sep="\n  ", end="\n\n")


def _switch(record: dict[str, Any]) -> str:
    return (
        f"{record['time']:8.6g} s  {record['source']}: {'+'.join(record['old'])} -> {'+'.join(record['new'])}"
    )


def _message(record: dict[str, Any]) -> str:
    fields = [*(record[name] for name in ("id", "sender", "receiver", "type")), _brief(record["content"])]
    times = [f"{record[name]:.6g} s" for name in ("send_time", "valid_time", "transit_time")]
    return f"{record['time']:8.6g} s  <{', '.join(map(str, fields + times))}>"


def _lateness(figures: dict[str, Any]) -> list[str]:
    if not figures["steps"]:
        return []
    slipped = f", slipped {figures['slipped_s']:.3g} s" if figures["slipped_s"] else ""
    return [
        f"steps {figures['steps']}, overruns {figures['overruns']}{slipped}",
        f"lateness {_delays(figures['lateness_ms'])}",
    ]


def _device(name: str, figures: dict[str, Any]) -> list[str]:
    faults = "".join(
        f", {fault.replace('_', ' ')} {figures[fault]}"
        for fault in ("bad", "dropped", "other_stations")
        if figures[fault]
    )
    lines = [f"frames in {figures['frames_in']}, out {figures['frames_out']}{faults}"]
    if figures["receipts"] and figures["delivery_ratio"] is not None:
        latency = _delays(figures["latency_ms"])
        lines.append(f"heard {figures['delivery_ratio']:.1%} of what the others sent, with latency {latency}")
    for key, words in ("twin_intervals", "its twin stood in"), ("silent_intervals", "silent"):
        spans = figures.get(key, [])
        lines += [f"{words} from {span['from']:.6g} s to {span['to']:.6g} s" for span in spans[:_SHOWN]]
        lines += [f"... and {len(spans) - _SHOWN} more"] if len(spans) > _SHOWN else []
    return [f"{name}: {line}" for line in lines]


def _delays(delays_ms: dict[str, float]) -> str:
    return ", ".join(f"{name} {delay_ms:.1f} ms" for name, delay_ms in delays_ms.items())


def _state(fields: dict[str, Any]) -> str:
    return ", ".join(f"{name}={_brief(value)}" for name, value in fields.items())


def _brief(value: Any, width: int = 60) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    return _shortened(json.dumps(value, ensure_ascii=False), width)


def _shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."
