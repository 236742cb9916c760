"""Putting into words why the engine has refused a move."""

import itertools

from solitaire_envs.rules.cards import KING, RANK_LETTERS, Card
from solitaire_envs.rules.moves import Move
from solitaire_envs.rules.view import View


def why_illegal(view: View, move: Move) -> str:
    rules = view.rules
    if move.is_deal:
        return "the stock is empty" if rules.stock else f"{rules.title} has no stock"
    piles = [move.source] if move.goes_up else [move.source, move.target]
    if not all(0 <= pile < rules.piles for pile in piles):
        return f"there are only {rules.piles} piles"
    if move.source == move.target:
        return "the cards must go to another pile"
    pile = view.tableau[move.source]
    if not 0 < move.count <= len(pile):
        cards = f"has only {len(pile)} card{'s' * (len(pile) > 1)}" if pile else "is empty"
        return f"pile {move.source + 1} {cards}"
    if move.goes_up and move.count > 1:
        return "foundations take one card at a time"
    if move.goes_up:
        return f"{pile[-1]} can only go up on {_step_from(view, pile[-1], -1)}"
    return _why_not_lifted(view, pile, move.count) or _why_not_laid(view, pile[-move.count], move)


def _why_not_lifted(view: View, pile: list[Card], count: int) -> str:
    if count > 1 and not view.rules.move_runs:
        return "cards move one at a time"
    for under, card in itertools.pairwise(pile[-count:]):
        if under != _step_from(view, card, 1):
            return f"only a run in one suit moves together, and {card} does not follow {under}"
    is_part = 1 < count < len(pile) and pile[-count - 1] == _step_from(view, pile[-count], 1)
    return "only the top card or the whole run may move" * (is_part and not view.rules.split_runs)


def _why_not_laid(view: View, card: Card, move: Move) -> str:
    if not view.tableau[move.target]:
        return "an empty pile stays empty"
    taker = _step_from(view, card, 1)
    if taker.rank > KING:
        return f"{card} can only go up" + " or to an empty pile" * view.rules.open_spaces
    wanted = taker if view.rules.build_in_suit else f"any {RANK_LETTERS[taker.rank - 1]}"
    return f"{card} can only go on {wanted}"


def _step_from(view: View, card: Card, direction: int) -> Card:
    return Card(card.rank + direction * view.rules.step, card.suit)
