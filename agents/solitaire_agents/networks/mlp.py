"""`--policy mlp`: the layers of Stable-Baselines3's plain `MlpPolicy`, under its names."""

import math

import numpy as np

from solitaire_agents.networks.layers import LayeredNetwork, linear_weights
from solitaire_agents.networks.network import Numbers, ObservationNetwork
from solitaire_agents.storage.weights import Arrays
from solitaire_envs.engine.records import Observations

_HIDDEN = 64
_ACTOR = ("mlp_extractor.policy_net.0", "mlp_extractor.policy_net.2", "action_net")
_CRITIC = ("mlp_extractor.value_net.0", "mlp_extractor.value_net.2", "value_net")
_HIDDEN_GAIN, _ACTOR_GAIN = math.sqrt(2), 0.01


class Mlp(LayeredNetwork, ObservationNetwork):
    observation = "features"
    description = "reads the observation"

    def new_weights(self, rng: np.random.Generator) -> Arrays:
        [inputs] = self.setup.shapes[self.observation]
        weights: Arrays = {}
        for first, second, _ in (_ACTOR, _CRITIC):
            weights |= _orthogonal(first, inputs, _HIDDEN, _HIDDEN_GAIN, rng)
            weights |= _orthogonal(second, _HIDDEN, _HIDDEN, _HIDDEN_GAIN, rng)
        weights |= _orthogonal(_ACTOR[-1], _HIDDEN, self.rules.actions, _ACTOR_GAIN, rng)
        return weights | _orthogonal(_CRITIC[-1], _HIDDEN, 1, 1, rng)

    def read(self, observations: Observations) -> tuple[Numbers, Numbers]:
        inputs = self.layers.constant(observations)
        return self._apply(_ACTOR, inputs), self._apply(_CRITIC, inputs)[:, 0]

    def _apply(self, names: tuple[str, ...], inputs: Numbers) -> Numbers:
        for name in names[:-1]:
            inputs = self.layers.tanh(self.layers.linear(name, inputs))
        return self.layers.linear(names[-1], inputs)


def _orthogonal(
    name: str, inputs: int, outputs: int, gain: float, rng: np.random.Generator
) -> Arrays:
    left, _, right = np.linalg.svd(rng.normal(size=(outputs, inputs)), full_matrices=False)
    return linear_weights(name, gain * left @ right, np.zeros(outputs))
