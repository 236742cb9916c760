"""The Dict observation that some libraries want the mask in."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from solitaire_envs.errors import check_choice


class _Layout(NamedTuple):
    observation_key: str
    mask_key: str
    mask_type: type[Any]


_LAYOUTS = {
    "torchrl": _Layout("observation", "action_mask", np.bool_),
    "rllib": _Layout("observations", "action_mask", np.float32),  # It takes the mask's logarithm.
    "tianshou": _Layout("obs", "mask", np.bool_),
}


class MaskInObservation(
    gym.ObservationWrapper[Any, Any, NDArray[Any]],
    gym.utils.RecordConstructorArgs,
):
    """Put the mask beside the observation, as "torchrl", "rllib" or "tianshou" wants it."""

    def __init__(self, env: gym.Env[NDArray[Any], Any], library: str) -> None:
        check_choice("library", library, _LAYOUTS)
        gym.utils.RecordConstructorArgs.__init__(self, library=library)
        gym.ObservationWrapper.__init__(self, env)
        self._layout = layout = _LAYOUTS[library]
        assert isinstance(env.action_space, gym.spaces.Discrete)
        masks = gym.spaces.Box(0, 1, (int(env.action_space.n),), layout.mask_type)
        parts = {layout.observation_key: env.observation_space, layout.mask_key: masks}
        self.observation_space = gym.spaces.Dict(parts)

    def observation(self, observation: NDArray[Any]) -> dict[str, NDArray[Any]]:
        layout = self._layout
        mask = self.get_wrapper_attr("action_masks")().astype(layout.mask_type)
        return {layout.observation_key: observation, layout.mask_key: mask}
