"""A position as text for a terminal."""

import itertools

from solitaire_envs.drawing.suits import is_red
from solitaire_envs.rules.cards import Card
from solitaire_envs.rules.view import View

_RED = "\x1b[31m"
_PLAIN = "\x1b[0m"
_GAP = "  "
_NO_CARD = "  "
_EMPTY_PILE = "--"


def as_ansi(view: View, *, colour: bool = True) -> str:
    """The foundations, and under them the piles as columns with their top cards lowest."""

    def show(card: Card) -> str:
        return f"{_RED}{card}{_PLAIN}" if colour and is_red(card.suit) else str(card)

    suits = itertools.groupby(view.foundations, key=lambda card: card.suit)
    foundations = _GAP.join(" ".join(map(show, tops)) for _, tops in suits)
    lines = [view.status, f"Foundations: {foundations}"]
    if view.rules.stock:
        lines.append(f"Cards in the stock: {view.stock_size}")
    lines.append("")
    columns = [
        [f"{number:2}", *([show(card) for card in pile] or [_EMPTY_PILE])]
        for number, pile in enumerate(view.tableau, 1)
    ]
    for row in itertools.zip_longest(*columns, fillvalue=_NO_CARD):
        lines.append(_GAP.join(row).rstrip())
    return "\n".join(lines)
