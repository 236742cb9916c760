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
    source, target = int(np.uint8(move.source)), int(np.uint8(move.target))
    source_hash, target_hash = position.pile_hash[source], position.pile_hash[target]
    key -= _pile_key(position, source, source_hash) + _pile_key(position, target, target_hash)
    level, new_level = position.height[source] - move.count, position.height[target]
    while level < position.height[source]:
        card = card_at(position, source, level)
        source_hash ^= card_hash(card, level)
        target_hash ^= card_hash(card, new_level)
        level += 1
        new_level += 1
    return key + _pile_key(position, source, source_hash) + _pile_key(position, target, target_hash)


@kernel
def _pile_key(position: Position, pile: int, pile_hash: np.uint64) -> np.uint64:
    """Not linear in the pile's hash, so that two piles cannot trade cards unnoticed."""
    place = pile if position.stock_size > 0 else 0
    product = pile_hash * (_ODD_FACTOR + np.uint64(2 * place))
    return product ^ (product >> _HALF_WORD)
