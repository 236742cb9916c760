"""Choosing a move by the hand-made cost of the position just after it."""

import functools

import numpy as np
from numpy.typing import NDArray

from solitaire_agents.search.costs import SCRATCH, hand_made_cost, weights_for
from solitaire_envs import Game
from solitaire_envs.engine.compiling import allocating_kernel
from solitaire_envs.engine.moves import list_moves, move_cards
from solitaire_envs.engine.records import MOVE_LIST, POSITION, Records, rules_array
from solitaire_envs.engine.safe_moves import is_idle_split
from solitaire_envs.game.game import position_of

_LAST_RESORT = 1000.0  # More than any one move can change the cost.
_weights_for = functools.cache(weights_for)


def cheapest_action(game: Game, mask: NDArray[np.bool_]) -> int:
    rules = game.rules
    return _cheapest_action(rules_array(rules), _weights_for(rules), position_of(game), mask)


@allocating_kernel
def _cheapest_action(
    rules: Records, weights: Records, positions: Records, mask: NDArray[np.bool_]
) -> int:
    legal = np.empty(1, MOVE_LIST)
    after = np.empty(1, POSITION)
    scratch = np.empty(1, SCRATCH)
    list_moves(rules[0], positions[0], legal[0], False)
    best_action, least_cost = 0, np.inf
    # Backwards, so that the deal wins a tie. It is listed last, and costs what the position does.
    for index in range(legal[0].length - 1, -1, -1):
        move = legal[0].moves[index]
        if not mask[move.action]:
            continue
        after[0] = positions[0]
        move_cards(after[0], move.source, move.target, move.count)
        cost = hand_made_cost(rules[0], after[0], weights[0], scratch[0])
        cost += _LAST_RESORT * is_idle_split(rules[0], positions[0], move)
        if cost < least_cost:
            best_action, least_cost = move.action, cost
    return best_action
