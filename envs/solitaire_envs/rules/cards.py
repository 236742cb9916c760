"""Cards, and the small integer that stands for each in compiled code and observations."""

from typing import NamedTuple

RANK_LETTERS = "A23456789TJQK"
SUIT_LETTERS = "CSHD"
ACE = 1
KING = 13
SUITS = 4
CODES = (KING + 1) * SUITS  # A code is rank * SUITS + suit, which leaves 0 free for "no card".


class Card(NamedTuple):
    """A rank from 1 (ace) to 13 (king), and a suit from 0 to 3 in the order C, S, H, D."""

    rank: int
    suit: int

    def __str__(self) -> str:
        return RANK_LETTERS[self.rank - ACE] + SUIT_LETTERS[self.suit]

    def __repr__(self) -> str:
        return str(self)

    @property
    def code(self) -> int:
        return self.rank * SUITS + self.suit

    @classmethod
    def from_code(cls, code: int) -> "Card":
        return cls(*divmod(code, SUITS))
