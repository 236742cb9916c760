"""The rules of play: which moves are legal, and what each does."""

import numpy as np

from solitaire_envs.engine.actions import add_actions, read_action
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.keys import make_key
from solitaire_envs.engine.machine import (
    PILE_LANES,
    WORD_BITS,
    clear,
    copy_record,
    lowest_bit,
    scratch,
    which_of_16,
)
from solitaire_envs.engine.piles import add_to_foundation, lay_run, leftmost_empty, lift_run
from solitaire_envs.engine.records import (
    ACTION_WORDS,
    MAX_ACTIONS,
    MOVE,
    MOVED,
    ActionSet,
    MoveList,
    MoveRecord,
    Position,
    RulesRecord,
)
from solitaire_envs.rules.moves import FOUNDATION, STOCK
from solitaire_envs.rules.record import MAX_HEIGHT

_PILES_IN_A_WORD = WORD_BITS // PILE_LANES

# What the stock does next.
WAITS, REFILLS, DEALS, STOCK_ACTS = range(4)


@kernel
def can_go_up(position: Position, card: int) -> bool:
    return bool(position.wanted >> card & 1)


@kernel
def find_actions(
    rules: RulesRecord, position: Position, useless_too: bool, actions: ActionSet
) -> None:
    """Find the legal moves. The leftmost empty pile stands for them all.

    Moving a whole pile to an empty one changes nothing, and is legal only with `useless_too`.
    """
    piles = rules.piles
    clear(actions)
    for first in range(0, piles, _PILES_IN_A_WORD):
        bits = 0
        for place in range(_PILES_IN_A_WORD):
            bits |= _targets(position, first + place) << place * piles
        if not rules.split_runs:
            for place in range(_PILES_IN_A_WORD):
                bits &= ~(_takers_of_a_part(position, first + place) << place * piles)
        add_actions(actions, first * piles, bits)
    add_actions(actions, piles * piles, int(position.stock_size > 0))
    if rules.open_spaces and leftmost_empty(rules, position) < piles:
        for source in range(piles):
            height = position.height[source]
            if height > 0:
                counts = _movable_counts(rules, position.run[source])
                counts &= -1 if useless_too else ~(1 << height - 1)
                add_actions(actions, rules.first_space_action + source * rules.longest_run, counts)


@kernel
def _targets(position: Position, source: int) -> int:
    """A bit for each pile that would take some of this one's run, and its own for a foundation."""
    kind = position.top_kind[source]
    takers: int = which_of_16(position.top_kind, 0, kind, kind + position.run[source])
    return takers | can_go_up(position, position.top[source]) << source


@kernel
def _takers_of_a_part(position: Position, source: int) -> int:
    """A bit for each pile that would take more than the top card, and less than the whole run."""
    kind = position.top_kind[source]
    return int(which_of_16(position.top_kind, 0, kind + 1, kind + position.run[source] - 1))


@kernel
def _movable_counts(rules: RulesRecord, run: int) -> int:
    """Bit i says whether i + 1 cards of a run may move."""
    return (1 << run) - 1 if rules.split_runs else 1 | 1 << run - 1


@kernel
def list_moves(
    rules: RulesRecord, position: Position, actions: ActionSet, listed: MoveList
) -> None:
    """List the moves of some legal actions, in the order of the actions."""
    length = 0
    for word in range(ACTION_WORDS):
        bits = actions[word]
        while bits != 0:
            read_action(rules, position, word * WORD_BITS + lowest_bit(bits), listed.moves[length])
            length += 1
            bits &= bits - 1
    listed.length = length


@kernel
def list_legal(rules: RulesRecord, position: Position, useless_too: bool, legal: MoveList) -> None:
    """List the legal moves pile by pile: a card that goes up, then the shortest runs first."""
    find_actions(rules, position, useless_too, legal.actions)
    list_moves(rules, position, legal.actions, legal)
    move = scratch(MOVE)
    for index in range(1, legal.length):
        copy_record(move, legal.moves[index])
        place = index
        while place > 0 and _order(legal.moves[place - 1]) > _order(move):
            copy_record(legal.moves[place], legal.moves[place - 1])
            place -= 1
        copy_record(legal.moves[place], move)


@kernel
def _order(move: MoveRecord) -> int:
    if move.source == STOCK:
        return MAX_ACTIONS * MAX_ACTIONS
    return int(move.source * MAX_ACTIONS + move.count * (move.target != FOUNDATION))


@kernel
def reveals(position: Position, move: MoveRecord) -> bool:
    """Whether the stock acts after a move."""
    if position.stock_size == 0:
        return False
    return bool(move.source == STOCK or move.count == position.height[move.source])


@kernel
def makes_progress(position: Position, move: MoveRecord) -> bool:
    """Whether a card would go up, leave the stock, or first leave the place where it was dealt."""
    if move.target == FOUNDATION or reveals(position, move):
        return True
    level = position.height[move.source] - move.count
    unmoved = which_of_16(position.cells, move.source * MAX_HEIGHT + level, 0, MOVED - 1)
    return bool(unmoved & (1 << move.count) - 1)


@kernel
def move_cards(
    rules: RulesRecord, position: Position, source: int, target: int, count: int
) -> None:
    """Make the afterstate of a legal move: all that a player can foresee, before the stock acts."""
    if source == STOCK:
        return
    if target == FOUNDATION:
        add_to_foundation(rules, position, position.top[source])
    else:
        lay_run(rules, position, target, position.top[source], count, MOVED)
    lift_run(rules, position, source, count)


@kernel
def next_from_stock(rules: RulesRecord, position: Position, is_asked: bool) -> int:
    """What the stock does next: it refills an empty pile at once, and deals only if it is asked."""
    if position.stock_size == 0:
        return WAITS
    if leftmost_empty(rules, position) < rules.piles:
        return REFILLS
    return DEALS if is_asked else WAITS


@kernel
def let_stock_act(rules: RulesRecord, position: Position, is_asked: bool) -> None:
    act = next_from_stock(rules, position, is_asked)
    if act == WAITS:
        return
    first = leftmost_empty(rules, position) if act == REFILLS else 0
    cards = 1 if act == REFILLS else min(rules.piles, position.stock_size)
    for pile in range(first, first + cards):
        position.stock_size -= 1
        lay_run(rules, position, pile, position.stock[position.stock_size], 1, 0)
        position.stock[position.stock_size] = 0
    position.key -= np.uint64(cards)
    if position.stock_size == 0:
        make_key(rules, position)


@kernel
def play(rules: RulesRecord, position: Position, source: int, target: int, count: int) -> None:
    """Make a legal move."""
    move_cards(rules, position, source, target, count)
    let_stock_act(rules, position, source == STOCK)
