"""Stable-Baselines3's plain `MlpPolicy`, as it plays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_agents.networks.layers import Floats, linear
from solitaire_agents.networks.network import layer
from solitaire_envs import Rules
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.observations import observation_size, write_features
from solitaire_envs.engine.records import Records, rules_array
from solitaire_envs.engine.rewards import REWARDS, score

HIDDEN = 64
_ACTOR = ("mlp_extractor.policy_net.0", "mlp_extractor.policy_net.2", "action_net")
_CRITIC = ("mlp_extractor.value_net.0", "mlp_extractor.value_net.2", "value_net")


class FlatNetwork:
    observation = "features"

    def __init__(self, rules: Rules, reward: str, weights: Mapping[str, Floats]) -> None:
        self._rules = rules
        self._reward = REWARDS.index(reward)
        self._actor = [layer(weights, name) for name in _ACTOR]
        self._critic = [layer(weights, name) for name in _CRITIC]

    @staticmethod
    def shapes(rules: Rules) -> dict[str, tuple[int, ...]]:
        shapes: dict[str, tuple[int, ...]] = {}
        for names, outputs in ((_ACTOR, rules.actions), (_CRITIC, 1)):
            sizes = (observation_size(rules, "features"), HIDDEN, HIDDEN, outputs)
            for place, name in enumerate(names):
                shapes[f"{name}.weight"] = (sizes[place + 1], sizes[place])
                shapes[f"{name}.bias"] = (sizes[place + 1],)
        return shapes

    def judge(self, observations: NDArray[Any], masks: NDArray[np.bool_]) -> tuple[Floats, Floats]:
        logits = np.where(masks, _apply(self._actor, observations), np.float32(-np.inf))
        return logits, _apply(self._critic, observations)[:, 0]

    def worth(self, positions: Records) -> Floats:
        shape = (len(positions), observation_size(self._rules, self.observation))
        observations = np.empty(shape, np.float32)
        scores = np.empty(len(positions), np.float32)
        _observe(rules_array(self._rules), self._reward, positions, observations, scores)
        return scores + _apply(self._critic, observations)[:, 0]


def _apply(layers: list[tuple[Floats, Floats]], inputs: Floats) -> Floats:
    for hidden_layer in layers[:-1]:
        inputs = np.tanh(linear(inputs, *hidden_layer))
    return linear(inputs, *layers[-1])


@kernel
def _observe(
    rules: Records, reward: int, positions: Records, observations: Floats, scores: Floats
) -> None:
    for index in range(len(positions)):
        write_features(rules[0], positions[index], 0.0, observations[index])
        scores[index] = score(rules[0], positions[index], reward)
