"""Remake references of the benchmark, and put them in the package.

    python benchmarks/references.py ppo-moves --workers 2

It can be stopped and run again. Its runs stay in --work only until the reference is made, since a
later one must not take them for those of changed code. It then prints the table for the README, and
draws the manual's figure.
"""

import dataclasses
import shutil
import sys
from pathlib import Path

from solitaire_agents import TrainOptions, benchmark
from solitaire_agents.benchmarking import references
from solitaire_agents.benchmarking.folders import read_entry
from solitaire_agents.cli.flags import Positional, read_flags
from solitaire_agents.players.lookup import BASELINES
from solitaire_agents.storage.files import write_atomically
from solitaire_envs.errors import check_choice

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "examples"))
REMADE = "remade"  # A reference's own name is taken.


def playing(baseline):
    return lambda task, seed: [(0, baseline)]


def dqn(task, seed):
    from tianshou_dqn import method

    return method(task, seed)


METHODS = {
    **{name: playing(name) for name in BASELINES},
    **{f"ppo-{it}": TrainOptions(policy=it) for it in ("mlp", "piles", "tokens")},
    "ppo-moves": TrainOptions(rollout_finalists=0),
    "dqn-moves": dqn,
}


@dataclasses.dataclass
class Options:
    """Remake references of the benchmark."""

    names: Positional[tuple[str, ...]]
    work: Path = Path("results/references")
    workers: int = 1


def remake(name, out, **choices):
    method = METHODS[check_choice("reference", name, METHODS)]
    choices = {"seeds": [0] if name in BASELINES else None} | choices
    benchmark({REMADE: method}, out=out, resume=True, **choices)
    return read_entry(out / REMADE)


if __name__ == "__main__":
    options = read_flags(Options, sys.argv[1:])
    for chosen in options.names:
        entry = remake(chosen, options.work / chosen, workers=options.workers)
        write_atomically(references.FOLDER / f"{chosen}.npz", references.as_file(entry))
        shutil.rmtree(options.work / chosen)
    standings = benchmark()
    standings.save_curves(ROOT / "docs" / "images" / "benchmark.png")
    print(standings.to_markdown())
