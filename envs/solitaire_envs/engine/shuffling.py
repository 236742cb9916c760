"""PySolFC's numbered deals, shuffled many at a time.

Seeding one generator is a long chain of steps that each wait for the last. So every loop here has
an inner one over *lanes*, a deal in each, which the processor takes side by side.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.machine import scratch
from solitaire_envs.engine.records import RulesArray, RulesRecord
from solitaire_envs.rules.cards import KING, SUITS
from solitaire_envs.rules.record import MAX_DECKS

DealWords: TypeAlias = NDArray[np.uint32]  # (deals, DEAL_WORDS), the lowest word first.
Decks: TypeAlias = NDArray[np.int8]  # (deals, MAX_DECK), each ending where its game's cards do.
Twisters: TypeAlias = Any

DEAL_WORDS = 3  # A deal's number may pass 64 bits.
DEAL_WORD_BITS = 32
MAX_DECK = MAX_DECKS * SUITS * KING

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
_KEY_PERIOD = 6  # A key of one, two or three words repeats within this many.

LANES = 32
_VECTOR_LANES = 8
_TWISTERS = np.dtype(
    [
        ("state", np.uint32, (_STATE_WORDS + 2 * MAX_DECK, LANES)),  # Each output adds a word.
        ("key", np.uint32, (_KEY_PERIOD, LANES)),
        ("last", np.uint32, LANES),  # The word that was written last.
        ("swaps", np.int32, (MAX_DECK, LANES)),  # For each place in a deck, the one to swap with.
    ]
)


def deal_words(deals: Sequence[int]) -> DealWords:
    size = DEAL_WORDS * DEAL_WORD_BITS // 8
    packed = bytearray().join([deal.to_bytes(size, "little") for deal in deals])
    return np.frombuffer(packed, np.uint32).reshape(-1, DEAL_WORDS)


def deal_number(words: NDArray[np.uint32]) -> int:
    return int.from_bytes(words.tobytes(), "little")


def _base_state() -> NDArray[np.uint32]:
    state = [_BASE_SEED]
    for index in range(1, _STATE_WORDS):
        spread = state[-1] ^ (state[-1] >> _SPREAD_SHIFT)
        state.append((_BASE_FACTOR * spread + index) % 2**DEAL_WORD_BITS)
    return np.array(state, np.uint32)


_BASE_STATE = _base_state()


def shuffled_decks(rules: RulesArray, deals: DealWords) -> Decks:
    decks = np.empty((len(deals), MAX_DECK), np.int8)
    _shuffle_all(rules, deals, decks)
    return decks


@kernel
def deck_size(rules: RulesRecord) -> int:
    return int(rules.decks * rules.suits * (KING + 1 - rules.lowest_rank))


@kernel
def _shuffle_all(rules: RulesArray, deals: DealWords, decks: Decks) -> None:
    shuffle(rules[0], deals, decks)


@kernel
def shuffle(rules: RulesRecord, deals: DealWords, decks: Decks) -> None:
    twisters, size = scratch(_TWISTERS), deck_size(rules)
    for first in range(0, len(deals), LANES):
        lanes = min(LANES, len(deals) - first)
        for lane in range(lanes):
            _set_key(twisters, lane, deals[first + lane])
        busy_lanes = lanes + -lanes % _VECTOR_LANES  # Spare lanes cost nothing. Odd ones do.
        _seed(twisters, busy_lanes)
        _find_swaps(twisters, busy_lanes, size)
        for lane in range(lanes):
            deal, deck = deals[first + lane], decks[first + lane]
            _put_in_order(rules, deck)
            if deal[0] < _FIRST_TWISTER_DEAL and deal[1] == 0 and deal[2] == 0:
                _shuffle_microsoft(deck, size, deal[0])
            else:
                _shuffle_twister(deck, size, twisters, lane)


@kernel
def _put_in_order(rules: RulesRecord, deck: NDArray[np.int8]) -> None:
    place = 0
    for _ in range(rules.decks):
        for suit in range(rules.suits):
            for rank in range(rules.lowest_rank, KING + 1):
                deck[place] = rank * SUITS + suit
                place += 1


@kernel
def _shuffle_microsoft(deck: NDArray[np.int8], size: int, seed: int) -> None:
    for last in range(size - 1, 0, -1):
        seed = (_MICROSOFT_FACTOR * seed + _MICROSOFT_INCREMENT) & _MICROSOFT_MASK
        other = (seed >> _MICROSOFT_SHIFT) % (last + 1)
        deck[last], deck[other] = deck[other], deck[last]


@kernel
def _shuffle_twister(deck: NDArray[np.int8], size: int, twisters: Twisters, lane: int) -> None:
    for last in range(size - 1, 0, -1):
        other = twisters.swaps[last, lane]
        deck[last], deck[other] = deck[other], deck[last]


@kernel
def _set_key(twisters: Twisters, lane: int, deal: NDArray[np.uint32]) -> None:
    words = 3 if deal[2] > 0 else 2 if deal[1] > 0 else 1
    for place in range(_KEY_PERIOD):
        twisters.key[place, lane] = deal[place % words] + place % words


@kernel
def _seed(twisters: Twisters, lanes: int) -> None:
    """MT19937's `init_by_array`. Each of its two passes starts again at word 1 when it runs out."""
    state, last = twisters.state, twisters.last
    for lane in range(lanes):
        last[lane] = _BASE_STATE[0]
        state[0, lane] = _TOP_BIT
    for index in range(1, _STATE_WORDS):
        for lane in range(lanes):
            key = twisters.key[(index - 1) % _KEY_PERIOD, lane]
            last[lane] = _stir(_BASE_STATE[index], last[lane], _KEY_FACTOR) + key
            state[index, lane] = last[lane]
    for lane in range(lanes):
        key = twisters.key[(_STATE_WORDS - 1) % _KEY_PERIOD, lane]
        state[1, lane] = last[lane] = _stir(state[1, lane], last[lane], _KEY_FACTOR) + key
    for turn in range(2, _STATE_WORDS + 1):
        index = turn if turn < _STATE_WORDS else 1
        for lane in range(lanes):
            last[lane] = _stir(state[index, lane], last[lane], _STIR_FACTOR) - index
            state[index, lane] = last[lane]


