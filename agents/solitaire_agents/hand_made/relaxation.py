"""Proving a position lost by losing an easier game, in which the pool may be restacked at will.

A state of the easier game is a `Pool`: the prefixes and the foundations. It has three moves.

- A pool card goes up, or a prefix top does, if the pool can be stacked with nothing on that card.
- A prefix top joins the pool, if the pool can be stacked with a place to spare for that card, and
  with nothing on it but a run that moves along.

With no stock, each real move is one of these, since the real position is such a stacking. Or else
it moves pool cards alone, which changes nothing here. So every real win is a win here too, and a
position that is lost here is lost. Rules that forbid some real moves, such as closed spaces, leave
that true. A win here proves nothing.

Spent cards go up at once, wherever they lie in the pool. Each card that could lie on one is up or
is spent too, so no stacking needs the place that it offers.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from solitaire_agents.hand_made.containers import SLOT, SLOTS_PER_KEY, Slots, find_slot
from solitaire_agents.hand_made.pool import (
    POOL,
    Pool,
    dig,
    gather,
    is_wanted,
    prefix_top,
    send_up,
    slack_to_lift,
    slack_to_uncover,
)
from solitaire_agents.hand_made.shortlist import is_spent
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.keys import scramble
from solitaire_envs.engine.machine import clear, copy_record, scratch
from solitaire_envs.engine.records import Position, Positions, RulesArray, RulesRecord
from solitaire_envs.rules.cards import CODES, SUITS
from solitaire_envs.rules.record import MAX_PILES

_NO_STATE = -1
_PLENTY_OF_SLACK = 3  # With this much the easier game is so seldom lost that the search gives up.
# Moves are numbered: each pile's top goes up, each pile's top joins the pool, each card goes up.
_FIRST_LIFT, _FIRST_CARD = MAX_PILES, 2 * MAX_PILES
_MOVES = _FIRST_CARD + CODES
_ROUNDS = 3  # Moves that gain slack are tried first, and those that lose some last.
_HASH_FACTORS = np.random.default_rng(0).integers(2**64, size=_MOVES, dtype=np.uint64)

_STATE = np.dtype(
    [("pool", POOL), ("parent", np.int32), ("tried", np.int16), ("is_lost", np.bool_)], align=True
)
BYTES_PER_STATE = _STATE.itemsize + SLOTS_PER_KEY * SLOT.itemsize


class Relaxation(NamedTuple):
    """What is known of the easier game, for positions that all follow from one."""

    states: NDArray[Any]
    slots: Slots
    used: NDArray[np.int64]  # An array of one: how many of the states.


def new_relaxation(size: int) -> Relaxation:
    slots = np.zeros(size * SLOTS_PER_KEY, SLOT)
    return Relaxation(np.empty(size, _STATE), slots, np.zeros(1, np.int64))


@kernel
def is_first_lost(
    rules: RulesArray, positions: Positions, relaxation: Relaxation, budget: int
) -> bool:
    """For Python to call, on arrays of one."""
    return is_lost(rules[0], positions[0], relaxation, budget)


@kernel
def is_lost(rules: RulesRecord, position: Position, relaxation: Relaxation, budget: int) -> bool:
    """Search depth first, through at most `budget` new states. False means only "not proved"."""
    if position.stock_size > 0:
        return False
    if relaxation.used[0] + budget > len(relaxation.states):
        clear(relaxation.slots)
        relaxation.used[0] = 0
    limit = relaxation.used[0] + budget
    pool, current = scratch(POOL), _NO_STATE
    gather(rules, position, pool)
    while True:
        _send_up_spent_cards(rules, position, pool)
        key = _key(rules, pool)
        slot = find_slot(relaxation.slots, key)
        if slot.node_after != 0:
            # No move can be undone, so a known state is not on the present line.
            if not _is_known_lost(relaxation.states[slot.node_after - 1], pool):
                return False
        elif relaxation.used[0] == limit or _is_hopeful(rules, pool):
            return False
        else:
            current = _add_state(relaxation, pool, current)
            slot.key = key
            slot.node_after = current + 1
        current = _back_up_to_a_move(rules, position, relaxation.states, current, pool)
        if current == _NO_STATE:
            return True


@kernel
def _add_state(relaxation: Relaxation, pool: Pool, parent: int) -> int:
    index = int(relaxation.used[0])
    relaxation.used[0] += 1
    state = relaxation.states[index]
    copy_record(state.pool, pool)
    state.parent = parent
    state.tried = 0
    state.is_lost = False
    return index


@kernel
def _back_up_to_a_move(
    rules: RulesRecord, position: Position, states: NDArray[Any], current: int, child: Pool
) -> int:
    """Make the next move of the last state on the line that has one. Those after it are lost."""
    while current != _NO_STATE and not _next_child(rules, position, states[current], child):
        states[current].is_lost = True
        current = states[current].parent
    return current


@kernel
def _next_child(rules: RulesRecord, position: Position, state: Any, child: Pool) -> bool:
    """Make a state's next untried move, if it has one."""
    for attempt in range(state.tried, _ROUNDS * _MOVES):
        if _make_move(rules, position, state.pool, attempt % _MOVES, child):
            round_due = 1 - np.sign(child.slack - state.pool.slack)
            if round_due == attempt // _MOVES:
                state.tried = attempt + 1
                return True
    return False


