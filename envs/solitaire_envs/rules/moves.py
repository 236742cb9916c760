"""Moves and their notation."""

import re
from dataclasses import dataclass

from solitaire_envs.errors import InputError, as_whole

STOCK = -1  # The source of a deal.
FOUNDATION = -2  # The target of a card that goes up.

_FAR = 1000  # Past any pile or count.
_NOTATION = re.compile(r"([1-9]\d?)-?>(?:f|([1-9]\d?))(?:x([1-9]\d?))?", re.ASCII)


@dataclass(frozen=True, slots=True, repr=False)
class Move:
    """`count` cards from pile `source` to pile `target`. Piles count from 0, and from 1 in text."""

    source: int
    target: int
    count: int = 1

    def __post_init__(self) -> None:
        if not type(self.source) is type(self.target) is type(self.count) is int:
            for field in ("source", "target", "count"):
                plain = as_whole(f"a move's {field}", getattr(self, field), -_FAR, _FAR)
                object.__setattr__(self, field, plain)

    @property
    def is_deal(self) -> bool:
        return self.source == STOCK

    @property
    def goes_up(self) -> bool:
        return self.target == FOUNDATION

    def __str__(self) -> str:
        if self.is_deal:
            return "deal"
        length = f"x{self.count}" if self.count != 1 else ""
        return f"{self.source + 1}>{'f' if self.goes_up else self.target + 1}{length}"

    def __repr__(self) -> str:
        return f"<Move {self}>"

    @classmethod
    def from_text(cls, text: str) -> "Move":
        written = "".join(text.split()).lower()
        if written == "deal":
            return DEAL
        match = _NOTATION.fullmatch(written)
        if match is None:
            raise InputError(f"{text!r} is not a move: write 3>f, 3>7, 3>7x2 or deal")
        source, target, count = match.groups()
        to = FOUNDATION if target is None else int(target) - 1
        return cls(int(source) - 1, to, int(count or 1))


DEAL = Move(STOCK, STOCK)
