"""Sets of actions, as a bit for each, and the moves that they stand for."""

import numpy as np
from numpy.typing import NDArray

from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.machine import WORD_BITS, shifted_down, write_64_flags
from solitaire_envs.engine.piles import leftmost_empty
from solitaire_envs.engine.records import (
    ACTION_WORDS,
    SPACE,
    ActionSet,
    MoveRecord,
    Position,
    RulesRecord,
)

_LAST_BIT = WORD_BITS - 1


@kernel
def has_action(actions: ActionSet, action: int) -> bool:
    return bool(actions[action // WORD_BITS] >> (action % WORD_BITS) & 1)


@kernel
def has_any(actions: ActionSet) -> bool:
    bits = 0
    for word in range(ACTION_WORDS):
        bits |= actions[word]
    return bits != 0


@kernel
def add_actions(actions: ActionSet, first: int, bits: int) -> None:
    """Add action `first + i` for each bit i."""
    word, offset = first // WORD_BITS, first % WORD_BITS
    actions[word] |= bits << offset
    actions[word + 1] |= bits >> 1 >> (_LAST_BIT - offset)  # No one shift may be a whole word.


@kernel
def write_flags(actions: ActionSet, flags: NDArray[np.int8]) -> None:
    """Set a byte for each action."""
    words, spare = len(flags) // WORD_BITS, len(flags) % WORD_BITS
    if words == 0:
        for action in range(spare):
            flags[action] = has_action(actions, action)
        return
    for word in range(words):
        write_64_flags(flags, word * WORD_BITS, actions[word])
    if spare > 0:  # The last 64, which overlap those before them.
        last = shifted_down(actions[words - 1], spare) | actions[words] << (WORD_BITS - spare)
        write_64_flags(flags, len(flags) - WORD_BITS, last)


@kernel
def read_action(rules: RulesRecord, position: Position, action: int, move: MoveRecord) -> None:
    """Fill in the move that a legal action stands for."""
    meaning = rules.meaning[action]
    move.action = action
    move.source = meaning.source
    move.target = meaning.target
    move.count = meaning.count
    if meaning.target >= 0:  # Only one part of a run can fit on a given card.
        move.count = position.top_kind[meaning.target] - position.top_kind[meaning.source]
    elif meaning.target == SPACE:
        move.target = leftmost_empty(rules, position)
