"""`train`, which asks for torch only once it is called."""

from pathlib import Path
from typing import Any

from solitaire_agents.extras import needs_extra
from solitaire_agents.training.options import TrainOptions


def train(options: TrainOptions, *, progress: bool = True, callback: Any = None) -> Path:
    """Train a run or a sweep, and return its folder, which `evaluate` takes as an agent.

    `callback` is what Stable-Baselines3's `learn` takes: one of its callbacks, or a list of them.
    """
    with needs_extra("train"):
        from solitaire_agents.training.launch.launching import launch
    return launch(options, progress, callback)
