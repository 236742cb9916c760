"""A position as text for a terminal."""

import itertools
from typing import TYPE_CHECKING

from solitaire_envs.drawing.suits import is_red
from solitaire_envs.rules.cards import Card

if TYPE_CHECKING:
    from solitaire_envs.game.game import Game

_RED = "\x1b[31m"
_PLAIN = "\x1b[0m"
_GAP = "  "
_NO_CARD = "  "
_EMPTY_PILE = "--"


def status_line(game: "Game") -> str:
    progress = "won" if game.won else f"{game.cards_up} of {game.rules.cards} cards up"
    return f"{game.rules.title}: {progress}"


def as_ansi(game: "Game", *, colour: bool = True) -> str:
    """The foundations, and under them the piles as columns with their top cards lowest."""

    def show(card: Card) -> str:
        return f"{_RED}{card}{_PLAIN}" if colour and is_red(card.suit) else str(card)

    suits = itertools.groupby(game.foundations, key=lambda card: card.suit)
    foundations = _GAP.join(" ".join(map(show, tops)) for _, tops in suits)
    lines = [status_line(game), f"Foundations: {foundations}"]
    if game.rules.stock:
        lines.append(f"Cards in the stock: {len(game.stock)}")
    lines.append("")
    columns = [
        [f"{number:2}", *([show(card) for card in pile] or [_EMPTY_PILE])]
        for number, pile in enumerate(game.tableau, 1)
    ]
    for row in itertools.zip_longest(*columns, fillvalue=_NO_CARD):
        lines.append(_GAP.join(row).rstrip())
    return "\n".join(lines)
