"""The moves that the move network considers, and what it knows of each besides its afterstate."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_agents.hand_made.shortlist import shortlist
from solitaire_envs import States
from solitaire_envs.engine.afterstates import count_allowed
from solitaire_envs.engine.cards import fits
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.episode import PLAYING, Episodes, SettingsArray
from solitaire_envs.engine.machine import copy_record, scratch
from solitaire_envs.engine.moves import list_moves, makes_progress, move_cards
from solitaire_envs.engine.piles import card_at, card_under
from solitaire_envs.engine.records import (
    MOVE_LIST,
    POSITION,
    MoveRecord,
    Position,
    Positions,
    RulesRecord,
)
from solitaire_envs.engine.rewards import score
from solitaire_envs.game.setup import Setup
from solitaire_envs.game.states import episodes_of
from solitaire_envs.rules.moves import FOUNDATION, STOCK

Candidates: TypeAlias = NDArray[Any]

# A move between piles has a kind for each combination of three flags.
DEAL_MOVE, _GOES_UP, _BETWEEN_PILES = range(3)
_PROGRESSES, _LEAVES_A_FIT, _SPLITS_A_RUN = 1, 2, 4
KINDS = _BETWEEN_PILES + 8

_CANDIDATE = np.dtype(
    [
        ("row", np.int64),
        ("action", np.int64),
        ("kind", np.int64),
        ("idle", np.float32),
        ("score_before", np.float32),
    ]
)


def shortlisted(setup: Setup, states: States) -> tuple[Candidates, Positions]:
    """The shortlisted moves, by row and then by action, and the afterstate of each."""
    most = count_allowed(episodes_of(states))
    candidates, afterstates = np.empty(most, _CANDIDATE), setup.recycler.empty((most,), POSITION)
    count = _list_candidates(setup.settings, episodes_of(states), candidates, afterstates)
    return candidates[:count], afterstates[:count]


@kernel
def _list_candidates(
    settings: SettingsArray,
    episodes: Episodes,
    candidates: Candidates,
    afterstates: Positions,
) -> int:
    rules, listed = settings[0].rules, scratch(MOVE_LIST)
    count = 0
    for row in range(len(episodes)):
        if episodes[row].end != PLAYING:
            continue
        position = episodes[row].position
        list_moves(rules, position, episodes[row].allowed, listed)
        shortlist(rules, position, listed)
        for index in range(listed.length):
            move = listed.moves[index]
            candidate = candidates[count]
            candidate.row = row
            candidate.action = move.action
            candidate.kind = _kind(rules, position, move)
            candidate.idle = episodes[row].idle
            candidate.score_before = score(rules, position, settings[0].reward)
            copy_record(afterstates[count], position)
            move_cards(rules, afterstates[count], move.source, move.target, move.count)
            count += 1
    return count


@kernel
def _kind(rules: RulesRecord, position: Position, move: MoveRecord) -> int:
    if move.source == STOCK:
        return DEAL_MOVE
    if move.target == FOUNDATION:
        return _GOES_UP
    level = position.height[move.source] - move.count
    card, under = card_at(position, move.source, level), card_under(position, move.source, level)
    kind = _BETWEEN_PILES + _PROGRESSES * makes_progress(position, move)
    kind += _LEAVES_A_FIT * fits(rules, card, under)
    return int(kind + _SPLITS_A_RUN * (move.count < position.run[move.source]))
