"""A policy and its envs, in the shapes that Stable-Baselines3 and its callbacks expect."""

from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from solitaire_agents.networks.network import ObservationNetwork
from solitaire_agents.networks.policy import Policy
from solitaire_agents.training.vec_env import SB3VecEnv
from solitaire_envs.adapters.vector import SolitaireVectorEnv
from solitaire_envs.errors import InputError
from solitaire_envs.game.unpacking import states_from_cards

FORBIDDEN = -1e8  # A logit.
_ADAM_EPSILON = 1e-6


class SB3Envs(SB3VecEnv):
    """A learner's envs. They show "cards" to a policy that reads afterstates, to find those."""

    def __init__(self, envs: SolitaireVectorEnv, policy: Policy) -> None:
        self._shown = _observation_for(policy)
        self._shows_another = self._shown != policy.network.observation
        super().__init__(envs.rules, envs.num_envs, observation=self._shown)
        self.native = envs

    def observe(self) -> Any:
        return self.states.observe(self._shown)

    def step_wait(self) -> VecEnvStepReturn:
        observations, *others = super().step_wait()
        return (self.observe() if self._shows_another else observations, *others)  # type: ignore[return-value]


class SB3Policy(MaskableActorCriticPolicy):
    observation_space: Box

    def __init__(self, *args: Any, policy: Policy, **kwargs: Any) -> None:
        self._parts = policy.module, policy.network, _observation_for(policy)
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        self.module, self.network, self._observation = self._parts
        self.optimizer = new_optimizer(self.module, lr_schedule(1))

    def obs_to_tensor(self, observation: Any) -> Any:
        wanted = self.observation_space.shape
        if np.shape(observation)[-len(wanted) :] != wanted:
            raise InputError(
                "this policy plays only an env that shows its own observation: "
                f'make the env with observation="{self._observation}"'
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


def _observation_for(policy: Policy) -> str:
    return "cards" if policy.reads_afterstates else policy.network.observation


def new_optimizer(module: torch.nn.Module, learning_rate: float) -> torch.optim.Adam:
    # The fused kernel is quicker, but it goes wrong in silence on any other layout.
    is_plain = all(it.is_contiguous() and it.dtype == torch.float32 for it in module.parameters())
    return torch.optim.Adam(module.parameters(), learning_rate, eps=_ADAM_EPSILON, fused=is_plain)


def load_optimizer(optimizer: torch.optim.Optimizer, memory: dict[int, Any]) -> None:
    """`memory` is the "state" of its `state_dict`. Its settings stay as they are."""
    optimizer.load_state_dict(optimizer.state_dict() | {"state": memory})
