"""Hand-made costs: the lower, the closer a position looks to a win.

A *break* is a card that does not fit on the card under it. A *chain* is the cards that share a
foundation: one suit, and in Mount Olympus one parity.
"""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_agents.hand_made.survey import (
    NEVER,
    ON_TABLE,
    OVER_HIGHER,
    OVER_OWN_CHAIN,
    SURVEY,
    WITH_STOCK,
    Survey,
    take_survey,
)
from solitaire_envs import Rules
from solitaire_envs.engine.cards import continues_run, fits, rank_of
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.machine import lowest_bit, scratch
from solitaire_envs.engine.moves import REFILLS, WAITS, next_from_stock
from solitaire_envs.engine.piles import card_at
from solitaire_envs.engine.records import Position, RulesRecord
from solitaire_envs.rules.cards import CODES, KING

Weights: TypeAlias = Any
WeightsArray: TypeAlias = NDArray[Any]

# For games that build in suit, where a card has few places to go.
IN_SUIT_WEIGHTS = {
    "card": 2.0,  # Each card that is not yet up.
    "pile_break": 15.0,  # Each break,
    "blocker": 20.0,  # more if it lies over a lower card of its chain,
    "break_wait": 3.5,  # and more for each card due on the foundation before it.
    "bottom_wait": 1.0,  # Each card due before a pile's bottom card.
    "space": -17.0,  # Each empty pile, if cards may go there.
    "move": 1.0,  # Each move made, in a search.
    "novelty": 600.0,  # Each doubling of a search's visits to positions like this one.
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
    "move": 0.5,
    "novelty": 550.0,
}
_MOST_COVER = 8

# How a game that builds in suit weighs its stock.
STOCK_WEIGHTS = {
    "locked": 14.0,  # Each card that the survey finds locked, times the share out of the stock.
    # These take the place of IN_SUIT_WEIGHTS when the stock is about to refill a pile.
    "refill": -300.0,  # So much better than a deal that it comes first.
    "card_kept": -3.5,  # Each card that is not yet up, as a place to build on.
    "bottom_rank": -3.0,  # Each rank of a pile's bottom card.
    "loose_pile": -5.0,  # Each other pile that could be emptied too.
}

WEIGHTS = np.dtype(
    [(term, np.float64) for term in IN_SUIT_WEIGHTS | ANY_SUIT_WEIGHTS | STOCK_WEIGHTS]
)
_COVERS = np.dtype([("of", np.int8, CODES)])


def weights_for(rules: Rules) -> WeightsArray:
    """An array of one record of weights."""
    weights = np.zeros(1, WEIGHTS)
    terms = IN_SUIT_WEIGHTS | STOCK_WEIGHTS if rules.build_in_suit else ANY_SUIT_WEIGHTS
    for term, weight in terms.items():
        weights[term] = weight
    return weights


@kernel
def hand_made_cost(rules: RulesRecord, position: Position, weights: Weights) -> float:
    if rules.build_in_suit:
        return _in_suit_cost(rules, position, weights, scratch(SURVEY))
    return _any_suit_cost(rules, position, weights)


@kernel
def _in_suit_cost(
    rules: RulesRecord, position: Position, weights: Weights, survey: Survey
) -> float:
    take_survey(rules, position, WAITS, survey)
    locked = spaces = 0
    for pile in range(rules.piles):
        spaces += position.height[pile] == 0
        for level in range(position.height[pile]):
            locked += survey.wave[pile, level] == NEVER
    cost = weights.locked * locked * (1 - position.stock_size / rules.cards)
    if next_from_stock(rules, position, False) == REFILLS:
        return float(cost + _refill_cost(rules, position, weights, survey))
    cost += weights.card * position.cards_left + weights.space * spaces * rules.open_spaces
    for pile in range(rules.piles):
        cost += _disorder_cost(position, pile, weights, survey)
    return float(cost)


@kernel
def _refill_cost(rules: RulesRecord, position: Position, weights: Weights, survey: Survey) -> float:
    """A refill buries nothing, so tidying can wait: what counts is keeping the most ways open."""
    cost = weights.refill + weights.card_kept * position.cards_left
    for pile in range(rules.piles):
        if position.height[pile] > 0:
            cost += weights.bottom_rank * rank_of(card_at(position, pile, 0))
            cost += weights.loose_pile * (survey.wave[pile, 0] < WITH_STOCK)
    return float(cost)


@kernel
def _disorder_cost(position: Position, pile: int, weights: Weights, survey: Survey) -> float:
    cost = 0.0
    for level in range(position.height[pile]):
        link = survey.link[pile, level]
        due = survey.due[card_at(position, pile, level)]
        if link == ON_TABLE:
            cost += weights.bottom_wait * due
        elif link >= OVER_HIGHER:
            cost += weights.pile_break + weights.break_wait * due
            cost += weights.blocker * (link == OVER_OWN_CHAIN)
    return cost


@kernel
def _any_suit_cost(rules: RulesRecord, position: Position, weights: Weights) -> float:
    cost = weights.card * position.cards_left
    has_space = False
    covers = scratch(_COVERS).of
    for card in range(CODES):
        covers[card] = _MOST_COVER
    for pile in range(rules.piles):
        has_space |= position.height[pile] == 0
        cost += _digging_cost(rules, position, pile, weights, covers)
    cover, wanted = 0, position.wanted
    while wanted != 0:
        cover += covers[lowest_bit(wanted)]
        wanted &= wanted - 1
    return float(cost + weights.cover * cover + weights.no_space * (not has_space))


@kernel
def _digging_cost(
    rules: RulesRecord, position: Position, pile: int, weights: Weights, covers: NDArray[np.int8]
) -> float:
    """One pile's cost. It also notes how few cards cover each card."""
    height = position.height[pile]
    lowness = blockers = mixed = 0
    lowest = KING
    under = 0
    for level in range(height):
        card = card_at(position, pile, level)
        rank = rank_of(card)
        in_run = continues_run(rules, card, under)
        lowness += KING - rank
        blockers += (rank > lowest) & (not in_run)
        mixed += fits(rules, card, under) & (not in_run)
        covers[card] = min(covers[card], height - 1 - level)
        lowest = min(lowest, rank)
        under = card
    cost = weights.low_card * lowness + weights.blocker * blockers + weights.mixed_suits * mixed
    return float(cost + weights.pile_break * math.sqrt(position.breaks[pile]))
