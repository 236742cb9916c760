"""The structured types that kernels read. Their sizes are fixed, so one build serves every game.

Small fields are signed, because numba wraps unsigned arithmetic in silence.
"""

import functools
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_envs.engine.machine import PILE_LANES, WORD_BITS
from solitaire_envs.rules.cards import CODES, KING, SUITS, Card
from solitaire_envs.rules.moves import FOUNDATION, STOCK
from solitaire_envs.rules.record import MAX_DECKS, MAX_HEIGHT, MAX_PILES, MAX_STOCK, Rules

# numba gives a record's fields as attributes, which no NumPy type describes.
RulesRecord: TypeAlias = Any
Position: TypeAlias = Any
MoveRecord: TypeAlias = Any
MoveList: TypeAlias = Any
Settings: TypeAlias = Any  # An env's rules and options.
# Arrays of those records. An array of one crosses from Python many times faster than a record.
RulesArray: TypeAlias = NDArray[Any]
Positions: TypeAlias = NDArray[Any]

ActionSet: TypeAlias = NDArray[np.int64]  # A bit for each action.
Actions: TypeAlias = NDArray[np.int64]
Masks: TypeAlias = NDArray[np.bool_]  # (rows, actions)
Observations: TypeAlias = NDArray[Any]
Rows: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]

MAX_ACTIONS = MAX_PILES * (MAX_PILES + KING)
ACTION_WORDS = MAX_ACTIONS // WORD_BITS + 1
MAX_CARDS = MAX_DECKS * SUITS * KING
MOVED = 64  # Added to a card's code once it has left the place where it was dealt.
SPACE = -3  # The target of an action to an empty pile, whichever that is.
_HASH_BASE = 0x9E3779B97F4A7C15
_HASH_POWERS = np.array([pow(_HASH_BASE, n, 2**64) for n in range(MAX_HEIGHT + 1)], np.uint64)

MOVE = np.dtype(
    [("action", np.int16), ("source", np.int8), ("target", np.int8), ("count", np.int8)],
    align=True,
)
MOVE_LIST = np.dtype(
    [("actions", np.int64, ACTION_WORDS), ("length", np.int64), ("moves", MOVE, MAX_ACTIONS)],
    align=True,
)

_PARAMETERS = (
    "decks",
    "piles",
    "dealt",
    "step",
    "build_in_suit",
    "move_runs",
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
RULES = np.dtype(
    [
        *((parameter, np.int64) for parameter in _PARAMETERS),
        ("gap", np.int8),  # Between the codes of neighbours in a run.
        ("fit_bits", np.int8),  # The bits of a card's code that decide where it fits.
        ("kind", np.int8, CODES),  # A card fits on those whose kind is one more than its own.
        ("first_row", np.uint8, CODES),  # Of each card, in a list of every copy in play.
        ("between_piles", np.int64, ACTION_WORDS),  # The actions that a later one could undo.
        (
            "level_factor",
            np.uint64,
            MAX_HEIGHT,
        ),  # A pile's hash is the sum of its cards times these.
        ("run_hash", np.uint64, (KING, MOVED)),  # By length and top card, for a factor of 1.
        ("meaning", MOVE, MAX_ACTIONS),  # Of each action, as far as no position is needed.
    ],
    align=True,
)

POSITION = np.dtype(
    [
        ("cells", np.int8, (MAX_PILES, MAX_HEIGHT)),  # Bottom card first, and 0 above the top.
        ("stock", np.int8, MAX_STOCK),  # Next card last.
        ("stock_size", np.int16),
        # The rest follows from those, and is kept up to date because it is asked for so often.
        ("cards_left", np.int16),  # Not yet on a foundation.
        ("wanted", np.int64),  # A bit for each card that a foundation would take.
        ("up", np.int8, CODES),  # Copies of each card that are out of play.
        ("height", np.int8, PILE_LANES),
        ("breaks", np.int8, PILE_LANES),  # Cards that do not fit on the card under them.
        ("top", np.int8, PILE_LANES),  # This and the next two are 0 for an empty pile.
        ("top_kind", np.int8, PILE_LANES),
        ("run", np.int8, PILE_LANES),  # The most cards that could move together.
        ("pile_hash", np.uint64, MAX_PILES),
        ("pile_key", np.uint64, MAX_PILES),
        ("key", np.uint64),
    ],
    align=True,
)


@functools.cache
def rules_array(rules: Rules) -> RulesArray:
    """The rules as an array of one record."""
    records = np.zeros(1, RULES)
    for parameter in _PARAMETERS:
        records[parameter] = getattr(rules, parameter)
    records["gap"] = rules.step * SUITS
    records["fit_bits"] = -1 if rules.build_in_suit else -SUITS
    records["kind"] = [_kind(rules, Card.from_code(code)) for code in range(CODES)]
    records["first_row"] = MAX_CARDS
    for place, card in enumerate(rules.faces):
        records["first_row"][0, card.code] = place * rules.decks
    records["level_factor"] = _HASH_POWERS[1:]
    for length in range(1, KING):
        cards = np.add.outer(np.arange(MOVED), rules.step * SUITS * np.arange(length)[::-1])
        records["run_hash"][0, length] = cards.astype(np.uint64) @ _HASH_POWERS[:length]
    meanings = [(action, *move) for action, move in enumerate(_meanings(rules))]
    records["meaning"][0, : rules.actions] = meanings
    between = sum(
        1 << action for action, _, target, _ in meanings if target >= 0 or target == SPACE
    )
    records["between_piles"] = np.frombuffer(between.to_bytes(8 * ACTION_WORDS, "little"), np.int64)
    return records


def _kind(rules: Rules, card: Card) -> int:
    """Cards that can be built on each other get consecutive numbers."""
    steps, parity = divmod(card.rank, rules.step)
    family = parity + rules.step * card.suit * rules.build_in_suit
    return family * ((KING + 1) // rules.step) + steps


def _meanings(rules: Rules) -> list[tuple[int, int, int]]:
    """The source, target and count of each action. A move onto a card has its count found later."""
    piles, counts = range(rules.piles), range(1, rules.longest_run + 1)
    between = [(one, FOUNDATION if one == other else other, 1) for one in piles for other in piles]
    deal = [(STOCK, STOCK, 1)] if rules.stock else []
    return between + deal + [(source, SPACE, count) for source in piles for count in counts]


def copy_records(records: NDArray[Any]) -> NDArray[Any]:
    # NumPy copies a structured array field by field, which is many times slower than by bytes.
    return np.frombuffer(bytearray(records.tobytes()), records.dtype)


def join_records(parts: list[NDArray[Any]]) -> NDArray[Any]:
    return np.frombuffer(
        bytearray().join(part.view(np.uint8).data for part in parts), parts[0].dtype
    )
