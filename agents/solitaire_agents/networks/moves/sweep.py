"""A sweep down the piles, compiled, and its gradient.

Each card has a learned gate, from 0 to 1: how likely it is to find somewhere to go. Its *reach* is
the product of the gates above it: how likely it is to be uncovered. Gates and reaches are vectors,
so that one sweep can weigh several ways to dig.
"""

from typing import Any, TypeAlias

import numpy as np

from solitaire_agents.networks.moves.routes import Route
from solitaire_agents.networks.network import Floats
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.machine import (
    add_floats,
    clear,
    copy_items,
    fill_floats,
    multiply_floats,
    scratch,
)
from solitaire_envs.engine.records import MAX_CARDS

Trail: TypeAlias = Any

LANES = 16
_ONE, _HALF = np.float32(1), np.float32(0.5)
_VECTOR = np.dtype([("lanes", np.float32, LANES)])
_TRAIL = np.dtype(
    [(name, np.float32, MAX_CARDS * LANES) for name in ("gates", "slopes", "uncovered", "lifted")]
)


@kernel
def sweep(route: Route, table: Floats, inputs: Floats, outputs: Floats) -> None:
    """Each output is a sum of reaches."""
    trail = scratch(_TRAIL)
    _open_gates(route, table, inputs, trail)
    _reach_down(route, trail)
    clear(outputs)
    for place in range(route.length):
        card, here = route.cards[place], place * LANES
        for output in card.once_uncovered:
            add_floats(outputs, output * LANES, trail.uncovered, here, LANES)
        for output in card.once_lifted:
            add_floats(outputs, output * LANES, trail.lifted, here, LANES)


@kernel
def _open_gates(route: Route, table: Floats, inputs: Floats, trail: Trail) -> None:
    """A gate is its card's rows and inputs, summed and squashed. A square root squashes fastest."""
    gates, slopes = trail.gates, trail.slopes
    clear(gates)
    for place in range(route.length):
        card, here = route.cards[place], place * LANES
        for row in card.rows:
            add_floats(gates, here, table, row * LANES, LANES)
        for source in card.inputs:
            add_floats(gates, here, inputs, source * LANES, LANES)
    for lane in range(route.length * LANES):
        total = gates[lane]
        shrink = _ONE / np.sqrt(_ONE + total * total)
        gates[lane] = _HALF + _HALF * total * shrink
        slopes[lane] = _HALF * shrink * shrink * shrink


@kernel
def _reach_down(route: Route, trail: Trail) -> None:
    reach = scratch(_VECTOR).lanes
    for place in range(route.length):
        here = place * LANES
        if route.cards[place].is_top:
            fill_floats(reach, _ONE, LANES)
        copy_items(trail.uncovered, here, reach, 0, LANES)
        multiply_floats(reach, 0, trail.gates, here, LANES)
        copy_items(trail.lifted, here, reach, 0, LANES)


@kernel
def sweep_backward(
    route: Route,
    table: Floats,
    inputs: Floats,
    grad_output: Floats,
    grad_table: Floats,
    grad_inputs: Floats,
) -> None:
    """It adds to the table's gradient, and sets that of the inputs."""
    trail = scratch(_TRAIL)
    _open_gates(route, table, inputs, trail)
    _reach_down(route, trail)
    _scale_slopes(route, grad_output, trail)
    clear(grad_inputs)
    for place in range(route.length):
        card, here = route.cards[place], place * LANES
        for row in card.rows:
            add_floats(grad_table, row * LANES, trail.slopes, here, LANES)
        for source in card.inputs:
            add_floats(grad_inputs, source * LANES, trail.slopes, here, LANES)


@kernel
def _scale_slopes(route: Route, grad_output: Floats, trail: Trail) -> None:
    """Go back up the piles, and turn each gate's slope into the gradient of its sum."""
    grad_reach = scratch(_VECTOR).lanes
    clear(grad_reach)
    for place in range(route.length - 1, -1, -1):
        card, here = route.cards[place], place * LANES
        for output in card.once_lifted:
            add_floats(grad_reach, 0, grad_output, output * LANES, LANES)
        multiply_floats(trail.slopes, here, grad_reach, 0, LANES)
        multiply_floats(trail.slopes, here, trail.uncovered, here, LANES)
        multiply_floats(grad_reach, 0, trail.gates, here, LANES)
        for output in card.once_uncovered:
            add_floats(grad_reach, 0, grad_output, output * LANES, LANES)
        if card.is_top:
            clear(grad_reach)
