"""Moves that need little thought: those that can never lose a game, and those that seldom help."""

import numpy as np
from numpy.typing import NDArray

from solitaire_envs.engine.cards import predecessor, rank_of
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.moves import can_go_up, move_cards
from solitaire_envs.engine.piles import card_at, lies_in_run
from solitaire_envs.engine.records import (
    MoveList,
    MoveRecord,
    Position,
    Positions,
    RulesArray,
    RulesRecord,
)
from solitaire_envs.rules.cards import SUITS
from solitaire_envs.rules.moves import FOUNDATION

_LAST_RESORT, _ORDINARY, _SAFE = range(3)
NO_PILE = -1


@kernel
def settle(rules: RulesRecord, position: Position) -> None:
    """Send up every card that is safe to send."""
    pile = safe_pile(rules, position)
    while pile != NO_PILE:
        move_cards(rules, position, pile, FOUNDATION, 1)  # No safe move makes the stock act.
        pile = safe_pile(rules, position)


@kernel
def safe_pile(rules: RulesRecord, position: Position) -> int:
    """The first pile whose top card is safe to send up, or NO_PILE."""
    for pile in range(rules.piles):
        card = position.top[pile]
        if not can_go_up(position, card):
            continue
        if is_spent(rules, position.up, card) and _leaves_stock_alone(rules, position, pile):
            return pile
    return NO_PILE


@kernel
def first_safe_pile(rules: RulesArray, positions: Positions) -> int:
    """For Python to call, on arrays of one."""
    return safe_pile(rules[0], positions[0])


@kernel
def is_spent(rules: RulesRecord, up: NDArray[np.int8], card: int) -> bool:
    """Whether a card can go up and is of no use in a pile. `up` counts each card's copies up.

    Take any win from here, send this card up first, and leave it out of every later move.
    - Every copy of its predecessor is up, so each of its own copies has a foundation waiting, and
      going first takes nothing from them.
    - The win may have built on it. In suit, no card that fits is left. On any suit, all the cards
      two steps lower are up, so one that fits can go up instead, and nothing is left to lie on that
      one: the same argument removes it.
    - It could only have been the top card of a run, so each run that carried it moves as well
      without it: a whole run stays whole, and a part stays a part.
    """
    if up[predecessor(rules, card)] < rules.decks:
        return False
    two_steps_lower = rank_of(card) - 2 * rules.step
    if rules.build_in_suit or two_steps_lower < rules.first_rank:
        return True
    for other in range(two_steps_lower * SUITS, (two_steps_lower + 1) * SUITS):
        if up[other] < rules.decks:
            return False
    return True


@kernel
def _leaves_stock_alone(rules: RulesRecord, position: Position, pile: int) -> bool:
    """Whether the argument above survives a stock.

    Each stock card must still land where it did. A card that is not alone in its pile can never be
    alone in one while the stock lasts, as no pile stays empty, so no refill comes sooner or later.
    But a card dealt in its place may join the run that it covered. That is harmless only if runs
    may split, and the case is argued only for building in suit.
    """
    if position.stock_size == 0:
        return True
    return bool(position.height[pile] > 1 and rules.split_runs and rules.build_in_suit)


@kernel
def is_idle_split(rules: RulesRecord, position: Position, move: MoveRecord) -> bool:
    """Whether a move breaks a run, in a game built on any suit, and frees no card to go up.

    These are nearly half the moves of Castle Mount, and few wins need one. Some do, so leaving
    them out is a guess, and never part of a proof.
    """
    if rules.build_in_suit or rules.longest_run == 1 or move.target < 0:
        return False
    level = position.height[move.source] - move.count
    if not lies_in_run(rules, position, move.source, level):
        return False
    return not can_go_up(position, card_at(position, move.source, level - 1))


@kernel
def shortlist(rules: RulesRecord, position: Position, listed: MoveList) -> None:
    """Of some moves, keep only a safe one if there is one. Idle splits are a last resort."""
    safe = safe_pile(rules, position)
    kept = 0
    best_tier = _LAST_RESORT
    for index in range(listed.length):
        move = listed.moves[index]
        tier = _LAST_RESORT if is_idle_split(rules, position, move) else _ORDINARY
        if move.source == safe and move.target == FOUNDATION:
            tier = _SAFE
        if tier > best_tier:
            best_tier, kept = tier, 0
        if tier == best_tier:
            listed.moves[kept] = move
            kept += 1
    listed.length = kept
