"""Remembering worths, because rivals that meet the same cards often reach the same positions."""

import numpy as np
from numpy.typing import NDArray

from solitaire_agents.networks.layers import Floats
from solitaire_agents.search.tree import SLOT, SLOTS_PER_NODE, find_slot
from solitaire_agents.search.worth import Worth
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.piles import card_hash, scramble
from solitaire_envs.engine.records import Position, Records


class Memo:
    """Gives just what `worth` would, for up to `size` positions a call. When full, it forgets."""

    def __init__(self, worth: Worth, size: int) -> None:
        self._worth = worth
        self._slots = np.zeros(size * SLOTS_PER_NODE, SLOT)
        self._worths = np.empty(size, np.float32)
        self._known = 0

    def __call__(self, positions: Records) -> Floats:
        if self._known + len(positions) > len(self._worths):
            self._slots["node_after"] = 0
            self._known = 0
        places, is_new = np.empty(len(positions), np.intp), np.empty(len(positions), bool)
        first_new = self._known
        self._known = _enter(positions, self._slots, first_new, places, is_new)
        self._worths[first_new : self._known] = self._worth(positions.compress(is_new))
        return self._worths[places]


@kernel
def _enter(
    positions: Records,
    slots: Records,
    known: int,
    places: NDArray[np.intp],
    is_new: NDArray[np.bool_],
) -> int:
    """Find where each position's worth is kept, or is to be. Return how many are then known."""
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
    """A hash of the piles in their order, and of the stock's cards in any order."""
    key = np.uint64(0)
    for place in range(position.stock_size):
        key += card_hash(position.stock[place], 0)
    for pile_hash in position.pile_hash:
        key = scramble(key) + pile_hash
    return key
