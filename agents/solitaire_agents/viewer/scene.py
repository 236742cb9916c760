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
    """How to win and how to play. The ways to lose an episode do not bind a person."""
    play, ends, _ = (paragraph.splitlines() for paragraph in rules.describe().split("\n\n"))
    return [*play, ends[0]]
