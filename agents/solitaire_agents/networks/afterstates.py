"""From "cards" observations to the position that each allowed move leads to, before any reveal."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.moves import fits, list_moves, makes_progress, move_cards, run_length
from solitaire_envs.engine.observations import IDLE_BASE, read_cards
from solitaire_envs.engine.piles import card_at
from solitaire_envs.engine.records import (
    MOVE_LIST,
    POSITION,
    MoveList,
    MoveRecord,
    Position,
    Records,
    RulesRecord,
)
from solitaire_envs.engine.rewards import SHAPED_REWARD, score
from solitaire_envs.engine.safe_moves import is_idle_split, safe_pile
from solitaire_envs.rules.moves import FOUNDATION, STOCK

# A move between piles has a kind for each combination of three flags.
DEALS, GOES_UP, _BETWEEN_PILES = range(3)
_PROGRESSES, _LEAVES_A_FIT, _SPLITS_A_RUN = 1, 2, 4
MOVE_KINDS = _BETWEEN_PILES + 8
_LAST_RESORT, _ORDINARY, _SAFE = range(3)

CANDIDATE = np.dtype(
    [("row", np.int64), ("action", np.int64), ("kind", np.int64), ("idle", np.float32)], align=True
)
WORKSPACE = np.dtype([("position", POSITION), ("legal", MOVE_LIST)], align=True)


class Afterstates(NamedTuple):
    candidates: Records  # One for each allowed move, with the row of its observation.
    positions: Records  # Where each leads.
    scores: NDArray[np.float32]  # For each observation, the score whose rise is the reward.


@kernel
def list_afterstates(
    rules: Records,
    reward: int,
    observations: NDArray[np.int8],
    masks: NDArray[np.bool_],
    workspaces: Records,
    candidates: Records,
    positions: Records,
    scores: NDArray[np.float32],
) -> int:
    """Fill the last three arrays, and return the number of candidates."""
    position, legal = workspaces[0].position, workspaces[0].legal
    count = 0
    for row in range(len(observations)):
        read_cards(rules[0], observations[row], position)
        scores[row] = score(rules[0], position, reward)
        list_moves(rules[0], position, legal, False)
        _shortlist(rules[0], position, masks[row], legal)
        for index in range(legal.length):
            move = legal.moves[index]
            candidate = candidates[count]
            candidate.row = row
            candidate.action = move.action
            candidate.kind = _kind(rules[0], position, move)
            candidate.idle = observations[row, -2] * IDLE_BASE + observations[row, -1]
            positions[count] = position
            move_cards(positions[count], move.source, move.target, move.count)
            count += 1
    return count


@kernel
def _shortlist(
    rules: RulesRecord, position: Position, mask: NDArray[np.bool_], legal: MoveList
) -> None:
    """Of the allowed moves, keep only a safe one if there is one. Idle splits are a last resort."""
    safe = safe_pile(rules, position)
    kept = 0
    best_tier = _LAST_RESORT
    for index in range(legal.length):
        move = legal.moves[index]
        if not mask[move.action]:
            continue
        tier = _LAST_RESORT if is_idle_split(rules, position, move) else _ORDINARY
        if move.source == safe and move.target == FOUNDATION:
            tier = _SAFE
        if tier > best_tier:
            best_tier, kept = tier, 0
        if tier == best_tier:
            legal.moves[kept] = move
            kept += 1
    legal.length = kept


@kernel
def score_all(rules: Records, reward: int, positions: Records, scores: NDArray[np.float32]) -> None:
    """What each position would score as a loss. By then the stock is gone, so it costs nothing."""
    for index in range(len(positions)):
        scores[index] = score(rules[0], positions[index], reward)
        if reward == SHAPED_REWARD:
            scores[index] += positions[index].stock_size / rules[0].cards


@kernel
def _kind(rules: RulesRecord, position: Position, move: MoveRecord) -> int:
    if move.source == STOCK:
        return DEALS
    if move.target == FOUNDATION:
        return GOES_UP
    kind = _BETWEEN_PILES + _PROGRESSES * makes_progress(position, move)
    level = position.height[move.source] - move.count
    if level > 0:
        under = card_at(position, move.source, level - 1)
        kind += _LEAVES_A_FIT * fits(rules, card_at(position, move.source, level), under)
    return int(kind + _SPLITS_A_RUN * (move.count < run_length(rules, position, move.source)))
