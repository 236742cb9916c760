"""Many small fair searches, grown side by side so that a network values them in large batches."""

import numpy as np

from solitaire_agents.hand_made.costs import WEIGHTS, WeightsArray
from solitaire_agents.networks.network import Floats
from solitaire_agents.search.growth import advance, queue_fresh
from solitaire_agents.search.tree import NO_NODE, Tree, load_position, new_trees, tree_at
from solitaire_agents.search.values import Value
from solitaire_envs import Rules
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.machine import clear, copy_record
from solitaire_envs.engine.records import POSITION, Positions

_NO_HAND_MADE_COST = np.zeros(1, WEIGHTS)


class Forest:
    """Searches up to `size` positions at once, with a `budget` of positions for each."""

    def __init__(self, rules: Rules, value: Value, size: int, budget: int) -> None:
        self._value = value
        self._budget = budget
        self._trees = new_trees(rules, budget, size)
        self._trees.states["stops_at_reveals"] = self._trees.states["uses_learned_cost"] = True

    def best_stops(self, roots: Positions) -> tuple[Positions, Floats]:
        """From each root, the best position to stop at before the stock acts, and its value."""
        trees, count = self._trees, len(roots)
        _plant(trees, roots)
        while fresh := _grow(trees, count, _NO_HAND_MADE_COST, self._budget):
            trees.learned_costs[:fresh] = -self._value(trees.fresh[:fresh])
        best, values = np.zeros(count, POSITION), np.empty(count, np.float32)
        _harvest(trees, best, values)
        return best, values


@kernel
def _plant(trees: Tree, roots: Positions) -> None:
    for index in range(len(roots)):
        state = trees.states[index]
        state.nodes = state.queued = state.fresh = 0
        state.winner = NO_NODE
        clear(trees.visits[index])
        clear(trees.slots[index])
        copy_record(state.root, roots[index])


@kernel
def _grow(trees: Tree, count: int, weights: WeightsArray, budget: int) -> int:
    """Queue every tree's fresh nodes, and expand it until it has more. Return how many in all."""
    valued = 0
    for index in range(count):
        tree = tree_at(trees, index, valued)
        valued += tree.states[0].fresh
        queue_fresh(tree, weights[0])
    fresh = 0
    for index in range(count):
        fresh += advance(tree_at(trees, index, fresh), weights, budget)
    return fresh


@kernel
def _harvest(trees: Tree, best: Positions, values: Floats) -> None:
    for index in range(len(best)):
        tree = tree_at(trees, index, 0)
        cheapest = 0
        for node in range(tree.states[0].nodes):
            if tree.nodes[node].cost < tree.nodes[cheapest].cost:
                cheapest = node
        load_position(tree, cheapest, best[index])
        values[index] = -tree.nodes[cheapest].cost
