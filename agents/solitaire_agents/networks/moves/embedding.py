"""The first layer of the move network, compiled: many times faster than torch's sparse layers."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_agents.hand_made.survey import SURVEY, take_survey
from solitaire_agents.networks.layers import Gradient, aligned
from solitaire_agents.networks.moves.digging_facts import describe_digging
from solitaire_agents.networks.moves.fact_table import FACTS, GROUPS
from solitaire_agents.networks.moves.survey_facts import SURVEY_ROWS, describe
from solitaire_agents.networks.network import Floats
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.machine import add_floats, clear, scratch
from solitaire_envs.engine.moves import next_from_stock
from solitaire_envs.engine.records import Flags, Positions, Rows, RulesArray
from solitaire_envs.game.setup import Setup

Traces: TypeAlias = NDArray[Any]

WIDTH = 32
_UNITS = GROUPS * WIDTH
_SUMS = np.dtype([("units", np.float32, _UNITS)])
# What the gradient needs to know of one position.
_TRACE = np.dtype([("is_active", np.int8, _UNITS), ("facts", FACTS)], align=True)


def embed(
    setup: Setup,
    positions: Positions,
    asks_stock: Flags,
    pool_of_group: Rows,
    table: Floats,
    is_learning: bool,
) -> tuple[Floats, Gradient]:
    """Sum the table's rows for each group's facts, rectify the sums, and add them up by pool."""
    traces = setup.recycler.empty((len(positions) if is_learning else 1,), _TRACE)
    pooled = np.zeros((len(positions), (pool_of_group.max() + 1) * WIDTH), np.float32)
    _embed(setup.rules_array, positions, asks_stock, pool_of_group, table, traces, pooled)

    def table_gradient(pooled_gradient: Floats) -> tuple[Floats, ...]:
        gradient = aligned(np.zeros_like(table))
        _add_gradient(traces, pool_of_group, pooled_gradient, gradient)
        return (gradient,)

    return pooled, table_gradient


@kernel
def _embed(
    rules: RulesArray,
    positions: Positions,
    asks_stock: Flags,
    pool_of_group: Rows,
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
        clear(units)
        for place in range(trace.facts.length):
            fact = trace.facts.listed[place]
            add_floats(units, fact.group * WIDTH, table, fact.row * WIDTH, WIDTH)
        for unit in range(_UNITS):
            trace.is_active[unit] = units[unit] > 0
            units[unit] = units[unit] if units[unit] > 0 else np.float32(0)
        for group in range(GROUPS):
            add_floats(pooled[index], pool_of_group[group] * WIDTH, units, group * WIDTH, WIDTH)


@kernel
def _add_gradient(
    traces: Traces, pool_of_group: Rows, pooled_gradient: Floats, table_gradient: Floats
) -> None:
    units = scratch(_SUMS).units
    for index in range(len(pooled_gradient)):
        trace = traces[index]
        clear(units)
        for group in range(GROUPS):
            pool = pool_of_group[group]
            add_floats(units, group * WIDTH, pooled_gradient[index], pool * WIDTH, WIDTH)
        for unit in range(_UNITS):
            units[unit] *= np.float32(trace.is_active[unit])
        for place in range(trace.facts.length):
            fact = trace.facts.listed[place]
            add_floats(table_gradient, fact.row * WIDTH, units, fact.group * WIDTH, WIDTH)
