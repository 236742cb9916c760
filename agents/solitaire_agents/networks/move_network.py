"""The network made for these games, as it plays. `training.policy` is the same sum in torch.

It reads the position after each allowed move, as it stands before any card is turned up, and gives
that move a logit and a *worth*: the score that the game is expected to reach from there.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from solitaire_agents.networks.afterstates import DEALS, MOVE_KINDS
from solitaire_agents.networks.encoder import Encoder
from solitaire_agents.networks.layers import Floats, linear
from solitaire_agents.networks.network import layer, probabilities
from solitaire_agents.networks.tokens import FAMILIES, ROWS
from solitaire_agents.networks.vectors import WIDTH, aligned_rows
from solitaire_envs import Rules
from solitaire_envs.engine.records import Records

HIDDEN = 64
HEADS = 3
# Gains that let one learning rate suit every layer.
POOL_GAIN = 0.25
LOGIT_GAIN = 8.0
_REST_GAIN = 0.1
_IDLE_GAIN = 0.1
_WORTH_IN_LOGIT = 300.0


def worth_from(win_chance: Any, rest: Any, score: Any) -> Any:
    """A win scores 1, and a loss about what the position does now. For NumPy and torch alike."""
    return win_chance + (1 - win_chance) * (score + _REST_GAIN * rest)


def logit_from(preference: Any, worth: Any, kinds: Any, idle: Any) -> Any:
    """`kinds` gives each move the bias of its kind, and what each idle move so far adds to that."""
    leaning = preference + kinds[:, 0] + _IDLE_GAIN * kinds[:, 1] * idle
    return LOGIT_GAIN * leaning + _WORTH_IN_LOGIT * worth


class MoveNetwork:
    observation = "cards"

    def __init__(self, rules: Rules, reward: str, weights: Mapping[str, Floats]) -> None:
        self._encoder = Encoder(rules, reward)
        self._table = aligned_rows(ROWS)
        self._table[:] = weights["table"]
        self._kinds = weights["kinds"]
        self._hidden = layer(weights, "hidden")
        self._heads = layer(weights, "heads")

    @staticmethod
    def shapes(rules: Rules) -> dict[str, tuple[int, ...]]:
        return {
            "table": (ROWS, WIDTH),
            "kinds": (MOVE_KINDS, 2),
            "hidden.weight": (HIDDEN, FAMILIES * WIDTH),
            "hidden.bias": (HIDDEN,),
            "heads.weight": (HEADS, HIDDEN),
            "heads.bias": (HEADS,),
        }

    def judge(self, observations: NDArray[Any], masks: NDArray[np.bool_]) -> tuple[Floats, Floats]:
        candidates, positions, scores = self._encoder.afterstates(observations, masks)
        rows, actions, kinds = candidates["row"], candidates["action"], candidates["kind"]
        preference, worth = self._read(positions, kinds == DEALS)
        logits = np.full(masks.shape, -np.inf, np.float32)
        logits[rows, actions] = logit_from(
            preference, worth, self._kinds[kinds], candidates["idle"]
        )
        logits[np.bincount(rows, minlength=len(masks)) == 0] = 0  # The game is over.
        gains = probabilities(logits)[rows, actions] * (worth - scores[rows])
        return logits, np.bincount(rows, gains, len(masks)).astype(np.float32)

    def worth(self, positions: Records) -> Floats:
        return self._read(positions, self._encoder.deals_next(positions))[1]

    def _read(self, positions: Records, will_deal: NDArray[np.bool_]) -> tuple[Floats, Floats]:
        pooled = POOL_GAIN * self._encoder.embed(positions, will_deal, self._table, learning=False)
        hidden = np.maximum(linear(pooled, *self._hidden), 0)
        preference, win_logit, rest = linear(hidden, *self._heads).T
        return preference, worth_from(expit(win_logit), rest, self._encoder.scores(positions))
