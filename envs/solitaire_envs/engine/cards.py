"""How one card stands to another."""

import numpy as np

from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.records import MOVED, RulesRecord
from solitaire_envs.rules.cards import SUITS

NO_CARD = 0
_CARD_BITS = MOVED - 1


@kernel
def rank_of(card: int) -> int:
    return card // SUITS


@kernel
def suit_of(card: int) -> int:
    return card % SUITS


@kernel
def card_in(cell: int) -> int:
    return cell & _CARD_BITS


@kernel
def predecessor(rules: RulesRecord, card: int) -> int:
    """The card of the same suit, one step lower."""
    return int(card - rules.gap)


@kernel
def fits(rules: RulesRecord, card: int, under: int) -> bool:
    return bool(np.int8((card ^ predecessor(rules, under)) & rules.fit_bits) == 0)


@kernel
def continues_run(rules: RulesRecord, card: int, under: int) -> bool:
    """Whether a card follows the one under it in suit, whether or not runs may move."""
    return card == predecessor(rules, under)
