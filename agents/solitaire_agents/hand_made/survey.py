"""Facts about a position that costs and networks read: how buried each card is, and how loose."""

from typing import Any, TypeAlias

import numpy as np

from solitaire_envs.engine.cards import continues_run, fits, predecessor, rank_of, suit_of
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.machine import clear
from solitaire_envs.engine.moves import DEALS
from solitaire_envs.engine.piles import card_at
from solitaire_envs.engine.records import Position, RulesRecord
from solitaire_envs.rules.cards import CODES, KING, SUITS
from solitaire_envs.rules.record import MAX_HEIGHT, MAX_PILES

Survey: TypeAlias = Any

# How a card lies on what is under it. The last three are breaks.
ON_TABLE, IN_RUN, OTHER_SUIT, OVER_HIGHER, OVER_LOWER, OVER_OWN_CHAIN, LINKS = range(7)

# When a card comes loose: in one of the first waves, only with the whole stock to hand, or never.
FIRST_WAVES = 6
WITH_STOCK, NEVER, WAVES = range(FIRST_WAVES, FIRST_WAVES + 3)

ABSENT = MAX_HEIGHT  # The lifts for a card that is in no pile.

SURVEY = np.dtype(
    [
        # By pile and level.
        ("link", np.int8, (MAX_PILES, MAX_HEIGHT)),
        ("wave", np.int8, (MAX_PILES, MAX_HEIGHT)),
        ("lifts", np.int8, (MAX_PILES, MAX_HEIGHT)),  # Moves that it takes to uncover the card.
        # By card.
        ("due", np.int8, CODES),  # Cards that must go up before it.
        ("in_stock", np.int8, CODES),
        ("fewest_lifts", np.int8, CODES),
        # By build kind.
        ("open_takers", np.int8, CODES),  # Top cards that would take it.
        ("taker_lifts", np.int8, CODES),  # The fewest lifts to a card that would.
        ("takers_in_stock", np.int8, CODES),
        # The state of the loosening.
        ("bound", np.int8, MAX_PILES),  # Cards of each pile that are not yet loose.
        ("loose", np.int8, CODES),
        ("up", np.int8, CODES),
        ("takers", np.int8, CODES),
    ]
)

# For each card, a bit for every lower card of its chain, by the game's step.
_LOWER_IN_CHAIN = np.array(
    [
        [sum(1 << lower for lower in range(card - gap, 0, -gap)) for card in range(CODES)]
        for gap in (SUITS, 2 * SUITS)
    ]
)


@kernel
def chain_of(rules: RulesRecord, card: int) -> int:
    return int(suit_of(card) + SUITS * (rank_of(card) & (rules.step - 1)))


@kernel
def take_survey(rules: RulesRecord, position: Position, stock_act: int, survey: Survey) -> None:
    """If the stock deals next, each pile counts as lying under one card that is not yet known."""
    will_deal = stock_act == DEALS
    for card in range(CODES):
        survey.fewest_lifts[card] = survey.taker_lifts[card] = ABSENT
        survey.open_takers[card] = survey.in_stock[card] = survey.takers_in_stock[card] = 0
    clear(survey.due)
    for place in range(position.stock_size):
        card = position.stock[place]
        survey.in_stock[card] += 1
        survey.takers_in_stock[_wanted(rules, card)] += 1
    _count_due(rules, position, survey)
    for pile in range(rules.piles):
        _find_links(rules, position, pile, survey)
        _count_lifts(rules, position, pile, will_deal and pile < position.stock_size, survey)
    _loosen(rules, position, 0 if will_deal else FIRST_WAVES, survey)


@kernel
def _wanted(rules: RulesRecord, card: int) -> int:
    """The kind of card that would fit on this one."""
    return int(rules.kind[card] - 1)


@kernel
def _count_due(rules: RulesRecord, position: Position, survey: Survey) -> None:
    """For each card, how many others must go up before a copy of it can."""
    for card in range(rules.first_rank * SUITS, CODES):
        earlier = predecessor(rules, card)
        waits = position.up[earlier] == position.up[card] and rank_of(earlier) >= rules.first_rank
        survey.due[card] = (survey.due[earlier] + 1) * waits


