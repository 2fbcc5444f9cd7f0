"""Lateness and latency in a large city, with a real car that drives through it.

    python -m tests.benchmarks.city_lab FILE.sumocfg [--minutes 10] [FLAGS OF cotick run]

The city is a grid. It fills with traffic at full speed, and is then held to the clock. This process is
an ETSI unit on UDP. It drives east along the middle street, through the lab's junction, and sends ten CAMs
a second at random moments. A probe answers each. The status is 1 if a target is missed.
"""

import argparse
import contextlib
import json
import math
import os
import select
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random

from cotick.bus.children import spawn, stop
from cotick.gateway.dialects import Frame
from cotick.gateway.dialects.registry import find_dialect
from cotick.library.city import Origin, sumo_program
from cotick.library.city.lab.projection import Projection
from cotick.library.city.store import files_of
from cotick.library.v2x import VehicleState
from tests.benchmarks.real_time import LATENCY_TARGET_MS, LATENESS_TARGET_MS, MIRROR, UNIT, quantiles_ms
from tests.commands import COTICK, cotick
from tests.end_to_end.scenarios import stored_summary

ORIGIN, SPEED_MPS, LANE_OFFSET_M = {"latitude": 48.0, "longitude": 11.0}, 11.0, -4.8
ETSI = find_dialect("etsi-uper")()


def scenario(options, junction):
    probe = {
        "model": f"{Path(__file__).with_name('mirror.py')}:Mirror",
        "params": {"station_id": MIRROR, "notes_times": False},
    }
    units = {"admits": 1, "dialect": "etsi-uper", "to": ["heard", "mirror.heard"]}
    return {
        "model": "cotick.library.city:City",
        "until": options.warm_up_s + round(60 * options.minutes),
        "params": {
            "configuration": str(options.city.absolute()),
            "lab": {"junctions": [junction], "origin": ORIGIN},
        },
        "entities": {"mirror": probe},
        "devices": {"units": units | {"from": ["broadcast", "mirror.answer"]}},
    }


