"""Learns when to change the lights, with numpy alone: python train.py [ROUNDS]

It trains while the cars are platoons, which is quick, and tests what it has learned on single cars.
The policy is linear, and the cross-entropy method searches for its weights.
"""

import sys

import numpy as np

from cotick import Simulation
from cotick.gym import Environment

STREETS = ["main", "cross"]
COARSE, FINE = {"vehicles": "c"}, {"vehicles": "v"}
CANDIDATES, ELITE = 12, 4
TEST_SEEDS = range(1000, 1003)


def detectors(simulation: Simulation) -> list[int]:
    """The cars near each stop line, and then those that queue in each street."""
    reports = simulation.outputs("vehicles.detected")
    return [
        reports[-1][count][street] if reports else 0 for count in ("near", "queued") for street in STREETS
    ]


def crossing() -> Environment:
    return Environment(
        "vehicle-road",
        overrides={"controller": "External", "booked": [], "incident": None},
        observe={detectors: (0, 100), "roadside.lights.turn == 'cross'": (0, 1)},
        act={"roadside.serve": STREETS},
        reward=lambda simulation: -sum(detectors(simulation)[2:]),
        record=True,  # so that the detectors' port can be read
        step="5s",
        until="3min",
    )


def episode(environment: Environment, weights: np.ndarray, seed: int, resolutions: dict[str, str]) -> float:
    """The mean number of cars that queue."""
    seen, _ = environment.reset(seed=seed, options={"resolutions": resolutions})
    rewards, is_over = [], False
    while not is_over:
        wants_cross = np.append(seen, 1) @ weights > 0
        seen, reward, terminated, truncated, _ = environment.step(int(wants_cross))
        rewards.append(reward)
        is_over = terminated or truncated
    return -float(np.mean(rewards))


def train(environment: Environment, rounds: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    mean, spread = np.zeros(6), np.ones(6)
    for number in range(rounds):
        candidates = rng.normal(mean, spread, (CANDIDATES, len(mean)))
        queues = np.array([episode(environment, weights, number, COARSE) for weights in candidates])
        best = candidates[np.argsort(queues)[:ELITE]]
        mean, spread = best.mean(axis=0), best.std(axis=0) + 0.1
        print(f"round {number + 1}: {queues.mean():.1f} cars queue, and {queues.min():.1f} at best")
    return mean


def main(rounds: int = 6) -> None:
    with crossing() as environment:
        untrained, trained = np.zeros(6), train(environment, rounds)
        for name, weights in ("untrained", untrained), ("trained", trained):
            queue = np.mean([episode(environment, weights, seed, FINE) for seed in TEST_SEEDS])
            print(f"{name}, with single cars: {queue:.1f} cars queue")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
