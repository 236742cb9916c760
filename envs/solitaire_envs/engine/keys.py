"""64-bit keys for the positions of one deal. Pile order counts only while there is a stock."""

import numpy as np

from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.piles import card_at, card_hash, scramble
from solitaire_envs.engine.records import MoveRecord, Position, RulesRecord

_ODD_FACTOR = np.uint64(0xD6E8FEB86659FD93)
_HALF_WORD = np.uint64(32)


@kernel
def position_key(rules: RulesRecord, position: Position) -> np.uint64:
    # A sum, because under xor two equal piles would cancel.
    key = scramble(position.stock_size)
    for pile in range(rules.piles):
        key += _pile_key(position, pile, position.pile_hash[pile])
    return key


@kernel
def key_after(position: Position, key: np.uint64, move: MoveRecord) -> np.uint64:
    """The key after a move between piles that reveals nothing, without making it."""
    source_hash = position.pile_hash[move.source]
    target_hash = position.pile_hash[move.target]
    key -= _pile_key(position, move.source, source_hash)
    key -= _pile_key(position, move.target, target_hash)
    first_level = position.height[move.source] - move.count
    for offset in range(move.count):
        card = card_at(position, move.source, first_level + offset)
        source_hash ^= card_hash(card, first_level + offset)
        target_hash ^= card_hash(card, position.height[move.target] + offset)
    key += _pile_key(position, move.source, source_hash)
    return key + _pile_key(position, move.target, target_hash)


@kernel
def _pile_key(position: Position, pile: int, pile_hash: np.uint64) -> np.uint64:
    """Not linear in the pile's hash, so that two piles cannot trade cards unnoticed."""
    place = pile if position.stock_size > 0 else 0
    product = pile_hash * (_ODD_FACTOR + np.uint64(2 * place))
    return product ^ (product >> _HALF_WORD)
