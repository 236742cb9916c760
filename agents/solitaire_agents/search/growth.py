"""Growing a search tree, best first.

Cost alone would spend the whole budget on small changes to one promising dead end. So positions
that look alike form a *crowd*, and a node waits longer the more its crowd has been expanded.
"""

import math

import numpy as np

from solitaire_agents.search.costs import Weights, hand_made_cost
from solitaire_agents.search.queue import dequeue, enqueue
from solitaire_agents.search.tree import NO_NODE, Tree, find_slot, load_position, store_piles
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.keys import key_after, position_key
from solitaire_envs.engine.moves import list_moves, move_cards, play, reveals
from solitaire_envs.engine.piles import card_at, has_moved, leftmost_empty, scramble
from solitaire_envs.engine.records import MoveRecord, Position, Records, RulesRecord
from solitaire_envs.engine.safe_moves import is_idle_split, settle
from solitaire_envs.rules.cards import CODES
from solitaire_envs.rules.moves import FOUNDATION, STOCK


@kernel
def grow_by_hand_made_cost(tree: Tree, weights: Records, node_limit: int) -> None:
    """Advance until a win, the end of the queue, or `node_limit` nodes."""
    while advance(tree, weights, node_limit) > 0:
        pass


@kernel
def advance(tree: Tree, weights: Records, node_limit: int) -> int:
    """Queue the fresh nodes at their costs, and expand until there are more. Return how many."""
    state = tree.states[0]
    queue_fresh(tree, weights[0])
    if state.nodes == 0:
        tree.fresh[0] = state.root
        _add_node(tree, NO_NODE, state.legal.moves[0])
    while state.fresh == 0 and state.queued > 0:
        if state.winner != NO_NODE or state.nodes >= node_limit:
            break
        _expand(tree, _next_node(tree, weights[0]))
    return int(state.fresh)


@kernel
def queue_fresh(tree: Tree, weights: Weights) -> None:
    state = tree.states[0]
    for index in range(state.fresh):
        node = state.nodes - state.fresh + index
        position = tree.fresh[index]
        cost = float(tree.learned_costs[index])
        if state.uses_hand_made_cost:
            cost += hand_made_cost(state.rules, position, weights, state.scratch)
        tree.nodes[node].cost = cost
        is_empty = leftmost_empty(state.rules, position) < state.rules.piles
        if not (is_empty and position.stock_size > 0):  # Otherwise it awaits a hidden card.
            _queue_node(tree, weights, node)
    state.fresh = 0


@kernel
def _queue_node(tree: Tree, weights: Weights, node: int) -> None:
    state = tree.states[0]
    record = tree.nodes[node]
    record.crowding = _crowding(tree, node)
    priority = record.cost + weights.move * record.depth + weights.crowding * record.crowding
    enqueue(tree.queue, state.queued, priority, node)
    state.queued += 1


@kernel
def _crowding(tree: Tree, node: int) -> int:
    """How many times the attention given to a node's crowd has doubled."""
    _, doublings = math.frexp(1.0 + tree.attention[tree.nodes[node].crowd])
    return doublings


@kernel
def _next_node(tree: Tree, weights: Weights) -> int:
    state = tree.states[0]
    while True:
        node = dequeue(tree.queue, state.queued)
        state.queued -= 1
        if _crowding(tree, node) == tree.nodes[node].crowding:
            tree.attention[tree.nodes[node].crowd] += 1
            return node
        _queue_node(tree, weights, node)


@kernel
def _expand(tree: Tree, node: int) -> None:
    state = tree.states[0]
    rules, parent = state.rules, state.parent
    load_position(tree, node, parent)
    key = position_key(rules, parent)
    list_moves(rules, parent, state.legal, False)
    for index in range(state.legal.length):
        move = state.legal.moves[index]
        if move.source == STOCK and state.stops_at_reveals:
            continue
        if state.skips_idle_splits and is_idle_split(rules, parent, move):
            state.has_skipped = True
            continue
        is_plain = move.target != FOUNDATION and not reveals(parent, move)
        if is_plain and find_slot(tree.slots, key_after(parent, key, move)).node_after != 0:
            continue  # Most moves lead somewhere known, and this spares making them.
        tree.fresh[state.fresh] = parent
        if state.stops_at_reveals:
            move_cards(tree.fresh[state.fresh], move.source, move.target, move.count)
        else:
            play(rules, tree.fresh[state.fresh], move.source, move.target, move.count)
        _add_node(tree, node, move)


@kernel
def _add_node(tree: Tree, parent: int, move: MoveRecord) -> None:
    """Keep the next fresh position, unless it has been seen."""
    state = tree.states[0]
    rules, position = state.rules, tree.fresh[state.fresh]
    settle(rules, position)
    key = position_key(rules, position)
    slot = find_slot(tree.slots, key)
    if slot.node_after != 0:
        return
    node = state.nodes
    slot.key = key
    slot.node_after = node + 1
    record = tree.nodes[node]
    record.parent = parent
    record.move = move
    record.depth = 0 if parent == NO_NODE else tree.nodes[parent].depth + 1
    record.stock_size = position.stock_size
    record.crowd = _crowd(rules, position) % np.uint64(len(tree.attention))
    store_piles(rules, position, tree.piles[node])
    if position.cards_left == 0:
        state.winner = node
    state.nodes += 1
    state.fresh += 1


@kernel
def _crowd(rules: RulesRecord, position: Position) -> np.uint64:
    """A hash of the stock's size or else of the cards left, the spaces and each pile's digging."""
    if position.stock_size > 0:
        return np.uint64(position.stock_size)
    crowd = scramble(-position.cards_left)
    for pile in range(rules.piles):
        if position.height[pile] == 0:
            crowd += scramble(1)
            continue
        undug = position.height[pile]
        while undug > 0 and has_moved(position, pile, undug - 1):
            undug -= 1
        if undug > 0:
            top_undug = card_at(position, pile, undug - 1)
            crowd += scramble((undug * CODES + top_undug) * CODES + card_at(position, pile, 0))
    return crowd
