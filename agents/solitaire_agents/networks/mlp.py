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
        weights: Arrays = {}
        for name, (shape, gain) in self._layers().items():
            left, _, right = np.linalg.svd(rng.normal(size=shape), full_matrices=False)
            weights |= linear_weights(name, gain * left @ right, np.zeros(shape[0]))
        return weights

    def any_weights(self) -> Arrays:
        weights: Arrays = {}
        for name, (shape, _) in self._layers().items():
            weights |= linear_weights(name, np.zeros(shape), np.zeros(shape[0]))
        return weights

    def _layers(self) -> dict[str, tuple[tuple[int, int], float]]:
        """The shape of each one's weight, and the gain of its orthogonal start."""
        [inputs], layers = self.setup.shapes[self.observation], {}
        for first, second, _ in (_ACTOR, _CRITIC):
            layers[first] = (_HIDDEN, inputs), _HIDDEN_GAIN
            layers[second] = (_HIDDEN, _HIDDEN), _HIDDEN_GAIN
        layers[_ACTOR[-1]] = (self.rules.actions, _HIDDEN), _ACTOR_GAIN
        layers[_CRITIC[-1]] = (1, _HIDDEN), 1.0
        return layers

    def read(self, observations: Observations) -> tuple[Numbers, Numbers]:
        inputs = self.layers.constant(observations)
        return self._apply(_ACTOR, inputs), self._apply(_CRITIC, inputs)[:, 0]

    def _apply(self, names: tuple[str, ...], inputs: Numbers) -> Numbers:
        for name in names[:-1]:
            inputs = self.layers.tanh(self.layers.linear(name, inputs))
        return self.layers.linear(names[-1], inputs)
