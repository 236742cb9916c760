"""The rules again, as plainly as they can be written, to test the engine against.

It shares no logic with the engine, and reads only the stated parameters of a `Rules` record.
A card is (rank, suit), which equals the package's `Card`. A move is its text.
"""

import random
from typing import NamedTuple

KING = 13


class Table(NamedTuple):
    """A position. It never changes, so it can go in a set."""

    piles: tuple
    """Each bottom card first."""
    stock: tuple
    """Next card first."""
    foundations: tuple
    """The top card of each, sorted."""

    @property
    def won(self):
        return not self.stock and not any(self.piles)

    @property
    def key(self):
        """The order of piles counts only while there is a stock."""
        return self.stock, self.piles if self.stock else tuple(sorted(self.piles))


def table_of(game):
    piles = tuple(tuple(pile) for pile in game.tableau)
    return Table(piles, tuple(game.stock), tuple(sorted(game.foundations)))


def shuffled(cards, number):
    cards = list(cards)
    twister = random.Random(number)
    state = number
    for last in range(len(cards) - 1, 0, -1):
        if number < 32000:
            state = (214013 * state + 2531011) % 2**31
            other = (state >> 16) % (last + 1)
        else:
            other = int(twister.random() * (last + 1))
        cards[last], cards[other] = cards[other], cards[last]
    return cards[::-1]


def deal(rules, number):
    ranks = range(rules.lowest_rank, KING + 1)
    deck = [(rank, suit) for suit in range(rules.suits) for rank in ranks]
    cards = shuffled(deck * rules.decks, number)
    foundations = [card for card in cards if card[0] in ranks[: rules.step]]
    rest = [card for card in cards if card not in foundations]
    on_table = rules.piles * rules.dealt
    piles = tuple(tuple(rest[pile : on_table : rules.piles]) for pile in range(rules.piles))
    return Table(piles, tuple(rest[on_table:]), tuple(sorted(foundations)))


def one_lower(rules, card):
    rank, suit = card
    return rank - rules.step, suit


def fits(rules, card, under):
    rank, suit = one_lower(rules, under)
    return card[0] == rank and (card[1] == suit or not rules.build_in_suit)


def movable_counts(rules, pile):
    """How many cards may leave the top of a pile together."""
    run = 1
    while rules.move_runs and run < len(pile) and pile[-run] == one_lower(rules, pile[-run - 1]):
        run += 1
    return range(1, run + 1) if rules.split_runs else sorted({1, run})


def legal_moves(rules, table):
    moves = ["deal"] if table.stock else []
    for source, pile in enumerate(table.piles, 1):
        if not pile:
            continue
        if one_lower(rules, pile[-1]) in table.foundations:
            moves.append(f"{source}>f")
        for count in movable_counts(rules, pile):
            for target, other in enumerate(table.piles, 1):
                takes = fits(rules, pile[-count], other[-1]) if other else rules.open_spaces
                if takes and target != source:
                    moves.append(f"{source}>{target}" + (f"x{count}" if count > 1 else ""))
    return moves


def read_move(move):
    """The source, the target (None for a foundation) and the count, with piles from 0."""
    source, rest = move.split(">")
    target, _, count = rest.partition("x")
    return int(source) - 1, None if target == "f" else int(target) - 1, int(count or 1)


def play(rules, table, move):
    """The table after a legal move."""
    piles, stock, foundations = list(table.piles), list(table.stock), list(table.foundations)
    if move == "deal":
        for pile in range(min(len(piles), len(stock))):
            piles[pile] += (stock.pop(0),)
    else:
        source, target, count = read_move(move)
        piles[source], carried = piles[source][:-count], piles[source][-count:]
        if target is None:
            foundations.remove(one_lower(rules, carried[0]))
            foundations.append(carried[0])
        else:
            piles[target] += carried
        if not piles[source] and stock:
            piles[source] = (stock.pop(0),)
    return Table(tuple(piles), tuple(stock), tuple(sorted(foundations)))
