"""The structured types that kernels read. Their sizes are fixed, so one build serves every game.

Small fields are signed, because numba wraps unsigned arithmetic in silence.
"""

import functools
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_envs.rules.cards import CODES, KING
from solitaire_envs.rules.record import MAX_HEIGHT, MAX_PILES, MAX_STOCK, Rules

# numba gives a record's fields as attributes, which no NumPy type describes.
RulesRecord: TypeAlias = Any
Position: TypeAlias = Any
MoveList: TypeAlias = Any
MoveRecord: TypeAlias = Any
Records: TypeAlias = NDArray[Any]

MAX_ACTIONS = MAX_PILES * (MAX_PILES + KING)
MOVED = 64  # Added to a card's code once it has left the place where it was dealt.

_RULES_FIELDS = (
    "decks",
    "piles",
    "dealt",
    "step",
    "build_in_suit",
    "split_runs",
    "open_spaces",
    "suits",
    "lowest_rank",
    "first_rank",
    "cards",
    "longest_run",
    "tallest",
    "first_space_action",
    "actions",
)
RULES = np.dtype([(field, np.int64) for field in _RULES_FIELDS], align=True)

POSITION = np.dtype(
    [
        ("pile_hash", np.uint64, MAX_PILES),
        ("cards_left", np.int16),  # Not yet on a foundation.
        ("stock_size", np.int16),
        ("height", np.int8, MAX_PILES),
        ("up", np.int8, CODES),  # Copies of each card that are out of play.
        ("stock", np.int8, MAX_STOCK),  # Next card last.
        ("cells", np.int8, (MAX_PILES, MAX_HEIGHT)),  # Bottom card first, and 0 above the top.
    ],
    align=True,
)

MOVE = np.dtype(
    [("action", np.int16), ("source", np.int8), ("target", np.int8), ("count", np.int8)],
    align=True,
)

MOVE_LIST = np.dtype(
    [
        ("takers", np.int16, CODES),  # Scratch: a bit for each pile that would take a card.
        ("length", np.int16),
        ("moves", MOVE, MAX_ACTIONS),
    ],
    align=True,
)


def new_record(dtype: np.dtype[np.void]) -> Any:
    """One zeroed record, which a kernel can change in place."""
    return np.zeros(1, dtype)[0]


@functools.cache
def rules_array(rules: Rules) -> Records:
    """The rules as an array of one record."""
    return np.array([tuple(getattr(rules, field) for field in _RULES_FIELDS)], RULES)


def rules_record(rules: Rules) -> RulesRecord:
    return rules_array(rules)[0]
