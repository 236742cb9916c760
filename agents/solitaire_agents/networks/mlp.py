"""`--policy mlp`: the layers of Stable-Baselines3's plain `MlpPolicy`, under its names."""

import math

import numpy as np

from solitaire_agents.networks.layers import PortableNetwork, linear_weights
from solitaire_agents.networks.network import Array, Floats, ScoredMoves, live_masks, moves_in_mask
from solitaire_agents.storage.weights import Arrays
from solitaire_envs import States
from solitaire_envs.engine.records import Positions

_HIDDEN = 64
_ACTOR = ("mlp_extractor.policy_net.0", "mlp_extractor.policy_net.2", "action_net")
_CRITIC = ("mlp_extractor.value_net.0", "mlp_extractor.value_net.2", "value_net")
_HIDDEN_GAIN, _ACTOR_GAIN = math.sqrt(2), 0.01


class Mlp(PortableNetwork):
    observation = "features"
    # Its steps are so cheap that, with short rounds, several processes would mostly be syncing.
    distributed_rollout_steps = 48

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
        layers[_ACTOR[-1]] = (self.setup.actions, _HIDDEN), _ACTOR_GAIN
        layers[_CRITIC[-1]] = (1, _HIDDEN), 1.0
        return layers

    def score_moves(self, states: States) -> ScoredMoves:
        return moves_in_mask(*self.forward(states.observe(self.observation)), live_masks(states))

    def value(self, positions: Positions) -> Floats:
        observations, scores = self.observe(positions)
        return np.asarray(scores + self.forward(observations)[1])

    def forward(self, observations: Array) -> tuple[Array, Array]:
        """Logits of shape (n, actions), and values of shape (n,)."""
        actor, critic = self.layers.linears([_ACTOR[0], _CRITIC[0]], observations)
        return self._finish(_ACTOR, actor), self._finish(_CRITIC, critic)[:, 0]

    def _finish(self, names: tuple[str, ...], units: Array) -> Array:
        for name in names[1:]:
            units = self.layers.linear(name, self.layers.tanh(units))
        return units
