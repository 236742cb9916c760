"""A network as the policy object that Stable-Baselines3 and its callbacks expect.

A .zip that a callback has saved names this module and its class, so both must stay where they are.
"""

from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule

from solitaire_agents.networks.network import Network, ObservationNetwork
from solitaire_envs.errors import InputError
from solitaire_envs.game.unpacking import states_from_cards

FORBIDDEN = -1e8  # A logit.
_ADAM_EPSILON = 1e-6


class NetworkPolicy(MaskableActorCriticPolicy):
    observation_space: Box

    def __init__(
        self, *args: Any, network: Network, module: Any = None, rng: Any = None, **kwargs: Any
    ) -> None:
        """A .zip of an earlier release has `rng` in place of the network's module."""
        self._parts = network, network.prepare_training(rng) if module is None else module
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        self.network, self.module = self._parts
        self.optimizer = new_optimizer(self.module, lr_schedule(1))

    def obs_to_tensor(self, observation: Any) -> Any:
        wanted = self.observation_space.shape
        if np.shape(observation)[-len(wanted) :] != wanted:
            raise InputError(
                "this policy plays only an env that shows its own observation: "
                f'make the env with observation="{shown_to(self.network)}"'
            )
        return super().obs_to_tensor(observation)

    def get_distribution(self, obs: Any, action_masks: Any = None) -> MaskableDistribution:
        """For `predict`."""
        network, observations = self.network, obs.cpu().numpy()
        if isinstance(network, ObservationNetwork):
            logits = network.read(observations)[0]
        else:
            states = states_from_cards(network.setup, observations)
            masks = states.masks()
            if action_masks is not None:
                masks &= np.asarray(action_masks, bool).reshape(masks.shape)
            live = np.flatnonzero(states.ends == "")
            rows, actions, listed, _ = network.forward(states[live], masks[live])
            logits = listed.new_full(masks.shape, FORBIDDEN / 2)  # Above what the mask forbids.
            logits[live[rows], actions] = listed
        distribution = self.action_dist.proba_distribution(logits)
        distribution.apply_masking(action_masks)
        return distribution


def shown_to(network: Network) -> str:
    """The observation that `predict` takes. Afterstates are found from "cards"."""
    return "cards" if network.reads_afterstates else network.observation


def new_optimizer(module: torch.nn.Module, learning_rate: float) -> torch.optim.Adam:
    if any(it.dtype == torch.float16 for it in module.parameters()):
        raise InputError("Adam's sums underflow in float16: give the policy bfloat16 or float32")
    # The fused kernel is quicker, but it goes wrong in silence on any other layout.
    is_plain = all(it.is_contiguous() and it.dtype == torch.float32 for it in module.parameters())
    return torch.optim.Adam(module.parameters(), learning_rate, eps=_ADAM_EPSILON, fused=is_plain)


def load_optimizer(optimizer: torch.optim.Optimizer, memory: dict[int, Any]) -> None:
    """`memory` is the "state" of its `state_dict`. Its settings stay as they are."""
    optimizer.load_state_dict(optimizer.state_dict() | {"state": memory})
