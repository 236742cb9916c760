"""A learned value, as the fair searches use it."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from solitaire_agents.networks.layers import Floats
from solitaire_agents.search.deadlock import can_deadlock, find_deadlocks
from solitaire_envs import Rules
from solitaire_envs.engine.records import Records

# Gives the score that each engine position is expected to reach, if the stock acts next.
Worth: TypeAlias = Callable[[Records], Floats]


def minding_deadlocks(rules: Rules, worth: Worth, lost: float) -> Worth:
    """`worth`, but `lost` for a deadlock, and 1 for any other position that has no stock."""
    if not can_deadlock(rules):
        return worth

    def minding(positions: Records) -> Floats:
        is_live = ~find_deadlocks(rules, positions)
        worths = np.where(is_live, np.float32(1), np.float32(lost))
        is_in_doubt = is_live & (positions["stock_size"] > 0)
        worths[is_in_doubt] = worth(positions.compress(is_in_doubt))
        return worths

    return minding
