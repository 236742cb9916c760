"""Facts for games that build on any suit: how many spaces it would take to dig each pile.

Each is a tally down a pile, with no choice made and nothing taken back.
"""

from typing import Any, TypeAlias

import numpy as np

from solitaire_agents.hand_made.pool import (
    POOL,
    Pool,
    dig,
    gather,
    is_wanted,
    prefix_top,
    slack_to_lift,
    slack_to_uncover,
)
from solitaire_agents.hand_made.survey import IN_RUN, Survey
from solitaire_agents.networks.moves.fact_table import (
    FIRST_PILE,
    FIRST_RANK,
    RANKS,
    WHOLE_TABLE,
    Facts,
    Rows,
    emit,
)
from solitaire_agents.networks.moves.survey_facts import SURVEY_ROWS
from solitaire_envs.engine.cards import predecessor, rank_of
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.machine import PILE_LANES, clear_record, copy_record, scratch
from solitaire_envs.engine.piles import card_at
from solitaire_envs.engine.records import Position, RulesRecord
from solitaire_envs.rules.cards import CODES, SUITS

Tally: TypeAlias = Any

_DEPTHS = 8
_SHORTEST, _MARGINS = -3, 7  # A margin of spaces is told apart from -3 to 3.
_FEW = 4
_OUT_OF_REACH = _FEW  # In place of a count of lifts.
_MANY = 24
_WAVES = 6

# What lies open as a pile is dug, card for card as it is stacked.
_OPEN = np.dtype([("tops", np.int8, RANKS + 2), ("up", np.int8, CODES)])
_TALLY = np.dtype(
    [
        ("open", _OPEN),
        ("spaces", np.int8),
        ("lifts_to_rank", np.int8, RANKS + 2),  # The fewest that there is room for.
        ("lifts_to_break", np.int8, PILE_LANES),
        ("margin_at_break", np.int8, PILE_LANES),
    ]
)

_rows = Rows(SURVEY_ROWS)
_PILE_LIFT = _rows.take(_DEPTHS, _MARGINS, 2, 2)
_PILE_EMPTIED = _rows.take(_DEPTHS, _MARGINS)
_PILE_BREAK = _rows.take(_FEW + 1, _FEW + 1, _FEW, _MARGINS)
PILE_DIG = _rows.take(_DEPTHS, _MARGINS, _MARGINS)
_PILE_CLEARED = _rows.take(_MARGINS, _MARGINS)
_PILE_AFTER_WAVES = _rows.take(_FEW, _DEPTHS, _MARGINS)
_RANK_SURPLUS = _rows.take(_MARGINS, _FEW + 1, _FEW)
_RANK_AFTER_WAVES = _rows.take(RANKS, _MARGINS)
_TABLE_SLACK = _rows.take(_DEPTHS, _FEW)
_TABLE_BEST_GAIN = _rows.take(_FEW, _FEW, _FEW)
_TABLE_FREED = _rows.take(_MANY)
_TABLE_SLACK_AFTER_WAVES = _rows.take(_DEPTHS, _DEPTHS)
ROWS = _rows.end


@kernel
def describe_digging(rules: RulesRecord, position: Position, survey: Survey, out: Facts) -> None:
    pool, tally = scratch(POOL), scratch(_TALLY)
    gather(rules, position, pool)
    _begin_tally(rules, position, tally)
    best_gain = diggable = 0
    for pile in range(rules.piles):
        _describe_lifts(rules, position, survey, pool, pile, tally, out)
        best_gain = max(best_gain, describe_digs(rules, position, pool, pile, out))
    for pile in range(rules.piles):
        if pool.prefix[pile] > 0:
            margin = _slack_to_dig(rules, position, pool, pile)
            diggable += margin >= 0
            taker = rank_of(prefix_top(position, pool, pile)) + rules.step
            lifts = tally.lifts_to_break[pile], tally.lifts_to_rank[taker]
            row = _PILE_BREAK[lifts[0], lifts[1], _few(margin + 1), tally.margin_at_break[pile]]
            emit(out, FIRST_PILE + pile, row)
    for rank in range(rules.first_rank, RANKS):
        surplus, taker = _surplus(rules, pool, rank), rank + rules.step
        row = _RANK_SURPLUS[surplus, tally.lifts_to_rank[taker], _few(tally.open.tops[taker])]
        emit(out, FIRST_RANK + rank, row)
    emit(out, WHOLE_TABLE, _TABLE_SLACK[_depth(pool.slack), _few(tally.spaces)])
    emit(out, WHOLE_TABLE, _TABLE_BEST_GAIN[_few(pool.slack), _few(best_gain), _few(diggable)])
    _describe_waves(rules, position, pool, out)


@kernel
def _begin_tally(rules: RulesRecord, position: Position, tally: Tally) -> None:
    clear_record(tally)
    for card in range(CODES):
        tally.open.up[card] = position.up[card]
    for rank in range(len(tally.lifts_to_rank)):
        tally.lifts_to_rank[rank] = _OUT_OF_REACH
    for pile in range(rules.piles):
        tally.spaces += position.height[pile] == 0
        tally.open.tops[rank_of(position.top[pile])] += 1
        tally.lifts_to_break[pile] = _OUT_OF_REACH


