"""What a player sees. Nothing here depends on the order of the stock."""

import numpy as np
from numpy.typing import NDArray

from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.moves import can_go_up, fits, run_length
from solitaire_envs.engine.piles import (
    card_at,
    clear_piles,
    count_foundations,
    has_moved,
    push,
    rank_of,
    suit_of,
    top_card,
)
from solitaire_envs.engine.records import MOVED, Position, RulesRecord
from solitaire_envs.rules.cards import ACE, CODES, KING, SUITS
from solitaire_envs.rules.record import MAX_HEIGHT, MAX_PILES, Rules

OBSERVATIONS: dict[str, type] = {"features": np.float32, "cards": np.int8}

# "cards": the piles, their heights, the copies up of each card, then these.
HIGHEST_CELL = MOVED + CODES - 1
IDLE_BASE = 100  # The idle count is written as two digits in this base, to fit int8.
_FIRST_CODE = ACE * SUITS
_FACES = KING * SUITS
_STOCK_SIZE, _IDLE_HIGH, _IDLE_LOW = range(3)
_CARDS_TAIL = 3

# "features": a block for each pile, a block for each copy of each card, the stock and idle count.
_TOP_RANK = 0
_TOP_SUIT = _TOP_RANK + KING
_TOP_GOES_UP, _HEIGHT, _RUN, _BREAKS, _PILE_BLOCK = range(_TOP_SUIT + SUITS, _TOP_SUIT + SUITS + 5)
_IS_UP, _IN_STOCK, _PILE, _NEARNESS, _HAS_MOVED, _FITS, _COPY_BLOCK = range(7)
_FEATURES_TAIL = 2


def observation_size(rules: Rules, observation: str) -> int:
    if observation == "cards":
        return rules.piles * (rules.tallest + 1) + _FACES + _CARDS_TAIL
    return rules.piles * _PILE_BLOCK + rules.cards * _COPY_BLOCK + _FEATURES_TAIL


@kernel
def write_cards(rules: RulesRecord, position: Position, idle: int, out: NDArray[np.int8]) -> None:
    for pile in range(rules.piles):
        rest = out[pile * rules.tallest :]
        # A fixed length copies fastest, and what comes next overwrites the excess.
        if len(rest) >= MAX_HEIGHT:
            _copy(position.cells[pile], rest, MAX_HEIGHT)
        else:
            _copy(position.cells[pile], rest, rules.tallest)
    heights = out[rules.piles * rules.tallest :]
    _copy(position.height, heights, MAX_PILES)
    up = heights[rules.piles :]
    _copy(position.up[_FIRST_CODE:], up, _FACES)
    tail = up[_FACES:]
    tail[_STOCK_SIZE] = position.stock_size
    tail[_IDLE_HIGH] = idle // IDLE_BASE
    tail[_IDLE_LOW] = idle % IDLE_BASE


@kernel
def _copy(source: NDArray[np.int8], target: NDArray[np.int8], length: int) -> None:
    for index in range(length):
        target[index] = source[index]


@kernel
def read_cards(rules: RulesRecord, observation: NDArray[np.int8], position: Position) -> None:
    """Rebuild the position that a "cards" observation shows, with its stock sorted."""
    heights = observation[rules.piles * rules.tallest :]
    up = heights[rules.piles :]
    clear_piles(rules, position)
    position.stock_size = 0
    for pile in range(rules.piles):
        for level in range(heights[pile]):
            push(position, pile, observation[pile * rules.tallest + level])
    count_foundations(rules, position)
    for card in range(_FIRST_CODE, CODES):
        for _ in range(position.up[card] - up[card - _FIRST_CODE]):
            position.stock[position.stock_size] = card
            position.stock_size += 1
    count_foundations(rules, position)


@kernel
def write_features(
    rules: RulesRecord, position: Position, idle_share: float, out: NDArray[np.float32]
) -> None:
    out[:] = 0
    copies = out[rules.piles * _PILE_BLOCK :]
    _write_cards_out_of_sight(rules, position, copies)
    # How many copies of each card the piles have shown so far: bit `card` of these two digits.
    ones = twos = 0
    for pile in range(rules.piles):
        breaks = under = 0
        for level in range(position.height[pile]):
            card = card_at(position, pile, level)
            copy = position.up[np.uint8(card)] + (ones >> card & 1) + 2 * (twos >> card & 1)
            twos |= ones & (1 << card)
            ones ^= 1 << card
            in_order = fits(rules, card, under)
            block = _block_of(rules, card, copy)
            copies[block + _IN_STOCK] = 0
            copies[block + _PILE] = (pile + 1) / rules.piles
            copies[block + _NEARNESS] = 1 / (position.height[pile] - level)
            copies[block + _HAS_MOVED] = has_moved(position, pile, level)
            copies[block + _FITS] = in_order
            breaks += level > 0 and not in_order
            under = card
        if position.height[pile] > 0:
            _write_pile(rules, position, pile, breaks, out[pile * _PILE_BLOCK :])
    out[-2] = position.stock_size / rules.cards
    out[-1] = idle_share


@kernel
def _write_pile(
    rules: RulesRecord, position: Position, pile: int, breaks: int, block: NDArray[np.float32]
) -> None:
    top = top_card(position, pile)
    block[_TOP_RANK + rank_of(top) - ACE] = 1
    block[_TOP_SUIT + suit_of(top)] = 1
    block[_TOP_GOES_UP] = can_go_up(rules, position, top)
    block[_HEIGHT] = position.height[pile] / rules.tallest
    block[_RUN] = run_length(rules, position, pile) / rules.longest_run
    block[_BREAKS] = breaks / rules.tallest


@kernel
def _block_of(rules: RulesRecord, card: int, copy: int) -> int:
    face = (rank_of(card) - rules.first_rank) * rules.suits + suit_of(card)
    return int(np.uint16((face * rules.decks + copy) * _COPY_BLOCK))


@kernel
def _write_cards_out_of_sight(
    rules: RulesRecord, position: Position, copies: NDArray[np.float32]
) -> None:
    """Mark the copies that are up, and the rest as in the stock until a pile claims them."""
    for copy in range(rules.decks):
        for suit in range(rules.suits):
            for rank in range(rules.first_rank, KING + 1):
                card = rank * SUITS + suit
                place = _IS_UP if copy < position.up[np.uint8(card)] else _IN_STOCK
                copies[_block_of(rules, card, copy) + place] = 1
