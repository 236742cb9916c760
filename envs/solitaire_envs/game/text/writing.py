"""Writing a position."""

import dataclasses
import json
from typing import TYPE_CHECKING

from solitaire_envs.engine.records import MOVED, Records
from solitaire_envs.game.text.sheet import TEXT_VERSION
from solitaire_envs.game.text.words import MOVED_MARK
from solitaire_envs.rules.games import GAMES
from solitaire_envs.rules.record import Rules

if TYPE_CHECKING:
    from solitaire_envs.game.game import Game


def write_position(game: "Game", cells: Records) -> str:
    """`cells` are the engine's piles, which know the cards that have moved."""
    lines = [f"version: {TEXT_VERSION}", *_rule_lines(game.rules)]
    if game.deal is not None:
        lines.append(f"deal: {game.deal}")
    lines.append("foundations: " + " ".join(map(str, game.foundations)))
    for pile, cards in enumerate(game.tableau):
        marks = [MOVED_MARK if cell >= MOVED else "" for cell in cells[pile, : len(cards)]]
        written = [f"{card}{mark}" for card, mark in zip(cards, marks, strict=True)]
        lines.append(f"{pile + 1}: " + (" ".join(written) or "-"))
    if game.rules.stock:
        lines.append("stock: " + (" ".join(map(str, game.stock)) or "-"))
    return "\n".join(lines) + "\n"


def _rule_lines(rules: Rules) -> list[str]:
    options = {option: getattr(rules, option) for option in rules.options}
    if rules.name not in GAMES or dataclasses.replace(GAMES[rules.name], **options) != rules:
        return ["rules: " + json.dumps(dataclasses.asdict(rules))]  # No name would bring them back.
    return [f"game: {rules.name}", *(f"{name}: {json.dumps(on)}" for name, on in options.items())]
