"""How each copy of each card lies, for the observations that have a row for each.

A *lie* is a number that states a card's pile, its depth, whether it has moved and whether it fits.
The piles are first laid end to end, so that one long loop can do for many short ones.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_envs.engine.cards import NO_CARD, card_in, fits
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.machine import BLOCK_BYTES, clear, copy_items, scratch
from solitaire_envs.engine.records import MAX_CARDS, MOVED, Position, RulesRecord
from solitaire_envs.rules.cards import CODES
from solitaire_envs.rules.record import MAX_HEIGHT, MAX_PILES, MAX_STOCK

Lies: TypeAlias = Any
_Line: TypeAlias = Any

LIE_SHAPE = (MAX_PILES + 1, MAX_HEIGHT + 1, 2, 2)  # Piles and depths count from 1.
LIE_COUNT = int(np.prod(LIE_SHAPE))
ON_A_FOUNDATION, IN_THE_STOCK = range(2)  # Two of the lies that no card on a pile can have.
LIE_BITS = 16  # The bits above these hold the card underneath.

LIES = np.dtype([("of_row", np.int32, 2**8), ("next_row", np.uint8, CODES)])

_GROUP = 8
_GROUPED = np.dtype([("card", np.int64, _GROUP), ("row", np.int64, _GROUP)])
_STOCK_LIES = np.full(MAX_STOCK, IN_THE_STOCK, np.int32)

_ROOM = MAX_CARDS + MAX_HEIGHT
_LINE = np.dtype(
    [
        ("lie", np.int32, _ROOM),
        *((part, np.int8, _ROOM) for part in ("cell", "under", "pile", "depth")),
    ]
)
_COUNTDOWN = np.arange(MAX_HEIGHT, -BLOCK_BYTES, -1, dtype=np.int8)
_PILE_NUMBERS = np.arange(1, MAX_PILES + 1, dtype=np.int8).repeat(BLOCK_BYTES)


@kernel
def find_lies(rules: RulesRecord, position: Position, lies: Lies) -> None:
    """The copies of a card take its rows in this order: up, on piles, in the stock."""
    line = scratch(_LINE)
    length = _lay_end_to_end(rules, position, line)
    clear(lies.of_row)
    for card in range(CODES):
        lies.next_row[card] = rules.first_row[card] + position.up[card]
    for place in range(length + -length % _GROUP):
        card, under = card_in(line.cell[place]), card_in(line.under[place])
        spot = line.pile[place] * (MAX_HEIGHT + 1) + line.depth[place]
        lie = (spot * 2 + (line.cell[place] >= MOVED)) * 2 + fits(rules, card, under)
        line.lie[place] = lie + (under << LIE_BITS)
    _give_rows(lies, line.cell, line.lie, length)
    _give_rows(lies, position.stock, _STOCK_LIES, position.stock_size)


@kernel
def _lay_end_to_end(rules: RulesRecord, position: Position, line: _Line) -> int:
    start = 0
    for pile in range(rules.piles):
        _lay_block(position, pile, 0, line, start)
        if position.height[pile] > BLOCK_BYTES:
            _lay_block(position, pile, BLOCK_BYTES, line, start + BLOCK_BYTES)
        line.under[start] = NO_CARD
        start += position.height[pile]
    for place in range(_GROUP):
        line.cell[start + place] = NO_CARD
    return start


@kernel
def _lay_block(position: Position, pile: int, level: int, line: _Line, place: int) -> None:
    """A whole block copies fastest, and the next pile overwrites the excess."""
    cells, depth = pile * MAX_HEIGHT + level, position.height[pile] - level
    copy_items(line.cell, place, position.cells, cells, BLOCK_BYTES)
    copy_items(line.under, place + 1, position.cells, cells, BLOCK_BYTES)
    copy_items(line.pile, place, _PILE_NUMBERS, pile * BLOCK_BYTES, BLOCK_BYTES)
    copy_items(line.depth, place, _COUNTDOWN, MAX_HEIGHT - depth, BLOCK_BYTES)


@kernel
def _give_rows(
    lies: Lies, cells: NDArray[np.int8], their_lies: NDArray[np.int32], count: int
) -> None:
    """Cards go in groups, because a read must wait until it is known where earlier writes go.

    The last group is filled out with NO_CARD, whose rows lie past all the real ones.
    """
    group = scratch(_GROUPED)
    for first in range(0, count, _GROUP):
        for index in range(_GROUP):
            group.card[index] = card_in(cells[first + index])
        for index in range(_GROUP):
            group.row[index] = lies.next_row[group.card[index]]
            lies.next_row[group.card[index]] = group.row[index] + 1
        for index in range(_GROUP):
            lies.of_row[group.row[index]] = their_lies[first + index]
