"""Facts from the survey of a position: how each card and run lies, and where it could go."""

from solitaire_agents.hand_made.survey import (
    ABSENT,
    IN_RUN,
    LINKS,
    NEVER,
    WAVES,
    WITH_STOCK,
    Survey,
    chain_of,
)
from solitaire_agents.networks.moves.fact_table import (
    FIRST_CHAIN,
    FIRST_PILE,
    FIRST_RANK,
    RANKS,
    WHOLE_TABLE,
    Facts,
    Rows,
    emit,
)
from solitaire_envs.engine.cards import rank_of
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.moves import STOCK_ACTS
from solitaire_envs.engine.piles import card_at
from solitaire_envs.engine.records import Position, RulesRecord
from solitaire_envs.rules.cards import CODES, SUITS
from solitaire_envs.rules.record import MAX_DECKS, MAX_STOCK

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

_rows = Rows(0)
_PILE_STAGE = _rows.take(_STAGES, STOCK_ACTS, 2)
_PILE_DEEP_RUN = _rows.take(_DEPTHS - _NEAR, LINKS, _FEW, 2)
_PILE_RUN_WAVE = _rows.take(_NEAR, LINKS, WAVES)
_PILE_RUN_DUE = _rows.take(_NEAR, LINKS, _DUES, 2)
_PILE_RUN_LANDING = _rows.take(_NEAR, _LANDINGS, RANKS)
_PILE_RUN_LENGTH = _rows.take(_NEAR, _LENGTHS, LINKS, _LANDINGS)
_CHAIN_STAGE = _rows.take(_STAGES, STOCK_ACTS)
_CHAIN_FACE = _rows.take(RANKS, MAX_DECKS + 1, MAX_DECKS + 1)
_CHAIN_CARD_DUE = _rows.take(_DUES, _DEPTHS, LINKS, 2)
_CHAIN_CARD_RANK = _rows.take(RANKS, LINKS, WAVES)
_RANK_ITSELF = _rows.take(RANKS, _FEW)
_RANK_DEMAND = _rows.take(_NEAR, LINKS, WAVES)
_RANK_SUPPLY = _rows.take(_NEAR, WAVES, _FEW)
_TABLE_STOCK = _rows.take(MAX_STOCK + 1, STOCK_ACTS)
_TABLE_CARDS = _rows.take(_TALLY)
_TABLE_SPACES = _rows.take(_FEW, _FEW)
_TABLE_LOOSE = _rows.take(_TALLY)
_TABLE_LOCKED = _rows.take(_TALLY)
SURVEY_ROWS = _rows.end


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
        emit(out, FIRST_PILE + pile, _PILE_STAGE[pile_stage, stock_act, is_empty])
        _describe_pile(rules, position, pile, survey, out)
    for chain in range(SUITS * rules.step):
        emit(out, FIRST_CHAIN + chain, _CHAIN_STAGE[stage, stock_act])
    if rules.build_in_suit:
        _describe_faces(rules, position, survey, out)
    else:
        for rank in range(rules.first_rank, RANKS):
            emit(out, FIRST_RANK + rank, _RANK_ITSELF[rank, min(spaces, _FEW - 1)])
    emit(out, WHOLE_TABLE, _TABLE_STOCK[position.stock_size, stock_act])
    _describe_totals(rules, position, spaces, survey, out)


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
    chain = FIRST_CHAIN + chain_of(rules, card)
    link = survey.link[pile, level]
    lifts = survey.lifts[pile, level]
    is_nearest = int(lifts == survey.fewest_lifts[card])
    due = min(survey.due[card], _DUES - 1)
    if rules.build_in_suit or due < _FEW:
        emit(out, chain, _CHAIN_CARD_DUE[due, min(lifts, _DEPTHS - 1), link, is_nearest])
    if rules.build_in_suit:
        emit(out, chain, _CHAIN_CARD_RANK[rank_of(card), link, survey.wave[pile, level]])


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
    group = FIRST_PILE + pile
    if depth >= _NEAR:
        deep = min(depth, _DEPTHS - 1) - _NEAR
        emit(out, group, _PILE_DEEP_RUN[deep, link, min(due, _FEW - 1), int(wave == NEVER)])
        return
    emit(out, group, _PILE_RUN_WAVE[depth, link, wave])
    emit(out, group, _PILE_RUN_DUE[depth, link, due, is_nearest])
    landing = _landing(survey, rules.kind[bottom])
    emit(out, group, _PILE_RUN_LANDING[depth, landing, rank_of(bottom)])
    emit(out, group, _PILE_RUN_LENGTH[depth, min(end - start, _LENGTHS - 1), link, landing])
    if not rules.build_in_suit:
        emit(out, FIRST_RANK + rank_of(bottom), _RANK_DEMAND[depth, link, wave])
        supplied = FIRST_RANK + rank_of(top) - rules.step
        emit(out, supplied, _RANK_SUPPLY[depth, wave, min(due, _FEW - 1)])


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
        emit(out, FIRST_CHAIN + chain_of(rules, card), row)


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
    emit(out, WHOLE_TABLE, spaces_row)
    emit(out, WHOLE_TABLE, _TABLE_CARDS[position.cards_left * (_TALLY - 1) // rules.cards])
    emit(out, WHOLE_TABLE, _TABLE_LOOSE[min(loose, _TALLY - 1)])
    emit(out, WHOLE_TABLE, _TABLE_LOCKED[min(locked, _TALLY - 1)])
