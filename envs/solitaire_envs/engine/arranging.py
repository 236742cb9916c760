"""Building a position from lists of cards."""

from collections.abc import Collection, Sequence

import numpy as np

from solitaire_envs.engine.piles import count_foundations, push
from solitaire_envs.engine.records import MOVED, POSITION, Records, rules_record
from solitaire_envs.rules.cards import Card
from solitaire_envs.rules.record import Rules


def arrange(
    rules: Rules,
    tableau: Sequence[Sequence[Card]],
    stock: Sequence[Card],
    moved: Collection[tuple[int, int]] = (),
) -> Records:
    """An array of one position, which the caller has checked is possible.

    The stock is given next card first. `moved` holds the (pile, level) of each card that has left
    the place where it was dealt.
    """
    positions = np.zeros(1, POSITION)
    position = positions[0]
    for pile, cards in enumerate(tableau):
        for level, card in enumerate(cards):
            push(position, pile, card.code + MOVED * ((pile, level) in moved))
    position["stock"][: len(stock)] = [card.code for card in reversed(stock)]
    position["stock_size"] = len(stock)
    count_foundations(rules_record(rules), position)
    return positions
