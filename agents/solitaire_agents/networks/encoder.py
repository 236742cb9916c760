"""The compiled first half of the move network, which training and play share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_agents.networks.afterstates import (
    CANDIDATE,
    WORKSPACE,
    Afterstates,
    list_afterstates,
    score_all,
)
from solitaire_agents.networks.layers import Floats, add_table_gradient, embed
from solitaire_agents.networks.survey import SURVEY
from solitaire_agents.networks.tokens import DESCRIPTION, FAMILIES, GROUPS, ROWS
from solitaire_agents.networks.vectors import WIDTH, aligned_rows
from solitaire_envs import Rules
from solitaire_envs.engine.records import POSITION, Records, rules_array
from solitaire_envs.engine.rewards import REWARDS


class Encoder:
    """Its large arrays are reused, because fresh memory would cost more than the arithmetic. So
    what one call returns, or keeps for the gradient, holds only until the next."""

    def __init__(self, rules: Rules, reward: str) -> None:
        self._rules = rules_array(rules)
        self._piles = rules.piles
        self._reward = REWARDS.index(reward)
        self._workspaces = np.zeros(1, WORKSPACE)
        self._surveys = np.zeros(1, SURVEY)
        self._sums = aligned_rows(GROUPS)
        self._positions: Records = np.empty(0, POSITION)
        self._allocate(1)

    def afterstates(self, observations: NDArray[np.int8], masks: NDArray[np.bool_]) -> Afterstates:
        most = int(np.count_nonzero(masks))
        if most > len(self._positions):
            self._positions = np.empty(2 * most, POSITION)
        candidates = np.empty(most, CANDIDATE)
        scores = np.empty(len(observations), np.float32)
        count = list_afterstates(
            self._rules,
            self._reward,
            np.ascontiguousarray(observations, np.int8),
            np.ascontiguousarray(masks, bool),
            self._workspaces,
            candidates,
            self._positions,
            scores,
        )
        return Afterstates(candidates[:count], self._positions[:count], scores)

    def deals_next(self, positions: Records) -> NDArray[np.bool_]:
        """For each position, whether the stock would deal if it acted now, and not fill a space."""
        has_no_space = positions["height"][:, : self._piles].all(axis=1)
        return np.logical_and(has_no_space, positions["stock_size"] > 0)

    def scores(self, positions: Records) -> Floats:
        scores = np.empty(len(positions), np.float32)
        score_all(self._rules, self._reward, positions, scores)
        return scores

    def embed(
        self, positions: Records, will_deal: NDArray[np.bool_], table: Floats, *, learning: bool
    ) -> Floats:
        """Shape (positions, FAMILIES * WIDTH)."""
        if learning and len(positions) > len(self._descriptions):
            self._allocate(2 * len(positions))
        pooled = np.zeros((len(positions), FAMILIES, WIDTH), np.float32)
        scratch = (self._surveys, self._sums, self._descriptions, self._active)
        embed(self._rules, positions, will_deal, table, *scratch, pooled)
        return pooled.reshape(len(positions), FAMILIES * WIDTH)

    def table_gradient(self, pooled_gradient: Floats) -> Floats:
        """The gradient of the table, for the last call of `embed`, which was `learning`."""
        gradient = aligned_rows(ROWS)
        by_family = np.ascontiguousarray(pooled_gradient).reshape(-1, FAMILIES, WIDTH)
        add_table_gradient(self._descriptions, self._active, by_family, self._sums, gradient)
        return gradient

    def _allocate(self, capacity: int) -> None:
        self._descriptions: Records = np.empty(capacity, DESCRIPTION)
        self._active: NDArray[Any] = np.empty((capacity, GROUPS * WIDTH), bool)
