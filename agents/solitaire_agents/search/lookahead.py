"""Choosing among close rivals for a reveal, by trying the cards that the stock could turn up.

Only what the stock holds is used, which a player can count. Its order is never read.
"""

import numpy as np
from numpy.typing import NDArray

from solitaire_agents.networks.layers import Floats
from solitaire_agents.search.forest import Forest, reveal
from solitaire_agents.search.memo import Memo
from solitaire_agents.search.worth import Worth
from solitaire_envs import Rules
from solitaire_envs.engine.records import MAX_ACTIONS, Records, rules_array

_SETTLED = 0.01  # A game this near to won or to lost is not worth the time.
_CLOSE = 0.05  # A position that is worth this much less than the best is no rival.
_MOST_REFILL_RIVALS = 8
_POSITIONS_AFTER_A_REVEAL = 30
_DEALS_A_ROUND = 256  # Shared among the rivals that are left.
_MOST_DEALS_EACH = 64
# A rival's own worth is evidence too. It counts for this much of a refill, or this many deals.
_OWN_WORTH_IN_REFILLS = 0.1
_OWN_WORTH_IN_DEALS = 8
_FOREST_SIZE = 256


class Lookahead:
    def __init__(self, rules: Rules, worth: Worth, most_rivals: int) -> None:
        self._rules = rules
        self._most_rivals = most_rivals
        memo = Memo(worth, _FOREST_SIZE * MAX_ACTIONS)  # The most that the forest asks at once.
        self._forest = Forest(rules, memo, _FOREST_SIZE, _POSITIONS_AFTER_A_REVEAL)

    def choose(self, positions: Records, worths: Floats) -> int:
        """The index of the position to stop at. They come in order of worth, the best first."""
        refills = positions["height"][:, : self._rules.piles].min(axis=1) == 0
        # Luck cancels only between positions that meet the same cards in the same way.
        is_rival = (refills == refills[0]) & (worths > worths[0] - _CLOSE)
        rivals = np.flatnonzero(is_rival)[: self._most_rivals]
        if len(rivals) < 2 or not _SETTLED < worths[0] < 1 - _SETTLED:
            return 0
        stock = np.sort(positions["stock"][0, : positions["stock_size"][0]])
        if refills[0]:
            rivals = rivals[:_MOST_REFILL_RIVALS]
        choose_among = self._best_for_a_refill if refills[0] else self._best_for_a_deal
        return int(rivals[choose_among(positions.take(rivals), worths[rivals], stock)])

    def _best_for_a_refill(self, rivals: Records, worths: Floats, stock: NDArray[np.int8]) -> int:
        """Try each card that could come."""
        _, places, copies = np.unique(stock, return_index=True, return_counts=True)
        stocks = np.array([np.roll(stock, -1 - place) for place in places])
        expected = np.average(self._worths_after(rivals, stocks), axis=1, weights=copies)
        return int(np.argmax(expected + _OWN_WORTH_IN_REFILLS * worths))

    def _best_for_a_deal(self, rivals: Records, worths: Floats, stock: NDArray[np.int8]) -> int:
        """Try the same random deals on all, drop the worse half, and repeat."""
        rng = np.random.default_rng(len(stock))
        totals = _OWN_WORTH_IN_DEALS * worths
        left = np.arange(len(rivals))
        while len(left) > 1:
            deals = min(_DEALS_A_ROUND // len(left), _MOST_DEALS_EACH)
            stocks = rng.permuted(np.tile(stock, (deals, 1)), axis=1)
            totals[left] += self._worths_after(rivals.take(left), stocks).sum(axis=1)
            left = left[np.argsort(-totals[left], kind="stable")[: (len(left) + 1) // 2]]
        return int(left[0])

    def _worths_after(self, rivals: Records, stocks: NDArray[np.int8]) -> Floats:
        """The best worth within reach after the reveal. Shape (rivals, stocks)."""
        tries = rivals.repeat(len(stocks))
        tries["stock"][:, : stocks.shape[1]] = np.tile(stocks, (len(rivals), 1))
        reveal(rules_array(self._rules), tries)
        batches = np.split(tries, range(_FOREST_SIZE, len(tries), _FOREST_SIZE))
        worths = [self._forest.best_stops(batch)[1] for batch in batches]
        return np.concatenate(worths).reshape(len(rivals), len(stocks))
