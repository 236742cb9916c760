"""Remake references of the benchmark, or all of them, and put them in the package.

    python benchmarks/references.py --workers 2
    python benchmarks/references.py ppo-piles ppo-tokens

Each seed trains once, and its last agent plays both splits. It can be stopped and run again. Runs
stay in --work only until their reference is made, since a later one must not take them for those of
changed code. It then prints the table for the README, and draws the manual's figure.
"""

import dataclasses
import io
import json
import shutil
import sys
from pathlib import Path

import numpy as np

from solitaire_agents import TASKS, TrainOptions, benchmark
from solitaire_agents.benchmarking import references
from solitaire_agents.benchmarking.entries import Entry
from solitaire_agents.benchmarking.folders import attempt_folder, finished_scores
from solitaire_agents.benchmarking.methods import Attempt
from solitaire_agents.benchmarking.running import run_attempts, unfinished_seeds
from solitaire_agents.benchmarking.tasks import SPLITS
from solitaire_agents.cli.flags import Positional, read_flags
from solitaire_agents.networks.spec import NETWORKS
from solitaire_agents.players.lookup import BASELINES
from solitaire_agents.storage.files import write_atomically
from solitaire_agents.storage.provenance import profile_fields
from solitaire_envs.errors import check_choice

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "examples"))


def playing(baseline):
    return lambda task, seed: [(0, baseline)]


def dqn(task, seed):
    from tianshou_dqn import method

    return method(task, seed)


METHODS = {
    **{name: playing(name) for name in BASELINES},
    **{f"ppo-{name}": TrainOptions(policy=name) for name in NETWORKS},
    "dqn-moves": dqn,
}


@dataclasses.dataclass
class Options:
    """Remake references of the benchmark."""

    names: Positional[tuple[str, ...]]
    """Without any, all of them."""
    work: Path = Path("results/references")
    workers: int = 1


def remake(name, out, games=TASKS, seeds=None, workers=1):
    """Its entry on each split."""
    method = METHODS[check_choice("reference", name, METHODS)]
    seeds = [0] if name in BASELINES else seeds
    chosen = {task: seeds or task.seeds for task in map(TASKS.get, games)}
    finished = Entry(name, finished_scores(out, SPLITS[-1]))  # That split is saved last.
    attempts = {
        attempt_folder(out, task, seed): Attempt(name, method, task, seed, False, SPLITS)
        for task, seed in unfinished_seeds(chosen, finished)
    }
    run_attempts(attempts, workers, cluster=None, progress=True)
    return [Entry(name, finished_scores(out, split), split) for split in SPLITS]


def as_file(entry):
    """How each game ended, without its moves, as `read_reference` reads it."""
    index, outcomes = [], []
    for game, seeds in entry.scores.items():
        for seed, score in seeds.items():
            index.append([game, seed, profile_fields(score.profile)])
            outcomes.append(score.outcomes.copy())
            outcomes[-1]["seconds"] = score.mean_seconds  # Each game's own would not compress.
    file = io.BytesIO()
    np.savez_compressed(file, index=json.dumps(index).encode(), outcomes=np.array(outcomes))
    return file.getvalue()


if __name__ == "__main__":
    options = read_flags(Options, sys.argv[1:])
    for chosen in options.names or METHODS:
        work = options.work / chosen
        for entry in remake(chosen, work, workers=options.workers):
            file = references.FOLDER / entry.split / f"{chosen}.npz"
            write_atomically(file, as_file(entry))
        shutil.rmtree(work)
    standings = benchmark()
    standings.save_curves(ROOT / "docs" / "images" / "benchmark.png")
    print(standings.to_markdown())
