"""What the move network reads: facts, each a row of its embedding table added to one group.

There is a group for each pile, each chain and each rank, and one for the whole table. No fact
names a suit or a pile, so what the network learns of one holds for all of them.

Stored weights depend on every row's meaning, so new facts take new rows, after all the others.
"""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.records import MAX_CARDS
from solitaire_envs.rules.cards import KING, SUITS
from solitaire_envs.rules.record import MAX_PILES

Facts: TypeAlias = Any

RANKS = KING + 1
FIRST_PILE = 0
FIRST_CHAIN = FIRST_PILE + MAX_PILES
FIRST_RANK = FIRST_CHAIN + 2 * SUITS
WHOLE_TABLE = FIRST_RANK + RANKS
GROUPS = WHOLE_TABLE + 1
FAMILY_SIZES = np.diff([FIRST_PILE, FIRST_CHAIN, FIRST_RANK, WHOLE_TABLE, GROUPS]).tolist()
FAMILIES = len(FAMILY_SIZES)
FAMILY_OF_GROUP = np.repeat(np.arange(FAMILIES), FAMILY_SIZES)

_MOST_FACTS_PER_CARD = 9
_MOST_OTHER_FACTS_PER_GROUP = 6
_MAX_FACTS = MAX_CARDS * _MOST_FACTS_PER_CARD + GROUPS * _MOST_OTHER_FACTS_PER_GROUP
_FACT = np.dtype([("row", np.uint16), ("group", np.uint16)])
FACTS = np.dtype([("length", np.int32), ("listed", _FACT, _MAX_FACTS)])


class Rows:
    """Hands out the table's rows in order."""

    def __init__(self, first: int) -> None:
        self.end = first

    def take(self, *shape: int) -> NDArray[np.uint16]:
        """A row for every combination of some facts."""
        first, self.end = self.end, self.end + math.prod(shape)
        return np.arange(first, self.end, dtype=np.uint16).reshape(shape)


@kernel
def emit(out: Facts, group: int, row: int) -> None:
    fact = out.listed[out.length]
    fact.group = group
    fact.row = row
    out.length += 1
