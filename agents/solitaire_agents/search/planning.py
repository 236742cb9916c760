"""Fair plans, which never depend on the order of the stock."""

import math

from solitaire_agents.search.best_first import Guide, Search
from solitaire_agents.search.costs import weights_for
from solitaire_agents.search.solver import search_for_win
from solitaire_envs import Game, Move, Rules
from solitaire_envs.game.game import position_of
from solitaire_envs.rules.moves import DEAL

_WITH_STOCK = 20_000
_HAND_MADE = 3_000_000
_LEARNED = 300_000
# A game has dozens of reveals and one ending, so a plan to a reveal gets a part of the budget.
_REVEALS_IN_A_BUDGET = 50


def default_budget(rules: Rules, is_learned: bool) -> int:
    if rules.stock > 0:
        return _WITH_STOCK
    return _LEARNED if is_learned else _HAND_MADE


def plan(game: Game, budget: int, guide: Guide | None) -> list[Move]:
    """The moves up to the best reveal or, with no stock, to a win. Empty if no win is found."""
    if position_of(game)["stock_size"][0] == 0:
        return search_for_win(game, math.inf, budget, guide=guide).moves
    share = math.ceil(budget / _REVEALS_IN_A_BUDGET)
    weights = weights_for(game.rules)
    weights["crowding"] = 0  # Every position has the same stock, so all are one crowd.
    search = Search(game, share, weights, guide, stops_at_reveals=True)
    search.run()
    moves = search.best_line()
    return moves if _ends_with_refill(game, moves) else [*moves, DEAL]


def _ends_with_refill(game: Game, moves: list[Move]) -> bool:
    after = game.copy()
    for move in moves:
        after.play(move)
    return len(after.stock) < len(game.stock)
