"""A surveyed position as facts, each a row of the network's embedding table added to one group.

There is a group for each pile, each chain and each rank, and one for the whole table. No fact
names a suit or a pile, so what the network learns of one holds for all of them.

Stored weights depend on every row's meaning: a change here needs a new run format.
"""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_agents.analysis.survey import (
    ABSENT,
    IN_RUN,
    LINKS,
    NEVER,
    WAVES,
    WITH_STOCK,
    Survey,
    chain_of,
)
from solitaire_envs.engine.cards import rank_of
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.moves import STOCK_ACTS
from solitaire_envs.engine.piles import card_at
from solitaire_envs.engine.records import Position, RulesRecord
from solitaire_envs.rules.cards import CODES, KING, SUITS
from solitaire_envs.rules.record import MAX_DECKS, MAX_PILES, MAX_STOCK

Facts: TypeAlias = Any

_RANKS = KING + 1
_FIRST_PILE = 0
_FIRST_CHAIN = _FIRST_PILE + MAX_PILES
_FIRST_RANK = _FIRST_CHAIN + 2 * SUITS
_WHOLE_TABLE = _FIRST_RANK + _RANKS
GROUPS = _WHOLE_TABLE + 1
_FAMILY_SIZES = np.diff([_FIRST_PILE, _FIRST_CHAIN, _FIRST_RANK, _WHOLE_TABLE, GROUPS])
FAMILIES = len(_FAMILY_SIZES)
FAMILY_OF_GROUP = np.repeat(np.arange(FAMILIES), _FAMILY_SIZES)

_MOST_FACTS_PER_CARD = 8
_MAX_FACTS = MAX_DECKS * KING * SUITS * _MOST_FACTS_PER_CARD + 2 * GROUPS
_FACT = np.dtype([("row", np.uint16), ("group", np.uint16)])
FACTS = np.dtype([("length", np.int32), ("listed", _FACT, _MAX_FACTS)])

# How many values of each fact are told apart. Larger ones count as the largest.
_DEPTHS = 8
_NEAR = 4  # Runs within this depth are described in more detail.
_DUES = 8
_LENGTHS = 6
_FEW = 4
_TALLY = 40
# Where a run could land: on one of several top cards, on one, under 1, 2 or more lifts, ...
_SEVERAL_OPEN, _ONE_OPEN, _ONE_LIFT, _TWO_LIFTS, _BURIED, _IN_STOCK, _NOWHERE, _LANDINGS = range(8)
_STAGES = 12  # Deals that the stock can still make.

_tables: list[NDArray[np.uint16]] = []


def _table(*shape: int) -> NDArray[np.uint16]:
    """Give the next rows of the embedding to every combination of some facts."""
    first = sum(table.size for table in _tables)
    _tables.append(np.arange(first, first + math.prod(shape), dtype=np.uint16).reshape(shape))
    return _tables[-1]


_PILE_STAGE = _table(_STAGES, STOCK_ACTS, 2)
_PILE_DEEP_RUN = _table(_DEPTHS - _NEAR, LINKS, _FEW, 2)
_PILE_RUN_WAVE = _table(_NEAR, LINKS, WAVES)
_PILE_RUN_DUE = _table(_NEAR, LINKS, _DUES, 2)
_PILE_RUN_LANDING = _table(_NEAR, _LANDINGS, _RANKS)
_PILE_RUN_LENGTH = _table(_NEAR, _LENGTHS, LINKS, _LANDINGS)
_CHAIN_STAGE = _table(_STAGES, STOCK_ACTS)
_CHAIN_FACE = _table(_RANKS, MAX_DECKS + 1, MAX_DECKS + 1)
_CHAIN_CARD_DUE = _table(_DUES, _DEPTHS, LINKS, 2)
_CHAIN_CARD_RANK = _table(_RANKS, LINKS, WAVES)
_RANK_ITSELF = _table(_RANKS, _FEW)
_RANK_DEMAND = _table(_NEAR, LINKS, WAVES)
_RANK_SUPPLY = _table(_NEAR, WAVES, _FEW)
_TABLE_STOCK = _table(MAX_STOCK + 1, STOCK_ACTS)
_TABLE_CARDS = _table(_TALLY)
_TABLE_SPACES = _table(_FEW, _FEW)
_TABLE_LOOSE = _table(_TALLY)
_TABLE_LOCKED = _table(_TALLY)
ROWS = sum(table.size for table in _tables)


