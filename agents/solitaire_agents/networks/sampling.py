"""Sampling a move in each state from a network's probabilities, compiled."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_agents.networks.network import Floats, ScoredMoves
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.records import Masks

Samples: TypeAlias = NDArray[Any]

NO_MOVE = -1
_SAMPLE = np.dtype(
    [
        ("sampled", np.int64),  # This and the next index the `ScoredMoves`.
        ("greedy", np.int64),
        ("total_prob", np.float32),  # Of all the moves that it was sampled from.
    ],
    align=True,
)


def sample_moves(
    moves: ScoredMoves, probs: Floats, min_prob: float, uniforms: Floats, support: Masks
) -> Samples:
    """Sample a move for each state, among those above `min_prob`, which are set in `support`."""
    samples = np.zeros(len(uniforms), _SAMPLE)
    samples["sampled"] = samples["greedy"] = NO_MOVE
    _sample(moves.rows, moves.actions, probs, min_prob, uniforms, support, samples)
    return samples


@kernel
def _sample(
    rows: NDArray[np.int64],
    actions: NDArray[np.int64],
    probs: Floats,
    min_prob: float,
    uniforms: Floats,
    support: Masks,
    samples: Samples,
) -> None:
    for move in range(len(rows)):
        sample = samples[rows[move]]
        if probs[move] > min_prob:
            support[rows[move], actions[move]] = True
            sample.total_prob += probs[move]
            if sample.greedy == NO_MOVE or probs[move] > probs[sample.greedy]:
                sample.greedy = move
    cumulative = np.float32(0)
    for move in range(len(rows)):
        sample = samples[rows[move]]
        if probs[move] > min_prob:
            if sample.sampled == NO_MOVE:  # The first of a state's moves.
                cumulative = np.float32(0)
            if cumulative <= uniforms[rows[move]] * sample.total_prob:
                sample.sampled = move
            cumulative += probs[move]
