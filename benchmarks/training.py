"""Training speed: MaskablePPO by itself, one process, two separate runs, and one run on two.

It is in wall-clock time, so run this on an idle machine with two cores or more.
"""

import csv
import statistics
import sys
import tempfile
import time
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context

import torch
from sb3_contrib import MaskablePPO

from solitaire_agents import SB3Policy, SB3VecEnv, TrainOptions, train
from solitaire_agents.cli.flags import read_flags

GAMES = ("mount_olympus", "castle_mount")


@dataclass
class Options:
    """Time training."""

    seconds: float = 16.0
    """For each rate."""
    policies: tuple[str, ...] = ("moves", "mlp")
    turns: int = 2
    """Each figure is the median of so many."""


def library_rate(game: str, seconds: float) -> float:
    envs = SB3VecEnv(game, 256, observation="cards", reward="shaped", max_idle_moves=12)
    model = MaskablePPO(SB3Policy, envs, device="cpu", **SB3Policy.settings(envs)).learn(1)
    first_step, started = model.num_timesteps, time.perf_counter()
    while time.perf_counter() - started < seconds:
        model.learn(1, reset_num_timesteps=False)
    return (model.num_timesteps - first_step) / (time.perf_counter() - started)


def our_rate(seconds: float, **options: object) -> float:
    with tempfile.TemporaryDirectory() as out:
        brief = TrainOptions(minutes=seconds / 60, checks=4, validation_deals=1, out=out, **options)
        metrics = (train(brief, progress=False) / "metrics.csv").read_text()
    # A new process loads its kernels in its first round, so the first part is left out.
    _, warm, *_, last = csv.DictReader(metrics.splitlines())
    steps, taken = (float(last[it]) - float(warm[it]) for it in ("env_steps", "seconds"))
    return steps / taken


def rates(pool: Executor, seconds: float, **options: object) -> tuple[float, float, float]:
    """Of one run alone, of two side by side, and of one on two processes."""
    alone = our_rate(seconds, **options)
    both = [pool.submit(our_rate, seconds, seed=seed, **options) for seed in (0, 1)]
    return alone, sum(it.result() for it in both), our_rate(seconds, processes=2, **options)


def main(options: Options) -> None:
    torch.set_num_threads(1)
    print("| steps a second | one process | two separate runs | `--processes 2` |")
    print("| --- | --- | --- | --- |")
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        list(pool.map(our_rate, [4, 4]))  # So that neither is still starting when it is timed.
        for game in GAMES:
            rate = library_rate(game, options.seconds)
            print(f"| {game}, `moves`, in MaskablePPO | {rate:,.0f} | | |")
            for policy in options.policies:
                chosen = {"game": game, "policy": policy}
                turns = [rates(pool, options.seconds, **chosen) for _ in range(options.turns)]
                one, apart, together = map(statistics.median, zip(*turns, strict=True))
                cells = f"{one:,.0f} | {apart:,.0f} | {together:,.0f} ({together / apart:.2f})"
                print(f"| {game}, `{policy}` | {cells} |", flush=True)


if __name__ == "__main__":
    main(read_flags(Options, sys.argv[1:]))
