"""The memory of one search: the positions that it has seen, and the way back from each."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from solitaire_agents.search.costs import SCRATCH
from solitaire_envs import Rules
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.piles import clear_piles, count_foundations, push
from solitaire_envs.engine.records import (
    MAX_ACTIONS,
    MOVE,
    MOVE_LIST,
    POSITION,
    RULES,
    Position,
    Records,
    RulesRecord,
    rules_record,
)

NO_NODE = -1
SLOTS_PER_NODE = 2  # A hash table stays quick while it is half empty.

NODE = np.dtype(
    [
        ("parent", np.int32),
        ("crowd", np.int32),  # Its slot in `Tree.attention`.
        ("cost", np.float32),
        ("depth", np.int32),
        ("move", MOVE),
        ("stock_size", np.int8),
        ("crowding", np.int8),  # The level of crowding that its place in the queue allows for.
    ],
    align=True,
)
SLOT = np.dtype([("key", np.uint64), ("node_after", np.int32)])  # 0 marks a free slot.
ENTRY = np.dtype([("priority", np.float32), ("node", np.int32)])

STATE = np.dtype(
    [
        ("rules", RULES),
        ("stops_at_reveals", np.bool_),
        ("skips_idle_splits", np.bool_),
        ("uses_hand_made_cost", np.bool_),
        ("has_skipped", np.bool_),
        ("nodes", np.int64),
        ("queued", np.int64),
        ("fresh", np.int64),  # How many of the newest nodes are waiting for a cost.
        ("winner", np.int64),
        ("root", POSITION),
        ("parent", POSITION),
        ("legal", MOVE_LIST),
        ("scratch", SCRATCH),
    ],
    align=True,
)


class Tree(NamedTuple):
    states: Records  # An array of one.
    nodes: Records
    piles: NDArray[np.int8]  # For each node, its piles' cells, with a 0 after each pile.
    slots: Records  # A hash table from position keys to nodes.
    queue: Records  # A binary heap of the nodes not yet expanded.
    attention: NDArray[np.int32]  # How many nodes of each crowd have been expanded.
    fresh: Records  # The positions that are waiting for a cost,
    learned_costs: NDArray[np.float32]  # and what a learned cost adds to it.


def bytes_per_node(rules: Rules) -> int:
    fixed = NODE.itemsize + SLOTS_PER_NODE * SLOT.itemsize + ENTRY.itemsize
    return fixed + np.int32().itemsize + rules.cards + rules.piles


def new_trees(rules: Rules, budget: int, count: int) -> Tree:
    """Empty trees, stacked, each with room to finish the expansion that takes it past `budget`."""
    capacity = budget + MAX_ACTIONS
    states = np.zeros(count, STATE)
    states["rules"] = rules_record(rules)
    states["winner"] = NO_NODE
    return Tree(
        states,
        np.empty((count, capacity), NODE),
        np.empty((count, capacity, rules.cards + rules.piles), np.int8),
        np.zeros((count, capacity * SLOTS_PER_NODE), SLOT),
        np.empty((count, capacity), ENTRY),
        np.zeros((count, capacity), np.int32),
        np.empty(count * MAX_ACTIONS, POSITION),
        np.zeros(count * MAX_ACTIONS, np.float32),
    )


def new_tree(rules: Rules, root: Records, budget: int) -> Tree:
    states, *by_tree, fresh, learned_costs = new_trees(rules, budget, 1)
    states["root"] = root
    return Tree._make([states, *(array[0] for array in by_tree), fresh, learned_costs])


@kernel
def tree_at(trees: Tree, index: int, first_fresh: int) -> Tree:
    """One of the trees. All their fresh positions lie end to end, in one array."""
    return Tree(
        trees.states[index : index + 1],
        trees.nodes[index],
        trees.piles[index],
        trees.slots[index],
        trees.queue[index],
        trees.attention[index],
        trees.fresh[first_fresh:],
        trees.learned_costs[first_fresh:],
    )


@kernel
def find_slot(slots: Records, key: np.uint64) -> Any:
    """The slot that holds a key or, if none does, the free slot where it belongs."""
    index = np.int64(key % np.uint64(len(slots)))
    while slots[index].node_after != 0 and slots[index].key != key:
        index = index + 1 if index + 1 < len(slots) else 0  # type: ignore[assignment]
    return slots[index]


@kernel
def store_piles(rules: RulesRecord, position: Position, row: NDArray[np.int8]) -> None:
    place = np.uint64(0)
    for pile in range(rules.piles):
        for level in range(position.height[pile] + 1):
            row[place] = position.cells[pile, level] if level < position.height[pile] else 0
            place += np.uint64(1)


@kernel
def load_position(tree: Tree, node: int, position: Position) -> None:
    """Rebuild a node's position."""
    state = tree.states[0]
    rules = state.rules
    position.stock_size = tree.nodes[node].stock_size
    for place in range(position.stock_size):
        position.stock[place] = state.root.stock[place]
    clear_piles(rules, position)
    pile = 0
    for cell in tree.piles[node]:
        if cell != 0:
            push(position, pile, cell)
            continue
        pile += 1
        if pile == rules.piles:
            break
    count_foundations(rules, position)


@kernel
def load_positions(tree: Tree, nodes: NDArray[np.intp], positions: Records) -> None:
    for index in range(len(nodes)):
        load_position(tree, nodes[index], positions[index])
