"""Fair plans, which never depend on the order of the stock."""

import math

import numpy as np

from solitaire_agents.hand_made.costs import weights_for
from solitaire_agents.networks.network import Floats
from solitaire_agents.search.best_first import Search
from solitaire_agents.search.lookahead import Lookahead
from solitaire_agents.search.solver import Clock, search_for_win, warm_up_solver
from solitaire_agents.search.values import Value
from solitaire_envs import Game, Move, Rules
from solitaire_envs.engine.records import Positions
from solitaire_envs.game.game import position_of
from solitaire_envs.rules.moves import DEAL

_HAND_MADE_WITH_STOCK, _LEARNED_WITH_STOCK = 30_000, 50_000
_HAND_MADE, _LEARNED = 3_000_000, 300_000
# A game has dozens of reveals and one ending, so a plan to a reveal gets a part of the budget.
_REVEALS_IN_A_BUDGET = 100
_BUDGET_FOR_A_RIVAL = 3_000
_MOST_RIVALS = 64
_COST_OF_VALUE = -5000.0  # Puts a value on the scale of the hand-made costs.


def default_budget(rules: Rules, is_learned: bool) -> int:
    if rules.stock > 0:
        return _LEARNED_WITH_STOCK if is_learned else _HAND_MADE_WITH_STOCK
    return _LEARNED if is_learned else _HAND_MADE


class Planner:
    """Plans on the hand-made costs, or on a learned `value`, with which it also looks ahead."""

    def __init__(
        self, rules: Rules, budget: int, value: Value | None = None, looks_ahead: bool = True
    ) -> None:
        self._budget = budget
        self._value = value
        self._learned_cost = None if value is None else self._cost
        rivals = min(budget // _BUDGET_FOR_A_RIVAL, _MOST_RIVALS)
        self._lookahead = None
        if value is not None and looks_ahead and rules.stock > 0 and rivals > 1:
            self._lookahead = Lookahead(rules, value, rivals)

    def plan(self, game: Game) -> list[Move]:
        """The moves up to the best reveal or, with no stock, to a win. Empty if none is found."""
        if _stock_size(game) == 0:
            return search_for_win(
                game, Clock(), self._budget, learned_cost=self._learned_cost, prunes_from=math.inf
            ).moves
        share = math.ceil(self._budget / _REVEALS_IN_A_BUDGET)
        weights = weights_for(game.rules)
        weights["novelty"] = 0  # Every position has the same stock, so all are alike.
        search = Search(game, share, weights, self._learned_cost, stops_at_reveals=True)
        search.run()
        return _up_to_a_reveal(game, search.line_to(self._choose_node(search)))

    def warm_up(self, game: Game) -> None:
        """Use each kernel that plans for this game will need."""
        warm_up_solver()
        if self._value is not None:
            self._value(position_of(game))
        if self._lookahead is not None:
            search = Search(game, 1, weights_for(game.rules))
            search.run()
            self._lookahead.warm_up(search.positions_at(np.zeros(1, np.int64)))

    def _choose_node(self, search: Search) -> int:
        nodes = np.argsort(search.costs, kind="stable")[:_MOST_RIVALS]
        if self._lookahead is None:
            return int(nodes[0])
        values = search.costs[nodes] / _COST_OF_VALUE
        return int(nodes[self._lookahead.choose(search.positions_at(nodes), values)])

    def _cost(self, positions: Positions) -> Floats:
        assert self._value is not None
        return _COST_OF_VALUE * self._value(positions)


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