@kernel
def _find_links(rules: RulesRecord, position: Position, pile: int, survey: Survey) -> None:
    cards_under = 0  # A bit for each.
    lowest = KING
    under = 0
    for level in range(position.height[pile]):
        card = card_at(position, pile, level)
        link = OVER_LOWER if rank_of(card) > lowest else OVER_HIGHER
        blocks = cards_under & _LOWER_IN_CHAIN[rules.step - 1, card]
        link = OVER_OWN_CHAIN if blocks else link
        link = OTHER_SUIT if fits(rules, card, under) else link
        link = IN_RUN if continues_run(rules, card, under) & (rules.longest_run > 1) else link
        survey.link[pile, level] = link if level > 0 else ON_TABLE
        survey.wave[pile, level] = NEVER
        cards_under |= 1 << card
        lowest = min(lowest, rank_of(card))
        under = card


@kernel
def _count_lifts(
    rules: RulesRecord, position: Position, pile: int, is_covered: bool, survey: Survey
) -> None:
    runs_above = int(is_covered)
    inside_run = False
    for level in range(position.height[pile] - 1, -1, -1):
        card = card_at(position, pile, level)
        wanted = _wanted(rules, card)
        lifts = runs_above + inside_run
        survey.lifts[pile, level] = lifts
        survey.fewest_lifts[card] = min(survey.fewest_lifts[card], lifts)
        survey.taker_lifts[wanted] = min(survey.taker_lifts[wanted], lifts)
        survey.open_takers[wanted] += lifts == 0
        inside_run = survey.link[pile, level] == IN_RUN
        runs_above += not inside_run


@kernel
def _loosen(rules: RulesRecord, position: Position, first_waves: int, survey: Survey) -> None:
    """Count the waves in which the piles would peel, if each run with a place to go vanished.

    It is a tally under relaxed rules: it makes no moves and weighs no choices. Cards that it never
    frees, even with the whole stock to hand, are likely to be locked for good.
    """
    for card in range(CODES):
        survey.up[card] = position.up[card]
        survey.takers[card] = 0
        survey.loose[card] = 0
    for pile in range(rules.piles):
        survey.bound[pile] = position.height[pile]
        if position.height[pile] > 0:
            survey.takers[_wanted(rules, position.top[pile])] += 1
    for wave in range(first_waves):
        if not _peel(rules, position, survey, wave):
            break
    if rules.build_in_suit:
        for card in range(CODES):
            survey.loose[card] += survey.in_stock[card]
            survey.takers[card] += survey.takers_in_stock[card]
        while _peel(rules, position, survey, WITH_STOCK):
            pass


@kernel
def _peel(rules: RulesRecord, position: Position, survey: Survey, wave: int) -> bool:
    """Free the top card or run of each pile that has somewhere to go. Return whether any had."""
    for card in range(rules.first_rank * SUITS, CODES):
        room = survey.up[predecessor(rules, card)] - survey.up[card]
        going_up = min(survey.loose[card], room)
        survey.up[card] += going_up
        survey.loose[card] -= going_up
    peeled = False
    for pile in range(rules.piles):
        bound = survey.bound[pile]
        if bound == 0:
            continue
        start = _start_of_loose_part(rules, position, survey, pile)
        if start == bound:
            continue
        for level in range(start, bound):
            survey.wave[pile, level] = wave
        if start > 0:
            survey.takers[_wanted(rules, card_at(position, pile, start - 1))] += 1
        survey.bound[pile] = start
        peeled = True
    return peeled


@kernel
def _start_of_loose_part(rules: RulesRecord, position: Position, survey: Survey, pile: int) -> int:
    """Find a place for the top of a pile's bound cards, and return the level that it starts at."""
    bound = int(survey.bound[pile])
    start = bound - 1
    top = card_at(position, pile, start)
    if survey.up[predecessor(rules, top)] > survey.up[top]:
        survey.up[top] += 1
        survey.takers[_wanted(rules, top)] = max(survey.takers[_wanted(rules, top)] - 1, 0)
        return start
    while survey.link[pile, start] == IN_RUN:
        start -= 1
    kind = rules.kind[card_at(position, pile, start)]
    if survey.takers[kind] == 0:
        return bound
    survey.takers[kind] -= 1
    for level in range(start, bound):
        survey.loose[card_at(position, pile, level)] += 1
    return start
