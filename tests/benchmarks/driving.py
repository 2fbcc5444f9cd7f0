"""What driving costs: python -m tests.benchmarks.driving [ROUNDS]

`vehicle-road` in one process, driven 0.1 s at a time and undriven, in turns. Each time includes the set-up
and the summary. Then the steps a second of the training example, in each resolution, with its resets.
"""

import runpy
import sys
import time
from statistics import median

import cotick
from cotick.scenario import examples

LIMIT = 1.2


def undriven():
    return cotick.run("vehicle-road").digest


def driven():
    with cotick.Simulation("vehicle-road") as simulation:
        while simulation.now < simulation.until:
            simulation.advance(0.1)
        return simulation.finish().digest


def seconds_of(work):
    began_at = time.perf_counter()
    work()
    return time.perf_counter() - began_at


def steps_a_second(environment, mode):
    steps, began_at = 0, time.perf_counter()
    for seed in range(3):
        environment.reset(seed=seed, options={"resolutions": {"vehicles": mode}})
        while not environment.step(int(steps % 9 > 5))[3]:  # 30 s for the main street, then 15 s
            steps += 1
        steps += 1
    return steps / (time.perf_counter() - began_at)


def main(rounds=7):
    assert driven() == undriven()
    pairs = [(seconds_of(driven), seconds_of(undriven)) for _ in range(rounds)]
    ratio, (driven_s, undriven_s) = median(a / b for a, b in pairs), map(median, zip(*pairs, strict=True))
    print(f"driven {driven_s:.2f} s, undriven {undriven_s:.2f} s: {ratio:.2f} times; the limit is {LIMIT}")
    with runpy.run_path(str(examples()["vehicle-road"].folder / "train.py"))["crossing"]() as environment:
        for mode in ("c", "c+v", "v"):
            print(f"vehicles in {mode}: {steps_a_second(environment, mode):.0f} steps of 5 s a second")
    return ratio > LIMIT


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
