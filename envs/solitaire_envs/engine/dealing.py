"""PySolFC's numbered deals.

A deal number may pass 64 bits, so kernels take it as three 32-bit words, lowest first.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from solitaire_envs.engine.compiling import allocating_kernel, kernel
from solitaire_envs.engine.piles import (
    clear_piles,
    count_foundations,
    push,
    rank_of,
)
from solitaire_envs.engine.records import Position, RulesRecord
from solitaire_envs.rules.cards import KING, SUITS

DEAL_WORDS = 3
WORD_BITS = 32
WORD_MASK = 2**WORD_BITS - 1

# Deals below this number use the generator of Microsoft's C library.
_FIRST_TWISTER_DEAL = 32_000
_MICROSOFT_FACTOR = 214_013
_MICROSOFT_INCREMENT = 2_531_011
_MICROSOFT_MASK = 2**31 - 1
_MICROSOFT_SHIFT = 16

# The rest use Python's `random.Random`: the Mersenne Twister, MT19937.
_STATE_WORDS = 624
_TWIST_OFFSET = 397
_TWIST_MATRIX = 0x9908B0DF
_TOP_BIT = 0x80000000
_BASE_SEED = 19_650_218
_BASE_FACTOR = 1_812_433_253
_KEY_FACTOR = 1_664_525
_STIR_FACTOR = 1_566_083_941
_SPREAD_SHIFT = 30
_TEMPER_SHIFTS = (11, 7, 15, 18)
_TEMPER_MASKS = (0x9D2C5680, 0xEFC60000)
_HIGH_BITS = 27  # A double takes its 53 bits from the tops of two outputs.
_LOW_BITS = 26


def deal_words(deals: Sequence[int]) -> NDArray[np.int64]:
    """Shape (deals, DEAL_WORDS)."""
    packed = b"".join(deal.to_bytes(DEAL_WORDS * WORD_BITS // 8, "little") for deal in deals)
    return np.frombuffer(packed, "<u4").reshape(-1, DEAL_WORDS).astype(np.int64)


def deal_number(words: NDArray[np.int64]) -> int:
    return int.from_bytes(words.astype("<u4").tobytes(), "little")


def _base_state() -> NDArray[np.int64]:
    state = [_BASE_SEED]
    for index in range(1, _STATE_WORDS):
        spread = state[-1] ^ (state[-1] >> _SPREAD_SHIFT)
        state.append((_BASE_FACTOR * spread + index) & WORD_MASK)
    return np.array(state, np.int64)


_BASE_STATE = _base_state()


@allocating_kernel
def lay_out(rules: RulesRecord, position: Position, deal: NDArray[np.int64]) -> None:
    """Set up the first position of a deal."""
    ranks = KING + 1 - rules.lowest_rank
    deck = np.empty(rules.decks * rules.suits * ranks, np.int8)
    place = 0
    for _ in range(rules.decks):
        for suit in range(rules.suits):
            for rank in range(rules.lowest_rank, KING + 1):
                deck[place] = rank * SUITS + suit
                place += 1
    if deal[0] < _FIRST_TWISTER_DEAL and deal[1] == 0 and deal[2] == 0:
        _shuffle_microsoft(deck, deal[0])
    else:
        _shuffle_twister(deck, _seeded_state(deal))
    _deal_from(rules, position, deck)


@kernel
def _deal_from(rules: RulesRecord, position: Position, deck: NDArray[np.int8]) -> None:
    """Deal from the end of the deck, passing over the cards that start the foundations."""
    clear_piles(rules, position)
    position.stock[:] = 0
    stock_size = rules.cards - rules.piles * rules.dealt
    position.stock_size = stock_size
    left = rules.cards
    pile = 0
    for place in range(len(deck) - 1, -1, -1):
        if rank_of(deck[place]) < rules.first_rank:
            continue
        left -= 1
        if left < stock_size:
            position.stock[left] = deck[place]
        else:
            push(position, pile, deck[place])
            pile = pile + 1 if pile + 1 < rules.piles else 0
    count_foundations(rules, position)


@kernel
def _shuffle_microsoft(deck: NDArray[np.int8], seed: int) -> None:
    for last in range(len(deck) - 1, 0, -1):
        seed = (_MICROSOFT_FACTOR * seed + _MICROSOFT_INCREMENT) & _MICROSOFT_MASK
        other = (seed >> _MICROSOFT_SHIFT) % (last + 1)
        deck[last], deck[other] = deck[other], deck[last]


@kernel
def _shuffle_twister(deck: NDArray[np.int8], state: NDArray[np.int64]) -> None:
    drawn = 0
    for last in range(len(deck) - 1, 0, -1):
        high = _twister_output(state, drawn) >> (WORD_BITS - _HIGH_BITS)
        low = _twister_output(state, drawn + 1) >> (WORD_BITS - _LOW_BITS)
        drawn += 2
        uniform = ((high << _LOW_BITS) + low) / (1 << (_HIGH_BITS + _LOW_BITS))
        other = int(uniform * (last + 1))
        deck[last], deck[other] = deck[other], deck[last]


@allocating_kernel
def _seeded_state(deal: NDArray[np.int64]) -> NDArray[np.int64]:
    """MT19937's `init_by_array`, with the deal's words as the key."""
    key_words = DEAL_WORDS
    while deal[key_words - 1] == 0:
        key_words -= 1
    state = _BASE_STATE.copy()
    word = state[0]
    index = 1
    key = 0
    for _ in range(_STATE_WORDS):
        word = (_stir(state[index], word, _KEY_FACTOR) + deal[key] + key) & WORD_MASK
        state[index] = word
        index = index + 1 if index + 1 < _STATE_WORDS else 1
        key = key + 1 if key + 1 < key_words else 0
    for _ in range(_STATE_WORDS - 1):
        word = (_stir(state[index], word, _STIR_FACTOR) - index) & WORD_MASK
        state[index] = word
        index = index + 1 if index + 1 < _STATE_WORDS else 1
    state[0] = _TOP_BIT
    return state


@kernel
def _stir(word: int, previous: int, factor: int) -> int:
    return word ^ ((previous ^ (previous >> _SPREAD_SHIFT)) * factor)


@kernel
def _twister_output(state: NDArray[np.int64], index: int) -> int:
    """Output number `index`, asked for in order. No deck needs more than one pass of the state."""
    joined = (state[index] & _TOP_BIT) | (state[index + 1] & (_TOP_BIT - 1))
    far = state[(index + _TWIST_OFFSET) % _STATE_WORDS]
    word = far ^ (joined >> 1) ^ ((joined & 1) * _TWIST_MATRIX)
    state[index] = word
    word ^= word >> _TEMPER_SHIFTS[0]
    word ^= (word << _TEMPER_SHIFTS[1]) & _TEMPER_MASKS[0]
    word ^= (word << _TEMPER_SHIFTS[2]) & _TEMPER_MASKS[1]
    return int(word ^ (word >> _TEMPER_SHIFTS[3]))
