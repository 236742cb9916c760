"""Training speed: against default MaskablePPO, on two threads, and on two workers.

The last two are in wall-clock time, so run this on an idle machine.
"""

import csv
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass

import gymnasium as gym
import torch
from sb3_contrib import MaskablePPO

from solitaire_agents import TrainOptions, train
from solitaire_agents.cli.flags import read_flags

GAMES = {"mount_olympus": "MountOlympus-v0", "castle_mount": "CastleMount-v0"}
POLICIES = ("moves", "mlp", "tokens")
TURNS = 3


@dataclass
class Options:
    """Time training."""

    seconds: float = 8.0
    """For each rate."""
    sweep_steps: int = 1_500_000
    """For each seed of the sweep."""


def plain_rate(env_id: str, seconds: float) -> float:
    model = MaskablePPO("MlpPolicy", gym.make(env_id), device="cpu").learn(1)
    first_step, started = model.num_timesteps, time.perf_counter()
    while time.perf_counter() - started < seconds:
        model.learn(1, reset_num_timesteps=False)
    return (model.num_timesteps - first_step) / (time.perf_counter() - started)


def our_rate(seconds: float, **options: object) -> float:
    with tempfile.TemporaryDirectory() as out:
        brief = TrainOptions(minutes=seconds / 60, validation_deals=1, out=out, **options)
        metrics = (train(brief, progress=False) / "metrics.csv").read_text()
    *_, last = csv.DictReader(metrics.splitlines())
    return int(last["env_steps"]) / float(last["seconds"])


def rates_by_threads(seconds: float, **options: object) -> list[float]:
    """One thread and two take turns, so that a change in the machine's load meets both."""
    turns = [[our_rate(seconds, threads=n, **options) for n in (1, 2)] for _ in range(TURNS)]
    return [statistics.median(rates) for rates in zip(*turns, strict=True)]


def sweep_seconds(steps: int, workers: int) -> float:
    with tempfile.TemporaryDirectory() as out:
        started = time.perf_counter()
        train(TrainOptions(steps=steps, seeds=[0, 1], workers=workers, out=out), progress=False)
        return time.perf_counter() - started


def main(options: Options) -> None:
    torch.set_num_threads(1)
    print("| steps a second | one thread | `--threads 2` |\n| --- | --- | --- |")
    for game, env_id in GAMES.items():
        print(f"| {game}, default MaskablePPO | {plain_rate(env_id, options.seconds):,.0f} | |")
        for policy in POLICIES:
            one, two = rates_by_threads(options.seconds, game=game, policy=policy)
            print(
                f"| {game}, `{policy}` | {one:,.0f} | {two:,.0f} ({two / one:.2f}x) |", flush=True
            )
    in_turn, at_once = (sweep_seconds(options.sweep_steps, workers) for workers in (1, 2))
    times = f"{in_turn:.0f} s in turn, {at_once:.0f} s on two workers"
    print(f"\nTwo seeds: {times} ({in_turn / at_once:.2f}x)")


if __name__ == "__main__":
    main(read_flags(Options, sys.argv[1:]))
