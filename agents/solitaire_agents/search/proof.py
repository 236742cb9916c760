"""Checking a proof that a position is lost.

A search tells positions apart by 64-bit keys, and two could share one. So when it runs out of
positions, this pass checks card by card that every move from a stored position leads to another.

The proof rests on two reductions. Safe moves are made at once: the argument is beside their code in
the engine. And with no stock, no rule tells one pile from another, so positions that differ only in
the order of their piles are won or lost together.
"""

from solitaire_agents.search.tree import Tree, find_slot, load_position
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.keys import position_key
from solitaire_envs.engine.moves import list_moves, play
from solitaire_envs.engine.piles import card_in
from solitaire_envs.engine.records import Position
from solitaire_envs.engine.safe_moves import settle


@kernel
def is_closed(tree: Tree, first_node: int, end_node: int) -> bool:
    """Whether no move from these nodes leaves the tree."""
    state = tree.states[0]
    rules, parent = state.rules, state.parent
    for node in range(first_node, end_node):
        load_position(tree, node, parent)
        list_moves(rules, parent, state.legal, False)
        for index in range(state.legal.length):
            move = state.legal.moves[index]
            tree.fresh[0] = parent
            child = tree.fresh[0]
            play(rules, child, move.source, move.target, move.count)
            settle(rules, child)
            known = find_slot(tree.slots, position_key(rules, child)).node_after - 1
            if known < 0 or not _is_stored_at(tree, known, child):
                return False
    return True


@kernel
def _is_stored_at(tree: Tree, node: int, position: Position) -> bool:
    """Whether a node holds this position, in any order of piles once there is no stock."""
    if tree.nodes[node].stock_size != position.stock_size:
        return False
    piles = tree.states[0].rules.piles
    start = 0
    matched = 0  # A bit for each of the position's piles.
    for stored_pile in range(piles):
        pile = stored_pile
        while matched >> pile & 1 or not _pile_starts_at(tree, node, start, position, pile):
            pile = (pile + 1) % piles
            if pile == stored_pile or position.stock_size > 0:
                return False
        matched |= 1 << pile
        start += position.height[pile] + 1
    return True


@kernel
def _pile_starts_at(tree: Tree, node: int, start: int, position: Position, pile: int) -> bool:
    height = position.height[pile]
    for level in range(height):
        if card_in(tree.piles[node, start + level]) != card_in(position.cells[pile, level]):
            return False
    return bool(tree.piles[node, start + height] == 0)
