"""Reading and changing the piles of a position."""

import numpy as np

from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.records import MOVED, Position, RulesRecord
from solitaire_envs.rules.cards import CODES, SUITS
from solitaire_envs.rules.record import MAX_HEIGHT

_SPLITMIX_SHIFTS = (np.uint64(30), np.uint64(27), np.uint64(31))
_SPLITMIX_FACTORS = (np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB))
_CARD_BITS = MOVED - 1
_CARD_HASHES = np.random.PCG64(0).random_raw(MAX_HEIGHT * CODES)


@kernel
def scramble(number: int | np.uint64) -> np.uint64:
    """SplitMix64's finalizer: every bit of the result depends on every bit of the number."""
    bits = np.uint64(number)
    bits = (bits ^ (bits >> _SPLITMIX_SHIFTS[0])) * _SPLITMIX_FACTORS[0]
    bits = (bits ^ (bits >> _SPLITMIX_SHIFTS[1])) * _SPLITMIX_FACTORS[1]
    return bits ^ (bits >> _SPLITMIX_SHIFTS[2])


@kernel
def card_hash(card: int, level: int) -> np.uint64:
    """What a card at this height gives to its pile's hash."""
    return _CARD_HASHES[np.uint16(level * CODES + card)]  # type: ignore[no-any-return]


@kernel
def rank_of(card: int) -> int:
    return card // SUITS


@kernel
def suit_of(card: int) -> int:
    return card % SUITS


@kernel
def card_in(cell: int) -> int:
    return cell & _CARD_BITS


@kernel
def card_at(position: Position, pile: int, level: int) -> int:
    return card_in(position.cells[np.uint8(pile), np.uint8(level)])


@kernel
def has_moved(position: Position, pile: int, level: int) -> bool:
    return bool(position.cells[np.uint8(pile), np.uint8(level)] >= MOVED)


@kernel
def top_card(position: Position, pile: int) -> int:
    return card_at(position, pile, position.height[np.uint8(pile)] - 1)


@kernel
def push(position: Position, pile: int, cell: int) -> None:
    place = np.uint8(pile)
    level = position.height[place]
    position.cells[place, np.uint8(level)] = cell
    position.pile_hash[place] ^= card_hash(card_in(cell), level)
    position.height[place] += 1


@kernel
def pop(position: Position, pile: int) -> int:
    level = position.height[pile] - 1
    card = card_at(position, pile, level)
    position.cells[pile, level] = 0
    position.pile_hash[pile] ^= card_hash(card, level)
    position.height[pile] = level
    return card


@kernel
def clear_piles(rules: RulesRecord, position: Position) -> None:
    for pile in range(rules.piles):
        for level in range(position.height[pile]):
            position.cells[pile, level] = 0
        position.height[pile] = 0
        position.pile_hash[pile] = 0


@kernel
def count_foundations(rules: RulesRecord, position: Position) -> None:
    """Work out the foundations: they hold whatever the piles and the stock do not."""
    position.up[:] = rules.decks
    position.cards_left = position.stock_size
    for place in range(position.stock_size):
        position.up[position.stock[place]] -= 1
    for pile in range(rules.piles):
        position.cards_left += position.height[pile]
        for level in range(position.height[pile]):
            position.up[card_at(position, pile, level)] -= 1


@kernel
def leftmost_empty(rules: RulesRecord, position: Position) -> int:
    """The first empty pile, or `rules.piles` if there is none."""
    for pile in range(rules.piles):
        if position.height[pile] == 0:
            return pile
    return int(rules.piles)
