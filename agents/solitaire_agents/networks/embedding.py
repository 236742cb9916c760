"""The first layer of the move network, compiled: many times faster than torch's sparse layers."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_agents.analysis.survey import SURVEY, take_survey
from solitaire_agents.networks.digging_facts import describe_digging
from solitaire_agents.networks.fact_table import FACTS, FAMILIES, FAMILY_OF_GROUP, GROUPS
from solitaire_agents.networks.layers import aligned
from solitaire_agents.networks.network import Floats
from solitaire_agents.networks.survey_facts import SURVEY_ROWS, describe
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.machine import add_floats, clear, scratch
from solitaire_envs.engine.moves import next_from_stock
from solitaire_envs.engine.records import Flags, Positions, RulesArray
from solitaire_envs.game.setup import Setup

Traces: TypeAlias = NDArray[Any]

WIDTH = 32  # Of a band of the table's columns, which the kernels take at once.
MOST_BANDS = 4
_UNITS = GROUPS * WIDTH
_SUMS = np.dtype([("units", np.float32, _UNITS)])
# What the gradient needs to know of one position.
_TRACE = np.dtype([("is_active", np.int8, (MOST_BANDS, _UNITS)), ("facts", FACTS)], align=True)


def embed(
    setup: Setup, positions: Positions, asks_stock: Flags, table: Floats, is_learning: bool
) -> tuple[Floats, Callable[[Floats], Floats]]:
    """Sum the table's rows for each group's facts, rectify the sums, and add them up by family.

    The result has a band's families side by side, and then those of the next band.
    """
    traces = setup.recycler.empty((len(positions) if is_learning else 1,), _TRACE)
    pooled = np.zeros((len(positions), FAMILIES * table.shape[1]), np.float32)
    _embed(setup.rules_array, positions, asks_stock, table, traces, pooled)

    def table_gradient(pooled_gradient: Floats) -> Floats:
        gradient = aligned(np.zeros_like(table))
        _add_gradient(traces, pooled_gradient, gradient)
        return gradient

    return pooled, table_gradient


@kernel
def _embed(
    rules: RulesArray,
    positions: Positions,
    asks_stock: Flags,
    table: Floats,
    traces: Traces,
    pooled: Floats,
) -> None:
    survey, units = scratch(SURVEY), scratch(_SUMS).units
    for index in range(len(positions)):
        position, trace = positions[index], traces[min(index, len(traces) - 1)]
        stock_act = next_from_stock(rules[0], position, asks_stock[index])
        take_survey(rules[0], position, stock_act, survey)
        describe(rules[0], position, stock_act, survey, trace.facts)
        if len(table) > SURVEY_ROWS:
            describe_digging(rules[0], position, survey, trace.facts)
        for band in range(table.shape[1] // WIDTH):
            _add_up_band(trace, band, table, units, pooled[index])


@kernel
def _add_up_band(trace: Any, band: int, table: Floats, units: Floats, pooled: Floats) -> None:
    clear(units)
    for place in range(trace.facts.length):
        fact = trace.facts.listed[place]
        add_floats(
            units, fact.group * WIDTH, table, fact.row * table.shape[1] + band * WIDTH, WIDTH
        )
    for unit in range(_UNITS):
        trace.is_active[band, unit] = units[unit] > 0
        units[unit] = units[unit] if units[unit] > 0 else np.float32(0)
    for group in range(GROUPS):
        add_floats(pooled, _place_in_pool(band, group), units, group * WIDTH, WIDTH)


@kernel
def _add_gradient(traces: Traces, pooled_gradient: Floats, table_gradient: Floats) -> None:
    units, columns = scratch(_SUMS).units, table_gradient.shape[1]
    for index in range(len(pooled_gradient)):
        trace = traces[index]
        for band in range(columns // WIDTH):
            clear(units)
            for group in range(GROUPS):
                pooled_at = _place_in_pool(band, group)
                add_floats(units, group * WIDTH, pooled_gradient[index], pooled_at, WIDTH)
            for unit in range(_UNITS):
                units[unit] *= np.float32(trace.is_active[band, unit])
            for place in range(trace.facts.length):
                fact = trace.facts.listed[place]
                table_at = fact.row * columns + band * WIDTH
                add_floats(table_gradient, table_at, units, fact.group * WIDTH, WIDTH)


@kernel
def _place_in_pool(band: int, group: int) -> int:
    return int((band * FAMILIES + FAMILY_OF_GROUP[group]) * WIDTH)
