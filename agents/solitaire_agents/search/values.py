"""A learned value, as the fair searches use it."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from solitaire_agents.hand_made.containers import SLOT, SLOTS_PER_KEY, Slots, find_slot
from solitaire_agents.hand_made.deadlock import can_deadlock, find_deadlocks
from solitaire_agents.networks.network import Floats
from solitaire_envs import Rules
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.keys import scramble
from solitaire_envs.engine.records import Flags, Position, Positions, Rows

# Gives the score that each afterstate is expected to reach, if the stock acts next.
Value: TypeAlias = Callable[[Positions], Floats]

_SHAPED_LOSS = -0.5  # A loss scores below 0 by its breaks, and this is about as low as one goes.


def value_with_deadlock_check(rules: Rules, value: Value, reward: str) -> Value:
    """`value`, but that of a loss for a deadlock, and 1 for any other position with no stock."""
    if not can_deadlock(rules):
        return value
    lost = np.float32(_SHAPED_LOSS if reward == "shaped" else 0)

    def minding(positions: Positions) -> Floats:
        is_live = ~find_deadlocks(rules, positions)
        values = np.where(is_live, np.float32(1), lost)
        is_in_doubt = is_live & (positions["stock_size"] > 0)
        if is_in_doubt.any():
            values[is_in_doubt] = value(positions.compress(is_in_doubt))
        return values

    return minding


class Memo:
    """Gives just what `value` would, for up to `size` positions a call. When full, it forgets.

    Rivals that meet the same cards often reach the same positions.
    """

    def __init__(self, value: Value, size: int) -> None:
        self._value = value
        self._slots = np.zeros(size * SLOTS_PER_KEY, SLOT)
        self._values = np.empty(size, np.float32)
        self._known = 0

    def __call__(self, positions: Positions) -> Floats:
        if self._known + len(positions) > len(self._values):
            self._slots["node_after"] = 0
            self._known = 0
        places, is_new = np.empty(len(positions), np.int64), np.empty(len(positions), bool)
        first_new = self._known
        self._known = _enter(positions, self._slots, first_new, places, is_new)
        self._values[first_new : self._known] = self._value(positions.compress(is_new))
        return self._values[places]


@kernel
def _enter(positions: Positions, slots: Slots, known: int, places: Rows, is_new: Flags) -> int:
    """Find where each position's value is kept, or is to be. Return how many are then known."""
    for index in range(len(positions)):
        key = _key(positions[index])
        slot = find_slot(slots, key)
        is_new[index] = slot.node_after == 0
        if is_new[index]:
            known += 1
            slot.key = key
            slot.node_after = known
        places[index] = slot.node_after - 1
    return known


@kernel
def _key(position: Position) -> np.uint64:
    """A hash of the piles, and of the stock's cards in any order."""
    key: np.uint64 = position.key
    for place in range(position.stock_size):
        key += scramble(position.stock[place])
    return key