@kernel
def _stir(word: int, previous: int, factor: int) -> int:
    return np.uint32(word ^ ((previous ^ (previous >> _SPREAD_SHIFT)) * factor))  # type: ignore[return-value]


@kernel
def _find_swaps(twisters: Twisters, lanes: int, size: int) -> None:
    state = twisters.state
    for index in range(2 * size):
        for lane in range(lanes):
            joined = (state[index, lane] & _TOP_BIT) | (state[index + 1, lane] & (_TOP_BIT - 1))
            twisted = (joined >> 1) ^ (-(joined & 1) & _TWIST_MATRIX)
            state[index + _STATE_WORDS, lane] = state[index + _TWIST_OFFSET, lane] ^ twisted
    for swap in range(size - 1):
        last, index = size - 1 - swap, _STATE_WORDS + 2 * swap
        for lane in range(lanes):
            high = np.int32(_temper(state[index, lane]) >> (DEAL_WORD_BITS - _HIGH_BITS))
            low = np.int32(_temper(state[index + 1, lane]) >> (DEAL_WORD_BITS - _LOW_BITS))
            uniform = (high * 2.0**_LOW_BITS + low) / 2.0 ** (_HIGH_BITS + _LOW_BITS)
            twisters.swaps[last, lane] = np.int32(uniform * (last + 1))


@kernel
def _temper(word: int) -> int:
    word ^= word >> _TEMPER_SHIFTS[0]
    word ^= (word << _TEMPER_SHIFTS[1]) & _TEMPER_MASKS[0]
    word ^= (word << _TEMPER_SHIFTS[2]) & _TEMPER_MASKS[1]
    return word ^ (word >> _TEMPER_SHIFTS[3])
