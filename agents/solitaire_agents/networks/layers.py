"""The networks' arithmetic. Each position is worked alone, so no result depends on its batch."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_agents.networks.survey import take_survey
from solitaire_agents.networks.tokens import FAMILY_OF_GROUP, GROUPS, describe
from solitaire_agents.networks.vectors import add_row
from solitaire_envs.engine.compiling import allocating_kernel, kernel
from solitaire_envs.engine.records import Records

Floats: TypeAlias = NDArray[np.float32]


@kernel
def embed(
    rules: Records,
    positions: Records,
    will_deal: NDArray[np.bool_],
    table: Floats,
    surveys: Records,
    sums: Floats,
    descriptions: Records,
    active: NDArray[np.bool_],
    pooled: Floats,
) -> None:
    """Sum each group's tokens, rectify the sums, and add them up by family.

    Shapes: table (ROWS, WIDTH), sums (GROUPS, WIDTH), active (positions, GROUPS * WIDTH), pooled
    (positions, FAMILIES, WIDTH). `descriptions` and `active` are what the gradient needs. If none
    is wanted, they may have a single row, which is quicker.
    """
    units = sums.reshape(sums.size)
    for index in range(len(positions)):
        kept_at = min(index, len(descriptions) - 1)
        description = descriptions[kept_at]
        take_survey(rules[0], positions[index], will_deal[index], surveys[0])
        describe(rules[0], positions[index], will_deal[index], surveys[0], description)
        for unit in range(len(units)):
            units[unit] = 0
        for place in range(description.length):
            token = description.tokens[place]
            add_row(sums, token.group, table, token.row)
        is_active = active[kept_at]
        for unit in range(len(units)):
            is_active[unit] = units[unit] > 0
            units[unit] = units[unit] if units[unit] > 0 else np.float32(0)
        for group in range(GROUPS):
            add_row(pooled[index], FAMILY_OF_GROUP[group], sums, group)


@kernel
def add_table_gradient(
    descriptions: Records,
    active: NDArray[np.bool_],
    pooled_gradient: Floats,
    sums_gradient: Floats,
    table_gradient: Floats,
) -> None:
    """The backward pass of `embed`."""
    units = sums_gradient.reshape(sums_gradient.size)
    for index in range(len(pooled_gradient)):
        for unit in range(len(units)):
            units[unit] = 0
        for group in range(GROUPS):
            add_row(sums_gradient, group, pooled_gradient[index], FAMILY_OF_GROUP[group])
        is_active = active[index]
        for unit in range(len(units)):
            units[unit] *= np.float32(is_active[unit])
        description = descriptions[index]
        for place in range(description.length):
            token = description.tokens[place]
            add_row(table_gradient, token.row, sums_gradient, token.group)


@allocating_kernel
def linear(inputs: Floats, weight: Floats, bias: Floats) -> Floats:
    """`inputs @ weight + bias`."""
    outputs = np.empty((len(inputs), len(bias)), np.float32)
    _linear(inputs, weight, bias, outputs)
    return outputs


@kernel
def _linear(inputs: Floats, weight: Floats, bias: Floats, outputs: Floats) -> None:
    for index in range(len(inputs)):
        output = outputs[index]
        for unit in range(len(bias)):
            output[unit] = bias[unit]
        for source in range(len(weight)):
            strength, row = inputs[index, source], weight[source]
            if strength == 0:  # Most rectified units are.
                continue
            for unit in range(len(bias)):
                output[unit] += strength * row[unit]
