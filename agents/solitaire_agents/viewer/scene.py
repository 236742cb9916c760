"""All that the page is told of a position. The stock appears only as a count."""

from typing import Any

from solitaire_agents.viewer.history import History
from solitaire_envs import Game, Move, Rules
from solitaire_envs.game.game import view_of


def describe_game(rules: Rules) -> dict[str, Any]:
    return {"name": rules.name, "title": rules.title, "options": rules.settings}


def describe_scene(history: History) -> dict[str, Any]:
    game = history.positions()[-1]
    legal = game.legal_moves()
    return {
        "game": describe_game(game.rules),
        "rules": _rules_in_words(game.rules),
        "deal": "" if game.deal is None else str(game.deal),
        "status": view_of(game).status
        + ("" if legal or game.won else ", and lost: no move is left"),
        "caveat": history.caveat,
        "won": game.won,
        "tableau": [[str(card) for card in pile] for pile in game.tableau],
        "foundations": [str(card) for card in game.foundations],
        "stock": len(game.stock) if game.rules.stock else None,
        "legal": [_describe_move(game, move) for move in legal],
    }


def _describe_move(game: Game, move: Move) -> dict[str, Any]:
    return {
        "text": str(move),
        "source": None if move.is_deal else move.source,
        "pile": None if move.is_deal or move.goes_up else move.target,
        "foundation": _receiving_foundation(game, move) if move.goes_up else None,
        "count": move.count,
    }


def _receiving_foundation(game: Game, move: Move) -> int:
    after = game.copy()
    after.play(move)
    changed = [old != new for old, new in zip(game.foundations, after.foundations, strict=True)]
    return changed.index(True)


def _rules_in_words(rules: Rules) -> list[str]:
    by_twos = " by twos" * (rules.step > 1)
    suit = "its own suit" if rules.build_in_suit else "any suit"
    ranks = "two ranks" if rules.step > 1 else "one rank"
    part = "any top part of one" if rules.split_runs else "its top card, but no other part"
    lines = [
        f"Win by sending every card to the foundations, which go up in suit{by_twos}.",
        f"A card goes on one of {suit} that is {ranks} higher.",
        f"A run in one suit may move together, or {part}."
        if rules.move_runs
        else "Cards move one at a time.",
    ]
    space = "takes any card or run" if rules.open_spaces else "stays empty"
    if not rules.stock:
        return [*lines, f"An empty pile {space}."]
    stock = (
        "The stock deals a card to each pile when you click it, and refills a pile that empties."
    )
    return [*lines, stock, f"Once the stock is gone, an empty pile {space}."]
