"""Dense layers, compiled. Each sum is made in one order, so no result depends on its batch.

Arrays are read flat, and a weight has shape (inputs, outputs).
"""

from typing import TypeAlias

import numpy as np

from solitaire_agents.networks.network import Floats
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.machine import (
    add_floats,
    copy_items,
    fill_floats,
    multiply_floats,
    scratch,
)

Shape: TypeAlias = tuple[int, int]

# So many sums fit in a processor's registers.
_BLOCK_ROWS, _BLOCK_UNITS = 4, 16
_BLOCK = np.dtype(
    [("sums", np.float32, _BLOCK_ROWS * _BLOCK_UNITS), ("terms", np.float32, _BLOCK_UNITS)]
)
_NORM_FLOOR = np.float32(1e-5)  # As in torch.
_PARTS = 8  # NumPy sums in so many parts, and shipped networks must round as they always have.
_PART_SUMS = np.dtype([("sums", np.float32, _PARTS)])


@kernel
def linear(inputs: Floats, weight: Floats, bias: Floats, outputs: Floats, rows: int) -> None:
    for row in range(rows):
        copy_items(outputs, row * len(bias), bias, 0, len(bias))
    add_weighted(inputs, weight, outputs, rows)


@kernel
def add_weighted(inputs: Floats, weight: Floats, outputs: Floats, rows: int) -> None:
    """`outputs += inputs @ weight`."""
    inner, width = weight.shape
    _add_product(inputs, (inner, 1), weight, inner, outputs, (rows, width))


@kernel
def add_gradients(
    inputs: Floats,
    transposed: Floats,
    grad_output: Floats,
    grad_inputs: Floats,
    grad_weight: Floats,
    rows: int,
) -> None:
    """Add the gradients of `add_weighted`. `transposed` holds the weight's transpose."""
    inner, width = grad_weight.shape
    _add_product(grad_output, (width, 1), transposed, width, grad_inputs, (rows, inner))
    _add_product(inputs, (1, inner), grad_output, rows, grad_weight, (inner, width))


@kernel
def add_rows(parts: Floats, totals: Floats, rows: int) -> None:
    width = len(totals)
    for row in range(rows):
        for unit in range(width):
            totals[unit] += parts[row * width + unit]


@kernel
def _add_product(
    left: Floats, strides: Shape, right: Floats, inner: int, sums: Floats, shape: Shape
) -> None:
    """`sums += left @ right`, where `sums` has this shape and `left` has these strides."""
    rows, width = shape
    past_blocks = width - width % _BLOCK_UNITS
    for top in range(0, rows, _BLOCK_ROWS):
        for first in range(0, past_blocks, _BLOCK_UNITS):
            _add_block(left, strides, right, inner, sums, shape, (top, first))
    for row in range(rows):
        for unit in range(past_blocks, width):
            for source in range(inner):
                factor = left.flat[row * strides[0] + source * strides[1]]
                sums.flat[row * width + unit] += factor * right.flat[source * width + unit]


@kernel
def _add_block(
    left: Floats, strides: Shape, right: Floats, inner: int, sums: Floats, shape: Shape, at: Shape
) -> None:
    """One block of the product. Past the last row, that row is worked again, to the same result."""
    block, (rows, width), (top, first) = scratch(_BLOCK), shape, at
    for lane in range(_BLOCK_ROWS):
        start = min(top + lane, rows - 1) * width + first
        copy_items(block.sums, lane * _BLOCK_UNITS, sums, start, _BLOCK_UNITS)
    for source in range(inner):
        for lane in range(_BLOCK_ROWS):
            factor = left.flat[min(top + lane, rows - 1) * strides[0] + source * strides[1]]
            fill_floats(block.terms, factor, _BLOCK_UNITS)
            multiply_floats(block.terms, 0, right, source * width + first, _BLOCK_UNITS)
            add_floats(block.sums, lane * _BLOCK_UNITS, block.terms, 0, _BLOCK_UNITS)
    for lane in range(_BLOCK_ROWS):
        start = min(top + lane, rows - 1) * width + first
        copy_items(sums, start, block.sums, lane * _BLOCK_UNITS, _BLOCK_UNITS)


@kernel
def normalize(inputs: Floats, outputs: Floats) -> None:
    for row in range(len(inputs)):
        normalize_row(inputs[row], outputs[row])


@kernel
def normalize_row(inputs: Floats, normed: Floats) -> np.float32:
    """A layer norm, on a multiple of `_PARTS` numbers. Return what it divided by."""
    mean = _mean(inputs)
    for unit in range(len(inputs)):
        normed[unit] = (inputs[unit] - mean) * (inputs[unit] - mean)
    std = np.float32(np.sqrt(_mean(normed) + _NORM_FLOOR))
    for unit in range(len(inputs)):
        normed[unit] = (inputs[unit] - mean) / std
    return std


@kernel
def normalize_backward(
    normed: Floats, std: np.float32, grad_output: Floats, grad_inputs: Floats
) -> None:
    """Set the gradient of the inputs of `normalize_row`."""
    for unit in range(len(normed)):
        grad_inputs[unit] = grad_output[unit] * normed[unit]
    shift, stretch = _mean(grad_output), _mean(grad_inputs)
    for unit in range(len(normed)):
        grad_inputs[unit] = (grad_output[unit] - shift - stretch * normed[unit]) / std


@kernel
def _mean(numbers: Floats) -> np.float32:
    sums = scratch(_PART_SUMS).sums
    copy_items(sums, 0, numbers, 0, _PARTS)
    for first in range(_PARTS, len(numbers), _PARTS):
        add_floats(sums, 0, numbers, first, _PARTS)
    lower = (sums[0] + sums[1]) + (sums[2] + sums[3])
    upper = (sums[4] + sums[5]) + (sums[6] + sums[7])
    return np.float32((lower + upper) / np.float32(len(numbers)))
