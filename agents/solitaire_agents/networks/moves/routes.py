"""The route of a sweep: a position's cards, pile by pile from the top, and what each is tied to.

A sweep's inputs and outputs are lists of vectors: those of the faces, the ranks and then the piles.
Stored weights depend on the meaning of each, and of each row of a sweep's table.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_agents.hand_made.pool import POOL, gather
from solitaire_agents.hand_made.survey import LINKS, OVER_HIGHER, SURVEY, WAVES, Survey, take_survey
from solitaire_agents.networks.moves.digging_facts import PILE_DIG, describe_digs
from solitaire_agents.networks.moves.fact_table import FACTS, RANKS, Facts, Rows
from solitaire_envs.engine.cards import predecessor, rank_of
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.machine import scratch
from solitaire_envs.engine.moves import WAITS
from solitaire_envs.engine.piles import card_at
from solitaire_envs.engine.records import MAX_CARDS, Position, Positions, RulesArray, RulesRecord
from solitaire_envs.game.setup import Setup
from solitaire_envs.rules.cards import CODES

Route: TypeAlias = Any
Routes: TypeAlias = NDArray[Any]

# A rank has an input for its cards that fit, and one for its breaks. A face or a pile has one.
RANK_INPUTS = 2
FIRST_RANK_INPUT = FIRST_RANK_OUTPUT = CODES
FIRST_PILE_INPUT = FIRST_RANK_INPUT + RANKS * RANK_INPUTS
# A rank hears of its cards that are uncovered, of those lifted, and of places for them to go.
_UNCOVERED, _LIFTED, _PLACES, RANK_OUTPUTS = range(4)
_DUG, _EMPTIED, PILE_OUTPUTS = range(3)
FIRST_PILE_OUTPUT = FIRST_RANK_OUTPUT + RANKS * RANK_OUTPUTS

# Each card has three rows of a sweep's own table, for facts that the first layer reads too.
_DUES = _DEPTHS = 8
_rows = Rows(0)
_CARD_DUE = _rows.take(LINKS, 2, _DUES)
_CARD_DEPTH = _rows.take(_DEPTHS, WAVES)
_CARD_DIG = _rows.take(PILE_DIG.size)
_CARD_NOT_DUG = _rows.take(1)
CARD_ROWS = _rows.end

_CARD = np.dtype(
    [
        ("rows", np.uint16, 3),
        ("inputs", np.uint8, 3),
        ("once_uncovered", np.uint8, 2),  # Outputs.
        ("once_lifted", np.uint8, 3),
        ("is_top", np.bool_),
    ],
    align=True,
)
_ROUTE = np.dtype([("length", np.int32), ("cards", _CARD, MAX_CARDS)])


def find_routes(setup: Setup, positions: Positions) -> Routes:
    routes = np.empty(len(positions), _ROUTE)
    _find_routes(setup.rules_array, positions, routes)
    return routes


@kernel
def _find_routes(rules: RulesArray, positions: Positions, routes: Routes) -> None:
    survey, pool, digs = scratch(SURVEY), scratch(POOL), scratch(FACTS)
    for index in range(len(positions)):
        position, route = positions[index], routes[index]
        take_survey(rules[0], position, WAITS, survey)
        gather(rules[0], position, pool)
        route.length = 0
        for pile in range(rules[0].piles):
            digs.length = 0
            describe_digs(rules[0], position, pool, pile, digs)
            _add_pile(rules[0], position, pile, survey, digs, route)


@kernel
def _add_pile(
    rules: RulesRecord, position: Position, pile: int, survey: Survey, digs: Facts, route: Route
) -> None:
    """`digs` has a fact for each of the pile's highest breaks."""
    breaks = 0
    for level in range(position.height[pile] - 1, -1, -1):
        card, face = route.cards[route.length], card_at(position, pile, level)
        route.length += 1
        link = survey.link[pile, level]
        is_break = link >= OVER_HIGHER
        card.rows[0] = _CARD_NOT_DUG[0]
        if is_break and breaks < digs.length:
            card.rows[0] = _CARD_DIG[digs.listed[breaks].row - PILE_DIG[0, 0, 0]]
        breaks += is_break
        depth = min(survey.lifts[pile, level], _DEPTHS - 1)
        card.rows[1] = _CARD_DUE[link, int(breaks > 0), min(survey.due[face], _DUES - 1)]
        card.rows[2] = _CARD_DEPTH[depth, survey.wave[pile, level]]
        card.is_top = level == position.height[pile] - 1
        _tie(rules, face, pile, is_break, level == 0, card)


@kernel
def _tie(
    rules: RulesRecord, face: int, pile: int, is_break: bool, is_bottom: bool, card: Any
) -> None:
    rank = rank_of(face)
    card.inputs[0] = predecessor(rules, face)
    card.inputs[1] = FIRST_RANK_INPUT + rank * RANK_INPUTS + is_break
    card.inputs[2] = FIRST_PILE_INPUT + pile
    card.once_uncovered[0] = FIRST_RANK_OUTPUT + rank * RANK_OUTPUTS + _UNCOVERED
    card.once_uncovered[1] = FIRST_RANK_OUTPUT + (rank - rules.step) * RANK_OUTPUTS + _PLACES
    card.once_lifted[0] = face
    card.once_lifted[1] = FIRST_RANK_OUTPUT + rank * RANK_OUTPUTS + _LIFTED
    card.once_lifted[2] = (
        FIRST_PILE_OUTPUT + pile * PILE_OUTPUTS + (_EMPTIED if is_bottom else _DUG)
    )
