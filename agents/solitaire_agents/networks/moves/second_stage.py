"""The move network's second stage, in which piles and ranks tell each other what they could do.

In a sweep, each card has a learned gate: how likely it is to find somewhere to go. The product of
the gates above a card says how likely it is to be uncovered. These are summed for each
rank, face and pile, which then set the gates of the next sweep. A new stage changes no value, so a
trained network can gain one.
"""

import functools

import numpy as np

from solitaire_agents.networks.layers import NumpyLayers, linear_weights, random_linear
from solitaire_agents.networks.moves.embedding import POOLED, WIDTH
from solitaire_agents.networks.moves.notes import take_notes
from solitaire_agents.networks.moves.routes import (
    CARD_ROWS,
    PILE_OUTPUTS,
    RANK_INPUTS,
    RANK_OUTPUTS,
    find_routes,
)
from solitaire_agents.networks.moves.sweep import LANES
from solitaire_agents.networks.network import Array
from solitaire_agents.storage.weights import Arrays
from solitaire_envs.engine.records import Positions
from solitaire_envs.game.setup import Setup

PREFIX = "sweeps"
_HIDDEN = 64
_GATE_SPREAD, _FIRST_GATE_ROW = 0.2, 0.17  # So gates begin more open than shut.
# Gains that let one learning rate suit every layer.
_TABLE_GAIN, _NOTES_GAIN, _POOLED_GAIN = 6.0, 0.05, 0.3
# The inputs and outputs of each sweep's layers, in the order in which `take_notes` wants them.
_LAYERS = {
    "pile_gates": (WIDTH, LANES),
    "pile_notes": (WIDTH + PILE_OUTPUTS * LANES, WIDTH),
    "rank_gates": (WIDTH, RANK_INPUTS * LANES),
    "rank_notes": (WIDTH + RANK_OUTPUTS * LANES, WIDTH),
}


def new_weights(sweeps: int, heads: int, rng: np.random.Generator) -> Arrays:
    """A new stage's weights, with which it adds nothing to the heads."""
    sizes = {"context": (POOLED, 2 * WIDTH), "hidden": (2 * WIDTH + POOLED, _HIDDEN)}
    weights = linear_weights("heads", np.zeros((heads, _HIDDEN)), np.zeros(heads))
    for count in range(sweeps):
        drawn = rng.normal(_FIRST_GATE_ROW, _GATE_SPREAD, (CARD_ROWS, LANES))
        weights[f"{count}.table"] = (drawn / _TABLE_GAIN).astype(np.float32)
        # The order of the weights is that of an optimizer's stored state.
        for name in ("pile_gates", "rank_gates", "pile_notes", "rank_notes"):
            sizes[f"{count}.{name}"] = _LAYERS[name]
        if count > 0:
            sizes[f"{count}.face_gates"] = LANES, LANES
    for name, (inputs, outputs) in sizes.items():
        weights |= random_linear(name, inputs, outputs, rng)
    return {f"{PREFIX}.{name}": array for name, array in weights.items()}


def corrections(
    setup: Setup, layers: NumpyLayers, sweeps: int, afterstates: Positions, embedded: Array
) -> Array:
    """What to add to the heads. It reads the first layer's units, pooled and by group."""
    pooled = layers.layer_norm(embedded[:, :POOLED])
    layer = functools.partial(take_notes, setup, find_routes(setup, afterstates))
    context = layers.linear(f"{PREFIX}.context", pooled)
    notes = layers.compiled(layer, layers.packed(_packed_parts(sweeps)), embedded, context)
    both = layers.cat([_NOTES_GAIN * notes, _POOLED_GAIN * pooled])
    return layers.linear(f"{PREFIX}.heads", layers.tanh(layers.linear(f"{PREFIX}.hidden", both)))


@functools.cache
def _packed_parts(sweeps: int) -> tuple[tuple[str, float], ...]:
    parts = ("weight", "bias")
    names = [f"{count}.face_gates.{part}" for count in range(1, sweeps) for part in parts]
    for count in range(sweeps):
        names += [
            f"{count}.table",
            *(f"{count}.{layer}.{part}" for layer in _LAYERS for part in parts),
        ]
    return tuple(
        (f"{PREFIX}.{name}", _TABLE_GAIN if name.endswith("table") else 1) for name in names
    )
