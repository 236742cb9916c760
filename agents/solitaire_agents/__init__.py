"""Players, search, training and evaluation for the games in `solitaire_envs`."""

from solitaire_agents.evaluation.comparing import compare
from solitaire_agents.evaluation.evaluating import evaluate
from solitaire_agents.evaluation.results import Results
from solitaire_agents.offline import load_episodes
from solitaire_agents.players.turn import Turn
from solitaire_agents.search.solver import Solution, solve
from solitaire_agents.solving.deals import solve_deals
from solitaire_agents.training.options import TrainOptions
from solitaire_agents.training.train import train

__all__ = [
    "Results",
    "Solution",
    "TrainOptions",
    "Turn",
    "compare",
    "evaluate",
    "load_episodes",
    "solve",
    "solve_deals",
    "train",
]
