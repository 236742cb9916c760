"""Drawing a move in each state from a network's logits, compiled."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_agents.networks.network import Floats, Judgement
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.records import Masks

Draws: TypeAlias = NDArray[Any]

NO_ENTRY = -1
_DRAW = np.dtype(
    [
        ("entry", np.int64),  # Of the move that was drawn, in the judgement.
        ("likeliest", np.int64),
        ("share_kept", np.float32),  # The chance of all the moves that it was drawn from.
    ],
    align=True,
)


def draw_moves(
    moves: Judgement, chances: Floats, least: float, uniforms: Floats, drawn_from: Masks
) -> Draws:
    """A record for each uniform. Only chances above `least` count: `drawn_from` gets those set."""
    draws = np.zeros(len(uniforms), _DRAW)
    draws["entry"] = draws["likeliest"] = NO_ENTRY
    _draw(moves.rows, moves.actions, chances, least, uniforms, drawn_from, draws)
    return draws


@kernel
def _draw(
    rows: NDArray[np.int64],
    actions: NDArray[np.int64],
    chances: Floats,
    least: float,
    uniforms: Floats,
    drawn_from: Masks,
    draws: Draws,
) -> None:
    for entry in range(len(rows)):
        draw = draws[rows[entry]]
        if chances[entry] > least:
            drawn_from[rows[entry], actions[entry]] = True
            draw.share_kept += chances[entry]
            if draw.likeliest == NO_ENTRY or chances[entry] > chances[draw.likeliest]:
                draw.likeliest = entry
    passed = np.float32(0)
    for entry in range(len(rows)):
        row = rows[entry]
        if chances[entry] > least:
            passed *= np.float32(draws[row].entry != NO_ENTRY)
            if passed <= uniforms[row] * draws[row].share_kept:
                draws[row].entry = entry
            passed += chances[entry]
