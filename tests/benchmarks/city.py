"""Real cities in each mix of resolutions, against SUMO alone.

    python -m tests.benchmarks.city [FILE.sumocfg...] [--runs switching,sumo,hosts,meso]

Each figure is of a whole command with default settings, start-up included. The import teaches the city,
with an empty cache.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import fmean, median

from tests.commands import COTICK
from tests.library.city import towns

SWITCH_EVERY_S = 120
PATIENCE_S = 3600


def timed(job, repeats=1):
    walls_s = []
    for _ in range(repeats):
        began = time.perf_counter()
        outcome = job()
        walls_s.append(time.perf_counter() - began)
    return outcome, median(walls_s)


def cotick(*arguments):
    """In a new interpreter, so that its imports count."""
    command = [*COTICK, *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=PATIENCE_S)


def alone(file, *options, seed=1):
    """SUMO's arrivals, mean duration, mean departure delay and wall time."""
    quiet = f"--seed={seed}", "--no-step-log", "--xml-validation=never"
    trips, wall_s = timed(lambda: towns.plain_sumo(file, *quiet, *options).values())
    return (
        len(trips),
        *(fmean(float(trip[name]) for trip in trips) for name in ("duration", "departDelay")),
        wall_s,
    )


def compare(configuration, folder, runs, repeats):
    # On a copy, because SUMO writes beside its configuration.
    copy = shutil.copytree(configuration.parent, folder / "files", copy_function=shutil.copyfile)
    copy.chmod(0o700)
    file, scenario = copy / configuration.name, folder / "city.yaml"
    os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
    trips, sumo_s, sumo_delay_s, sumo_wall_s = alone(file)

    def show(*cells):
        print("|", " | ".join(map(str, cells)), "|", flush=True)

    def row(name, arrived, duration_s, delay_s, wall_s, collisions=""):
        errors = duration_s / sumo_s - 1, (duration_s + delay_s) / (sumo_s + sumo_delay_s) - 1
        speed = f"{wall_s:.1f} s, {sumo_wall_s / wall_s:.2f}x"
        show(name, arrived, *(f"{error:+.1%}" for error in errors), collisions, speed)

    def run(name, scenario, *flags, repeats=1):
        command = "run", scenario, "--json", "--force", "--seed=1", "--out", folder / "run", *flags
        done, wall_s = timed(lambda: cotick(*command), repeats)
        figures = json.loads(done.stdout)["properties"]
        means = figures["mean_duration_s"], figures["mean_depart_delay_s"]
        row(name, figures["arrived"], *means, wall_s, figures["collisions"])
        return json.loads(done.stdout)["end_time"]

    means = f"{sumo_s:.1f} s", f"{sumo_s + sumo_delay_s:.1f} s"
    show(f"**{configuration.parent.name}**, SUMO alone", trips, *means, "", f"{sumo_wall_s:.1f} s")
    _, import_s = timed(lambda: cotick("import", "sumo", file, "--out", scenario))
    end_s = run("default", scenario, "--in-process", repeats=repeats)
    if "switching" in runs:
        switches = [
            f"  - {{at: {at_s}, entity: d0, mode: {('sumo', 'queues')[turn % 2]}}}\n"
            for turn, at_s in enumerate(range(SWITCH_EVERY_S, int(end_s), SWITCH_EVERY_S))
        ]
        (hybrid := folder / "hybrid.yaml").write_text(
            scenario.read_text() + "switches:\n" + "".join(switches)
        )
        run("`d0` switching", hybrid, "--in-process")
    if "sumo" in runs:
        run("all `sumo`", scenario, "--in-process", "--set=resolution=sumo")
    if "hosts" in runs:
        run("all `sumo`, two hosts", scenario, "--hosts=2", "--set=resolution=sumo")
    if "meso" in runs:
        row("SUMO's mesoscopic mode", *alone(file, "--mesosim", "--meso-junction-control"))
    show("import, with teaching", "", "", "", "", f"{import_s:.1f} s, {import_s / sumo_wall_s:.0%} of SUMO's")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=[towns.COLOGNE, towns.BOLOGNA])
    parser.add_argument("--runs", default="switching,sumo", help="besides the default run")
    parser.add_argument("--repeats", type=int, default=3, help="of the default run; the median counts")
    arguments = parser.parse_args()
    print("| Run | Arrived | Duration | With departure delay | Collisions | Wall time |")
    print("|---|---|---|---|---|---|")
    for file in arguments.files:
        with tempfile.TemporaryDirectory() as folder:
            compare(file.absolute(), Path(folder), arguments.runs.split(","), arguments.repeats)


if __name__ == "__main__":
    main()
