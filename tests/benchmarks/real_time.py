"""Lateness and latency at 10 Hz, with 100 simulated vehicles and a Vanetza unit, on Mosquitto.

    python -m tests.benchmarks.real_time [--minutes 10]

This process is the unit, on a broker of its own. It drives down the road, and publishes ten CAMs a
second at random moments, so that they meet every phase of the steps. A probe on the vehicles' host notes
when each one reaches the models, and answers it. The status is 1 if a target is missed.
"""

import argparse
import asyncio
import contextlib
import json
import math
import os
import sys
import tempfile
import time
from pathlib import Path
from random import Random

from cotick.bus.children import spawn, stop
from cotick.bus.link import Link
from cotick.bus.private import private_broker
from cotick.gateway.dialects import Frame
from cotick.gateway.dialects.registry import find_dialect
from cotick.gateway.dialects.units import its_time_ms
from cotick.library.v2x import RoadFrame, VehicleState
from tests.commands import COTICK

LATENESS_TARGET_MS, LATENCY_TARGET_MS, TREND_TARGET_MS_PER_MIN = 10, 20, 0.1
UNIT, MIRROR = 4242, 7
ROAD, APPROACH_M, SPEED_MPS = RoadFrame(48.265, 11.671, 0), 8000, 13.0
VANETZA = find_dialect("vanetza")()


def scenario(address, options):
    site = {"latitude": 48.265, "longitude": 11.671, "neighbour_range_m": options.range_m}
    traffic = {"cars_at_start": 100, "demand_vph": 620, "cross_demand_vph": 0, "connected_share": 1}
    probe = {"model": f"{Path(__file__).with_name('mirror.py')}:Mirror", "params": {"station_id": MIRROR}}
    unit = {"dialect": "vanetza", "address": address, "username": "cotick", "station_id": UNIT}
    unit["to"] = ["vehicles.heard", "mirror.heard"]
    unit["from"] = ["vehicles.broadcast", "roadside.broadcast", "mirror.answer"]
    return {
        "model": "cotick.library.traffic:VehicleRoad",
        "until": round(60 * options.minutes),
        "params": {"approach_m": APPROACH_M, "fixed_mode": "v", "site": site, **traffic},
        "entities": {"mirror": probe},
        "placement": {"road": ["vehicles", "mirror"]},
        "devices": {"unit": unit},
    }


async def drive(broker, run):
    """When each CAM was published, by its number; and each frame that came, with its time."""
    published, heard, dice = [], [], Random(1)
    link = Link(
        broker,
        client_id="unit",
        subscriptions=VANETZA.device_subscriptions(),
        on_packet=lambda topic, payload: heard.append((time.monotonic(), topic, payload)),
        on_connect=lambda: None,
        heartbeat=tuple,
    )
    await link.open(10)
    while run.poll() is None:
        driven_m = SPEED_MPS * (time.monotonic() - heard[0][0]) if heard else 0.0
        at = ROAD.to_earth(20 + driven_m % (APPROACH_M - 100) - APPROACH_M)
        cam = VehicleState(UNIT, at.latitude, at.longitude, SPEED_MPS, 0.0, altitude_m=len(published) / 100)
        [frame] = VANETZA.device_encode(cam, time.time(), own=True)
        published.append(time.monotonic())
        link.publish(frame.topic, frame.payload)
        await asyncio.sleep(dice.uniform(0.05, 0.15))
    await link.close()
    return published, heard


def latencies(published, heard, summary):
    """Seconds, by name; and how many CAMs were lost, between the first and the last that were answered."""
    seen = {int(number): at for number, at in summary["state"]["mirror"]["seen_at"].items()}
    del seen[min(seen)]  # it waited for time 0
    answered, ages_s, utc_offset = {}, [], time.time() - time.monotonic()
    for at, topic, payload in heard:
        [value] = VANETZA.device_decode(Frame(topic, payload), time.time())
        if value.station_id == MIRROR and (number := round(100 * value.altitude_m)) in seen:
            answered[number] = at
        elif isinstance(value, VehicleState) and value.station_id != MIRROR:
            due_ms = json.loads(payload)["generationDeltaTime"]  # when its step was due, to the millisecond
            ages_s.append((its_time_ms(at + utc_offset) - due_ms) % 65_536 / 1000)
    return {
        "publish to model": [at - published[number] for number, at in seen.items()],
        "model to device": [at - seen[number] for number, at in answered.items()],
        "step due to device": ages_s,
        "there and back": [at - published[number] for number, at in answered.items()],
    }, max(answered) - min(answered) + 1 - len(answered)


def quantiles_ms(seconds):
    ordered, shares = sorted(seconds), {"p50": 0.5, "p99": 0.99, "max": 1}
    return {name: 1000 * ordered[math.ceil(share * len(ordered)) - 1] for name, share in shares.items()}


def report(published, heard, summary):
    """Prints the figures, and says whether they meet the targets."""
    real_time, (delays, lost) = summary["real_time"], latencies(published, heard, summary)
    rows = [("lateness of a step", real_time["steps"], real_time["lateness_ms"], LATENESS_TARGET_MS)]
    rows += [(name, len(found), quantiles_ms(found), LATENCY_TARGET_MS) for name, found in delays.items()]
    print(f"{'ms':20}{'count':>8}{'p50':>8}{'p99':>8}{'max':>8}  target for p99")
    for name, count, figures, target in rows:
        cells = "".join(f"{figure:8.2f}" for figure in figures.values())
        print(f"{name:20}{count:8}{cells}  {target}: {'met' if figures['p99'] < target else 'MISSED'}")
    trend, public = real_time["trend_ms_per_min"], summary["state"]["vehicles"]["public"]
    print(f"trend of lateness: {trend:+.4f} ms a minute; {real_time['overruns']} overruns; {lost} CAMs lost")
    print(
        f"{len(public['connected'])} simulated cars and {len(public['real'])} real at the end; "
        f"the unit was sent {len(heard) / summary['end_time']:.0f} frames a second"
    )
    in_time = all(figures["p99"] < target for _, _, figures, target in rows)
    return in_time and trend < TREND_TARGET_MS_PER_MIN and not lost


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--range-m", type=float, default=1000, help="cars this near the unit send it CAMs")
    options, flags = parser.parse_known_args()  # the rest are for `cotick run`
    os.environ["PATH"] += os.pathsep + "/usr/sbin"
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        broker = stack.enter_context(private_broker("mosquitto")).broker
        (folder / "lab.yaml").write_text(json.dumps(scenario(broker.url, options)))
        command = [*COTICK, "run", "lab.yaml", "--out", "out", "--private-broker", "mosquitto", *flags]
        run = spawn(command, cwd=folder, env={"COTICK_DEVICE_PASSWORD": broker.password}, stdout=sys.stderr)
        stack.callback(stop, [run], 5)
        published, heard = asyncio.run(drive(broker, run))
        if run.returncode:
            return run.returncode
        return 0 if report(published, heard, json.loads((folder / "out/summary.json").read_text())) else 1


if __name__ == "__main__":
    sys.exit(main())
