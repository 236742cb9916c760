"""Spotting games that are lost whatever the stock does, where piles build in suit and stay empty.

Suppose that the whole stock lay spread out, to be sent up or built on at will. A run that moves in
suit onto another card never gets in that card's way, so all that counts is how deep each pile has
been dug. If no order of digging reaches the bottom of every pile, the game is lost. Once the stock
is gone and runs may split, nothing is left to suppose, and the test is all but exact.

Only choices that visibly clash are tried both ways, so on rare occasions a live game is called
lost. That makes this a hint for players, and never part of a proof.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_envs import Rules
from solitaire_envs.engine.cards import predecessor, rank_of
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.keys import scramble
from solitaire_envs.engine.piles import card_at, lies_in_run
from solitaire_envs.engine.records import (
    Flags,
    Position,
    Positions,
    RulesArray,
    RulesRecord,
    rules_array,
)
from solitaire_envs.rules.cards import CODES, KING, SUITS
from solitaire_envs.rules.record import MAX_HEIGHT, MAX_PILES

Dig: TypeAlias = Any
Digs: TypeAlias = NDArray[Any]

_MOST_TRIES = 2000  # After these, a position gets the benefit of the doubt.

DIG = np.dtype(
    [
        ("level", np.int8, MAX_PILES),  # Where the uncovered run of each pile starts.
        ("free", np.int8, CODES),  # Copies that are up, in the stock or uncovered.
        ("placed", np.int8, CODES),  # Of those, the ones that must be up or on a card that fits.
    ]
)


def can_deadlock(rules: Rules) -> bool:
    return rules.build_in_suit and not rules.open_spaces and rules.stock > 0


def find_deadlocks(rules: Rules, positions: Positions) -> Flags:
    found = np.empty(len(positions), bool)
    digs = np.empty(rules.cards * rules.piles, DIG)  # At most a choice of pile for each card.
    _test_each(rules_array(rules), positions, digs, np.empty(_MOST_TRIES, np.uint64), found)
    return found


@kernel
def _test_each(
    rules: RulesArray,
    positions: Positions,
    digs: Digs,
    seen: NDArray[np.uint64],
    found: Flags,
) -> None:
    for index in range(len(positions)):
        found[index] = _is_deadlocked(rules[0], positions[index], digs[:1], digs[1:], seen)


@kernel
def _is_deadlocked(
    rules: RulesRecord,
    position: Position,
    current: Digs,
    waiting: Digs,
    seen: NDArray[np.uint64],
) -> bool:
    dig = current[0]
    _begin(rules, position, dig)
    waiting[0] = dig
    pending = 1
    tried = 0
    for attempt in range(_MOST_TRIES):
        # The first attempt takes every lift that it can, which is quick and usually enough.
        if _dig_on(rules, position, dig, attempt > 0):
            return False
        if attempt > 0 and _is_new(rules, dig, seen, tried):
            tried += 1
            for pile in range(rules.piles):
                if _can_lift(rules, position, dig, pile):
                    waiting[pending] = dig
                    _lift(rules, position, waiting[pending], pile)
                    pending += 1
        if pending == 0:
            return True
        pending -= 1
        current[0] = waiting[pending]
    return False


@kernel
def _begin(rules: RulesRecord, position: Position, dig: Dig) -> None:
    for card in range(CODES):
        dig.free[card] = position.up[card]
        dig.placed[card] = position.up[card]
    for place in range(position.stock_size):
        dig.free[position.stock[place]] += 1
    for pile in range(rules.piles):
        dig.level[pile] = 0
        if position.height[pile] > 0:
            _uncover(rules, position, dig, pile, position.height[pile] - 1)


@kernel
def _is_new(rules: RulesRecord, dig: Dig, seen: NDArray[np.uint64], count: int) -> bool:
    """Whether a dig is not among the first `count` seen. It is written after them either way."""
    key = np.uint64(0)
    for pile in range(rules.piles):
        key += scramble(pile * MAX_HEIGHT + dig.level[pile])
    seen[count] = key
    is_new = True
    for place in range(count):
        is_new &= seen[place] != key
    return is_new


@kernel
def _dig_on(rules: RulesRecord, position: Position, dig: Dig, avoids_clashes: bool) -> bool:
    """Lift runs until none can go. Return whether every pile is down to its bottom run."""
    has_lifted = True
    is_done = False
    while has_lifted and not is_done:
        has_lifted = False
        is_done = True
        for pile in range(rules.piles):
            while _can_lift(rules, position, dig, pile):
                if avoids_clashes and _clashes(rules, position, dig, pile):
                    break
                _lift(rules, position, dig, pile)
                has_lifted = True
            is_done &= dig.level[pile] == 0
    return is_done


@kernel
def _can_lift(rules: RulesRecord, position: Position, dig: Dig, pile: int) -> bool:
    level = dig.level[pile]
    return bool(level > 0 and _has_room(rules, position, dig, card_at(position, pile, level)))


@kernel
def _lift(rules: RulesRecord, position: Position, dig: Dig, pile: int) -> None:
    dig.placed[card_at(position, pile, dig.level[pile])] += 1
    _uncover(rules, position, dig, pile, dig.level[pile] - 1)


@kernel
def _uncover(rules: RulesRecord, position: Position, dig: Dig, pile: int, top: int) -> None:
    """Free the run that ends at level `top`."""
    level = top
    while lies_in_run(rules, position, pile, level):
        dig.free[card_at(position, pile, level)] += 1
        dig.placed[card_at(position, pile, level)] += 1
        level -= 1
    dig.free[card_at(position, pile, level)] += 1
    dig.level[pile] = level


@kernel
def _has_room(rules: RulesRecord, position: Position, dig: Dig, card: int) -> bool:
    """Whether one more copy of a card can be placed.

    From the top of its chain down, copies lie on the higher cards that stay down, and the rest
    must go up. Each that does takes a copy of every lower card with it.
    """
    link = _last_of_chain(rules, card)
    must_be_up = 0
    takers = 0
    while rank_of(link) >= rules.first_rank:
        without_taker = dig.placed[link] + (link == card) - takers
        must_be_up = max(must_be_up, position.up[link], without_taker)
        takers = dig.free[link] - must_be_up
        if takers < 0:
            return False
        link = predecessor(rules, link)
    return True


@kernel
def _last_of_chain(rules: RulesRecord, card: int) -> int:
    ranks_above = (KING - rank_of(card)) & -rules.step  # Rounded down to whole steps.
    return int(card + ranks_above * SUITS)


@kernel
def _clashes(rules: RulesRecord, position: Position, dig: Dig, pile: int) -> bool:
    """Whether lifting a pile's run would take the room of another run that has yet to go."""
    card = card_at(position, pile, dig.level[pile])
    chain = _last_of_chain(rules, card)
    for other_pile in range(rules.piles):
        for level in range(1, dig.level[other_pile] + (other_pile != pile)):
            other = card_at(position, other_pile, level)
            if _last_of_chain(rules, other) != chain:
                continue
            is_buried = level < dig.level[other_pile]
            if not lies_in_run(rules, position, other_pile, level) and _takes_room(
                rules, position, dig, card, other, is_buried
            ):
                return True
    return False


@kernel
def _takes_room(
    rules: RulesRecord, position: Position, dig: Dig, card: int, other: int, is_buried: bool
) -> bool:
    dig.free[other] += is_buried
    had_room = _has_room(rules, position, dig, other)
    dig.placed[card] += 1
    has_room = _has_room(rules, position, dig, other)
    dig.placed[card] -= 1
    dig.free[other] -= is_buried
    return had_room and not has_room
