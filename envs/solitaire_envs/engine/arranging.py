"""Building a position: from a shuffled deck, or from lists of cards."""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from solitaire_envs.engine.cards import rank_of
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.machine import clear, copy_items, scratch
from solitaire_envs.engine.piles import finish_arranging
from solitaire_envs.engine.records import (
    MOVED,
    POSITION,
    Position,
    Positions,
    RulesArray,
    RulesRecord,
    rules_array,
)
from solitaire_envs.engine.shuffling import MAX_DECK, Decks, deal_words, deck_size, shuffled_decks
from solitaire_envs.rules.cards import Card
from solitaire_envs.rules.record import MAX_HEIGHT, Rules

_CARDS = np.dtype([("cards", np.int8, MAX_DECK)])


def dealt(rules: Rules, deals: Sequence[int]) -> Positions:
    """The first position of each deal."""
    positions = np.zeros(len(deals), POSITION)
    record = rules_array(rules)
    _lay_out_all(record, shuffled_decks(record, deal_words(deals)), positions)
    return positions


def arrange(
    rules: Rules,
    tableau: Sequence[Sequence[Card]],
    stock: Sequence[Card],
    moved: Collection[tuple[int, int]] = (),
) -> Positions:
    """An array of one position, which the caller has checked is possible.

    The stock is given next card first. `moved` holds the (pile, level) of each card that has left
    the place where it was dealt.
    """
    cells = np.zeros((1, rules.piles, MAX_HEIGHT), np.int8)
    for pile, cards in enumerate(tableau):
        for level, card in enumerate(cards):
            cells[0, pile, level] = card.code + MOVED * ((pile, level) in moved)
    return from_cells(rules, cells, [[card.code for card in reversed(stock)]])


def from_cells(rules: Rules, cells: NDArray[np.int8], stocks: Sequence[Sequence[int]]) -> Positions:
    """Positions from cells of shape (positions, piles, levels), and stocks that end in the next."""
    positions = np.zeros(len(cells), POSITION)
    for row, stock in enumerate(stocks):
        positions["stock"][row, : len(stock)] = stock
        positions["stock_size"][row] = len(stock)
    positions["cells"][:, : rules.piles, : cells.shape[2]] = cells
    positions["height"][:, : rules.piles] = np.count_nonzero(cells, axis=2)
    _finish_all(rules_array(rules), positions)
    return positions


@kernel
def _finish_all(rules: RulesArray, positions: Positions) -> None:
    for row in range(len(positions)):
        finish_arranging(rules[0], positions[row])


@kernel
def _lay_out_all(rules: RulesArray, decks: Decks, positions: Positions) -> None:
    for row in range(len(positions)):
        lay_out(rules[0], decks[row], positions[row])


@kernel
def lay_out(rules: RulesRecord, deck: NDArray[np.int8], position: Position) -> None:
    """Deal from the end of the deck, passing over the cards that start the foundations."""
    in_play, count = scratch(_CARDS).cards, 0
    for place in range(deck_size(rules)):
        in_play[count] = deck[place]
        count += rank_of(deck[place]) >= rules.first_rank
    clear(position.cells)
    for level in range(rules.dealt):
        for pile in range(rules.piles):
            count -= 1
            position.cells[pile, level] = in_play[count]
    for pile in range(rules.piles):
        position.height[pile] = rules.dealt
    clear(position.stock)
    copy_items(position.stock, 0, in_play, 0, count)
    position.stock_size = count
    finish_arranging(rules, position)
