"""A position in a file."""

import os

from solitaire_envs.game.game import Game, game_at
from solitaire_envs.game.text.position import GUESSED_STOCK, MAX_POSITION_SIZE, parse_position
from solitaire_envs.reading.text import open_text


def read_position(path: str | os.PathLike[str]) -> tuple[Game, str]:
    """The game, and a caveat that the user must be shown unless it is empty."""
    with open_text(path, "a position", MAX_POSITION_SIZE) as file:
        written = parse_position(file.read(MAX_POSITION_SIZE + 1))  # A pipe has no size to check.
    game = game_at(written.rules, written.positions, written.deal)
    return game, GUESSED_STOCK if written.stock_is_guessed else ""
