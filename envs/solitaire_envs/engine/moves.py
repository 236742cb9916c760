"""The rules of play: which moves are legal, and what each does."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.piles import card_at, has_moved, pop, push, rank_of, top_card
from solitaire_envs.engine.records import MOVED, MoveList, MoveRecord, Position, RulesRecord
from solitaire_envs.rules.cards import SUITS
from solitaire_envs.rules.moves import FOUNDATION, STOCK

_USUAL_TAKERS = 2


@kernel
def predecessor(rules: RulesRecord, card: int) -> int:
    """The card of the same suit, one step lower."""
    return int(card - rules.step * SUITS)


@kernel
def build_kind(rules: RulesRecord, card: int) -> int:
    """A number shared by all the cards that would fit on the same cards as this one."""
    return card if rules.build_in_suit else rank_of(card)


@kernel
def fits(rules: RulesRecord, card: int, under: int) -> bool:
    return build_kind(rules, card) == build_kind(rules, predecessor(rules, under))


@kernel
def can_go_up(rules: RulesRecord, position: Position, card: int) -> bool:
    before = predecessor(rules, card)
    return bool(position.up[np.uint8(before)] > position.up[np.uint8(card)])


@kernel
def run_length(rules: RulesRecord, position: Position, pile: int) -> int:
    """The length of the run on top of a pile that has cards."""
    count = 1
    while _run_goes_on(rules, position, pile, count):
        count += 1
    return count


@kernel
def _run_goes_on(rules: RulesRecord, position: Position, pile: int, count: int) -> bool:
    """Whether the run of `count` cards on top of a pile is part of a longer one."""
    level = position.height[np.uint8(pile)] - count
    if level == 0 or count == rules.longest_run:
        return False
    under = card_at(position, pile, level - 1)
    return card_at(position, pile, level) == predecessor(rules, under)


@kernel
def count_breaks(rules: RulesRecord, position: Position, pile: int) -> int:
    """How many of a pile's cards do not fit on the card under them."""
    breaks = 0
    for level in range(1, position.height[pile]):
        under = card_at(position, pile, level - 1)
        breaks += not fits(rules, card_at(position, pile, level), under)
    return breaks


@kernel
def list_moves(rules: RulesRecord, position: Position, legal: MoveList, useless_too: bool) -> None:
    """List the legal moves with their actions. The leftmost empty pile stands for them all.

    Moving a whole pile to an empty one changes nothing, and is listed only with `useless_too`.
    """
    space = _find_takers(rules, position, legal)
    length = 0
    for source in range(rules.piles):
        height = position.height[source]
        if height == 0:
            continue
        _write(legal, length, source * rules.piles + source, source, FOUNDATION, 1)
        length += can_go_up(rules, position, top_card(position, source))
        count = 0
        goes_on = True
        while goes_on:
            count += 1
            goes_on = _run_goes_on(rules, position, source, count)
            if not rules.split_runs and count > 1 and goes_on:
                continue
            card = card_at(position, source, height - count)
            length = _list_builds(rules, card, source, count, legal, length)
            if space < rules.piles:
                action = rules.first_space_action + source * rules.longest_run + count - 1
                _write(legal, length, action, source, space, count)
                length += useless_too or count < height
    _write(legal, length, rules.piles * rules.piles, STOCK, STOCK, 1)
    legal.length = length + (position.stock_size > 0)


@kernel
def _find_takers(rules: RulesRecord, position: Position, legal: MoveList) -> int:
    """Note which piles would take each kind of card. Return the first open space, or `piles`."""
    legal.takers[:] = 0
    space: int = rules.piles
    for pile in range(rules.piles):
        if position.height[pile] > 0:
            wanted = predecessor(rules, top_card(position, pile))
            legal.takers[np.uint8(build_kind(rules, wanted))] |= 1 << pile
        elif rules.open_spaces and pile < space:
            space = pile
    return space


@kernel
def _list_builds(
    rules: RulesRecord, card: int, source: int, count: int, legal: MoveList, length: int
) -> int:
    """List the moves onto other cards for the run that starts at `card`. Return the new length."""
    takers = np.int64(legal.takers[np.uint8(build_kind(rules, card))])
    while True:
        for _ in range(_USUAL_TAKERS):
            target = trailing_zeros(takers)
            _write(legal, length, source * rules.piles + target, source, target, count)
            length += takers != 0
            takers &= takers - 1
        if takers == 0:
            return length


@kernel
def _write(legal: MoveList, index: int, action: int, source: int, target: int, count: int) -> None:
    """Write a move just past the end of the list, for the caller to count in if it is legal.

    Legality is a coin toss to the processor, so a wasted write costs less than a branch.
    """
    move = legal.moves[np.uint64(index)]
    move.action = action
    move.source = source
    move.target = target
    move.count = count


@kernel
def find_action(listed: MoveList, action: int) -> int:
    """Where an action stands in a list of moves, or -1."""
    for index in range(listed.length):
        if listed.moves[index].action == action:
            return index
    return -1


@kernel
def reveals(position: Position, move: MoveRecord) -> bool:
    """Whether a move would turn up a stock card."""
    if position.stock_size == 0:
        return False
    return bool(move.source == STOCK or move.count == position.height[move.source])


@kernel
def makes_progress(position: Position, move: MoveRecord) -> bool:
    """Whether a card would go up, leave the stock, or first leave the place where it was dealt."""
    if move.target == FOUNDATION or reveals(position, move):
        return True
    height = position.height[move.source]
    all_moved = True
    for level in range(height - move.count, height):
        all_moved &= has_moved(position, move.source, level)
    return not all_moved


@kernel
def move_cards(position: Position, source: int, target: int, count: int) -> None:
    """The part of a legal move that a player can foresee: all but what the stock does."""
    if target == FOUNDATION:
        position.up[pop(position, source)] += 1
        position.cards_left -= 1
    elif source != STOCK:
        height = position.height[source]
        for level in range(height - count, height):
            push(position, target, card_at(position, source, level) + MOVED)
        for _ in range(count):
            pop(position, source)


@kernel
def play(rules: RulesRecord, position: Position, source: int, target: int, count: int) -> None:
    """Make a legal move."""
    move_cards(position, source, target, count)
    if source == STOCK:
        for pile in range(rules.piles):
            if position.stock_size > 0:
                draw(position, pile)
    elif position.height[source] == 0 and position.stock_size > 0:
        draw(position, source)


@kernel
def draw(position: Position, pile: int) -> None:
    position.stock_size -= 1
    push(position, pile, position.stock[position.stock_size])
    position.stock[position.stock_size] = 0
