"""The two baselines, which look no further than one move."""

from solitaire_agents.players.turn import Turn
from solitaire_agents.search.one_ply import cheapest_action


def random_agent(turn: Turn) -> int:
    """Any action that the mask allows, each as likely as the next."""
    allowed = turn.mask.nonzero()[0]
    return int(allowed[turn.rng.integers(len(allowed))])


def heuristic_agent(turn: Turn) -> int:
    """The move to the position of least hand-made cost. It deals when no move lowers the cost."""
    return cheapest_action(turn.game, turn.mask)
