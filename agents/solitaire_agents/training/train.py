"""`train`, which asks for torch only once it is called."""

from pathlib import Path

from solitaire_agents.extras import needs_extra
from solitaire_agents.training.options import TrainOptions


def train(options: TrainOptions, *, progress: bool = True) -> Path:
    """Train a PPO agent, and return its run folder, which `evaluate` takes as an agent."""
    options = options.settled()
    with needs_extra("train"):
        from solitaire_agents.training.trainer import run_training
    return run_training(options, progress)
