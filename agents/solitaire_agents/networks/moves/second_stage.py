"""The move network's second stage, in which piles and ranks tell each other what they could do.

It goes in rounds. Piles, ranks and faces set the gates of their cards, a sweep says how far down
that lets each pile be dug, and they all take note of what it has uncovered and lifted.
"""

import functools
import math

import numpy as np

from solitaire_agents.networks.layers import Layers, linear_weights, random_linear
from solitaire_agents.networks.moves.embedding import WIDTH
from solitaire_agents.networks.moves.fact_table import FAMILIES, RANKS
from solitaire_agents.networks.moves.routes import (
    CARD_ROWS,
    PILE_OUTPUTS,
    RANK_INPUTS,
    RANK_OUTPUTS,
    Routes,
)
from solitaire_agents.networks.moves.sweep import LANES, sweep
from solitaire_agents.networks.network import Numbers
from solitaire_agents.storage.weights import Arrays
from solitaire_envs.rules.cards import CODES

PREFIX = "sweeps"
_HIDDEN = 64
_POOLED = FAMILIES * WIDTH
_GATE_SPREAD, _FIRST_GATE_ROW = 0.2, 0.17  # So gates begin more open than shut.
# Gains that let one learning rate suit every layer.
_TABLE_GAIN, _NOTES_GAIN, _POOLED_GAIN = 6.0, 0.05, 0.3


def new_weights(rounds: int, heads: int, rng: np.random.Generator) -> Arrays:
    """At first they change no head."""
    sizes = {"context": (_POOLED, 2 * WIDTH), "hidden": (2 * WIDTH + _POOLED, _HIDDEN)}
    weights = linear_weights("heads", np.zeros((heads, _HIDDEN)), np.zeros(heads))
    for round_ in range(rounds):
        table = rng.normal(_FIRST_GATE_ROW, _GATE_SPREAD, (CARD_ROWS, LANES)) / _TABLE_GAIN
        weights[f"{round_}.table"] = table.astype(np.float32)
        sizes[f"{round_}.pile_gates"] = WIDTH, LANES
        sizes[f"{round_}.rank_gates"] = WIDTH, RANK_INPUTS * LANES
        sizes[f"{round_}.pile_notes"] = WIDTH + PILE_OUTPUTS * LANES, WIDTH
        sizes[f"{round_}.rank_notes"] = WIDTH + RANK_OUTPUTS * LANES, WIDTH
        if round_ > 0:
            sizes[f"{round_}.face_gates"] = LANES, LANES
    for name, (inputs, outputs) in sizes.items():
        weights |= random_linear(name, inputs, outputs, rng)
    return {f"{PREFIX}.{name}": array for name, array in weights.items()}


def corrections(
    layers: Layers, rounds: int, routes: Routes, piles: Numbers, ranks: Numbers, pooled: Numbers
) -> Numbers:
    """What to add to the heads. It reads the first layer's groups, apart and pooled."""

    def linear(name: str, *inputs: Numbers) -> Numbers:
        return layers.linear(f"{PREFIX}.{name}", layers.joined(inputs))

    piles, ranks, pooled = map(layers.normed, (piles, ranks, pooled))
    faces = layers.constant(np.zeros((len(routes), CODES, LANES), np.float32))
    for_piles, for_ranks = layers.split(linear("context", pooled)[:, None], [WIDTH, WIDTH])
    of_piles = of_ranks = 0
    for round_ in range(rounds):
        gates = [
            linear(f"{round_}.face_gates", faces) if round_ > 0 else faces,
            linear(f"{round_}.rank_gates", ranks),
            linear(f"{round_}.pile_gates", piles),
        ]
        table = _TABLE_GAIN * layers.weights(f"{PREFIX}.{round_}.table")
        faces, to_ranks, to_piles = _swept(layers, routes, table, gates)
        pile_notes = layers.relu(linear(f"{round_}.pile_notes", piles, to_piles) + for_piles)
        rank_notes = layers.relu(linear(f"{round_}.rank_notes", ranks, to_ranks) + for_ranks)
        piles, of_piles = piles + pile_notes, of_piles + pile_notes.sum(1)
        ranks, of_ranks = ranks + rank_notes, of_ranks + rank_notes.sum(1)
    hidden = linear("hidden", _NOTES_GAIN * of_piles, _NOTES_GAIN * of_ranks, _POOLED_GAIN * pooled)
    return linear("heads", layers.tanh(hidden))


def _swept(layers: Layers, routes: Routes, table: Numbers, gates: list[Numbers]) -> list[Numbers]:
    """From the gates of the faces, the ranks and the piles, to what each of those is told."""
    count, piles = gates[-1].shape[:2]
    shapes = (CODES, LANES), (RANKS, RANK_OUTPUTS * LANES), (piles, PILE_OUTPUTS * LANES)
    sizes = [math.prod(shape) for shape in shapes]
    inputs = layers.joined([it.reshape(count, math.prod(it.shape[1:])) for it in gates])
    outputs = layers.compiled(functools.partial(sweep, routes, sum(sizes)), table, inputs)
    parts = zip(layers.split(outputs, sizes), shapes, strict=True)
    return [part.reshape(count, *shape) for part, shape in parts]
