"""A trained network as an agent."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_agents.networks.layers import Floats
from solitaire_agents.networks.network import Network, probabilities


class NetworkAgent:
    """Plays the network's likeliest move, with no search."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self.observation = network.observation

    def act_batch(self, observations: NDArray[Any], masks: NDArray[np.bool_]) -> NDArray[np.intp]:
        logits, _ = self._network.judge(observations, masks)
        return logits.argmax(axis=1)  # type: ignore[no-any-return]

    def assess(self, observation: NDArray[Any], mask: NDArray[np.bool_]) -> tuple[Floats, float]:
        """Each action's probability, and the return that the network expects from here."""
        logits, values = self._network.judge(observation[np.newaxis], mask[np.newaxis])
        return probabilities(logits)[0], float(values[0])
