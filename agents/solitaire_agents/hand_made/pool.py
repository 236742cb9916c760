"""A position with the stacking of its loose cards forgotten.

Once the stock is gone, no move makes a break. So each pile is a dealt *prefix*, which ends in its
highest break, under a tail of cards that fit. All the tails together are the *pool*. A pile with
no prefix counts as a space.

Each pool card needs a place: a pool card or prefix top that it fits on, or else a space. The
*slack* is the number of spaces that are left when as few as possible are used that way.
"""

from typing import Any, TypeAlias

import numpy as np

from solitaire_envs.engine.cards import fits, predecessor
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.machine import PILE_LANES, clear_record, copy_items
from solitaire_envs.engine.piles import card_at, card_under
from solitaire_envs.engine.records import Position, RulesRecord
from solitaire_envs.rules.cards import CODES

Pool: TypeAlias = Any

POOL = np.dtype(
    [
        ("prefix", np.int8, PILE_LANES),  # Each pile's length.
        ("up", np.int8, CODES),
        ("loose", np.int8, CODES),  # Copies of each card in the pool.
        ("surplus", np.int8, CODES),  # By kind: places, less the pool cards that need one.
        ("slack", np.int64),
    ],
    align=True,
)


@kernel
def gather(rules: RulesRecord, position: Position, pool: Pool) -> None:
    clear_record(pool)
    copy_items(pool.up, 0, position.up, 0, CODES)
    for pile in range(rules.piles):
        _loosen_tail(rules, position, pool, pile, position.height[pile])


@kernel
def prefix_top(position: Position, pool: Pool, pile: int) -> int:
    return card_under(position, pile, pool.prefix[pile])


@kernel
def is_wanted(rules: RulesRecord, pool: Pool, card: int) -> bool:
    return bool(pool.up[predecessor(rules, card)] > pool.up[card])


@kernel
def slack_to_uncover(rules: RulesRecord, pool: Pool, card: int) -> int:
    """The slack that is left while nothing lies on a card."""
    return int(pool.slack - (pool.surplus[rules.kind[card] - 1] <= 0))


@kernel
def slack_to_lift(rules: RulesRecord, pool: Pool, card: int) -> int:
    """The most slack that is left while a prefix top moves, with any run from the pool on it."""
    end = card
    while rules.move_runs and pool.surplus[rules.kind[end] - 1] <= 0:
        if pool.loose[predecessor(rules, end)] == 0:
            break
        end = predecessor(rules, end)
    return slack_to_uncover(rules, pool, end) - int(pool.surplus[rules.kind[card]] <= 0)


@kernel
def dig(rules: RulesRecord, position: Position, pool: Pool, pile: int, goes_up: bool) -> None:
    """Send a prefix top up, or into the pool. The prefix shrinks to its next break."""
    card = prefix_top(position, pool, pile)
    if goes_up:
        pool.up[card] += 1
        _add_places(pool, rules.kind[card] - 1, -1)
    else:
        pool.loose[card] += 1
        _add_places(pool, rules.kind[card], -1)
    _loosen_tail(rules, position, pool, pile, pool.prefix[pile] - 1)


@kernel
def send_up(rules: RulesRecord, pool: Pool, card: int) -> None:
    """Send up a card from the pool."""
    pool.up[card] += 1
    pool.loose[card] -= 1
    _add_places(pool, rules.kind[card], 1)
    _add_places(pool, rules.kind[card] - 1, -1)


@kernel
def _loosen_tail(
    rules: RulesRecord, position: Position, pool: Pool, pile: int, height: int
) -> None:
    """Of a pile's lowest `height` cards, put those above the highest break in the pool."""
    while height > 0:
        card = card_at(position, pile, height - 1)
        _add_places(pool, rules.kind[card] - 1, 1)
        if height > 1 and not fits(rules, card, card_under(position, pile, height - 1)):
            break
        pool.loose[card] += 1
        _add_places(pool, rules.kind[card], -1)
        height -= 1
    pool.prefix[pile] = height
    pool.slack += height == 0


@kernel
def _add_places(pool: Pool, kind: int, change: int) -> None:
    before = pool.surplus[kind]
    pool.surplus[kind] = before + change
    pool.slack += min(before + change, 0) - min(before, 0)
