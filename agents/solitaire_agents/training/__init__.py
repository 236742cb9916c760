"""Training. launch.py starts each run, and loop.py calls its learner's `advance`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from solitaire_agents.extras import needs_extra
from solitaire_agents.training.options import TrainOptions


def train(options: TrainOptions, *, progress: bool = True, callback: Any = None) -> Path:
    """Train a run, or a group of them, and return its folder, which `evaluate` takes as an agent.

    `callback` is what Stable-Baselines3's `learn` takes: one of its callbacks, or a list of them.
    """
    return import_trainer()(options, progress, callback)


def import_trainer() -> Callable[[TrainOptions, bool, Any], Path]:
    """Import what trains, or say which extra is missing. Nothing asks for torch until now."""
    with needs_extra("train"):
        from solitaire_agents.training.launch import launch
    return launch
