"""Fair plans, which never depend on the order of the stock."""

import math

from solitaire_agents.search.best_first import Guide, Search
from solitaire_agents.search.costs import weights_for
from solitaire_agents.search.solver import search_for_win
from solitaire_envs import Game, Move, Rules
from solitaire_envs.game.game import position_of
from solitaire_envs.rules.moves import DEAL

_WITH_STOCK = 30_000
_HAND_MADE = 3_000_000
_LEARNED = 300_000
# A game has dozens of reveals and one ending, so a plan to a reveal gets a part of the budget.
_REVEALS_IN_A_BUDGET = 100


def default_budget(rules: Rules, is_learned: bool) -> int:
    if rules.stock > 0:
        return _WITH_STOCK
    return _LEARNED if is_learned else _HAND_MADE


def plan(game: Game, budget: int, guide: Guide | None) -> list[Move]:
    """The moves up to the best reveal or, with no stock, to a win. Empty if no win is found."""
    if _stock_size(game) == 0:
        return search_for_win(game, math.inf, budget, guide=guide).moves
    share = math.ceil(budget / _REVEALS_IN_A_BUDGET)
    weights = weights_for(game.rules)
    weights["crowding"] = 0  # Every position has the same stock, so all are one crowd.
    search = Search(game, share, weights, guide, stops_at_reveals=True)
    search.run()
    return _up_to_a_reveal(game, search.best_line())


def _up_to_a_reveal(game: Game, line: list[Move]) -> list[Move]:
    """Cut a line at its refill or, if it has none, end it with a deal."""
    after = game.copy()
    for made, move in enumerate(line, 1):
        after.play(move)
        if _stock_size(after) < _stock_size(game):
            return line[:made]
    return [*line, DEAL]


def _stock_size(game: Game) -> int:
    return int(position_of(game)["stock_size"][0])
