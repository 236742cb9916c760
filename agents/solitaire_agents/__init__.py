"""Players, search, training and evaluation for the games in `solitaire_envs`."""

import importlib.util
from typing import TYPE_CHECKING

from solitaire_agents.benchmarking.running import benchmark
from solitaire_agents.benchmarking.tasks import TASKS
from solitaire_agents.evaluation.comparing import compare
from solitaire_agents.evaluation.evaluating import evaluate
from solitaire_agents.evaluation.offline import load_episodes
from solitaire_agents.evaluation.reports.results import Results
from solitaire_agents.evaluation.solving import solve_deals
from solitaire_agents.players.agent import Turn
from solitaire_agents.players.loading import load_agent
from solitaire_agents.search.solver import Solution, solve
from solitaire_agents.training import train
from solitaire_agents.training.options import TrainOptions

__all__ = [
    "TASKS",
    "Results",
    "Solution",
    "TrainOptions",
    "Turn",
    "benchmark",
    "compare",
    "evaluate",
    "load_agent",
    "load_episodes",
    "solve",
    "solve_deals",
    "train",
]
# torch is imported only once one of these is asked for.
_WITH_TORCH = {
    "ActorCritic": "solitaire_agents.networks.actor_critic",
    "SB3Policy": "solitaire_agents.sb3.policy",
    "SB3VecEnv": "solitaire_agents.sb3.vec_env",
}
if importlib.util.find_spec("stable_baselines3"):  # Or else `import *` would need torch.
    __all__ += ["ActorCritic", "SB3Policy", "SB3VecEnv"]

if TYPE_CHECKING:
    from solitaire_agents.networks.actor_critic import ActorCritic
    from solitaire_agents.sb3.policy import SB3Policy
    from solitaire_agents.sb3.vec_env import SB3VecEnv
else:

    def __getattr__(name: str) -> object:
        if name not in _WITH_TORCH:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(_WITH_TORCH[name]), name)
