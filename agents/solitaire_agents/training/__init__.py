"""Training. launch.py places each run, and loop.py calls its learner's `advance`."""

from pathlib import Path
from typing import Any

from solitaire_agents.extras import needs_extra
from solitaire_agents.training.options import TrainOptions


def train(options: TrainOptions, *, progress: bool = True, callback: Any = None) -> Path:
    """Train a run, or a group of them, and return its folder, which `evaluate` takes as an agent.

    `callback` is what Stable-Baselines3's `learn` takes: one of its callbacks, or a list of them.
    """
    with needs_extra("train"):  # Nothing asks for torch until now.
        from solitaire_agents.training.launch import launch
    return launch(options, progress, callback)
