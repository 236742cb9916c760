"""Reading and changing the piles of a position."""

from solitaire_envs.engine.cards import NO_CARD, card_in, continues_run, fits, predecessor
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.keys import add_to_hash, make_key, run_hash
from solitaire_envs.engine.machine import lowest_bit, which_of_16
from solitaire_envs.engine.records import MOVED, Position, RulesRecord
from solitaire_envs.rules.cards import CODES, SUITS


@kernel
def card_at(position: Position, pile: int, level: int) -> int:
    return card_in(position.cells[pile, level])


@kernel
def card_under(position: Position, pile: int, level: int) -> int:
    return card_at(position, pile, level - 1) if level > 0 else NO_CARD


@kernel
def has_moved(position: Position, pile: int, level: int) -> bool:
    return bool(position.cells[pile, level] >= MOVED)


@kernel
def leftmost_empty(rules: RulesRecord, position: Position) -> int:
    """The first empty pile, or `rules.piles` if there is none."""
    return int(lowest_bit(which_of_16(position.height, 0, -1, 0)))


@kernel
def lay_run(
    rules: RulesRecord, position: Position, pile: int, top: int, count: int, mark: int
) -> None:
    """Put a run of `count` cards that ends in `top` on a pile. `mark` is MOVED or 0."""
    under, level = position.top[pile], position.height[pile]
    bottom = top + rules.gap * (count - 1)
    joins_run = continues_run(rules, bottom, under) & rules.move_runs
    position.breaks[pile] += (level > 0) & (not fits(rules, bottom, under))
    add_to_hash(position, pile, run_hash(rules, top, count, level))
    position.run[pile] = count + position.run[pile] * joins_run
    position.height[pile] = level + count
    position.top[pile] = top
    position.top_kind[pile] = rules.kind[top]
    for place in range(count):
        position.cells[pile, level + place] = bottom - rules.gap * place + mark


@kernel
def lift_run(rules: RulesRecord, position: Position, pile: int, count: int) -> None:
    """Take the top `count` cards, which are a run, off a pile."""
    level = position.height[pile] - count
    bottom, under = card_at(position, pile, level), card_under(position, pile, level)
    position.breaks[pile] -= (level > 0) & (not fits(rules, bottom, under))
    add_to_hash(position, pile, -run_hash(rules, position.top[pile], count, level))
    position.height[pile] = level
    _look_at_top(rules, position, pile)
    for place in range(level, level + count):
        position.cells[pile, place] = 0


@kernel
def _look_at_top(rules: RulesRecord, position: Position, pile: int) -> None:
    height = position.height[pile]
    start = max(height - 1, 0)
    while rules.move_runs and lies_in_run(rules, position, pile, start):
        start -= 1
    position.run[pile] = height - start
    position.top[pile] = top = card_under(position, pile, height)
    position.top_kind[pile] = rules.kind[top]


@kernel
def lies_in_run(rules: RulesRecord, position: Position, pile: int, level: int) -> bool:
    return continues_run(rules, card_at(position, pile, level), card_under(position, pile, level))


@kernel
def finish_arranging(rules: RulesRecord, position: Position) -> None:
    """Work out all that follows from the cells, the heights and the stock.

    The foundations hold whatever the piles and the stock do not.
    """
    make_key(rules, position)
    for card in range(CODES):
        position.up[card] = rules.decks
    cards_left = position.stock_size
    for place in range(position.stock_size):
        position.up[position.stock[place]] -= 1
    for pile in range(rules.piles):
        height, under, in_order = position.height[pile], NO_CARD, 0
        for level in range(height):
            card = card_at(position, pile, level)
            position.up[card] -= 1
            in_order += fits(rules, card, under)
            under = card
        position.breaks[pile] = max(height - 1, 0) - in_order
        cards_left += height
        _look_at_top(rules, position, pile)
    position.cards_left = cards_left
    position.wanted = 0
    for card in range(rules.first_rank * SUITS, CODES):
        _note_if_wanted(rules, position, card)


@kernel
def add_to_foundation(rules: RulesRecord, position: Position, card: int) -> None:
    position.up[card] += 1
    position.cards_left -= 1
    _note_if_wanted(rules, position, card)
    if card + rules.gap < CODES:
        _note_if_wanted(rules, position, card + rules.gap)


@kernel
def _note_if_wanted(rules: RulesRecord, position: Position, card: int) -> None:
    is_wanted = position.up[predecessor(rules, card)] > position.up[card]
    position.wanted = position.wanted & ~(1 << card) | is_wanted << card
