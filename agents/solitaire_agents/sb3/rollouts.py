"""A rollout buffer that uses what `SB3Policy` knew of each move, and not only what it chose."""

from typing import Any, NamedTuple

import numpy as np
import torch
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer

from solitaire_agents.networks.network import Floats
from solitaire_envs.engine.records import Masks


class Outlook(NamedTuple):
    """One step of every env. MaskablePPO has no place for it, so it rides on the step's values."""

    drawn_from: Masks
    """The moves that were likely enough to be made. An update need judge no others."""
    log_chances: torch.Tensor
    """Of each move that was made, among those."""
    expected: Floats
    """The return that was expected from the move that was made,"""
    greedy: Floats
    """and from the likeliest."""


class Rollouts(MaskableRolloutBuffer):
    """Its returns are those of the likeliest move, as in Q(lambda), since that is what gets played.

    A network that reads no afterstates expects the same of every move, so for it these are GAE's.
    """

    def reset(self) -> None:
        super().reset()
        self.action_masks = np.empty(self.action_masks.shape, bool)
        self.expected, self.greedy = np.zeros((2, self.buffer_size, self.n_envs), np.float32)

    def add(self, *step: Any, action_masks: Any = None, **_: Any) -> None:
        *seen, values, _ = step
        outlook: Outlook = values.outlook
        self.expected[self.pos], self.greedy[self.pos] = outlook.expected, outlook.greedy
        super().add(*seen, values, outlook.log_chances, action_masks=outlook.drawn_from)

    def compute_returns_and_advantage(self, last_values: Any, dones: Any) -> None:
        later, has_ended = last_values.outlook.greedy, dones
        for step in reversed(range(self.buffer_size)):
            self.returns[step] = self.rewards[step] + self.gamma * np.where(has_ended, 0, later)
            # A move hands back only what it earned beyond its promise.
            later = self.greedy[step] + self.gae_lambda * (self.returns[step] - self.expected[step])
            has_ended = self.episode_starts[step]
        self.advantages = self.returns - self.values

    @staticmethod
    def swap_and_flatten(arr: Any) -> Any:
        """The rows are shuffled next, so any order will do, and this one takes no copy."""
        return arr.reshape(-1, *arr.shape[2:] or [1])

    def to_torch(self, array: Any, copy: bool = True) -> torch.Tensor:
        """A minibatch is a copy already."""
        return super().to_torch(array, copy=False)