def course(roads):
    """The third junction of the middle street, and a point 250 m before it."""
    rows = sorted({y for _, y in roads.places.values()})
    street = sorted((x, name) for name, (x, y) in roads.places.items() if y == rows[len(rows) // 2])
    x, junction = street[2]
    return junction, (x - 250, roads.places[junction][1] + LANE_OFFSET_M)


def drive(unit, address, projection, start, run):
    """When each CAM was sent, by its number; and each datagram that came, with its time."""
    sent, heard, dice, began = [], [], Random(1), time.monotonic()
    while run.poll() is None:
        at = projection.position(start[0] + SPEED_MPS * (time.monotonic() - began), start[1])
        cam = VehicleState(UNIT, *at, SPEED_MPS, 90.0, length_m=4.5, altitude_m=len(sent) / 100)
        [frame] = ETSI.device_encode(cam, time.time(), own=True)
        sent.append(time.monotonic())
        unit.sendto(frame.payload, address)
        next_at = sent[-1] + dice.uniform(0.05, 0.15)
        while select.select([unit], [], [], max(next_at - time.monotonic(), 0))[0]:
            heard.append((time.monotonic(), unit.recv(65_536)))
    return sent, heard


def round_trips_s(sent, heard):
    """The first second is left out, in which the gateway joins."""
    mirrored = MIRROR.to_bytes(4, "big")
    answers = (
        (at, *ETSI.decode(Frame(None, data), time.time())) for at, data in heard if data[2:6] == mirrored
    )
    numbers = {round(100 * cam.altitude_m): at for at, cam in answers}
    lost = max(numbers) - min(numbers) + 1 - len(numbers)
    return [at - sent[number] for number, at in numbers.items() if number >= min(numbers) + 10], lost


def sumo_pace(options, folder):
    """Simulated seconds to a second of processor time, of the whole city in SUMO alone at steps of 0.1 s."""
    begin_s, state = options.warm_up_s, folder / "state.xml"

    def processor_s(*flags):
        before_s = os.times().children_user
        subprocess.run([sumo_program("sumo"), "-c", options.city, *flags], check=True, capture_output=True)
        return os.times().children_user - before_s

    processor_s(f"--end={begin_s + 1}", f"--save-state.times={begin_s}", "--save-state.files", state)
    resumed = f"--begin={begin_s}", "--step-length=0.1", "--load-state", state
    short_s, long_s = (processor_s(*resumed, f"--end={begin_s + span_s}") for span_s in (1, 31))
    return 30 / (long_s - short_s)


def report(summary, sent, heard):
    """Prints the figures, and says whether they meet the targets."""
    real_time, (delays_s, lost) = summary["real_time"], round_trips_s(sent, heard)
    rows = [
        ("lateness of a step", real_time["steps"], real_time["lateness_ms"], LATENESS_TARGET_MS),
        ("there and back", len(delays_s), quantiles_ms(delays_s), LATENCY_TARGET_MS),
    ]
    print(f"{'ms':20}{'count':>8}{'p50':>8}{'p99':>8}{'max':>8}  target for p99")
    for name, count, figures, target in rows:
        cells = "".join(f"{figure:8.2f}" for figure in figures.values())
        print(f"{name:20}{count:8}{cells}  {target}: {'met' if figures['p99'] < target else 'MISSED'}")
    rate_hz = len(heard) / (sent[-1] - sent[0])
    print(
        f"{real_time['overruns']} overruns; {lost} CAMs lost; the unit was sent {rate_hz:.0f} frames a second"
    )
    print(f"{summary['properties']['driving']} vehicles at the end")
    return all(figures["p99"] < target for _, _, figures, target in rows) and not lost


def udp_socket():
    one = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    one.bind(("127.0.0.1", 0))
    return one


def reaches(run, out, time_s):
    """Waits until the run is paused at this time."""
    while run.poll() is None:
        asked = cotick("status", out, "--json", status=None)
        if not asked.returncode and math.isclose(json.loads(asked.stdout)["time"], time_s, abs_tol=0.05):
            return
        time.sleep(2)
    sys.exit(run.returncode)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("city", type=Path)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--warm-up-s", type=int, default=900)
    parser.add_argument(
        "--wait", action="store_true", help="for a line of input, before the clock and after it"
    )
    parser.add_argument("--clock-only", action="store_true", help="leave out the replay, and SUMO's own pace")
    options, flags = parser.parse_known_args()  # the rest are for `cotick run`
    roads = files_of(options.city).roads
    junction, start = course(roads)
    with contextlib.ExitStack() as stack:
        folder, unit = (
            Path(stack.enter_context(tempfile.TemporaryDirectory())),
            stack.enter_context(udp_socket()),
        )
        (folder / "lab.yaml").write_text(json.dumps(scenario(options, junction)))
        out = folder / "out"
        flags += ["--ui"] * ("--in-process" in flags)  # without it, such a run cannot be paused
        run = spawn(
            [*COTICK, "run", "lab.yaml", "--out", out, "--pace=0", "--paused", *flags],
            cwd=folder,
            stdout=sys.stderr,
        )
        stack.callback(stop, [run], 5)
        reaches(run, out, 0)
        cotick("step", out, "--by", options.warm_up_s, status=None)  # it may be slow to answer
        reaches(run, out, options.warm_up_s)
        with udp_socket() as spare:
            address = spare.getsockname()
        ends = f"address=udp://127.0.0.1:{unit.getsockname()[1]}", f"listen=udp://127.0.0.1:{address[1]}"
        stack.callback(stop, [spawn([*COTICK, "device", "plug", out, "unit", *ends], stdout=sys.stderr)], 5)
        time.sleep(5)
        if options.wait:
            input("warm\n")
        cotick("pace", 1, "--out", out)
        cotick("continue", out)
        sent, heard = drive(unit, address, Projection(roads, Origin(**ORIGIN)), start, run)
        if run.returncode:
            return run.returncode
        summary = stored_summary(out)
        is_met = report(summary, sent, heard)
        if options.wait:
            input("measured\n")
        if not options.clock_only:
            again = folder / "again"
            replay = spawn([*COTICK, "replay", out, "--out", again], cwd=folder, stdout=sys.stderr)
            stack.callback(stop, [replay], 5)
            print(f"SUMO alone, at steps of 0.1 s: {sumo_pace(options, folder):.2f} times real time")
            is_repeated = not replay.wait() and stored_summary(again)["digest"] == summary["digest"]
            print(f"the replay has {'the same' if is_repeated else 'ANOTHER'} digest")
            is_met &= is_repeated
        return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
