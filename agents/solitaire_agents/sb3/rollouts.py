"""A rollout buffer that uses what `SB3Policy` knew of each move, and not only what it chose."""

from typing import Any, NamedTuple

import numpy as np
import torch
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer

from solitaire_agents.networks.network import Floats
from solitaire_envs.engine.records import Masks


class StepExtras(NamedTuple):
    """What `SB3Policy.forward` knows of one step of every env, besides its three outputs.

    MaskablePPO passes nothing else on to its buffer, so this goes as an attribute of the values.
    """

    support: Masks
    """The moves that were likely enough to be sampled. An update need score no others."""
    log_probs: torch.Tensor
    """The log-probability of the action taken, renormalized over `support`."""
    q_taken: Floats
    """The predicted Q-value of the move that was made."""
    q_greedy: Floats
    """The predicted Q-value of the likeliest move."""


class Rollouts(MaskableRolloutBuffer):
    """Its returns are Q(lambda)'s: they bootstrap from the greedy move, as evaluation is greedy.

    Without afterstates, Q(s, a) = V(s) for every action, so this reduces to GAE.
    """

    def reset(self) -> None:
        super().reset()
        self.action_masks = np.empty(self.action_masks.shape, bool)
        self.q_taken, self.q_greedy = np.zeros((2, self.buffer_size, self.n_envs), np.float32)

    def add(self, *step: Any, action_masks: Any = None, **_: Any) -> None:
        *transition, values, _ = step
        extras: StepExtras = values.extras
        self.q_taken[self.pos], self.q_greedy[self.pos] = extras.q_taken, extras.q_greedy
        super().add(*transition, values, extras.log_probs, action_masks=extras.support)

    def compute_returns_and_advantage(self, last_values: Any, dones: Any) -> None:
        next_return, has_ended = last_values.extras.q_greedy, dones
        for step in reversed(range(self.buffer_size)):
            self.returns[step] = self.rewards[step] + self.gamma * np.where(
                has_ended, 0, next_return
            )
            td_error = self.returns[step] - self.q_taken[step]
            next_return = self.q_greedy[step] + self.gae_lambda * td_error
            has_ended = self.episode_starts[step]
        self.advantages = self.returns - self.values

    @staticmethod
    def swap_and_flatten(arr: Any) -> Any:
        """Flatten steps and envs with no copy. The rows are shuffled next, so any order will do."""
        return arr.reshape(-1, *arr.shape[2:] or [1])

    def to_torch(self, array: Any, copy: bool = True) -> torch.Tensor:
        """Convert with no copy, since a minibatch is one already."""
        return super().to_torch(array, copy=False)
