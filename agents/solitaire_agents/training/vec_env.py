"""The native vector env, in the shape that Stable-Baselines3 wants."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from solitaire_envs import Rules
from solitaire_envs.adapters.vector import SolitaireVectorEnv
from solitaire_envs.errors import InputError


class SB3VecEnv(VecEnv):
    """`num_envs` games in one compiled loop. It takes the same options as the env.

    A step's info is empty unless the game ended. Masks come from `action_masks()`.
    """

    def __init__(self, game: str | Rules, num_envs: int, **options: Any) -> None:
        self._envs = SolitaireVectorEnv(
            game, num_envs, autoreset_mode=AutoresetMode.SAME_STEP, **options
        )
        super().__init__(
            num_envs, self._envs.single_observation_space, self._envs.single_action_space
        )
        self._masks: NDArray[np.bool_] = np.ones((num_envs, 0), np.bool_)  # Until a reset.

    def reset(self) -> NDArray[Any]:
        if any(options != self._options[0] for options in self._options):
            raise InputError("every env must be given the same reset options")
        observations, info = self._envs.reset(seed=self._seeds, options=self._options[0])
        self._reset_seeds()
        self._reset_options()
        self._masks = info["action_mask"].view(bool)
        return observations

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, ended, _, info = self._envs.step(self._actions)
        self._masks = info["action_mask"].view(bool)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for env in np.flatnonzero(ended):
            final = info["final_info"]
            infos[env] = {
                "end": final["end"][env],
                "is_success": bool(final["is_success"][env]),
                "deal": int(final["deal"][env]),
                "terminal_observation": info["final_obs"][env],
                "TimeLimit.truncated": False,
            }
        return observations, rewards.astype(np.float32), ended, infos

    def action_masks(self) -> NDArray[np.bool_]:
        return self._masks

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name != "action_masks":
            raise AttributeError(f"there are no single envs to call {method_name} on")
        return list(self._masks[list(self._get_indices(indices))])

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self._envs, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise AttributeError(f"there are no single envs to set {attr_name} on")

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def get_images(self) -> Sequence[NDArray[Any] | None]:
        return list(self._envs.render() or [])

    def close(self) -> None:
        self._envs.close()