@kernel
def _make_move(rules: RulesRecord, position: Position, pool: Pool, move: int, child: Pool) -> bool:
    """Make a move if it is legal."""
    if move >= _FIRST_CARD:
        card = move - _FIRST_CARD
        if pool.loose[card] == 0 or not _can_go_up(rules, pool, card):
            return False
        copy_record(child, pool)
        send_up(rules, child, card)
        return True
    pile, goes_up = move % MAX_PILES, move < _FIRST_LIFT
    if pool.prefix[pile] == 0:
        return False
    card = prefix_top(position, pool, pile)
    if not (_can_go_up(rules, pool, card) if goes_up else slack_to_lift(rules, pool, card) >= 0):
        return False
    copy_record(child, pool)
    dig(rules, position, child, pile, goes_up)
    return True


@kernel
def _can_go_up(rules: RulesRecord, pool: Pool, card: int) -> bool:
    return is_wanted(rules, pool, card) and slack_to_uncover(rules, pool, card) >= 0


@kernel
def _send_up_spent_cards(rules: RulesRecord, position: Position, pool: Pool) -> None:
    has_dug = True
    while has_dug:
        for card in range(rules.first_rank * SUITS, CODES):
            while pool.loose[card] > 0 and is_spent(rules, pool.up, card):
                send_up(rules, pool, card)
        has_dug = False
        for pile in range(rules.piles):
            if pool.prefix[pile] > 0 and is_spent(rules, pool.up, prefix_top(position, pool, pile)):
                dig(rules, position, pool, pile, True)
                has_dug = True


@kernel
def _is_hopeful(rules: RulesRecord, pool: Pool) -> bool:
    dealt = 0
    for pile in range(rules.piles):
        dealt += pool.prefix[pile]
    return bool(dealt == 0 or (rules.open_spaces and pool.slack >= _PLENTY_OF_SLACK))


@kernel
def _key(rules: RulesRecord, pool: Pool) -> np.uint64:
    total = np.uint64(0)
    for pile in range(rules.piles):
        total += _HASH_FACTORS[pile] * np.uint64(pool.prefix[pile])
    for card in range(CODES):
        total += _HASH_FACTORS[_FIRST_CARD + card] * np.uint64(pool.up[card])
    return scramble(total)


@kernel
def _is_known_lost(known: Any, pool: Pool) -> bool:
    """Two states could share a key, and a proof must not rest on luck."""
    differences = 0
    for pile in range(MAX_PILES):
        differences |= pool.prefix[pile] ^ known.pool.prefix[pile]
    for card in range(CODES):
        differences |= pool.up[card] ^ known.pool.up[card]
    return bool(known.is_lost and differences == 0)
