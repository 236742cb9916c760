"""MaskablePPO, driven one rollout at a time.

No other module uses the private members of SB3's algorithms. They are why its version is bounded.
"""

import inspect
import sys
import traceback
from typing import Any

import numpy as np
from sb3_contrib import MaskablePPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback


class StepwisePPO:
    """The parts of `MaskablePPO.learn`, for a caller who has a loop and a schedule of its own."""

    def __init__(
        self, model: MaskablePPO, observations: Any, callback: BaseCallback | None
    ) -> None:
        self._model: Any = model
        self._start_from(observations)
        _, self._callback = model._setup_learn(sys.maxsize, callback, reset_num_timesteps=False)
        self._callback.on_training_start({"self": model}, globals())

    def collect_rollout(self, observations: Any, progress: float) -> bool:
        """Fill the rollout buffer, from what the envs now show. False if a callback stopped it."""
        model = self._model
        model._current_progress_remaining = 1 - progress
        self._start_from(observations)
        return bool(
            model.collect_rollouts(model.env, self._callback, model.rollout_buffer, model.n_steps)
        )

    def has_new_game(self) -> Any:
        """For each env, whether a game ended during the last rollout."""
        model = self._model
        return model.rollout_buffer.episode_starts.any(axis=0) | model._last_episode_starts

    def _start_from(self, observations: Any) -> None:
        self._model._last_obs = observations
        self._model._last_episode_starts = np.zeros(len(observations), bool)


def set_total_timesteps(model: BaseAlgorithm, steps: int) -> None:
    """Tell a model its budget, which some callbacks read."""
    model._total_timesteps = steps


def collecting_model() -> MaskablePPO | None:
    """The model whose `collect_rollouts` has led to this call, if any.

    An SB3 policy has no reference to its envs, and `load` and `set_env` check only the spaces. So
    ours finds their rules and reward through the call stack.
    """
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if frame.f_code is MaskablePPO.collect_rollouts.__code__:
            return frame.f_locals["self"]  # type: ignore[no-any-return]
    return None
