"""The second stage's sweeps as one compiled layer, and its gradient.

Before a sweep, faces, ranks and piles set the gates of their cards. After it, ranks and piles, the
two *sides*, take note of what it has uncovered and lifted, and add those notes to their units.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_agents.networks.dense import (
    add_gradients,
    add_rows,
    add_weighted,
    linear,
    normalize_backward,
    normalize_row,
)
from solitaire_agents.networks.layers import Backward, aligned
from solitaire_agents.networks.moves.embedding import PILE_UNITS, RANK_UNITS, WIDTH
from solitaire_agents.networks.moves.fact_table import RANKS
from solitaire_agents.networks.moves.routes import (
    CARD_ROWS,
    FIRST_PILE_INPUT,
    FIRST_PILE_OUTPUT,
    FIRST_RANK_INPUT,
    FIRST_RANK_OUTPUT,
    PILE_OUTPUTS,
    RANK_INPUTS,
    RANK_OUTPUTS,
    Routes,
)
from solitaire_agents.networks.moves.sweep import LANES, sweep, sweep_backward
from solitaire_agents.networks.network import Floats
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.machine import add_floats, clear, clear_record, copy_items, scratch
from solitaire_envs.game.setup import Setup
from solitaire_envs.rules.cards import CODES
from solitaire_envs.rules.record import MAX_PILES

Record: TypeAlias = Any
Records: TypeAlias = NDArray[Any]

_FACE_LANES = CODES * LANES
# Where each side's part of a sweep's inputs and outputs starts.
_RANK_GATES, _PILE_GATES = FIRST_RANK_INPUT * LANES, FIRST_PILE_INPUT * LANES
_TO_RANKS, _TO_PILES = FIRST_RANK_OUTPUT * LANES, FIRST_PILE_OUTPUT * LANES


def _floats(**shapes: int | tuple[int, int]) -> list[Any]:
    return [(name, np.float32, shape) for name, shape in shapes.items()]


def _side_weights(inputs: int, outputs: int) -> list[Any]:
    gates = _floats(to_gates=(WIDTH, inputs * LANES), gate_bias=inputs * LANES)
    notes = _floats(from_units=(WIDTH, WIDTH), from_sweep=(outputs * LANES, WIDTH), note_bias=WIDTH)
    return gates + notes


# Packed weights are one of these for each sweep but the first, and then one of the next for each.
_FACE_WEIGHTS = np.dtype(_floats(to_gates=(LANES, LANES), gate_bias=LANES))
_SWEEP_WEIGHTS = np.dtype(
    [
        *_floats(table=CARD_ROWS * LANES),
        ("piles", _side_weights(1, PILE_OUTPUTS)),
        ("ranks", _side_weights(RANK_INPUTS, RANK_OUTPUTS)),
    ]
)
# Piles are fewer than ranks. The stds fill a cache line, so that what follows stays aligned.
_SIDE = np.dtype(_floats(units=RANKS * WIDTH, notes=RANKS * WIDTH, stds=LANES))
# The numbers in one sweep of one position, or their gradients.
_TRACE = np.dtype(
    [
        ("piles", _SIDE),
        ("ranks", _SIDE),
        *_floats(gates=_PILE_GATES + MAX_PILES * LANES),
        *_floats(swept=_TO_PILES + MAX_PILES * PILE_OUTPUTS * LANES),
    ]
)
_TOTALS = np.dtype(_floats(units=WIDTH))


def take_notes(
    setup: Setup,
    routes: Routes,
    packed: Floats,
    embedded: Floats,
    context: Floats,
    needs_grad: bool,
) -> tuple[Floats, Backward]:
    """The sum of the piles' notes, and then of the ranks'. `context` has a bias for each side."""
    faces, weights = _unpacked(packed)
    piles, totals = setup.rules.piles, np.zeros_like(context)
    traces = setup.recycler.empty((len(routes) if needs_grad else 1, len(weights)), _TRACE)
    _forward(routes, piles, (faces, weights), embedded, context, traces, totals)

    def backward(grad_output: Floats) -> tuple[Floats, ...]:
        grad_packed = aligned(np.zeros_like(packed))
        grad_inputs = np.zeros_like(embedded), np.zeros_like(context)
        transposed = _transposed(faces), _transposed(weights)
        _backward(
            routes, piles, transposed, traces, grad_output, _unpacked(grad_packed), grad_inputs
        )
        return grad_packed, *grad_inputs

    return totals, backward


def _unpacked(packed: Floats) -> tuple[Records, Records]:
    later_sweeps = packed.nbytes // (_FACE_WEIGHTS.itemsize + _SWEEP_WEIGHTS.itemsize)
    border = later_sweeps * _FACE_WEIGHTS.itemsize // packed.itemsize
    return packed[:border].view(_FACE_WEIGHTS), packed[border:].view(_SWEEP_WEIGHTS)


def _transposed(weights: Records) -> Records:
    """A copy in which each matrix holds its transpose."""
    if weights.dtype.names is None:
        return weights.swapaxes(1, -1).reshape(weights.shape)
    transposed = np.empty_like(weights)
    for name in weights.dtype.names:
        transposed[name] = _transposed(weights[name])
    return transposed


@kernel
def _forward(
    routes: Routes,
    piles: int,
    layers: tuple[Records, Records],
    embedded: Floats,
    context: Floats,
    traces: Records,
    totals: Floats,
) -> None:
    faces, all_weights = layers
    for index in range(len(routes)):
        own_traces, bias, total = traces[min(index, len(traces) - 1)], context[index], totals[index]
        for count in range(len(all_weights)):
            weights, trace = all_weights[count], own_traces[count]
            if count == 0:
                _begin(embedded[index, PILE_UNITS:], piles, trace.piles)
                _begin(embedded[index, RANK_UNITS:], RANKS, trace.ranks)
                clear(trace.gates[:_FACE_LANES])
            else:
                _carry_forward(faces[count - 1], own_traces[count - 1], piles, trace)
            _set_gates(weights.ranks, trace.ranks, RANKS, trace.gates[_RANK_GATES:])
            _set_gates(weights.piles, trace.piles, piles, trace.gates[_PILE_GATES:])
            sweep(routes[index], weights.table, trace.gates, trace.swept)
            _note(weights.piles, trace.swept[_TO_PILES:], bias[:WIDTH], piles, trace.piles)
            _note(weights.ranks, trace.swept[_TO_RANKS:], bias[WIDTH:], RANKS, trace.ranks)
            _add_up(trace.piles, piles, total[:WIDTH])
            _add_up(trace.ranks, RANKS, total[WIDTH:])


@kernel
def _begin(units: Floats, members: int, side: Record) -> None:
    for member in range(members):
        at = member * WIDTH
        side.stds[member] = normalize_row(units[at:][:WIDTH], side.units[at:][:WIDTH])


@kernel
def _carry_forward(faces: Record, before: Record, piles: int, trace: Record) -> None:
    for unit in range(piles * WIDTH):
        trace.piles.units[unit] = before.piles.units[unit] + before.piles.notes[unit]
    for unit in range(RANKS * WIDTH):
        trace.ranks.units[unit] = before.ranks.units[unit] + before.ranks.notes[unit]
    linear(before.swept, faces.to_gates, faces.gate_bias, trace.gates, CODES)


@kernel
def _set_gates(weights: Record, side: Record, members: int, gates: Floats) -> None:
    linear(side.units, weights.to_gates, weights.gate_bias, gates, members)


@kernel
def _note(weights: Record, swept: Floats, bias: Floats, members: int, side: Record) -> None:
    notes = side.notes
    linear(side.units, weights.from_units, weights.note_bias, notes, members)
    add_weighted(swept, weights.from_sweep, notes, members)
    for member in range(members):
        add_floats(notes, member * WIDTH, bias, 0, WIDTH)
    for unit in range(members * WIDTH):
        notes[unit] = max(notes[unit], np.float32(0))


@kernel
def _add_up(side: Record, members: int, total: Floats) -> None:
    sums = scratch(_TOTALS).units
    clear(sums)
    add_rows(side.notes, sums, members)
    add_floats(total, 0, sums, 0, WIDTH)


@kernel
def _backward(
    routes: Routes,
    piles: int,
    transposed: tuple[Records, Records],
    traces: Records,
    grad_output: Floats,
    grad_layers: tuple[Records, Records],
    grad_inputs: tuple[Floats, Floats],
) -> None:
    """The gradients of `_forward`. `back` holds those of the numbers in a trace."""
    (faces, all_weights), (grad_faces, grad_all_weights) = transposed, grad_layers
    back = scratch(_TRACE)
    for index in range(len(routes)):
        grad_total, grad_embedded, grad_bias = (
            grad_output[index],
            grad_inputs[0][index],
            grad_inputs[1][index],
        )
        clear_record(back)
        for count in range(len(all_weights) - 1, -1, -1):
            weights, grad_weights, trace = (
                all_weights[count],
                grad_all_weights[count],
                traces[index, count],
            )
            _back_to_notes(trace.piles, grad_total[:WIDTH], piles, back.piles, grad_bias[:WIDTH])
            _back_to_notes(trace.ranks, grad_total[WIDTH:], RANKS, back.ranks, grad_bias[WIDTH:])
            _back_to_sweep(weights, trace, piles, grad_weights, back)
            sweep_backward(
                routes[index],
                weights.table,
                trace.gates,
                back.swept,
                grad_weights.table,
                back.gates,
            )
            _back_from_gates(
                weights.piles,
                trace.piles.units,
                back.gates[_PILE_GATES:],
                piles,
                grad_weights.piles,
                back.piles.units,
            )
            _back_from_gates(
                weights.ranks,
                trace.ranks.units,
                back.gates[_RANK_GATES:],
                RANKS,
                grad_weights.ranks,
                back.ranks.units,
            )
            clear(back.swept)
            if count > 0:
                swept = traces[index, count - 1].swept
                _back_from_gates(
                    faces[count - 1], swept, back.gates, CODES, grad_faces[count - 1], back.swept
                )
        first = traces[index, 0]
        _back_to_units(first.piles, back.piles.units, piles, grad_embedded[PILE_UNITS:])
        _back_to_units(first.ranks, back.ranks.units, RANKS, grad_embedded[RANK_UNITS:])


@kernel
def _back_to_units(side: Record, grad_normed: Floats, members: int, grad_units: Floats) -> None:
    for member in range(members):
        at = member * WIDTH
        normed, grad_output = side.units[at:][:WIDTH], grad_normed[at:][:WIDTH]
        normalize_backward(normed, side.stds[member], grad_output, grad_units[at:][:WIDTH])


@kernel
def _back_to_notes(
    side: Record, grad_total: Floats, members: int, back: Record, grad_bias: Floats
) -> None:
    """A note adds to the total and to the next sweep's units, unless it was rectified to 0."""
    copy_items(back.notes, 0, back.units, 0, members * WIDTH)
    for member in range(members):
        add_floats(back.notes, member * WIDTH, grad_total, 0, WIDTH)
    for unit in range(members * WIDTH):
        back.notes[unit] *= np.float32(side.notes[unit] > 0)
    add_rows(back.notes, grad_bias, members)