@kernel
def describe(
    rules: RulesRecord, position: Position, stock_act: int, survey: Survey, out: Facts
) -> None:
    """Describe a surveyed position as it stands before any stock card is turned up."""
    out.length = 0
    spaces = 0
    for pile in range(rules.piles):
        spaces += position.height[pile] == 0
    stage = min((position.stock_size + rules.piles - 1) // rules.piles, _STAGES - 1)

    for pile in range(rules.piles):
        is_empty = int(position.height[pile] == 0)
        # The last deal may not reach every pile.
        pile_stage = stage if pile < position.stock_size or is_empty else 0
        _emit(out, _FIRST_PILE + pile, _PILE_STAGE[pile_stage, stock_act, is_empty])
        _describe_pile(rules, position, pile, survey, out)
    for chain in range(SUITS * rules.step):
        _emit(out, _FIRST_CHAIN + chain, _CHAIN_STAGE[stage, stock_act])
    if rules.build_in_suit:
        _describe_faces(rules, position, survey, out)
    else:
        for rank in range(rules.first_rank, _RANKS):
            _emit(out, _FIRST_RANK + rank, _RANK_ITSELF[rank, min(spaces, _FEW - 1)])
    _emit(out, _WHOLE_TABLE, _TABLE_STOCK[position.stock_size, stock_act])
    _describe_totals(rules, position, spaces, survey, out)


@kernel
def _emit(out: Facts, group: int, row: int) -> None:
    fact = out.listed[out.length]
    fact.group = group
    fact.row = row
    out.length += 1


@kernel
def _describe_pile(
    rules: RulesRecord, position: Position, pile: int, survey: Survey, out: Facts
) -> None:
    top_of_run = position.height[pile] - 1
    for level in range(position.height[pile] - 1, -1, -1):
        _describe_card(rules, position, pile, level, survey, out)
        if survey.link[pile, level] != IN_RUN:
            _describe_run(rules, position, pile, level, top_of_run, survey, out)
            top_of_run = level - 1


@kernel
def _describe_card(
    rules: RulesRecord, position: Position, pile: int, level: int, survey: Survey, out: Facts
) -> None:
    card = card_at(position, pile, level)
    chain = _FIRST_CHAIN + chain_of(rules, card)
    link = survey.link[pile, level]
    lifts = survey.lifts[pile, level]
    is_nearest = int(lifts == survey.fewest_lifts[card])
    due = min(survey.due[card], _DUES - 1)
    if rules.build_in_suit or due < _FEW:
        _emit(out, chain, _CHAIN_CARD_DUE[due, min(lifts, _DEPTHS - 1), link, is_nearest])
    if rules.build_in_suit:
        _emit(out, chain, _CHAIN_CARD_RANK[rank_of(card), link, survey.wave[pile, level]])


@kernel
def _describe_run(
    rules: RulesRecord,
    position: Position,
    pile: int,
    start: int,
    end: int,
    survey: Survey,
    out: Facts,
) -> None:
    """Describe the run from level `start` up to level `end`."""
    bottom = card_at(position, pile, start)
    top = card_at(position, pile, end)
    depth = survey.lifts[pile, end]
    link = survey.link[pile, start]
    wave = survey.wave[pile, start]
    due = min(survey.due[top], _DUES - 1)
    is_nearest = int(depth == survey.fewest_lifts[top])
    group = _FIRST_PILE + pile
    if depth >= _NEAR:
        deep = min(depth, _DEPTHS - 1) - _NEAR
        _emit(out, group, _PILE_DEEP_RUN[deep, link, min(due, _FEW - 1), int(wave == NEVER)])
        return
    _emit(out, group, _PILE_RUN_WAVE[depth, link, wave])
    _emit(out, group, _PILE_RUN_DUE[depth, link, due, is_nearest])
    landing = _landing(survey, rules.kind[bottom])
    _emit(out, group, _PILE_RUN_LANDING[depth, landing, rank_of(bottom)])
    _emit(out, group, _PILE_RUN_LENGTH[depth, min(end - start, _LENGTHS - 1), link, landing])
    if not rules.build_in_suit:
        _emit(out, _FIRST_RANK + rank_of(bottom), _RANK_DEMAND[depth, link, wave])
        supplied = _FIRST_RANK + rank_of(top) - rules.step
        _emit(out, supplied, _RANK_SUPPLY[depth, wave, min(due, _FEW - 1)])


@kernel
def _landing(survey: Survey, kind: int) -> int:
    if survey.open_takers[kind] > 1:
        return _SEVERAL_OPEN
    if survey.taker_lifts[kind] != ABSENT:
        return int(min(_ONE_OPEN + survey.taker_lifts[kind], _BURIED))
    return _IN_STOCK if survey.takers_in_stock[kind] > 0 else _NOWHERE


@kernel
def _describe_faces(rules: RulesRecord, position: Position, survey: Survey, out: Facts) -> None:
    """How many copies of each card are up, and how many are in the stock."""
    for card in range(rules.first_rank * SUITS, CODES):
        row = _CHAIN_FACE[rank_of(card), position.up[card], survey.in_stock[card]]
        _emit(out, _FIRST_CHAIN + chain_of(rules, card), row)


@kernel
def _describe_totals(
    rules: RulesRecord, position: Position, spaces: int, survey: Survey, out: Facts
) -> None:
    loose = locked = spaces_in_reach = 0
    for pile in range(rules.piles):
        spaces_in_reach += position.height[pile] > 0 and survey.wave[pile, 0] < WITH_STOCK
        for level in range(position.height[pile]):
            loose += survey.wave[pile, level] < WITH_STOCK
            locked += survey.wave[pile, level] == NEVER
    spaces_row = _TABLE_SPACES[min(spaces, _FEW - 1), min(spaces_in_reach, _FEW - 1)]
    _emit(out, _WHOLE_TABLE, spaces_row)
    _emit(out, _WHOLE_TABLE, _TABLE_CARDS[position.cards_left * (_TALLY - 1) // rules.cards])
    _emit(out, _WHOLE_TABLE, _TABLE_LOOSE[min(loose, _TALLY - 1)])
    _emit(out, _WHOLE_TABLE, _TABLE_LOCKED[min(locked, _TALLY - 1)])
