"""Training. launch.py starts each run, and loop.py calls its learner's `advance`."""

import importlib
from pathlib import Path
from types import ModuleType
from typing import Any

from solitaire_agents.extras import needs_extra
from solitaire_agents.training.options import TrainOptions


def train(options: TrainOptions, *, progress: bool = True, callback: Any = None) -> Path:
    """Train a run, or a group of them, and return its folder, which `evaluate` takes as an agent.

    `callback` is what Stable-Baselines3's `learn` takes: one of its callbacks, or a list of them.
    """
    return Path(import_trainer().launch(options, progress, callback))


def import_trainer() -> ModuleType:
    """Import launch.py, or say which extra is missing. Nothing asks for torch until now."""
    with needs_extra("train"):
        return importlib.import_module("solitaire_agents.training.launch")
