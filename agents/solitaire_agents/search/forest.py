"""Many small fair searches, grown side by side so that a network values them in large batches."""

import numpy as np
from numpy.typing import NDArray

from solitaire_agents.networks.layers import Floats
from solitaire_agents.search.costs import WEIGHTS
from solitaire_agents.search.growth import advance, queue_fresh
from solitaire_agents.search.tree import NO_NODE, Tree, load_position, new_trees, tree_at
from solitaire_agents.search.worth import Worth
from solitaire_envs import Rules
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.moves import draw, play
from solitaire_envs.engine.piles import leftmost_empty
from solitaire_envs.engine.records import POSITION, Records
from solitaire_envs.rules.moves import STOCK

_NO_HAND_MADE_COST = np.zeros(1, WEIGHTS)


class Forest:
    """Searches up to `size` positions at once, with a `budget` of positions for each."""

    def __init__(self, rules: Rules, worth: Worth, size: int, budget: int) -> None:
        self._worth = worth
        self._budget = budget
        self._trees = new_trees(rules, budget, size)
        self._trees.states["stops_at_reveals"] = True

    def best_stops(self, roots: Records) -> tuple[Records, Floats]:
        """From each root, the best position to stop at before the stock acts, and its worth."""
        trees, count = self._trees, len(roots)
        _plant(trees, roots)
        while fresh := _grow(trees, count, _NO_HAND_MADE_COST, self._budget):
            trees.learned_costs[:fresh] = -self._worth(trees.fresh[:fresh])
        best, worths = np.zeros(count, POSITION), np.empty(count, np.float32)
        _harvest(trees, best, worths)
        return best, worths


@kernel
def reveal(rules: Records, stops: Records) -> None:
    """Let the stock act on each position: it fills the space if there is one, or else deals."""
    for position in stops:
        if position.stock_size == 0:
            continue
        space = leftmost_empty(rules[0], position)
        if space < rules[0].piles:
            draw(position, space)
        else:
            play(rules[0], position, STOCK, STOCK, 1)


@kernel
def _plant(trees: Tree, roots: Records) -> None:
    for index in range(len(roots)):
        state = trees.states[index]
        state.nodes = state.queued = state.fresh = 0
        state.winner = NO_NODE
        trees.attention[index] = 0
        for slot in trees.slots[index]:
            slot.node_after = 0
        state.root = roots[index]


@kernel
def _grow(trees: Tree, count: int, weights: Records, budget: int) -> int:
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
def _harvest(trees: Tree, best: Records, worths: NDArray[np.float32]) -> None:
    for index in range(len(best)):
        tree = tree_at(trees, index, 0)
        cheapest = 0
        for node in range(tree.states[0].nodes):
            if tree.nodes[node].cost < tree.nodes[cheapest].cost:
                cheapest = node
        load_position(tree, cheapest, best[index])
        worths[index] = -tree.nodes[cheapest].cost
