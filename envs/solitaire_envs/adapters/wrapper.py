"""The Dict observation that some libraries want the mask in."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from solitaire_envs.errors import check_choice


class Layout(NamedTuple):
    observation_key: str
    mask_key: str
    mask_type: type[Any]

    def space(self, observations: gym.Space[Any], actions: gym.Space[Any]) -> gym.spaces.Dict:
        assert isinstance(actions, gym.spaces.Discrete)
        masks = gym.spaces.Box(0, 1, (int(actions.n),), self.mask_type)
        return gym.spaces.Dict({self.observation_key: observations, self.mask_key: masks})

    def join(self, observation: NDArray[Any], mask: NDArray[Any]) -> dict[str, NDArray[Any]]:
        return {self.observation_key: observation, self.mask_key: mask.astype(self.mask_type)}


LAYOUTS = {
    "torchrl": Layout("observation", "action_mask", np.bool_),
    "rllib": Layout("observations", "action_mask", np.float32),  # It takes the mask's logarithm.
    "tianshou": Layout("obs", "mask", np.bool_),
}


class MaskInObservation(
    gym.ObservationWrapper[Any, Any, NDArray[Any]],
    gym.utils.RecordConstructorArgs,
):
    """Put the mask beside the observation, as "torchrl", "rllib" or "tianshou" wants it.

    Given a vector env, it makes a vector wrapper.
    """

    def __new__(cls, env: Any = None, library: str = "", *_: Any, **__: Any) -> Any:
        return (
            _MasksInObservations(env, library)
            if isinstance(env, VectorEnv)
            else super().__new__(cls)
        )

    def __init__(self, env: gym.Env[NDArray[Any], Any], library: str) -> None:
        self._layout = LAYOUTS[check_choice("library", library, LAYOUTS)]
        gym.utils.RecordConstructorArgs.__init__(self, library=library)
        gym.ObservationWrapper.__init__(self, env)
        self.observation_space = self._layout.space(env.observation_space, env.action_space)

    def observation(self, observation: NDArray[Any]) -> dict[str, NDArray[Any]]:
        return self._layout.join(observation, self.get_wrapper_attr("action_masks")())


class _MasksInObservations(VectorWrapper):
    def __init__(self, env: VectorEnv[Any, Any, Any], library: str) -> None:
        self._layout = LAYOUTS[check_choice("library", library, LAYOUTS)]
        super().__init__(env)
        single = self._layout.space(env.single_observation_space, env.single_action_space)
        self.single_observation_space = single
        self.observation_space = batch_space(single, env.num_envs)
        self.autoreset_mode = env.metadata.get("autoreset_mode")  # TorchRL looks for it here.

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        observations, info = self.env.reset(seed=seed, options=options)
        masks = info["action_mask"]
        # Gymnasium's own envs give only the masks of those that were reset.
        if not info["_action_mask"].all():
            masks = np.array(self.unwrapped.call("action_masks"))  # type: ignore[attr-defined]
        return self._layout.join(observations, masks), info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        if "final_obs" in info:
            finals, masks = info["final_obs"], info["final_info"]["action_mask"]
            if finals.dtype != object:
                info["final_obs"] = self._layout.join(finals, masks)
            for env in np.flatnonzero(info["_final_obs"]) if finals.dtype == object else ():
                finals[env] = self._layout.join(finals[env], masks[env])
        joined = self._layout.join(observations, info["action_mask"])
        return joined, rewards, terminated, truncated, info
