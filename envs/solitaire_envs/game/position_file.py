"""A position in a file."""

import os

from solitaire_envs.errors import InputError
from solitaire_envs.game.game import Game, game_at
from solitaire_envs.game.text.position import GUESSED_STOCK, MAX_POSITION_SIZE, parse_position
from solitaire_envs.reading.text import read_text


def read_position(path: str | os.PathLike[str]) -> tuple[Game, str]:
    """The game, and a caveat that the user must be shown unless it is empty."""
    text = read_text(path, "a position", MAX_POSITION_SIZE)
    try:
        written = parse_position(text)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    game = game_at(written.rules, written.positions, written.deal)
    return game, GUESSED_STOCK if written.stock_is_guessed else ""
