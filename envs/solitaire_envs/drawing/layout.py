"""Where each card lies on the table."""

import math
from typing import TypeAlias

from solitaire_envs.drawing.cards import HEIGHT, INDEX_HEIGHT, INDEX_WIDTH, WIDTH
from solitaire_envs.rules.record import Rules

Point: TypeAlias = tuple[int, int]

RAIL = 8  # The wooden edge, which is deeper at the top to hold the caption.
CAPTION_HEIGHT = 36
_MARGIN = RAIL + 10
_GAP = 10
_NARROWEST = 640
_PILE_NUMBER_HEIGHT = 30
_WIDEST_FAN = 21
_MOST_ROWS = 30  # A taller pile lies in rows of two or three cards, so that each can be read.


class Layout:
    def __init__(self, rules: Rules, tallest: int | None = None) -> None:
        """`tallest` is the pile to leave room for, if not the tallest that the rules allow."""
        self._piles = rules.piles
        widest_pile = WIDTH + (_abreast(rules.tallest) - 1) * INDEX_WIDTH
        self._inner_width = _even(max(_NARROWEST, rules.piles * (widest_pile + _GAP)))

        self._stock_slots = 1.5 if rules.stock else 0  # The stock, and a gap beside it.
        slots = self._stock_slots + rules.decks * rules.suits * rules.step
        self._slot_width = self._inner_width / slots
        self.foundation_width = min(WIDTH, int(self._slot_width) - _GAP // 2)
        self.foundation_height = self.foundation_width * HEIGHT // WIDTH
        self._foundation_top = CAPTION_HEIGHT + _MARGIN - RAIL
        self._pile_top = self._foundation_top + self.foundation_height + _PILE_NUMBER_HEIGHT

        covered = (tallest or rules.tallest) - 1
        self._fan_height = min(covered * _WIDEST_FAN, (_MOST_ROWS - 1) * INDEX_HEIGHT)
        height = self._pile_top + self._fan_height + HEIGHT + _MARGIN
        self.size = (self._inner_width + 2 * _MARGIN, _even(height))  # Video wants even sides.

    def stock(self) -> Point:
        return self._slot(0)

    def foundation(self, index: int) -> Point:
        return self._slot(self._stock_slots + index)

    def pile(self, pile: int, cards: int) -> list[Point]:
        """The top left corner of each card in a pile of this height, bottom card first."""
        abreast = _abreast(cards)
        rows = math.ceil(cards / abreast)
        fan = min(_WIDEST_FAN, self._fan_height // max(1, rows - 1))
        centre = _MARGIN + self._inner_width * (pile + 0.5) / self._piles
        left = round(centre - (WIDTH + (abreast - 1) * INDEX_WIDTH) / 2)
        places = (divmod(level, abreast) for level in range(cards))
        return [(left + seat * INDEX_WIDTH, self._pile_top + row * fan) for row, seat in places]

    def _slot(self, slot: float) -> Point:
        centre = _MARGIN + (slot + 0.5) * self._slot_width
        return round(centre - self.foundation_width / 2), self._foundation_top


def _abreast(cards: int) -> int:
    return max(1, math.ceil(cards / _MOST_ROWS))


def _even(length: int) -> int:
    return length + length % 2
