"""Choosing among close rivals for a reveal, by trying the cards that the stock could turn up.

Only what the stock holds is used, which a player can count. Its order is never read.
"""

import numpy as np
from numpy.typing import NDArray

from solitaire_agents.networks.network import Floats
from solitaire_agents.search.forest import Forest
from solitaire_agents.search.values import Memo, Value
from solitaire_envs import Rules
from solitaire_envs.engine.moves import REFILLS
from solitaire_envs.engine.positions import ask_each_stock, stock_acts
from solitaire_envs.engine.records import MAX_ACTIONS, Positions, rules_array

_SETTLED = 0.01  # A game this near to won or to lost does not repay the time.
_CLOSE = 0.05  # A position whose value is this far below the best is no rival.
_MOST_REFILL_RIVALS = 8
_POSITIONS_AFTER_A_REVEAL = 30
_DEALS_A_ROUND = 256  # Shared among the rivals that are left.
_MOST_DEALS_EACH = 64
# A rival's own value is evidence too. It counts for this much of a refill, or this many deals.
_OWN_VALUE_IN_REFILLS = 0.1
_OWN_VALUE_IN_DEALS = 8
_FOREST_SIZE = 256


class Lookahead:
    def __init__(self, rules: Rules, value: Value, most_rivals: int) -> None:
        self._rules = rules
        self._most_rivals = most_rivals
        memo = Memo(value, _FOREST_SIZE * MAX_ACTIONS)  # The most that the forest asks at once.
        self._forest = Forest(rules, memo, _FOREST_SIZE, _POSITIONS_AFTER_A_REVEAL)

    def choose(self, positions: Positions, values: Floats) -> int:
        """The index of the position to stop at. They come in order of value, the best first."""
        refills = stock_acts(rules_array(self._rules), positions) == REFILLS
        # Luck cancels only between positions that meet the same cards in the same way.
        is_rival = (refills == refills[0]) & (values > values[0] - _CLOSE)
        rivals = np.flatnonzero(is_rival)[: self._most_rivals]
        if len(rivals) < 2 or not _SETTLED < values[0] < 1 - _SETTLED:
            return 0
        stock = np.sort(positions["stock"][0, : positions["stock_size"][0]])
        if refills[0]:
            rivals = rivals[:_MOST_REFILL_RIVALS]
        choose_among = self._best_for_a_refill if refills[0] else self._best_for_a_deal
        return int(rivals[choose_among(positions.take(rivals), values[rivals], stock)])

    def warm_up(self, positions: Positions) -> None:
        stock_acts(rules_array(self._rules), positions)
        self._values_after(positions, positions["stock"])

    def _best_for_a_refill(self, rivals: Positions, values: Floats, stock: NDArray[np.int8]) -> int:
        """Try each card that could come."""
        _, places, copies = np.unique(stock, return_index=True, return_counts=True)
        stocks = np.array([np.roll(stock, -1 - place) for place in places])
        expected = np.average(self._values_after(rivals, stocks), axis=1, weights=copies)
        return int(np.argmax(expected + _OWN_VALUE_IN_REFILLS * values))

    def _best_for_a_deal(self, rivals: Positions, values: Floats, stock: NDArray[np.int8]) -> int:
        """Try the same random deals on all, drop the worse half, and repeat."""
        rng = np.random.default_rng(len(stock))
        totals = _OWN_VALUE_IN_DEALS * values
        left = np.arange(len(rivals))
        while len(left) > 1:
            deals = min(_DEALS_A_ROUND // len(left), _MOST_DEALS_EACH)
            stocks = rng.permuted(np.tile(stock, (deals, 1)), axis=1)
            totals[left] += self._values_after(rivals.take(left), stocks).sum(axis=1)
            left = left[np.argsort(-totals[left], kind="stable")[: (len(left) + 1) // 2]]
        return int(left[0])

    def _values_after(self, rivals: Positions, stocks: NDArray[np.int8]) -> Floats:
        """The best value within reach after the reveal. Shape (rivals, stocks)."""
        tries = rivals.repeat(len(stocks))
        tries["stock"][:, : stocks.shape[1]] = np.tile(stocks, (len(rivals), 1))
        ask_each_stock(rules_array(self._rules), tries)
        batches = np.split(tries, range(_FOREST_SIZE, len(tries), _FOREST_SIZE))
        values = [self._forest.best_stops(batch)[1] for batch in batches]
        return np.concatenate(values).reshape(len(rivals), len(stocks))
