"""Growing a search tree, best first.

Cost alone would spend the whole budget on small changes to one promising dead end. So the search
also seeks novelty: a node waits longer the more often positions like it have been expanded.
"""

import numpy as np

from solitaire_agents.hand_made.containers import dequeue, enqueue, find_slot
from solitaire_agents.hand_made.costs import Weights, WeightsArray, hand_made_cost
from solitaire_agents.hand_made.relaxation import is_lost
from solitaire_agents.hand_made.shortlist import is_idle_split, settle
from solitaire_agents.search.tree import NO_NODE, Tree, load_position, store_piles
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.keys import key_after, scramble
from solitaire_envs.engine.machine import copy_record, scratch
from solitaire_envs.engine.moves import (
    REFILLS,
    let_stock_act,
    list_legal,
    move_cards,
    next_from_stock,
    reveals,
)
from solitaire_envs.engine.piles import card_at, has_moved
from solitaire_envs.engine.records import (
    MOVE,
    MOVE_LIST,
    POSITION,
    MoveRecord,
    Position,
    RulesRecord,
)
from solitaire_envs.rules.cards import CODES
from solitaire_envs.rules.moves import FOUNDATION, STOCK


@kernel
def advance(tree: Tree, weights: WeightsArray, node_limit: int) -> int:
    """Grow until a win, the end of the queue, `node_limit` nodes, or a need for learned costs.

    Return how many fresh positions need one.
    """
    state = tree.states[0]
    if state.nodes == 0:
        copy_record(tree.fresh[0], state.root)
        _add_node(tree, NO_NODE, scratch(MOVE))
        if state.uses_learned_cost:
            return 1
    while True:
        queue_fresh(tree, weights[0])
        if state.queued == 0 or state.winner != NO_NODE or state.nodes >= node_limit:
            return 0
        _expand(tree, _next_node(tree, weights[0]))
        if state.uses_learned_cost and state.fresh > 0:
            return int(state.fresh)


@kernel
def queue_fresh(tree: Tree, weights: Weights) -> None:
    state = tree.states[0]
    for index in range(state.fresh):
        node = state.nodes - state.fresh + index
        position = tree.fresh[index]
        cost = float(tree.learned_costs[index])
        if state.uses_hand_made_cost:
            cost += hand_made_cost(tree.rules[0], position, weights)
        tree.nodes[node].cost = cost
        if next_from_stock(tree.rules[0], position, False) != REFILLS:  # That card is hidden.
            _queue_node(tree, weights, node)
    state.fresh = 0


@kernel
def _queue_node(tree: Tree, weights: Weights, node: int) -> None:
    state = tree.states[0]
    record = tree.nodes[node]
    record.staleness = _staleness(tree, node)
    priority = record.cost + weights.move * record.depth + weights.novelty * record.staleness
    enqueue(tree.queue, state.queued, priority, node)
    state.queued += 1


@kernel
def _staleness(tree: Tree, node: int) -> int:
    """How many times the visits to positions like a node's have doubled."""
    visits, doublings = 1 + tree.visits[tree.nodes[node].likeness], 0
    while visits >> doublings:
        doublings += 1
    return doublings


@kernel
def _next_node(tree: Tree, weights: Weights) -> int:
    state = tree.states[0]
    while True:
        node = dequeue(tree.queue, state.queued)
        state.queued -= 1
        if _staleness(tree, node) == tree.nodes[node].staleness:
            tree.visits[tree.nodes[node].likeness] += 1
            return node
        _queue_node(tree, weights, node)


@kernel
def _expand(tree: Tree, node: int) -> None:
    state = tree.states[0]
    rules, parent, legal = tree.rules[0], scratch(POSITION), scratch(MOVE_LIST)
    load_position(tree, node, parent)
    budget = state.relaxation_budget
    if budget > 0 and is_lost(rules, parent, tree.relaxation, budget):
        tree.nodes[node].is_pruned = True
        return
    list_legal(rules, parent, False, legal)
    for index in range(legal.length):
        move = legal.moves[index]
        if move.source == STOCK and state.stops_at_reveals:
            continue
        if state.skips_idle_splits and is_idle_split(rules, parent, move):
            state.has_skipped = True
            continue
        is_plain = move.target != FOUNDATION and not reveals(parent, move)
        if is_plain and find_slot(tree.slots, key_after(rules, parent, move)).node_after != 0:
            continue  # Most moves lead somewhere known, and this spares making them.
        child = tree.fresh[state.fresh]
        copy_record(child, parent)
        move_cards(rules, child, move.source, move.target, move.count)
        if not state.stops_at_reveals:
            let_stock_act(rules, child, move.source == STOCK)
        _add_node(tree, node, move)


@kernel
def _add_node(tree: Tree, parent: int, move: MoveRecord) -> None:
    """Keep the next fresh position, unless it has been seen."""
    state = tree.states[0]
    rules, position = tree.rules[0], tree.fresh[state.fresh]
    settle(rules, position)
    slot = find_slot(tree.slots, position.key)
    if slot.node_after != 0:
        return
    node = state.nodes
    slot.key = position.key
    slot.node_after = node + 1
    record = tree.nodes[node]
    record.parent = parent
    record.move = move
    record.is_pruned = False
    record.depth = 0 if parent == NO_NODE else tree.nodes[parent].depth + 1
    record.stock_size = position.stock_size
    record.likeness = _likeness(rules, position) % np.uint64(len(tree.visits))
    store_piles(rules, position, tree.piles[node])
    if position.cards_left == 0:
        state.winner = node
    state.nodes += 1
    state.fresh += 1


@kernel
def _likeness(rules: RulesRecord, position: Position) -> np.uint64:
    """A hash of the stock's size or else of the cards left, the spaces and each pile's digging."""
    if position.stock_size > 0:
        return np.uint64(position.stock_size)
    likeness = scramble(-position.cards_left)
    for pile in range(rules.piles):
        if position.height[pile] == 0:
            likeness += scramble(1)
            continue
        undug = position.height[pile]
        while undug > 0 and has_moved(position, pile, undug - 1):
            undug -= 1
        if undug > 0:
            top_undug = card_at(position, pile, undug - 1)
            likeness += scramble((undug * CODES + top_undug) * CODES + card_at(position, pile, 0))
    return likeness
