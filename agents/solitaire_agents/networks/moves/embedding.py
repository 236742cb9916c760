"""The first layer of the move network, compiled: many times faster than torch's sparse layers."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_agents.hand_made.survey import SURVEY, take_survey
from solitaire_agents.networks.layers import Backward, aligned
from solitaire_agents.networks.moves.digging_facts import describe_digging
from solitaire_agents.networks.moves.fact_table import (
    FACTS,
    FAMILIES,
    FAMILY_OF_GROUP,
    FIRST_PILE,
    FIRST_RANK,
    GROUPS,
    RANKS,
)
from solitaire_agents.networks.moves.survey_facts import describe
from solitaire_agents.networks.network import Floats
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.machine import add_floats, clear, copy_items, scratch
from solitaire_envs.engine.moves import next_from_stock
from solitaire_envs.engine.records import Flags, Positions, RulesArray
from solitaire_envs.game.setup import Setup
from solitaire_envs.rules.record import MAX_PILES

Traces: TypeAlias = NDArray[Any]

WIDTH = 32
POOLED = FAMILIES * WIDTH
# The second stage reads the units of each pile and each rank, which follow the pooled ones.
PILE_UNITS = POOLED
RANK_UNITS = PILE_UNITS + MAX_PILES * WIDTH
WITH_GROUPS = RANK_UNITS + RANKS * WIDTH
_UNITS = GROUPS * WIDTH
_SUMS = np.dtype([("units", np.float32, _UNITS)])
# What the gradient needs to know of one position.
_TRACE = np.dtype([("is_active", np.int8, _UNITS), ("facts", FACTS)], align=True)


def embed(
    setup: Setup,
    positions: Positions,
    is_deal_move: Flags,
    with_groups: bool,
    table: Floats,
    needs_grad: bool,
) -> tuple[Floats, Backward]:
    """Sum the table's rows for each group's facts, rectify the sums, and add them up by family.

    `with_groups` adds the units of each pile and each rank to the outputs.
    """
    traces = setup.recycler.empty((len(positions) if needs_grad else 1,), _TRACE)
    outputs = np.empty((len(positions), WITH_GROUPS if with_groups else POOLED), np.float32)
    _embed(setup.rules_array, positions, is_deal_move, table, traces, outputs)

    def backward(grad_output: Floats) -> tuple[Floats, ...]:
        gradient = aligned(np.zeros_like(table))
        _add_gradient(traces, grad_output, gradient)
        return (gradient,)

    return outputs, backward


@kernel
def _embed(
    rules: RulesArray,
    positions: Positions,
    is_deal_move: Flags,
    table: Floats,
    traces: Traces,
    outputs: Floats,
) -> None:
    """With one trace, every position writes over it."""
    survey, units = scratch(SURVEY), scratch(_SUMS).units
    for index in range(len(positions)):
        position, trace = positions[index], traces[min(index, len(traces) - 1)]
        facts = trace.facts
        stock_act = next_from_stock(rules[0], position, is_deal_move[index])
        take_survey(rules[0], position, stock_act, survey)
        describe(rules[0], position, stock_act, survey, facts)
        if not rules[0].build_in_suit:
            describe_digging(rules[0], position, survey, facts)
        clear(units)
        for place in range(facts.length):
            fact = facts.listed[place]
            add_floats(units, fact.group * WIDTH, table, fact.row * WIDTH, WIDTH)
        for unit in range(_UNITS):
            trace.is_active[unit] = units[unit] > 0
            units[unit] = units[unit] if units[unit] > 0 else np.float32(0)
        clear(outputs[index, :POOLED])
        for group in range(GROUPS):
            add_floats(outputs[index], FAMILY_OF_GROUP[group] * WIDTH, units, group * WIDTH, WIDTH)
        if outputs.shape[1] == WITH_GROUPS:
            copy_items(outputs[index], PILE_UNITS, units, FIRST_PILE * WIDTH, MAX_PILES * WIDTH)
            copy_items(outputs[index], RANK_UNITS, units, FIRST_RANK * WIDTH, RANKS * WIDTH)


@kernel
def _add_gradient(traces: Traces, grad_output: Floats, grad_table: Floats) -> None:
    units = scratch(_SUMS).units
    for index in range(len(grad_output)):
        trace = traces[index]
        clear(units)
        if grad_output.shape[1] == WITH_GROUPS:
            copy_items(units, FIRST_PILE * WIDTH, grad_output[index], PILE_UNITS, MAX_PILES * WIDTH)
            copy_items(units, FIRST_RANK * WIDTH, grad_output[index], RANK_UNITS, RANKS * WIDTH)
        for group in range(GROUPS):
            add_floats(
                units, group * WIDTH, grad_output[index], FAMILY_OF_GROUP[group] * WIDTH, WIDTH
            )
        for unit in range(_UNITS):
            units[unit] *= np.float32(trace.is_active[unit])
        for place in range(trace.facts.length):
            fact = trace.facts.listed[place]
            add_floats(grad_table, fact.row * WIDTH, units, fact.group * WIDTH, WIDTH)
