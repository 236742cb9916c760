"""Choosing a move by the hand-made cost of its afterstate."""

import functools

import numpy as np

from solitaire_agents.hand_made.costs import WeightsArray, hand_made_cost, weights_for
from solitaire_agents.hand_made.shortlist import is_idle_split
from solitaire_envs import States
from solitaire_envs.engine.actions import has_action
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.episode import Episodes
from solitaire_envs.engine.machine import copy_record, scratch
from solitaire_envs.engine.moves import list_legal, move_cards
from solitaire_envs.engine.records import MOVE_LIST, POSITION, Actions, RulesArray, rules_array
from solitaire_envs.game.states import episodes_of

_LAST_RESORT = 1000.0  # More than any one move can change the cost.
_weights_for = functools.cache(weights_for)


def cheapest_actions(states: States) -> Actions:
    """For each row, the allowed move of least cost. It deals when no move lowers the cost."""
    actions, rules = np.zeros(len(states), np.int64), states.rules
    _find_cheapest(rules_array(rules), _weights_for(rules), episodes_of(states), actions)
    return actions


@kernel
def _find_cheapest(
    rules: RulesArray, weights: WeightsArray, episodes: Episodes, actions: Actions
) -> None:
    legal, after = scratch(MOVE_LIST), scratch(POSITION)
    for row in range(len(episodes)):
        position, least_cost = episodes[row].position, np.inf
        list_legal(rules[0], position, False, legal)
        # Backwards, so that the deal wins a tie. It comes last, and costs what the position does.
        for index in range(legal.length - 1, -1, -1):
            move = legal.moves[index]
            if not has_action(episodes[row].allowed, move.action):
                continue
            copy_record(after, position)
            move_cards(rules[0], after, move.source, move.target, move.count)
            cost = hand_made_cost(rules[0], after, weights[0])
            cost += _LAST_RESORT * is_idle_split(rules[0], position, move)
            if cost < least_cost:
                actions[row], least_cost = move.action, cost
