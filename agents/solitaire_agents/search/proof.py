"""Checking a proof that a position is lost.

A search tells positions apart by 64-bit keys, and two could share one. So when it runs out of
positions, this pass checks card by card that every move from a stored position leads to another.

The proof rests on three reductions. Safe moves are made at once, and a position that loses the
relaxation is lost: those arguments are beside their code in `analysis`. And with no stock, no rule
tells one pile from another, so positions that differ only in pile order are won or lost together.
"""

import numpy as np
from numpy.typing import NDArray

from solitaire_agents.hand_made.containers import find_slot
from solitaire_agents.hand_made.shortlist import settle
from solitaire_agents.search.tree import Tree, load_position
from solitaire_envs.engine.cards import card_in
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.machine import copy_record, scratch
from solitaire_envs.engine.moves import list_legal, play
from solitaire_envs.engine.piles import card_at
from solitaire_envs.engine.records import MOVE_LIST, POSITION, Position


@kernel
def is_closed(tree: Tree, first_node: int, end_node: int) -> bool:
    """Whether no move from these nodes leaves the tree."""
    rules, legal = tree.rules[0], scratch(MOVE_LIST)
    parent, child = scratch(POSITION), scratch(POSITION)
    for node in range(first_node, end_node):
        if tree.nodes[node].is_pruned:
            continue
        load_position(tree, node, parent)
        list_legal(rules, parent, False, legal)
        for index in range(legal.length):
            move = legal.moves[index]
            copy_record(child, parent)
            play(rules, child, move.source, move.target, move.count)
            settle(rules, child)
            known = find_slot(tree.slots, child.key).node_after - 1
            if known < 0 or not _is_stored_at(tree, known, child):
                return False
    return True


@kernel
def _is_stored_at(tree: Tree, node: int, position: Position) -> bool:
    """Whether a node holds this position, in any order of piles once there is no stock."""
    if tree.nodes[node].stock_size != position.stock_size:
        return False
    start = piles = tree.rules[0].piles
    matched = 0  # A bit for each of the position's piles.
    for stored_pile in range(piles):
        pile, height = stored_pile, tree.piles[node, stored_pile]
        while matched >> pile & 1 or not _holds(position, pile, tree.piles[node], start, height):
            pile = (pile + 1) % piles
            if pile == stored_pile or position.stock_size > 0:
                return False
        matched |= 1 << pile
        start += height
    return True


@kernel
def _holds(position: Position, pile: int, cells: NDArray[np.int8], start: int, height: int) -> bool:
    if position.height[pile] != height:
        return False
    differences = 0
    for level in range(height):
        differences |= card_in(cells[start + level]) ^ card_at(position, pile, level)
    return differences == 0