@kernel
def _back_to_sweep(
    weights: Record, trace: Record, piles: int, grad_weights: Record, back: Record
) -> None:
    swept, grad_swept = trace.swept[_TO_PILES:], back.swept[_TO_PILES:]
    _back_from_notes(
        weights.piles, (trace.piles, swept), piles, grad_weights.piles, (back.piles, grad_swept)
    )
    swept, grad_swept = trace.swept[_TO_RANKS:], back.swept[_TO_RANKS:]
    _back_from_notes(
        weights.ranks, (trace.ranks, swept), RANKS, grad_weights.ranks, (back.ranks, grad_swept)
    )


@kernel
def _back_from_notes(
    transposed: Record,
    read: tuple[Record, Floats],
    members: int,
    grad_weights: Record,
    grad_read: tuple[Record, Floats],
) -> None:
    (side, swept), (back, grad_swept) = read, grad_read
    add_rows(back.notes, grad_weights.note_bias, members)
    add_gradients(
        side.units, transposed.from_units, back.notes, back.units, grad_weights.from_units, members
    )
    add_gradients(
        swept, transposed.from_sweep, back.notes, grad_swept, grad_weights.from_sweep, members
    )


@kernel
def _back_from_gates(
    transposed: Record,
    units: Floats,
    grad_gates: Floats,
    members: int,
    grad_weights: Record,
    grad_units: Floats,
) -> None:
    add_rows(grad_gates, grad_weights.gate_bias, members)
    add_gradients(
        units, transposed.to_gates, grad_gates, grad_units, grad_weights.to_gates, members
    )
