"""Write saved games as a Minari dataset, and read it back. Needs `pip install "minari[hdf5]"`.

    python examples/minari_dataset.py [RESULTS_OR_SOLVER_FILE]

With no file, the heuristic plays a few games first. The dataset goes in a temporary folder:
remove the line that sets MINARI_DATASETS_PATH to keep it with your other datasets.
"""

import os
import sys
import tempfile
import warnings
from pathlib import Path

import gymnasium as gym
import minari
import numpy as np
from minari.data_collector import EpisodeBuffer

from solitaire_agents import evaluate, load_episodes

DATASET = "solitaire/example-v0"


def as_buffer(episode):
    steps = len(episode.actions)
    return EpisodeBuffer(
        observations=episode.observations,
        actions=episode.actions,
        rewards=episode.rewards,
        terminations=np.arange(steps) == steps - 1,
        truncations=np.zeros(steps, bool),
        infos={"action_mask": episode.masks},
    )


def write_dataset(games):
    episodes = list(load_episodes(games, observation="cards"))
    rules = episodes[0].rules
    options = {option: getattr(rules, option) for option in rules.options}
    minari.create_dataset_from_buffers(
        DATASET,
        [as_buffer(episode) for episode in episodes],
        env=gym.make(f"{rules.title.replace(' ', '')}-v0", observation="cards", **options),
        algorithm_name=episodes[0].agent or "solver, which sees the stock",
        description=f"Games of {rules.title}",
    )


def read_dataset():
    dataset = minari.load_dataset(DATASET)
    print(f"{dataset.total_episodes} episodes and {dataset.total_steps} steps")
    for episode in dataset.iterate_episodes():
        allowed = episode.infos["action_mask"][np.arange(len(episode)), episode.actions]
        print(
            f"{len(episode)} moves, return {episode.rewards.sum():.2f}, all legal: {allowed.all()}"
        )


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".* is set to None")  # Minari asks for an author and a link.
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MINARI_DATASETS_PATH"] = str(Path(folder, "datasets"))
        if len(sys.argv) > 1:
            write_dataset(sys.argv[1])
        else:
            evaluate("mount_olympus", ["heuristic"], "validation:5", out=Path(folder, "results"))
            write_dataset(Path(folder, "results"))
        read_dataset()