@kernel
def _describe_lifts(
    rules: RulesRecord,
    position: Position,
    survey: Survey,
    pool: Pool,
    pile: int,
    tally: Tally,
    out: Facts,
) -> None:
    """Lift a pile's runs in turn: each goes up, onto an open card, or else into a space."""
    lying_open = scratch(_OPEN)
    copy_record(lying_open, tally.open)
    lying_open.tops[rank_of(position.top[pile])] -= 1
    margin, height = int(tally.spaces), int(position.height[pile])
    for depth in range(_DEPTHS):
        if height == 0 or margin < _SHORTEST:
            emit(out, FIRST_PILE + pile, _PILE_EMPTIED[depth, _margin(margin)])
            return
        top, start = card_at(position, pile, height - 1), height - 1
        goes_up = lying_open.up[predecessor(rules, top)] > lying_open.up[top]
        while survey.link[pile, start] == IN_RUN and not goes_up:
            start -= 1
        lifts = min(depth, _FEW - 1) if margin >= 0 else _OUT_OF_REACH
        tally.lifts_to_rank[rank_of(top)] = min(tally.lifts_to_rank[rank_of(top)], lifts)
        taker = rank_of(card_at(position, pile, start)) + rules.step
        if goes_up:
            lying_open.up[top] += 1
        else:
            margin -= lying_open.tops[taker] == 0
            lying_open.tops[taker] = max(lying_open.tops[taker] - 1, 0)
            lying_open.tops[rank_of(top)] += 1
        if start + 1 == pool.prefix[pile]:
            tally.lifts_to_break[pile], tally.margin_at_break[pile] = lifts, _margin(margin)
        is_dealt = int(start < pool.prefix[pile])
        emit(out, FIRST_PILE + pile, _PILE_LIFT[depth, _margin(margin), int(goes_up), is_dealt])
        height = start


@kernel
def describe_digs(rules: RulesRecord, position: Position, pool: Pool, pile: int, out: Facts) -> int:
    """Dig a pile's breaks in turn, however the pool lies. Return the most slack within reach."""
    dug = scratch(POOL)
    copy_record(dug, pool)
    least, best_gain = int(pool.slack), 0
    for depth in range(_DEPTHS):
        if dug.prefix[pile] == 0:
            row = _PILE_CLEARED[_margin(least), _margin(dug.slack - pool.slack)]
            emit(out, FIRST_PILE + pile, row)
        if dug.prefix[pile] == 0 or least <= _SHORTEST:
            break
        least = min(least, _slack_to_dig(rules, position, dug, pile))
        _dig_next(rules, position, dug, pile)
        gain = dug.slack - pool.slack
        best_gain = max(best_gain, gain * (least >= 0))
        emit(out, FIRST_PILE + pile, PILE_DIG[depth, _margin(least), _margin(gain)])
    return best_gain


@kernel
def _describe_waves(rules: RulesRecord, position: Position, pool: Pool, out: Facts) -> None:
    """As the survey's waves do, peel off each break that costs no slack."""
    peeled = scratch(POOL)
    copy_record(peeled, pool)
    freed = 0
    for _ in range(_WAVES):
        freed_before = freed
        for pile in range(rules.piles):
            freed += _peel(rules, position, peeled, pile)
        if freed == freed_before:
            break
    for pile in range(rules.piles):
        left = peeled.prefix[pile]
        margin = _slack_to_dig(rules, position, peeled, pile) if left > 0 else 0
        row = _PILE_AFTER_WAVES[_few(pool.prefix[pile] - left), _depth(left), _margin(margin)]
        emit(out, FIRST_PILE + pile, row)
    for rank in range(rules.first_rank, RANKS):
        emit(out, FIRST_RANK + rank, _RANK_AFTER_WAVES[rank, _surplus(rules, peeled, rank)])
    emit(out, WHOLE_TABLE, _TABLE_FREED[min(freed, _MANY - 1)])
    emit(out, WHOLE_TABLE, _TABLE_SLACK_AFTER_WAVES[_depth(pool.slack), _depth(peeled.slack)])


@kernel
def _peel(rules: RulesRecord, position: Position, pool: Pool, pile: int) -> bool:
    if pool.prefix[pile] == 0 or _slack_to_dig(rules, position, pool, pile) < 0:
        return False
    dug = scratch(POOL)
    copy_record(dug, pool)
    _dig_next(rules, position, dug, pile)
    if dug.slack < pool.slack:
        return False
    copy_record(pool, dug)
    return True


@kernel
def _slack_to_dig(rules: RulesRecord, position: Position, pool: Pool, pile: int) -> int:
    card = prefix_top(position, pool, pile)
    if is_wanted(rules, pool, card):
        return slack_to_uncover(rules, pool, card)
    return slack_to_lift(rules, pool, card)


@kernel
def _dig_next(rules: RulesRecord, position: Position, pool: Pool, pile: int) -> None:
    dig(rules, position, pool, pile, is_wanted(rules, pool, prefix_top(position, pool, pile)))


@kernel
def _surplus(rules: RulesRecord, pool: Pool, rank: int) -> int:
    return _margin(pool.surplus[rules.kind[rank * SUITS]])


@kernel
def _margin(spaces: int) -> int:
    return min(max(spaces - _SHORTEST, 0), _MARGINS - 1)


@kernel
def _few(count: int) -> int:
    return min(max(count, 0), _FEW - 1)


@kernel
def _depth(count: int) -> int:
    return min(max(count, 0), _DEPTHS - 1)
