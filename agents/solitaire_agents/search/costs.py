"""Hand-made costs: the lower, the closer a position looks to a win.

A *break* is a card that does not fit on the card under it. A *chain* is the cards that share a
foundation: one suit, and in Mount Olympus one parity.
"""

import math
from typing import Any, TypeAlias

import numpy as np

from solitaire_envs import Rules
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.moves import can_go_up, cards_due_before, fits, predecessor
from solitaire_envs.engine.piles import card_at, rank_of, suit_of
from solitaire_envs.engine.records import Position, Records, RulesRecord
from solitaire_envs.rules.cards import CODES, KING, SUITS

Weights: TypeAlias = Any

# For games that build in suit, where a card has few places to go.
IN_SUIT_WEIGHTS = {
    "card": 8.0,  # Each card that is not yet up.
    "pile_break": 15.0,  # Each break,
    "blocker": 20.0,  # more if it lies over a lower card of its chain,
    "break_wait": 3.5,  # and more for each card due on the foundation before it.
    "bottom_wait": 1.0,  # Each card due before a pile's bottom card.
    "empty_pile": -17.0,  # An empty pile that can be filled.
    "move": 1.0,  # Each move made, in a search.
    "crowding": 2000.0,  # Each doubling of the attention that a search has given to similar ones.
}

# For games that build on any suit, where the task is to dig.
ANY_SUIT_WEIGHTS = {
    "card": 20.0,  # Each card that is not yet up,
    "low_card": 2.5,  # and more for each rank that it is below a king.
    "blocker": 44.0,  # Each run that starts anywhere above a lower card.
    "cover": 7.0,  # Each card over the nearest copy of one that a foundation needs next.
    "mixed_suits": 6.0,  # Each card that fits on one of another suit.
    "pile_break": 33.0,  # Times the square root of each pile's breaks.
    "no_space": 60.0,  # No pile is empty.
    "move": 2.0,
    "crowding": 450.0,
}
_MOST_COVER = 8

WEIGHTS = np.dtype([(term, np.float64) for term in IN_SUIT_WEIGHTS | ANY_SUIT_WEIGHTS])
SCRATCH = np.dtype([("cover", np.int8, CODES)])


def weights_for(rules: Rules) -> Records:
    """An array of one record of weights."""
    weights = np.zeros(1, WEIGHTS)
    for term, weight in (IN_SUIT_WEIGHTS if rules.build_in_suit else ANY_SUIT_WEIGHTS).items():
        weights[term] = weight
    return weights


@kernel
def hand_made_cost(rules: RulesRecord, position: Position, weights: Weights, scratch: Any) -> float:
    if rules.build_in_suit:
        return _in_suit_cost(rules, position, weights)
    return _any_suit_cost(rules, position, weights, scratch)


@kernel
def _in_suit_cost(rules: RulesRecord, position: Position, weights: Weights) -> float:
    cost = weights.card * position.cards_left
    for pile in range(rules.piles):
        if position.height[pile] == 0:
            cost += weights.empty_pile * (position.stock_size > 0 or rules.open_spaces)
            continue
        under = card_at(position, pile, 0)
        cost += weights.bottom_wait * cards_due_before(rules, position, under)
        for level in range(1, position.height[pile]):
            card = card_at(position, pile, level)
            if not fits(rules, card, under):
                cost += weights.pile_break
                cost += weights.blocker * _blocks_own_chain(rules, position, pile, level)
                cost += weights.break_wait * cards_due_before(rules, position, card)
            under = card
    return float(cost)


@kernel
def _blocks_own_chain(rules: RulesRecord, position: Position, pile: int, level: int) -> bool:
    card = card_at(position, pile, level)
    blocks = False
    for lower_level in range(level):
        other = card_at(position, pile, lower_level)
        gap = rank_of(card) - rank_of(other)
        blocks |= (suit_of(card) == suit_of(other)) & (gap > 0) & (gap & (rules.step - 1) == 0)
    return blocks


@kernel
def _any_suit_cost(rules: RulesRecord, position: Position, weights: Weights, scratch: Any) -> float:
    cost = weights.card * position.cards_left
    has_space = False
    scratch.cover[:] = _MOST_COVER
    for pile in range(rules.piles):
        has_space |= position.height[pile] == 0
        cost += _digging_cost(rules, position, pile, weights, scratch)
    cover = 0
    for card in range(rules.first_rank * SUITS, CODES):
        cover += scratch.cover[card] * can_go_up(rules, position, card)
    return float(cost + weights.cover * cover + weights.no_space * (not has_space))


@kernel
def _digging_cost(
    rules: RulesRecord, position: Position, pile: int, weights: Weights, scratch: Any
) -> float:
    """One pile's cost. It also notes how few cards cover each card."""
    height = position.height[pile]
    lowness = blockers = mixed = breaks = 0
    lowest = KING
    under = 0
    for level in range(height):
        card = card_at(position, pile, level)
        rank = rank_of(card)
        in_run = card == predecessor(rules, under)
        in_order = rank == rank_of(under) - rules.step
        lowness += KING - rank
        blockers += (rank > lowest) & (not in_run)
        mixed += in_order & (not in_run)
        breaks += (level > 0) & (not in_order)
        scratch.cover[np.uint8(card)] = min(scratch.cover[np.uint8(card)], height - 1 - level)
        lowest = min(lowest, rank)
        under = card
    cost = weights.low_card * lowness + weights.blocker * blockers + weights.mixed_suits * mixed
    return float(cost + weights.pile_break * math.sqrt(breaks))
