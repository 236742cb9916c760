"""The memory of one search: the positions that it has seen, and the way back from each."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_agents.hand_made.containers import ENTRY, SLOT, SLOTS_PER_KEY, Heap, Slots
from solitaire_agents.hand_made.relaxation import Relaxation, new_relaxation
from solitaire_agents.networks.network import Floats
from solitaire_envs import Rules
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.machine import clear_record, copy_items
from solitaire_envs.engine.piles import finish_arranging
from solitaire_envs.engine.records import (
    MAX_ACTIONS,
    MOVE,
    POSITION,
    Position,
    Positions,
    Rows,
    RulesArray,
    RulesRecord,
    rules_array,
)
from solitaire_envs.rules.record import MAX_HEIGHT

Nodes: TypeAlias = NDArray[Any]
TreeStates: TypeAlias = NDArray[Any]

NO_NODE = -1

NODE = np.dtype(
    [
        ("parent", np.int32),
        ("likeness", np.int32),  # Its slot in `Tree.visits`, which positions like it share.
        ("cost", np.float32),
        ("depth", np.int32),
        ("move", MOVE),
        ("stock_size", np.int8),
        ("staleness", np.int8),  # The loss of novelty that its place in the queue allows for.
        ("is_pruned", np.bool_),  # Whether the relaxation has proved it lost.
    ],
    align=True,
)

STATE = np.dtype(
    [
        ("stops_at_reveals", np.bool_),
        ("skips_idle_splits", np.bool_),
        ("uses_hand_made_cost", np.bool_),
        ("uses_learned_cost", np.bool_),
        ("has_skipped", np.bool_),
        ("relaxation_budget", np.int64),  # For each node. With 0, none is pruned.
        ("nodes", np.int64),
        ("queued", np.int64),
        ("fresh", np.int64),  # How many of the newest nodes are waiting for a cost.
        ("winner", np.int64),
        ("root", POSITION),
    ],
    align=True,
)


class Tree(NamedTuple):
    rules: RulesArray
    states: TreeStates  # An array of one.
    nodes: Nodes
    piles: NDArray[np.int8]  # For each node, its piles' heights and then their cells.
    slots: Slots  # From position keys to nodes.
    queue: Heap  # The nodes not yet expanded.
    visits: NDArray[np.int32]  # How many nodes of each likeness have been expanded.
    fresh: Positions  # The positions that are waiting for a cost,
    learned_costs: Floats  # and what a learned cost adds to it.
    relaxation: Relaxation


def bytes_per_node(rules: Rules) -> int:
    fixed = NODE.itemsize + SLOTS_PER_KEY * SLOT.itemsize + ENTRY.itemsize
    return fixed + np.int32().itemsize + rules.cards + rules.piles


def new_trees(rules: Rules, budget: int, count: int) -> Tree:
    """Empty trees, stacked, each with room to finish the expansion that takes it past `budget`."""
    capacity = budget + MAX_ACTIONS
    states = np.zeros(count, STATE)
    states["winner"] = NO_NODE
    return Tree(
        rules_array(rules),
        states,
        np.empty((count, capacity), NODE),
        np.empty((count, capacity, rules.cards + rules.piles), np.int8),
        np.zeros((count, capacity * SLOTS_PER_KEY), SLOT),
        np.empty((count, capacity), ENTRY),
        np.zeros((count, capacity), np.int32),
        np.empty(count * MAX_ACTIONS, POSITION),
        np.zeros(count * MAX_ACTIONS, np.float32),
        new_relaxation(0),
    )


def new_tree(rules: Rules, root: Positions, budget: int) -> Tree:
    record, states, *by_tree, fresh, learned_costs, relaxation = new_trees(rules, budget, 1)
    states["root"] = root
    own = (array[0] for array in by_tree)
    return Tree._make([record, states, *own, fresh, learned_costs, relaxation])


@kernel
def tree_at(trees: Tree, index: int, first_fresh: int) -> Tree:
    """One of the trees. All their fresh positions lie end to end, in one array."""
    return Tree(
        trees.rules,
        trees.states[index : index + 1],
        trees.nodes[index],
        trees.piles[index],
        trees.slots[index],
        trees.queue[index],
        trees.visits[index],
        trees.fresh[first_fresh:],
        trees.learned_costs[first_fresh:],
        trees.relaxation,
    )


@kernel
def store_piles(rules: RulesRecord, position: Position, row: NDArray[np.int8]) -> None:
    place = rules.piles
    for pile in range(rules.piles):
        row[pile] = height = position.height[pile]
        copy_items(row, place, position.cells, pile * MAX_HEIGHT, height)
        place += height


@kernel
def load_position(tree: Tree, node: int, position: Position) -> None:
    """Rebuild a node's position."""
    rules, row = tree.rules[0], tree.piles[node]
    clear_record(position)
    position.stock_size = tree.nodes[node].stock_size
    copy_items(position.stock, 0, tree.states[0].root.stock, 0, position.stock_size)
    place = rules.piles
    for pile in range(rules.piles):
        position.height[pile] = row[pile]
        copy_items(position.cells, pile * MAX_HEIGHT, row, place, row[pile])
        place += row[pile]
    finish_arranging(rules, position)


@kernel
def load_positions(tree: Tree, nodes: Rows, positions: Positions) -> None:
    for index in range(len(nodes)):
        load_position(tree, nodes[index], positions[index])
