"""Players, search, training and evaluation for the games in `solitaire_envs`."""

import importlib.util
from typing import TYPE_CHECKING

from solitaire_agents.evaluation.comparing import compare
from solitaire_agents.evaluation.evaluating import evaluate
from solitaire_agents.evaluation.offline import load_episodes
from solitaire_agents.evaluation.reports.results import Results
from solitaire_agents.evaluation.solving import solve_deals
from solitaire_agents.players.agent import Turn
from solitaire_agents.players.loading import load_agent
from solitaire_agents.search.solver import Solution, solve
from solitaire_agents.training.options import TrainOptions
from solitaire_agents.training.train import train

__all__ = [
    "Results",
    "Solution",
    "TrainOptions",
    "Turn",
    "compare",
    "evaluate",
    "load_agent",
    "load_episodes",
    "solve",
    "solve_deals",
    "train",
]
if importlib.util.find_spec("stable_baselines3"):  # Or else `import *` would need torch.
    __all__ += ["SB3VecEnv"]

if TYPE_CHECKING:
    from solitaire_agents.sb3.vec_env import SB3VecEnv
else:

    def __getattr__(name: str) -> object:
        """torch is imported only once `SB3VecEnv` is asked for."""
        if name != "SB3VecEnv":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return importlib.import_module("solitaire_agents.sb3.vec_env").SB3VecEnv
