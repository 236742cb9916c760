"""The render modes of both envs."""

from typing import Any

import numpy as np

from solitaire_envs.drawing.table import as_image
from solitaire_envs.drawing.terminal import as_ansi
from solitaire_envs.errors import check_choice
from solitaire_envs.game.game import Game, view_of

RENDER_MODES = ("ansi", "rgb_array")  # `gym.make` adds "human", through its own wrapper.
_MOVES_A_SECOND = 4


def render_metadata() -> dict[str, Any]:
    """A new dict each time, because Gymnasium's vector envs write into the one they are given."""
    return {"render_modes": list(RENDER_MODES), "render_fps": _MOVES_A_SECOND}


def check_render_mode(render_mode: str | None) -> None:
    if render_mode is not None:
        check_choice("render_mode", render_mode, RENDER_MODES)


def render_frame(game: Game, render_mode: str) -> Any:
    """Text for "ansi", and an array of shape (height, width, 3) for "rgb_array"."""
    view = view_of(game)
    return as_ansi(view) if render_mode == "ansi" else np.array(as_image(view).convert("RGB"))
