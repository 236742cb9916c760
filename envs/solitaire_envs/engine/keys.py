"""64-bit keys for the positions of one deal. Pile order counts only while there is a stock."""

import numpy as np

from solitaire_envs.engine.cards import card_in
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.machine import folded_product
from solitaire_envs.engine.records import MoveRecord, Position, RulesRecord

_SPLITMIX_SHIFTS = (np.uint64(30), np.uint64(27), np.uint64(31))
_SPLITMIX_FACTORS = (np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB))
_PLACE_SALT = np.uint64(0xD6E8FEB86659FD93)


@kernel
def scramble(number: int | np.uint64) -> np.uint64:
    """SplitMix64's finalizer: every bit of the result depends on every bit of the number."""
    bits = np.uint64(number)
    bits = (bits ^ (bits >> _SPLITMIX_SHIFTS[0])) * _SPLITMIX_FACTORS[0]
    bits = (bits ^ (bits >> _SPLITMIX_SHIFTS[1])) * _SPLITMIX_FACTORS[1]
    return bits ^ (bits >> _SPLITMIX_SHIFTS[2])


@kernel
def make_key(rules: RulesRecord, position: Position) -> None:
    # A sum, because under xor two equal piles would cancel.
    position.key = position.stock_size
    for pile in range(rules.piles):
        # While order counts, each pile's hash starts from a number of its own.
        pile_hash = _PLACE_SALT * np.uint64((pile + 1) * (position.stock_size > 0))
        for level in range(position.height[pile]):
            pile_hash += np.uint64(card_in(position.cells[pile, level])) * rules.level_factor[level]
        position.pile_hash[pile] = pile_hash
        position.pile_key[pile] = _pile_key(pile_hash)
        position.key += position.pile_key[pile]


@kernel
def add_to_hash(position: Position, pile: int, change: np.uint64) -> None:
    position.pile_hash[pile] += change
    pile_key = _pile_key(position.pile_hash[pile])
    position.key += pile_key - position.pile_key[pile]
    position.pile_key[pile] = pile_key


@kernel
def run_hash(rules: RulesRecord, top: int, count: int, level: int) -> np.uint64:
    """What a run that starts at `level` adds to its pile's hash."""
    return rules.run_hash[count, top] * rules.level_factor[level]  # type: ignore[no-any-return]


@kernel
def key_after(rules: RulesRecord, position: Position, move: MoveRecord) -> np.uint64:
    """The key of the afterstate of a move between piles, without making it."""
    source, target, count = move.source, move.target, move.count
    lifted = run_hash(rules, position.top[source], count, position.height[source] - count)
    laid = run_hash(rules, position.top[source], count, position.height[target])
    key: np.uint64 = position.key - position.pile_key[source] - position.pile_key[target]
    key += _pile_key(position.pile_hash[source] - lifted)
    return key + _pile_key(position.pile_hash[target] + laid)


@kernel
def _pile_key(pile_hash: np.uint64) -> np.uint64:
    """Not linear in the pile's hash, so that two piles cannot trade cards unnoticed."""
    return folded_product(pile_hash, _SPLITMIX_FACTORS[0])  # type: ignore[no-any-return]


@kernel
def key_with_stock(position: Position) -> np.uint64:
    """A key that also tells apart the positions of different deals, by the stock's order."""
    key: np.uint64 = position.key
    for place in range(position.stock_size):
        key = scramble(key + np.uint64(position.stock[place]))
    return key
